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
from ..rules.templates.wrapping import wrap_lines
from .context import Context
from .passes import graph_mode, imports, scripts, training, whole_models
from .records import Converted, Source
from .text.parsing import is_valid, parse
from .traversal import Traversal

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


def _convert_program(sources: list[Source], index: ModuleIndex, jit: bool, words: frozenset[str]) -> list[Converted]:
    results, modules = [], []
    for source in sources:
        try:
            modules.append((source, ModuleInfo(source.path, source.text, parse(source.text))))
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
    program.release()
    return results


def _convert_file(context: Context, plan: training.Plan, graphs: graph_mode.Plan) -> Converted:
    source = context.source
    context.cuts.update(plan.cuts)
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
    """The text with its new long lines broken, if that parses. Raises if the text itself does not."""
    wrapped = wrap_lines(text, original_lines)
    if is_valid(wrapped):
        return wrapped
    ast.parse(text)
    return text


def _fault(source: Source, error: Exception) -> Converted:
    """A fault of ours must neither stop the other files nor leave one that seems to work."""
    message = f"the converter failed on this file ({type(error).__name__}: {error})"
    diagnostic = Diagnostic(CONVERTER_FAULT.code, source.path, 1, 1, message, CONVERTER_FAULT.remedy)
    kept = "".join(f"# {line}\n" for line in source.text.splitlines())
    return Converted(
        source.path,
        f'raise NotImplementedError("{CONVERTER_FAULT.code} this file was not converted")\n{kept}',
        [diagnostic],
        fault=error,
    )
