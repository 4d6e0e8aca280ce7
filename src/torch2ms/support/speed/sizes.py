"""When a faster kernel is worth the extra calls."""

from __future__ import annotations

from typing import Any

import mindspore as ms

from ..internals import _is_traced


def _suits(value: Any, least: int = 1 << 15) -> bool:
    """A float32 tensor of at least this size. An export lists the operators that run, so it keeps the usual ones."""
    return isinstance(value, ms.Tensor) and value.size >= least and value.dtype is ms.float32 and not _is_traced()
