"""Diagnostics about files."""

from __future__ import annotations

import ast
import warnings

from ..diagnostics import Code, Diagnostic, files

_PYTHON_2_HINTS = ("Missing parentheses", "multiple exception types", "leading zeros")
_NESTING_HINTS = ("too many nested", "too many levels", "too complex")


class BadFile(Exception):
    """A file that cannot be taken for code. The other files of the job are still done."""

    def __init__(self, code: Code, message: str, line: int = 1, column: int = 1) -> None:
        super().__init__(message)
        self.code, self.line, self.column = code, line, column

    def diagnostic(self, path: str) -> Diagnostic:
        return report(self.code, path, str(self), self.line, self.column)


def report(code: Code, path: str, message: str, line: int = 1, column: int = 1, source_line: str = "") -> Diagnostic:
    return Diagnostic(code.code, path, line, column, message, code.remedy, source_line, code.is_note)


def parse(text: str) -> ast.Module:
    """Raises BadFile."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise unparsable(error) from None


def unparsable(error: BaseException) -> BadFile:
    """What an error of Python's parser means to the file's owner."""
    if isinstance(error, ValueError):
        return BadFile(files.NOT_PYTHON_3, f"not valid Python 3: {error}")
    if not isinstance(error, SyntaxError):
        return BadFile(files.PAST_LIMIT, f"nested too deeply: {error}".rstrip(": "))
    line, column = max(error.lineno or 1, 1), max(error.offset or 1, 1)
    if any(hint in error.msg for hint in _NESTING_HINTS):
        return BadFile(files.PAST_LIMIT, f"nested too deeply: {error.msg}", line, column)
    kind = "Python 2, not Python 3" if any(hint in error.msg for hint in _PYTHON_2_HINTS) else "not valid Python 3"
    return BadFile(files.NOT_PYTHON_3, f"{kind}: {error.msg}", line, column)
