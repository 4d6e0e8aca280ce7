"""On a machine without CUDA, run on the CPU what the program puts on CUDA."""

from __future__ import annotations

import contextlib
import functools
import sys
import time
import types
from typing import Any

import torch

from .recorder import Recorder

NOTE = "The original asks for CUDA, which this machine lacks, so it ran on the CPU."
_TYPES = ("Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool")
_DO_NOTHING = (
    "set_device",
    "synchronize",
    "init",
    "reset_peak_memory_stats",
    "reset_max_memory_allocated",
    "set_per_process_memory_fraction",
    "set_rng_state",
)
_PROPERTIES = types.SimpleNamespace(name="CPU", major=0, minor=0, total_memory=2**34, multi_processor_count=1)


def install(recorder: Recorder) -> None:
    if not torch.cuda.is_available():
        Cuda(recorder).install()


class Cuda:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.patches = recorder, recorder.session.patches

    def _asked(self) -> None:
        if NOTE not in self.recorder.run["notes"]:
            self.recorder.run["notes"].append(NOTE)

    def _moved(self, value: Any, is_device: bool = False) -> Any:
        """A device, or the name of a type, with the CPU for CUDA. A number is a GPU where it stands for a device."""
        is_named = isinstance(value, (str, torch.device)) and str(value).startswith(("cuda", "torch.cuda."))
        if not is_named and not (is_device and type(value) is int):
            return value
        self._asked()
        return value.replace(".cuda", "") if str(value).startswith("torch.") else torch.device("cpu")

    def _with_device(self, real: Any, *arguments: Any, **options: Any) -> Any:
        if "device" in options:
            options["device"] = self._moved(options["device"], is_device=True)
        return real(*arguments, **options)

    def _with_first(self, skipped: int, real: Any, *arguments: Any, **options: Any) -> Any:
        """The argument after `skipped` may be a device or a type."""
        moved = [self._moved(value, is_device=True) for value in arguments[skipped : skipped + 1]]
        return self._with_device(real, *arguments[:skipped], *moved, *arguments[skipped + 1 :], **options)

    def _load(self, real: Any, f: Any, map_location: Any = None, *arguments: Any, **options: Any) -> Any:
        """A checkpoint that was saved from a GPU asks for one."""
        return real(f, "meta" if str(map_location) == "meta" else "cpu", *arguments, **options)

    def _answer(self, answer: Any, real: Any, *arguments: Any, **options: Any) -> Any:
        """The program gets an answer; PyTorch's own code must learn the truth."""
        if sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] == "torch":
            return real(*arguments, **options)
        self._asked()
        return answer

    def _is_available(self, answer: Any, real: Any) -> Any:
        """A program that has a way without CUDA takes it. One that failed after a no is run again with a yes."""
        if not self.recorder.program.path_of(sys._getframe(2).f_code.co_filename):
            return real()
        if self.recorder.job.get("claims_cuda"):
            self._asked()
            return answer
        self.recorder.was_denied_cuda = True
        return real()

    def install(self) -> None:
        patches, partial = self.patches, functools.partial
        for owner in (torch, torch.Tensor):
            for name in dir(owner):
                member = vars(torch).get(name) if owner is torch else getattr(owner, name, None)
                is_compiled = isinstance(member, (types.BuiltinFunctionType, types.MethodDescriptorType))
                if (is_compiled or patches.has(owner, name)) and "device" in (member.__doc__ or "").strip().partition(
                    "\n\n"
                )[0]:
                    patches.wrap(owner, name, self._with_device)
        for owner, name, skipped in (
            *((torch.Tensor, name, 1) for name in ("to", "type")),
            *((torch, name, 0) for name in ("set_default_device", "set_default_tensor_type")),
        ):
            patches.wrap(owner, name, partial(self._with_first, skipped))
        patches.set(torch.Tensor, "cuda", lambda tensor, *_, **__: tensor.to("cuda"))
        patches.set(torch.Tensor, "pin_memory", lambda tensor, *_, **__: tensor)
        patches.wrap(torch, "load", self._load)
        for name in _TYPES:
            patches.set(torch.cuda, f"{name}Tensor", getattr(torch, f"{name}Tensor"))
        self._stand_in_for_generator()
        self._stand_in_for_queries()

    def _stand_in_for_generator(self) -> None:
        real, moved = torch.Generator, self._moved

        class StandsIn(type):
            def __instancecheck__(cls, instance: Any) -> bool:
                return isinstance(instance, real)

            def __call__(cls, device: Any = "cpu") -> Any:
                return real(moved(device, is_device=True))

        self.patches.set(torch, "Generator", StandsIn("Generator", (), {}))

    def _stand_in_for_queries(self) -> None:
        answers = {
            **dict.fromkeys(_DO_NOTHING),
            **dict.fromkeys(("current_device", "max_memory_allocated", "memory_allocated"), 0),
            **dict.fromkeys(("current_stream", "default_stream"), _Stream()),
            "get_device_name": _PROPERTIES.name,
            "get_device_properties": _PROPERTIES,
            "get_device_capability": (0, 0),
            "mem_get_info": (_PROPERTIES.total_memory,) * 2,
            "is_bf16_supported": False,
            "get_rng_state": torch.get_rng_state(),
        }
        for name, answer in answers.items():
            self.patches.wrap(torch.cuda, name, functools.partial(self._answer, answer))
        for name, answer in (("is_available", True), ("device_count", 1)):
            self.patches.wrap(torch.cuda, name, functools.partial(self._is_available, answer))
        for name in ("Stream", "Event", "device", "stream"):
            self.patches.set(torch.cuda, name, _Stream)


class _Stream(contextlib.nullcontext):
    """Stands in for streams, events and blocks that choose a device: on a CPU, all work is done in order."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__()
        self.record()

    def record(self, *arguments: Any) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end: _Stream) -> float:
        return 1000 * (end._time - self._time)

    def synchronize(self, *arguments: Any) -> None:
        pass

    wait = wait_stream = wait_event = synchronize
