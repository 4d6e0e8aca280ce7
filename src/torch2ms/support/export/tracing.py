"""Record the operators that one eager call runs."""

from __future__ import annotations

import dataclasses
import linecache
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any
from unittest import mock

import mindspore as ms
import numpy as np
from mindspore import nn

from ..internals import _JitContext, _set_jit_context, _TraceRecorder, _unrecorded
from ..modules.members import named_modules

_READS = ("__bool__", "__int__", "__float__", "__index__", "item", "tolist", "asnumpy", "numpy", "__array__")
_SHAPED_BY_VALUES = ("NonZero", "NonZeroExt", "MaskedSelect", "Unique", "Unique2", "UniqueDim", "UniqueConsecutive")


class ExportError(RuntimeError):
    """A model cannot be exported. The message names the layer."""


class UntraceableError(ExportError):
    """What the model runs depends on its input's values, so no list of operators stands for it."""


@dataclass(eq=False)
class TracedTensor:
    """One value of a tensor. Writing to a tensor in place makes another."""

    shape: tuple[int, ...]
    dtype: Any
    live: ms.Tensor
    #: The values, unless they come from the model's inputs.
    constant: np.ndarray | None = None
    step: TracedStep | None = None
    name: str = ""


@dataclass(eq=False)
class TracedStep:
    operator: str
    #: None for an operator that was called from C++.
    primitive: Any
    args: tuple[Any, ...]
    #: The layer and line that ran it, in words.
    place: str
    results: list[TracedTensor] = field(default_factory=list)
    gives_tuple: bool = False


@dataclass
class TracedModel:
    inputs: list[TracedTensor]
    steps: list[TracedStep]
    outputs: list[TracedTensor]


def map_members(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to everything inside nested tuples, lists and slices."""
    if isinstance(value, (tuple, list)):
        return tuple(map_members(function, member) for member in value)
    if isinstance(value, slice):
        return slice(*map_members(function, (value.start, value.stop, value.step)))
    return function(value)


def members_of(value: Any) -> list[Any]:
    found: list[Any] = []
    map_members(found.append, value)
    return found


def is_array(index: Any) -> bool:
    """A part of a traced index is a list or a tensor of positions."""
    return isinstance(index, tuple) or (isinstance(index, TracedTensor) and bool(index.shape))


def left_out_of(output: Any) -> list[str]:
    """The named results that are objects of some other class, as a language model's cache is."""
    kinds = (ms.Tensor, int, float, np.ndarray, np.number, type(None), tuple, list, dict)
    members = output.items() if isinstance(output, dict) else ()
    return [name for name, member in members if not (isinstance(member, kinds) or dataclasses.is_dataclass(member))]


def output_tensors(output: Any) -> list[ms.Tensor]:
    """A model's result as a flat list. None is left out, and a number becomes a tensor."""
    if hasattr(output, "__dataclass_fields__") and not isinstance(output, dict):
        output = vars(output)
    if isinstance(output, (tuple, list, dict)):
        left_out = left_out_of(output)
        members = (
            [member for name, member in output.items() if name not in left_out] if isinstance(output, dict) else output
        )
        return [tensor for member in members for tensor in output_tensors(member)]
    if not isinstance(output, (ms.Tensor, int, float, np.ndarray, np.number, type(None))):
        raise ExportError(f"the model returns a {type(output).__name__}; only tensors, or containers of them, export")
    return [] if output is None else [output if isinstance(output, ms.Tensor) else ms.Tensor(output)]


def layer_at(frames: Sequence[tuple[FrameType, int]], model: nn.Cell) -> str:
    """The innermost layer among `frames` (innermost first), and the project's line that was running."""
    paths = {id(cell): path for path, cell in named_modules(model)}
    return _place(frames, paths)


def _place(frames: Sequence[tuple[FrameType, int]], paths: dict[int, str]) -> str:
    layer = line = ""
    for frame, number in frames:
        cell = frame.f_locals.get("self") if frame.f_code.co_varnames[:1] == ("self",) else None
        if not layer and id(cell) in paths:
            layer = f"layer {paths[id(cell)]} ({type(cell).__name__})" if paths[id(cell)] else type(cell).__name__
        if not line and _owner(frame) == "project":
            line = f" at {frame.f_code.co_filename}:{number}"
        if layer and (line or not paths.get(id(cell), True)):
            break
    return (layer or "the model") + line


def _owner(frame: FrameType) -> str:
    module = frame.f_globals.get("__name__", "")
    if (
        module.startswith("mindspore.")
        or module == __name__
        or re.search(r"support\w*\.(mends\.|corrections$)", module)
    ):
        return "framework"
    return "support" if "ms_support" in module or module.startswith("torch2ms.") else "project"


class _Recorder(_JitContext):
    def __init__(self, model: nn.Cell) -> None:
        super().__init__()
        self.paths = {id(cell): path for path, cell in named_modules(model)}
        self.steps: list[TracedStep] = []
        self.known: dict[int, tuple[ms.Tensor, TracedTensor]] = {}
        self.is_busy = False
        self.fault = ""

    def place(self) -> str:
        frames, frame = [], sys._getframe()
        while frame.f_back and frame.f_code is not trace_model.__code__:
            frames.append((frame, frame.f_lineno))
            frame = frame.f_back
        return _place(frames, self.paths)

    def note(self, tensor: ms.Tensor, is_constant: bool, step: TracedStep | None = None) -> TracedTensor:
        traced = TracedTensor(tuple(tensor.shape), tensor.dtype, tensor, step=step)
        if is_constant:
            self.is_busy = True
            traced.constant = tensor.asnumpy() if isinstance(tensor, ms.Parameter) else tensor.asnumpy().copy()
            traced.name = tensor.name if isinstance(tensor, ms.Parameter) else ""
            self.is_busy = False
        self.known[id(tensor)] = (tensor, traced)
        return traced

    def traced(self, value: Any) -> Any:
        if not isinstance(value, ms.Tensor):
            return value.item() if isinstance(value, np.generic) else value
        if id(value) not in self.known and value.size and not isinstance(value, ms.Parameter):
            for tensor, traced in reversed(self.known.values()):  # `x.data` and `Tensor(x)` run no operator
                if (traced.shape, traced.dtype) == (value.shape, value.dtype) and _layout(tensor) == _layout(value):
                    return traced
        return self.known[id(value)][1] if id(value) in self.known else self.note(value, True)

    def record(self, operator: str, primitive: Any, result: Any, args: tuple[Any, ...]) -> None:
        results = [tensor for tensor in members_of(result) if isinstance(tensor, ms.Tensor)]
        if self.is_busy or not results:
            return
        last = self.known.get(id(results[0]), (None, None))[1]
        if last and self.steps and last.step is self.steps[-1] and primitive is last.step.primitive is not None:
            return  # an operator that is called from Python reports itself twice
        step = TracedStep(operator, primitive, map_members(self.traced, args), self.place())
        variables = [arg for arg in members_of(step.args) if isinstance(arg, TracedTensor) and arg.constant is None]
        masks = members_of(step.args[1]) if operator == "getitem" else []
        if (variables and operator in _SHAPED_BY_VALUES) or any(m in variables and m.dtype == ms.bool_ for m in masks):
            self.fault = self.fault or f"{step.place} makes a tensor whose shape depends on the input's values"
        step.results = [self.note(tensor, not variables, step) for tensor in results]
        step.gives_tuple = isinstance(result, (tuple, list))
        if operator == "setitem" or operator.startswith("Inplace"):
            self.known[id(args[0])] = (args[0], step.results[0])
        self.steps.append(step)

    def run_op(self, prim: Any, prim_res: Any, *args: Any) -> Any:
        self.record(prim.name, prim, prim_res, args)
        return prim_res

    def prepare_op(self, prim_name: str, prim_res: Any, *args: Any) -> Any:
        self.record(prim_name, None, prim_res, args)
        return prim_res, [__file__], [1], ()

    def pass_trace_node(self, *objects: Any) -> None:
        """MindSpore's own recorder follows converted arguments. This one has no need to."""

    def is_nested(self) -> bool:
        return False

    def watching(self, name: str) -> Any:
        """A version of a Tensor method that notices when Python reads a value which came from the inputs."""
        method = getattr(ms.Tensor, name)

        def watched(tensor: ms.Tensor, *args: Any, **kwargs: Any) -> Any:
            frame = sys._getframe(1)
            is_internal = self.is_busy or _owner(frame) == "framework"
            line = linecache.getline(frame.f_code.co_filename, frame.f_lineno).lstrip()
            is_check = line.startswith(("assert", "print(")) or (name == "__bool__" and _owner(frame) == "support")
            if not (self.fault or is_internal or is_check) and self.traced(tensor).constant is None:
                self.fault = f"{self.place()} reads a tensor's value in Python"
            return method(tensor, *args, **kwargs)

        return mock.patch.object(ms.Tensor, name, watched)


def _layout(tensor: ms.Tensor) -> tuple[Any, ...]:
    return tensor.data_ptr(), tuple(tensor.stride()), tensor.storage_offset()


@contextmanager
def _recording(recorder: _Recorder) -> Iterator[None]:
    """Operators report to the recorder only while MindSpore's own has a graph open."""
    anchor = ms.Tensor([0.0])
    with ExitStack() as stack:
        for name in _READS:
            if hasattr(ms.Tensor, name):
                stack.enter_context(recorder.watching(name))
        _set_jit_context(recorder)
        _TraceRecorder.get_instance().begin_graph("export", f"export.{id(recorder)}", [__file__], [1], anchor)
        try:
            yield
        finally:
            _TraceRecorder.get_instance().end_graph([__file__], [1], {}, anchor)
            _set_jit_context(None)


def trace_model(model: nn.Cell, inputs: Sequence[np.ndarray]) -> TracedModel:
    """Call the model once. Gives the steps that its outputs need, in order."""
    recorder, tensors = _Recorder(model), [ms.Tensor(array) for array in inputs]
    traced = [recorder.note(tensor, False) for tensor in tensors]
    with _unrecorded(), _recording(recorder):
        outputs = [recorder.traced(tensor) for tensor in output_tensors(model(*tensors))]
    if recorder.fault:
        raise UntraceableError(recorder.fault)
    return needed_steps(TracedModel(traced, recorder.steps, outputs))


def needed_steps(model: TracedModel) -> TracedModel:
    needed, steps = {tensor.step for tensor in model.outputs}, []
    for step in reversed(model.steps):
        if step in needed:
            steps.append(step)
            needed.update(getattr(getattr(arg, "of", arg), "step", None) for arg in members_of(step.args))
    return TracedModel(model.inputs, steps[::-1], model.outputs)
