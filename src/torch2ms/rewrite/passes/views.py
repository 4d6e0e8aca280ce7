"""Views that are written to, or whose base is.

MindSpore carries an item assignment from `x[i]` back to `x`, and no other write between a view and its base. Where
the code needs more, the view is made by `ms_support.view_of`, which remembers the elements that it stands for.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ...analysis import facts
from ...analysis.binding import literal
from ...analysis.frame import view_base, viewed
from ...analysis.liveness import end_of, is_observable, is_read_after, start_of
from ...analysis.values import NOTHING, Kind, Trait
from ...diagnostics.conversion import LOST_WRITE
from ...rules.templates.rendering import Text, is_pure
from ..apply.subscripts import is_awkward
from ..context import Context


def _is_indexing(context: Context, node: ast.expr, base: ast.expr) -> bool:
    """`node` is reached from `base` by MindSpore's own indexing alone."""
    while node is not base and isinstance(node, ast.Subscript) and not is_awkward(context, node):
        node = node.value
    return node is base


def _storage(context: Context, node: ast.expr) -> ast.expr:
    """The base of a view; but `p.data` is itself a base, since writes to it bypass autograd."""
    base = view_base(node, context.module.values)
    inner: ast.expr | None = node
    while inner is not None and inner is not base:
        target = context.module.targets.get(inner) if isinstance(inner, ast.Call) else None
        if (isinstance(inner, ast.Attribute) and inner.attr == "data") or (target and target.writes):
            return inner
        inner = viewed(inner)
    return base


def is_data(node: ast.expr) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "data"


def is_plain_item(context: Context, node: ast.expr) -> bool:
    """Assigning to `node` is a write that MindSpore carries out in full."""
    if not isinstance(node, ast.Subscript) or not context.value(node).has(Trait.VIEW) or not is_pure(node):
        return False
    base = _storage(context, node)
    is_tracked = isinstance(base, ast.Name) and (context.scope, base.id) in context.tracked
    is_tensor = context.value(node.value).kinds == Kind.TENSOR and not context.value(base).has(Trait.PARAMETER)
    is_special = is_tracked or is_data(base) or is_awkward(context, node) or context.value(node).has(Trait.PICKED)
    return is_tensor and _is_indexing(context, node, base) and not is_special


def _view_of(context: Context, node: ast.expr, base: ast.expr) -> Text:
    whole = context.text(node).code
    inner = Text(base.id) if isinstance(base, ast.Name) else context.texts.get(base) or context.text(base)
    if isinstance(base, ast.Name):
        variable, body = base.id, whole
    else:
        variable = next(name for name in ("base", "whole", "base_") if not re.search(rf"\b{name}\b", whole))
        body = whole.replace(inner.code, variable, 1)
    return context.make("ms_support.view_of({base}, {f})", base=inner, f=Text(f"lambda {variable}: {body}"))


def followed(context: Context, node: ast.expr) -> Text:
    """The text of a tensor that is about to be written to, such that the write reaches its base."""
    base = _storage(context, node)
    return context.text(node) if node is base else _view_of(context, node, base)


def rewrite_binding(context: Context, node: ast.Assign) -> None:
    """`flat = x.view(-1)`, where either is written to later."""
    value, scope = context.value(node.value), context.scope
    if not (value.item or value).has(Trait.VIEW) or not (value.item or value).may_be(Kind.TENSOR):
        return
    source = node.value
    if isinstance(source, ast.Tuple) or (base := view_base(source, context.module.values)) is source:
        return
    targets = [leaf for target in node.targets for leaf in getattr(target, "elts", [target])]
    if any(isinstance(leaf, ast.Attribute) for leaf in targets):
        _check_stored_view(context, node, base, targets)
    names = {leaf.id for leaf in targets if isinstance(leaf, ast.Name)}
    later = [(write, root) for write, root in scope.writes.items() if start_of(write) >= end_of(node)]
    written = any(root.id in names and _is_view(context, root) for _, root in later)
    is_seen = written and (is_observable(scope, source, source) or context.value(base).has(Trait.PARAMETER))
    base_name = base.id if isinstance(base, ast.Name) and base.id not in names else None
    goes_stale = any(
        root.id == base_name and any(is_read_after(scope, name, write) for name in names) for write, root in later
    )
    family = _family(context, names)
    if goes_stale or is_seen or (len(family) > len(names) + 1 and any(root.id in family for _, root in later)):
        context.replace(source, _view_of(context, source, base))
        context.tracked |= {(scope, name) for name in (*names, base_name) if name}


def rewrite_loop(context: Context, node: ast.For) -> None:
    """`for part in x.chunk(3)`, where the body writes to the part."""
    written = {root.id for root in context.scope.writes.values()}
    for name, source in _looped(context, node.target, node.iter) if written else ():
        item = context.value(source).item
        if name in written and item and item.has(Trait.VIEW):
            base = view_base(source, context.module.values)
            if base is not source and context.value(base).may_be(Kind.TENSOR):
                context.replace(source, _view_of(context, source, base))


def _looped(context: Context, target: ast.expr, source: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    """Each variable of a loop with what it runs over, seen through `zip` and `enumerate`."""
    if isinstance(target, ast.Name):
        yield target.id, source
    elif isinstance(target, ast.Tuple) and isinstance(source, ast.Call):
        skipped = {"builtins.zip": 0, "builtins.enumerate": 1}.get(context.value(source.func).api or "")
        for member, part in zip(target.elts[skipped:], source.args) if skipped is not None else ():
            yield from _looped(context, member, part)


def _family(context: Context, names: set[str]) -> set[str]:
    """The variables of this function that share memory with these, through any number of views."""
    family, size = set(names), 0
    while len(family) > size:
        size = len(family)
        for pair in context.scope.aliases:
            if family & set(pair):
                family |= set(pair)
    return family


def _is_view(context: Context, root: ast.Name) -> bool:
    value = context.value(root)
    return (value.item or value).has(Trait.VIEW)


def _check_stored_view(context: Context, node: ast.Assign, base: ast.expr, targets: list[ast.expr]) -> None:
    """A view kept in an attribute outlives what the analysis follows."""
    names = {leaf.attr for leaf in targets if isinstance(leaf, ast.Attribute)} - {"data"}
    if isinstance(base, ast.Attribute) and base.attr not in names and not _is_indexing(context, node.value, base):
        if names & context.program.attributes_written_in_place:
            failure = context.failure(
                node.value, LOST_WRITE, "this view is kept, and writes to it would not reach its base"
            )
            context.replace(node.value, context.make("{failure}({view})", failure=failure, view=node.value))


def _is_looped_part(context: Context, name: ast.Name) -> bool:
    pairs = (
        pair for node in context.path if isinstance(node, ast.For) for pair in _looped(context, node.target, node.iter)
    )
    return any(each == name.id and (context.value(source).item or NOTHING).has(Trait.VIEW) for each, source in pairs)


def rewrite_item_store(context: Context, target: ast.Subscript) -> None:
    """`view[i] = value`, where MindSpore would leave the base as it is."""
    whole = target.value
    if not context.value(whole).may_be(Kind.TENSOR):
        if context.value(whole).may_be(Kind.UNKNOWN) and context.module.targets and _may_have_no_rows(context, target):
            context.editor.replace(whole, context.make("ms_support.fitted({t})", t=whole).code)
        return
    base = _storage(context, whole)
    is_tracked = isinstance(base, ast.Name) and (
        (context.scope, base.id) in context.tracked
        or base.id in context.scope.given_views
        or _is_looped_part(context, base)
    )
    is_through_view = not _is_indexing(context, whole, base) and is_observable(context.scope, whole, target)
    is_special = is_data(base) or context.value(base).has(Trait.PARAMETER)
    is_copy = isinstance(whole, ast.Name) and context.value(whole).has(Trait.PICKED)
    if is_tracked or is_through_view or is_special or is_copy or is_awkward(context, target):
        context.editor.replace(whole, context.make("ms_support.writable({t})", t=followed(context, whole)).code)
    elif _may_have_no_rows(context, target) or _may_not_fit(context, context.statement):
        context.editor.replace(whole, context.make("ms_support.fitted({t})", t=whole).code)


def _may_have_no_rows(context: Context, target: ast.Subscript) -> bool:
    """MindSpore cannot write to the columns of such a tensor."""
    is_by_column = isinstance(target.slice, ast.Tuple) and _is_all(target.slice.elts[0])
    return is_by_column and (
        context.value(target.value).has(Trait.EMPTY) or facts.selects_rows(context.program).is_shown
    )


def _is_all(index: ast.expr) -> bool:
    return (isinstance(index, ast.Slice) and not index.lower and not index.upper) or literal(index) is ...


def _may_not_fit(context: Context, statement: ast.stmt) -> bool:
    """MindSpore assigns no NumPy scalar, and no tensor that has more axes than its place."""
    if not isinstance(statement, ast.Assign):
        return False
    node = statement.value
    value = context.value(node)
    if value.may_be(Kind.NUMPY):
        return True
    if not value.may_be(Kind.TENSOR | Kind.UNKNOWN) or value.has(Trait.SCALAR):
        return False
    seen, pending = set(), [node]
    while pending:
        for part in ast.walk(pending.pop()):
            if _makes_a_leading_one(context, part):
                return True
            if isinstance(part, ast.Name) and part.id not in seen:
                seen.add(part.id)
                pending += context.assigned_values(part.id)
    return False


def _makes_a_leading_one(context: Context, node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript):
        first = node.slice.elts[0] if isinstance(node.slice, ast.Tuple) and node.slice.elts else node.slice
        return literal(first) is None
    target = context.module.targets.get(node) if isinstance(node, ast.Call) else None
    if target is None or target.rule is None:
        return False
    assert isinstance(node, ast.Call)
    name, sizes = target.rule.name, [literal(argument) for argument in node.args]
    if name == "unsqueeze":
        return sizes[-1:] == [0]
    keeps_axes = any(keyword.arg == "keepdim" for keyword in node.keywords)
    return (
        keeps_axes
        or "ToTensor" in target.api
        or (name in ("view", "reshape", "zeros", "ones", "randn") and sizes[:1] == [1])
    )


def rewrite_arguments(context: Context, node: ast.Call) -> None:
    """A view passed to one of the project's functions that writes to it."""
    function, skipped = context.module.callees[node]
    for name, argument in zip(function.positional[skipped:], node.args):
        if name in function.written and context.value(argument).has(Trait.VIEW):
            base = view_base(argument, context.module.values)
            if base is not argument and is_observable(context.scope, argument, node):
                context.replace(argument, _view_of(context, argument, base))
