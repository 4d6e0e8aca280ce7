"""Run the original again in the port's place, and measure how far its values move.

The run differs from the recorded one as a right port does: each operation rounds in another way, the random first
weights are others until they are replaced, and the clock runs at another speed. It is put back on the recorded values
wherever the port is.
"""

from __future__ import annotations

import functools
import math
import re
import sys
import time
from collections import defaultdict
from typing import Any, NoReturn

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ..compare import DRIFT, ROUNDING, distance, rms
from ..recording import Record, Recording
from ..session import Session
from ..tracing import leaves, replaced
from .recorder import Recorder
from .tensors import TENSORS, readable, to_array

#: Sums of products: the error of each result follows the size of them all.
_PRODUCTS = re.compile(
    r"\w*mm|\w*mv|linear|matmul|\w*convolution\w*|\w*_norm(_backward|_legit\w*)?|\w*_(attention|rnn|fft)\w*"
)
#: Kernels that each framework computes in its own way, and arithmetic, which only another order changes.
_KERNELS = re.compile(
    r"_?(sum|mean|prod|cumsum|cumprod|dot|var|std|var_mean|exp|exp2|expm1|log\w*|pow|rsqrt|a?(sin|cos|tan)h?|atan2|erf\w*"
    r"|sigmoid|\w*softmax|softplus|gelu|silu|elu|mish|linspace|\w*_loss\w*|binary_cross_entropy\w*|\w*avg_pool\w*"
    r"|upsample_\w*(linear|cubic)\w*|grid_sampler\w*|linalg_\w*|\w*dist\w*|lerp|norm|linalg_vector_norm)(_backward\w*)?"
)
#: Plain sums. Their terms may cancel, and the error then follows the size of the terms, not that of the result.
_SUMS = re.compile(r"sum|mean|cumsum|dot|trace")
_ARITHMETIC = re.compile(r"add|sub|rsub|mul|div|sqrt|reciprocal")
#: The largest error, in roundings of float32. It is above a kernel's own, so that a near tie falls the other way.
_KERNEL_ERROR, _POOL = 8.0, 2**20 + 7
#: The same for each term of a sum. A partial sum is larger than a term, and is rounded by up to a half.
_TERM_ERROR = 2.0
#: A few numbers may stay still by chance, so they are judged by their largest move in any step. So is a value that is
#: nothing but rounding, such as the gradient of a bias before BatchNorm, where one channel can outweigh all others.
_FEW = 64


class _Rounding(TorchDispatchMode):
    def __init__(self, sign: int) -> None:
        super().__init__()
        self._errors = torch.from_numpy(np.random.mtrand.RandomState(0).uniform(-1, 1, _POOL).astype(np.float32) * sign)
        self._start = 0

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: tuple = (), options: Any = None) -> Any:
        if _adds_up(operation) and arguments[0].dtype == torch.float32 and _is_rounded(arguments[0]):
            arguments = (arguments[0].clone(), *arguments[1:])
            self._shake(arguments[0], _TERM_ERROR, False)
        result = operation(*arguments, **(options or {}))
        size, is_shared = _error_of(operation)
        for tensor in leaves(result, torch.Tensor) if size else ():
            if _is_rounded(tensor):
                self._shake(tensor, size, is_shared)
        return result

    def _shake(self, tensor: Any, size: float, is_shared: bool) -> None:
        self._start = (self._start + 7919) % (_POOL // 2)
        errors, count = self._errors[self._start :], tensor.numel()
        errors = (errors if count <= len(errors) else errors.repeat(count // len(errors) + 1))[:count]
        errors = errors.view(tensor.shape).to(tensor.device)
        # A result with a short mantissa, such as a count or an infinity, was not rounded.
        if tensor.element_size() == 2:
            errors = errors * (tensor != tensor.round()) * torch.finfo(tensor.dtype).eps
        else:
            errors = errors * (tensor.float().view(torch.int32) & 0xFF).bool() * (size * ROUNDING)
        if is_shared:
            scale = torch.linalg.vector_norm(tensor.float()).nan_to_num(0, 0, 0) / count**0.5
            tensor.add_(errors.mul_(scale))
        else:
            tensor.mul_(errors.add_(1))


def _is_rounded(tensor: Any) -> bool:
    return tensor.is_floating_point() and tensor.layout == torch.strided and tensor.numel() > 0 and not tensor.is_meta


@functools.cache
def _adds_up(operation: Any) -> bool:
    return bool(_SUMS.fullmatch(operation.overloadpacket.__name__))


@functools.cache
def _error_of(operation: Any) -> tuple[float, bool]:
    """Operations that only move or select values are exact, and gradients rely on that. Writes are left alone too."""
    name = operation.overloadpacket.__name__
    if operation._schema.is_mutable:
        return 0.0, False
    if _KERNELS.fullmatch(name):
        return _KERNEL_ERROR, False
    return (_KERNEL_ERROR, True) if _PRODUCTS.fullmatch(name) else (float(bool(_ARITHMETIC.fullmatch(name))), False)


class Shaken(Recorder):
    """It stores nothing: the arrays themselves stand where a recording has their keys."""

    def __init__(self, session: Session) -> None:
        self._recording = Recording(session.job["shake"]["recording"])
        #: By the name and the size of a place, and there by the key of the recorded value: how far that moved.
        self._moved: dict[tuple[str, int], dict[str, float]] = defaultdict(dict)
        #: The keys of the values that moved by more than their own size.
        self._noise: set[str] = set()
        self._forks: set[int] = set()
        self._known: set[int] = set()
        self._state = -1
        super().__init__(session)
        self.tracer.keeps_events = False
        for name in ("time", "perf_counter", "monotonic", "process_time"):
            session.patches.wrap(time, name, functools.partial(self._clock, getattr(time, name)()))
        _Rounding(session.job["shake"]["sign"]).__enter__()

    def _clock(self, start: float, real: Any) -> float:
        is_users = self.program.path_of(sys._getframe(2).f_code.co_filename)
        return start + 1000 * (real() - start) if is_users else real()

    def initialised(self, tensor: Any) -> None:
        tensor.detach().neg_()

    def early_call(self, name: str, is_method: bool) -> None:
        if self.is_watching() and name == self._recording.run.get("first_use"):
            self._reach(0, is_measured=False)

    def store(self, tensor: Any, is_sure: bool = False) -> Any:
        return None if is_sure else np.array(to_array(tensor))

    def spend(self, costs: dict[str, int]) -> None:
        """It runs as long as the recording does."""

    def _note(self, name: str, key: str, expected: np.ndarray, actual: np.ndarray) -> bool:
        """Whether the two have one shape."""
        if expected.shape != actual.shape:
            self._forks.add(len(self.steps) - 1)
            return False
        moved = distance(expected, actual)
        if expected.size < _FEW or not moved < 8 * ROUNDING * rms(expected):
            place = self._moved[name, expected.size]
            place[key] = max(moved, place.get(key, 0.0))
            self._noise.update([key] if moved > rms(expected) else [])
        return True

    def _compare(self, name: str, keys: list[str], arrays: list[np.ndarray]) -> list[np.ndarray | None]:
        """Gives the recorded arrays, where they fit."""
        pairs = zip(keys, map(self._recording.array, keys), arrays)
        return [expected if self._note(name, key, expected, actual) else None for key, expected, actual in pairs]

    def _open_step(self, is_first: bool) -> None:
        if len(self.steps) == len(self._recording.steps):
            self._forks.update([] if self._recording.run["cut"] else [len(self.steps) - 1])
            self.finish(None)
        self._theirs = self._recording.steps[len(self.steps)]
        self._calls = {call["serial"]: call for call in (*(self._theirs["guides"] or ()), *self._theirs["calls"])}
        super()._open_step(is_first=True)

    def _close_step(self) -> None:
        ours, theirs, number = self.step, self._theirs, len(self.steps) - 1
        if theirs["losses"] and (ours["serial"], len(ours["losses"])) != (theirs["serial"], len(theirs["losses"])):
            self._forks.add(number)
        for place, (first, second) in enumerate(zip(theirs["losses"], ours["losses"])):
            self._note("the loss", f"loss {number} {place}", np.array(first["value"]), np.array(second["value"]))
        waiting = defaultdict(list)
        for call in reversed(ours["functions"]):
            waiting[call["name"]].append(call)
        for call in theirs["functions"]:
            if waiting[call["name"]]:
                other = waiting[call["name"]].pop()
                self._compare(f"the result of {call['name']}", call["outputs"], other["outputs"])
                if call["symbols"] != other["symbols"]:
                    self._moved[f"the result of {call['name']}", _FEW][f"symbols {call['inputs'][0]}"] = 1.0
        ours.clear()

    def turn(self, is_forced: bool = False, is_last: bool = False) -> None:
        before, self._weights_at_backward = self._weights_at_backward, None
        if is_forced or self.is_updated or self._has_moved(before):
            self._close_step()
            self._open_step(is_first=True)
            self.is_updated = False
            self._reach(self._theirs["state"], is_measured=self._recording.steps[len(self.steps) - 2]["followed"])

    def snapshot(self, is_sure: bool = False) -> None:
        self.inventory.survey()

    def _reach(self, state: int | None, is_measured: bool) -> None:
        self.inventory.survey()
        if state is None or state <= self._state:
            return
        self._state, keys = state, self._recording.states[state]
        first = []
        for number, tensor in self.inventory.live():
            if (key := keys.get(str(number))) is not None and self._recording.shape(key) == tuple(tensor.shape):
                values, name = self._recording.array(key), self._recording.tensors[number]["name"]
                if number not in self._known:
                    first.append((to_array(tensor).copy(), values))
                elif is_measured:
                    self._note(f"the update of {name}", key, values, to_array(tensor))
                self._known.add(number)
                _fill(tensor, values)
        for copy, values in TENSORS.copies(first, self.program.scopes(), torch.nn.Module) if first else ():
            _fill(copy, values)

    def start_pass(self, number: int, module: Any, inputs: list[Any]) -> bool:
        self.step["passes"] += 1
        if any(True for _ in module.parameters()) or any(True for _ in module.buffers()):
            self.turn()
            self.tracer.is_setting_up = False
        call = self._calls.get(self.step["serial"] + 1, {})
        if call:
            self._reach(call.get("state"), is_measured=True)
        self.is_deep = not call.get("shallow", True)
        return bool(call)

    def _stop_at_the_end(self) -> None:
        """Of a recording that was cut short."""
        is_last = len(self.steps) == len(self._recording.steps) and self._recording.run["cut"]
        if is_last and self.step["serial"] >= max(self._calls, default=0):
            self.finish(None)

    def end_pass(self, number: int, serial: int, inputs: list[Any], outputs: list[Any], is_recorded: bool) -> None:
        self.step["calls"].clear()
        self._stop_at_the_end()

    def _counterpart(self, call: Record) -> tuple[Record, str]:
        """The recorded call, if there is one, and its layer's name."""
        theirs, layer = self._calls.get(call["serial"], {}), self.inventory.layers[call["layer"]]
        if theirs.get("layer", call["layer"]) != call["layer"]:
            self._forks.add(len(self.steps) - 1)
            theirs = {}
        return theirs, layer["path"] or layer["label"]

    def _put_back(self, value: Any, name: str, keys: list[str], arrays: list[np.ndarray], allowed: float) -> Any:
        changes = {}
        for tensor, actual, expected in zip(readable(value), arrays, self._compare(name, keys, arrays)):
            if (
                expected is not None
                and not isinstance(tensor, torch.nn.Parameter)
                and distance(expected, actual) > allowed * rms(expected)
            ):
                changes[id(tensor)] = _fill(tensor.clone(), expected)
        return replaced(value, changes)

    def entered(self, call: Record, arguments: Any) -> Any:
        (theirs, name), arrays, call["inputs"] = self._counterpart(call), call["inputs"], []
        return self._put_back(arguments, f"the input of {name}", theirs.get("inputs", []), arrays, 4 * DRIFT)

    def returned(self, call: Record, output: Any) -> Any:
        (theirs, name), arrays, call["outputs"] = self._counterpart(call), call["outputs"], []
        for number, tensor in self.inventory.buffers(call["layer"]).items():
            if key := theirs.get("buffers", {}).get(str(number)):
                _fill(tensor, self._compare(self._recording.tensors[number]["name"], [key], [to_array(tensor)])[0])
        return self._put_back(output, f"the output of {name}", theirs.get("outputs", []), arrays, 0.0)

    def got_gradient(self, number: int, tensor: Any) -> None:
        """Without an optimizer, only the step's last backward pass gives the recorded gradient."""
        is_due = self.has_optimizer or len(self.step["losses"]) >= len(self._theirs["losses"])
        if is_due and (key := self._theirs["gradients"].get(str(number))):
            name = f"the gradient of {self._recording.tensors[number]['name']}"
            _fill(tensor.grad, self._compare(name, [key], [to_array(tensor.grad)])[0])

    def finish(self, failure: Record | None) -> NoReturn:
        if not failure and len(self.steps) < len(self._recording.steps) and self.step:
            self.turn(is_last=True)
        if self.step:
            self._close_step()
        if len(self.steps) < len(self._recording.steps):
            self._forks.add(len(self.steps) - 1)
        for theirs, ours in zip(self._recording.run.get("cases", ()), self.run.get("cases", ())):
            for place, gradient in (ours or {}).get("gradients", {}).items():
                if key := (theirs or {}).get("gradients", {}).get(str(place)):
                    self._compare(f"the gradient of input {place + 1}", [key], [gradient])
        moved = {}
        for (name, count), sizes in self._moved.items():
            pooled = {key: size for key, size in sizes.items() if count < _FEW or key in self._noise}
            least = max(filter(math.isfinite, pooled.values()), default=0.0)
            sizes.update({key: max(size, least) for key, size in pooled.items()})
            moved.update({key: (size, name) for key, size in sizes.items() if size})
        outputs = self.outputs.as_record(len(self._recording.steps) - 1)
        self.session.answer({"moved": moved, "forks": sorted(self._forks), "outputs": outputs})


def _fill(tensor: Any, values: np.ndarray | None) -> Any:
    """Write past autograd, which must see the tensor as it was."""
    if isinstance(tensor, np.ndarray):
        tensor[...] = values
    elif values is not None and tensor.layout == torch.strided:
        with torch.inference_mode(tensor.is_inference()):
            tensor.data.copy_(torch.from_numpy(np.array(values)).reshape(tensor.shape))
    return tensor
