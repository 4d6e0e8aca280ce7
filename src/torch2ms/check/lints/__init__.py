"""Each lint is a function from a file's context to its findings."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..context import Context, Finding
from . import arguments, callbacks, cells, compiled, failing, gradients, imports, logits, mode, names, pooling, tensors

LINTS: tuple[Callable[[Context], Iterable[Finding]], ...] = (
    arguments.keep_rate,
    arguments.momentum,
    arguments.convolution_defaults,
    arguments.pad_mode,
    pooling.pooling_stride,
    arguments.other_defaults,
    arguments.keywords,
    cells.forward,
    cells.parameter_names,
    cells.class_called,
    cells.torch_classes,
    cells.torch_methods,
    tensors.size_call,
    tensors.method_keywords,
    tensors.in_place_methods,
    tensors.rebound_parameters,
    failing.failing_calls,
    compiled.delete,
    compiled.set_data,
    gradients.gradient_order,
    gradients.forward_outside,
    names.clashing_names,
    mode.training_mode,
    callbacks.no_optimizer,
    callbacks.unused_checkpoint,
    logits.double_activation,
    imports.torch_imports,
)
