"""What a checkpoint may name under `weights_only`: PyTorch's own short list, and what the program adds to it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from mindspore import nn

from ..layer_names import CLASS_NAMES
from .lookup import _SUPPORT, _declared, is_support_code

_ALWAYS = re.compile(
    r"collections\.(?:OrderedDict|Counter)|builtins\.(?:set|complex|bytearray)|_codecs\.encode"
    r"|torch\.(?:Size|[a-z][a-z0-9_]*|nn\.parameter\.Parameter|serialization\._get_layout)"
    r"|torch\._utils\._rebuild_(?:parameter(?:_with_state)?|tensor(?:_v[23])?|(?:q|sparse_|meta_|nested_)tensor\w*)"
    r"|torch\._tensor\._rebuild_from_type_v2|torch\.(?:storage\.|cuda\.|sparse\.)*\w*(?:Storage|Tensor)"
    r"|torch_npu\.[\w.]*\._rebuild_npu_tensor"
    rf"|mindspore\.Parameter|{re.escape(_SUPPORT)}\.training\.devices\.Device"  # a port's names for two of them
)
#: Modules whose name in a file depends on the release that saved it.
_MOVED = re.compile(r"(?<=^numpy\.)_(?=core\.)|(?<=^pathlib\.)_local\.")


def _is_weights_only(given: bool | None, pickle_module: Any = None) -> bool:
    """PyTorch's default, and its two variables of the environment."""

    def is_set(name: str) -> bool:
        return os.environ.get(name, "").lower() in ("1", "y", "yes", "true")

    if given is None:
        given = pickle_module is None and not is_set("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD")
    return bool(given) or is_set("TORCH_FORCE_WEIGHTS_ONLY_LOAD")


def _is_allowed(module: str, name: str) -> bool:
    if _ALWAYS.fullmatch(f"{module}.{name}"):
        return True
    if _MOVED.sub("", f"{module}.{name}") in (_MOVED.sub("", known) for known in _declared):
        return True
    layers = [kind.__name__ for kind in _declared.values() if isinstance(kind, type) and issubclass(kind, nn.Cell)]
    if module.startswith("torch.nn.modules."):
        return name in (CLASS_NAMES.get(layer, layer) for layer in layers)
    # A model that a port saved also names the operators and inner layers that its own layers are made of.
    return bool(layers) and (module.partition(".")[0] == "mindspore" or is_support_code(module))


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Allow these classes and functions. A pair gives one with the dotted name that it has in the file."""
    for entry in safe_globals:
        value, name = entry if isinstance(entry, tuple) else (entry, f"{entry.__module__}.{entry.__qualname__}")
        _declared[name] = value


def get_safe_globals() -> list:
    return [
        value if name == f"{value.__module__}.{value.__qualname__}" else (value, name)
        for name, value in _declared.items()
    ]


def clear_safe_globals() -> None:
    _declared.clear()


@contextmanager
def safe_globals(safe_globals: Iterable[Any] = ()) -> Iterator[None]:
    """`add_safe_globals`, for the length of a `with` block."""
    before = dict(_declared)
    add_safe_globals(safe_globals)
    try:
        yield
    finally:
        _declared.clear()
        _declared.update(before)
