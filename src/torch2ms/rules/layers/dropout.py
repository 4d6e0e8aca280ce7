"""Dropout."""

from __future__ import annotations

from ...analysis import facts
from ...analysis.values import VIEW, Kind
from ..model import RUNTIME, Call, Rule
from .forms import flag, function_rule, invoke, layer_rule, native_or_runtime, optional, real, require


@native_or_runtime
def _layer(call: Call) -> str:
    require(call["p"].constant != 1 and not call["p"].may_be(Kind.TENSOR))
    require(call["p"].constant == 0 or not facts.is_repeatable(call.program))
    return "nn.Dropout(p={p}).set_train()"


@native_or_runtime
def _function(call: Call) -> str:
    """`ops.dropout` refuses the int 0, which is how settings usually switch dropout off."""
    p = call["p"]
    require(p.constant != 1)
    probability = "float({p})" if p.may_be(Kind.UNKNOWN | Kind.FOREIGN) else real(call, "p")
    return invoke("ops.dropout", "{input}", p.given and f"p={probability}", optional(call, "training", flag))


def _share_dropped(call: str, share: float) -> str:
    return f"y = {call}\nabs((y == 0).float().mean().item() - {share}) < 0.04, y.max()"


def _channels(rank: int) -> list[Rule]:
    ones = f"torch.ones(60, 60{', 2' * rank})"
    whole_channels = "\n(y.flatten(2) == y.flatten(2)[..., :1]).all()"
    return [
        layer_rule(
            f"Dropout{rank}d",
            "p=0.5, inplace=False",
            RUNTIME,
            f"Dropout{rank}d",
            trap="MindSpore's layer ignores the seed, so a run is not reproducible.",
            samples=(
                _share_dropped(f"nn.Dropout{rank}d(0.2)({ones})", 0.2),
                f"y = nn.Dropout{rank}d()({ones}){whole_channels}",
                f"nn.Dropout{rank}d(p=0.3).eval()(x(2, 3, 4))",
            ),
        ),
        function_rule(
            f"dropout{rank}d",
            "input, p=0.5, training=True, inplace=False",
            returns=VIEW,
            samples=(
                _share_dropped(f"F.dropout{rank}d({ones})", 0.5),
                f"F.dropout{rank}d(x(2, 3, 4), 0.3, training=False)",
            ),
        ),
    ]


def _alpha(layer: str, function: str) -> list[Rule]:
    levels = "\ny.min(), y.max(), abs((y == y.min()).float().mean().item() - 0.2) < 0.04"
    return [
        layer_rule(layer, "p=0.5, inplace=False", samples=(f"y = nn.{layer}(0.2)(torch.ones(60, 60, 2)){levels}",)),
        function_rule(
            function,
            "input, p=0.5, training=False, inplace=False",
            returns=VIEW,
            samples=(f"F.{function}(x(2, 3))", f"y = F.{function}(torch.ones(60, 60), p=0.2, training=True){levels}"),
        ),
    ]


RULES = [
    layer_rule(
        "Dropout",
        "p=0.5, inplace=False",
        _layer,
        "Dropout",
        trap="MindSpore's first argument is the keep probability, a new layer is in evaluation mode, and on CPU a "
        "seed reproduces only its first five masks.",
        samples=(
            _share_dropped("nn.Dropout()(torch.ones(4000))", 0.5),
            _share_dropped("nn.Dropout(0.1, True)(torch.ones(4000))", 0.1),
            "nn.Dropout(p=0.3).eval()(x(2, 3)), nn.Dropout(0)(x(3)), nn.Dropout(1)(x(3))",
        ),
    ),
    function_rule(
        "dropout",
        "input, p=0.5, training=True, inplace=False",
        _function,
        returns=VIEW,
        samples=(
            _share_dropped("F.dropout(torch.ones(4000))", 0.5),
            _share_dropped("F.dropout(torch.ones(4000), p=0.1, training=True)", 0.1),
            "F.dropout(x(2, 3), 0.3, False), F.dropout(x(3), 0), F.dropout(x(3), opaque(0)), F.dropout(x(3), 1.0)",
        ),
    ),
    Rule(
        "torch.dropout",
        "input, p, train",
        "ms_support.dropout({input}, {p}, {train})",
        returns=VIEW,
        samples=(
            "torch.dropout(x(3), 0.5, train=False)",
            _share_dropped("torch.dropout(torch.ones(4000), 0.2, True)", 0.2),
        ),
    ),
    *_channels(1),
    *_channels(2),
    *_channels(3),
    *_alpha("AlphaDropout", "alpha_dropout"),
    *_alpha("FeatureAlphaDropout", "feature_alpha_dropout"),
]
