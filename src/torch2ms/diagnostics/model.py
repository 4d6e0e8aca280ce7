"""The types that every command uses to tell a person something."""

from __future__ import annotations

from dataclasses import dataclass


class Torch2msError(Exception):
    """The job could not be done. The message names the file and the cause; the exit status is 2."""


@dataclass(frozen=True)
class Code:
    """A kind of diagnostic. Its `code` never changes meaning."""

    code: str
    title: str
    reason: str
    example: str = ""
    remedy: str = ""
    #: A note informs; it leaves nothing for a person to do, so it does not change the exit status.
    is_note: bool = False


@dataclass(frozen=True)
class Diagnostic:
    """One finding at one place. Lines and columns count from 1."""

    code: str
    path: str
    line: int
    column: int
    message: str
    remedy: str = ""
    source_line: str = ""
    is_note: bool = False

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}: {self.code} {self.message}"


@dataclass(frozen=True)
class Conflict(Diagnostic):
    """Lines of a port that both its owner and the new conversion have changed. Either side may have none."""

    port_lines: tuple[str, ...] = ()
    new_lines: tuple[str, ...] = ()
