"""What a lint is given, and what it gives back."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..diagnostics import Code, Diagnostic
from . import mindspore_api, target
from .modules import Module, Node
from .program import Program, Value, last_name, plain_arguments

#: A line, and a column in UTF-8 bytes, as `ast` counts them.
Place = tuple[int, int]

_NOT_TENSORS = frozenset(
    {"shape", "size", "rank", "numel", "dim", "item", "tolist", "asnumpy", "numpy", "is_tensor", "typeof", "dtype"}
)


@dataclass(frozen=True)
class Edit:
    start: Place
    end: Place
    text: str


@dataclass(frozen=True)
class Finding:
    code: Code
    #: Where it is reported; for an attribute, at the attribute's name.
    node: ast.AST
    message: str
    #: A repair that is safe to make unasked.
    fix: Edit | None = None
    #: In place of the code's own.
    remedy: str = ""


def start(node: Any) -> Place:
    return node.lineno, node.col_offset


def end(node: Any) -> Place:
    return node.end_lineno, node.end_col_offset


def name_start(node: ast.Attribute) -> Place:
    return end(node)[0], end(node)[1] - len(node.attr.encode())


def renamed(node: ast.Attribute, name: str) -> Edit:
    return Edit(name_start(node), end(node), name)


@dataclass(frozen=True)
class Use:
    """A call of a MindSpore API, directly, through `functools.partial` or as `super().__init__`."""

    api: str
    call: ast.Call
    positional: list[ast.expr]
    #: Arguments may be missing from sight: it has `*` or `**`, or is a partial call.
    is_open: bool
    #: The callee may be something else too.
    is_one_of_several: bool = False

    def __getitem__(self, name: str) -> ast.expr | None:
        given = dict(zip(mindspore_api.positional(self.api), self.positional))
        return next((keyword.value for keyword in self.call.keywords if keyword.arg == name), given.get(name))

    def with_keyword(self, text: str) -> Edit:
        """Add a keyword to a call that has one."""
        return Edit(end(self.call.keywords[-1]), end(self.call.keywords[-1]), f", {text}")


class Context:
    """One file, as part of its project."""

    def __init__(self, module: Module, program: Program) -> None:
        self.module, self.program = module, program
        self.parents = program.modules.parents
        self.lines = module.document.text.split("\n")

    @cached_property
    def is_mindspore(self) -> bool:
        """The file imports MindSpore, or a file that does, and is not PyTorch code."""
        if _imports(self.module, "mindspore"):
            return True
        return not _imports(self.module, "torch") and any(_imports(found, "mindspore") for found in self.module.imports)

    @cached_property
    def modules(self) -> set[Module]:
        """The files of every program that this one is a part of."""
        return self.program.modules.programs_with(self.module)

    def program_nodes(self, kind: type[Node]) -> list[Node]:
        return [node for module in self.modules for node in module.nodes(kind)]

    @cached_property
    def devices(self) -> set[str]:
        return target.devices(self.program, self.modules)

    @cached_property
    def mends(self) -> set[str]:
        return target.mends(self.modules)

    @cached_property
    def uses(self) -> list[Use]:
        return [use for call in self.module.nodes(ast.Call) for use in self.uses_of(call)]

    def uses_of(self, call: ast.Call) -> Iterator[Use]:
        callee, given = call.func, plain_arguments(call)
        is_open = len(given) < len(call.args) or any(keyword.arg is None for keyword in call.keywords)
        if given and ":functools.partial" in self.program.apis(callee):
            callee, given, is_open = given[0], given[1:], True
        elif _is_super_init(callee) and (owner := self.program.modules.enclosing(call, ast.ClassDef)) and owner.bases:
            callee = owner.bases[0]
        choices = [value for value in self.program.values(callee) if not isinstance(value, ast.Constant)]
        for api in self.program.apis(callee):
            if not api.startswith(":"):
                yield Use(api, call, given, is_open, len(choices) > 1)

    def method_calls(self, *names: str) -> Iterator[tuple[ast.Call, ast.Attribute]]:
        """Calls of these methods on anything that is not known to be a module or one of the project's objects."""
        for call in self.module.nodes(ast.Call):
            method = call.func
            if isinstance(method, ast.Attribute) and method.attr in names and not self.program.values(method):
                yield call, method

    def numbers(self, node: ast.expr) -> list[ast.Constant]:
        """The literal numbers that an expression may be."""
        found = [value for value in self.program.values(node) if isinstance(value, ast.Constant)]
        return [value for value in found if type(value.value) in (int, float)]

    def source(self, node: ast.AST) -> str:
        (first, left), (last, right) = start(node), end(node)
        lines = [line.encode() for line in self.lines[first - 1 : last]]
        lines[-1] = lines[-1][:right]
        return b"\n".join(lines)[left:].decode()

    def line_of(self, node: ast.AST) -> int:
        """As the user counts it: in a notebook, within the cell."""
        return self.module.document.place(Diagnostic("", "", start(node)[0], 1, "")).line

    def removal(self, statement: ast.stmt) -> Edit:
        """Remove a statement with its lines, or put `pass` where it has a line to share or a block to fill."""
        first, last = start(statement)[0], end(statement)[0]
        lines = "\n".join(self.lines[first - 1 : last])
        holder = self.parents[statement]
        is_needed = any(getattr(holder, block, None) == [statement] for block in ("body", "orelse", "finalbody"))
        if is_needed or lines.strip() != self.source(statement):
            return Edit(start(statement), end(statement), "pass")
        return Edit((first, 0), (last + 1, 0), "")

    def is_cell(self, owner: ast.ClassDef) -> bool:
        return any(map(mindspore_api.is_layer, self.program.outside_bases(owner)))

    def is_cell_instance(self, node: ast.AST) -> bool:
        made_by_layer = any(map(mindspore_api.is_layer, self.program.made_by(node)))
        return made_by_layer or any(map(self.is_cell, self.program.classes_of(node)))

    def is_tensor(self, node: ast.AST, depth: int = 8) -> bool:
        """There is evidence that the expression is a tensor."""
        return depth > 0 and any(self._is_tensor_value(value, depth - 1) for value in self.program.values(node))

    def _is_tensor_value(self, value: Value, depth: int) -> bool:
        if isinstance(value, ast.arg):
            listed = self.parents[value]
            is_input = getattr(self.parents[listed], "name", "") == "construct" and value in listed.args[1:2]  # type: ignore[attr-defined]
            return is_input or (value.annotation is not None and last_name(value.annotation) == "Tensor")
        if isinstance(value, ast.BinOp):
            return self.is_tensor(value.left, depth) or self.is_tensor(value.right, depth)
        if isinstance(value, ast.Subscript | ast.UnaryOp):
            return self.is_tensor(value.value if isinstance(value, ast.Subscript) else value.operand, depth)
        if isinstance(value, ast.Name):
            statement = self.program.modules.enclosing(value, ast.stmt)
            return isinstance(statement, ast.Assign | ast.AugAssign) and self.is_tensor(statement.value, depth)
        if not isinstance(value, ast.Call):
            return False
        callee = value.func
        if (
            isinstance(callee, ast.Attribute)
            and not self.program.values(callee)
            and self.is_tensor(callee.value, depth)
        ):
            return callee.attr not in _NOT_TENSORS
        functions = [
            api for api in self.program.apis(callee) if not mindspore_api.is_class(api) or api.startswith("ms.")
        ]
        operators = [api for api in self.program.made_by(callee) if api.startswith("ops.")]
        return self.is_cell_instance(callee) or any(map(_gives_tensor, functions + operators))


def _gives_tensor(api: str) -> bool:
    is_operation = api.startswith(("ops.", "mint.")) and api.partition(".")[2].lower() not in _NOT_TENSORS
    return is_operation or api in ("ms.Tensor", "ms.tensor", "ms.Parameter")


def _imports(module: Module, package: str) -> bool:
    return any(name.partition(".")[0] == package for _, name in module.imported())


def _is_super_init(callee: ast.expr) -> bool:
    is_init = isinstance(callee, ast.Attribute) and callee.attr == "__init__"
    return is_init and last_name(getattr(getattr(callee, "value", None), "func", callee)) == "super"
