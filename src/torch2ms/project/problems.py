"""Diagnostics about files."""

from __future__ import annotations

import ast
import re
import sys
import warnings

from ..diagnostics import Code, Diagnostic, files

_PYTHON_2_HINTS = ("Missing parentheses", "leading zeros")
_PYTHON_2_LINE = re.compile(r"^\s*(?:(?:print|exec)\s+[^\s=(.]|raise\s+[\w.]+\s*,)|<>|`|\b\d+L\b|\b[uU][rR][\"']")
_ASYNC_NAME = re.compile(r"\b(async|await)\s*[=,).]|\.(async|await)\b")
#: Syntax that an older Python cannot parse: the release that brought it, its name, and a line that has it.
_NEWER = [
    ((3, 11), "`except*`", r"^\s*except\s*\*"),
    ((3, 11), "a star in a subscript or an annotation", r"\w\[(?:[^][]*,\s*)?\*\w|\*\w+:\s*\*"),
    ((3, 12), "the `type` statement", r"^\s*type\s+\w+\s*[=[]"),
    ((3, 12), "a list of type parameters", r"\b(?:def|class)\s+\w+\s*\["),
    ((3, 12), "an f-string with its own quotes, a backslash or a line break in braces",
     r"(?i)\b(?:fr?|rf)([\"'])(?:(?!\1).)*\{(?:(?!\1)[^{}])*(?:\1[^{}]*\}|\\|$)"),
    ((3, 13), "a default for a type parameter", r"\b(?:def|class|type)\s+\w+\s*\[[^]]*="),
    ((3, 14), "a template string", r"(?i)(?<![\w\"'\\%])(?:tr?|rt)[\"']"),
]  # fmt: skip
_NESTING_HINTS = ("too many nested", "too many levels", "too complex")


class BadFile(Exception):
    """A file that cannot be taken for code. The other files of the job are still done."""

    def __init__(self, code: Code, message: str, line: int = 1, column: int = 1, source_line: str = "") -> None:
        super().__init__(message)
        self.code, self.line, self.column, self.source_line = code, line, column, source_line

    def diagnostic(self, path: str) -> Diagnostic:
        return report(self.code, path, str(self), self.line, self.column, self.source_line)


def report(code: Code, path: str, message: str, line: int = 1, column: int = 1, source_line: str = "") -> Diagnostic:
    return Diagnostic(code.code, path, line, column, message, code.remedy, source_line, code.is_note)


def parse(text: str) -> ast.Module:
    """Raises BadFile."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise unparsable(error, text) from None


def unparsable(error: BaseException, text: str = "") -> BadFile:
    """What an error of Python's parser in `text` means to the file's owner."""
    if isinstance(error, ValueError):
        return BadFile(files.NOT_PYTHON_3, f"not valid Python 3: {error}")
    if not isinstance(error, SyntaxError):
        return BadFile(files.PAST_LIMIT, f"nested too deeply: {error}".rstrip(": "))
    line, column = max(error.lineno or 1, 1), max(error.offset or 1, 1)
    if any(hint in error.msg for hint in _NESTING_HINTS):
        return BadFile(files.PAST_LIMIT, f"nested too deeply: {error.msg}", line, column)
    source_line = "".join(text.split("\n")[line - 1 : line])
    return BadFile(files.NOT_PYTHON_3, _cause(error.msg, source_line[:1000]), line, column, source_line)


def _cause(message: str, line: str) -> str:
    running = "{}.{}".format(*sys.version_info)
    if found := _ASYNC_NAME.search(line):
        instead = "write `non_blocking=` for `async=`" if re.search(r"\basync\s*=", line) else "rename it"
        return f"`{found[1] or found[2]}` is a keyword since Python 3.7; {instead}"
    if "multiple exception types" in message:
        return f"Python 2's `except Error, name`, or Python 3.14's list without brackets: {message}"
    if any(hint in message for hint in _PYTHON_2_HINTS):
        return f"Python 2, not Python 3: {message}"
    for version, name, pattern in _NEWER:
        if sys.version_info < version and re.search(pattern, line):
            return f"{name} needs Python {version[0]}.{version[1]} or later, and torch2ms runs on {running}"
    if _PYTHON_2_LINE.search(line):
        return f"Python 2, not Python 3: {message}"
    return f"not valid Python {running}, on which torch2ms runs: {message}"
