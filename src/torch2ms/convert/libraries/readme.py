"""The README of a port's `ms_libraries`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ... import quirks
from ..notes import LIMITS, block
from .converting import ConvertedFile
from .installed import Library

_LEAD = """# Converted libraries

torch2ms converted these copies from PyTorch to MindSpore. They are not the releases of their authors, so do not report
bugs in them to those authors. Each file that was changed says so at its top. Each library stays under its own licence,
which is in its `.dist-info` or `.licenses` folder here.

Importing `ms_support` makes Python find them. Only the parts that the project can reach are here; to add one, convert
again with `--with` and its dotted name."""
_LACKING = "These are installed beside the source and were not converted, so the libraries do without them:"
_GAPS = "These lines were not converted. Each raises an error if it runs. Line numbers refer to the original."
_DIFFERENCES = "For some values these lines give a different result in MindSpore, with no error."


def text(libraries: Iterable[Library], files: Mapping[str, ConvertedFile], lacking: list[str]) -> str:
    names = sorted(f"{library.name} {library.version}".strip() for library in libraries)
    parts = [_LEAD, block(names), *([f"{_LACKING} {', '.join(lacking)}."] if lacking else [])]
    met = sorted({name for converted in files.values() for name in converted.differences})
    for heading, lead, is_limit in (("Known differences", _DIFFERENCES, False), ("Limits on Ascend", LIMITS, True)):
        listed = [name for name in met if quirks.by_name()[name].is_limit == is_limit]
        parts += [f"## {heading}", lead] * bool(listed)
        for name in listed:
            places = {file: each.differences[name] for file, each in files.items() if name in each.differences}
            lines = [f"{file}: {', '.join(map(str, numbers))}" for file, numbers in places.items()]
            parts += [f"`{name}`: {quirks.by_name()[name].summary}", block(lines)]
    if gaps := [gap for converted in files.values() for gap in converted.gaps]:
        parts += ["## Gaps", _GAPS, block(gaps)]
    return "\n\n".join(parts) + "\n"
