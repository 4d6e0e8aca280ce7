"""Losses."""

from __future__ import annotations

from typing import Any

from ...analysis.values import Trait
from ..model import RUNTIME, Call, Rule
from .forms import (
    NN,
    F,
    function_rule,
    fused_unless_needed,
    has_no_narrow_floats,
    layer_rule,
    native_or_runtime,
    require,
    require_defaults,
)

REDUCTION = "size_average=None, reduce=None, reduction='mean'"
_LABELS = "weight=None, size_average=None, ignore_index=-100, reduce=None, reduction='mean'"
_POISSON = "log_input=True, full=False, size_average=None, eps=1e-8, reduce=None, reduction='mean'"
_PAIR = "input, target"


@native_or_runtime
def _elementwise(call: Call) -> str:
    """MindSpore's losses compute in float32, and leave the sum of no elements unwritten."""
    require_defaults(call, **{name: None for name in ("size_average", "reduce", "weight") if name in call.arguments})
    require(call["reduction"].constant in ("mean", "none"))
    if call.rule.api.startswith(F):
        require(has_no_narrow_floats(call) and not any(call[name].has(Trait.DOUBLE) for name in ("input", "target")))
        return f"ops.{call.rule.name}({{input}}, {{target}}, reduction={{reduction?}})"
    return f"nn.{call.rule.name}(reduction={{reduction?}})"


def _loss(
    layer: str,
    function: str,
    tensors: str,
    options: str,
    cases: tuple[tuple[str, str], ...],
    form: Any = RUNTIME,
    *,
    has_native: bool = True,
    function_options: str = "",
    trap: str = "",
) -> list[Rule]:
    """A loss as a layer and as a function. Each case is the text of some tensors and of some options."""
    return [
        layer_rule(
            layer,
            options,
            form,
            layer if has_native else None,
            trap=trap,
            samples=tuple(f"nn.{layer}({given})({data})" for data, given in cases),
        ),
        function_rule(
            function,
            f"{tensors}, {function_options or options}",
            form,
            trap=trap,
            samples=tuple(f"F.{function}({data}, {given})" for data, given in cases),
        ),
    ]


_TWO, _THREE = "x(3, 4), x(3, 4)", "x(5, 4), x(5, 4), x(5, 4)"
_NOTHING = "x(3)[pos(3) > 2], torch.zeros(0)"
_REGRESSION = (
    (_TWO, ""),
    (_TWO, "reduction='none'"),
    (_TWO, "None, None, 'sum'"),
    (_TWO, "size_average=False"),
    ("x(3, 1), x(3)", "reduce=False"),
    (_NOTHING, "reduction='sum'"),
)
_WEIGHTS = "torch.tensor([1.0, 2.0, 0.5])"
_CLASSES = (
    ("x(5, 3) * 100, ints(3, 5)", ""),
    ("x(9, 3), ints(3, 9)", "ignore_index=1"),
    ("x(9, 3), ints(3, 9)", "ignore_index=1, reduction='none'"),
    ("x(2, 3, 4, 2), ints(3, 2, 4, 2)", f"{_WEIGHTS}, ignore_index=0"),
    ("x(2, 3, 4), ints(3, 2, 4)", "size_average=False"),
    ("x(3), torch.tensor(1)", ""),
    ("x(4, 3) + torch.tensor([0, 0, -math.inf]), ints(2, 4)", "reduction='sum'"),
)
_SIGNS = "ints(2, 5) * 2 - 1"
_SPEECH = "x(6, 2, 4).log_softmax(2)"

RULES = [
    *_loss(
        "MSELoss", "mse_loss", _PAIR, REDUCTION, _REGRESSION, _elementwise, function_options=f"{REDUCTION}, weight=None"
    ),
    *_loss(
        "L1Loss", "l1_loss", _PAIR, REDUCTION, _REGRESSION, _elementwise, function_options=f"{REDUCTION}, weight=None"
    ),
    *_loss(
        "SmoothL1Loss",
        "smooth_l1_loss",
        _PAIR,
        f"{REDUCTION}, beta=1.0",
        (*_REGRESSION, (_TWO, "beta=0.3"), (_TWO, "beta=0")),
        trap='MindSpore\'s default reduction is "none", not "mean", and it does not broadcast.',
    ),
    *_loss(
        "HuberLoss",
        "huber_loss",
        _PAIR,
        "reduction='mean', delta=1.0",
        ((_TWO, ""), (_TWO, "'sum', delta=0.3")),
        function_options="reduction='mean', delta=1.0, weight=None",
    ),
    *_loss(
        "CrossEntropyLoss",
        "cross_entropy",
        _PAIR,
        f"{_LABELS}, label_smoothing=0.0",
        (
            *_CLASSES,
            ("x(9, 3), ints(3, 9)", f"weight={_WEIGHTS}, ignore_index=2, label_smoothing=0.1"),
            ("x(4, 3, 2), pos(4, 3, 2)", f"weight={_WEIGHTS}, label_smoothing=0.2"),
        ),
        fused_unless_needed(),
        trap="MindSpore's class does not accept int64 labels, and its loss is NaN as soon as one logit is -inf.",
    ),
    *_loss("NLLLoss", "nll_loss", _PAIR, _LABELS, _CLASSES, fused_unless_needed()),
    *_loss(
        "BCELoss",
        "binary_cross_entropy",
        _PAIR,
        f"weight=None, {REDUCTION}",
        (
            ("pos(3, 4), pos(3, 4)", ""),
            ("pos(4, 3), pos(4, 3)", f"{_WEIGHTS}, reduction='none'"),
            ("torch.sigmoid(x(20) * 50), mask(20).float()", "reduction='sum'"),
        ),
        trap="For a probability of exactly 0 or 1 MindSpore's loss is capped at 27.6, and PyTorch's at 100.",
    ),
    *_loss(
        "BCEWithLogitsLoss",
        "binary_cross_entropy_with_logits",
        _PAIR,
        f"weight=None, {REDUCTION}, pos_weight=None",
        (
            ("x(3, 4) * 100, pos(3, 4)", ""),
            ("x(3, 4), pos(3, 4)", "reduction='none'"),
            ("x(3, 4), pos(3, 4)", "reduction='sum'"),
            ("x(4, 3) * 50, pos(4, 3)", f"{_WEIGHTS}, reduction='sum', pos_weight={_WEIGHTS}"),
        ),
        trap="The gradient of MindSpore's mean divides by the size of the first batch that it saw.",
    ),
    *_loss(
        "KLDivLoss",
        "kl_div",
        _PAIR,
        f"{REDUCTION}, log_target=False",
        (
            ("x(3, 4), pos(3, 4)", ""),
            ("x(3, 4), mask(3, 4).float()", "reduction='batchmean'"),
            (_TWO, "size_average=False, log_target=True"),
        ),
        trap="MindSpore computes no gradient for the target.",
    ),
    *_loss(
        "CTCLoss",
        "ctc_loss",
        "log_probs, targets, input_lengths, target_lengths",
        "blank=0, reduction='mean', zero_infinity=False",
        (
            (f"{_SPEECH}, ints(3, 2, 3) + 1, torch.tensor([6, 5]), torch.tensor([3, 2])", ""),
            (f"{_SPEECH}, ints(3, 5), (6, 2), [2, 3]", "3, reduction='none', zero_infinity=True"),
        ),
        trap="`ops.ctc_loss` returns a pair, and takes no concatenated targets.",
    ),
    *(
        rule
        for layer, function, tensors, options, cases in (
            (
                "PoissonNLLLoss",
                "poisson_nll_loss",
                _PAIR,
                _POISSON,
                ((_TWO, ""), ("pos(9), ints(5, 9).float()", "False, full=True")),
            ),
            (
                "MarginRankingLoss",
                "margin_ranking_loss",
                "input1, input2, target",
                f"margin=0, {REDUCTION}",
                ((f"x(5), x(5), {_SIGNS}", ""), (f"x(5), x(5), {_SIGNS}", "1, reduction='none'")),
            ),
            (
                "HingeEmbeddingLoss",
                "hinge_embedding_loss",
                _PAIR,
                f"margin=1.0, {REDUCTION}",
                ((f"x(5), {_SIGNS}", ""), (f"x(5), {_SIGNS}", "0.3, reduction='none'")),
            ),
            (
                "CosineEmbeddingLoss",
                "cosine_embedding_loss",
                "input1, input2, target",
                f"margin=0, {REDUCTION}",
                ((f"x(5, 4), x(5, 4), {_SIGNS}", ""), (f"x(5, 4), x(5, 4), {_SIGNS}", "-0.3, reduction='none'")),
            ),
            ("SoftMarginLoss", "soft_margin_loss", _PAIR, REDUCTION, ((f"x(5), ({_SIGNS}).float()", ""),)),
            (
                "MultiLabelSoftMarginLoss",
                "multilabel_soft_margin_loss",
                _PAIR,
                f"weight=None, {REDUCTION}",
                (("x(4, 3), pos(4, 3)", ""), ("x(4, 3), pos(4, 3)", f"{_WEIGHTS}, reduction='none'")),
            ),
            (
                "MultiMarginLoss",
                "multi_margin_loss",
                _PAIR,
                f"p=1, margin=1.0, weight=None, {REDUCTION}",
                (("x(5, 3), ints(3, 5)", ""), ("x(5, 3), ints(3, 5)", f"2, 0.5, weight={_WEIGHTS}")),
            ),
            (
                "TripletMarginLoss",
                "triplet_margin_loss",
                "anchor, positive, negative",
                f"margin=1.0, p=2, eps=1e-6, swap=False, {REDUCTION}",
                ((_THREE, ""), (_THREE, "0.3, p=1, swap=True")),
            ),
            (
                "TripletMarginWithDistanceLoss",
                "triplet_margin_with_distance_loss",
                "anchor, positive, negative",
                "*, distance_function=None, margin=1.0, swap=False, reduction='mean'",
                ((_THREE, ""), (_THREE, "distance_function=nn.CosineSimilarity(), margin=0.3")),
            ),
            (
                "GaussianNLLLoss",
                "gaussian_nll_loss",
                "input, target, var",
                "full=False, eps=1e-6, reduction='mean'",
                ((f"{_TWO}, pos(3, 4)", ""), (f"{_TWO}, pos(3)", "full=True, eps=0.5")),
            ),
        )
        for rule in _loss(layer, function, tensors, options, cases, has_native=False)
    ),
    Rule(
        NN + "NLLLoss2d",
        _LABELS,
        RUNTIME,
        runtime="NLLLoss2d",
        samples=("nn.NLLLoss2d(ignore_index=1)(x(2, 3, 4, 2), ints(3, 2, 4, 2))",),
    ),
    Rule(
        NN + "MultiLabelMarginLoss",
        aliases=(F + "multilabel_margin_loss",),
        remedy="Sum `relu(1 - x[label] + x[other])` over labels and other classes, and divide by the class count.",
    ),
    Rule(
        NN + "LinearCrossEntropyLoss",
        aliases=(F + "linear_cross_entropy",),
        remedy="Apply a Linear layer, then `cross_entropy`.",
    ),
]
