"""A quick look at what a file imports, for choices that are made before the file is parsed."""

from __future__ import annotations

import re

RELATIVE = "."

_IMPORT = re.compile(r"\n[ \t]*(?:from[ \t]+(\.|\w+)[\w.]*[ \t]+import\b|import[ \t]+([\w., \t]+))")


def imported_names(text: str) -> frozenset[str]:
    """The first part of each imported name, and RELATIVE if the file has a relative import."""
    names = set()
    for origin, listed in _IMPORT.findall(f"\n{text}"):
        names.update(
            [origin] if origin else [part.split()[0].split(".")[0] for part in listed.split(",") if part.strip()]
        )
    return frozenset(names)
