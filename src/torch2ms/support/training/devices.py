"""Answers to a program's questions about devices. MindSpore runs a whole process on one; "cuda" or "npu" is it."""

from __future__ import annotations

import contextlib
import os
import re
import time
import types
from typing import Any

import mindspore as ms

from ..building import _enter_device, _leave_device
from ..defaults import is_meta
from ..hardware import _device_target


def has_accelerator() -> bool:
    return _device_target() != "CPU"


class Device(str):
    """The name of a device, such as "cuda:0", with its parts."""

    def __new__(cls, type: Any, index: int | None = None, *, accelerator: str = "cuda") -> Any:
        name = f"cuda:{type}" if isinstance(type, int) else re.sub("^(ascend|gpu)", accelerator, str(type).lower())
        return super().__new__(cls, name if index is None else f"{name}:{index}")

    @property
    def type(self) -> str:
        return self.partition(":")[0]

    @property
    def index(self) -> int | None:  # type: ignore[override]
        return int(self.partition(":")[2]) if ":" in self else None

    def __enter__(self) -> Any:
        _enter_device(self, ms.Tensor)
        return self

    def __exit__(self, *exception: object) -> None:
        _leave_device()


def device_of(value: Any, accelerator: str = "cuda") -> Any:
    """`value.device`, by the name that the program knows it under."""
    if not isinstance(value, ms.Tensor):
        return value.device
    return Device("meta" if is_meta(value) else value.device, accelerator=accelerator)


def parse_to(*args: Any, device: Any = None, dtype: Any = None, non_blocking: bool = False, **options: Any) -> tuple:
    """The device, dtype, `non_blocking` and memory format that these arguments of `to` ask for."""
    for given in (*args, options.get("tensor")):
        if isinstance(given, ms.Tensor):
            device, dtype = given.device, given.dtype
        elif isinstance(given, bool):
            non_blocking = given
        elif given is not None:
            device, dtype = (device, given) if isinstance(given, ms.Type) else (given, dtype)
    return None if device is None else Device(device), dtype, non_blocking, options.get("memory_format")


def current_accelerator(check_available: bool = False) -> Device | None:
    return Device("cuda") if has_accelerator() else None


def accelerator_count() -> int:
    """How many accelerators this machine has."""
    return getattr(ms.device_context, _device_target().lower()).device_count() * has_accelerator()


def current_device_index() -> int:
    """`ms.get_current_device` says 0 where the variable DEVICE_ID has chosen another, as under `msrun`."""
    return ms.get_context("device_id")


def device_number(tensor: ms.Tensor) -> int:
    return current_device_index() if has_accelerator() else -1


def select_device(device: Any) -> None:
    """MindSpore allows this only before the first operation. `msrun` has done it already."""
    number = Device(device).index
    if has_accelerator() and number is not None and number != current_device_index():
        ms.set_device(_device_target(), number)


def synchronize_device(device: Any = None) -> None:
    if has_accelerator():
        ms.runtime.synchronize()


def release_cached_memory() -> None:
    if has_accelerator():
        ms.runtime.empty_cache()


def device_properties(device: Any = None) -> Any:
    """`name` and `total_memory`. The CUDA version numbers are 0, so code that needs a recent GPU takes its fallback."""
    if _device_target() == "CPU":
        raise RuntimeError("this process has no accelerator")
    found = ms.hal.get_device_properties(current_device_index())
    major, minor = getattr(found, "major", 0), getattr(found, "minor", 0)
    return types.SimpleNamespace(name=found.name, total_memory=found.total_memory, major=major, minor=minor)


class DeviceModule:
    """What `torch.cpu` and `torch.cuda` have in common."""

    def __init__(self, device: Any = None) -> None:
        self._is_cpu = not has_accelerator() if device is None else Device(device).type == "cpu"
        self.synchronize = synchronize_device
        if not self._is_cpu:
            self.empty_cache = release_cached_memory

    def is_available(self) -> bool:
        return self._is_cpu or has_accelerator()

    def device_count(self) -> int:
        return 1 if self._is_cpu else accelerator_count()

    def current_device(self) -> Any:
        return "cpu" if self._is_cpu else current_device_index()


class DeviceEvent:
    """A moment at which all queued work had ended."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> None:
        self.moment = 0.0

    def record(self, stream: Any = None) -> None:
        synchronize_device()
        self.moment = time.perf_counter()

    def elapsed_time(self, end_event: DeviceEvent) -> float:
        return (end_event.moment - self.moment) * 1000

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass

    def wait(self, stream: Any = None) -> None:
        pass


class DeviceStream:
    """A port queues all its work in order, so streams never have to wait for one another."""

    def __init__(self, device: Any = None, priority: int = 0) -> None:
        self.device = device

    def synchronize(self) -> None:
        synchronize_device()

    def record_event(self, event: DeviceEvent | None = None) -> DeviceEvent:
        event = event or DeviceEvent()
        event.record()
        return event

    def wait_stream(self, stream: Any) -> None:
        pass

    def wait_event(self, event: Any) -> None:
        pass

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


class unchanged_context(contextlib.nullcontext, contextlib.ContextDecorator):
    """Stands for a context that selects a device, a stream or a kernel."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()


_threads = [os.cpu_count() or 1]


def set_num_threads(count: int) -> None:
    # MindSpore takes this setting once, before the first operation. It changes no result.
    with contextlib.suppress(RuntimeError):
        ms.device_context.cpu.op_tuning.threads_num(count)
    _threads[0] = count


def get_num_threads() -> int:
    return _threads[0]


_deterministic = [False]


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    if has_accelerator() and bool(mode) != _deterministic[0]:
        ms.set_deterministic(bool(mode))
    _deterministic[0] = bool(mode)


def are_deterministic_algorithms_enabled() -> bool:
    return _deterministic[0]


class ReleaseNumber(str):
    """A version that compares by its numbers, so that "2.13" comes after "2.2"."""

    @staticmethod
    def _numbers(version: Any) -> tuple:
        text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
        return (*map(int, re.findall(r"\d+", re.split(r"[^\d.]", text)[0])), 0, 0, 0)[:3]

    def __lt__(self, other: Any) -> bool:
        return self._numbers(self) < self._numbers(other)

    def __gt__(self, other: Any) -> bool:
        return self._numbers(self) > self._numbers(other)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other
