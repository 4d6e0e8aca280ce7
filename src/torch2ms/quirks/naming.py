"""Short ways to list the APIs of a record."""

from __future__ import annotations


def calls(names: str) -> tuple[str, ...]:
    """PyTorch's functions and methods with these last names. `add_` covers the functions that write."""
    return tuple(f"*.{name}" for name in names.split())


def operators(names: str) -> tuple[str, ...]:
    return tuple(f"Tensor.__{side}{name}__" for name in names.split() for side in ("", "r"))


def spellings(names: str) -> tuple[str, ...]:
    """MindSpore's function and method of each name."""
    return tuple(f"{owner}.{name}" for name in names.split() for owner in ("ops", "Tensor"))
