"""The `convert` job: read a project, rewrite it, write the port."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..analysis.machine import PORTABLE
from ..diagnostics import Diagnostic, Torch2msError
from ..probe.target_file import load as load_machine
from ..project import walk
from ..project.notebook import split_path
from ..report.outcomes.conversion import Conversion
from ..report.terminal import described
from . import additions, differences, swapped
from .draft import Draft, Progress, draft_port
from .kept_helpers import helpers_used
from .layout import Earlier
from .libraries.choice import CONTENTS, FOLDER, choose, lacking_in, named_earlier
from .libraries.planning import add_libraries
from .libraries.remedies import with_commands
from .manifest import Entry
from .notes import quirk_sections
from .port import Port
from .preview import port_diffs
from .sources import read_project
from .still_open import still_open
from .target import Target, data_names, outermost, settle


def convert(
    source: Path,
    output: Path | None,
    *,
    jit: bool = False,
    force: bool = False,
    data: Sequence[Path] = (),
    diff: bool = False,
    progress: Progress | None = None,
    libraries: Sequence[str] = (),
    torch_python: str | None = None,
    script: Sequence[str] | None = None,
    imported: Sequence[str] = (),
    target_file: Path | None = None,
    keep_mine: Sequence[Path] = (),
) -> Conversion:
    """Convert a folder, a file or a notebook. With no `output`, or with `diff` on a port, nothing is written.

    `migrate` gives its `script`, and the modules that the original `imported` when it ran.
    """
    target = settle(source, output)
    swapped.refuse_port_folder(source, target)
    if keep_mine and (force or not output):
        raise Torch2msError("--keep-mine keeps edits to a port, so it needs -o and does not go with --force")
    port = Port(target.port_root, target.source_root, force=force, keep_mine=keep_mine) if target.port_root else None
    is_preview = bool(diff and port and _has_port(port, target))
    machine = load_machine(target_file) if target_file else port.manifest.machine if port and not force else PORTABLE
    tree = _list_source(target, data_names(target, data), port)
    project = read_project(target.source_root, tree.files)
    swapped.refuse_port_files(source, target, project)
    edited = set(filter(port.is_edited, filter(_is_code, port.manifest.files))) if port and not force else set()
    home = port.manifest.support_home if port else None
    earlier = None if home is None else Earlier(home, bool(edited))
    kept = named_earlier(port.root / f"{home or ''}{CONTENTS}") if port and not force else []
    wanted = [name for name in map(str, (*libraries, *kept)) if name != "einops"]  # it needs no copy
    present = port.manifest.files if port and target.lone and not force else ()  # other files of the port use them
    choice = choose(project, wanted, torch_python, script or (), imported, present) if wanted else None
    outside = choice.declarations if choice else None
    lacking = lacking_in(project, outside, torch_python)
    draft = draft_port(
        project,
        target,
        earlier,
        jit=jit,
        diff=diff and not is_preview,
        progress=progress,
        outside=outside,
        lacking=lacking,
        machine=machine,
    )
    _refuse_if_no_code(source, draft)
    if choice and port:
        add_libraries(draft, choice, progress)
    options = [*["--jit"] * jit, *(word for folder in data for word in ("--data", folder))]
    options += ["--torch-python", torch_python] if torch_python else []
    options += ["--target", target_file] if target_file else []
    draft.diagnostics = with_commands(draft.diagnostics, source, output, options, libraries, script)
    staying = _staying(draft, port, edited)
    by_hand = helpers_used(port, edited, bool(target.lone)) if port else set()
    package = additions.add_support(draft, staying, by_hand, port)
    additions.add_packaging(draft, package, staying, port)
    uses_tape = additions.uses_tape(draft, package, staying)
    command = draft.scripts.launch_command(draft.layout, target, draft.diagnostics)
    if port:
        is_leftover = partial(_is_leftover, draft, port)
        gone = [name for name in port.manifest.files if name not in draft.files and is_leftover(name)]
        port.follow_renames(list(draft.files.values()), gone)
    diagnostics = sorted(tree.diagnostics + still_open(draft, port), key=_order)
    support = frozenset(name for file in draft.files.values() for name in file.support)
    known, mended = differences.known(draft.differences, machine), differences.mended(package, machine)
    additions.add_notes(draft, diagnostics, uses_tape, command, quirk_sections(known, mended))
    diffs = [diff for _, diff in sorted(draft.diffs.items())]
    if port:
        planned, manifest = list(draft.files.values()), port.manifest
        kept_names = manifest.weight_names if any(entry.lone for entry in staying) or edited else []
        manifest.machine, manifest.weight_names = machine, sorted({*draft.weight_names, *kept_names})
        steps = port.plan(planned, tree.links, is_leftover)
        diagnostics += port.notes(steps)
        if is_preview:
            diffs = port_diffs(port.root, steps)
        else:
            port.write(steps, tree.links, tree.empty_folders, is_leftover)
    return Conversion(
        source_root=target.source_root,
        port_root=target.port_root,
        changed=dict(sorted(draft.changed.items())),
        copied=sorted(
            name for name, file in draft.files.items() if not (file.data is not None or name in draft.library_files)
        ),
        linked=sorted(tree.links),
        generated=sorted(draft.generated),
        scripts=draft.scripts.ranked(),
        diagnostics=sorted(diagnostics, key=_order),
        apis=draft.apis,
        support=support,
        uses_tape=uses_tape,
        launch_command=command,
        diff="".join(text for text, _ in diffs),
        patch=b"".join(data for _, data in diffs),
        replaced=sorted(port.replaced) if port else [],
        removed=sorted(port.removed) if port else [],
        merged=sorted(port.merged) if port else [],
        restored=sorted(port.restored) if port else [],
        is_written=bool(port) and not is_preview,
        differences=known,
        mended=mended,
        libraries=draft.libraries,
        target=str(machine) if machine else "",
    )


def _list_source(target: Target, data: list[str], port: Port | None) -> walk.Tree:
    """What an earlier run linked stays linked, unless this one is forced."""
    root = target.source_root
    if target.lone:
        return walk.Tree(
            [target.lone], links={name: str((root / name).resolve()) for name in data if port and port.root != root}
        )
    if port and not port.force:
        linked = [name for name, path in port.manifest.links.items() if os.path.isabs(path) and (root / name).exists()]
        data = outermost([*data, *linked])
    return walk.scan(root, data)


def _refuse_if_no_code(source: Path, draft: Draft) -> None:
    """A job with nothing that could be converted has failed."""
    bad = [found for found in draft.diagnostics if found.code in ("TM201", "TM202", "TM203")]
    whole = [found for found in bad if split_path(found.path)[1] is None]
    if draft.target.lone and whole:
        raise Torch2msError("\n".join(described(replace(whole[0], path=str(source), remedy=""))))
    if not draft.project.documents and not bad:
        raise Torch2msError(f"{source}: holds no Python file or notebook")


def _staying(draft: Draft, port: Port | None, edited: set[str]) -> list[Entry]:
    """The files that earlier runs wrote and that this run leaves as they are. They still need their support."""
    if not port:
        return []
    return [
        entry
        for name, entry in port.manifest.files.items()
        if name in edited
        or (name not in draft.files and not _is_leftover(draft, port, name) and (port.root / name).exists())
    ]


def _is_leftover(draft: Draft, port: Port, name: str) -> bool:
    """Whether a file of an earlier run goes, given that this run does not write it."""
    if draft.target.lone:
        return name.startswith(("ms_support/", FOLDER)) or name == additions.notes_name(draft)
    return name not in port.manifest.files or not port.manifest.files[name].lone


def _has_port(port: Port, target: Target) -> bool:
    """An earlier run has written this port, and not only other lone files beside it."""
    entries = port.manifest.files
    if not entries:  # --force has set a damaged manifest aside
        return (port.root / walk.MANIFEST_NAME).is_file()
    if target.lone:
        return target.lone_in_port in entries
    return any(not entry.lone and not name.startswith("ms_support/") for name, entry in entries.items())


def _is_code(name: str) -> bool:
    return Path(name).suffix.lower() in ("", ".py", ".pyw", ".ipynb")


def _order(found: Diagnostic) -> tuple[str, int, int, int]:
    name, cell = split_path(found.path)
    return name, cell or 0, found.line, found.column
