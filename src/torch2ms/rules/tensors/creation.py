"""Making tensors from sizes and ranges."""

from __future__ import annotations

from collections.abc import Callable

from ...analysis import facts
from ...analysis.binding import Argument
from ...analysis.syntax import callee_name
from ...analysis.values import Kind, Trait, Value
from ..model import Call, Form, Rule
from .builders import (
    DTYPE,
    dtype_text,
    dtype_traits,
    function,
    may_not_be_int,
    method,
    shape_text,
    tensor_with,
)

#: The keywords of every function that makes a tensor.
OPTIONS = "dtype=None, device=None, requires_grad=False"
#: PyTorch's windows, and NumPy's name of each.
WINDOWS = {"hann": "hanning", "hamming": "hamming", "blackman": "blackman", "bartlett": "bartlett"}


def tracked(form: Form) -> Callable[[Call], str]:
    """The form, with `requires_grad=` applied to its result."""

    def with_gradient(call: Call) -> str:
        template, flag = form if isinstance(form, str) else form(call), call["requires_grad"].constant
        if flag is False:
            return template
        return f"ms_support.requires_grad_({template}{'' if flag is True else ', {requires_grad}'})"

    return with_gradient


def made(default: int | Callable[[Call], int] = 0) -> Callable[[Call], Value]:
    """What a creation function gives: a tensor of its `dtype`, or with the default's traits."""

    def result(call: Call) -> Value:
        dtype, size = call["dtype"], call.arguments.get("size")
        traits = dtype_traits(dtype) if dtype.given else default if isinstance(default, int) else default(call)
        if size and size.is_constant and "0" in str(size.constant).translate(_BLANK_BRACKETS).split():
            traits |= Trait.EMPTY
        if call.rule.name.endswith("_like"):
            traits |= call["input"].value.traits & Trait.EMPTY
        if "data" in call.arguments and call["data"].is_a(Kind.NUMBER):
            traits |= Trait.SCALAR
        return tensor_with(traits | Trait.PARAMETER * call["requires_grad"].given)

    return result


_BLANK_BRACKETS = str.maketrans("(),", "   ")


def of_input(call: Call) -> int:
    return call["input"].value.traits & DTYPE


def input_dtype(call: Call) -> str:
    """The template of the `dtype` argument, where None stands for the input's."""
    call.consume("input")
    if call.node and call["dtype"].may_be(Kind.NONE) and not call["dtype"].is_constant:
        return "{dtype} or {input}.dtype"
    return dtype_text(call, "{input}.dtype")


def _may_be_no_axes(size: Argument) -> bool:
    """The whole shape is in one variable, so it may be empty."""
    whole = size.members[0] if size.members and len(size.members) == 1 else size
    return not whole.members and not whole.is_constant and whole.may_be(Kind.SEQUENCE | Kind.UNKNOWN)


def _filled(name: str, value: float) -> Callable[[Call], str]:
    def form(call: Call) -> str:
        if call.node is None or (call.program.is_library and _may_be_no_axes(call["size"])):
            return f"ms_support.full({shape_text(call)}, {value}, dtype={{dtype}})"
        if call["size"].constant in ((), ((),)):  # no kernel takes an empty shape
            return f"ms.Tensor({value}, dtype={dtype_text(call)})"
        return f"ops.{name}({{size}}, dtype={dtype_text(call)})"

    return tracked(form)


def _number_traits(*arguments: Argument) -> int:
    if all(argument.is_a(Kind.BOOL) for argument in arguments):
        return Trait.MASK
    floats = Kind.FLOAT | Kind.TENSOR
    return 0 if any(argument.may_be(floats) for argument in arguments) else Trait.INTEGER


def _full(call: Call) -> str:
    value, dtype = call["fill_value"], call["dtype"]
    defaults = {Kind.FLOAT: "ms.float32", Kind.INT: "ms.int64", Kind.BOOL: "ms.bool_"}
    is_known = not dtype.may_be(Kind.NONE) if dtype.given else value.value.kinds in defaults
    if not is_known or value.may_be(Kind.TENSOR) or may_not_be_int(call["size"]):
        return "ms_support.full({size}, {fill_value}, dtype={dtype?})"
    return f"ops.full({{size}}, {{fill_value}}, dtype={dtype_text(call, defaults.get(value.value.kinds, ''))})"


def _new_full(call: Call) -> str:
    is_hard = call["fill_value"].may_be(Kind.TENSOR) or may_not_be_int(call["size"])
    return f"{'ms_support' if is_hard else 'ops'}.full({{size}}, {{fill_value}}, dtype={input_dtype(call)})"


def _is_whole(bound: Argument) -> bool:
    number = bound.constant
    return bound.is_a(Kind.INT) or (isinstance(number, float) and number.is_integer() and abs(number) < 2**24)


def _arange(call: Call) -> str:
    start, end, step = call["start"], call["end"], call["step"]
    module = "ops" if all(_is_whole(bound) for bound in (start, end, step) if bound.given) else "ms_support"
    bounds = "{start}, {end}" if start.given and end.given else "{end}" if end.given else "{start}"
    if step.given:
        bounds += ", {step}" if start.given and end.given else ", step={step}"
    return f"{module}.arange({bounds}, dtype={dtype_text(call)})"


def _window(name: str, numpy_name: str) -> Rule:
    is_tunable = name == "hamming"

    def form(call: Call) -> str:
        is_tuned = is_tunable and (call["alpha"].given or call["beta"].given)
        shape = "ms_support.raised_cosine({alpha}, {beta})" if is_tuned else f"np.{numpy_name}"
        return f"ms_support.signal_window({shape}, {{window_length}}, periodic={{periodic?}}, dtype={{dtype?}})"

    tuned = ("[torch.hamming_window(n, periodic=n > 7, alpha=0.6, beta=0.3) for n in (0, 1, 7, 8)]",)
    return Rule(
        f"torch.{name}_window",
        f"window_length, periodic=True, {'alpha=0.54, beta=0.46, ' * is_tunable}*, {OPTIONS}",
        tracked(form),
        samples=(f"torch.{name}_window(8)", f"torch.{name}_window(7, False, dtype=torch.float64)", *tuned * is_tunable),
    )


_SIZES = (
    "2, 3",
    "(2, 3), dtype=torch.long",
    "[2], device='cpu'",
    "size=(1, 2)",
    "*x(2, 3).shape",
    "()",
    "np.int64(2), 1",
)


def _may_become_leaf(call: Call) -> bool:
    """The result may be asked for its gradient. MindSpore's own would be tied to its input, and get none."""
    is_asked = call["requires_grad"].constant is not False or callee_name(call.parent) == "Parameter"
    return is_asked or facts.makes_leaves(call.program).is_shown


def _filled_like(name: str, native: str, value: int) -> list[Rule]:
    def like(call: Call) -> str:
        filled = f"full_like({{input}}, {value}" if _may_become_leaf(call) else f"{native}_like({{input}}"
        return f"ops.{filled}, dtype={dtype_text(call)})"

    def new(call: Call) -> str:
        if _may_become_leaf(call):
            return f"ms_support.full({shape_text(call)}, {value}, dtype={input_dtype(call)})"
        return f"{{input}}.new_{native}({shape_text(call)}, dtype={dtype_text(call)})"

    suffix = ".fill_(1)" * (name == "empty")
    return [
        function(
            f"{name}_like",
            f"*, {OPTIONS}",
            tracked(like),
            f"x(2, 3); ; {suffix}",
            f"mask(2); dtype=torch.float32, device='cpu'; {suffix}",
            "x(2); requires_grad=True; .is_leaf",
            "x(2); ; .requires_grad_().is_leaf",
            returns=made(of_input),
            trap="The result counts as computed from the input, so it cannot become a leaf with a gradient.",
        ),
        method(
            f"new_{name}",
            f"*size, {OPTIONS}",
            tracked(new),
            *(f"ints(3, 2); {size}; {suffix}" for size in _SIZES),
            "x(2); 3, requires_grad=True; .is_leaf",
            returns=made(of_input),
        ),
    ]


RULES = [
    *(
        Rule(
            f"torch.{name}",
            f"*size, {OPTIONS}",
            _filled(native, value),
            returns=made(),
            samples=tuple(
                f"torch.{name}({size}){'.fill_(1)' * (name == 'empty')}" for size in (*_SIZES, "2, dtype=bool")
            )
            + (f"torch.{name}(2, requires_grad=True).requires_grad",),
            trap="The sizes come as one tuple: a second argument is the dtype.",
        )
        for name, native, value in (("zeros", "zeros", 0.0), ("ones", "ones", 1.0), ("empty", "zeros", 0.0))
    ),
    *_filled_like("zeros", "zeros", 0),
    *_filled_like("ones", "ones", 1),
    *_filled_like("empty", "zeros", 0),
    Rule(
        "torch.full",
        f"size, fill_value, *, {OPTIONS}",
        tracked(_full),
        returns=made(lambda call: _number_traits(call["fill_value"])),
        samples=(
            "[torch.full((2, 3), 0.5), torch.full([2], 3), torch.full((), True), torch.full((1,), -math.inf)]",
            "torch.full(size=(2,), fill_value=1, dtype=torch.float64)",
            "[torch.full((2,), opaque(value)) for value in (1, 1.5, True, torch.tensor(2.5))]",
        ),
        trap="Without a dtype `ops.full` gives int64, whatever the value.",
    ),
    function(
        "full_like",
        f"fill_value, *, {OPTIONS}",
        tracked(lambda call: f"ops.full_like({{input}}, {{fill_value}}, dtype={dtype_text(call)})"),
        "x(2, 3); 2",
        "ints(3, 2); fill_value=0.5, dtype=torch.float32",
        "x(2); torch.tensor(3)",
        returns=made(of_input),
    ),
    method(
        "new_full",
        f"size, fill_value, *, {OPTIONS}",
        tracked(_new_full),
        "x(2); (2, 3), 2",
        "x(2); size=[2], fill_value=1, dtype=torch.long",
        "x(2); (2,), torch.tensor(3)",
        returns=made(of_input),
    ),
    Rule(
        "torch.eye",
        f"n, m=None, *, {OPTIONS}",
        tracked(lambda call: f"ops.eye({{n}}, {{m?}}, dtype={dtype_text(call)})"),
        returns=made(),
        samples=("torch.eye(3)", "torch.eye(2, m=3, dtype=torch.bool)"),
    ),
    Rule(
        "torch.arange",
        f"start=0, end=None, step=1, *, {OPTIONS}",
        tracked(_arange),
        returns=made(lambda call: _number_traits(call["start"], call["end"], call["step"])),
        samples=(
            "[torch.arange(4), torch.arange(1, 7, 2), torch.arange(3.0), torch.arange(5, 0, -1), torch.arange(0)]",
            "[torch.arange(end=3, dtype=torch.float), torch.arange(0, 5, step=2.0), torch.arange(start=1, end=3)]",
            "[torch.arange(0, 1, 1 / 49), torch.arange(np.int64(3)), torch.arange(ints(1, 1) .sum() + 3)]",
        ),
        trap="`ops.arange` counts fractional steps in float32, and may give one element fewer.",
    ),
    Rule(
        "torch.range",
        f"start, end, step=1, *, {OPTIONS}",
        tracked("ms_support.closed_range({start}, {end}, step={step?}, dtype={dtype?})"),
        returns=made(),
        samples=("torch.range(0, 3)", "torch.range(1, 6, 2, dtype=torch.long)"),
        trap="`ops.range` leaves out the end.",
    ),
    Rule(
        "torch.linspace",
        f"start, end, steps, *, {OPTIONS}",
        tracked(lambda call: f"ms_support.linspace({{start}}, {{end}}, {{steps}}, dtype={dtype_text(call)})"),
        returns=made(),
        samples=(
            "[torch.linspace(-1, 1, 5), torch.linspace(0, 2.5, steps=1, dtype=torch.float32)]",
            "[torch.linspace(0, 1, 4, dtype=torch.float64), torch.linspace(0, 7, 4, dtype=torch.long)]",
            "[torch.linspace(0, end, steps).long() for end in range(1, 12) for steps in range(12)]",
        ),
    ),
    Rule(
        "torch.logspace",
        f"start, end, steps, base=10.0, *, {OPTIONS}",
        tracked("ms_support.logspace({start}, {end}, {steps}, base={base?}, dtype={dtype?})"),
        returns=made(),
        samples=("torch.logspace(0, 2, 5)", "torch.logspace(0.0, 3, steps=4, base=2, dtype=torch.float64)"),
    ),
    *(
        Rule(
            f"torch.{name}",
            "row, col, offset=0, *, dtype=torch.long, device=None",
            f"ops.{name}({{row}}, {{col}}, offset={{offset?}}, dtype={{dtype?}})",
            returns=tensor_with(Trait.INTEGER),
            samples=(f"torch.{name}(3, 3)", f"torch.{name}(3, 4, offset=1, dtype=torch.int32)"),
        )
        for name in ("tril_indices", "triu_indices")
    ),
    *(_window(name, numpy_name) for name, numpy_name in WINDOWS.items()),
]
