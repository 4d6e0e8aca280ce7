"""Make Python import the port's converted libraries, and refuse what they would need PyTorch for."""

from __future__ import annotations

import importlib.machinery
import json
import sys
import types
from typing import Any

from ..errors import NotConvertedError
from .gaps import _FOLDER, _LeftOut

#: The content of `libraries.json`.
_contents: dict[str, Any] = {"libraries": {}, "lacking": [], "left_out": {}, "versions": {}}


def use_libraries() -> None:
    """From now on the converted copies are imported, also where the originals are installed."""
    if str(_FOLDER) in sys.path and _contents["libraries"]:
        return
    _contents.update(json.loads((_FOLDER / "libraries.json").read_bytes()))
    for name in set(_contents["libraries"]) - set(_contents["helpers"]):
        if sys.modules.get(name) and not str(getattr(sys.modules[name], "__file__", "")).startswith(str(_FOLDER)):
            raise NotConvertedError(f"TM105 the original {name} is imported already; import ms_support before it")
    for name in _contents["versions"]:
        if name in sys.modules and sys.modules[name] is None:  # barred in a way that SciPy takes for being imported
            del sys.modules[name]
            _contents["lacking"].append(name)
    sys.modules.setdefault("ms_support", sys.modules[__name__.rsplit(".", 2)[0]])
    sys.path.insert(1, str(_FOLDER))  # for their metadata; the script's own folder stays first
    sys.meta_path.insert(0, _Finder())


def _part_left_out(name: str) -> str:
    while name and name not in _contents["left_out"]:
        name = name.rpartition(".")[0]
    return name


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if name in _contents["libraries"]:
            return importlib.machinery.PathFinder.find_spec(name, [str(_FOLDER)])
        is_import = sys._getframe(2).f_code.co_name != "find_spec"  # a mere question gets the true answer
        if (name in _contents["lacking"] and is_import) or _part_left_out(name):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        if spec.name in _contents["lacking"]:
            message = f"TM105 the port was converted without {spec.name}"
            raise ModuleNotFoundError(message, name=spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        """A part that was left out has its names, and each raises when it is used."""
        part = _part_left_out(module.__name__)
        vars(module).update({name: _LeftOut(part, name) for name in _contents["left_out"][part].split()})
