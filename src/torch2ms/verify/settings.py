"""Name the settings in which a layer or an optimizer differs from its original."""

from __future__ import annotations

import math
from typing import Any

#: MindSpore's name of an attribute, and PyTorch's.
_TORCH_NAMES = {
    "epsilon": "eps",
    "group": "groups",
    "axis": "dim",
    "in_channels": "in_features",
    "out_channels": "out_features",
    "use_nesterov": "nesterov",
    "use_amsgrad": "amsgrad",
}
_IGNORED = ("inplace", "lr", "initial_lr")


def differing_settings(theirs: dict[str, Any], ours: dict[str, Any], kind: str = "") -> list[str]:
    """Sentences on the settings that both sides have and that differ. `kind` is PyTorch's class."""
    found = []
    for name, value in ours.items():
        other = name if name in theirs else _TORCH_NAMES.get(name, name)
        other = "negative_slope" if (kind, name) == ("LeakyReLU", "alpha") else other
        if other not in theirs or other in _IGNORED or _same(theirs[other], value):
            continue
        if name == "momentum" and kind.startswith("BatchNorm"):  # MindSpore keeps one minus its argument
            found.append(
                f"The port has momentum={1 - value:g}; the equivalent of PyTorch's value is {1 - theirs[other]:g}."
            )
        elif name != "dim" or (theirs[other] < 0) == (value < 0):
            found.append(f"The port has {name}={_text(value)}, and the original {other}={_text(theirs[other])}.")
    if str(ours.get("pad_mode")).lower() == "same" and theirs.get("padding") != "same":
        found.append(f'The port pads by pad_mode="same", and the original by padding={_text(theirs.get("padding"))}.')
    return found


def _same(theirs: Any, ours: Any) -> bool:
    if isinstance(theirs, list) or isinstance(ours, list):
        first, second = (value if isinstance(value, list) else [value] for value in (theirs, ours))
        if len(first) == 1:  # one-dimensional layers have a dummy axis in front
            return _same(first[0], second[-1])
        stretched = [member for member in first for _ in range(max(len(second) // len(first), 1))]
        return all(map(_same, stretched, second * len(stretched) if len(second) == 1 else second))
    if isinstance(theirs, str) or isinstance(ours, str):
        return str(theirs).lower() == str(ours).lower() or type(theirs) is not type(ours)
    return math.isclose(theirs, ours, rel_tol=1e-5)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "(" + ", ".join(map(_text, value)) + ")"
    return f"{value:.6g}" if isinstance(value, float) else repr(value)
