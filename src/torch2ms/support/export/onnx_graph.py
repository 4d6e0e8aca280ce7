"""An ONNX graph under construction."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np

from .generalising import TracedSize
from .tracing import TracedStep, TracedTensor

ONNX_OPSET = 18


def numpy_type(tensor: TracedTensor) -> np.dtype:
    return np.dtype("bool" if tensor.dtype == ms.bool_ else str(tensor.dtype).lower())


class OnnxGraph:
    """Values are strings, as in ONNX. `step` is the step being translated."""

    def __init__(self) -> None:
        import onnx

        self.onnx = onnx
        self.nodes: list[Any] = []
        self.initializers: list[Any] = []
        self.names: dict[TracedTensor, str] = {}
        self.step: TracedStep

    @property
    def result(self) -> TracedTensor:
        return self.step.results[0]

    def setting(self, name: str) -> Any:
        """An argument of the operator's constructor."""
        return self.step.primitive.init_attrs[name]

    def code(self, dtype: Any) -> int:
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def node(self, kind: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """Add a node. An input is a value's name, None, or anything that `value` takes."""
        names = ["" if item is None else self.value(item) for item in inputs]
        results = [f"{kind}_{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(self.onnx.helper.make_node(kind, names, results, f"node_{len(self.nodes)}_", **attributes))
        return results[0] if outputs == 1 else results

    def value(self, item: Any, dtype: Any = None) -> str:
        """The name of a tensor, a size, a number or a sequence of integers, cast to `dtype` if one is given."""
        if isinstance(item, str):
            return item if dtype is None else self.cast(item, dtype)
        if isinstance(item, TracedTensor):
            if item not in self.names:
                self.names[item] = self._initializer(np.asarray(item.constant), item.name)
            is_right = dtype is None or numpy_type(item) == dtype
            return self.names[item] if is_right else self.cast(self.names[item], dtype)
        if isinstance(item, TracedSize):
            size = self.node("Gather", self.node("Shape", item.of), item.axis)
            if (item.scale, item.offset) != (1, 0):
                size = self.node("Add", self.node("Mul", size, item.scale), item.offset)
            return self.value(size, dtype)
        if isinstance(item, (tuple, list)) and any(isinstance(member, (TracedSize, TracedTensor)) for member in item):
            members = [self.node("Reshape", self.value(member, np.int64), [1]) for member in item]
            return str(self.node("Concat", *members, axis=0))
        is_integer = np.asarray(item).dtype.kind == "i" or np.size(item) == 0
        return self._initializer(np.asarray(item, dtype or (np.int64 if is_integer else None)))

    def like_result(self, item: Any) -> str:
        return self.value(item, numpy_type(self.result))

    def cast(self, name: str, dtype: Any) -> str:
        return str(self.node("Cast", name, to=self.code(dtype)))

    def _initializer(self, array: np.ndarray, label: str = "") -> str:
        name = f"{label or 'constant'}_{len(self.initializers)}"
        self.initializers.append(self.onnx.numpy_helper.from_array(array, name))
        return name


def known_value(item: Any) -> Any:
    """An argument that must be the same on every call, as a Python value."""
    if isinstance(item, tuple):
        return tuple(known_value(member) for member in item)
    if isinstance(item, TracedSize) or (isinstance(item, TracedTensor) and item.constant is None):
        raise NotImplementedError("with an argument that changes from call to call")
    return np.asarray(item.constant).tolist() if isinstance(item, TracedTensor) else item


def as_sequence(item: Any, length: int = 1) -> tuple[Any, ...]:
    """The last `length` members of a sequence, or that many copies of a number."""
    return tuple(item) if isinstance(item, (tuple, list)) else (item,) * length
