"""Give each import of a library that could be converted the command that does it."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...diagnostics import Diagnostic
from ...rules.libraries import conversion_remedy

_ADVICE = conversion_remedy("")


def with_commands(
    diagnostics: list[Diagnostic],
    source: Path,
    output: Path | None,
    options: Sequence[object],
    libraries: Sequence[str],
    script: Sequence[str] | None,
) -> list[Diagnostic]:
    """The command is the one that ran, with every library that the project cannot do without."""
    advised = [found for found in diagnostics if found.remedy.startswith(_ADVICE)]
    needed = [found.remedy.removeprefix(_ADVICE) for found in advised if not found.is_note]
    start = ["torch2ms", "convert" if script is None else "migrate", source, "-o", output or "OUT", *options]

    def remedy(found: Diagnostic) -> str:
        names = dict.fromkeys([*libraries, *needed, found.remedy.removeprefix(_ADVICE)])
        words = [*start, *(word for name in names for word in ("--with", name)), *(["--", *script] if script else [])]
        return f"Convert it with the project: {shlex.join(map(str, words))}"

    return [
        replace(found, remedy=remedy(found)) if found.remedy.startswith(_ADVICE) else found for found in diagnostics
    ]
