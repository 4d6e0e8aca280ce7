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
    met = {pattern for part, pattern in _patterns() if part in api and fnmatchcase(api, pattern)}
    met.add(api)
    return tuple(quirk for quirk in by_name().values() if not met.isdisjoint(quirk.apis))


@cache
def _patterns() -> list[tuple[str, str]]:
    """The `apis` that have a wildcard, each after its longest plain part, which rules most names out."""
    found = ((_WILDCARD.split(api), api) for api in {api for quirk in by_name().values() for api in quirk.apis})
    return [(max(parts, key=len), api) for parts, api in found if len(parts) > 1]


@cache
def of_native(name: str) -> tuple[Quirk, ...]:
    """The quirks of a name of MindSpore's: `ops.relu`, `mindspore.nn.ReLU`, `Tensor.max`."""
    short = name.removeprefix("mindspore.").removeprefix("ms.")
    return tuple(quirk for quirk in by_name().values() if short in quirk.natives)


def spare_mends(machine: Machine) -> set[str]:
    """Those that correct nothing on this machine."""
    found = by_name().values() if machine else ()
    return {quirk.mend for quirk in found} - {quirk.mend for quirk in found if quirk.is_mended_on(machine)}
