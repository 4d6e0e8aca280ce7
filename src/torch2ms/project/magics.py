"""Make a notebook cell plain Python by masking IPython's own syntax, and put that back afterwards."""

from __future__ import annotations

import ast
import re
import textwrap
from dataclasses import dataclass, field

from ..diagnostics import conversion
from .problems import BadFile, parse

#: Cell magics whose body runs as Python in the notebook's own namespace.
_PYTHON_BODY = re.compile(r"%%(?:time|timeit|capture|prun|debug)\b")
#: A magic and its options, before a statement. On the line of a cell magic, that is run before the body.
_OPTIONS = r"[ \t]+(?:-[a-z]*[nrpvlsTDb][ \t]*[^\s-]\S*[ \t]+|--?[a-z][a-z-]*[ \t]+)*(?=[^\s-])"
_TIMED = re.compile(rf"%(?:time|timeit|prun){_OPTIONS}")
_SETUP = re.compile(rf"\s*%%(?:time|timeit|prun|debug){_OPTIONS}")
_SETUP_MARK = "# torch2ms-setup\n"
_MAGIC = re.compile(
    r"[%!?]|[\w.*\[\]]+\?\??\s*$"
    r"|(?:pip3?|conda|mamba|cd|ls|cat|cp|mv|rm|mkdir|env|run|matplotlib|load_ext)[ \t]+(?:[\w/~$\"']|\.[./]|-+\w)"
)
_CAPTURE = re.compile(r"[\w.,()\[\] \t]+=[ \t]*(?=[%!])")
_TOKEN = re.compile(
    r"""'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\"|'(?:\\.|[^\\'\n])*'|"(?:\\.|[^\\"\n])*"|"""
    r"""\#[^\n]*|\\\n|[()\[\]{}\n]""",
    re.DOTALL,
)
_RAW_LINE = re.compile(r"(?:\\\n|[^\n])*")
_TIMER_MARK = re.compile(r"^([ \t]*)(.*?)  # torch2ms-timer-(\d+)", re.MULTILINE)


@dataclass
class MaskedCell:
    """A cell as Python. `text` has the cell's lines at their own numbers."""

    text: str = ""
    #: The lines of a cell magic, which must stay at the top, without any statement that follows its options.
    header: str = ""
    hidden: list[str] = field(default_factory=list)
    #: The lines that are not Python, by number.
    foreign: dict[int, str] = field(default_factory=dict)
    problem: BadFile | None = None

    def restore(self, text: str) -> str:
        """The cell that `text`, a rewritten `self.text`, stands for."""
        text = _TIMER_MARK.sub(lambda match: match[1] + self.hidden[int(match[3])] + match[2], text)
        text = text.replace("\n# torch2ms-continued", "")
        text = re.sub(r"_torch2ms_magic_(\d+)_", lambda match: self.hidden[int(match[1])], text)
        setup, has_setup, body = text.replace("# torch2ms-header\n", "").rpartition(_SETUP_MARK)
        return self.header + (_on_one_line(setup) + "\n" if has_setup else "") + body

    def hide(self, text: str) -> int:
        self.hidden.append(text)
        return len(self.hidden) - 1


def _on_one_line(statements: str) -> str:
    """A rewrite may have added statements, or broken one."""
    if "\n" not in statements.strip():
        return statements.strip()
    line = "; ".join(map(ast.unparse, parse(statements).body))
    if "\n" in line:
        raise BadFile(conversion.CONVERTER_FAULT, "a magic's statement takes several lines, so the notebook is copied")
    return line


def mask(source: str) -> MaskedCell:
    """A cell that is not Python, or cannot be parsed, gives no text."""
    cell, setup = MaskedCell(), ""
    if magic := re.match(r"\s*(%%[^\n]*)\n?", source):
        if not _PYTHON_BODY.match(magic[1]):
            return MaskedCell(foreign=dict(enumerate(source.split("\n"), 1)))
        cell.header, source = magic[0], source[magic.end() :]
        options = _SETUP.match(cell.header)
        statement = cell.header[options.end() :] if options else ""
        if options and statement.endswith("\n") and not syntax_fault(statement):
            cell.header, setup = options[0], f"{statement[:-1]}  {_SETUP_MARK}"
        else:
            cell.foreign[magic[0].rstrip().count("\n") + 1] = magic[1]
    if source.lstrip("\n").startswith((" ", "\t")):
        source = textwrap.dedent(source)
    cell.text = "# torch2ms-header\n" * cell.header.count("\n") + setup + source
    if syntax_fault(cell.text):
        cell.text = _mask_lines(cell.text, cell)
        cell.problem = syntax_fault(cell.text)
    if cell.problem:
        cell.text = ""
    return cell


def _mask_lines(source: str, cell: MaskedCell) -> str:
    pieces, start, number = [], 0, 1
    while start < len(source):
        raw = _RAW_LINE.match(source, start)[0]  # type: ignore[index]
        body = raw.lstrip(" \t")
        indent = raw[: len(raw) - len(body)]
        timer, capture = _TIMED.match(body), _CAPTURE.match(body)
        if timer and "\n" not in body and not syntax_fault(body[timer.end() :]):
            masked = f"{indent}{body[timer.end() :]}  # torch2ms-timer-{cell.hide(timer[0])}"
        elif capture or _MAGIC.match(body):
            kept = capture[0] if capture else ""
            masked = f"{indent}{kept}_torch2ms_magic_{cell.hide(body[len(kept) :])}_"
            masked += "\n# torch2ms-continued" * body.count("\n")
            cell.foreign.update(enumerate(raw.split("\n"), number))
        else:
            masked = raw = source[start : _statement_end(source, start)]
        pieces.append(masked)
        start += len(raw) + 1
        number += raw.count("\n") + 1
    return "\n".join(pieces) + "\n" * source.endswith("\n")


def _statement_end(source: str, start: int) -> int:
    """Where the logical line that begins at `start` ends. Inside it, `%` and `!=` are operators."""
    depth = 0
    for token in _TOKEN.finditer(source, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "\n" and depth <= 0:
            return token.start()
    return len(source.removesuffix("\n"))


def syntax_fault(source: str) -> BadFile | None:
    try:
        parse(source)
    except BadFile as problem:
        return problem
    return None
