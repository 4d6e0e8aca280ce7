"""What a port's owner is told about MindSpore's quirks."""

from __future__ import annotations

from collections.abc import Mapping

from .. import quirks
from ..analysis.machine import Machine
from ..bundle.index import public_names
from ..diagnostics import Diagnostic
from ..report.outcomes.conversion import KnownDifference


def known(found: Mapping[str, list[Diagnostic]], machine: Machine) -> list[KnownDifference]:
    differences = []
    for name, quirk in quirks.by_name().items():
        if name in found:
            summary = quirk.summary + " The port corrects this, but not in compiled code." * quirk.is_mended_on(machine)
            places = sorted((place.path, place.line) for place in found[name])
            differences.append(KnownDifference(name, summary, quirk.remedy, places))
    return differences


def mended(package: Mapping[str, str], machine: Machine) -> list[str]:
    """The quirks whose mends are in these files of `ms_support`. A helper may have brought one along."""
    names = {name for text in package.values() for name in public_names(text)}
    return [name for name, quirk in quirks.by_name().items() if quirk.mend in names and quirk.is_mended_on(machine)]
