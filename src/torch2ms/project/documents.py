"""A file of Python code, plain or notebook, seen as one text."""

from __future__ import annotations

import codecs
import contextlib
from pathlib import Path

from ..diagnostics import files
from .notebook import Notebook
from .problems import BadFile
from .script import Script
from .text import decode

MAX_SCRIPT_BYTES = 10 * 2**20
MAX_NOTEBOOK_BYTES = 100 * 2**20

_DATA_SUFFIXES = frozenset(
    {
        ".pth", ".pt", ".ckpt", ".bin", ".safetensors", ".tar", ".pkl", ".pickle", ".npy", ".npz", ".h5", ".onnx",
        ".mindir", ".model", ".weights", ".csv", ".tsv", ".jsonl", ".log",
    }
)  # fmt: skip

Document = Script | Notebook


def is_code(path: Path) -> bool:
    """By its suffix or, where it has none, by its first line."""
    if path.suffix:
        return path.suffix.lower() in (".py", ".pyw", ".ipynb")
    return b"python" in shebang(path)


def is_data(path: Path) -> bool:
    """Weights, results or other data, as against code and settings: by the suffix, the size or a null byte."""
    if path.suffix.lower() in _DATA_SUFFIXES:
        return True
    with path.open("rb") as file:
        head = file.read(8192)
    is_binary = b"\0" in head and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return (is_binary or path.stat().st_size > 2**20) and not is_code(path)


def shebang(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            line = file.readline(200)
    except OSError:
        return b""
    return line if line.startswith(b"#!") else b""


def read_document(path: Path) -> Document:
    """Raises BadFile."""
    is_notebook = path.suffix.lower() == ".ipynb"
    limit = MAX_NOTEBOOK_BYTES if is_notebook else MAX_SCRIPT_BYTES
    try:
        if path.stat().st_size > limit:
            raise BadFile(files.PAST_LIMIT, f"larger than the limit of {limit // 2**20} MB")
        file = decode(path.read_bytes(), is_python=not is_notebook)
    except OSError as error:
        raise BadFile(files.UNREADABLE, f"cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise BadFile(files.UNREADABLE, f"is not text in the encoding that it declares: {error}") from error
    if "\0" in file.text:
        raise BadFile(files.UNREADABLE, "is not text: it holds null bytes")
    return Notebook(file) if is_notebook else Script(file)


def read_sources(root: Path, paths: list[str]) -> dict[str, str]:
    """The texts of those of the files that can be read."""
    texts = {}
    for path in paths:
        with contextlib.suppress(BadFile):
            texts[path] = read_document(root / path).text
    return texts
