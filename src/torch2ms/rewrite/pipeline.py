"""Parse, analyse and rewrite the files of a project, one program at a time."""

from __future__ import annotations

import ast
import gc
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from ..analysis.grouping import ModuleIndex, concerned, programs
from ..analysis.inference import analyse
from ..analysis.machine import PORTABLE, Machine
from ..analysis.outside import Outside
from ..analysis.program import ModuleInfo, Program
from ..bundle.package import CHECK, START
from ..diagnostics import Diagnostic
from ..diagnostics.conversion import CONVERTER_FAULT
from ..project import workers
from ..quirks import families as quirk_families
from ..quirks import spare_mends
from ..rules import CATALOGUE, families, is_torch
from ..rules.libraries import library_remedy
from ..rules.mint.layers import stored_names
from ..rules.templates.wrapping import wrap_lines
from .apply import indirect
from .context import Context
from .passes import graph_mode, imports, libraries, scripts, speed, training, whole_models
from .records import Converted, Source
from .text.parsing import is_valid_port, parse
from .traversal import Traversal

_STACK_FRAMES = 12_000
#: The characters of code that pay for a worker, which has to compile the templates for itself: about 15,000 lines.
_LEAST_SHARE = 600_000


def convert_sources(
    sources: Sequence[Source],
    *,
    jit: bool = False,
    names: Iterable[str] = (),
    outside: Outside | None = None,
    lacking: frozenset[str] = frozenset(),
    machine: Machine = PORTABLE,
) -> Iterator[Converted]:
    """Convert every source. `names` are words of configuration files, which code may look up in PyTorch's packages."""
    by_path = {source.path: source for source in sources}
    index = ModuleIndex(by_path)
    words = frozenset(name.lower() for name in names)
    machine = machine.without_mint() if jit else machine  # `probe` does not compile it
    groups = programs({path: source.text for path, source in by_path.items()}, index)
    pieces = [[by_path[path] for path in paths] for paths in groups]
    sizes = [sum(len(source.text) for source in piece) for piece in pieces]
    work = partial(_convert_apart, index, jit, words, outside, lacking, machine)
    families()  # imported once, for all forked workers
    quirk_families()
    for results in workers.in_order(work, pieces, _workers_for(sizes)):
        yield from results


def _workers_for(sizes: list[int]) -> int:
    """For programs of these sizes: one for the largest, which cannot be divided, and those that the rest pays for."""
    total, largest = sum(sizes), max(sizes, default=0)
    return 1 + (total - largest) // _LEAST_SHARE


def _convert_apart(
    index: ModuleIndex,
    jit: bool,
    words: frozenset[str],
    outside: Outside | None,
    lacking: frozenset[str],
    machine: Machine,
    sources: list[Source],
) -> list[Converted]:
    with _room():
        return _convert_program(sources, index, jit, words, outside, lacking, machine)


def convert_library_file(source: Source, outside: Outside, machine: Machine = PORTABLE) -> Converted:
    """Convert one file for any caller, knowing no more of the others than they declare."""
    return _convert_apart(ModuleIndex(()), False, frozenset(), outside, frozenset(), machine, [source])[0]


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


def _convert_program(
    sources: list[Source],
    index: ModuleIndex,
    jit: bool,
    words: frozenset[str],
    outside: Outside | None,
    lacking: frozenset[str],
    machine: Machine,
) -> list[Converted]:
    results, trees = [], {}
    for source in sources:
        try:
            trees[source.path] = source.text, parse(source.text)
        except (SyntaxError, RecursionError) as error:
            results.append(Converted(source.path, source.text, error=error))
    if sources[0].package is not None:
        involved = set(trees)
    else:
        on_libraries = concerned(trees, index, outside.covers) if outside else set()
        outside = outside if on_libraries else None
        involved = concerned(trees, index, partial(_is_built_on_pytorch, lacking)) | on_libraries
    parsed = [
        (source, ModuleInfo(source.path, trees[source.path][1], source.is_shipped, source.package))
        for source in sources
        if source.path in trees
    ]
    modules = [(source, module) for source, module in parsed if source.path in involved]
    results += [
        Converted(source.path, source.text, is_script=module.is_script)
        for source, module in parsed
        if source.path not in involved
    ]
    program = Program(CATALOGUE, [module for _, module in modules], index, outside, machine)
    try:
        analyse(program)
        plan = training.plan(program, {source.path: source.text for source in sources if source.is_notebook})
        graphs = (
            graph_mode.plan(program, plan.steps, plan.flow.scope_of if plan.flow else {}) if jit else graph_mode.Plan()
        )
    except Exception as error:
        return results + [_fault(source, error) for source, _ in modules]
    contexts = []
    for source, module in modules:
        try:
            context = Context(source, module, program, jit)
            context.words, context.lacking = words, lacking
            _rewrite(context, plan, graphs)
            contexts.append(context)
        except Exception as error:
            results.append(_fault(source, error))
    # A file that does not import PyTorch gets no import for a mend. Those that give it tensors bring the mend.
    brought = {mend for context in contexts if not context.module.imports_torch for mend in context.mends} - {START}
    for context in contexts:
        context.mends = (context.mends | brought) - spare_mends(machine)
        try:
            results.append(_finish(context))
        except Exception as error:
            results.append(_fault(context.source, error))
    program.release()
    return results


def _is_built_on_pytorch(lacking: frozenset[str], name: str) -> bool:
    return is_torch(name) or library_remedy(name) is not None or name.partition(".")[0] in lacking


def _rewrite(context: Context, plan: training.Plan, graphs: graph_mode.Plan) -> None:
    context.cuts.update(plan.cuts)
    context.compiled = graphs.compiled
    context.planned = {*plan.natives, *(clip for step in plan.steps for clip in step.clips)}
    Traversal(context).visit(context.module.tree)
    indirect.meet_quirks(context)
    graph_mode.rewrite(context, graphs)
    training.rewrite(context, plan)
    whole_models.add_layers(context)
    scripts.add_tuning(context)
    speed.add_speedups(context, bool(plan.steps))
    libraries.add_start(context)
    if context.program.machine and context.module.imports_torch:
        context.mends.add(CHECK)


def _finish(context: Context) -> Converted:
    source = context.source
    text, support = imports.finish(context)
    if text != source.text:
        text = _wrapped(text, context)
    diagnostics = sorted(dict.fromkeys(context.diagnostics), key=lambda found: (found.line, found.column))
    differences = {name: [lines[line] for line in sorted(lines)] for name, lines in context.differences.items()}
    support |= context.support
    names = stored_names(context.program) if context.program.machine else set()
    return Converted(
        source.path, text, diagnostics, support, context.apis, differences, context.module.is_script, names
    )


def _wrapped(text: str, context: Context) -> str:
    """The text with its new long lines broken, if that parses. Raises if the text itself does not."""
    wrapped = wrap_lines(text, set(context.editor.lines))
    if is_valid_port(wrapped, context.editor.lines, context.module.tree):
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
