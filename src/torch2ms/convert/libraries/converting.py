"""Convert the files of libraries, each on its own, so that they can share the cores and be remembered."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from ...analysis.machine import Machine
from ...analysis.outside import Declared
from ...project import workers
from ...project.documents import read_document
from ...project.problems import BadFile
from ...rewrite import Source, convert_library_file
from .cache import remembered
from .declarations import Declarations
from .records import RECORDS

_NOTICE = "# Changed by torch2ms, which converted this file of {name} from PyTorch to MindSpore.\n# {licence}\n"
_LICENCE = "The library's own licence applies: see README.md in ms_libraries."
#: Fewer files than this are not worth starting processes for.
_FEWEST_FOR_WORKERS = 40
_MOST_WORKERS = 8


@dataclass
class ConvertedFile:
    #: Empty if the file is taken as it is.
    text: str = ""
    support: list[str] = field(default_factory=list)
    #: The places that raise when they are reached.
    gaps: list[str] = field(default_factory=list)
    #: The lines that can meet each quirk which the port does not correct.
    differences: dict[str, list[int]] = field(default_factory=dict)
    #: What was asked about other files, with the answers. While those stay, so does this conversion.
    asked: list[list[Any]] = field(default_factory=list)


class _Questions:
    def __init__(self, declarations: Declarations) -> None:
        self.declarations = declarations
        self.asked: dict[tuple[str, str], Any] = {}

    def _ask(self, question: str, name: str) -> Any:
        if (question, name) not in self.asked:
            self.asked[question, name] = getattr(self.declarations, question)(name)
        return self.asked[question, name]

    def covers(self, name: str) -> bool:
        return self._ask("covers", name.partition(".")[0])

    def lacks(self, name: str) -> bool:
        return self._ask("lacks", name.partition(".")[0])

    def declared(self, name: str) -> Declared:
        return self._ask("declared", name)


def convert_modules(declarations: Declarations, modules: list[str], machine: Machine) -> Iterator[ConvertedFile]:
    most_workers = _MOST_WORKERS if len(modules) >= _FEWEST_FOR_WORKERS else 1
    return workers.in_order(partial(_converted, declarations, machine), modules, most_workers)


def _converted(declarations: Declarations, machine: Machine, module: str) -> ConvertedFile:
    library = declarations.libraries[module.partition(".")[0]]
    file = library.modules[module]
    try:
        text = read_document(library.path.parent / file).text
    except BadFile:
        return ConvertedFile()
    if library.is_helper and "torch" not in text and "importlib" not in text:
        return ConvertedFile()

    def convert() -> dict:
        questions = _Questions(declarations)
        source = Source(file, _with_new_bodies(module, text), package=declarations.package_of(module))
        done = convert_library_file(source, questions, machine)
        notice = _NOTICE.format(name=f"{library.name} {library.version}".strip(), licence=_LICENCE)
        return asdict(
            ConvertedFile(
                notice + done.text if done.text != text else "",
                sorted({*done.support, *re.findall(r"ms_support\.(\w+)", source.text)}),
                [str(found) for found in done.diagnostics if not found.is_note],
                {name: [found.line for found in places] for name, places in done.differences.items()},
                [[*question, answer] for question, answer in questions.asked.items()],
            )
        )

    def is_current(value: dict) -> bool:
        answers = ((getattr(declarations, question)(name), answer) for question, name, answer in value["asked"])
        return all((list(now) if isinstance(now, tuple) else now) == then for now, then in answers)

    return ConvertedFile(**remembered(f"file {file} {library.version} {machine!r}\n{text}", convert, is_current))


def _with_new_bodies(module: str, text: str) -> str:
    """The text, with the bodies that the library's record has for its functions. The lines keep their numbers."""
    record = RECORDS.get(module.partition(".")[0])
    bodies = (
        {name.rpartition(".")[2]: body for name, body in record.bodies.items() if name.rpartition(".")[0] == module}
        if record
        else {}
    )
    lines = text.split("\n")
    for node in ast.parse(text).body if bodies else ():
        if isinstance(node, ast.FunctionDef) and node.name in bodies:
            first = node.body[ast.get_docstring(node) is not None]
            new = textwrap.indent(bodies[node.name], " " * first.col_offset).split("\n")
            old = slice(first.lineno - 1, node.end_lineno)
            lines[old] = new + [""] * (len(lines[old]) - len(new))
    return "\n".join(lines)
