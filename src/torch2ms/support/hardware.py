"""Which kind of device the port runs on."""

from __future__ import annotations

import functools

import mindspore as ms


@functools.cache
def _on_cpu() -> bool:
    """First asked when an operation runs, and from then on the device cannot change."""
    return ms.get_context("device_target") == "CPU"
