"""A plain Python file."""

from __future__ import annotations

from dataclasses import dataclass

from ..diagnostics import Diagnostic
from .text import TextFile, unified_diff


@dataclass(frozen=True)
class Script:
    file: TextFile

    @property
    def text(self) -> str:
        return self.file.text

    def encode(self, text: str) -> bytes:
        return self.file.encode(text)

    def place(self, diagnostic: Diagnostic) -> Diagnostic:
        return diagnostic

    def diff(self, text: str, old_name: str, new_name: str) -> str:
        if self.file.line_end == "\r":  # To `diff` such a file would be one line.
            return unified_diff(self.text, text, old_name, new_name)
        return unified_diff(self.file.with_line_ends(self.text), self.file.with_line_ends(text), old_name, new_name)
