"""Making tensors from data, and the old constructors such as `torch.FloatTensor`."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ...analysis.binding import Argument
from ...analysis.syntax import callee_name
from ...analysis.values import TENSOR, VIEW, Kind, Trait, Value
from ..model import RUNTIME, Call, Rule
from .builders import DTYPE, DTYPES, WHOLE, dtype_text, dtype_traits, function, method, tensor_with
from .creation import OPTIONS, input_dtype, made, of_input, tracked
from .dtypes import native_dtype

_MAKE_ARRAYS = {
    f"numpy.{name}" for name in ("array", "zeros", "ones", "eye", "arange", "stack", "concatenate", "vstack")
}


def _is_plain_data(data: Argument, kinds: int) -> bool:
    """`ms.Tensor` takes the data as PyTorch does: it is of these kinds, and holds no tensors or ranges."""
    if not data.is_a(kinds) or callee_name(data.node) == "range":
        return False
    item = data.value.item
    while item and item.is_a(Kind.SEQUENCE):
        item = item.item
    return not (item and item.may_be(Kind.TENSOR))


def _holds_only_numbers(value: Value) -> bool:
    """Members that come from NumPy would give the tensor their dtype in PyTorch, and not in MindSpore."""
    if value.is_a(Kind.SEQUENCE):
        return value.item is not None and (not value.item.kinds or _holds_only_numbers(value.item))
    return value.is_a(Kind.NUMBER)


def _from_data(call: Call, helper: str, kinds: int, dtype: str) -> str:
    data = call["data"]
    has_dtype = dtype != "{dtype?}" or data.is_a(Kind.NUMPY) or _holds_only_numbers(data.value)
    is_native = has_dtype and _is_plain_data(data, kinds)
    return f"{'ms.Tensor' if is_native else f'ms_support.{helper}'}({{data}}, dtype={dtype})"


def _data_traits(call: Call) -> int:
    value = call["data"].value
    if call["data"].members == []:
        return Trait.EMPTY
    while value.is_a(Kind.SEQUENCE) and value.item:
        value = value.item
    if value.may_be(Kind.TENSOR | Kind.NUMPY):
        return value.traits & (DTYPE | Trait.EMPTY)
    return Trait.MASK if value.is_a(Kind.BOOL) else Trait.INTEGER if value.may_be(Kind.INT) else 0


def is_doubtful_shape(value_of: Callable[[ast.AST], Value], node: ast.AST | None) -> bool:
    """`x.shape` where `x` may be no tensor. To the old constructors, only a tensor's shape is a size."""
    return isinstance(node, ast.Attribute) and node.attr == "shape" and not value_of(node.value).acts_as_tensor


def _is_a_new_array(call: Call, node: ast.expr | None) -> bool:
    """Nothing else holds the array, so it does not matter whether a tensor shares its memory."""
    callee = call.value_of(node.func).api or "" if isinstance(node, ast.Call) else ""
    return isinstance(node, ast.BinOp) or callee.startswith("numpy.random.") or callee in _MAKE_ARRAYS


def _legacy(call: Call, dtype: str) -> str:
    """The old constructors take sizes or data, and tell which by the argument's type."""
    members = call["size"].members or []
    first = members[0] if len(members) == 1 and not isinstance(members[0].node, ast.Starred) else None
    if len(members) == 1 and (first is None or is_doubtful_shape(call.value_of, first.node)):
        return RUNTIME
    if first is None or first.is_a(Kind.INT) or first.value.api == "torch.Size":
        size = "{size}" if members else "0"
        return f"ops.zeros({size})" if dtype == "ms.float32" else f"ops.zeros({size}, {dtype})"
    is_array = first.is_a(Kind.NUMPY) and not first.has(Trait.SCALAR) and _is_a_new_array(call, first.node)
    is_list = isinstance(first.node, (ast.List, ast.ListComp, ast.Tuple)) or first.value.items is not None
    if (is_array or is_list) and _is_plain_data(first, Kind.NUMPY | Kind.SEQUENCE):
        return f"ms.Tensor({{size}}, {dtype})"
    return RUNTIME


def _legacy_result(call: Call, traits: int) -> Value:
    members = call["size"].members or []
    is_empty = not members or members[0].members == [] or members[0].constant == 0
    is_shared = len(members) == 1 and not members[0].is_a(Kind.INT | Kind.SEQUENCE)
    return tensor_with(traits | Trait.EMPTY * is_empty | Trait.VIEW * is_shared)


_LEGACY_SAMPLES = (
    "2, 3; .zero_()",
    "3; .zero_()",
    "[[1, 0], [0, 1]]",
    "x(2, 3).size(); .zero_()",
    "opaque(x(2, 3)).shape; .zero_()",
    "opaque(np.ones((2, 3))).shape",
    "np.ones((2, 3)).shape",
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


_DATA = Kind.NUMBER | Kind.SEQUENCE

RULES = [
    Rule(
        "torch.tensor",
        f"data, *, {OPTIONS}",
        tracked(lambda call: _from_data(call, "make_tensor", _DATA | Kind.NUMPY, dtype_text(call))),
        returns=made(_data_traits),
        samples=(
            "[torch.tensor(1), torch.tensor(0.5), torch.tensor([[1, 2.5]]), torch.tensor([True])]",
            "[torch.tensor(np.ones(2)), torch.tensor([np.ones(2)]), torch.tensor([np.int32(1)])]",
            "[torch.tensor(range(3)), torch.tensor([])]",
            "torch.tensor(data=[1.5, 2], dtype=torch.long, device='cpu')",
            "y = x(3)\ntorch.tensor(y) * y",
            "[torch.tensor([x(1), x(1)]), torch.tensor([ints(3, 1)[0], 2.5])]",
            "[torch.tensor(opaque(data)) for data in (0.1, [1, 2], [0.1], [], 1j)]",
            "[torch.tensor(opaque(data)) for data in ([np.float64(1)], np.ones(1, 'uint8'))]",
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
            "[torch.as_tensor([1, 2]), torch.as_tensor(np.ones(2)), torch.as_tensor(0.5, dtype=torch.float64)]",
            "torch.as_tensor(x(3), dtype=torch.float64)",
            "array = np.zeros(2)\ny = torch.as_tensor(array)\narray += 1\ny",
            "array = np.zeros((2, 3))\ny = torch.as_tensor(array.T)\ny[0] = 1\narray",
        ),
    ),
    method(
        "new_tensor",
        f"data, *, {OPTIONS}",
        tracked(lambda call: _from_data(call, "make_tensor", _DATA | Kind.NUMPY, input_dtype(call))),
        "x(2); [1, 2]",
        "x(2); np.ones(2), dtype=torch.long",
        "torch.ones(1); x(3)",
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
        returns=lambda call: TENSOR.adding(Trait.VIEW * (not _is_a_new_array(call, call["ndarray"].node))).adding(
            call["ndarray"].value.traits & (WHOLE | Trait.DOUBLE)
        ),
        samples=(
            "[torch.from_numpy(np.arange(6.0).reshape(2, 3).T), torch.from_numpy(np.array(True))]",
            "array = np.zeros(2)\ny = torch.from_numpy(array)\narray += 1\ny",
            "array = np.zeros((3, 4))\ny = torch.from_numpy(array[:, ::2].T)\narray[1] = 2\ny[0] += 1\ny, array",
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
            "array = np.zeros(2, 'float32')\ny = torch.Tensor(array)\narray += 1\ny",
            "list(map(torch.Tensor, [(True, False), (1, -1), (1, 2) * 5]))",
            "[isinstance(y, torch.Tensor) for y in (x(1), nn.Parameter(x(1)), np.ones(1))]",
        ),
        trap="`ms.Tensor(3)` is the number 3 and not three elements, and `ms.Tensor([1, 2])` is int64, not float32.",
    ),
    *(_typed_class(dtype) for dtype, fields in DTYPES.items() if fields[2]),
    Rule(
        "Tensor.new",
        "input, *size, device=None",
        lambda call: _legacy(call, "{input}.dtype"),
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
        trap="`clone` has no CPU kernel, `Parameter.copy()` stops the gradient, and `copy.deepcopy` shares memory.",
    ),
]
