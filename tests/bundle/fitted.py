"""Runs a snippet's port with the `ms_support` that `convert` would write for it as a script."""

import importlib
import itertools
import sys

import pytest
from project.projects import make
from rules import harness

from torch2ms.bundle import Reach, support_package
from torch2ms.probe.port_side import undo_mends

_numbers = itertools.count()


def package_of(converted):
    return support_package(converted.support, reach=Reach([converted.text], is_open=False, may_join=True))


def agree_when_fitted(snippet, folder):
    """Gives all the code of that package."""
    files, name = package_of(harness.convert(snippet)), f"ms_support_fitted_{next(_numbers)}"
    make(folder / name, files)

    def load(names):
        undo_mends()
        importlib.invalidate_caches()
        sys.modules.pop(name, None)
        return importlib.import_module(name) if files else None

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setattr(harness, "load_support", load)
        harness.agree(snippet)
    return "".join(files.values())
