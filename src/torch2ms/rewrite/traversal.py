"""Walk one file's tree, children first, and hand each node to the pass that is concerned with it."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from ..analysis.apis import Target
from ..analysis.statements import package_alias
from ..analysis.syntax import CHILD_FIELDS
from ..analysis.values import NOTHING, Kind, Trait
from ..rules import is_torch
from .apply import (
    attributes,
    calls,
    converted_libraries,
    detaching,
    libraries,
    names,
    operators,
    quirks,
    reflection,
    strings,
    subscripts,
    type_hints,
)
from .context import Context
from .passes import augmented, classes, imports, loops, writes, writing_layers
from .passes.leftovers import clear_away
from .passes.leftovers.expressions import (
    assigns_itself,
    drop_self_assignments,
    simplify_choice,
    simplify_logic,
    simplify_negation,
    simplify_union,
)


class Traversal:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.values, self.cuts, self.path = context.module.values, context.cuts, context.path
        self.special_names = attributes.special_names()

    def visit(self, node: ast.AST) -> None:
        path = self.path
        path.append(node)
        _VISITORS.get(type(node), Traversal.children)(self, node)
        if node in self.cuts and isinstance(node, ast.expr):
            self.context.replace(node, self.context.make("ops.stop_gradient({x})", x=node))
        path.pop()

    def children(self, node: ast.AST) -> None:
        for name in CHILD_FIELDS[type(node)]:
            child = getattr(node, name)
            if type(child) is list:
                for member in child:
                    self.visit_one(member)
            elif child is not None:
                self.visit_one(child)

    def visit_one(self, node: ast.AST) -> None:
        """Most nodes are constants or plain variables, which no pass looks at."""
        kind = type(node)
        if kind is ast.Name:
            if self.values.get(node, NOTHING).traits & _IMPORTED or node in self.cuts:
                self.visit(node)
        elif kind is ast.Attribute:
            if not self._is_plain(node):  # type: ignore[arg-type]
                self.visit(node)
        elif kind not in _LEAVES and (kind is not ast.arg or node.annotation):  # type: ignore[attr-defined]
            self.visit(node)

    def _is_plain(self, node: ast.Attribute) -> bool:
        """`self.something`, where the name means nothing to PyTorch or MindSpore."""
        if type(node.value) is not ast.Name or node.attr in self.special_names:
            return False
        owner = self.values.get(node.value, NOTHING)
        return owner.target is not None and owner.kinds != Kind.DEFINITION and node not in self.cuts

    def _torch_name(self, node: ast.AST) -> str | None:
        value = self.values.get(node)
        if value is None or not value.traits & _IMPORTED:
            return None
        return value.api if value.api and is_torch(value.api) else None

    def name(self, node: ast.Name) -> None:
        statement = self.context.parent
        if isinstance(statement, ast.Delete):
            if all(map(self._torch_name, statement.targets)):
                self.context.removed.add(statement)
        elif api := self._torch_name(node):
            names.rewrite_name(self.context, node, api)

    def attribute(self, node: ast.Attribute) -> None:
        if type(node.ctx) is ast.Load and (api := self._torch_name(node)):
            names.rewrite_name(self.context, node, api)
            return
        self.visit_one(node.value)
        if node.attr == "modules" and converted_libraries.rewrite_loaded_modules(self.context, node):
            return
        if node.attr in ("__name__", "__qualname__") or (node.attr == "__module__" and self.context.program.is_library):
            reflection.rewrite_class_name(self.context, node)
        elif type(node.ctx) is ast.Load or isinstance(self.context.parent, ast.AugAssign):
            attributes.rewrite_attribute(self.context, node)

    def call(self, node: ast.Call) -> None:
        context = self.context
        target = context.module.targets.get(node)
        callee = NOTHING if target else context.value(node.func)
        function = callee.api or ""
        if function and reflection.rewrite_lookup(context, node, function):
            return
        if function and classes.calls_overridden_method(context, node, function) and not context.program.is_library:
            for part in (*node.args, *node.keywords):
                self.visit_one(part)
            classes.rewrite_overridden_call(context, node, function)
            return
        if target is None:
            self.visit_one(node.func)
        elif isinstance(node.func, ast.Attribute) and not self._torch_name(node.func):
            context.path.append(node.func)
            self.visit_one(node.func.value)
            context.path.pop()
        for argument in node.args:
            if type(argument) is not ast.Constant:
                self.visit_one(argument)
        for keyword in node.keywords:
            if type(keyword.value) is not ast.Constant:
                self.visit(keyword)
        switch = writing_layers.switch_of(context, node) if node in context.program.writers else None
        if target is not None:
            _call_of_pytorch(context, node, target)
        elif function == "typing.TypeVar":
            for bound in (*node.args[1:], *(keyword.value for keyword in node.keywords)):
                type_hints.rewrite_quoted(context, bound)
        elif function and callee.kinds != Kind.MODULE:  # the `api` of a layer is its class
            reflection.rewrite_builtin(context, node, function)
            libraries.rewrite_call(context, node, function)
            operators.meet_function(context, node, function)
            converted_libraries.rewrite_question(context, node, function)
        elif not function and isinstance(node.func, ast.Attribute):
            _call_of_another_method(context, node, node.func.attr)
        if switch is not None:
            writing_layers.let_it_write(context, node, switch)

    def assignment(self, node: ast.Assign | ast.AnnAssign) -> None:
        context = self.context
        targets: list[ast.expr] = node.targets if isinstance(node, ast.Assign) else [node.target]
        first = targets[0]
        if type(node) is ast.Assign and type(first) is ast.Name and len(targets) == 1:
            self._binding(node, first)
            return
        if node.value and isinstance(first, ast.Attribute) and (owner := self._torch_name(first.value)):
            self.visit(node.value)
            names.rewrite_patch(context, node, f"{owner}.{first.attr}", node.value)
            return
        self.children(node)
        is_rewritten = node.value in context.module.targets or isinstance(node.value, (ast.Tuple, ast.IfExp))
        if node.value and is_rewritten and len(targets) == 1 and assigns_itself(context, first, node.value):
            context.removed.add(node)
        elif type(node) is ast.Assign and type(first) is ast.Tuple:
            drop_self_assignments(context, node)
        elif type(node) is ast.AnnAssign:
            type_hints.rewrite_quoted(context, node.annotation)
        if node.value:
            attributes.rewrite_store(context, node, targets)

    def _binding(self, node: ast.Assign, name: ast.Name) -> None:
        """The commonest statement: `name = value`."""
        context = self.context
        if package_alias(context.program.catalogue, node, self.values):
            context.removed.add(node)
            return
        self.visit_one(node.value)
        is_rewritten = node.value in context.module.targets or type(node.value) is ast.IfExp
        if is_rewritten and assigns_itself(context, name, node.value):
            context.removed.add(node)

    def function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        context, outer = self.context, self.context.scope
        context.scope = context.program.scopes.get(node, outer)
        self.children(node)
        type_hints.rewrite_signature(context, node)
        context.scope = outer

    def comparison(self, node: ast.Compare) -> None:
        reported = len(self.context.diagnostics)
        self.children(node)
        if reflection.rewrite_class_comparison(self.context, node):
            del self.context.diagnostics[reported:]
        else:
            operators.rewrite_operator(self.context, node)


def _call_of_pytorch(context: Context, node: ast.Call, target: Target) -> None:
    quirks.at_call(context, node, target)
    if node in context.planned:
        context.apis[target.rule.api if target.rule else target.api] += 1
    elif writes.has_out(context, node, target):
        writes.rewrite_out(context, node, target)
    elif not detaching.drop_needless(context, node, target):
        rewrite = writes.rewrite_writing_call if writes.writes(context, node, target) else calls.rewrite_call
        rewrite(context, node, target)
        converted_libraries.follow_default_dtype(context, node, target)


def _call_of_another_method(context: Context, node: ast.Call, name: str) -> None:
    if name == "format":
        operators.rewrite_format_call(context, node)
    elif name in libraries.LOGGING_METHODS:
        libraries.rewrite_logging(context, node)
    elif name in ("set_format", "with_format"):
        libraries.rewrite_formatting(context, node)


def _subscript(context: Context, node: ast.Subscript) -> None:
    subscripts.rewrite_subscript(context, node)
    if context.value(node.value).api == "typing.Union":
        simplify_union(context, node)


def _binary(context: Context, node: ast.BinOp) -> None:
    operators.rewrite_operator(context, node)
    if (
        type(node.op) is ast.BitOr
        and not isinstance(context.parent, ast.BinOp)
        and not context.editor.is_covered(node.left)
    ):
        simplify_union(context, node)


def _unary(context: Context, node: ast.UnaryOp) -> None:
    operators.rewrite_inversion(context, node)
    simplify_negation(context, node)


def _after_children(rewrite: Callable[[Context, Any], None]) -> Callable[[Traversal, ast.AST], None]:
    def visit(traversal: Traversal, node: ast.AST) -> None:
        traversal.children(node)
        rewrite(traversal.context, node)

    return visit


_IMPORTED = Trait.IMPORTED
_LEAVES = frozenset({ast.Constant, str, int, bool, type(None)})
_VISITORS: dict[type, Callable[[Traversal, Any], None]] = {
    ast.Name: Traversal.name,
    ast.Attribute: Traversal.attribute,
    ast.Call: Traversal.call,
    **dict.fromkeys((ast.Expr, ast.keyword, ast.Return), lambda traversal, node: traversal.visit_one(node.value)),
    ast.Compare: Traversal.comparison,
    ast.BinOp: _after_children(_binary),
    ast.Subscript: _after_children(_subscript),
    ast.UnaryOp: _after_children(_unary),
    ast.BoolOp: _after_children(simplify_logic),
    ast.IfExp: _after_children(simplify_choice),
    ast.For: _after_children(loops.rewrite_loop),
    ast.Module: _after_children(lambda context, node: clear_away(context)),
    ast.FormattedValue: _after_children(operators.rewrite_formatted),
    ast.JoinedStr: lambda traversal, node: strings.visit_f_string(traversal.context, node, traversal.visit),
    ast.AugAssign: _after_children(augmented.rewrite_augmented),
    ast.Delete: _after_children(attributes.rewrite_deletion),
    ast.If: _after_children(lambda context, node: context.branches.append(node)),
    ast.ClassDef: _after_children(classes.rewrite_class),
    **dict.fromkeys((ast.Assign, ast.AnnAssign), Traversal.assignment),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda), Traversal.function),
    **dict.fromkeys(
        (ast.Import, ast.ImportFrom), lambda traversal, node: imports.rewrite_import(traversal.context, node)
    ),
}
