"""Which format a checkpoint has, and the errors for one that cannot be read."""

from __future__ import annotations

import pickle
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from .stored import CheckpointError

_LEGACY_MAGIC, _LEGACY_VERSION = 0x1950A86A20F9469CFC6C, 1001


class _Refusal(CheckpointError, pickle.UnpicklingError):
    """Programs catch PyTorch's UnpicklingError, to try again without `weights_only`."""


@contextmanager
def checkpoint_errors(name: object) -> Iterator[None]:
    """Turn whatever a bad file causes into one CheckpointError that names the file."""
    try:
        yield
    except CheckpointError as error:
        raise type(error)(f"{name}: {error}") from None
    except RecursionError:
        raise CheckpointError(f"{name}: the contents are nested too deeply") from None
    except MemoryError:
        raise CheckpointError(f"{name}: the file is damaged, or a tensor in it does not fit in memory") from None
    except (
        pickle.UnpicklingError, zipfile.BadZipFile, tarfile.TarError, zlib.error, struct.error, EOFError,
        LookupError, ValueError, TypeError, AttributeError, ArithmeticError, RuntimeError, SyntaxError,
    ) as error:  # fmt: skip
        raise CheckpointError(f"{name}: the file is truncated or damaged ({error})") from error


def checkpoint_format(file: IO[bytes]) -> str | None:
    """Tell zip, legacy, tar and safetensors by their first bytes. Raises for what is often mistaken for weights."""
    start = file.tell()
    head = file.read(512)
    file.seek(start)
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not head:
        raise CheckpointError("the file is empty or truncated")
    if head.startswith(b"PK\x03\x04"):
        return "zip"
    if _LEGACY_MAGIC.to_bytes(10, "little") in head[:32]:
        return "legacy"
    if head[257:262] == b"ustar":
        return "tar"
    if head[4:9] == b"\0\0\0\0{":
        return "safetensors"
    if text.startswith(b"version https://git-lfs"):
        raise CheckpointError("this is a Git LFS pointer, not the weights; fetch them with `git lfs pull`")
    if text.startswith((b"<!doctype", b"<html", b"<?xml")):
        raise CheckpointError("this is a web page, not the weights; download the file again")
    return None
