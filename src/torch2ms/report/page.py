"""The report: one HTML page with no script and no outside file. Jinja escapes all text that goes into it."""

from __future__ import annotations

from collections.abc import Sequence

import jinja2

from .. import __version__
from ..diagnostics import Diagnostic
from ..diagnostics.files import IN_PORT
from ..project.documents import read_sources
from . import plots, wording
from .listing import Listing, excerpt, side_by_side
from .outcomes.conversion import Conversion
from .outcomes.verification import Lines, Verification
from .terminal import conflict_lines, counted

GENERATOR = '<meta name="generator" content="torch2ms'
_MOST_FILES = 60


def render(
    result: Verification | None,
    conversion: Conversion | None,
    left: Sequence[Diagnostic],
    reached: Sequence[Diagnostic] | None,
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    listings = _listings(result, conversion, left)
    return environment.get_template("page.html").render(
        version=__version__,
        result=result,
        conversion=conversion,
        left=left,
        reached=reached,
        counted=counted,
        conflict_lines=conflict_lines,
        wording=wording,
        excerpt=excerpt,
        frame=plots,
        errors=plots.error_plot(result.layers) if result else None,
        losses=plots.loss_plot(result.losses) if result and result.losses else None,
        listings=listings,
    )


def _listings(result: Verification | None, conversion: Conversion | None, left: Sequence[Diagnostic]) -> list[Listing]:
    theirs, ours = (dict(result.sources.get(side, {})) if result else {} for side in ("original", "port"))
    first = result.first if result else None
    blamed: tuple[list[Lines], list[Lines]] = [], []
    for found in left:
        blamed[found.code in IN_PORT].append(Lines(found.path, found.line, found.line))
    if first:
        blamed = [*blamed[0], *filter(None, [first.original])], [*blamed[1], *filter(None, [first.port])]
    names = [(first.original.path, first.port.path)] if first and first.original and first.port else []
    if conversion and conversion.port_root:
        names += sorted(conversion.changed.items(), key=lambda pair: pair[0] not in {found.path for found in left})
        theirs = read_sources(conversion.source_root, [name for name, _ in names[:_MOST_FILES]]) | theirs
        ours = read_sources(conversion.port_root, [name for _, name in names[:_MOST_FILES]]) | ours
    names += [(name, name) for name in theirs if name in ours]
    only_theirs = [name for name in theirs if all(name != pair[0] for pair in names)]
    only_ours = [name for name in ours if all(name != pair[1] for pair in names)]
    if len(only_theirs) == len(only_ours) == 1:
        names.append((only_theirs[0], only_ours[0]))
    else:
        names += [(name, "") for name in only_theirs] + [("", name) for name in only_ours]
    missed = result.coverage.missed if result and result.coverage else []
    return [
        side_by_side(pair, (theirs.get(pair[0], ""), ours.get(pair[1], "")), blamed, missed)
        for pair in list(dict.fromkeys(names))[:_MOST_FILES]
    ]
