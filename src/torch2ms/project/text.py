"""Text files as people save them: any encoding, byte-order mark and line ends, kept on the way back."""

from __future__ import annotations

import codecs
import difflib
import os
import re
import tokenize
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
#: What a file that declares nothing may be in. GB18030 includes GBK, and any bytes are Latin-1.
_UNDECLARED = ["utf-8", "gb18030", "latin-1"]
#: Python skips stray bytes in a comment, but `ast` takes only true text. So each stands in the text as a hieroglyph.
_STRAY_BYTES = {0xDC00 + byte: 0x13000 + byte for byte in range(0x80, 0x100)}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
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
    has_stray_bytes: bool = False

    def encode(self, text: str) -> bytes:
        """New text for this file, saved the way that it was."""
        text = self.with_line_ends(text)
        if self.has_stray_bytes:
            text = text.translate({letter: byte for byte, letter in _STRAY_BYTES.items()})
        return self.mark + text.encode(self.encoding, "surrogateescape" if self.has_stray_bytes else "backslashreplace")

    def patch(self, data: bytes, old_name: str, new_name: str) -> bytes:
        """A diff to `data` in the file's own bytes, which `patch` and `git apply` need."""
        old, new = (content.decode("latin-1") for content in (self.encode(self.text), data))
        return unified_diff(old, new, *(os.fsencode(name).decode("latin-1") for name in (old_name, new_name))).encode(
            "latin-1"
        )

    def with_line_ends(self, text: str) -> str:
        if not self.mixed_ends:
            return text.replace("\n", self.line_end)
        *lines, rest = text.split("\n")
        ends = [self.line_end] * len(lines)
        for old, new, count in difflib.SequenceMatcher(None, self.text.split("\n")[:-1], lines).get_matching_blocks():
            ends[new : new + count] = self.mixed_ends[old : old + count]
        return "".join(line + end for line, end in zip(lines, ends)) + rest


def decode(data: bytes, *, is_python: bool = False) -> TextFile:
    """Raises UnicodeError if a byte-order mark or a coding line names an encoding that cannot be applied."""
    mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
    try:
        declared = _declared_encoding(data[len(mark) :]) if is_python else None
        encoding = _MARKS.get(mark) or declared or _guessed_encoding(data)
        escaped = data[len(mark) :].decode(encoding, "surrogateescape")
    except (SyntaxError, LookupError) as error:
        raise UnicodeError(str(error)) from None
    text = escaped.translate(_STRAY_BYTES) if not escaped.isascii() and _STRAY_BYTE.search(escaped) else escaped
    ends = _LINE_END.findall(text) if "\r" in text else ["\n"]
    counts = Counter(ends)
    return TextFile(
        _LINE_END.sub("\n", text) if "\r" in text else text,
        encoding,
        mark,
        line_end=counts.most_common(1)[0][0],
        mixed_ends=tuple(ends) if len(counts) > 1 else (),
        is_undeclared=encoding != "utf-8" and not declared,
        has_stray_bytes=text != escaped,
    )


def _guessed_encoding(data: bytes) -> str:
    with suppress(UnicodeDecodeError):
        data.decode("utf-8")
        return "utf-8"
    from bs4.dammit import UnicodeDammit  # slow to import, and seldom needed

    return str(UnicodeDammit(data + b"\n", _UNDECLARED).original_encoding)


def _declared_encoding(data: bytes) -> str | None:
    """What the coding line says, by Python's own reading of it, which knows `utf-8-unix`."""
    head = data[:4096].decode("ascii", "ignore").encode().splitlines(keepends=True)
    encoding, lines = tokenize.detect_encoding(iter(head).__next__)
    return encoding if lines and re.match(rb"\s*#.*coding[:=]", lines[-1]) else None


def unified_diff(old: str, new: str, old_name: str, new_name: str) -> str:
    """A patch as `diff -u` writes it."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    labels = [label + "\t" * (" " in label) for label in (f"a/{old_name}", f"b/{new_name}")]
    lines = difflib.unified_diff(before, after, labels[0], labels[1])
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
