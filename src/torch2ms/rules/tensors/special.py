"""Functions that few programs use: special mathematics, in-place functions, and PyTorch's private helpers."""

from __future__ import annotations

from dataclasses import replace

from ...analysis.values import BOOL, INDICES, MASK, NONE, VIEW, sequence_of
from ..model import RUNTIME, Rule
from . import elementwise
from .builders import both, function, like_input, no_equal
from .creation import OPTIONS, WINDOWS, tracked

_WRITING = "ceil clamp clamp_max clamp_min cos erf exp floor log log1p neg reciprocal rsqrt sin sqrt square"

_KAISER = "lambda n, beta={beta}: np.kaiser(n, beta)"
_COSINES = "np.cos(np.outer(np.linspace(-np.pi, np.pi, n), np.arange(len(a)))) @ a if n > 1 else np.ones(n)"
_OFFSETS = "(np.arange(n) - (n - 1) / 2)"
#: For each window: its own parameters, a function from a length to its values, and a sample.
_SIGNAL_WINDOWS = {
    **{name: ("", f"np.{numpy_name}", "") for name, numpy_name in WINDOWS.items()},
    "kaiser": ("beta=12.0, ", _KAISER, "beta=5.0"),
    "cosine": ("", "lambda n: np.sin(np.pi * (np.arange(n) + 0.5) / n)", ""),
    "gaussian": ("std=1.0, ", f"lambda n, std={{std}}: np.exp(-(({_OFFSETS} / std) ** 2) / 2)", "std=2.0"),
    "exponential": ("tau=1.0, ", f"lambda n, tau={{tau}}: np.exp(-np.abs{_OFFSETS} / tau)", "tau=3.0"),
    "nuttall": ("", f"lambda n, a=(0.3635819, 0.4891775, 0.1365995, 0.0106411): {_COSINES}", ""),
    "general_hamming": ("alpha=0.54, ", f"lambda n, a=({{alpha}}, 1 - {{alpha}}): {_COSINES}", "alpha=0.6"),
    "general_cosine": ("a, ", f"lambda n, a={{a}}: {_COSINES}", "a=[0.5, 0.3, 0.2]"),
}


def _writing(rule: Rule) -> Rule:
    """`torch.exp_` from `torch.exp`."""
    bound = ", 0.5" if "clamp" in rule.name else ""
    sample = f"y = pos(3) * 2\nz = y\n{rule.api}_(y{bound})\nz"
    return replace(rule, api=f"{rule.api}_", aliases=(), runtime=None, writes=True, trap="", samples=(sample,))


RULES = [
    *(_writing(rule) for rule in elementwise.RULES if rule.api.startswith("torch.") and rule.name in _WRITING.split()),
    *both("positive", "", "{input}", "x(3)", returns=VIEW),
    *both("resolve_neg", "", "{input}", "x(3)", returns=VIEW),
    function("rsub", "other, *, alpha=1", "{other} - {input} * {alpha}", "x(3); 1", "x(3); torch.ones(3), alpha=2"),
    *both("float_power", "exponent", "ms_support.float_power({input}, {exponent})", "pos(3); 1.5"),
    *both("ldexp", "other", "{input} * 2.0 ** {other}", "x(3); x(3)", "x(3); ints(4, 3)"),
    *both("heaviside", "values", "ops.where({input} == 0, {values}, {input} > 0)", "ints(3, 5).sub(1); ints(9, 5)"),
    *both("gcd", "other", "ops.gcd({input}, {other})", "ints(30, 5); ints(30, 5)", returns=like_input),
    *both("lcm", "other", "ops.lcm({input}, {other}).abs()", "ints(30, 5); ints(30, 5)", returns=like_input),
    *both("isreal", "", "ops.isreal({input})", "x(3)", returns=MASK),
    *both("is_nonzero", "", "bool({input})", "x(1)", "torch.zeros(1)", returns=BOOL),
    *both("is_same_size", "other", "{input}.shape == {other}.shape", "x(2); x(2)", "x(2); x(1)", returns=BOOL),
    *both("vdot", "other", "ms_support.multiply({input}.conj(), {other}).sum().to({input}.dtype)", "x(3); x(3)"),
    *both("corrcoef", "", "ms_support.corrcoef({input})", "x(3, 6)"),
    function(
        "special.entr",
        "",
        "ops.where({input} < 0, -math.inf, -ms_support.xlogy({input}, {input}))",
        "pos(3)",
        "torch.zeros(1)",
    ),
    function("special.xlog1py", "other", "ms_support.xlog1py({input}, {other})", "x(3); pos(3)"),
    *both(
        "mvlgamma",
        "p",
        "ops.lgamma(({input}[..., None] * 2 - ops.arange({p})) / 2).sum(-1) + {p} * ({p} - 1) / 4 * math.log(math.pi)",
        "(pos(2, 3) + 1); 3",
        aliases="special.multigammaln",
    ),
    function(
        "linalg.vander",
        "*, N=None",
        "ops.atleast_1d({input}).unsqueeze(-1) ** ops.arange({N} or {input}.shape[-1])",
        "x(2, 3)",
        "ints(5, 3); N=4",
    ),
    *(
        Rule(
            f"torch.signal.windows.{name}",
            f"M, *, {parameters}sym=True, {OPTIONS}",
            tracked(f"ms_support.signal_window({shape}, {{M}}, not {{sym}}, dtype={{dtype?}})"),
            samples=(f"[torch.signal.windows.{name}(n, sym=n > 7, {sample}) for n in (0, 1, 7, 8)]",),
        )
        for name, (parameters, shape, sample) in _SIGNAL_WINDOWS.items()
    ),
    Rule(
        "torch.kaiser_window",
        f"window_length, periodic=True, beta=12.0, *, {OPTIONS}",
        tracked(f"ms_support.signal_window({_KAISER}, {{window_length}}, {{periodic}}, dtype={{dtype?}})"),
        samples=("torch.kaiser_window(8)", "torch.kaiser_window(7, False, 5.0)"),
    ),
    function(
        "fill",
        "value",
        "ms_support.masked_fill({input}, ms.Tensor(True), {value})",
        "ints(3, 2); 5",
        "x(2, 3); value=0.5",
        "x(2); torch.tensor(2)",
        "x(); 1",
        "mask(2); True",
    ),
    function(
        "linalg.diagonal",
        "*, offset=0, dim1=-2, dim2=-1",
        "ops.diagonal({input}, {offset}, {dim1}, {dim2})",
        "x(2, 3, 3)",
        returns=VIEW,
    ),
    Rule(
        "torch.trapezoid",
        "y, x=None, *, dx=1, dim=-1",
        RUNTIME,
        aliases=("torch.trapz",),
        runtime="trapezoid",
        samples=("torch.trapezoid(x(2, 4))", "torch.trapz(x(4, 2), x(4), dim=0)", "torch.trapezoid(x(4), dx=0.5)"),
    ),
    Rule("Tensor.layout", form="None", returns=NONE, samples=("torch.zeros(2, layout=x(2).layout)",)),
    Rule(
        "torch._assert",
        "condition, message",
        RUNTIME,
        runtime="require_true",
        returns=NONE,
        samples=("try:\n    torch._assert(x(2).dim() == 2, 'rank')\nexcept AssertionError as e:\n    y = str(e)\ny",),
    ),
    Rule(
        "torch.unravel_index",
        "indices, shape",
        RUNTIME,
        runtime="unravel_index",
        returns=sequence_of(INDICES),
        samples=("torch.unravel_index(ints(30, 2, 3), (2, 3, 4))", "torch.unravel_index(torch.tensor(4), shape=6)"),
    ),
    Rule(
        "torch._softmax_backward_data",
        "grad_output, output, dim, input_dtype=None",
        "{output} * ({grad_output} - ({grad_output} * {output}).sum({dim}, True))",
        ignores=("input_dtype",),
        samples=("torch._softmax_backward_data(x(2, 3), pos(2, 3), 1, torch.float32)",),
    ),
    Rule(
        "torch._utils._flatten_dense_tensors",
        "tensors",
        "ops.cat([tensor.flatten() for tensor in {tensors}])",
        samples=("torch._utils._flatten_dense_tensors([x(2, 3), x(2)])",),
    ),
    Rule(
        "torch._utils._unflatten_dense_tensors",
        "flat, tensors",
        RUNTIME,
        runtime="split_like",
        returns=sequence_of(VIEW),
        samples=("torch._utils._unflatten_dense_tensors(x(8), [x(2, 3), x(2)])",),
    ),
    Rule("torch._six.*", remedy="PyTorch has removed this. Use `str`, `int`, `math.inf` and `collections.abc`."),
    *no_equal(
        "torch.batch_norm_stats torch.batch_norm_elemt torch.batch_norm_gather_stats_with_counts "
        "torch.batch_norm_backward_reduce torch.batch_norm_backward_elemt",
        "These are the CUDA kernels inside SyncBatchNorm. Use `nn.SyncBatchNorm`, or `F.batch_norm` in one process.",
    ),
    *no_equal(
        "torch.special.* torch.polygamma torch.igamma torch.igammac Tensor.polygamma",
        "Try the function of this name in `mindspore.ops`, and check its gradient. `scipy.special` gives values only.",
    ),
    *no_equal(
        "torch.histogram torch.histogramdd torch.gradient torch.nanmedian torch.nanquantile Tensor.nanmedian "
        "Tensor.nanquantile",
        "Use NumPy's function of this name on `tensor.numpy()`; it gives no gradient.",
    ),
    *no_equal("torch.index_reduce Tensor.index_reduce", "Use `scatter_reduce` with an expanded index, which converts."),
    *no_equal("Tensor.apply_ Tensor.map_", "Write the function with tensor operations, or use `np.vectorize`."),
    *no_equal(
        "Tensor.cauchy_ Tensor.log_normal_ Tensor.geometric_",
        "Transform uniform or normal samples, as in `normal_(mean, std).exp_()`, which converts.",
    ),
]
