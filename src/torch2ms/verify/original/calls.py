"""Record each call of a module: its inputs and outputs, and which earlier calls its inputs came from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from ..recording import Record
from ..tracing import MOST_REPEATS, leaves
from .recorder import Recorder

_MOST_TENSORS = 32


class Calls:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        #: The modules that are running, each with its number.
        self.stack: list[tuple[Any, int]] = []
        self.is_recorded = False
        self.count = 0
        self._repeats: Counter[int] = Counter()

    def call(self, real: Callable[..., Any], module: Any, /, *arguments: Any, **options: Any) -> Any:
        recorder = self.recorder
        if not recorder.is_watching() or (self.stack and self.stack[-1][0] is module):
            return real(module, *arguments, **options)
        number = recorder.inventory.number_of(module)
        layer = recorder.inventory.layers[number]
        recorder.program.reached(layer["path"] or layer["label"])
        if not self.stack:
            self._repeats.clear()
            self.is_recorded = recorder.start_pass(number, module)
        self._repeats[number] += 1
        self.count += 1
        is_wanted = self.is_recorded and self._repeats[number] <= MOST_REPEATS
        event = self._enter(module, number, readable((arguments, options))) if is_wanted else None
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
        if event is None:
            recorder.spend(sum(tensor.numel() * 4 for tensor in readable(output)) if layer["leaf"] else 0)
        else:
            self._leave(event, readable(output))
        return output

    def _enter(self, module: Any, number: int, inputs: list[Any]) -> Record:
        recorder = self.recorder
        event = {
            "layer": number,
            "parent": self.stack[-1][1] if self.stack else None,
            "root": not self.stack,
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


def readable(value: Any) -> list[Any]:
    """Not those inside `vmap` and its like, which have no storage to read."""
    tensors = leaves(value, torch.Tensor)[:_MOST_TENSORS]
    is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor
    return [t for t in tensors if not (t.is_nested or t.is_meta or t.is_quantized or is_wrapped(t))]
