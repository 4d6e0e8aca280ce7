"""The target file: a `Machine` as JSON."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from ..analysis.machine import FORMS, OUTCOMES, STATES, Machine
from ..diagnostics import Torch2msError

_FORMAT, _VERSION = "torch2ms target", 1
_DEVICES = ("Ascend", "CPU", "GPU")
_MOST_BYTES = 16 * 2**20
OLDEST = (2, 8)


def as_json(machine: Machine) -> dict[str, Any]:
    return {"format": _FORMAT, "version": _VERSION, **vars(machine)}


def load(path: Path) -> Machine:
    if not path.is_file():
        raise Torch2msError(f"{path}: no such file; `torch2ms probe -o {path.name}` writes a target file")
    if path.stat().st_size > _MOST_BYTES:
        raise Torch2msError(f"{path}: is not a target file, which has at most {_MOST_BYTES // 2**20} MB")
    try:
        value = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise Torch2msError(f"{path}: the target file is damaged: {error}") from None
    return from_json(value, path)


def from_json(value: Any, path: Path) -> Machine:
    if not isinstance(value, dict) or value.get("format") != _FORMAT:
        raise Torch2msError(f"{path}: is not a target file; `torch2ms probe` writes one")
    if type(value.get("version")) is int and value["version"] > _VERSION:
        raise Torch2msError(f"{path}: the target was written by a newer torch2ms; upgrade, or probe with this one")
    try:
        return _parse(value)
    except ValueError as error:
        raise Torch2msError(f"{path}: the target file is damaged: {error}") from None


def _parse(value: dict[str, Any]) -> Machine:
    _choice("version", value.get("version"), (_VERSION,))
    version = value.get("mindspore")
    if not isinstance(version, str) or not re.fullmatch(r"\d{1,4}\.\d{1,4}\.\d[\w.+]{0,40}", version, re.ASCII):
        raise ValueError('"mindspore" must be a version, such as "2.10.0"')
    if release_of(version) < OLDEST:
        raise ValueError(f"ports need MindSpore 2.8 or later, and it names {version}")
    quirks, apis = _table("quirks", value.get("quirks", {})), _table("apis", value.get("apis", {}))
    for name, state in quirks.items():
        _choice(name, state, STATES)
    for api, forms in apis.items():
        for form, outcome in _table(api, forms).items():
            _choice(f"{api}: {_choice(f'a form of {api}', form, FORMS)}", outcome, OUTCOMES)
    return Machine(version, _choice("device", value.get("device"), _DEVICES), quirks, apis)


def _table(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{name!r} must be an object")
    return value


def _choice(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    if value not in choices:
        raise ValueError(f"{name!r} must be {' or '.join(map(json.dumps, choices))}")
    return value


def release_of(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])
