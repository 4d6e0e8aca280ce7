"""Take PyTorch's imports out, and put in those that the port needs under names that are free."""

from __future__ import annotations

import ast
import re
import sys

from ...analysis.npu import is_of_npu
from ...analysis.values import UNKNOWN, Kind, Trait
from ...bundle.package import CHECK, START
from ...diagnostics.conversion import LIBRARY, OPTIONAL_LIBRARY
from ...rules import is_package, is_torch
from ...rules.libraries import conversion_remedy, library_remedy
from ...rules.templates.compiling import LIBRARIES, MARKED, mark
from ...rules.templates.libraries import MODULES, import_lines
from ...rules.templates.rendering import Text
from ..apply.names import as_value
from ..context import Context
from . import libraries
from .import_block import Import, SortedBlock, block_around, take_sorted
from .removal import remove_statements

#: Stands where the new imports go.
_PLACE = "\0\0\0"
#: Stands after the last import of the block that has that place.
_END_OF_BLOCK = "\0\4\0"
_STAYS_FIRST = "  # isort: skip"


def rewrite_import(context: Context, node: ast.Import | ast.ImportFrom) -> None:
    kept, bindings = [], []
    for alias in node.names:
        value = context.module.imports.get(alias)
        api = value.api if value and value.kinds == Kind.NAME and value.has(Trait.IMPORTED) else None
        name = alias.asname or alias.name.partition(".")[0]
        if api and is_torch(api) and not (context.program.is_library and is_of_npu(api)):
            if is_of_npu(api) and _goes_on_without(context, node):
                bindings.append(context.make("ms_support.require_ascend()").code)
            if context.program.is_library and (refusal := libraries.refused_import(context, node, alias, api)):
                bindings.append(refusal)
            elif name in context.module.ambiguous or libraries.is_exported(context, name, api):
                bindings.append(f"{name} = {as_value(context, alias, api, lazy=True).code}")
        elif isinstance(node, ast.Import) and not alias.asname and is_torch(alias.name) and not is_of_npu(alias.name):
            bindings.append(f"import {name}")  # as for `safetensors.torch`
        elif context.program.is_library and api and (bound := libraries.lacking_import(context, node, alias, api)):
            bindings.append(bound)
        elif api and (remedy := _remedy(context, api)):
            bindings += _library(context, node, alias, api, remedy)
        else:
            kept.append(alias)
    if len(kept) == len(node.names):
        return
    if bindings and _can_follow_the_block(context, node, bindings):
        _bind_after_the_block(context, node, bindings)
        bindings = []
    if bindings and _follows_a_raise(context, node):
        bindings = [binding for binding in bindings if not binding.startswith("raise ")]
    if kept:
        remainder = ast.Import(kept) if isinstance(node, ast.Import) else ast.ImportFrom(node.module, kept, node.level)
        bindings.insert(0, ast.unparse(remainder))
    if bindings:
        context.replace_statement(node, Text("; ".join(dict.fromkeys(bindings))))
    else:
        context.removed.add(node)


def _can_follow_the_block(context: Context, node: Import, bindings: list[str]) -> bool:
    """These assignments can stand below the imports around them, none of which binds the same names."""
    if context.parent is not context.module.tree or context.program.is_library:
        return False
    block = block_around(context, node)
    aliases = (alias for each in block[block.index(node) + 1 :] for alias in each.names)
    staying = (alias for alias in aliases if not _remedy(context, context.module.imports.get(alias, UNKNOWN).api or ""))
    later = {alias.asname or alias.name.partition(".")[0] for alias in staying}
    names = [re.match(r"(\w+) = ", binding) for binding in bindings]
    has_its_line = context.editor.starts_line(block[-1]) and not context.editor.after(block[-1]).lstrip().startswith(
        ";"
    )
    return has_its_line and all(name and name[1] not in later for name in names)


def _bind_after_the_block(context: Context, node: Import, bindings: list[str]) -> None:
    editor = context.editor
    place = editor.line_start((block_around(context, node)[-1].end_lineno or 0) + 1)
    earlier = editor.inserted_at(place)
    lines = [f"{line}\n" for line in dict.fromkeys(bindings) if f"\n{line}\n" not in earlier]
    editor.insert(place, "\n" * (not earlier) + "".join(lines))


def _follows_a_raise(context: Context, node: ast.stmt) -> bool:
    body = context.parent.body if isinstance(context.parent, ast.Try) else []
    earlier = body[: body.index(node)] if node in body else []
    return any(
        isinstance(each, Import) and re.match(r"raise |.*refuse_import", context.editor.text(each)) for each in earlier
    )


def _goes_on_without(context: Context, node: ast.stmt) -> bool:
    """The import is tried, and its failure does not end the program."""
    holder = context.parent
    if not (isinstance(holder, ast.Try) and node in holder.body and holder.handlers):
        return False
    last = holder.handlers[0].body[-1]
    called = context.value(last.value.func).api if isinstance(last, ast.Expr) and type(last.value) is ast.Call else None
    return not isinstance(last, ast.Raise) and called not in ("sys.exit", "builtins.exit", "builtins.quit")


def _remedy(context: Context, api: str) -> str | None:
    program = context.program
    if program.is_library or program.in_library(api):
        return None
    return library_remedy(api) or (conversion_remedy(api) if api.partition(".")[0] in context.lacking else None)


def _library(context: Context, node: ast.stmt, alias: ast.alias, api: str, remedy: str) -> list[str]:
    """A library built on PyTorch. Where the program can do without it, it does; else each use of it raises."""
    library = api.partition(".")[0]
    holder = context.parent
    if isinstance(holder, ast.Try) and node in holder.body and holder.handlers:
        context.report(alias, OPTIONAL_LIBRARY, f"{library} is built on PyTorch, so the port does without it", remedy)
        name, why = (
            alias.asname or alias.name.partition(".")[0],
            context.string(f"{LIBRARY.code} {library} is built on PyTorch"),
        )
        uses = {type(use.ctx) for use in context.module.nodes[ast.Name] if use.id == name}
        if uses == {ast.Load}:  # the name must still be bound somewhere, or it reads as a mistake
            return [f"{name} = {context.make('ms_support.refuse_import({why})', why=why).code}"]
        return [f"raise ImportError({why})"]
    if is_package(api) and alias.name != "*":
        return [_kernels(context, alias, library, remedy)]
    failure = context.failure(alias, LIBRARY, f"{library} is built on PyTorch", remedy, lazy=alias.name != "*")
    return [failure.code if alias.name == "*" else f"{alias.asname or alias.name.partition('.')[0]} = {failure.code}"]


def _kernels(context: Context, alias: ast.alias, library: str, remedy: str) -> str:
    """A package of which some members convert. Only the uses of the others are reported."""
    name, nodes = alias.asname or alias.name.partition(".")[0], context.module.nodes
    outer = {node.value: node for node in nodes[ast.Attribute]}
    for use in nodes[ast.Name]:
        if use.id == name and (api := context.value(use).api or "").partition(".")[0] == library:
            while use in outer and not is_torch(api):
                use = outer[use]
                api = f"{api}.{use.attr}"
            found = context.diagnostic(use, LIBRARY, f"{api} is built on PyTorch", remedy)
            if not is_torch(api) and found not in context.diagnostics:
                context.diagnostics.append(found)
    code, why = context.string(LIBRARY.code), context.string(f"{library} is built on PyTorch")
    return f"{name} = {context.make('ms_support.not_converted_on_use({code}, {why})', code=code, why=why).code}"


def _first_use(context: Context) -> int | None:
    """Where the port first needs one of its new imports. Mends count from PyTorch's own import."""
    names, first = context.module.imports.items(), context.editor.first_edit_with("\0")
    places: list[ast.alias] = []
    if START in context.mends:  # any package may import a converted library in its turn
        places = [alias for alias, value in names if (value.api or "").partition(".")[0] not in sys.stdlib_module_names]
    elif context.mends and not context.program.is_library:
        places = [alias for alias, value in names if is_torch(value.api or "")]
    return min([*map(context.editor.start, places), *([] if first is None else [first])], default=None)


def _place(context: Context) -> ast.stmt | None:
    """The top-level statement before which the imports go: PyTorch's first import, unless a use comes earlier."""
    editor, body = context.editor, context.module.tree.body
    first_use = _first_use(context)
    if first_use is None:
        return None
    after_imports = None
    for index, statement in enumerate(body):
        is_import = isinstance(statement, (ast.Import, ast.ImportFrom))
        if is_import and (statement in context.removed or editor.is_edited(statement)):
            return statement
        if is_import and editor.end(statement) >= first_use and START in context.mends:
            return statement
        if not is_import and not (index == 0 and ast.get_docstring(context.module.tree, False) is not None):
            after_imports = after_imports or statement
        if editor.end(statement) >= first_use:
            break
    return after_imports or body[-1]


def _alias(context: Context, name: str) -> str:
    bound = context.module.bound
    if name not in bound:
        return name
    if name not in LIBRARIES:
        return f"builtins.{name}"
    candidates = [MODULES.get(name, f"ms_{name}").replace(".", "_"), *(name + "_" * count for count in range(1, 9))]
    return next(candidate for candidate in candidates if candidate not in bound)


def _is_imported_before(context: Context, place: ast.stmt, line: str) -> bool:
    """The file already has this import, at the top and before the first use."""
    first_use = context.editor.first_edit_with("\0") or 0
    imports = [statement for statement in context.module.tree.body if isinstance(statement, ast.Import)]
    earlier = [statement for statement in imports if context.editor.end(statement) <= first_use]
    return any(f"import {ast.unparse(alias)}" == line for statement in earlier for alias in statement.names)


def _support_import(context: Context, is_used: bool) -> str:
    alias = _alias(context, "ms_support")
    ending = "" if alias == "ms_support" else f" as {alias}"
    job = "finds the converted libraries" if context.program.is_open else "corrects MindSpore"
    job = "checks the machine" if context.mends == {CHECK} else job
    ending += "" if is_used else f"  # noqa: F401 (it {job}; see the port's notes)"
    statement = context.source.support_import + ending
    if not context.source.needs_fallback(context.module.is_script):
        return statement
    return f"try:\n    {statement}\nexcept ImportError:  # Started outside the package.\n    import ms_support{ending}"


def _mark_place(context: Context, place: ast.stmt) -> SortedBlock | None:
    """Mark where the new imports go. Gives what `take_sorted` does, unless they join a block that has no order."""
    editor, body = context.editor, context.module.tree.body
    previous = body[body.index(place) - 1] if place is not body[0] else None
    neighbour = place if isinstance(place, Import) else previous
    if isinstance(neighbour, Import):
        block = block_around(context, neighbour)
        if taken := take_sorted(context, block, _PLACE):
            return taken
        if context.source.needs_fallback(context.module.is_script):
            editor.insert_first(editor.line_start((block[-1].end_lineno or 0) + 1), _END_OF_BLOCK)
    first = min([place.lineno, *(node.lineno for node in getattr(place, "decorator_list", ()))])
    line = first if isinstance(place, Import) or previous is None else (previous.end_lineno or 0) + 1
    editor.insert_first(editor.line_start(min(line, first)), _PLACE)
    return None if isinstance(neighbour, Import) else SortedBlock()


def _new_imports(context: Context, place: ast.stmt, text: str) -> tuple[dict[str, str], list[str]]:
    """The alias of each marked name, and the statements that bind them, but for `ms_support`."""
    aliases = {name: _alias(context, name) for name in MARKED.findall(text)}
    needed = aliases | ({"builtins": "builtins"} if any("." in alias for alias in aliases.values()) else {})
    return aliases, [line for line in import_lines(needed) if not _is_imported_before(context, place, line)]


def _set_off(text: str) -> str:
    """What follows the imports, after the blank lines that a formatter would put there."""
    rest = text.lstrip("\n")
    if not rest or rest.startswith("# torch2ms-"):
        return text
    return "\n" * (2 if re.match(r"(#.*\n)*(@|def |class |async def )", rest) else 1) + rest


def finish(context: Context) -> tuple[str, set[str]]:
    """The port's text, and the names of `ms_support` that it uses."""
    place = _place(context)
    taken = None if place is None else _mark_place(context, place)
    if context.removed:
        remove_statements(context, context.module.tree.body)
    before, _, after = context.editor.result().partition(_PLACE)
    if place is None:
        return before, context.mends if context.program.is_library else set()
    aliases, lines = _new_imports(context, place, before + after)
    used = set(re.findall(f"{mark('ms_support')}\\.(\\w+)", before + after))
    brings_mends = used or context.module.imports_torch or context.program.is_library or START in context.mends
    mends = context.mends if brings_mends else set()
    support = _support_import(context, bool(used)) if used or (mends and not context.program.is_library) else ""
    # Without START, any place among the imports will do. With it, the libraries' imports must come later.
    is_first, is_tried = START in context.mends, support.startswith("try:")
    ending = f"\n{support}\n" if is_tried and not is_first else ""
    if taken is None:
        block = "".join(f"{line}\n" for line in (*lines, support * (not ending)) if line)
    else:
        start = ""
        if is_first and support:
            start = taken.take_future()
            start += "\n" * bool(start) + support + _STAYS_FIRST * (not is_tried) + "\n\n"
        elif support and not is_tried:
            lines.append(support)
        block = (start + taken.text(context, lines) + ending).strip("\n")
        block += "\n" * bool(block)
        if block and (not isinstance(place, Import) or (taken.is_spaced and after.startswith("\n"))):
            after = _set_off(after)
    text = (before + block + after).replace(_END_OF_BLOCK, ending)
    return MARKED.sub(lambda match: aliases[match[1]], text), used | mends
