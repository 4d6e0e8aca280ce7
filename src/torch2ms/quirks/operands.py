"""Operands and dtypes."""

from __future__ import annotations

from ..analysis.facts import Fact
from ..analysis.values import Kind, Value
from .model import EVERY_DEVICE, Quirk, Use, argument
from .naming import calls, operators, spellings

_BINARY = (
    *operators("add sub mul truediv floordiv mod pow and or xor eq ne lt le gt ge"),
    *calls("add sub rsub mul div true_divide floor_divide remainder fmod pow maximum minimum max min fmax fmin lerp"),
    *calls("eq ne lt le gt ge bitwise_and bitwise_or bitwise_xor addc* add?mm addm? addr baddbmm deg2rad rad2deg"),
    *calls("norm vector_norm dist renorm logit ndtr mvlgamma cov trapezoid quantile index_add normal normal_ uniform_"),
    "torch.distributions.*",
)
_ARITHMETIC = spellings("add sub mul div pow eq")


def _has_a_count(use: Use) -> Fact:
    literals = (use.arguments[name].constant for name in ("input", "other") if name in use.arguments)
    return Fact.of(False, any(type(number) is int and 0 <= number < 128 for number in literals))


def _has_numpy(use: Use) -> Fact:
    kinds = Kind.TENSOR | Kind.NUMBER
    return Fact.of(False, all(argument(use, name).is_a(kinds) for name in ("input", "other")))


def _may_cast(use: Use) -> Fact:
    given = [use.arguments[name] for name in ("target", "second", "dtype", "other") if name in use.arguments]
    are_devices = (not each.given or each.is_a(Kind.STR) or _is_a_device(each.value) for each in given)
    return Fact.of(False, "target" in use.arguments and all(are_devices))


def _is_a_device(value: Value) -> bool:
    return value.is_a(Kind.OBJECT) and value.api == "torch.device"


PROMOTION = Quirk(
    "operands-change-width",
    "A Python number is rounded to float32 when used with float64, and to float16 when multiplied with float16. A "
    "scalar tensor promotes the dtype of a non-scalar tensor.",
    "(t([1.0], ms.float64) * 0.1).item() == 0.1 and (t([1.0], ms.float16) + t(1.0)).dtype == ms.float16",
    _BINARY,
    _ARITHMETIC,
    devices=EVERY_DEVICE,
    condition=_has_a_count,
    excluded_by="an operand is an integer literal from 0 to 127",
    mend="mend_operands",
    remedy="Make both operands tensors of one dtype.",
)
NUMPY = Quirk(
    "numpy-operands",
    "`np.sqrt(d) * x` gives an array with no gradient, and `x == np.int64(1)` is `False`.",
    "isinstance(np.sqrt(4) * t([1.0]), ms.Tensor) and bool(t(1) == np.int64(1))",
    operators("add sub mul truediv floordiv mod pow eq ne lt le gt ge"),
    devices=EVERY_DEVICE,
    condition=_has_numpy,
    excluded_by="both operands are tensors or Python's numbers",
    mend="mend_operands",
    remedy="Convert NumPy's scalars with `float` or `int`, and its arrays with `ms.Tensor`.",
)
FILL = Quirk(
    "fill-value-through-float32",
    "`masked_fill` and `where` round a number to float32, also for integers and float64.",
    "t([0]).masked_fill(t([True]), 999999999).item() == 999999999",
    calls("masked_fill where heaviside fmax fmin entr clamp*"),
    ("Tensor.masked_fill", "ops.where", "ops.select"),
    devices=EVERY_DEVICE,
    mend="mend_fill_values",
    remedy="Pass `ms.Tensor(value, x.dtype)`.",
)
INVERSION = Quirk(
    "invert-is-logical",
    "`~` is the logical not for integers too.",
    "(~t([5])).tolist() == [-6]",
    operators("invert"),
    devices=EVERY_DEVICE,
    mend="mend_inversion",
    remedy="Write `-1 - x`.",
)
CASTS = Quirk(
    "gradient-through-integers",
    "A cast to integers or booleans lets the gradient through.",
    "bool(ms.grad(lambda x: x - x.long().float())(t(1.5)) == 1)",
    tuple(f"Tensor.{name}" for name in ("long", "int", "short", "char", "byte", "bool", "to", "type", "type_as")),
    tuple(f"Tensor.{name}" for name in ("long", "int", "bool", "to", "astype", "type_as")),
    devices=EVERY_DEVICE,
    condition=_may_cast,
    excluded_by="`to` is given only a device",
    mend="mend_casts",
    remedy="Cast `ops.stop_gradient(x)`.",
)
NONZERO = Quirk(
    "nonzero-misses-small-values",
    "`nonzero` treats values below 1e-7 as zero.",
    "t([1e-9]).nonzero().shape == (1, 1)",
    calls("nonzero"),
    spellings("nonzero"),
    mend="mend_nonzero",
    remedy="Write `(x != 0).nonzero()`.",
)
STACK = Quirk(
    "stack-refuses-mixed-members",
    "`stack` raises an error for tensors of different dtypes.",
    "ops.stack([t(1), t(0.5)]).tolist() == [1, 0.5]",
    calls("stack"),
    ("ops.stack",),
    is_silent=False,
    devices=EVERY_DEVICE,
    mend="mend_stack",
    remedy="Cast the tensors to one dtype.",
)
TRUTH = Quirk(
    "any-of-numbers",
    "`any` is wrong for numeric tensors. For uint8, `any` and `all` give booleans, and PyTorch's give uint8.",
    "bool(t([-1.0, 1.0, 0.0]).any()) and t([1], ms.uint8).all().dtype == ms.uint8",
    calls("any all"),
    spellings("any all"),
    devices=EVERY_DEVICE,
    mend="mend_any",
    remedy="Write `(x != 0).any()`.",
)
MAGNITUDE = Quirk(
    "abs-stays-complex",
    "The magnitude of a complex tensor stays complex.",
    "t(np.complex64([3 + 4j])).abs().dtype == ms.float32",
    (*calls("abs complex polar view_as_complex stft cfloat cdouble"), "torch.fft.*", "torch.complex*"),
    spellings("abs"),
    devices=EVERY_DEVICE,
    mend="mend_abs",
    remedy="Write `x.abs().real()`.",
)
FROM_NUMPY = Quirk(
    "list-loses-numpy-dtype",
    "A tensor made from a list of NumPy's values is float32 or int64, whatever their dtype.",
    "ms.Tensor([np.float64(0.1)]).dtype == ms.float64",
    calls("tensor as_tensor"),
    ("Tensor",),
    devices=EVERY_DEVICE,
    form="`ms_support.make_tensor`, unless the elements are Python numbers or a dtype is given",
    remedy="Write `ms.Tensor(np.array(members))`.",
)
DRAWN_LIKE = Quirk(
    "randn-like-is-float32",
    "`randn_like` gives float32, whatever the dtype of its input.",
    "ops.randn_like(t([0.0], ms.float16)).dtype == ms.float16",
    calls("randn_like rand_like normal_ uniform_"),
    ("ops.randn_like",),
    devices=EVERY_DEVICE,
    form="`dtype=x.dtype`",
    remedy="Pass `dtype=x.dtype`.",
)
FUNCTIONS_OF_INTEGERS = Quirk(
    "functions-refuse-integers",
    "`exp`, `log`, `sin`, `isinf` and most such functions raise an error for integers and booleans.",
    "bool(t([0]).exp() == 1)",
    (
        *calls("exp exp_ expm1 log log_ log2 log10 log1p* rsqrt* sigmoid expit erf* ndtr sinc i0"),
        *calls("sin sin_ cos cos_ tan sinh cosh tanh asin acos atan asinh acosh atanh *gamma isinf is???inf softsign"),
        "torch.fft.*",
    ),
    spellings("exp log sin cos tanh sigmoid rsqrt isinf"),
    is_silent=False,
    devices=EVERY_DEVICE,
    mend="mend_functions_of_integers",
    remedy="Call `.float()` first.",
)
ROUNDING = Quirk(
    "round-changes-integers",
    "`round` converts int64 to float64 internally, and `floor` and `ceil` raise an error for integers.",
    "t([2**60 + 1]).round().item() == 2**60 + 1",
    calls("round floor floor_ ceil ceil_"),
    spellings("round floor ceil"),
    devices=EVERY_DEVICE,
    mend="mend_rounding_of_integers",
    remedy="Leave integers as they are.",
)
BOOLEANS = Quirk(
    "no-kernels-for-booleans",
    "`max`, `min`, `sort`, `sign`, `repeat_interleave`, `ops.add` and padding raise an error for booleans.",
    "bool(t([True, False]).max())",
    calls("max min amax amin aminmax minimum sort argsort msort sign sgn pad add repeat_interleave"),
    spellings("max min amax amin minimum sort sign"),
    is_silent=False,
    mend="mend_booleans",
    remedy="Call `.int()` first.",
)
