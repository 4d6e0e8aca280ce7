"""Make a notebook cell plain Python by masking IPython's own syntax, and put that back afterwards."""

from __future__ import annotations

import re
import textwrap
from dataclasses import dataclass, field

from .problems import BadFile, parse

#: Cell magics whose body runs as Python in the notebook's own namespace.
_PYTHON_BODY = re.compile(r"%%(?:time|timeit|capture|prun|debug)\b")
_TIMED = re.compile(r"%(?:time|timeit|prun)[ \t]+(?:-[nrp][ \t]*\d+[ \t]+|-[a-z][ \t]+)*(?=\S)")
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
    #: The lines of a cell magic, which must stay at the top.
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
        return self.header + text.replace("# torch2ms-header\n", "")

    def hide(self, text: str) -> int:
        self.hidden.append(text)
        return len(self.hidden) - 1


def mask(source: str) -> MaskedCell:
    """A cell that is not Python, or cannot be parsed, gives no text."""
    cell = MaskedCell()
    if magic := re.match(r"\s*(%%[^\n]*)\n?", source):
        if not _PYTHON_BODY.match(magic[1]):
            return MaskedCell(foreign=dict(enumerate(source.split("\n"), 1)))
        cell.header, source = magic[0], source[magic.end() :]
    if source.lstrip("\n").startswith((" ", "\t")):
        source = textwrap.dedent(source)
    cell.text = "# torch2ms-header\n" * cell.header.count("\n") + source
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
