"""Arithmetic, comparison and logic on two or more tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...analysis.values import BOOL, MASK, NONE, Kind, Trait, Value
from ..model import RUNTIME, SAME, Call, Rule, Unsupported
from .builders import WHOLE, both, is_written_as, like_input, method, supported, tensor_with


def _operand_traits(call: Call) -> int:
    return call["input"].value.traits | call[_second(call)].value.traits


def _second(call: Call) -> str:
    return "exponent" if "exponent" in call.arguments else "other"


def _floats(call: Call) -> Value:
    return tensor_with(_operand_traits(call) & Trait.CONTAGIOUS)


def promoted(call: Call) -> Value:
    """Whole numbers only if both operands are."""
    operands = call["input"], call[_second(call)]
    if all(operand.has(Trait.MASK) for operand in operands):
        return _floats(call).adding(Trait.MASK)
    is_whole = all(operand.has(WHOLE) or operand.is_a(Kind.INT | Kind.BOOL) for operand in operands)
    return _floats(call).adding(Trait.INTEGER * is_whole)


def _binary(name: str, is_method_same: bool = True) -> Callable[[Call], str]:
    def form(call: Call) -> str:
        other = f"{{{_second(call)}}}"
        if not (is_method_same and call.rule.api.startswith("Tensor.")) and name != "lt":  # no mend reaches `ops.lt`
            return f"ops.{name}({{input}}, {other})"
        return SAME if call.rule.api.startswith("Tensor.") and is_written_as(call) else f"{{input}}.{name}({other})"

    return form


def _scales_masks(call: Call) -> bool:
    is_old = call["scaled"].given
    factor, other = (call["other"], call["scaled"]) if is_old else (call["alpha"], call["other"])
    is_whole = factor.may_be(Kind.INT | Kind.UNKNOWN) and (is_old or factor.constant != 1)
    return factor.given and is_whole and call["input"].has(Trait.MASK) and other.has(Trait.MASK)


def _scaled(name: str) -> Callable[[Call], str]:
    """`add` and `sub`, also in the old form that puts the factor before the operand."""
    plain = _binary(name)

    def form(call: Call) -> str:
        if call.node is not None and _scales_masks(call):
            raise Unsupported("a whole factor would make the sum of two masks int64", "Write `a | b` for masks.")
        if call.node is None:
            other = "{other} * ({alpha} if {scaled} is None else {scaled})"
        elif call["scaled"].given:
            other = "{scaled} * {other}"
        elif call["alpha"].constant != 1:
            other = "{other} * {alpha}"
        else:
            return plain(call)
        return (
            f"{{input}}.{name}({other})" if call.rule.api.startswith("Tensor.") else f"ops.{name}({{input}}, {other})"
        )

    return form


def _mul(call: Call) -> str:
    if _operand_traits(call) & Trait.COMPLEX:
        return "ms_support.multiply({input}, {other})"
    return _binary("mul")(call)


def _div(call: Call) -> str:
    mode = call["rounding_mode"].constant
    if mode in (None, "floor"):
        call.consume("rounding_mode")
    if mode is None:
        return _binary("div")(call)
    return "ops.floor_divide({input}, {other})" if mode == "floor" else RUNTIME


def _added(sign: str) -> Callable[[Call], str]:
    """`addcmul` and `addcdiv`, also in the old form that puts the factor first."""

    def form(call: Call) -> str:
        modern = f"{{input}} + {'{value} * ' * call['value'].given}{{tensor1}} {sign} {{tensor2}}"
        old = f"{{input}} + {{tensor1}} * {{tensor2}} {sign} {{last}}"
        if call.node is None:
            return f"{modern} if {{last}} is None else {old}"
        return old if call["last"].given else modern

    return form


def _pair(name: str, *samples: str, returns: Any = promoted, is_method_same: bool = True, **fields: Any) -> list[Rule]:
    return both(name, "other", _binary(name, is_method_same), *samples, returns=returns, **fields)


_NUMBERS = ("x(2, 3); pos(3)", "x(2, 3); other=2", "ints(9, 4); 0.5", "(ints(9, 4) - 4); ints(3, 4) + 1")
#: Shows the digits that float32 lacks.
_DOUBLE = "torch.ones(1, dtype=torch.float64); 0.1; .sub(1).abs().mul(2**40).frac()"
_TIES = "(x(4) * 0 + torch.tensor([0.0, 1, 2, 3])); x(4) * 0 + torch.tensor([0.0, 2, 2, 1])"
_SCALED = ("x(2, 3); x(3), alpha=0.5", "x(2, 3); 2, x(3)", "x(3); torch.tensor(2.0, dtype=torch.float64)")
_SHIFTS = ("ints(99, 4); ints(3, 4)", "(ints(9, 4) - 4).int(); 33")
_COMPARISONS = {"eq": "", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}

RULES = [
    *both(
        "add",
        "other, scaled=None, *, alpha=1",
        _scaled("add"),
        *_NUMBERS,
        *_SCALED,
        _DOUBLE,
        returns=promoted,
        trap="A Python number is rounded to float32 even when used with float64, and a 0-d float64 tensor promotes "
        "the result's dtype.",
    ),
    *both(
        "sub",
        "other, scaled=None, *, alpha=1",
        _scaled("sub"),
        *_NUMBERS,
        *_SCALED,
        aliases="subtract",
        returns=promoted,
    ),
    *both(
        "mul",
        "other",
        _mul,
        *_NUMBERS,
        _DOUBLE,
        "torch.fft.fft(x(4)); torch.fft.fft(x(4)); .real",
        "x(4); torch.fft.fft(x(4)); .imag",
        aliases="multiply",
        returns=promoted,
    ),
    *both(
        "div",
        "other, *, rounding_mode=None",
        _div,
        *_NUMBERS,
        _DOUBLE,
        "(ints(9, 4) - 4); 2, rounding_mode='floor'",
        "(x(4) * 5); pos(4), rounding_mode='trunc'",
        "(ints(9, 4) - 2**40); 3, rounding_mode='trunc'; % 7",
        aliases="divide",
        runtime="divide",
        returns=lambda call: promoted(call) if call["rounding_mode"].given else _floats(call),
        trap="With `rounding_mode='trunc'` large integers lose digits.",
    ),
    *_pair("true_divide", *_NUMBERS, returns=_floats),
    *_pair("floor_divide", "(x(4) * 5).detach(); 0.7", *_NUMBERS[2:], is_method_same=False),
    *both("remainder", "other", "{input} % {other}", *_NUMBERS, method_form=_binary("remainder"), returns=promoted),
    *both(
        "fmod",
        "other",
        RUNTIME,
        *_NUMBERS,
        "(ints(9, 4) - 2**40); 3",
        runtime="fmod",
        returns=promoted,
        trap="Large integers lose digits.",
    ),
    *both(
        "pow",
        "exponent",
        _binary("pow"),
        "x(2, 3); 2",
        "pos(2, 3); exponent=x(3)",
        "ints(5, 3); 2",
        "ints(5, 3); 0.5",
        "torch.tensor(2.0); ints(5, 3)",
        returns=promoted,
        trap="The gradient of 0 to the power of 0 is NaN, and 0 in PyTorch.",
    ),
    *_pair("maximum", _TIES, "x(2, 3); other=ints(2, 3)"),
    *_pair("minimum", _TIES, "x(2, 3); other=ints(2, 3)"),
    *(
        rule
        for name, symbol in (("fmax", ">="), ("fmin", "<="))
        for rule in both(
            name,
            "other",
            f"ops.where(({{input}} {symbol} {{other}}) | {{other}}.isnan(), {{input}}, {{other}})",
            "x(2, 3); x(3)",
            "torch.tensor([1, math.nan, 2]); torch.tensor([math.nan, 0, 1])",
            returns=promoted,
        )
    ),
    *_pair("hypot", "x(2, 3); x(3)", returns=_floats),
    *_pair("copysign", "x(2, 3); x(3)", returns=_floats),
    *supported(
        "atan2",
        "other",
        "atan2",
        "x(2, 3); x(3)",
        _TIES,
        "ints(3, 4); other=ints(3, 4)",
        aliases="arctan2",
        returns=_floats,
        trap="The gradient at the origin is NaN, and 0 in PyTorch.",
    ),
    *supported(
        "xlogy",
        "other",
        "xlogy",
        "x(2, 3); pos(3)",
        "torch.zeros(3); torch.tensor([0.0, -1, 2])",
        aliases="special.xlogy",
        returns=_floats,
    ),
    *supported(
        "logaddexp",
        "other",
        "logaddexp",
        "x(2, 3); x(3) * 99",
        "torch.full((2,), -math.inf); torch.tensor([0, -math.inf])",
    ),
    *(
        rule
        for name, alias in _COMPARISONS.items()
        for rule in _pair(name, _TIES, "ints(3, 2, 3); other=1", "ints(3, 4); 0.5", aliases=alias, returns=MASK)
    ),
    *(
        rule
        for name in ("and", "or", "xor")
        for rule in (
            *_pair(f"logical_{name}", "mask(2, 3); mask(3)", "ints(2, 4); other=x(4)", returns=MASK),
            *_pair(
                f"bitwise_{name}",
                "mask(2, 3); mask(3)",
                "ints(9, 4); ints(9, 4)",
                "ints(9, 4); 3",
                is_method_same=False,
            ),
        )
    ),
    *both("bitwise_left_shift", "other", "ms_support.shift_bits({input}, {other}, True)", *_SHIFTS, returns=promoted),
    *both("bitwise_right_shift", "other", "ms_support.shift_bits({input}, {other}, False)", *_SHIFTS, returns=promoted),
    *(
        rule
        for name, sign in (("addcmul", "*"), ("addcdiv", "/"))
        for rule in both(
            name,
            "tensor1, tensor2, last=None, *, value=1",
            _added(sign),
            "x(2, 3); x(3), pos(2, 1)",
            "x(3); x(3), tensor2=pos(3), value=0.5",
            "x(3); -2, x(3), pos(3)",
            returns=like_input,
        )
    ),
    *both(
        "lerp",
        "end, weight",
        "{input} + ({end} - {input}) * {weight}",
        "x(2, 3); x(3), 0.3",
        "x(2, 3); end=x(2, 3), weight=pos(3)",
        runtime="lerp",
        returns=like_input,
    ),
    *both(
        "isclose",
        "other, rtol=1e-05, atol=1e-08, equal_nan=False",
        "ops.isclose({input}, {other}, rtol={rtol?}, atol={atol?}, equal_nan={equal_nan?})",
        "torch.tensor([1.0, 2, math.nan]); torch.tensor([1.000001, 2.1, math.nan])",
        "torch.tensor([1.0, 2, math.nan]); torch.tensor([1.5, 2.1, math.nan]), 0, 0.2, equal_nan=True",
        returns=MASK,
    ),
    *both(
        "allclose",
        "other, rtol=1e-05, atol=1e-08, equal_nan=False",
        "mint.allclose({input}, {other}, rtol={rtol?}, atol={atol?}, equal_nan={equal_nan?})",
        "x(2, 3); x(3)",
        "pos(2, 3); pos(3), atol=1",
        method_form=SAME,
        returns=BOOL,
    ),
    *supported(
        "equal",
        "other",
        "tensors_equal",
        "torch.ones(2); torch.ones(2)",
        "torch.ones(2); torch.ones(1)",
        "x(2); other=x(2)",
        returns=BOOL,
        trap="`equal` compares element by element, and gives a tensor.",
    ),
    *(
        method(f"__r{name}__", "other", f"{{other}} {symbol} {{input}}", "torch.ones(2); pos(2)", returns=promoted)
        for name, symbol in (("div", "/"), ("mod", "%"), ("pow", "**"), ("matmul", "@"))
    ),
    Rule(
        "torch.testing.assert_close",
        "actual, expected, *, rtol=None, atol=None, equal_nan=False, msg=None",
        RUNTIME,
        runtime="assert_close",
        returns=NONE,
        samples=(
            "def fails(*pair, **options):\n    try:\n        torch.testing.assert_close(*pair, **options)\n"
            "    except AssertionError:\n        return True\n    return False\ny = pos(3).detach()\n"
            "fails(y, y + 1e-6), fails([y], [y + 1e-3]), fails(y, y.double()), fails(y, y + 1, rtol=0, atol=2)",
        ),
    ),
]
