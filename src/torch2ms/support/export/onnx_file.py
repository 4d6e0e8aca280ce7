"""`torch.onnx.export`: translate a trace to ONNX, and replay the file before keeping it."""

from __future__ import annotations

import inspect
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import IO, Any

import mindspore as ms
import numpy as np
from mindspore import nn

from ..checkpoint.writing import replacing_file
from .onnx_graph import ONNX_OPSET, OnnxGraph, numpy_type
from .onnx_layers import onnx_layer_forms
from .onnx_tensors import onnx_tensor_forms
from .replay import DynamicAxes, error_summary, evaluation_mode, general_trace, output_difference, replay_samples
from .tracing import ExportError, TracedModel, TracedStep, TracedTensor, members_of

_LARGEST = 2**31 - 2**20  # protobuf's limit


class _Translation(OnnxGraph):
    def __init__(self, model: TracedModel, input_names: Sequence[str]) -> None:
        super().__init__()
        forms = {**onnx_tensor_forms(), **onnx_layer_forms()}
        self.forms = {name: form for names, form in forms.items() for name in names.split()}
        self.names.update(zip(model.inputs, input_names))
        self.origins: list[TracedStep] = []  # of each node
        if unknown := [step for step in model.steps if step.operator not in self.forms]:
            others = ", ".join(sorted({step.operator for step in unknown} - {unknown[0].operator}))
            message = f"{unknown[0].place} runs {unknown[0].operator}, which has no ONNX form"
            raise ExportError(message + (f" (nor has {others})" if others else ""))
        for self.step in model.steps:
            self._translate(self.step)
            self.origins += [self.step] * (len(self.nodes) - len(self.origins))

    def _translate(self, step: TracedStep) -> None:
        try:
            for arg in members_of(step.args):
                self.require(getattr(arg, "of", arg))
            results = self.forms[step.operator](self, *step.args)
        except (NotImplementedError, TypeError, KeyError, IndexError, AttributeError) as error:
            detail = f" {error}" if isinstance(error, NotImplementedError) else " with these arguments"
            raise ExportError(f"{step.place} runs {step.operator}{detail.rstrip()}, which has no ONNX form") from error
        self.names.update(zip(step.results, [results] if isinstance(results, str) else results))

    def require(self, item: Any) -> None:
        if isinstance(item, TracedTensor) and item.step and item not in self.names:
            raise ExportError(f"{item.step.place} uses a result of {item.step.operator} that has no ONNX form")


def checked_onnx(
    model: TracedModel,
    samples: Sequence[tuple[list, list]],
    axes: DynamicAxes,
    input_names: Sequence[str],
    output_names: Sequence[str],
) -> tuple[bytes, float]:
    """The file's content, and its largest difference from the samples on ONNX Runtime."""
    try:
        import onnx
        import onnxruntime
    except ImportError as error:
        raise ExportError("export to ONNX needs two packages: pip install onnx onnxruntime") from error
    graph, helper = _Translation(model, input_names), onnx.helper
    if sum(tensor.ByteSize() for tensor in graph.initializers) > _LARGEST:
        raise ExportError("the model's weights are over the 2 GB that one ONNX file holds")
    inputs = [
        helper.make_tensor_value_info(
            name, graph.code(array.dtype), [named.get(a, n) for a, n in enumerate(array.shape)]
        )
        for name, array, named in zip(input_names, samples[0][0], axes)
    ]
    outputs = []
    for index, (name, tensor) in enumerate(zip(output_names, model.outputs)):
        graph.require(tensor)
        graph.nodes.append(helper.make_node("Identity", [graph.value(tensor)], [name]))
        shape = [_size_name(samples, axes, sizes) for sizes in zip(*(wanted[index].shape for _, wanted in samples))]
        outputs.append(helper.make_tensor_value_info(name, graph.code(numpy_type(tensor)), shape))
    body = helper.make_graph(graph.nodes, "model", inputs, outputs, graph.initializers)
    opsets = [helper.make_opsetid("", ONNX_OPSET)]
    content = helper.make_model(body, opset_imports=opsets, ir_version=8, producer_name="torch2ms").SerializeToString()
    options, largest = onnxruntime.SessionOptions(), 0.0
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        replays = [session.run(None, dict(zip(input_names, given))) for given, _ in samples]
    except Exception as error:
        node = re.search(r"node_(\d+)_", str(error))
        place = graph.origins[int(node[1])].place if node and int(node[1]) < len(graph.origins) else "the model"
        raise ExportError(f"ONNX Runtime refuses {place}: {error_summary(error)}") from error
    for (given, wanted), got in zip(samples, replays):
        error_size, fault = output_difference(wanted, got)
        if fault:
            place = _first_difference(graph, model, content, dict(zip(input_names, given)))
            raise ExportError(f"on ONNX Runtime {place} differs for a first input of {list(given[0].shape)}: {fault}")
        largest = max(largest, error_size)
    return content, largest


def _size_name(samples: Sequence[tuple[list, list]], axes: DynamicAxes, sizes: tuple[int, ...]) -> int | str | None:
    """How to declare an output's axis that has these sizes in the samples."""
    for index, named in enumerate(axes):
        for axis, name in named.items():
            if sizes == tuple(given[index].shape[axis] for given, _ in samples):
                return name
    return sizes[0] if len(set(sizes)) == 1 else None


def _first_difference(graph: _Translation, model: TracedModel, content: bytes, feed: dict[str, np.ndarray]) -> str:
    """Where the file first departs from the traced call. Only the last step is left if that call replays well."""
    import onnxruntime

    proto = graph.onnx.load_from_string(content)
    watched = [tensor for step in model.steps for tensor in step.results if tensor in graph.names]
    names = list(dict.fromkeys(graph.names[tensor] for tensor in watched))
    proto.graph.output.extend(graph.onnx.ValueInfoProto(name=name) for name in names)
    feed = {name: tensor.live.asnumpy() for name, tensor in zip(feed, model.inputs)}
    session = onnxruntime.InferenceSession(proto.SerializeToString(), providers=["CPUExecutionProvider"])
    values = dict(zip(names, session.run(names, feed))) if names else {}
    for tensor in watched:
        if tensor.step and output_difference([tensor.live.asnumpy()], [values[graph.names[tensor]]])[1]:
            return tensor.step.place
    return "the model"


def export_onnx(
    model: nn.Cell,
    args: Any = (),
    f: str | os.PathLike[str] | IO[bytes] | None = None,
    export_params: bool = True,
    verbose: bool | None = None,
    *,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    dynamic_axes: Mapping[str, Any] | None = None,
    opset_version: int | None = None,
    **options: Any,
) -> None:
    """Write the model, in evaluation mode, for inputs like `args`. The file is of opset 18, whichever is asked for."""
    harmless = ("do_constant_folding", "dynamo", "external_data", "optimize", "verify", "report")
    refused = [name for name, value in options.items() if value and name not in harmless]
    refused += [] if export_params else ["export_params=False"]
    arguments = args if isinstance(args, tuple) else (args,)
    if refused or f is None or not all(isinstance(argument, ms.Tensor) for argument in arguments):
        what = refused[0] if refused else "a missing file name" if f is None else "arguments that are not tensors"
        raise NotImplementedError(f"TM103 the export to ONNX cannot honour {what}")
    if opset_version not in (None, ONNX_OPSET):
        warnings.warn(f"the ONNX file is of opset {ONNX_OPSET}, not {opset_version}", stacklevel=2)
    inputs = [argument.asnumpy() for argument in arguments]
    names = onnx_names(input_names, len(inputs), list(inspect.signature(model.construct).parameters), "input")
    axes = []
    for name, array in zip(names, inputs):
        named = (dynamic_axes or {}).get(name, {})
        named = named if isinstance(named, Mapping) else {axis: f"axis_{axis}" for axis in named}
        axes.append({axis % array.ndim: label for axis, label in named.items()})
    with evaluation_mode(model):
        samples = replay_samples(model, inputs, axes)
        traced = general_trace(model, inputs, axes)
    content, _ = checked_onnx(traced, samples, axes, names, onnx_names(output_names, len(traced.outputs), [], "output"))
    if isinstance(f, (str, os.PathLike)):
        with replacing_file(f) as file:
            file.write(content)
    else:
        f.write(content)


def onnx_names(given: Sequence[str] | None, count: int, usual: Sequence[str], stem: str) -> list[str]:
    """`count` names: those given, then the usual ones, then numbered ones."""
    names = list(given or ())[:count]
    names += [name for name in usual[len(names) : count] if name not in ("args", "kwargs")]
    return names + [stem if count == 1 else f"{stem}_{index}" for index in range(len(names), count)]
