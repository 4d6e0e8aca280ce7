"""A lazy package, as transformers is."""

import importlib
from importlib.metadata import version
from typing import TYPE_CHECKING

__version__ = version("zoo")
_HOMES = {"Model": "base", "Trainer": "training", "from_folder": "tables", "MLP": "models.mlp", "Conv": "models.conv"}

if TYPE_CHECKING:
    from .base import Model
    from .models import *
    from .tables import from_folder
    from .training import Trainer


def __getattr__(name):
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
