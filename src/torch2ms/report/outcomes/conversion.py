"""What `convert` tells its caller."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ...diagnostics import Diagnostic


@dataclass(frozen=True)
class KnownDifference:
    """A way in which MindSpore differs that the port does not correct."""

    name: str
    summary: str
    remedy: str
    #: The lines of the source that can meet it, as (path, line).
    places: list[tuple[str, int]]


@dataclass(frozen=True)
class Conversion:
    """The outcome of one `convert`. Names of files are relative to the roots, with forward slashes."""

    #: The folder that holds the source: SRC itself, or the folder of a lone file.
    source_root: Path
    #: The folder that holds the port. None if no output was named.
    port_root: Path | None
    #: Each file that the converter rewrote, and its name in the port.
    changed: dict[str, str] = field(default_factory=dict)
    #: Files that went into the port as they are.
    copied: list[str] = field(default_factory=list)
    #: Folders that the port links to.
    linked: list[str] = field(default_factory=list)
    #: Files that only the port has: `ms_support`, its requirements, its notes.
    generated: list[str] = field(default_factory=list)
    #: The files that are run rather than imported, the likeliest to be the main script first.
    scripts: list[str] = field(default_factory=list)
    #: In order of file and line, notes included.
    diagnostics: list[Diagnostic] = field(default_factory=list)
    #: How often each PyTorch API was converted.
    apis: Counter[str] = field(default_factory=Counter)
    #: The names that the port takes from `ms_support`.
    support: frozenset[str] = frozenset()
    #: The port uses MindSpore's private eager tape.
    uses_tape: bool = False
    #: The command that starts the port, if it is distributed.
    launch_command: str = ""
    #: A unified diff of the changed files, if it was asked for: from the port as it is or, with none yet, the source.
    diff: str = ""
    #: The same in the files' own bytes, so that it applies.
    patch: bytes = b""
    #: Files of the port whose edits or data were overwritten, and those that went because they left the source.
    replaced: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    #: These leave nothing to do, so they do not change the exit status.
    differences: list[KnownDifference] = field(default_factory=list)
    #: The defects of MindSpore that `ms_support` corrects when it is imported, by name.
    mended: list[str] = field(default_factory=list)
    #: The libraries of which the port has converted copies, with their versions.
    libraries: dict[str, str] = field(default_factory=dict)
    #: The machine that the port is for, in words. Empty for a portable port.
    target: str = ""
    #: Edited files of the port that took the changes of their new conversion, and missing ones that were written again.
    merged: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    #: False for a preview. The lists of files then say what a run would do.
    is_written: bool = True

    @property
    def left(self) -> list[Diagnostic]:
        """What is left for a person."""
        return [diagnostic for diagnostic in self.diagnostics if not diagnostic.is_note]
