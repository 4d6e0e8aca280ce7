"""ONNX forms of MindSpore's arithmetic, reductions, shape operators and indexing.

A form takes the graph and the operator's arguments, and gives the name of each result.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np

from .onnx_graph import OnnxGraph, as_sequence, known_value, numpy_type
from .tracing import TracedTensor, is_array

_END = 2**62


def _plain(kind: str, count: int = 1, **attributes: Any) -> Callable[..., Any]:
    """An operator whose first `count` arguments take the type of its result."""
    return lambda g, *args: g.node(kind, *map(g.like_result, args[:count]), **attributes)


def _with_alpha(kind: str) -> Callable[..., Any]:
    def form(g: OnnxGraph, x: Any, y: Any, alpha: float = 1) -> Any:
        other = g.like_result(y) if alpha == 1 else g.node("Mul", g.like_result(y), g.like_result(alpha))
        return g.node(kind, g.like_result(x), other)

    return form


def _compared(kind: str, is_negated: bool = False) -> Callable[..., Any]:
    def form(g: OnnxGraph, x: Any, y: Any) -> Any:
        types = [numpy_type(item) for item in (x, y) if isinstance(item, TracedTensor)]
        floats = [dtype for dtype in types if dtype.kind == "f"]
        dtype = np.result_type(*floats) if floats else np.float32 if float in (type(x), type(y)) else np.int64
        result = g.node(kind, g.value(x, dtype), g.value(y, dtype))
        return g.node("Not", result) if is_negated else result

    return form


def _axes(x: TracedTensor, axis: Any) -> tuple[int, ...]:
    axis = known_value(axis)
    return (as_sequence(axis) if axis is not None else ()) or tuple(range(len(x.shape)))


def _reduced(kind: str) -> Callable[..., Any]:
    def form(g: OnnxGraph, x: TracedTensor, axis: Any = None, *rest: Any) -> Any:
        keep = int(len(g.result.shape) == len(x.shape))
        dtype = np.int32 if g.result.dtype == ms.bool_ else numpy_type(g.result)
        result = g.node(kind, g.value(x, dtype), _axes(x, axis), keepdims=keep)
        return g.like_result(result) if g.result.dtype == ms.bool_ else result

    return form


def _position(kind: str) -> Callable[..., Any]:
    def form(g: OnnxGraph, x: TracedTensor, axis: int | None = None, *rest: Any) -> Any:
        source = g.node("Reshape", x, [-1]) if axis is None else x
        return g.like_result(g.node(kind, source, axis=axis or 0, keepdims=int(len(g.result.shape) == len(x.shape))))

    return form


def _extreme(kind: str, positions_first: bool) -> Callable[..., Any]:
    def form(g: OnnxGraph, x: TracedTensor, axis: int, keep: bool) -> Any:
        values = g.node(f"Reduce{kind}", x, [axis], keepdims=int(keep))
        positions = g.node(f"Arg{kind}", x, axis=axis, keepdims=int(keep))
        return (positions, values) if positions_first else (values, positions)

    return form


def _top(g: OnnxGraph, x: TracedTensor, k: Any, axis: int = -1, largest: bool = True, *rest: Any) -> Any:
    values, positions = g.node("TopK", x, [k], outputs=2, axis=axis, largest=int(largest))
    return values, g.value(positions, numpy_type(g.step.results[1]))


def _clamp(g: OnnxGraph, x: TracedTensor, low: Any, high: Any) -> Any:
    raised = g.like_result(x) if low is None else g.node("Max", g.like_result(x), g.like_result(low))
    return raised if high is None else g.node("Min", raised, g.like_result(high))


def _where(g: OnnxGraph, condition: Any, x: Any, y: Any) -> Any:
    dtype = np.int32 if g.result.dtype == ms.bool_ else numpy_type(g.result)  # ONNX Runtime selects no booleans
    chosen = g.node("Where", g.value(condition, bool), g.value(x, dtype), g.value(y, dtype))
    return g.like_result(chosen) if g.result.dtype == ms.bool_ else chosen


def _floor_divide(g: OnnxGraph, x: Any, y: Any) -> Any:
    return g.like_result(g.node("Floor", g.node("Div", g.value(x, np.float64), g.value(y, np.float64))))


def _swapped(g: OnnxGraph, x: TracedTensor, first: int = -1, second: int = -2) -> Any:
    order = list(range(len(x.shape)))
    order[first], order[second] = order[second], order[first]
    return g.node("Transpose", x, perm=order)


def _matmul(g: OnnxGraph, x: TracedTensor, y: TracedTensor, turn_x: bool = False, turn_y: bool = False) -> Any:
    return g.node("MatMul", _swapped(g, x) if turn_x else x, _swapped(g, y) if turn_y else y)


def _squeeze(g: OnnxGraph, x: TracedTensor, axis: Any = None) -> Any:
    axes = [axis for axis in _axes(x, axis) if x.shape[axis] == 1]
    return g.node("Squeeze", x, axes) if axes else g.value(x)


def _broadcast(g: OnnxGraph, x: TracedTensor, shape: Any) -> Any:
    return g.node("Expand", x, [1 if size == -1 else size for size in shape] if isinstance(shape, tuple) else shape)


def _tile(g: OnnxGraph, x: TracedTensor, counts: tuple[Any, ...]) -> Any:
    missing = len(counts) - len(x.shape)
    return g.node("Tile", g.node("Unsqueeze", x, list(range(missing))) if missing > 0 else x, (1,) * -missing + counts)


def _filled(g: OnnxGraph, shape: Any, value: Any) -> Any:
    return g.node(
        "Expand", g.like_result(value), shape if isinstance(shape, (str, TracedTensor)) else as_sequence(shape)
    )


def _stack(g: OnnxGraph, parts: tuple[TracedTensor, ...], axis: int | None = None) -> Any:
    axis = g.setting("axis") if axis is None else axis
    return g.node("Concat", *(g.node("Unsqueeze", g.like_result(part), [axis]) for part in parts), axis=axis)


def _split(g: OnnxGraph, x: TracedTensor, axis: int) -> Any:
    sizes = [part.shape[axis] for part in g.step.results]
    if len(set(sizes)) == 1:
        return g.node("Split", x, outputs=len(sizes), axis=axis, num_outputs=len(sizes))
    return g.node("Split", x, sizes, outputs=len(sizes), axis=axis)


def _unstack(g: OnnxGraph, x: TracedTensor, axis: int | None = None) -> Any:
    axis = g.setting("axis") if axis is None else axis
    return [g.node("Gather", x, index, axis=axis) for index in range(len(g.step.results))]


def _indexed(g: OnnxGraph, source: Any, rank: int, index: Any) -> Any:
    """Integers, slices, None, an ellipsis, and one tensor or list of positions; or several such before all else."""
    items = list(as_sequence(index))
    if Ellipsis in items:
        at = items.index(Ellipsis)
        items[at : at + 1] = [slice(None)] * (rank - sum(item is not None for item in items) + 1)
    arrays = [item for item in items if is_array(item)]
    are_leading = all(item == slice(None) for item in items[len(arrays) :])
    if (len(arrays) > 1 and not are_leading) or any(getattr(item, "dtype", None) == ms.bool_ for item in arrays):
        raise NotImplementedError("with a mask, or with several tensors among other indices")
    if len(arrays) > 1:
        places = [g.value(item, np.int64) for item in arrays]
        shape = g.node("Shape", functools.reduce(functools.partial(g.node, "Add"), places))
        columns = (g.node("Unsqueeze", g.node("Expand", place, shape), [-1]) for place in places)
        return g.node("GatherND", g.value(source), g.node("Concat", *columns, axis=-1))
    source, axis = g.value(source), 0
    for item in items:
        if item is None:
            source = g.node("Unsqueeze", source, [axis])
        elif not isinstance(item, slice):
            source = g.node("Gather", source, g.value(item, np.int64), axis=axis)
            axis += (1 if isinstance(item, tuple) else len(getattr(item, "shape", ()))) - 1
        elif item != slice(None):
            step = known_value(item.step) or 1
            start = item.start if item.start is not None else 0 if step > 0 else -1
            stop = item.stop if item.stop is not None else _END if step > 0 else -_END
            source = g.node("Slice", source, [start], [stop], [axis], [step])
        axis += 1
    return source


def _set_item(g: OnnxGraph, x: TracedTensor, index: Any, value: Any) -> Any:
    """Index the tensor's flat positions as it is indexed, and scatter to those."""
    if isinstance(index, TracedTensor) and index.dtype == ms.bool_ and math.prod(getattr(value, "shape", ())) == 1:
        extra = list(range(len(index.shape), len(x.shape)))
        return _where(g, g.node("Unsqueeze", index, extra) if extra else index, value, x)
    shape = g.node("Shape", x)
    positions = _indexed(g, g.node("Reshape", g.node("Range", 0, g.node("Size", x), 1), shape), len(x.shape), index)
    values = g.node("Expand", g.like_result(value), g.node("Shape", positions))
    flat = [g.node("Reshape", item, [-1]) for item in (x, positions, values)]
    return g.node("Reshape", g.node("ScatterElements", *flat), shape)


def _segment_sum(g: OnnxGraph, rows: TracedTensor, places: TracedTensor, count: Any) -> Any:
    shape = g.node(
        "Concat",
        g.node("Reshape", g.value(count, np.int64), [1]),
        g.node("Shape", rows, start=len(places.shape)),
        axis=0,
    )
    zeros = g.node("Expand", g.like_result(0), shape)
    return g.node("ScatterND", zeros, g.node("Unsqueeze", g.value(places, np.int64), [-1]), rows, reduction="add")


def _scatter(g: OnnxGraph, x: TracedTensor, axis: int, index: TracedTensor, source: Any, how: Any = 0) -> Any:
    values = g.node("Expand", g.like_result(source), g.node("Shape", index))
    return g.node("ScatterElements", x, index, values, axis=axis, reduction={0: "none", 1: "add"}.get(how, how))


def _strided_slice(g: OnnxGraph, x: TracedTensor, starts: Any, stops: Any, steps: Any, *masks: int) -> Any:
    if any(masks):
        raise NotImplementedError("with masks")
    return g.node("Slice", x, starts, stops, list(range(len(known_value(steps)))), steps)


def _norm(g: OnnxGraph, x: TracedTensor, order: float, axis: Any, *rest: Any) -> Any:
    if order not in (1, 2):
        raise NotImplementedError(f"of order {order}")
    return _reduced(f"ReduceL{int(order)}")(g, x, axis)


def onnx_tensor_forms() -> dict[str, Callable[..., Any]]:
    """By the names of the operators, which are separated by spaces."""
    same = "Abs Neg Exp Log Sqrt Sin Cos Tan Tanh Erf Floor Ceil Round Sign Reciprocal Sigmoid Atan Acos Asin"
    return {
        **{f"{name} {name}Ext": _plain(name) for name in same.split()},
        "ACos": _plain("Acos"),
        "Add AddExt AddScalar": _with_alpha("Add"),
        "Sub SubExt SubScalar": _with_alpha("Sub"),
        "Mul Muls": _plain("Mul", 2),
        "Div Divs RealDiv": _plain("Div", 2),
        "Pow PowTensorScalar PowScalarTensor": _plain("Pow", 2),
        "Maximum": _plain("Max", 2),
        "Minimum": _plain("Min", 2),
        "FloorDiv": _floor_divide,
        "FloorMod": lambda g, x, y: _with_alpha("Sub")(g, x, g.node("Mul", _floor_divide(g, x, y), g.like_result(y))),
        "Square": lambda g, x: g.node("Mul", x, x),
        "Rsqrt": lambda g, x: g.node("Reciprocal", g.node("Sqrt", x)),
        "Expm1": lambda g, x: g.node("Sub", g.node("Exp", x), g.like_result(1)),
        "Log1p": lambda g, x: g.node("Log", g.node("Add", x, g.like_result(1))),
        "LogicalAnd": _plain("And", 2),
        "LogicalOr": _plain("Or", 2),
        "LogicalNot": _plain("Not"),
        "BitwiseAnd BitwiseAndTensor": lambda g, *a: _plain("And" if g.result.dtype == ms.bool_ else "BitwiseAnd", 2)(
            g, *a
        ),
        "BitwiseOr BitwiseOrTensor": lambda g, *a: _plain("Or" if g.result.dtype == ms.bool_ else "BitwiseOr", 2)(
            g, *a
        ),
        "IsInf": lambda g, x: g.node("IsInf", x),
        "IsFinite": lambda g, x: g.node("Less", g.node("Abs", x), g.value(math.inf, numpy_type(x))),
        "IsNan": lambda g, x: g.node("IsNaN", x),
        "Equal EqScalar": _compared("Equal"),
        "NotEqual NeScalar": _compared("Equal", is_negated=True),
        "Greater GreaterScalar": _compared("Greater"),
        "Less LessScalar": _compared("Less"),
        "GreaterEqual GreaterEqualScalar": _compared("GreaterOrEqual"),
        "LessEqual LessEqualScalar": _compared("LessOrEqual"),
        "Select": _where,
        "MaskedFill MaskedFillScalar": lambda g, x, mask, value: _where(g, mask, value, x),
        "ClampScalar ClampTensor ClipByValue": _clamp,
        "Cast ToDtype ToOther TypeAs Contiguous StopGradient Identity Clone TensorMove ScalarToTensor TupleToTensor": (
            lambda g, x, *rest: g.like_result(x)
        ),
        "InplaceCopy Assign": lambda g, x, value, *rest: _filled(g, g.node("Shape", x), value),
        "MatMul MatMulExt BatchMatMul BatchMatMulExt Mm": _matmul,
        "ReduceSum SumExt": _reduced("ReduceSum"),
        "ReduceMean MeanExt": _reduced("ReduceMean"),
        "ReduceMax Max ReduceAny Any AnyExt": _reduced("ReduceMax"),
        "ReduceMin Min ReduceAll All AllExt": _reduced("ReduceMin"),
        "ReduceProd ProdExt": _reduced("ReduceProd"),
        "LinalgVectorNorm Norm": _norm,
        "LpNorm": lambda g, x: _norm(g, x, g.setting("p"), g.setting("axis")),
        "CumSum CumsumExt": lambda g, x, axis, *rest: g.node("CumSum", g.like_result(x), axis),
        "Argmax ArgMaxExt": _position("ArgMax"),
        "Argmin ArgMinExt": _position("ArgMin"),
        "MaxDim": _extreme("Max", positions_first=False),
        "MinDim": _extreme("Min", positions_first=False),
        "ArgMaxWithValue": _extreme("Max", positions_first=True),
        "ArgMinWithValue": _extreme("Min", positions_first=True),
        "TopK TopkExt": _top,
        "Sort": lambda g, x: _top(g, x, x.shape[g.setting("axis")], g.setting("axis"), g.setting("descending")),
        "Reshape View": lambda g, x, shape: g.node("Reshape", x, shape),
        "Flatten": lambda g, x: g.node("Flatten", x),
        "ExpandDims ExpandDimsView": lambda g, x, axis: g.node("Unsqueeze", x, [axis]),
        "Squeeze": _squeeze,
        "Transpose TransposeView": lambda g, x, order: g.node("Transpose", x, perm=[a % len(order) for a in order]),
        "TransposeExtView": _swapped,
        "BroadcastTo BroadcastToView": _broadcast,
        "ExpandAs": lambda g, x, other: g.node("Expand", x, g.node("Shape", other)),
        "Tile Repeat": _tile,
        "Concat": lambda g, parts, axis: g.node("Concat", *map(g.like_result, parts), axis=axis),
        "Stack StackExt": _stack,
        "Split": lambda g, x, axis, count: _split(g, x, axis),
        "SplitTensor SplitWithSize SplitTensorView SplitWithSizeView Chunk ChunkView": lambda g, x, _, axis: _split(
            g, x, axis
        ),
        "Unstack UnstackExtView": _unstack,
        "Narrow NarrowView": lambda g, x, axis, start, n: g.node("Slice", x, [start], [(start + n) or _END], [axis]),
        "Slice": lambda g, x, starts, sizes: g.node("Slice", x, starts, g.node("Add", starts, sizes)),
        "SliceExt SliceExtView": lambda g, x, axis, start, stop, step: g.node(
            "Slice", x, [start], [stop], [axis], [step]
        ),
        "StridedSlice": _strided_slice,
        "ReverseV2": lambda g, x, a: g.node("Slice", x, [-1] * len(a), [-_END] * len(a), a, [-1] * len(a)),
        "getitem": lambda g, x, index: _indexed(g, x, len(x.shape), index),
        "setitem": _set_item,
        "Gather": lambda g, x, index, axis, *rest: g.node("Gather", x, index, axis=known_value(axis)),
        "GatherD": lambda g, x, axis, index: g.node("GatherElements", x, index, axis=known_value(axis)),
        "GatherNd": lambda g, x, index: g.node("GatherND", x, g.value(index, np.int64)),
        "TensorScatterUpdate": lambda g, x, index, values: g.node("ScatterND", x, g.value(index, np.int64), values),
        "UnsortedSegmentSum": _segment_sum,
        "Scatter ScatterValue": _scatter,
        "TensorScatterElements": lambda g, x, index, source, axis, how: _scatter(g, x, axis, index, source, how),
        "Tril TrilExt": lambda g, x, k=None: g.node("Trilu", x, g.setting("diagonal") if k is None else k, upper=0),
        "Triu": lambda g, x, k: g.node("Trilu", x, k),
        "Zeros": lambda g, shape, *rest: _filled(g, shape, 0),
        "NewZeros": lambda g, x, shape, *rest: _filled(g, shape, 0),
        "NewOnes": lambda g, x, shape, *rest: _filled(g, shape, 1),
        "Ones": lambda g, shape, *rest: _filled(g, shape, 1),
        "FillV2 FillScalar": lambda g, shape, value, *rest: _filled(g, shape, value),
        "ZerosLike ZerosLikeExt": lambda g, x, *rest: _filled(g, g.node("Shape", x), 0),
        "OnesLike OnesLikeExt": lambda g, x, *rest: _filled(g, g.node("Shape", x), 1),
        "Range Arange": _plain("Range", 3),
    }
