"""`--graph`: compile what has just run eagerly, and compare the two.

Each model is compiled once in each mode, and each function under `ms.jit` at its first call. The patches are lifted
meanwhile, and the state of every cell and optimizer is put back afterwards.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..compare import measure, rms, tolerance
from ..tracing import Place, leaves
from . import cells as view
from . import private
from .findings import Doubt
from .replay import Replay
from .tensors import like, overwrite, precision, to_array

Results = dict[str, np.ndarray]


class Graph:
    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        #: What to compile, by a key: its name, its place, and a function that runs it eagerly or compiled.
        self._trials: dict[Any, tuple[str, Place | None, Callable[[bool], Results]]] = {}

    def watch_model(self, cell: Any, arguments: tuple, options: dict) -> None:
        """Keep the first inputs of a model in each mode."""
        if (id(cell), cell.training) in self._trials or len(self._trials) >= 8:
            return
        modes = [(member, member.training) for _, member in view.descendants(cell)]
        arguments = tuple(like(x, to_array(x)) if isinstance(x, ms.Tensor) else x for x in arguments)
        is_recorded = private.is_grad_enabled()
        weights = [tensor for tensor in cell.get_parameters() if tensor.requires_grad and is_recorded]

        def run(is_compiled: bool) -> Results:
            for member, mode in modes:
                member.training = mode
            return _differentiate(_compiled_call(cell) if is_compiled else cell, arguments, options, weights)

        place = self.replay.program.body(type(cell).construct)
        self._trials[id(cell), cell.training] = self.replay.cells.name(cell), place, run

    def watch_function(self, jit: Any, function: Any, options: dict) -> Any:
        """Keep the first arguments of a function that the port compiles. A `construct` is covered by its model."""
        if getattr(function, "__name__", "construct") == "construct":
            return function

        @functools.wraps(function)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            if function not in self._trials and self.replay.is_watching() and not self.replay.matches.stack:
                modes = [(cell, cell.training) for cell in self.replay.cells.all()]

                def run(is_compiled: bool) -> Results:
                    for cell, mode in modes:
                        cell.training = mode
                    before = {key: to_array(tensor).copy() for key, tensor in self._weights().items()}
                    call = jit(function, **options) if is_compiled else function
                    results = _named("output", leaves(call(*arguments, **keywords), ms.Tensor))
                    changes = {f"update of {key}": to_array(t) - before[key] for key, t in self._weights().items()}
                    return {**results, **changes}

                self._trials[function] = function.__name__, self.replay.program.body(function), run
            return function(*arguments, **keywords)

        return watched

    def _weights(self) -> dict[str, Any]:
        tensors, links = self.replay.recording.tensors, self.replay.pairing.links
        return {tensors[n]["name"]: link.parts[0] for n, link in links.items() if view.is_trainable(link.parts[0])}

    @contextlib.contextmanager
    def _unpatched(self, is_compiled: bool) -> Iterator[None]:
        cells = self.replay.cells.all()
        members = [{**private.parameters_of(cell), **private.buffers_of(cell)} for cell in cells]
        tensors = [tensor for own in members for tensor in own.values() if tensor is not None]
        kept = [to_array(tensor).copy() for tensor in tensors]
        os.environ["MS_JIT"] = "1" if is_compiled else "0"
        try:
            with self.replay.pause(), self.replay.tracer.switched(False), self.replay.session.patches.lifted():
                yield
        finally:
            os.environ["MS_JIT"] = "0"
            for tensor, values in zip(tensors, kept):
                overwrite(tensor, values)

    def _run(self, run: Callable[[bool], Results], is_compiled: bool) -> Results:
        with self._unpatched(is_compiled):
            return run(is_compiled)

    def check(self) -> None:
        replay = self.replay
        private.leave_tape()
        for cell in replay.cells.all():  # masks would differ, so neither run drops anything
            if isinstance(cell, ms.nn.Dropout):
                cell.keep_prob, cell.p = 1.0, 0.0
        for name, place, run in self._trials.values():
            replay.program.reached(f"compiling {name}")
            eager, again = self._run(run, False), self._run(run, False)
            try:
                compiled = self._run(run, True)
            except Exception as error:
                reason = next((line for line in str(error).splitlines() if line.strip("- ")), "")
                causes = [f"{type(error).__name__}: {reason}"[:500]]
                replay.findings.settle(Doubt("forward", name, "does not compile", None, place, causes=causes))
                return
            if _difference(eager, again):
                replay.uncompared[f"the compiled values of {name}, which draws random numbers; it does compile"] = None
            elif doubt := _difference(eager, compiled):
                doubt.name, doubt.port = name, place
                replay.findings.settle(doubt)
                return
            else:
                replay.counts["compiled"] += 1


def _compiled_call(cell: Any) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        return cell(*arguments, **options)

    return ms.jit(call)


def _named(kind: str, tensors: list[Any]) -> Results:
    return {f"{kind} {place}": to_array(tensor).copy() for place, tensor in enumerate(tensors, 1)}


def _differentiate(model: Any, arguments: tuple, options: dict, weights: list[Any]) -> Results:
    results: Results = {}

    def total() -> Any:
        outputs = leaves(model(*arguments, **options), ms.Tensor)
        results.update(_named("output", outputs))
        random = np.random.mtrand.RandomState(0)
        floats = [output for output in outputs if precision(output).startswith("float")]
        terms = [ops.sum(x * like(x, np.asarray(random.standard_normal(x.shape)))) for x in floats]
        return sum(terms[1:], terms[0]) if terms else ms.Tensor(0.0)

    gradients = ms.grad(total, None, weights)() if weights else (total(), ())[1]
    return {**results, **{f"gradient of {w.name}": to_array(g).copy() for w, g in zip(weights, gradients)}}


def _difference(eager: Results, compiled: Results) -> Doubt | None:
    """Nothing is resynchronised inside compiled code, so rounding adds up and the tolerances are wider."""
    if eager.keys() != compiled.keys():
        return Doubt("forward", "", "gives another number of tensors when it is compiled")
    for key, expected in eager.items():
        stage = {"output": "forward"}.get(key.split()[0], key.split()[0])
        family = [rms(array) for other, array in eager.items() if other.split()[0] == key.split()[0]]
        floor = 0.0 if stage == "forward" else max(family) * (0.05 if stage == "gradient" else 1.0)
        allowed = tolerance("gradient", expected.dtype.name) * {"forward": 1, "gradient": 20, "update": 100}[stage]
        if not (gap := measure(expected, compiled[key], allowed, floor)).agrees:
            doubt = Doubt(stage, "", f"gives another {key} when it is compiled", gap=gap)
            doubt.values = ""
            return doubt
    return None
