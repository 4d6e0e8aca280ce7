"""Settle what `convert` reads and where it writes, and refuse what would harm the source."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..diagnostics import Torch2msError
from ..project.documents import is_code


@dataclass(frozen=True)
class Target:
    source_root: Path
    port_root: Path | None
    #: For a lone file: its name, and its name in the port.
    lone: str = ""
    lone_in_port: str = ""

    def port_name(self, name: str) -> str:
        return self.lone_in_port or name


def settle(source: Path, output: Path | None) -> Target:
    if not source.exists():
        raise Torch2msError(f"{source}: no such file or folder")
    if source.is_dir():
        return _settle_folder(source, output)
    if not source.is_file() or not is_code(source):
        hint = "; `torch2ms weights` moves checkpoints" * (source.suffix in (".pth", ".pt", ".bin", ".safetensors"))
        raise Torch2msError(f"{source}: not a folder, a Python file or a notebook{hint}")
    root = source.parent.resolve()
    if output is None:
        return Target(root, None, source.name, source.name)
    if output.is_dir() or (output.suffix.lower() not in (".py", ".pyw", ".ipynb") and not output.exists()):
        output = output / source.name
    if (output.suffix.lower() == ".ipynb") != (source.suffix.lower() == ".ipynb"):
        raise Torch2msError(f"{output}: a notebook's port is a notebook, and a Python file's is a Python file")
    if output.exists() and output.samefile(source):
        raise Torch2msError(f"{output}: this is the source, which is never written to; name another output")
    return Target(root, _folder(output.parent), source.name, output.name)


def _settle_folder(source: Path, output: Path | None) -> Target:
    root = source.resolve()
    if output is None:
        return Target(root, None)
    port = _folder(output)
    if _is_within(port, root) or _is_within(root, port):
        relation = "is" if port == root else "lies inside" if _is_within(port, root) else "holds"
        beside = shlex.quote(os.path.relpath(root.parent / f"{root.name}-mindspore"))
        raise Torch2msError(
            f"{output}: {relation} the source, which is never written to; name a folder such as {beside}"
        )
    return Target(root, port)


def data_names(target: Target, data: Iterable[Path]) -> list[str]:
    """What `--data` names, relative to the source. A path may be given from the source or from the working folder."""
    names = set()
    for path in data:
        places = [Path(os.path.abspath(place)) for place in (target.source_root / path, path) if place.exists()]
        if not places:
            raise Torch2msError(f"--data {path}: no such folder, here or in {target.source_root}")
        places += [place.parent.resolve() / place.name for place in places]
        inside = [place for place in places if target.source_root in place.parents]
        if not inside:
            raise Torch2msError(f"--data {path}: is not inside the source {target.source_root}")
        names.add(inside[0].relative_to(target.source_root).as_posix())
    return outermost(names)


def outermost(names: Iterable[str]) -> list[str]:
    ordered = sorted(set(names))
    return [name for name in ordered if not any(name.startswith(f"{other}/") for other in ordered)]


def _folder(path: Path) -> Path:
    resolved = Path(os.path.realpath(path))
    existing = next(place for place in (resolved, *resolved.parents) if os.path.lexists(place))
    if not existing.is_dir():
        raise Torch2msError(f"{existing}: is a file, and the port needs a folder there")
    return resolved


def _is_within(inner: Path, outer: Path) -> bool:
    """By identity, not by spelling: some file systems ignore case."""
    return outer.exists() and any(place.exists() and place.samefile(outer) for place in (inner, *inner.parents))
