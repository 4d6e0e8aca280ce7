"""Write a file whole or not at all."""

from __future__ import annotations

import filecmp
import itertools
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..diagnostics import Torch2msError

#: A run that is killed can leave a draft behind.
DRAFT_PREFIX = ".torch2ms-"


@contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[Path]:
    """Give a new empty file beside `path`, with the same suffix, which replaces `path` if the block ends well.

    Missing folders are made. The file gets the permissions `mode`, or else those of the file that it replaces.
    A symbolic link at `path` is replaced, not followed.
    """
    draft = path.parent / f"{DRAFT_PREFIX}{os.urandom(6).hex()}{path.suffix}"
    try:
        if path.exists() and not path.is_file():
            raise Torch2msError(f"{path}: cannot write: it is {'a folder' if path.is_dir() else 'not a plain file'}")
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
        yield draft
        if mode is None and path.exists():
            mode = path.stat().st_mode
        if mode is not None:
            draft.chmod(stat.S_IMODE(mode))
        os.replace(draft, path)
    except OSError as error:
        culprit = str(error.filename or draft)
        if culprit != str(draft) and Path(culprit) not in path.parents:
            raise
        cause = "a file is in the way of its folder" if isinstance(error, FileExistsError) else error.strerror
        raise Torch2msError(f"{path}: cannot write: {cause or error}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def set_aside(path: Path) -> Path:
    """Rename a file to NAME.bak, or to NAME.bak2 and so on where that holds something else."""
    places = (path.with_name(f"{path.name}.bak{number if number > 1 else ''}") for number in itertools.count(1))
    place = next(p for p in places if not os.path.lexists(p) or (p.is_file() and filecmp.cmp(p, path, shallow=False)))
    return path.replace(place)


def write_bytes(path: Path, data: bytes, mode: int | None = None) -> None:
    with replacing(path, mode) as draft:
        draft.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8, with the line ends as they are in `text`."""
    write_bytes(path, text.encode("utf-8", "backslashreplace"))
