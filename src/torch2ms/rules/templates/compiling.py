"""Turn a rule's template into text with holes. See `rules.model` for the notation.

Names that the port must import are written between two NUL characters, which no Python source contains. `imports`
resolves them at the end, when it knows which names are free.
"""

from __future__ import annotations

import ast
import builtins
import re
from dataclasses import dataclass
from functools import cache, cached_property

from ...analysis.syntax import children_of, nodes_in
from .precedence import binding_needed

LIBRARIES = (
    "ms",
    "nn",
    "ops",
    "mint",
    "mnp",
    "initializer",
    "amp",
    "np",
    "math",
    "contextlib",
    "multiprocessing",
    "ms_support",
)
MARKED = re.compile("\0(\\w+)\0")
_PLACEHOLDER = re.compile(r"\{(\*?)(\w+)(?:\[(-?\d+)\])?(\??)\}")
_HOLE = re.compile("\1(\\d+)\1")
_GAP = re.compile("(, |(?<=[\\w\0])\\()((?:\\w+=)?[(\\[]?\1(\\d+)\1)")
_GLOBALS = frozenset({*LIBRARIES, *dir(builtins)})
ATOMS = (
    ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp,
    ast.SetComp, ast.GeneratorExp, ast.JoinedStr,
)  # fmt: skip
#: The name of the hole that `...` stands for.
ALL_ARGUMENTS = "_all"


def mark(name: str) -> str:
    return f"\0{name}\0"


def support(name: str) -> str:
    return f"\0ms_support\0.{name}"


@dataclass(frozen=True)
class Hole:
    name: str
    is_spread: bool
    index: int | None
    #: How tightly an expression must bind to stand here without brackets.
    binding: int


@dataclass(frozen=True)
class Template:
    #: The holes are numbers between two \x01. A number between two \x02 is the space before that hole's argument,
    #: and \x03 is where the list of those arguments closes.
    text: str
    holes: tuple[Hole, ...]
    is_atom: bool

    @cached_property
    def repeats_a_name(self) -> bool:
        return len({hole.name for hole in self.holes}) < len(self.holes)

    @cached_property
    def is_one_hole(self) -> bool:
        """Then it binds as loosely as what fills it."""
        return _HOLE.fullmatch(self.text) is not None

    @cached_property
    def on_one_line(self) -> str:
        """The text for `str.format`."""
        escaped = self.text.replace("{", "{{").replace("}", "}}")
        return _PART.sub(lambda match: f"{{{match[1]}}}" if match[1] else ", " * bool(match[2]), escaped)


@cache
def placeholder_names(template: str) -> tuple[str, ...]:
    return tuple(name for _, name, _, _ in _PLACEHOLDER.findall(template))


@cache
def optional_names(template: str) -> tuple[str, ...]:
    return tuple(name for star, name, _, optional in _PLACEHOLDER.findall(template) if optional or star)


@cache
def compile_template(template: str, absent: tuple[str, ...] = (), quote: str = '"') -> Template:
    """`absent` are the optional placeholders for which the user gave no argument."""
    template = re.sub(r"(?<=[( ])\.\.\.\)", f"{{*{ALL_ARGUMENTS}}})", template)
    found = _PLACEHOLDER.findall(template)
    numbers = iter(range(len(found)))
    tree = ast.parse(_PLACEHOLDER.sub(lambda _: f"_hole{next(numbers)}", template))
    gone = {f"_hole{n}" for n, (star, name, _, optional) in enumerate(found) if (optional or star) and name in absent}
    if gone:
        _drop_arguments(tree, gone)
    parents = {child: parent for parent in nodes_in(tree) for child in children_of(parent)}
    own = {node.arg for node in parents if isinstance(node, ast.arg)}
    holes: list[Hole] = []
    for node, parent in parents.items():
        if isinstance(node, ast.Name) and node.id.startswith("_hole"):
            star, name, index, _ = found[int(node.id[5:])]
            node.id = f"\1{len(holes)}\1"
            holes.append(Hole(name, bool(star), int(index) if index else None, binding_needed(parent, node)))
        elif isinstance(node, ast.Name) and node.id in _GLOBALS and node.id not in own:
            node.id = mark(node.id)
    root = tree.body[0].value if isinstance(tree.body[0], ast.Expr) else None
    text = ast.unparse(root if isinstance(root, ast.Constant) else tree)  # a lone string would count as a docstring
    is_atom = isinstance(root, (*ATOMS, ast.Tuple)) or (isinstance(root, ast.Constant) and type(root.value) is not int)
    return Template(_mark_gaps(text if '"' in text else text.replace("'", quote)), tuple(holes), is_atom)


def _drop_arguments(tree: ast.AST, gone: set[str]) -> None:
    def holds_one(node: ast.AST) -> bool:
        return any(isinstance(inner, ast.Name) and inner.id in gone for inner in nodes_in(node))

    for call in reversed([node for node in nodes_in(tree) if isinstance(node, ast.Call)]):
        call.keywords = [keyword for keyword in call.keywords if not holds_one(keyword)]
        while call.args and isinstance(last := call.args[-1], ast.Name) and last.id in gone:
            call.args.pop()


def _mark_gaps(text: str) -> str:
    text = _GAP.sub(lambda match: f"{match[1].rstrip()}\2{match[3]}\2{match[2]}", text)
    depth = 0
    first = text.find("\2")
    for index in range(first, len(text) if first >= 0 else 0):
        depth += (text[index] in "([") - (text[index] in ")]")
        if depth < 0:
            return f"{text[:index]}\3{text[index:]}"
    return text


def one_per_line(template: Template, gaps: dict[int, str], line_break: str) -> Template:
    """Put the arguments that the template adds on lines of their own, as the user's are."""
    text, depth, parts = template.text, 0, []
    start, end = text.find("\2"), text.find("\3")
    for piece in re.split("(, |,\2\\d+\2|[][()])", text[start:end]):
        depth += (piece in ("(", "[")) - (piece in (")", "]"))
        is_added = piece == ", " or (piece.startswith(",\2") and int(piece[2:-1]) not in gaps)
        parts.append(f",{line_break}" if is_added and depth == 0 else piece)
    return Template(text[:start] + "".join(parts) + text[end:], template.holes, template.is_atom)


_PART = re.compile("\1(\\d+)\1|(,?)\2(\\d+)\2|\3")


def fill(template: Template, texts: list[str], gaps: dict[int, str] | None = None, closing: str = "") -> str:
    """The text, with `gaps` (line breaks and comments) before the arguments of those holes."""

    if not gaps:
        return template.on_one_line.format(*texts)

    def part(match: re.Match[str]) -> str:
        if match[1]:
            return texts[int(match[1])]
        if match[3]:
            return match[2] + (gaps.get(int(match[3])) or " " * len(match[2]))
        return closing

    return _PART.sub(part, template.text)
