"""Variables and imports that the source reads and the port does not."""

from __future__ import annotations

import ast
import re
import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable
from itertools import compress

from ....analysis.program import ModuleInfo
from ....analysis.syntax import COMMENT_OR_STRING, blocks_of, is_comment, statements_in
from ....analysis.values import DEVICE, Kind
from ....rules import is_torch
from ....rules.templates.import_order import from_import, origin_of
from ...context import Context
from .effects import has_no_effect
from .expressions import can_drop_pairs, drop_pairs, pairs_of

#: A name that is no attribute, keyword or plain target. `f"{name=}"` reads it.
_READ = re.compile(r"(?<![\w.])[^\W\d]\w*\b(?!\s*=(?![=}!:]|\s+\}))")
_ANNOTATION = re.compile(r"[:|][ \t]*(\w+)[ \t]*=")
_QUOTED_TYPE = re.compile(r"""["'](\w+\.\w+|[A-Z]\w*|[\w.]+\[.*\])["']""")
_SEE_VARIABLES = frozenset({"locals", "globals", "vars", "eval", "exec"})
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_Holder = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef


def _lost_reads(context: Context) -> dict[str, list[int]]:
    """The names that some edit has dropped, each with the places."""
    editor, lost = context.editor, defaultdict(list)
    imports = context.module.imports.items()
    own = context.module.bound | {_bound_by(alias) for alias, value in imports if not is_torch(value.api or "")}
    changes = [*editor.replacements(), *((editor.start(each), editor.end(each), "") for each in context.removed)]
    for start, end, text in changes:
        if (before := context.dropped_names.get((start, end, text))) is None:
            before = own.intersection(_READ.findall(editor.source, start, end))
            before.difference_update(_READ.findall(text) if before else ())
            context.dropped_names[start, end, text] = before
        for name in before:
            lost[name].append(start)
    return {name: sorted(places) for name, places in lost.items()}


def _uses(context: Context, names: Container[str]) -> list[ast.Name]:
    module = context.module
    return list(compress(module.nodes[ast.Name], map(names.__contains__, module.names))) if names else []


def _untouched_reads(context: Context, uses: list[ast.Name]) -> dict[str, list[int]]:
    """The places at which the port surely reads each name. This spares most searches of the text."""
    editor, found = context.editor, defaultdict(list)
    gone = {line for each in context.removed for line in range(each.lineno, (each.end_lineno or 0) + 1)}
    for use in uses:
        if type(use.ctx) is ast.Load and use.lineno not in gone and not editor.is_covered(use):
            found[use.id].append(editor.start(use))
    return {name: sorted(places) for name, places in found.items()}


def _any_within(places: list[int], start: int, end: int) -> bool:
    return bisect_left(places, start) < bisect_left(places, end)


class _Reads:
    """The names that some code may read. Few are asked for, so each is searched for by itself."""

    def __init__(self, code: str) -> None:
        self._code, self._known = code, dict.fromkeys(_ANNOTATION.findall(code), True)

    def __contains__(self, name: str) -> bool:
        if name not in self._known:
            at = self._code.find(name)
            while at >= 0 and not ((match := _READ.match(self._code, at)) and match[0] == name):
                at = self._code.find(name, at + 1)
            self._known[name] = at >= 0
        return self._known[name]

    def isdisjoint(self, names: Iterable[str]) -> bool:
        return not any(name in self for name in names)


def _reads(context: Context, holder: _Holder, targets: Iterable[ast.Name | ast.stmt] = ()) -> _Reads:
    """The names that the port's text of a function or file may read, outside of `targets`."""
    editor = context.editor
    start, end = (0, len(editor.source)) if isinstance(holder, ast.Module) else editor.span(holder)
    parts = []
    for left, right in sorted(editor.span(node) for node in (*context.removed, *targets)):
        if start <= left < end:
            parts.append(editor.between(start, left))
        start = max(start, right) if left < end else start
    text = " ".join([*parts, editor.between(start, max(start, end))])
    has_exports = "__all__" in context.module.bound and isinstance(holder, ast.Module)
    code = COMMENT_OR_STRING.sub(lambda match: _code_in(match, has_exports), text)
    return _Reads(code)


def _code_in(match: re.Match[str], has_exports: bool) -> str:
    """A string may hold code: the fields of an f-string, an annotation, or an entry of `__all__`."""
    is_code = not is_comment(match) and (has_exports or "{" in match[0] or _QUOTED_TYPE.fullmatch(match[0]))
    return f" {match[0]}" if is_code else " "


def _locate(tree: ast.Module, name: ast.Name) -> tuple[ast.AST, ast.stmt | None]:
    """The innermost function, class or file around a name, and the innermost statement."""
    holder: ast.AST = tree
    statement, blocks, position = None, [tree.body], (name.lineno, name.col_offset)
    while True:
        before = [block[at - 1] for block in blocks if (at := bisect_right(block, position, key=_start_of))]
        inner = max(before, key=_start_of, default=None)
        if inner is None or (inner.end_lineno or 0, inner.end_col_offset or 0) <= position:
            return holder, statement
        statement, blocks = inner, list(blocks_of(inner))
        holder = inner if isinstance(inner, (*_FUNCTIONS, ast.ClassDef)) else holder


def _start_of(statement: ast.stmt) -> tuple[int, int]:
    return statement.lineno, statement.col_offset


def drop_unused_variables(context: Context) -> bool:
    """As `device = x.device`, when all that read it were `.to(device)`. True if any was dropped."""
    editor, module, lost = context.editor, context.module, _lost_reads(context)
    stores: dict[_Holder, dict[ast.Name, ast.stmt]] = defaultdict(dict)
    uses = _uses(context, lost)
    stored = {name.id for name in uses if type(name.ctx) is ast.Store}
    kept = _untouched_reads(context, [name for name in uses if name.id in stored])
    for name in uses:
        if type(name.ctx) is ast.Store and not editor.is_covered(name):
            holder, statement = _locate(module.tree, name)
            if isinstance(holder, _FUNCTIONS):
                span = editor.span(holder)
                is_candidate = _any_within(lost[name.id], *span) and not _any_within(kept.get(name.id, []), *span)
            else:
                is_candidate = holder is module.tree and name.id not in kept and _is_a_scripts_device(context, name)
            if is_candidate and isinstance(statement, (ast.Assign, ast.AnnAssign)) and statement not in context.removed:
                stores[holder][name] = statement  # type: ignore[index]
    has_dropped = False
    for holder, found in stores.items():
        reads = _reads(context, holder, found)
        for name, statement in found.items() if reads.isdisjoint(_SEE_VARIABLES) else ():
            if name.id not in reads and (holder is not module.tree or _can_go(context, statement)):
                context.unread.add((holder, name.id))
                has_dropped |= _drop_store(context, name, statement, reads)
    return has_dropped


def _is_a_scripts_device(context: Context, name: ast.Name) -> bool:
    """Another file, or the user of a notebook, could read any other variable at the top of a file."""
    module, value = context.module, context.value(name)
    is_private = module.is_script and not (module.is_imported or module.is_shipped or context.source.is_notebook)
    return is_private and not context.program.is_open and (value.api == DEVICE.api or value.is_a(Kind.STR | Kind.BOOL))


def _can_go(context: Context, statement: ast.stmt) -> bool:
    value = getattr(statement, "value", None)
    return value is not None and has_no_effect(context, value)


def _drop_store(context: Context, name: ast.Name, statement: ast.stmt, reads: _Reads) -> bool:
    assert isinstance(statement, (ast.Assign, ast.AnnAssign))
    editor, value = context.editor, statement.value
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    partner = dict(pairs_of(statement)).get(name)
    if value is None or name.id.startswith("_"):
        return False
    if targets == [name] and has_no_effect(context, value):
        context.removed.add(statement)
    elif targets == [name] and isinstance(value, ast.Call) and editor.end(value) == editor.end(statement):
        is_a_call = editor.text(value).endswith(")")
        editor.replace_range(editor.start(statement), editor.start(value), "" if is_a_call else f"_{name.id} = ")
    elif partner is not None and has_no_effect(context, partner) and can_drop_pairs(context, statement):
        drop_pairs(context, statement, {name})
    elif (unused := "_" if "_" not in reads else f"_{name.id}") not in reads:
        editor.replace(name, unused)
        return False
    else:
        return False
    return True


def drop_unused_imports(context: Context) -> None:
    """As `import copy`, when each `copy.deepcopy` has become a helper."""
    module = context.module
    if context.program.is_library or module.path.endswith("__init__.py") or "_torch2ms_magic_" in context.source.text:
        return
    lost = _lost_reads(context)
    aliases = [
        each for each, value in module.imports.items() if _bound_by(each) in lost and not is_torch(value.api or "")
    ]
    kept = _untouched_reads(context, _uses(context, set(map(_bound_by, aliases))))
    if not (aliases := [alias for alias in aliases if _bound_by(alias) not in kept]):
        return
    statements = [
        node
        for node in dict.fromkeys(_locate(module.tree, alias)[1] for alias in aliases)  # type: ignore[arg-type]
        if isinstance(node, (ast.Import, ast.ImportFrom)) and node not in context.removed
        if not context.editor.is_edited(node) and not context.editor.is_covered(node)
    ]
    reads = _reads(context, module.tree, statements)
    for statement in statements if reads.isdisjoint(_SEE_VARIABLES - {"vars"}) else ():
        unused = [alias for alias in statement.names if alias in aliases and _bound_by(alias) not in reads]
        if unused:
            _drop_aliases(context, statement, unused)


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _drop_aliases(context: Context, statement: ast.Import | ast.ImportFrom, unused: list[ast.alias]) -> None:
    editor, kept = context.editor, [alias for alias in statement.names if alias not in unused]
    origins = [origin_of(statement)] if isinstance(statement, ast.ImportFrom) else [alias.name for alias in unused]
    is_inert = all(origin.partition(".")[0] in (*sys.stdlib_module_names, "numpy") for origin in origins)
    is_shared = any(_may_take(context.module, other, unused) for other in context.program.modules.values())
    if is_shared or not (is_inert or (kept and isinstance(statement, ast.ImportFrom))):
        if statement.lineno == statement.end_lineno and not editor.after(statement).strip():
            reason = "other files take it from here" if is_shared else "importing it may have effects"
            editor.replace(statement, f"{editor.text(statement)}  # noqa: F401 ({reason})")
    elif not kept:
        context.removed.add(statement)
    else:
        code = (
            from_import(origin_of(statement), kept)
            if isinstance(statement, ast.ImportFrom)
            else ast.unparse(ast.Import(kept))
        )
        context.keep_comments(statement, code, statement)
        editor.replace(statement, code.replace("\n", f"\n{editor.indentation(statement)}"))


def _may_take(module: ModuleInfo, other: ModuleInfo, aliases: list[ast.alias]) -> bool:
    """The other file may get one of these names through this one: by `*`, by name, or as an attribute."""
    if other is module or not module.is_imported:
        return False
    names = set(map(_bound_by, aliases))
    imports = [node for node in statements_in(other.tree) if isinstance(node, (ast.Import, ast.ImportFrom))]
    stem = module.path.removesuffix(".py").rpartition("/")[2]
    taken = {a.name for node in imports if (getattr(node, "module", "") or "").endswith(stem) for a in node.names}
    own = {_bound_by(alias) for node in imports for alias in node.names}
    has_star = "*" in own and any(node.id in names - own for node in other.nodes[ast.Name])
    is_attribute = any(
        node.attr in names and other.value(node.value).may_be(Kind.DEFINITION) for node in other.nodes[ast.Attribute]
    )
    return has_star or is_attribute or not names.isdisjoint(taken)
