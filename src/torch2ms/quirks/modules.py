"""Parameters, gradients and optimizers."""

from __future__ import annotations

import ast

from ..analysis import facts, layer_facts
from ..analysis.facts import Fact
from ..analysis.values import Trait
from .model import EVERY_DEVICE, Quirk, Use, argument

_BACKWARD = (
    "from mindspore._c_expression import run_backward\n"
    "def backward(loss):\n"
    "    run_backward((loss,), (t([1.0]),), False, False, (), allow_unreachable=True, accumulate_grad=True)\n"
    "p = ms.Parameter(t([1.0]))\n"
)


def _is_a_view_of_a_parameter(use: Use) -> Fact:
    data = argument(use, "data")
    node = use.arguments["data"].node if "data" in use.arguments else None
    is_whole = isinstance(node, ast.Attribute) and node.attr == "data"
    return Fact.of(data.has(Trait.VIEW) and isinstance(node, (ast.Subscript, ast.Call)) and not is_whole, True)


PARAMETER_OF_A_VIEW = Quirk(
    "parameter-copies-a-view",
    "A parameter made from a slice or a reshape is a copy, so neither tensor sees a later write to the other.",
    "x = ops.zeros((2, 2))\nrow = x[0]\np = ms.Parameter(row)\nx.copy_(ops.ones((2, 2)))\np.sum().item() == 2",
    ("torch.nn.Parameter",),
    ("Parameter",),
    devices=EVERY_DEVICE,
    condition=_is_a_view_of_a_parameter,
    excluded_by="its data is no view of a tensor that has a name",
    remedy="If the two must stay tied, keep one parameter and slice it in `construct`.",
)
NEW_GRADIENT = Quirk(
    "backward-makes-a-new-gradient",
    "A backward pass puts a new tensor in `.grad`, so a name bound to the earlier one keeps the earlier sum.",
    _BACKWARD + "p._grad = kept = t([1.0])\nbackward(p * 2)\nkept.item() == 3",
    ("Tensor.backward", "torch.autograd.backward"),
    devices=EVERY_DEVICE,
    form="`ms_support.backward`, which adds to the earlier tensor",
    remedy="Read the gradient again after each backward pass.",
)
REPLACED_DATA = Quirk(
    "gradient-uses-replaced-data",
    "After `p.data = value` between a forward pass and its backward pass, the gradients use the new value.",
    _BACKWARD + "loss = p * p\np.data = t([5.0])\nbackward(loss)\np._grad.item() == 2",
    ("Tensor.backward", "torch.autograd.backward"),
    devices=EVERY_DEVICE,
    condition=lambda use: Fact.of(layer_facts.replaces_data_before_backward(use.program).is_shown, True),
    excluded_by="no `.data` is assigned in a `forward`, or between a call and `backward` in one function",
    remedy="Replace the data after the backward pass, or compute with a copy.",
)
NO_ANOMALY_CHECK = Quirk(
    "no-anomaly-detection",
    "The backward pass does not check for NaN, so `detect_anomaly` never raises an error.",
    _BACKWARD + "backward((p - 1).sqrt() * 0)\nnot p._grad.isnan().any()",
    ("*detect_anomaly",),
    devices=EVERY_DEVICE,
    remedy="Check the gradients with `isfinite` after the backward pass.",
)
RECOMPUTED_CLOSURE = Quirk(
    "checkpoint-runs-its-function-again",
    "A checkpointed function runs again in the backward pass, so a `lambda` that reads a loop variable sees its last "
    "value, also without `use_reentrant`.",
    "class Scale(nn.Cell):\n    def construct(self, x):\n        return x * x * factor\n"
    "def loss(x):\n    global factor\n    factor = 1\n    y = ms.recompute(Scale(), x)\n    factor = 2\n    return y\n"
    "ms.grad(loss)(t([1.0])).item() == 2",
    ("torch.utils.checkpoint.checkpoint",),
    devices=EVERY_DEVICE,
    condition=lambda use: Fact.of(isinstance(getattr(use.arguments.get("function"), "node", None), ast.Lambda), True),
    excluded_by="the function is no `lambda`",
    remedy="Pass the variable as an argument.",
)
ADAM_EPSILON = Quirk(
    "adam-adds-eps-earlier",
    "Adam adds `eps` before the bias correction, so small gradients give different updates.",
    "p = ms.Parameter(t([0.0]), 'p')\nnn.Adam([p], 1.0, eps=1.0)((t([1.0]),))\nabs(p.item() + 0.5) < 1e-3",
    ("torch.optim.Adam",),
    ("nn.Adam",),
    devices=EVERY_DEVICE,
    form="`ms_support.Adam`, which gives the kernel a corrected `eps`",
    remedy="Use `mindspore.experimental.optim.AdamW` with `weight_decay=0.0`.",
)


def _holds_the_old_memory(use: Use) -> Fact:
    return Fact.YES if use.program.uses("torch.optim") else facts.keeps_a_state_dict(use.program)


def _fills_memory_that_is_held(use: Use) -> Fact:
    """No caller out of sight can have taken a view before a constructor or a file's own statements run."""
    scope = getattr(use, "scope", None)
    is_first = scope is not None and (scope.name == "__init__" or scope.parent is None)
    return Fact.of(_holds_the_old_memory(use).is_shown, is_first or use.program.is_whole)


FILLS_NEW_MEMORY = Quirk(
    "set-data-gives-new-memory",
    "`set_data` gives a parameter new memory, which a view of it or a compiled optimizer does not see.",
    "p = ms.Parameter(t([0.0]))\nkept = p.data\np.set_data(t([7.0]))\nkept.item() == 7",
    ("torch.nn.init.*",),
    devices=EVERY_DEVICE,
    condition=_fills_memory_that_is_held,
    excluded_by="the program has no optimizer, and keeps no state dictionary and no view of a parameter",
    form="`p.data.copy_(...)`",
    remedy="Write `p.data.copy_(value)`.",
)
RESIZED_DATA = Quirk(
    "resized-data-keeps-old-shape",
    "After `x.data = y` with another shape, some operators still use the old shape, for other tensors too.",
    "p = ms.Parameter(ops.ones((4, 37)))\nops.zeros_like(p)\np.data = ops.ones((5, 37))\n"
    "ops.zeros_like(p).shape == (5, 37)",
    ("Tensor.data",),
    devices=EVERY_DEVICE,
    excluded_by="nothing is assigned to `data`",
    condition=lambda use: Fact.of(use.program.writes("data"), True),
    mend="mend_resized_data",
    remedy="Make a new Parameter.",
)
NEW_MEMORY = Quirk(
    "loading-gives-new-memory",
    "`Cell.load_state_dict` gives the parameters new memory, which a stored state dict or a compiled optimizer does "
    "not see.",
    "net = nn.Dense(1, 1, has_bias=False)\nkept = net.weight.data\nnet.load_state_dict({'weight': t([[7.0]])})\n"
    "kept.item() == 7",
    ("Module.load_state_dict",),
    devices=EVERY_DEVICE,
    condition=_holds_the_old_memory,
    excluded_by="the program has no optimizer, and keeps no state dictionary and no view of a parameter",
    form="`ms_support.load_state_dict`, which writes in place",
    remedy="Write each parameter with `copy_`.",
)
PARAMETER_NAMES = Quirk(
    "parameters-have-other-names",
    "Normalization layers, `Embedding` and `PReLU` have no `weight`, `bias`, `running_mean` or `running_var`. "
    "They call them `gamma`, `beta`, `moving_mean`, `moving_variance`, `embedding_table` and `w`.",
    "layer = nn.BatchNorm2d(2)\nlayer.weight is layer.gamma",
    ("torch.nn.*Norm*.weight", "torch.nn.Embedding.weight", "torch.nn.PReLU.weight"),
    is_silent=False,
    devices=EVERY_DEVICE,
    excluded_by="The layer's class is known, so the port has MindSpore's name, or the program has no such layer.",
    mend="mend_parameter_names",
    remedy="Test the layer's class, and use MindSpore's name.",
)
