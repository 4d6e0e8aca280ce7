"""Parse, analyse and rewrite the files of a project, one program at a time."""

from __future__ import annotations

import ast
import gc
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from ..analysis.grouping import ModuleIndex, programs
from ..analysis.inference import analyse
from ..analysis.program import ModuleInfo, Program
from ..diagnostics import Diagnostic
from ..diagnostics.conversion import CONVERTER_FAULT
from . import graph_mode, imports, scripts, training, whole_models
from .context import Context
from .records import Converted, Source
from .traversal import Traversal
from .wrapping import WIDTH, wrap_lines

#: The deepest syntax tree that is converted. A sum of 500 terms is 500 deep.
DEEPEST_TREE = 500
_STACK_FRAMES = 12_000


def convert_sources(sources: Sequence[Source], *, jit: bool = False, names: Iterable[str] = ()) -> Iterator[Converted]:
    """Convert every source. `names` are words of configuration files, which code may look up in PyTorch's packages."""
    by_path = {source.path: source for source in sources}
    index = ModuleIndex(by_path)
    words = frozenset(name.lower() for name in names)
    for paths in programs({path: source.text for path, source in by_path.items()}, index):
        with _room():
            results = _convert_program([by_path[path] for path in paths], index, jit, words)
        yield from results


@contextmanager
def _room() -> Iterator[None]:
    """Deep trees need a deep stack; and collecting garbage while trees grow only finds them alive again and again."""
    limit, collects = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _STACK_FRAMES))
    gc.disable()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the parser's remarks on the user's escape sequences
            yield
    finally:
        sys.setrecursionlimit(limit)
        if collects:
            gc.enable()


def _parse(text: str) -> ast.Module:
    try:
        tree = ast.parse(text)
    except (MemoryError, RecursionError) as error:
        raise RecursionError(f"nested more than {DEEPEST_TREE} deep") from error
    except ValueError as error:
        raise SyntaxError(str(error)) from error
    return tree


def _is_too_deep(tree: ast.Module, text: str) -> bool:
    """Only a statement with more characters than the limit can be deeper than it, and few are worth measuring."""
    level: list[ast.AST] = list(tree.body)
    for depth in range(DEEPEST_TREE):
        rest = DEEPEST_TREE - depth
        level = [
            child
            for node in level
            if getattr(node, "lineno", 0) != getattr(node, "end_lineno", 1)
            or node.end_col_offset - node.col_offset >= rest  # type: ignore[attr-defined]
            for child in ast.iter_child_nodes(node)
        ]
        if not level:
            return False
    return True


def _convert_program(sources: list[Source], index: ModuleIndex, jit: bool, words: frozenset[str]) -> list[Converted]:
    results, modules = [], []
    for source in sources:
        try:
            tree = _parse(source.text)
            if _is_too_deep(tree, source.text):
                raise RecursionError(f"nested more than {DEEPEST_TREE} deep")
            modules.append((source, ModuleInfo(source.path, source.text, tree)))
        except (SyntaxError, RecursionError) as error:
            results.append(Converted(source.path, source.text, error=error))
    program = Program([module for _, module in modules], index)
    contexts = [Context(source, module, program, jit) for source, module in modules]
    try:
        analyse(program)
        plan = training.plan(program)
        graphs = graph_mode.plan(program, plan.steps) if jit else graph_mode.Plan()
    except Exception as error:
        return results + [_fault(source, error) for source, _ in modules]
    for context in contexts:
        context.words = words
        try:
            results.append(_convert_file(context, plan, graphs))
        except Exception as error:
            results.append(_fault(context.source, error))
    return results


def _convert_file(context: Context, plan: training.Plan, graphs: graph_mode.Plan) -> Converted:
    source = context.source
    Traversal(context).visit(context.module.tree)
    graph_mode.rewrite(context, graphs)
    training.rewrite(context, plan)
    whole_models.add_layers(context)
    scripts.add_tuning(context)
    text, support = imports.finish(context)
    if text != source.text:
        text = _wrapped(text, set(context.editor.lines))
    diagnostics = sorted(dict.fromkeys(context.diagnostics), key=lambda found: (found.line, found.column))
    return Converted(source.path, text, diagnostics, support | context.support, context.apis, context.module.is_script)


def _wrapped(text: str, original_lines: set[str]) -> str:
    """The text with its new long lines broken, if that leaves the same program. Raises if the text does not parse."""
    tree = ast.parse(text)
    if all(len(line) <= WIDTH or line in original_lines for line in text.split("\n")):
        return text
    in_strings = {
        line
        for node in (ast.walk(tree) if '"""' in text or "'''" in text else ())
        if isinstance(node, ast.JoinedStr) and node.lineno != node.end_lineno
        for line in range(node.lineno, (node.end_lineno or 0) + 1)
    }
    wrapped = wrap_lines(text, original_lines, in_strings)
    try:
        compile(wrapped, "port", "exec", ast.PyCF_ONLY_AST)
    except SyntaxError:
        return text
    return wrapped


def _fault(source: Source, error: Exception) -> Converted:
    """A fault of ours must neither stop the other files nor leave one that seems to work."""
    if RAISE_FAULTS:
        raise error
    message = f"the converter failed on this file ({type(error).__name__}: {error})"
    diagnostic = Diagnostic(CONVERTER_FAULT.code, source.path, 1, 1, message, CONVERTER_FAULT.remedy)
    kept = "".join(f"# {line}\n" for line in source.text.splitlines())
    return Converted(
        source.path,
        f'raise NotImplementedError("{CONVERTER_FAULT.code} this file was not converted")\n{kept}',
        [diagnostic],
    )


#: Tests set this to see the traceback.
RAISE_FAULTS = False
