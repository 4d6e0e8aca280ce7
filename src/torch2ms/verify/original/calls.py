"""Record each call of a module: its inputs and outputs, and which earlier calls its inputs came from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from ..compare import COARSE_ROUNDING, rounding
from ..recording import Record
from ..tracing import MOST_REPEATS
from .recorder import Recorder
from .tensors import readable, size_of


class Calls:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        #: The modules that are running, each with its number.
        self.stack: list[tuple[Any, int]] = []
        self._is_recorded = False
        self.count = 0
        self._repeats: Counter[int] = Counter()

    @property
    def is_deep(self) -> bool:
        """Whether the layers of the pass that runs, or that ran last, are recorded."""
        return self._is_recorded and self.recorder.is_deep

    def call(self, real: Callable[..., Any], module: Any, /, *arguments: Any, **options: Any) -> Any:
        recorder = self.recorder
        if not recorder.is_watching() or (self.stack and self.stack[-1][0] is module):
            return real(module, *arguments, **options)
        number = recorder.inventory.number_of(module)
        layer = recorder.inventory.layers[number]
        recorder.program.reached(layer["path"] or layer["label"])
        is_root = not self.stack
        inputs = readable((arguments, options)) if is_root or recorder.is_deep else []
        if is_root:
            self._repeats.clear()
            self._is_recorded = recorder.start_pass(number, module, inputs)
        self._repeats[number] += 1
        self.count += 1
        serial = recorder.step["serial"] = recorder.step["serial"] + 1
        is_wanted = self._is_recorded if is_root else self.is_deep and self._repeats[number] <= MOST_REPEATS
        event = self._enter(module, number, inputs) if is_wanted else None
        if event is not None:
            arguments, options = recorder.entered(event, (arguments, options))
        self.stack.append((module, number))
        # PyTorch applies this dropout in compiled code, out of reach. It is off on both sides, and its rate compared.
        rate = module.dropout if isinstance(module, torch.nn.RNNBase) else 0
        try:
            if rate:
                module.dropout = 0.0
            output = real(module, *arguments, **options)
        finally:
            self.stack.pop()
            if rate:
                module.dropout = rate
        outputs = readable(output)
        if event is not None:
            self._leave(event, outputs)
            output = recorder.returned(event, output)
        if is_root:
            recorder.end_pass(number, serial, inputs, outputs, event is not None)
        if event is None or event["shallow"] or not recorder.step["detailed"]:
            recorder.spend({"layer calls": 1, "bytes of layer outputs": size_of(outputs) * layer["leaf"]})
        return output

    def _enter(self, module: Any, number: int, inputs: list[Any]) -> Record:
        recorder = self.recorder
        event = {
            "layer": number,
            "parent": self.stack[-1][1] if self.stack else None,
            "root": not self.stack,
            "shallow": not recorder.is_deep,
            "serial": recorder.step["serial"],
            "place": recorder.program.place(),
            "training": bool(module.training),
            "grad": torch.is_grad_enabled(),
            "state": len(recorder.states) - 1,
            "inputs": [recorder.store(tensor) for tensor in inputs],
            "sources": self._sources(inputs),
        }
        if isinstance(module, torch.nn.RNNBase):
            event["inner_dropout"] = float(module.dropout) if module.training and module.num_layers > 1 else 0.0
        return event

    def _leave(self, event: Record, outputs: list[Any]) -> None:
        recorder, calls = self.recorder, self.recorder.step["calls"]
        for tensor in outputs:
            if (name := str(tensor.dtype).removeprefix("torch.")) in COARSE_ROUNDING:
                recorder.run["precision"] = max(recorder.run["precision"], name, key=rounding)
        event["outputs"] = [recorder.store(tensor) for tensor in outputs]
        buffers = recorder.inventory.buffers(event["layer"])
        event["buffers"] = {number: recorder.store(tensor) for number, tensor in buffers.items()}
        event["inner"] = [] if recorder.inventory.layers[event["layer"]]["leaf"] else self._sources(outputs)
        for tensor in outputs:
            if tensor.grad_fn is not None:
                tensor.grad_fn.metadata["torch2ms"] = len(recorder.steps), len(calls)
        calls.append(event)

    def _sources(self, tensors: list[Any]) -> list[int]:
        """The calls whose outputs these tensors were made from. Without a graph, the call before."""
        count = len(self.recorder.step["calls"])
        if not torch.is_grad_enabled():
            return [count - 1] if count and not self.recorder.step["calls"][-1]["root"] else []
        found, seen, pending = set[int](), set[Any](), [tensor.grad_fn for tensor in tensors]
        while pending and len(seen) < 500:
            if (node := pending.pop()) is None or node in seen:
                continue
            seen.add(node)
            if (mark := node.metadata.get("torch2ms")) is None:
                pending += [earlier for earlier, _ in node.next_functions]
            elif mark[0] == len(self.recorder.steps):
                found.add(mark[1])
        return sorted(found)
