"""The source of a Cell that runs a trace, one operator a line."""

from __future__ import annotations

import inspect
import math
from typing import Any

import mindspore as ms
from mindspore import ops
from mindspore.ops import auto_generate

from ..support.export.generalising import TracedSize
from ..support.export.tracing import ExportError, TracedModel, TracedStep, TracedTensor, is_array

_HEAD = """\
import mindspore as ms
from mindspore import nn, ops


class Traced(nn.Cell):
    def __init__(self, members):
        super().__init__(auto_prefix=False)
        for name, member in members.items():
            setattr(self, name, member)

    def construct(self, {inputs}):"""

#: Operators that exist only in eager mode, or that graph mode runs better in another form.
_FORMS = {
    "ToDtype ToOther TypeAs Cast": "ops.cast({0}, {dtype})",
    "Contiguous StopGradient Identity Clone": "{0}",
    "EqScalar": "ops.equal({0}, {1})",
    "NeScalar": "ops.not_equal({0}, {1})",
    "GreaterEqualScalar": "ops.greater_equal({0}, {1})",
    "AddScalar": "ops.add({0}, {1} * {2})",
    "SubScalar": "ops.sub({0}, {1} * {2})",
    "NewZeros": "ops.zeros({1}, {dtype})",
    "NewOnes": "ops.ones({1}, {dtype})",
    "Muls": "ops.mul({0}, {1})",
    "Divs": "ops.div({0}, {1})",
    "InplaceCopy Assign": "ops.zeros_like({0}) + ops.cast({1}, {dtype})",
    "Reshape View": "ops.reshape({0}, {1})",
    "Transpose TransposeView": "ops.transpose({0}, {1})",
    "TransposeExtView": "ops.swapaxes({0}, {1}, {2})",
    "ExpandDimsView": "ops.expand_dims({0}, {1})",
    "BroadcastTo BroadcastToView": "ops.broadcast_to({0}, {1})",
    "NarrowView": "ops.narrow({0}, {1}, {2}, {3})",
    "Zeros": "ops.zeros({0}, {dtype})",
    "Ones": "ops.ones({0}, {dtype})",
}
_CHOICES = {
    "approximate": ("none", "tanh"),
    "data_format": ("NCHW", "NHWC"),
    "interpolation_mode": ("bilinear", "nearest"),
    "pad_mode": ("pad", "same", "valid"),
    "padding_mode": ("zeros", "border", "reflection"),
    "reduce": ("none", "add"),
    "reduction": ("sum", "mean", "none"),
    "rounding_mode": ("round", "trunc", "floor"),
}


class StraightCell:
    def __init__(self, model: TracedModel) -> None:
        #: The Cell's parameters, operators and types, by their attribute names.
        self.members: dict[str, Any] = {}
        #: By line number.
        self.steps: dict[int, TracedStep] = {}
        self._forms = {name: form for names, form in _FORMS.items() for name in names.split()}
        self._names = {tensor: f"input_{index}" for index, tensor in enumerate(model.inputs)}
        lines = _HEAD.format(inputs=", ".join(self._names.values())).splitlines()
        for step in model.steps:
            for line in self._statements(step):
                lines.append(f"        {line}")
                self.steps[len(lines)] = step
        lines.append(f"        return {', '.join(map(self._text, model.outputs))}")
        self.source = "\n".join(lines) + "\n"

    def _member(self, value: Any) -> str:
        name = f"member_{len(self.members)}"
        self.members[name] = value
        return f"self.{name}"

    def _text(self, item: Any) -> str:
        if isinstance(item, TracedTensor):
            if item not in self._names:
                tensor = ms.Tensor(item.constant, item.dtype)
                taken = any(item.name == getattr(member, "name", None) for member in self.members.values())
                name = f"{item.name}_{len(self.members)}" if taken else item.name
                self._names[item] = self._member(ms.Parameter(tensor, name, False) if item.name else tensor)
            return self._names[item]
        if isinstance(item, TracedSize):
            size = f"{self._text(item.of)}.shape[{item.axis}]"
            return size if (item.scale, item.offset) == (1, 0) else f"({size} * {item.scale} + {item.offset})"
        if isinstance(item, tuple):
            return "(" + "".join(f"{self._text(member)}, " for member in item) + ")"
        if item is None or isinstance(item, int) or (isinstance(item, float) and math.isfinite(item)):
            return repr(item)
        return self._member(item)

    def _index(self, index: Any) -> str:
        def part(item: Any) -> str:
            if isinstance(item, slice):
                return ":".join("" if end is None else self._text(end) for end in (item.start, item.stop, item.step))
            if isinstance(item, tuple):
                return f"[{', '.join(map(part, item))}]"
            return "..." if item is Ellipsis else self._text(item)

        return (", ".join(map(part, index)) or "...") if isinstance(index, tuple) else part(index)

    def _statements(self, step: TracedStep) -> list[str]:
        names = [f"value_{len(self._names) + index}" for index in range(len(step.results))]
        self._names.update(zip(step.results, names))
        target = "".join(f"{name}, " for name in names) if step.gives_tuple else names[0]
        if step.operator == "getitem":
            return [f"{target} = {self._selection(*step.args)}"]
        if step.operator == "setitem":
            return self._assignment(target, *step.args)
        if form := self._forms.get(step.operator):
            dtype = self._member(step.results[0].dtype)
            return [f"{target} = {form.format(*map(self._text, step.args), dtype=dtype)}"]
        primitive, args = _call(step)
        return [f"{target} = {self._member(primitive)}({', '.join(map(self._text, args))})"]

    def _selection(self, tensor: TracedTensor, index: Any) -> str:
        """One list or tensor of positions becomes a gather: among slices, it would not export with a dynamic shape."""
        items = list(index) if isinstance(index, tuple) else [index]
        arrays = [at for at, item in enumerate(items) if is_array(item)]
        if len(arrays) != 1 or Ellipsis in items[: arrays[0]] or getattr(items[arrays[0]], "dtype", None) == ms.bool_:
            return f"{self._text(tensor)}[{self._index(index)}]"
        positions, items[arrays[0]] = items[arrays[0]], slice(None)
        axis = sum(item is None or isinstance(item, slice) for item in items[: arrays[0]])
        chosen = self._member(ms.Tensor(positions)) if isinstance(positions, tuple) else self._text(positions)
        return f"ops.gather({self._text(tensor)}[{self._index(tuple(items))}], {chosen}, {axis})"

    def _assignment(self, target: str, tensor: TracedTensor, index: Any, value: Any) -> list[str]:
        """`tensor[index] = value`, which graph mode cannot export with a dynamic shape, as a selection or a scatter."""
        old, dtype = self._text(tensor), self._member(tensor.dtype)
        new = self._text(value) if isinstance(value, TracedTensor | TracedSize) else self._member(ms.Tensor(value))
        lines = [f"new = ops.cast({new}, {dtype})"]
        if getattr(index, "dtype", None) == ms.bool_ and math.prod(getattr(value, "shape", ())) == 1:
            mask = self._text(index) + "[..., None]" * (len(tensor.shape) - len(index.shape))
            return [*lines, f"{target} = ops.select({mask}, new, {old})"]
        return [
            *lines,
            f"flat = ops.reshape({old}, (-1,))",
            "places = ops.cumsum(ops.ones_like(flat, dtype=ms.int32), 0) - 1",
            f"places = ops.reshape(places, {old}.shape)[{self._index(index)}]",
            f"new = ops.reshape(ops.cast(ops.zeros_like(places), {dtype}) + new, (-1,))",
            f"{target} = ops.reshape(ops.tensor_scatter_update(flat, ops.reshape(places, (-1, 1)), new), {old}.shape)",
        ]


def _call(step: TracedStep) -> tuple[Any, list[Any]]:
    """The operator and the arguments to call it with. A trace lists those of its constructor after them."""
    kind = type(step.primitive) if step.primitive else getattr(auto_generate, step.operator, None)
    kind = kind or getattr(ops.operations, step.operator, None)
    if kind is None:
        raise ExportError(f"{step.place} runs {step.operator}, which graph mode lacks")
    names = list(inspect.signature(kind.__call__).parameters)[1:]
    settings = list(inspect.signature(kind.__init__).parameters)[1:]
    if inspect.unwrap(kind.__call__) is inspect.unwrap(ops.Primitive.__call__):  # a mend may have wrapped it
        count = len(step.args)
    else:
        count = len(step.args) - len(settings) if "args" in names else len(names)
    values = [_decoded(step, name, value) for name, value in zip(settings, step.args[count:])]
    args = [_decoded(step, name, value) for name, value in zip(names + [""] * count, step.args[:count])]
    try:
        return step.primitive or kind(*values), args
    except (TypeError, ValueError, RuntimeError) as error:
        raise ExportError(f"{step.place} runs {step.operator} with settings that graph mode refuses") from error


def _decoded(step: TracedStep, name: str, value: Any) -> Any:
    """A trace holds types and choices as numbers."""
    if name == "dtype" and value is not None:
        return step.results[0].dtype
    return _CHOICES[name][value] if name in _CHOICES and isinstance(value, int) else value
