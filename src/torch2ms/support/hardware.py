"""Which kind of device the port runs on."""

from __future__ import annotations

import functools

import mindspore as ms


def _device_target() -> str:
    return ms.get_current_device().device_target


@functools.cache
def _on_cpu() -> bool:
    """First asked when an operation runs, and from then on the device cannot change."""
    return _device_target() == "CPU"
