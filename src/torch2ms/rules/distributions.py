"""`torch.distributions`. MindSpore's own distributions are Cells with other methods, so ports get support classes."""

from __future__ import annotations

from collections.abc import Iterator

from ..analysis.values import INDICES, TENSOR, VIEW, instance_of, sequence_of
from .model import RUNTIME, SAME, Rule

_HERE = "torch.distributions"
_CHOICE = "probs=None, logits=None, validate_args=None"
_PLACED = "loc, scale, validate_args=None"
_SPREAD = "a = x(2, 3, 3)\nspread = a @ a.transpose(1, 2) + torch.eye(3)\n"
_MOMENTS = "d.mean, d.variance, d.stddev"

#: For each class: its signature, the arguments of some examples, a value to score, and further things to compare.
_CLASSES: dict[str, tuple[str, tuple[str, ...], str, str]] = {
    "Normal": (_PLACED, ("x(2, 3), pos(3)", "0, scale=2.0"), "x(2, 3)", f"{_MOMENTS}, d.cdf(x(3)), d.icdf(pos(3))"),
    "Laplace": (_PLACED, ("x(2, 3), pos(3)",), "x(2, 3)", f"{_MOMENTS}, d.cdf(x(3))"),
    "Gumbel": (_PLACED, ("x(2, 3), scale=pos(3) + 1",), "x(2, 3)", _MOMENTS),
    "Uniform": (
        "low, high, validate_args=None",
        ("-pos(2, 3), pos(3) + 1", "0, high=1"),
        "pos(2, 3).detach()",
        f"{_MOMENTS}, d.cdf(pos(3))",
    ),
    "Gamma": ("concentration, rate, validate_args=None", ("pos(2, 3) + 0.5, pos(3) + 1", "2, 3"), "pos(3)", _MOMENTS),
    "Exponential": ("rate, validate_args=None", ("pos(2, 3) + 1", "2.0"), "pos(2, 3)", f"{_MOMENTS}, d.cdf(pos(3))"),
    "Dirichlet": ("concentration, validate_args=None", ("pos(2, 3) + 0.5",), "x(2, 3).softmax(-1)", _MOMENTS),
    "Beta": (
        "concentration1, concentration0, validate_args=None",
        ("pos(2, 3) + 0.5, pos(3) + 1", "0.4, 0.4"),
        "x(2, 3).sigmoid()",
        f"{_MOMENTS}, d.concentration0",
    ),
    "Bernoulli": (_CHOICE, ("pos(2, 3)", "logits=x(3)", "0.3"), "mask(2, 3).float()", f"{_MOMENTS}, d.logits, d.mode"),
    "Categorical": (
        _CHOICE,
        ("pos(2, 3)", "logits=x(3)", "logits=x(2, 3).detach() + torch.tensor([0, 0, -math.inf])"),
        "ints(2, 4, 2)",
        "d.probs, d.mode",
    ),
    "OneHotCategorical": (_CHOICE, ("pos(2, 3)", "logits=x(3)"), "torch.eye(3)[:2]", f"{_MOMENTS}, d.logits, d.mode"),
    "OneHotCategoricalStraightThrough": (_CHOICE, ("logits=x(2, 3)",), "torch.eye(3)[:2]", "d.rsample().sum(-1)"),
    "Independent": (
        "base_distribution, reinterpreted_batch_ndims, validate_args=None",
        ("D.Normal(x(2, 3), pos(3)), 1", "D.Bernoulli(pos(2, 3)), reinterpreted_batch_ndims=2"),
        "mask(2, 3).float()",
        _MOMENTS,
    ),
    "MultivariateNormal": (
        "loc, covariance_matrix=None, precision_matrix=None, scale_tril=None, validate_args=None",
        ("x(3), spread", "x(2, 3), precision_matrix=spread[0]", "x(2, 3), scale_tril=torch.diag(pos(3) + 1)"),
        "x(4, 2, 3)",
        f"{_MOMENTS}, d.covariance_matrix",
    ),
}
_REMEDIES = {
    "Poisson": "Sample with `ops.random_poisson`; `log_prob` is `k * rate.log() - rate - ops.lgamma(k + 1)`.",
    "LogNormal": "Use `Normal`: take `exp` of its samples; `log_prob(x)` is `normal.log_prob(x.log()) - x.log()`.",
    "RelaxedOneHotCategorical": "Sample with `F.gumbel_softmax`, which converts.",
    "TransformedDistribution": "Transform the base's samples yourself, and subtract the log-Jacobian from `log_prob`.",
    "AffineTransform": "Scale and shift the samples yourself, and subtract `scale.abs().log()` from `log_prob`.",
    "transforms.*": "Transform the base's samples yourself, and subtract the log-Jacobian from `log_prob`.",
    "constraints.*": "Ports do not validate the arguments of distributions. Remove `arg_constraints` and `support`.",
    "*": "Write `sample` and `log_prob` with tensor operations, or use `mindspore.nn.probability.distribution`.",
}


def _class_rules(name: str, signature: str, examples: tuple[str, ...], value: str, more: str) -> Iterator[Rule]:
    api = f"{_HERE}.{name}"
    starts = [
        f"import torch.distributions as D\n{_SPREAD * ('spread' in text)}d = D.{name}({text})\n" for text in examples
    ]
    scores = f"d.log_prob({value}), d.entropy(), d.batch_shape, d.event_shape, {more}"
    yield Rule(
        api, signature, RUNTIME, instance_of(api), runtime=name, samples=tuple(start + scores for start in starts)
    )
    is_index = name == "Categorical"
    mean = "(d.probs * torch.arange(3)).sum(-1)" if is_index else "d.mean"
    draws = (
        "s = d.sample((4000,))\n"
        f"s[0] * 0, d.sample().shape, s.requires_grad, bool(((s.float().mean(0) - {mean}).abs() < 0.25).all())"
    )
    yield Rule(
        f"{api}.sample", "self, sample_shape=()", SAME, INDICES if is_index else TENSOR, samples=(starts[0] + draws,)
    )
    for method, parameters, arguments in (("log_prob", "self, value", value), ("entropy", "self", "")):
        yield Rule(f"{api}.{method}", parameters, SAME, samples=(f"{starts[0]}d.{method}({arguments})",))


def _divergence_sample(name: str, arguments: str) -> str:
    setup = _SPREAD * ("spread" in arguments)
    return f"import torch.distributions as D\n{setup}D.kl_divergence(D.{name}({arguments}), q=D.{name}({arguments}))"


RULES = [
    *(rule for name, row in _CLASSES.items() for rule in _class_rules(name, *row)),
    Rule(
        f"{_HERE}.Distribution",
        "batch_shape=(), event_shape=(), validate_args=None",
        RUNTIME,
        returns=instance_of(f"{_HERE}.Distribution"),
        runtime="Distribution",
        samples=(
            "class Point(torch.distributions.Distribution):\n"
            "    def rsample(self, sample_shape=()):\n"
            "        return torch.ones(self._extended_shape(sample_shape))\n"
            "Point(torch.Size([2]), validate_args=False).sample((3,))",
        ),
    ),
    Rule(
        f"{_HERE}.kl_divergence",
        "p, q",
        RUNTIME,
        aliases=(f"{_HERE}.kl.kl_divergence",),
        runtime="kl_divergence",
        samples=tuple(_divergence_sample(name, row[1][0]) for name, row in _CLASSES.items() if name != "Gumbel"),
    ),
    Rule(
        f"{_HERE}.utils.broadcast_all",
        "*values",
        RUNTIME,
        returns=sequence_of(VIEW),
        runtime="broadcast_all",
        samples=("torch.distributions.utils.broadcast_all(x(2, 1), 3, x(4))",),
    ),
    Rule(
        f"{_HERE}.constraints.positive_definite.check",
        "value",
        RUNTIME,
        runtime="is_positive_definite",
        samples=(
            "check = torch.distributions.constraints.positive_definite.check\n"
            "check(torch.ones(2, 2).triu()), check(torch.stack([-torch.eye(2), torch.eye(2)]))",
        ),
    ),
    *(Rule(f"{_HERE}.{name}", remedy=remedy) for name, remedy in _REMEDIES.items()),
]
