"""Text files as people save them: any encoding, byte-order mark and line ends, kept on the way back."""

from __future__ import annotations

import codecs
import difflib
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_CODING_LINE = re.compile(rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)")
_LINE_END = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class TextFile:
    #: Its lines end in LF.
    text: str
    encoding: str = "utf-8"
    mark: bytes = b""
    #: The commonest line end and, only where they are mixed, that of each line.
    line_end: str = "\n"
    mixed_ends: tuple[str, ...] = ()
    #: The file is not UTF-8, and no coding line says so.
    is_undeclared: bool = False

    def encode(self, text: str) -> bytes:
        """New text for this file, saved the way that it was."""
        return self.mark + self.with_line_ends(text).encode(self.encoding, "backslashreplace")

    def with_line_ends(self, text: str) -> str:
        if not self.mixed_ends:
            return text.replace("\n", self.line_end)
        *lines, rest = text.split("\n")
        ends = [self.line_end] * len(lines)
        for old, new, count in difflib.SequenceMatcher(None, self.text.split("\n")[:-1], lines).get_matching_blocks():
            ends[new : new + count] = self.mixed_ends[old : old + count]
        return "".join(line + end for line, end in zip(lines, ends)) + rest


def read_python(path: Path) -> TextFile:
    return decode(path.read_bytes(), is_python=True)


def decode(data: bytes, *, is_python: bool = False) -> TextFile:
    """Raises UnicodeError if the bytes are not what a byte-order mark or a coding line says."""
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    declared = _CODING_LINE.match(data) if is_python else None
    if mark:
        encoding = _MARKS[mark]
    elif declared:
        encoding = declared[1].decode()
    else:
        encoding = next(guess for guess in ("utf-8", "gb18030", "latin-1") if _survives(data, guess))
    try:
        text = data[len(mark) :].decode(encoding)
    except LookupError:
        raise UnicodeError(f"unknown encoding {encoding}") from None
    is_undeclared = encoding != "utf-8" and not declared
    if "\r" not in text:
        return TextFile(text, encoding, mark, is_undeclared=is_undeclared)
    ends = _LINE_END.findall(text)
    counts = Counter(ends)
    mixed = tuple(ends) if len(counts) > 1 else ()
    return TextFile(_LINE_END.sub("\n", text), encoding, mark, counts.most_common(1)[0][0], mixed, is_undeclared)


def _survives(data: bytes, encoding: str) -> bool:
    try:
        return data.decode(encoding).encode(encoding) == data
    except UnicodeError:
        return False


def unified_diff(old: str, new: str, old_name: str, new_name: str) -> str:
    """A patch as `diff -u` writes it."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    labels = [label + "\t" * (" " in label) for label in (f"a/{old_name}", f"b/{new_name}")]
    lines = difflib.unified_diff(before, after, labels[0], labels[1])
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
