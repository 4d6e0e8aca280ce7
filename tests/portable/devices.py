"""Run ports as if on Ascend, and count the times that `ms_support` fetches a tensor's values.

The kernels stay the CPU's. Only what the port is told about the device changes, and `copy_`, which writes through a
view as MindSpore documents for Ascend.
"""

import contextlib
import sys
from types import SimpleNamespace

import mindspore as ms
import pytest
from rules.harness import agree, convert, load_support, undo_mends

from torch2ms.support.memory import _memory_of

_READS = ("asnumpy", "numpy", "item", "tolist", "__array__", "__bool__", "__float__", "__int__", "__index__")


def _support_modules():
    return [module for name, module in list(sys.modules.items()) if name.startswith("ms_support_")]


def _forget_the_device():
    undo_mends()
    for module in _support_modules():
        if hasattr(module, "_on_cpu"):
            module._on_cpu.cache_clear()


def _copy(tensor, source):
    _memory_of(tensor)[...] = _memory_of(source.to(tensor.dtype))
    return tensor


def _module_of(frame):
    return frame.f_globals.get("__name__", "")


@contextlib.contextmanager
def on_ascend(snippet):
    load_support(convert(snippet).support)
    _forget_the_device()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ms, "get_current_device", lambda: SimpleNamespace(device_target="Ascend"))
        patch.setattr(ms.Tensor, "copy_", _copy)
        for module in _support_modules():
            if hasattr(module, "_native_copy"):
                patch.setattr(module, "_native_copy", _copy)
        try:
            yield
        finally:
            _forget_the_device()


def trips(snippet):
    """Compare the port with PyTorch. Gives each read and each cast to float64, with the helpers that led to it."""
    found = []

    def counted(name, is_trip=lambda *args: True):
        native = getattr(ms.Tensor, name)

        def call(*args, **kwargs):
            frame, helpers = sys._getframe(1), []
            while _module_of(frame).endswith(".mends.patching"):
                frame = frame.f_back
            if _module_of(frame).startswith("ms_support_") and is_trip(*args):
                while frame:
                    if _module_of(frame).startswith("ms_support_") and not _module_of(frame).endswith(".patching"):
                        helpers.append(f"{_module_of(frame).partition('.')[2]}.{frame.f_code.co_name}")
                    frame = frame.f_back
                found.append((name, helpers))
            return native(*args, **kwargs)

        return call

    undo_mends()
    with pytest.MonkeyPatch.context() as patch:
        for name in (*_READS, "double"):
            patch.setattr(ms.Tensor, name, counted(name))
        patch.setattr(ms.Tensor, "to", counted("to", lambda *args: any(each is ms.float64 for each in args)))
        try:
            agree(snippet)
        finally:
            undo_mends()
    return found
