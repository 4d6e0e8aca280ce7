"""What was worked out from libraries' files before. Losing any of it costs only time."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from ...diagnostics import Torch2msError
from ...project import atomic

_KEPT_SECONDS = 7 * 24 * 3600


@cache
def _converter() -> str:
    """Any change to torch2ms starts a new cache."""
    files = sorted(Path(__file__).parents[2].rglob("*.py"))
    return hashlib.sha256(b"".join([sys.version.encode(), *map(Path.read_bytes, files)])).hexdigest()[:16]


def _folder() -> Path:
    return platformdirs.user_cache_path("torch2ms") / _converter()


def remembered(key: str, work: Callable[[], Any], is_current: Callable[[Any], bool] = lambda value: True) -> Any:
    """The JSON value that `work` gives, which `key` and `is_current` must determine."""
    path = _folder() / f"{hashlib.sha256(key.encode('utf-8', 'surrogatepass')).hexdigest()}.json"
    with suppress(OSError, ValueError, LookupError, TypeError):
        if is_current(value := json.loads(path.read_bytes())["value"]):
            return value
    value = work()
    with suppress(Torch2msError):  # a home that is read-only
        atomic.write_text(path, json.dumps({"value": value}))
    return value


def drop_old() -> None:
    """Remove the caches of other versions of torch2ms that were not used for a week."""
    with suppress(OSError):
        os.utime(_folder())
        for other in _folder().parent.iterdir():
            if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(other)
