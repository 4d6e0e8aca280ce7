"""The register of MindSpore's quirks. Each `Quirk` that a module below holds by name is in it."""

from __future__ import annotations

import importlib
import pkgutil
import re
from fnmatch import fnmatchcase
from functools import cache

from ..analysis.machine import Machine
from .model import Quirk

_WILDCARD = re.compile(r"[*?]|\[.*\]")


@cache
def families() -> dict[str, list[Quirk]]:
    """The records of each module, by its title."""
    modules = [importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    found = {
        (module.__doc__ or "").partition("\n")[0].rstrip("."): [
            q for q in vars(module).values() if isinstance(q, Quirk)
        ]
        for module in modules
    }
    return {title: quirks for title, quirks in found.items() if quirks}


@cache
def by_name() -> dict[str, Quirk]:
    return {quirk.name: quirk for quirks in families().values() for quirk in quirks}


@cache
def of_api(api: str) -> tuple[Quirk, ...]:
    """The quirks that the port of a PyTorch API can meet, by the name of its rule: `torch.nn.ReLU`, `Tensor.max`."""
    patterns = [api, *(pattern for part, pattern in _wildcards() if part in api and fnmatchcase(api, pattern))]
    met = {number: quirk for pattern in patterns for number, quirk in _by_pattern().get(pattern, ())}
    return tuple(met[number] for number in sorted(met))


@cache
def _by_pattern() -> dict[str, list[tuple[int, Quirk]]]:
    """For each entry of an `apis`: the quirks that have it, with their places in the register."""
    found: dict[str, list[tuple[int, Quirk]]] = {}
    for number, quirk in enumerate(by_name().values()):
        for pattern in quirk.apis:
            found.setdefault(pattern, []).append((number, quirk))
    return found


@cache
def _wildcards() -> list[tuple[str, str]]:
    """The patterns that have a wildcard, each after its longest plain part, which rules most names out."""
    found = ((_WILDCARD.split(pattern), pattern) for pattern in _by_pattern())
    return [(max(parts, key=len), pattern) for parts, pattern in found if len(parts) > 1]


@cache
def of_native(name: str) -> tuple[Quirk, ...]:
    """The quirks of a name of MindSpore's: `ops.relu`, `mindspore.nn.ReLU`, `Tensor.max`."""
    short = name.removeprefix("mindspore.").removeprefix("ms.")
    return tuple(quirk for quirk in by_name().values() if short in quirk.natives)


def spare_mends(machine: Machine) -> set[str]:
    """Those that correct nothing on this machine."""
    found = by_name().values() if machine else ()
    return {quirk.mend for quirk in found} - {quirk.mend for quirk in found if quirk.is_mended_on(machine)}
