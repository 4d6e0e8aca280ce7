"""In-place operations, views and indexing."""

from __future__ import annotations

import ast

from ..analysis import facts
from ..analysis.facts import Fact
from ..analysis.values import Kind, Trait
from .model import EVERY_DEVICE, Quirk, Use, argument

_IN_PLACE = ("Tensor.add_", "Tensor.sub_", "Tensor.mul_", "Tensor.div_", "Tensor.__iadd__", "Tensor.__imul__")
_REBIND = (
    "Assign the new value to the name that you use later, or write it with `copy_` to a tensor that is not a view."
)
_OWNED = "The tensor was created in the same function and has no aliases."


def _fills_a_result(use: Use) -> Fact:
    tensor = argument(use, "tensor")
    return Fact.of(tensor.kinds == Kind.TENSOR and not tensor.has(Trait.PARAMETER | Trait.VIEW))


WRITES_ARE_LOST = Quirk(
    "writes-are-lost",
    "`x += y`, `x.add_(y)` and similar in-place operations return a new tensor and leave the old one unchanged.",
    "x = t([1.0])\nother = x\nx += 1\nx.mul_(3)\nother.item() == 6",
    ("Tensor.__iadd__",),
    _IN_PLACE,
    excluded_by=_OWNED,
    mend="mend_writes",
    remedy=_REBIND,
)
WRITES_BY_NAME = Quirk(
    "other-writes-are-lost",
    "`exp_`, `log_` and the other in-place methods give a new tensor too, unless they raise an error.",
    "x = t([0.0])\nx.exp_()\nx.item() == 1",
    ("Tensor.__getattr__",),
    excluded_by="The method is called directly, so the converter rewrites the call.",
    mend="mend_writes_by_name",
    remedy=_REBIND,
)
WRITES_TO_VIEWS = Quirk(
    "writes-miss-views",
    "`copy_` to a slice does nothing, and after `x[i] = y` the views and arrays of `x` may keep the old values.",
    "x = ops.zeros((2, 2))\nflat = x.view(-1)\nx[:, 0].copy_(t([1.0, 1.0]))\nx[0, 1] = 1\n"
    "x[[1]] = 1\nflat.sum().item() == 4",
    ("Tensor.__setitem__",),
    ("Tensor.copy_", "Tensor.__setitem__"),
    mend="mend_writes",
    remedy="Assign by index to the base itself, and take its views again afterwards.",
)
VIEW_GRADIENTS = Quirk(
    "no-gradient-through-a-written-view",
    "After a write to a tensor, its earlier views propagate zero gradients.",
    "def loss(x):\n    y = x * 2\n    row = y[0]\n    y.copy_(y * 3)\n    return row.sum()\n"
    "ms.grad(loss)(ops.ones((2, 2))).sum().item() == 12",
    ("Tensor.__setitem__",),
    mend="mend_writes",
    remedy="Take the view after the write.",
)
SAVES_MORE = Quirk(
    "saves-more-for-gradients",
    "A division, a power and pooling save their result for the gradient, so a write to it makes the backward pass "
    "raise an error.",
    "def loss(x):\n    y = x / (x + 1)\n    y.copy_(y + 1)\n    return y.sum()\nms.grad(loss)(t([1.0])).item() == 0.25",
    ("Tensor.__setitem__", "torch.nn.init.*"),
    is_silent=False,
    condition=_fills_a_result,
    excluded_by="An initializer is given a parameter.",
    mend="mend_writes",
    remedy="Create a new tensor instead of modifying it in place.",
)
NEEDLESS_COPIES = Quirk(
    "copies-in-place-of-views",
    "`flatten(1)` returns a copy. So does `contiguous`, or a cast that changes nothing, on a view. A write to the "
    "copy does not reach the base tensor.",
    "x = ops.zeros((2, 2, 2))\nx.flatten(1).copy_(ops.ones((2, 4)))\nx.sum().item() == 8",
    ("Tensor.__setitem__",),
    mend="mend_writes",
    remedy="Write to the base tensor.",
)
WIDENING = Quirk(
    "augmented-assignment-widens",
    "`x += y` promotes to the wider dtype, while PyTorch keeps the dtype of `x`.",
    "x = t([1.0], ms.float16)\nx += t([1.0])\nx.dtype == ms.float16",
    ("Tensor.__iadd__",),
    mend="mend_augmented_dtype",
    remedy="Cast the right side to the dtype of the left.",
)
INDEX_ORDER = Quirk(
    "index-order",
    "`x[0, :, indices]` moves the indexed axis to the front, and a mask of several axes is misread unless it is last.",
    "ops.zeros((2, 3, 4))[0, :, t([0, 1])].shape == (3, 2)",
    ("Tensor.__getitem__",),
    excluded_by="The index has one part, or only integers, slices and None.",
    mend="mend_indexing",
    remedy="Index in two steps: `x[0][:, indices]`.",
)
REFUSED_INDICES = Quirk(
    "indices-refused",
    "A uint8 mask, a range and NumPy values are not accepted as an index, and an empty slice or an inner step has no "
    "gradient.",
    "x = ops.ones((2, 3))\nx[t([1, 0], ms.uint8)].shape == (1, 3) and x[np.int64(1)].shape == (3,)",
    ("Tensor.__getitem__",),
    is_silent=False,
    devices=EVERY_DEVICE,
    excluded_by="The index has only integers, slices without a step, and None.",
    mend="mend_indexing",
    remedy="Index with Python's integers, and with tensors of bool or int64.",
)


def _may_be_written(use: Use) -> Fact:
    return facts.writes_in_place(use.program)


def _shares_an_array(use: Use) -> Fact:
    is_made_here = isinstance(getattr(use.arguments.get("ndarray"), "node", None), ast.BinOp)
    is_copied = isinstance(use.parent, ast.BinOp) or getattr(use.parent, "attr", "") in ("clone", "contiguous")
    return Fact.NO if is_made_here or is_copied else _may_be_written(use)


ARRAYS_OF_VIEWS = Quirk(
    "numpy-copies-a-view",
    "`numpy()` of a view is a copy, so that neither sees a later write to the other.",
    "x = ops.zeros((2, 2))\nx[1].numpy()[:] = 1\nx.sum().item() == 2",
    ("Tensor.numpy",),
    ("Tensor.numpy", "Tensor.asnumpy"),
    condition=_may_be_written,
    excluded_by="The program writes to no tensor or array.",
    mend="mend_numpy_views",
    remedy="Take the array of the base, and slice that.",
)
STRIDED_ARRAYS = Quirk(
    "from-numpy-copies-a-strided-array",
    "A tensor made from a transposed or strided array is a copy, so that neither sees a later write to the other.",
    "array = np.zeros((2, 2), 'float32')\nx = ms.from_numpy(array.T)\narray[:] = 1\nx.sum().item() == 4",
    ("torch.from_numpy", "torch.as_tensor"),
    ("from_numpy", "Tensor.from_numpy"),
    condition=_shares_an_array,
    excluded_by="The array is computed for the call, the result is copied at once, or the program writes to no tensor.",
    mend="mend_strided_arrays",
    remedy="It matters only if you write to one and then read the other. Then make the array contiguous first.",
)
OTHER_SHARING = Quirk(
    "shares-memory-otherwise",
    "The result does not share memory with its input exactly where PyTorch's does, so a later write to one of them "
    "may reach the other in only one framework.",
    "x = ops.zeros(2)\nops.conj(x).copy_(ops.ones(2))\nx.sum().item() == 2",
    ("*.as_strided", "Tensor.unfold", "*.conj", "torch.channels_last*", "Tensor.to_sparse", "*.vector_to_parameters"),
    condition=_may_be_written,
    excluded_by="The program writes to no tensor or array.",
    remedy="It matters only if you write to one and then read the other. Then write to the one that you read.",
)


SAME_TENSOR = Quirk(
    "idle-view-is-its-input",
    "Where `t`, `transpose` or `x[...]` changes nothing, MindSpore gives the tensor itself and PyTorch a new view. "
    "For `flatten` it is the reverse. So a change of shape in place may affect another variable in only one "
    "framework.",
    "x = t([1.0])\nx.t() is not x",
    tuple(f"Tensor.{name}_" for name in ("squeeze", "unsqueeze", "t", "transpose", "swapaxes", "resize", "resize_as")),
    condition=lambda use: facts.takes_idle_views(use.program),
    excluded_by="The program takes no such view.",
    remedy="It matters only if another variable holds such a view or its base. Then assign a new tensor of that shape.",
)
