"""The values of `--model FILE.py:EXPR` and `--input SPEC`. Nothing here imports a framework."""

from __future__ import annotations

import ast
import importlib
import importlib.util
import math
import re
import sys
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from .diagnostics import Torch2msError

#: The most elements that one generated input may have.
LARGEST_INPUT = 2**28

_MODEL = re.compile(r"(.+?\.py):(.+)", re.DOTALL)
_INPUT = re.compile(r"(?P<shape>\d+(?:[x×,]\d+)*|scalar)(?::(?P<dtype>[a-z]+\d*))?(?::(?P<limit>\d+))?")
_DTYPES = ("float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "bool", "complex64")
_DTYPE_ALIASES = {"float": "float32", "double": "float64", "half": "float16", "long": "int64", "int": "int32"}


@dataclass(frozen=True)
class ModelSpec:
    """A Python file, and an expression that builds a model from the file's names."""

    file: Path
    expression: str

    def __str__(self) -> str:
        return f"{self.file}:{self.expression}"


def parse_model(text: str, root: Path | None = None) -> ModelSpec:
    """Check `FILE.py:EXPR` without running it. A relative file is looked for under `root`."""
    match = _MODEL.fullmatch(text)
    if not match:
        raise Torch2msError(f"--model {text}: expected FILE.py:EXPR, such as 'model.py:Net(classes=10)'")
    file, expression = (root or Path()) / match[1], match[2].strip()
    if not file.is_file():
        raise Torch2msError(f"--model: {file} does not exist")
    try:
        ast.parse(expression, mode="eval")
    except (SyntaxError, ValueError, RecursionError) as error:
        raise Torch2msError(f"--model: {expression!r} is not a Python expression") from error
    return ModelSpec(file.absolute(), expression)


def build_model(spec: ModelSpec, root: Path | None = None) -> Any:
    """Import the file and evaluate the expression. This runs the user's code, so call it in a worker process.

    An expression that gives a class or a function (`Net` for `Net()`) is called. `root` joins the import path.
    """
    arguments, sys.argv = sys.argv, [str(spec.file)]  # the file may parse its arguments when imported
    try:
        model = eval(spec.expression, vars(_import(spec.file, root)))
        return model() if isinstance(model, type) or type(model).__name__ == "function" else model
    except (Exception, SystemExit) as error:
        raise Torch2msError(f"--model {spec}: {type(error).__name__}: {error}") from error
    finally:
        sys.argv = arguments


def _import(file: Path, root: Path | None) -> ModuleType:
    """Import a file as its project would: as a member of its package, with its own folder and the root in reach."""
    top, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (top / "__init__.py").is_file() and top.name.isidentifier():
        top, parts = top.parent, [top.name, *parts]
    base = (root or Path.cwd()).absolute()
    sys.path[:0] = [str(top), str(base)]
    sys.path.append(str(file.parent))
    if top == file.parent and base in top.parents and re.search(rb"(?m)^from \.", file.read_bytes()):
        parts = [*top.relative_to(base).parts, *parts]  # a package without __init__.py
    if len(parts) > 1 or file.stem == "__init__":
        return importlib.import_module(".".join(parts))
    name = file.stem if file.stem.isidentifier() and file.stem not in sys.modules else "_torch2ms_model"
    found = importlib.util.spec_from_file_location(name, file)
    assert found and found.loader
    module = sys.modules[name] = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


def make_inputs(specs: Sequence[str], seed: int = 0) -> list[np.ndarray]:
    """The arrays for `--input` values, in order. A `.npz` file gives one for each of its members.

    Floats are standard normal, or uniform below the limit if there is one. Integers lie in [0, limit), by default 2.
    """
    random = np.random.default_rng(seed)
    arrays = []
    for spec in specs:
        arrays += _read_arrays(spec) if spec.lower().endswith((".npy", ".npz")) else [_draw(spec, random)]
    return arrays


def _read_arrays(path: str) -> list[np.ndarray]:
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            arrays = [loaded]
        else:
            with loaded:
                arrays = [np.asarray(loaded[name]) for name in loaded.files]
    except OSError as error:
        raise Torch2msError(f"--input {path}: {error.strerror or error}") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise Torch2msError(f"--input {path}: the file is damaged, or is not a NumPy file of numbers") from error
    if not arrays or any(array.dtype.kind not in "biufc" for array in arrays):
        raise Torch2msError(f"--input {path}: expected arrays of numbers")
    return [array.astype(array.dtype.newbyteorder("="), order="C", copy=False) for array in arrays]


def _draw(spec: str, random: np.random.Generator) -> np.ndarray:
    match = _INPUT.fullmatch(spec.strip().lower())
    if not match:
        raise Torch2msError(f"--input {spec}: expected a shape (2x3x16x16, 2x4096:int64:257) or a .npy or .npz file")
    shape = tuple(int(size) for size in re.findall(r"\d+", match["shape"]))
    name = _DTYPE_ALIASES.get(match["dtype"], match["dtype"] or "float32")
    limit = int(match["limit"]) if match["limit"] else None
    if name not in _DTYPES:
        raise Torch2msError(f"--input {spec}: the dtype must be one of {', '.join(_DTYPES)}")
    if not 0 < math.prod(shape) <= LARGEST_INPUT or len(shape) > 16:
        raise Torch2msError(f"--input {spec}: an input has from 1 to {LARGEST_INPUT:,} elements, on at most 16 axes")
    dtype = np.dtype(name)
    highest = int(np.iinfo(dtype).max) + 1 if dtype.kind in "iu" else 2 if dtype.kind == "b" else 2**63
    if limit is not None and not 0 < limit <= highest:
        raise Torch2msError(f"--input {spec}: the limit for {name} must be from 1 to {highest}")
    if dtype.kind in "biu":
        return np.asarray(random.integers(0, limit or 2, shape), dtype)
    if dtype.kind == "c":
        return np.asarray(random.standard_normal(shape) + 1j * random.standard_normal(shape), dtype)
    return np.asarray(random.uniform(0, limit, shape) if limit else random.standard_normal(shape), dtype)
