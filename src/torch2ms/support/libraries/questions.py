"""What a converted library is told when it asks which packages are installed."""

from __future__ import annotations

import importlib.machinery
import importlib.metadata
import sys
import types
from collections import ChainMap
from collections.abc import Callable
from typing import Any

from mindspore import nn

from ..internals import _is_traced
from .finding import _contents
from .gaps import gap


class _Described(importlib.metadata.Distribution):
    def __init__(self, name: str) -> None:
        self._text = f"Name: {name}\nVersion: {_contents['versions'][name]}\n"

    def read_text(self, filename: str) -> str | None:
        return self._text if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Any:
        raise FileNotFoundError(path)


def _module_of_torch(name: str) -> types.ModuleType:
    if name.rpartition(".")[2][0].isupper():
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)

    def find(member: str) -> Any:
        if member.startswith("__"):
            raise AttributeError(member)
        parts = name.split(".")
        for count in range(len(parts), 1, -1):  # `torch.nn.modules.linear` has what `torch.nn` has
            package = getattr(sys.modules["ms_support"], "_".join([*parts[:count], "by_name"]), None)
            if package is not None and member in vars(package):
                return vars(package)[member]
        return gap("TM107", f"{name}.{member} is reached by a name known only at run time")

    module = types.ModuleType(name)
    vars(module).update(__version__=_contents["versions"][name.partition(".")[0]], __getattr__=find)
    return module


def ask_installed(ask: Callable, name: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`ask(name)`, for one of importlib's functions. PyTorch is there, and a package that the port lacks is not."""
    root, question = str(name).partition(".")[0].replace("-", "_"), ask.__name__
    if root in _contents["versions"]:
        if question == "find_spec":
            return importlib.machinery.ModuleSpec(name, None) if name == root else None
        if "import" in question:
            return _module_of_torch(name)
        return _Described(root) if question == "distribution" else getattr(_Described(root), question)
    if root in _contents["lacking"] or root == "torchvision":
        if question == "find_spec":
            return None
        if "import" in question:
            raise ModuleNotFoundError(f"TM105 the port was converted without {root}", name=root)
        raise importlib.metadata.PackageNotFoundError(name)
    return ask(name, *args, **kwargs)


def is_traced() -> bool:
    return _is_traced()


def class_module(cls: Any) -> str:
    """`cls.__module__`, which libraries save. For a layer of MindSpore's or ours, it is where PyTorch has it."""
    is_layer = isinstance(cls, type) and issubclass(cls, nn.Cell)
    return "torch.nn" if is_layer and {"mindspore", "ms_support"} & set(cls.__module__.split(".")) else cls.__module__


class _Loaded(ChainMap):
    def __setitem__(self, name: str, module: Any) -> None:
        sys.modules[name] = module

    def __delitem__(self, name: str) -> None:
        del sys.modules[name]


def loaded_modules(init: Any = None) -> ChainMap:
    """`sys.modules`, with PyTorch in it. `init` stands for `torch.nn.init`."""
    return _Loaded({"torch": _module_of_torch("torch"), **({"torch.nn.init": init} if init else {})}, sys.modules)
