"""Diagnostics, and the catalogue of their codes: one module of `Code` constants for each area."""

from __future__ import annotations

import importlib
import pkgutil
from functools import cache

from .model import Code, Diagnostic, Torch2msError

__all__ = ["Code", "Diagnostic", "Torch2msError", "catalogue"]


@cache
def catalogue() -> dict[str, Code]:
    """Every code, in order."""
    modules = [importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    codes = {value.code: value for module in modules for value in vars(module).values() if isinstance(value, Code)}
    return dict(sorted(codes.items()))
