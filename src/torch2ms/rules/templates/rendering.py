"""Write one call in MindSpore's form."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from ... import rules
from ...analysis.binding import NOT_CONSTANT, Argument, NeedsRuntime, literal, parse_signature
from ...analysis.syntax import nodes_in
from ..model import ALWAYS_IGNORED, NO_EFFECT, RUNTIME, SAME, Call, Form, Unsupported
from .compiling import ALL_ARGUMENTS, ATOMS, Hole, Template, compile_template, fill, optional_names, placeholder_names
from .precedence import binding_of

_PURE_METHODS = frozenset({"size", "dim", "len", "int", "numel"})


class Text(NamedTuple):
    """An expression, and whether it can be an operand without brackets."""

    code: str
    is_atom: bool = True

    @property
    def operand(self) -> str:
        return self.code if self.is_atom else f"({self.code})"

    def binding(self, needed: int) -> str:
        """The code, in brackets if it binds less tightly than its place needs."""
        return self.code if not needed or self.is_atom or binding_of(self.code) >= needed else f"({self.code})"


def is_atom(node: ast.AST) -> bool:
    return isinstance(node, ATOMS) or (isinstance(node, ast.Constant) and not isinstance(node.value, (int, float)))


def is_pure(node: ast.AST | None) -> bool:
    """Evaluating the expression twice is cheap and gives the same thing."""
    if node is None:
        return True
    for inner in nodes_in(node):
        if isinstance(inner, ast.Call):
            if (getattr(inner.func, "attr", None) or getattr(inner.func, "id", None)) not in _PURE_METHODS:
                return False
        elif isinstance(inner, (ast.NamedExpr, ast.Await, ast.Yield, ast.comprehension)):
            return False
    return True


@lru_cache(maxsize=4096)
def default_text(node: ast.expr, quote: str = '"') -> Text:
    """A default of PyTorch's signature, in MindSpore's terms."""
    code = ast.unparse(node)
    if code.startswith("torch."):
        rule = rules.find(code)
        return expression(rule.form) if rule and isinstance(rule.form, str) and not rule.signature else Text("None")
    return Text(code.replace("'", quote), is_atom(node))


def expression(template: str, quote: str = '"', /, **parts: Text | str) -> Text:
    """A template filled with texts, for the passes' own forms."""
    compiled = compile_template(template, (), quote if "'" in template or '"' in template else '"')
    given = [parts[hole.name] for hole in compiled.holes]
    texts = [text if isinstance(text, str) else text.binding(hole.binding) for hole, text in zip(compiled.holes, given)]
    if compiled.is_one_hole and isinstance(given[0], Text):
        return given[0]
    return Text(fill(compiled, texts), compiled.is_atom)


def choose(call: Call, form: Form | None = None) -> str:
    """The template or special form for this call. `form` stands in for the rule's own."""
    form = form or call.rule.form
    assert form is not None
    form = form if isinstance(form, str) else form(call)
    if form in (SAME, RUNTIME, NO_EFFECT) or "...)" in form:
        return form
    for name in placeholder_names(form):
        call.arguments[name].used = True
    return form


def unconsumed(call: Call, form: str) -> list[str]:
    """The arguments that the user gave and that the form would drop."""
    dropped = []
    for name, argument in call.arguments.items():
        if argument.used or not argument.given or name in ALWAYS_IGNORED or name in call.rule.ignores:
            continue
        signature = parse_signature(call.rule.signature or "self")
        takes_all = form in (SAME, RUNTIME, NO_EFFECT) or "...)" in form
        is_declared = name in signature.names or name in (signature.rest, signature.options)
        if (takes_all and (is_declared or form == NO_EFFECT)) or _is_default(argument, signature.defaults.get(name)):
            continue
        if not (name in ("out", "requires_grad") and argument.constant in (None, False)):
            dropped.append(name)
    return dropped


def _is_default(argument: Argument, default: ast.expr | None) -> bool:
    if default is None or argument.node is None or (constant := literal(argument.node)) is NOT_CONSTANT:
        return False
    return bool(constant == literal(default))


def require_consumed(call: Call, form: str) -> None:
    if dropped := unconsumed(call, form):
        raise Unsupported(f"the argument `{dropped[0]}` of {call.rule.api} has no equivalent here")


class Renderer:
    """Fills templates with the text of a call's arguments."""

    def __init__(self, text_of: Callable[[ast.expr], Text], quote: str = '"') -> None:
        self.text_of, self.quote = text_of, quote

    def compile(self, call: Call, form: str, has_arguments: bool = True) -> Template:
        absent = tuple([name for name in optional_names(form) if not call.arguments[name].given])
        if not has_arguments and "...)" in form:
            absent += (ALL_ARGUMENTS,)
        return compile_template(form, absent, self.quote if "'" in form or '"' in form else '"')

    def texts(self, call: Call, template: Template, all_arguments: str = "") -> list[str]:
        """The text for each hole. Raises NeedsRuntime if that would evaluate something twice."""
        holes = template.holes
        if template.repeats_a_name:
            counts = Counter(self._node(call, hole) for hole in holes if hole.name != ALL_ARGUMENTS)
            if not all(count == 1 or is_pure(node) for node, count in counts.items()):
                raise NeedsRuntime
        return [
            all_arguments if hole.name == ALL_ARGUMENTS else self.text(call, hole).binding(hole.binding)
            for hole in holes
        ]

    def _node(self, call: Call, hole: Hole) -> ast.AST | None:
        argument = call[hole.name]
        if hole.index is not None and _has_member(argument, hole.index):
            return (argument.members or [])[hole.index].node
        if argument.node is None:
            return ast.Tuple([member.node for member in argument.members or () if member.node])
        return argument.node

    def text(self, call: Call, hole: Hole) -> Text:
        argument = call.arguments[hole.name]
        if hole.index is not None:
            if _has_member(argument, hole.index):
                return self._whole((argument.members or [])[hole.index])
            return Text(f"{self._whole(argument).operand}[{hole.index}]")
        if hole.is_spread:
            if argument.members is None:
                return Text(f"*{self._whole(argument).operand}")
            return Text(", ".join(self._whole(member).code for member in argument.members))
        return self._whole(argument)

    def _whole(self, argument: Argument) -> Text:
        if argument.node is not None:
            return self.text_of(argument.node) if argument.given else default_text(argument.node, self.quote)
        members = argument.members or []
        if len(members) == 1 and not isinstance(members[0].node, ast.Starred):
            return self._whole(members[0])
        codes = [self._whole(member).code for member in members]
        return Text(f"({', '.join(codes)}{',' * (len(codes) == 1)})")


def _has_member(argument: Argument, index: int) -> bool:
    members = argument.members
    if members is None or any(isinstance(member.node, ast.Starred) for member in members):
        return False
    return -len(members) <= index < len(members)
