"""Run a sample on either framework, and put its result and gradients into a form that both give alike.

Inputs and weights come from seeds, so an outcome depends on the sample's text alone.
"""

from __future__ import annotations

import base64
import math
import sys
import types
import zlib
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np

RTOL, ATOL = 2e-4, 2e-5
#: Of a larger array, only this many values are kept, drawn from all over it.
_MOST_VALUES = 120
Outcome = dict[str, Any]


class Framework(Protocol):
    def tensor(self, array: np.ndarray, is_leaf: bool = False) -> Any: ...
    def is_tensor(self, value: Any) -> bool: ...
    def is_dtype(self, value: Any) -> bool: ...
    def array(self, tensor: Any) -> np.ndarray: ...
    def weights(self, module: Any) -> dict[str, Any]: ...
    def load(self, module: Any, weights: dict[str, Any]) -> Iterable[tuple[str, Any]]:
        """Gives the module's parameters, by name."""

    def has_history(self, tensor: Any) -> bool: ...
    def backward(self, tensors: list[Any], gradients: list[Any]) -> None: ...
    def gradient(self, leaf: Any) -> Any: ...


class Inputs:
    """The same inputs for either framework. `change` makes others of the floats."""

    def __init__(self, tensor: Callable[..., Any], change: Callable[[np.ndarray], np.ndarray] = np.asarray) -> None:
        self.random, self.tensor, self.change = np.random.RandomState(0), tensor, change
        self.leaves: dict[str, Any] = {}

    def _leaf(self, values: Any) -> Any:
        array = np.asarray(self.change(np.asarray(values, "float32")))
        tensor = self.leaves[f"input {len(self.leaves)}"] = self.tensor(array, array.dtype.kind == "f")
        return tensor

    def x(self, *shape: int) -> Any:
        return self._leaf(self.random.standard_normal(shape))

    def pos(self, *shape: int) -> Any:
        return self._leaf(self.random.uniform(0.1, 0.9, shape))

    def ints(self, high: int, *shape: int) -> Any:
        return self.tensor(np.asarray(self.random.randint(0, high, shape), "int64"))

    def mask(self, *shape: int) -> Any:
        return self.tensor(np.asarray(self.random.uniform(size=shape) > 0.5))

    def run(self, text: str, same: Callable[[Any], Any]) -> Any:
        module = sys.modules["sample_inputs"] = types.ModuleType("sample_inputs")
        vars(module).update(x=self.x, pos=self.pos, ints=self.ints, mask=self.mask, same=same, opaque=lambda v: v)
        namespace = {"__name__": "sample"}
        exec(compile(text, "<sample>", "exec", dont_inherit=True), namespace)
        return namespace["result"]


def flatten(value: Any, path: str = "result") -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        return [leaf for key, item in value.items() for leaf in flatten(item, f"{path}[{key!r}]")]
    if isinstance(value, (list, tuple)):
        leaves = [leaf for index, item in enumerate(value) for leaf in flatten(item, f"{path}[{index}]")]
        return [(f"len({path})", len(value)), *leaves]
    return [(path, value)]


def dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2].lower().rstrip("_")


def outcome_of(text: str, framework: Framework, inputs: Inputs, describe: Callable[..., Any] | None = None) -> Outcome:
    """The result, and the gradients of a weighted sum of it."""
    modules: list[Any] = []

    def same(module: Any) -> Any:
        floats = {name: tensor for name, tensor in framework.weights(module).items() if _is_float(framework, tensor)}
        seeded = {name: framework.tensor(_seeded(name, tuple(tensor.shape))) for name, tensor in floats.items()}
        inputs.leaves |= {f"{name} of module {len(modules)}": leaf for name, leaf in framework.load(module, seeded)}
        modules.append(module)
        return module

    leaves = flatten(inputs.run(text, same))
    outcome: Outcome = {"paths": zlib.crc32(repr([path for path, _ in leaves]).encode())}
    outcome["result"] = [(describe or described)(framework, value) for _, value in leaves]
    tensors = [value for _, value in leaves if _is_float(framework, value) and math.prod(value.shape)]
    if live := [tensor for tensor in tensors if framework.has_history(tensor)]:
        weights = [np.asarray(np.random.RandomState(1).uniform(0.5, 1.5, tensor.shape), "float32") for tensor in live]
        framework.backward(live, [framework.tensor(weight) for weight in weights])
        for name, leaf in inputs.leaves.items():
            if (gradient := framework.gradient(leaf)) is not None and (array := framework.array(gradient)).any():
                outcome[f"gradient of {name}"] = packed("gradient", array.ravel())
    return outcome


def _is_float(framework: Framework, value: Any) -> bool:
    return framework.is_tensor(value) and "float" in dtype_name(value.dtype)


def _seeded(name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Weights that keep a signal's size through many layers."""
    noise = np.random.RandomState(zlib.crc32(name.encode()))
    if len(shape) > 1:
        return np.asarray(noise.uniform(-2, 2, shape) / math.sqrt(math.prod(shape[1:]) or 1), "float32")
    return np.asarray(noise.uniform(-0.2, 0.2, shape) + name.endswith(("weight", "var")), "float32")


def described(framework: Framework, value: Any) -> Any:
    if framework.is_tensor(value):
        return packed(f"{dtype_name(value.dtype)} tensor", framework.array(value))
    if isinstance(value, np.ndarray):
        return packed("array", value)
    if framework.is_dtype(value):
        return dtype_name(value)
    value = sorted(value, key=repr) if isinstance(value, (set, frozenset)) else value
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, (int, float, str)) else repr(value)


def packed(kind: str, array: np.ndarray, most: int = 0) -> dict[str, Any]:
    values, most = array.ravel(), most or _MOST_VALUES
    if values.size > most:
        values = values[np.random.RandomState(0).randint(values.size, size=most)]
    data = base64.b85encode(zlib.compress(values.tobytes())).decode()
    return {"kind": kind, "shape": list(array.shape), "dtype": array.dtype.str, "values": data}


def _values(array: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b85decode(array["values"])), array["dtype"])


def difference(got: Outcome, want: Outcome, atol: float = ATOL) -> str:
    """The first, in words. Empty if there is none."""
    if got["paths"] != want["paths"]:
        return "the result has other members"
    pairs = [(f"result {number}", *pair) for number, pair in enumerate(zip(got["result"], want["result"]), 1)]
    for name in sorted((got.keys() | want.keys()) - {"paths", "result"}):
        either = got.get(name) or want[name]
        zeros = {**either, "values": packed("", np.zeros_like(_values(either)), sys.maxsize)["values"]}
        pairs.append((name, got.get(name, zeros), want.get(name, zeros)))
    return next((f"{name}: {words}" for name, ours, theirs in pairs if (words := _apart(ours, theirs, atol))), "")


def _apart(got: Any, want: Any, atol: float) -> str:
    if not (isinstance(got, dict) and isinstance(want, dict)):
        are_numbers = isinstance(want, float) and isinstance(got, float)
        is_same = np.isclose(got, want, RTOL, atol, equal_nan=True) if are_numbers else got == want
        return "" if is_same else f"{_shown(got)} for {_shown(want)}"
    if _shown(got) != _shown(want):
        return f"{_shown(got)} for {_shown(want)}"
    ours, theirs = _values(got), _values(want)
    scale = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=1)) if want["kind"] == "gradient" else 1
    close = (
        np.isclose(ours, theirs, RTOL, atol * scale, equal_nan=True) if theirs.dtype.kind in "fc" else ours == theirs
    )
    return "" if close.all() else f"{ours[close.argmin()]} for {theirs[close.argmin()]}"


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        more = [each for name, each in value.items() if name not in ("kind", "shape", "dtype", "values")]
        return " ".join(
            map(str, [value["kind"], value["shape"], *[value["dtype"]] * (value["kind"] == "array"), *more])
        )
    return repr(value)[:80]
