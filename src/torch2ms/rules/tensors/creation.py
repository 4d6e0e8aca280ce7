"""Making tensors from sizes, ranges and data."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ...analysis.values import TENSOR, VIEW, Kind, Trait, Value
from ..model import RUNTIME, Argument, Call, Form, Rule
from .dtypes import DTYPES, native_dtype
from .shared import DTYPE, WHOLE, callee_name, dtype_text, dtype_traits, function, may_not_be_int, method, tensor_with

#: The keywords of every function that makes a tensor.
OPTIONS = "dtype=None, device=None, requires_grad=False"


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
        return tensor_with(traits | Trait.PARAMETER * call["requires_grad"].given)

    return result


_BLANK_BRACKETS = str.maketrans("(),", "   ")


def of_input(call: Call) -> int:
    return call["input"].value.traits & DTYPE


def input_dtype(call: Call) -> str:
    """The template of the `dtype` argument, where None stands for the input's."""
    if call["dtype"].given and call["dtype"].may_be(Kind.NONE) and not call["dtype"].is_constant:
        return "{dtype} or {input}.dtype"
    return dtype_text(call, "{input}.dtype")


def _filled(name: str, value: float) -> Callable[[Call], str]:
    def form(call: Call) -> str:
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


def _arange(call: Call) -> str:
    start, end, step = call["start"], call["end"], call["step"]
    is_exact = not step.may_be(Kind.FLOAT) or isinstance(step.constant, float) and step.constant.is_integer()
    is_wide = dtype_traits(call["dtype"]) & Trait.DOUBLE and (start.may_be(Kind.FLOAT) or end.may_be(Kind.FLOAT))
    module = "ops" if is_exact and not is_wide and not may_not_be_int(start, end, step) else "ms_support"
    bounds = "{start}, {end}" if start.given and end.given else "{end}" if end.given else "{start}"
    if step.given:
        bounds += ", {step}" if start.given and end.given else ", step={step}"
    return f"{module}.arange({bounds}, dtype={dtype_text(call)})"


def _linspace(call: Call) -> str:
    is_cut = isinstance(call.parent, ast.Attribute) and call.parent.attr in (
        "long",
        "int",
        "floor",
        "ceil",
        "type",
        "to",
    )
    is_plain = not call["dtype"].given or ast.unparse(call["dtype"].node or ast.Name("")).endswith(
        (".float32", ".float")
    )
    if is_cut or not is_plain or call["start"].may_be(Kind.TENSOR) or call["end"].may_be(Kind.TENSOR):
        return f"ms_support.linspace({{start}}, {{end}}, {{steps}}, dtype={dtype_text(call)})"
    call.consume("dtype")
    return "ops.linspace({start}, {end}, {steps})"


def _is_plain_data(data: Argument, kinds: int) -> bool:
    """`ms.Tensor` takes the data as PyTorch does: it is of these kinds, and holds no tensors or ranges."""
    if not data.is_a(kinds) or callee_name(data.node) == "range":
        return False
    item = data.value.item
    while item and item.is_a(Kind.SEQUENCE):
        item = item.item
    return not (item and item.may_be(Kind.TENSOR))


def _holds_numpy(value: Value | None) -> bool:
    return bool(value and value.item and (value.item.may_be(Kind.NUMPY) or _holds_numpy(value.item)))


def _from_data(call: Call, helper: str, kinds: int, dtype: str) -> str:
    data = call["data"]
    is_native = _is_plain_data(data, kinds) and (dtype != "{dtype?}" or not _holds_numpy(data.value))
    return f"{'ms.Tensor' if is_native else f'ms_support.{helper}'}({{data}}, dtype={dtype})"


def _data_traits(call: Call) -> int:
    value = call["data"].value
    if call["data"].members == []:
        return Trait.EMPTY
    scalar = Trait.SCALAR if value.is_a(Kind.NUMBER) else 0
    while value.is_a(Kind.SEQUENCE) and value.item:
        value = value.item
    if value.may_be(Kind.TENSOR | Kind.NUMPY):
        return value.traits & (DTYPE | Trait.EMPTY)
    whole = Trait.MASK if value.is_a(Kind.BOOL) else Trait.INTEGER if value.may_be(Kind.INT) else 0
    return scalar | (0 if value.kinds == Kind.FLOAT else whole)


def _legacy(call: Call, dtype: str, like: str = "") -> str:
    """The old constructors take sizes or data, and tell which by the argument's type."""
    members = call["size"].members or []
    first = members[0] if len(members) == 1 and not isinstance(members[0].node, ast.Starred) else None
    if len(members) == 1 and first is None:
        return RUNTIME
    if first is None or first.is_a(Kind.INT) or first.value.api == "torch.Size":
        size = "{size}" if members else "0"
        return (
            f"{like}.new_zeros({size})" if like else f"ops.zeros({size}{'' if dtype == 'ms.float32' else f', {dtype}'})"
        )
    is_array = first.is_a(Kind.NUMPY) and not first.has(Trait.SCALAR)
    is_list = isinstance(first.node, (ast.List, ast.ListComp, ast.Tuple)) or first.value.items is not None
    if (is_array or is_list) and _is_plain_data(first, Kind.NUMPY | Kind.SEQUENCE):
        return f"ms.Tensor({{size}}, {dtype})"
    return RUNTIME


def _legacy_result(call: Call, traits: int) -> Value:
    members = call["size"].members or []
    is_empty = not members or members[0].members == [] or members[0].constant == 0
    return tensor_with(traits | Trait.EMPTY * is_empty)


_LEGACY_SAMPLES = (
    "2, 3; .zero_()",
    "3; .zero_()",
    "[[1, 0], [0, 1]]",
    "x(2, 3).size(); .zero_()",
    "opaque(3); .zero_()",
    "opaque([1, 0])",
    "*[2, 3]; .zero_()",
    "",
)


def _legacy_samples(callee: str, samples: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{callee}({sample.partition(';')[0]}){sample.partition('; ')[2]}" for sample in samples)


def _typed_class(dtype: str) -> Rule:
    _, _, name, traits = DTYPES[dtype]
    samples = _legacy_samples(
        f"torch.{name}", _LEGACY_SAMPLES if dtype in ("float32", "int64") else _LEGACY_SAMPLES[2:3]
    )
    return Rule(
        f"torch.{name}",
        "*size, device=None",
        lambda call: _legacy(call, native_dtype(dtype)),
        runtime=name,
        native=f"ms_support.{name}",
        returns=lambda call: _legacy_result(call, traits),
        samples=(
            *(f"{sample}.float()" if dtype == "bfloat16" else sample for sample in samples),
            f"[isinstance(y, torch.{name}) for y in (x(1), ints(2, 1), mask(1), 1.0)]",
        ),
    )


def _window(name: str, numpy_name: str) -> Rule:
    return Rule(
        f"torch.{name}_window",
        f"window_length, periodic=True, *, {OPTIONS}",
        tracked(
            f"ms_support.signal_window(np.{numpy_name}, {{window_length}}, periodic={{periodic?}}, dtype={{dtype?}})"
        ),
        samples=(f"torch.{name}_window(8)", f"torch.{name}_window(7, False, dtype=torch.float64)"),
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
_DATA = Kind.NUMBER | Kind.SEQUENCE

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
    *(
        rule
        for name, native, suffix in (("zeros", "zeros", ""), ("ones", "ones", ""), ("empty", "zeros", ".fill_(1)"))
        for rule in (
            function(
                f"{name}_like",
                f"*, {OPTIONS}",
                tracked(lambda call, native=native: f"ops.{native}_like({{input}}, dtype={dtype_text(call)})"),  # type: ignore[misc]
                f"x(2, 3); ; {suffix}",
                f"mask(2); dtype=torch.float32, device='cpu'; {suffix}",
                returns=made(of_input),
            ),
            method(
                f"new_{name}",
                f"*size, {OPTIONS}",
                tracked(lambda call, native=native: f"{{input}}.new_{native}({{size}}, dtype={dtype_text(call)})"),  # type: ignore[misc]
                *(f"ints(3, 2); {size}; {suffix}" for size in _SIZES),
                returns=made(of_input),
            ),
        )
    ),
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
        tracked(_linspace),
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
            "row, col, offset=0, *, dtype=None, device=None",
            f"ops.{name}({{row}}, {{col}}, offset={{offset?}}, dtype={{dtype?}})",
            returns=tensor_with(Trait.INTEGER),
            samples=(f"torch.{name}(3, 3)", f"torch.{name}(3, 4, offset=1, dtype=torch.int32)"),
        )
        for name in ("tril_indices", "triu_indices")
    ),
    _window("hann", "hanning"),
    _window("hamming", "hamming"),
    _window("blackman", "blackman"),
    _window("bartlett", "bartlett"),
    Rule(
        "torch.tensor",
        f"data, *, {OPTIONS}",
        tracked(lambda call: _from_data(call, "make_tensor", _DATA | Kind.NUMPY, dtype_text(call))),
        returns=made(_data_traits),
        samples=(
            "[torch.tensor(1), torch.tensor(0.5), torch.tensor([[1, 2.5]]), torch.tensor([True]), torch.tensor([])]",
            "[torch.tensor(np.ones(2)), torch.tensor([np.ones(2)]), torch.tensor(range(3)), torch.tensor([np.int32(1)])]",
            "torch.tensor(data=[1.5, 2], dtype=torch.long, device='cpu')",
            "y = x(3)\ntorch.tensor(y) * y",
            "[torch.tensor([x(1), x(1)]), torch.tensor([ints(3, 1)[0], 2.5])]",
            "[torch.tensor(opaque(data)) for data in (0.1, [1, 2], [0.1], [], [np.float64(1)], np.ones(1, 'uint8'), 1j)]",
            "torch.tensor([1.0], requires_grad=True).requires_grad",
        ),
        trap="`ms.Tensor(t)` shares the memory and the gradient of a tensor `t`.",
    ),
    Rule(
        "torch.as_tensor",
        "data, dtype=None, device=None",
        lambda call: _from_data(call, "as_tensor", _DATA, dtype_text(call)),
        aliases=("torch.asarray",),
        returns=lambda call: VIEW.adding(dtype_traits(call["dtype"]) if call["dtype"].given else _data_traits(call)),
        samples=(
            "[torch.as_tensor([1, 2]), torch.as_tensor(np.ones(2)), torch.as_tensor(0.5, torch.float64)]",
            "torch.as_tensor(x(3), dtype=torch.float64)",
            "array = np.zeros(2)\ny = torch.as_tensor(array)\narray += 1\ny",
        ),
    ),
    method(
        "new_tensor",
        f"data, *, {OPTIONS}",
        tracked(lambda call: _from_data(call, "make_tensor", _DATA | Kind.NUMPY, input_dtype(call))),
        "x(2); [1, 2]",
        "x(2); np.ones(2), dtype=torch.long",
        "x(2); x(3)",
        returns=made(of_input),
    ),
    Rule(
        "torch.scalar_tensor",
        f"s, *, {OPTIONS}",
        tracked(lambda call: f"ms.Tensor({{s}}, {dtype_text(call, 'ms.float32')})"),
        returns=made(),
        samples=("[torch.scalar_tensor(2), torch.scalar_tensor(2, dtype=torch.long)]",),
    ),
    Rule(
        "torch.from_numpy",
        "ndarray",
        "ms.from_numpy({ndarray})",
        returns=lambda call: TENSOR.adding(
            Trait.SHARED * (not isinstance(call["ndarray"].node, (ast.Call, ast.BinOp)))
        ).adding(call["ndarray"].value.traits & (WHOLE | Trait.DOUBLE)),
        samples=(
            "[torch.from_numpy(np.arange(6.0).reshape(2, 3).T), torch.from_numpy(np.array(True))]",
            "array = np.zeros(2)\ny = torch.from_numpy(array)\narray += 1\ny",
        ),
        trap="`ms.Tensor(array)` copies; `ms.from_numpy` shares memory, but only with a C-contiguous array.",
    ),
    Rule(
        "torch.frombuffer",
        "buffer, *, dtype, count=-1, offset=0",
        "ms.Tensor(np.frombuffer({buffer}, str({dtype}).lower(), count={count?}, offset={offset?}))",
        samples=("torch.frombuffer(bytearray(b'abcd'), dtype=torch.uint8, offset=1)",),
    ),
    Rule(
        "torch.Tensor",
        "*size, device=None",
        lambda call: _legacy(call, "ms.float32"),
        runtime="float_tensor",
        native="ms.Tensor",
        returns=lambda call: _legacy_result(call, 0),
        samples=(
            *_legacy_samples("torch.Tensor", (*_LEGACY_SAMPLES, "np.ones(2)", "x(2)", "np.prod([2, 2]); .zero_()")),
            "[isinstance(y, torch.Tensor) for y in (x(1), nn.Parameter(x(1)), np.ones(1))]",
        ),
        trap="`ms.Tensor(3)` is the number 3 and not three elements, and `ms.Tensor([1, 2])` is int64, not float32.",
    ),
    *(_typed_class(dtype) for dtype, fields in DTYPES.items() if fields[2]),
    Rule(
        "Tensor.new",
        "input, *size, device=None",
        lambda call: _legacy(call, "{input}.dtype", "{input}"),
        runtime="new_like",
        returns=lambda call: _legacy_result(call, of_input(call)),
        samples=_legacy_samples("ints(3, 2).new", _LEGACY_SAMPLES),
    ),
    function(
        "clone",
        "*, memory_format=None",
        "ops.deepcopy({input})",
        "x(2, 3)",
        returns=lambda call: tensor_with(call["input"].value.traits & (DTYPE | Trait.EMPTY | Trait.SCALAR)),
    ),
    Rule(
        "Tensor.clone",
        "input, *, memory_format=None",
        "ops.deepcopy({input})",
        returns=lambda call: tensor_with(call["input"].value.traits & (DTYPE | Trait.EMPTY | Trait.SCALAR)),
        samples=(
            "[x(2, 3).t().clone(), mask(2).clone(), x().clone(memory_format=torch.preserve_format)]",
            "same(nn.Linear(2, 3)).weight.clone()",
            "y = ints(5, 3)\nz = y.clone()\nz[0] = 9\ny, z",
        ),
        trap="`clone` has no CPU kernel, `Parameter.copy()` cuts the gradient, and `copy.deepcopy` shares memory.",
    ),
]
