"""The names that exist in the packages of PyTorch in which programs change settings.

`tools/torch_names.py` writes the list.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

LIST = Path(__file__).with_suffix(".txt")
PACKAGES = (
    "torch",
    "torch.autograd",
    "torch.backends",
    "torch.backends.cuda",
    "torch.backends.cudnn",
    "torch.backends.mkl",
    "torch.backends.mkldnn",
    "torch.backends.mps",
    "torch.cuda",
    "torch.random",
)


@cache
def _names() -> dict[str, frozenset[str]]:
    blocks = map(str.split, LIST.read_text("utf-8").split("\n\n"))
    return {package: frozenset(names) for package, *names in blocks}


def is_unknown_to_torch(api: str) -> bool:
    """PyTorch certainly has no such name, as with `torch.cuda.cudnn_enabled`. Private names come and go."""
    package, _, name = api.rpartition(".")
    return package in _names() and name not in _names()[package] and not name.startswith("_")
