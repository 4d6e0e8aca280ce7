"""Inverses, determinants, decompositions and solvers."""

from __future__ import annotations

from ...analysis.values import INDICES, TENSOR, Trait, Value, tuple_of
from ..model import RUNTIME, Form, Rule
from .builders import both, kept, no_equal, supported

_REGULAR = "(x(2, 3, 3) + 4 * torch.eye(3))"
_SINGULAR = "torch.tensor([[[1.0, 2], [2, 4]], [[1, 0], [0, 1]]])"
_DEFINITE = "y = x(2, 3, 3)\ny = y @ y.mT + torch.eye(3)\n"
_SIGNS_TRAP = "The signs of the vectors may differ from PyTorch's."


def _named(*fields: str) -> Value:
    return tuple_of(*(TENSOR for _ in fields), fields=fields)


def _linalg(name: str, signature: str, form: Form, *samples: str, **fields: object) -> Rule:
    """In the samples, `f` stands for the function."""
    samples = tuple(sample.replace("f(", f"torch.linalg.{name}(") for sample in samples)
    return Rule(f"torch.linalg.{name}", signature, form, samples=samples, **fields)  # type: ignore[arg-type]


RULES = [
    *both("inverse", "", "ops.inverse({input})", _REGULAR, method_form=kept("{input}.inverse()"), aliases="linalg.inv"),
    *both("det", "", "ops.det({input})", _REGULAR, "x(2, 2)", aliases="linalg.det"),
    *supported("logdet", "", "logdet", _REGULAR, "torch.tensor([[0.0, 1], [1, 0]])"),
    *both(
        "slogdet",
        "",
        "ops.slogdet({input})",
        "x(2, 3, 3)",
        aliases="linalg.slogdet",
        returns=_named("sign", "logabsdet"),
    ),
    *both("pinverse", "", "ops.pinv({input})", "x(2, 4, 3)", "x(2, 3)"),
    _linalg(
        "pinv",
        "A, *, atol=None, rtol=None",
        "ops.pinv({A}, atol={atol?}, rtol={rtol?})",
        "f(x(4, 3))",
        "f(x(2, 3), rtol=1e-6)",
    ),
    *supported(
        "svd",
        "some=True, compute_uv=True",
        "svd",
        "x(2, 4, 3); ; .S",
        "x(3, 4); ; .V.abs()",
        "x(4, 3).detach(); some=False; .U.abs()[:, :3]",
        "x(4, 3).detach(); compute_uv=False",
        returns=_named("U", "S", "V"),
        trap=f"`ops.svd` gives S, U, V in that order. {_SIGNS_TRAP}",
    ),
    _linalg(
        "svd",
        "A, full_matrices=True, *, driver=None",
        RUNTIME,
        "U, S, Vh = f(x(2, 4, 3), full_matrices=False)\nU @ Vh, S",
        "U, S, Vh = f(x(3, 3))\nU @ Vh",
        "[list(part.shape) for part in f(x(4, 3))]",
        runtime="linalg_svd",
        returns=_named("U", "S", "Vh"),
        trap=f"`ops.svd` gives S, U and V, not U, S and Vh. {_SIGNS_TRAP}",
    ),
    _linalg("svdvals", "A", "ops.svd({A}, full_matrices=False)[0]", "f(x(2, 4, 3))"),
    _linalg(
        "matrix_rank",
        "A",
        "ms_support.make_tensor(np.linalg.matrix_rank({A}.asnumpy()), ms.int64)",
        "f(x(2, 4, 1) @ x(1, 3)), f(x(3, 3))",
        returns=INDICES,
    ),
    _linalg(
        "eigh",
        "A, UPLO='L'",
        RUNTIME,
        _DEFINITE + "values, vectors = f(y)\nvalues, vectors.abs()",
        _DEFINITE + "f(y, UPLO='U').eigenvalues",
        runtime="eigh",
        returns=_named("eigenvalues", "eigenvectors"),
        trap=_SIGNS_TRAP,
    ),
    _linalg("eigvalsh", "A, UPLO='L'", "ms_support.eigh({A}, {UPLO?})[0]", _DEFINITE + "f(y)"),
    _linalg(
        "cholesky",
        "input, *, upper=False",
        RUNTIME,
        _DEFINITE + "f(y), f(y, upper=True)",
        runtime="cholesky",
        trap="`ops.cholesky` has no gradient on CPU.",
    ),
    *supported(
        "cholesky",
        "upper=False",
        "cholesky",
        "torch.tensor([[2.0, 1], [1, 3]])",
        "torch.tensor([[2.0, 1], [1, 3]]); True",
    ),
    *supported("cholesky_solve", "input2, upper=False", "cholesky_solve", f"x(3, 2); {_REGULAR}.detach().tril()"),
    _linalg(
        "qr",
        "A, mode='reduced'",
        RUNTIME,
        "f(x(2, 4, 3)), f(x(3, 3)).Q, f(x(2, 4))",
        "f(x(4, 3).detach(), mode='complete'), f(x(4, 3).detach(), 'r').R",
        runtime="qr",
        returns=_named("Q", "R"),
        trap="`ops.qr` has no gradient.",
    ),
    *both(
        "qr",
        "some=True",
        lambda call: (
            "ms_support.qr({input}, 'reduced' if {some} else 'complete')"
            if call["some"].given
            else "ms_support.qr({input})"
        ),
        "x(4, 3)",
        "x(4, 3).detach(); some=False",
        returns=_named("Q", "R"),
    ),
    _linalg(
        "solve",
        "A, B, *, left=True",
        RUNTIME,
        f"f({_REGULAR}, x(3, 2)), f({_REGULAR}, x(2, 3)), f({_REGULAR}, x(3))",
        f"f({_REGULAR}, x(2, 4, 3), left=False)",
        runtime="solve",
    ),
    *(
        _linalg(
            f"{name}_ex",
            f"{signature}check_errors=False",
            RUNTIME,
            *samples,
            runtime=f"{name}_with_info",
            returns=tuple_of(TENSOR, INDICES, fields=(field, "info")),
        )
        for name, signature, field, *samples in (
            ("inv", "A, *, ", "inverse", f"f({_REGULAR})[:], f(x(2, 2)).inverse", f"f({_SINGULAR}).info"),
            ("solve", "A, B, *, left=True, ", "result", f"f({_REGULAR}, x(3, 2))[:]", f"f({_SINGULAR}, x(2, 2)).info"),
        )
    ),
    _linalg(
        "lu_factor",
        "A",
        RUNTIME,
        "f(x(2, 3, 3))[:], f(x(1, 1)).LU",
        runtime="lu_factor",
        returns=tuple_of(TENSOR, INDICES, fields=("LU", "pivots")),
    ),
    _linalg(
        "lu_factor_ex",
        "A, *, check_errors=False",
        RUNTIME,
        "f(x(4, 4))[:]",
        f"f({_SINGULAR})[:]",
        runtime="lu_factor_with_info",
        returns=tuple_of(TENSOR, INDICES, INDICES, fields=("LU", "pivots", "info")),
    ),
    _linalg(
        "lu_solve",
        "LU, pivots, B",
        RUNTIME,
        f"f(*torch.linalg.lu_factor({_REGULAR}.flip(1)), x(2, 3, 2))",
        f"f(*torch.linalg.lu_factor_ex({_SINGULAR})[:2], torch.ones(2, 2, 1)).isfinite()",
        runtime="lu_solve",
    ),
    _linalg(
        "solve_triangular",
        "A, B, *, upper, left=True, unitriangular=False",
        RUNTIME,
        f"f({_REGULAR}, x(3, 2), upper=True), f({_REGULAR}, x(4, 3), upper=False, left=False, unitriangular=True)",
        runtime="solve_triangular",
    ),
    _linalg(
        "lstsq",
        "A, B, rcond=None, *, driver=None",
        RUNTIME,
        "f(x(5, 3), x(5, 2)).solution, f(x(5, 3), x(5))[0]",
        runtime="lstsq",
        returns=_named("solution"),
    ),
    _linalg(
        "eigvals",
        "A",
        RUNTIME,
        "values = f(x(2, 4, 4))\nvalues.real.sort().values, values.imag.abs().sum(-1)",
        "f(x(3, 3).detach().double()).sqrt().real.sum(), f(torch.eye(2))",
        runtime="eigvals",
        returns=lambda call: TENSOR.adding(Trait.COMPLEX | call["A"].value.traits & Trait.DOUBLE),
        trap="The order of the values may differ from PyTorch's.",
    ),
    *no_equal(
        "torch.linalg.eig",
        "For a symmetric matrix use `torch.linalg.eigh`, which converts; else `np.linalg.eig`, which has no gradient.",
    ),
    *no_equal(
        "torch.symeig Tensor.symeig torch.eig torch.lstsq torch.solve torch.gesv torch.matrix_rank",
        "PyTorch has removed this. Use its successor in `torch.linalg` (`eigh`, `lstsq`, `solve`), which converts.",
    ),
    *no_equal(
        "torch.lu torch.lu_solve torch.lu_unpack torch.linalg.lu torch.triangular_solve",
        "Use `torch.linalg.solve` or `solve_triangular`, which convert, or `scipy.linalg.lu` for the factors.",
    ),
    Rule(
        "torch.svd_lowrank",
        "A, q=6, niter=2, M=None",
        RUNTIME,
        tuple_of(TENSOR, TENSOR, TENSOR),
        runtime="svd_lowrank",
        trap=_SIGNS_TRAP,
        samples=(
            "U, S, V = torch.svd_lowrank(x(9, 2) @ x(2, 7), q=2)\nU * S @ V.T, S",
            "U, S, V = torch.svd_lowrank(x(2, 3, 8), 3, niter=4, M=x(3, 8))\nU * S[:, None] @ V.mT, S",
            "[list(part.shape) for part in torch.svd_lowrank(x(4, 9)) + torch.svd_lowrank(x(9, 8))]",
        ),
    ),
    *no_equal(
        "torch.pca_lowrank",
        "Take the leading columns of `torch.linalg.svd`, which converts.",
    ),
]
