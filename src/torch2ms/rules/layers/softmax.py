"""Softmax and its relatives."""

from __future__ import annotations

from ...analysis.values import Kind
from ..model import Call, Rule
from .forms import NN, function_rule, fused_unless_needed, is_single_precision, layer_rule, require

_TRAP = (
    "Without `dim` PyTorch takes axis 1 (0 for one or three axes) and MindSpore the last. After a row that is all "
    "-inf, MindSpore's softmax on a CPU leaves the later rows unwritten."
)
_MASKED = "scores = x(3, 4).masked_fill(torch.tensor([[False], [True], [False]]), float('-inf'))\n"


def _native(call: Call) -> str:
    is_log = "log" in call.rule.name.lower()
    require(not call["dim"].may_be(Kind.NONE) and call["dim"].constant is not None)
    if call.rule.name[0].isupper():
        return f"nn.{call.rule.name}(axis={{dim}})"
    require(not is_log or (is_single_precision(call["input"]) and not call["dtype"].given))
    return "ops.log_softmax({input}, axis={dim})" if is_log else "ops.softmax({input}, axis={dim}, dtype={dtype?})"


_form = fused_unless_needed(_native)


def _rules(layer: str, name: str) -> list[Rule]:
    return [
        layer_rule(
            layer,
            "dim=None",
            _form,
            layer,
            trap=_TRAP,
            samples=(
                f"nn.{layer}()(x(2, 3, 4, 5))",
                f"nn.{layer}(1)(x(2, 3, 4) * 100)",
                f"nn.{layer}(dim=-1)(x(2, 3))",
                f"{_MASKED}nn.{layer}(-1)(scores)[::2]",
            ),
        ),
        function_rule(
            name,
            "input, dim=None, _stacklevel=3, dtype=None",
            _form,
            ignores=("_stacklevel",),
            trap=_TRAP,
            samples=(
                f"F.{name}(x(2, 3, 4))",
                f"F.{name}(x(2, 3, 4) * 100, 1)",
                f"F.{name}(x(2, 3), dim=-1, dtype=torch.float64)",
                f"{_MASKED}F.{name}(scores, dim=1)[::2]",
            ),
        ),
        Rule(
            f"torch.{name}",
            "input, dim, *, dtype=None",
            _form,
            runtime=name,
            aliases=(f"torch.special.{name}",),
            samples=(f"torch.{name}(x(2, 3, 4), 0)", f"torch.{name}(x(2, 3).double(), dim=-1)"),
        ),
    ]


RULES = [
    *_rules("Softmax", "softmax"),
    *_rules("LogSoftmax", "log_softmax"),
    layer_rule(
        "Softmin", "dim=None", native="Softmin", samples=("nn.Softmin()(x(2, 3))", "nn.Softmin(dim=0)(x(2, 3))")
    ),
    function_rule("softmin", "input, dim=None, _stacklevel=3, dtype=None", samples=("F.softmin(x(2, 3), -1)",)),
    Rule(NN + "Softmax2d", "", "nn.Softmax2d()", samples=("nn.Softmax2d()(x(2, 3, 4, 5))",)),
    function_rule(
        "gumbel_softmax",
        "logits, tau=1, hard=False, eps=1e-10, dim=-1",
        samples=(
            "F.gumbel_softmax(x(4, 3).detach(), 0.5).sum(-1)",
            "chosen = F.gumbel_softmax(torch.tensor([[0.0], [1.0]]).repeat(1, 4000), hard=True, dim=0)\n"
            "abs(chosen[1].mean().item() - 0.731) < 0.04, chosen.max(0)[0]",
        ),
    ),
    Rule(
        NN + "AdaptiveLogSoftmaxWithLoss",
        remedy="Use a Linear layer over all classes with `cross_entropy`, or copy the layer's source into the project.",
    ),
]
