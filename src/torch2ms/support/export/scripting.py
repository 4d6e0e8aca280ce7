"""What is left of TorchScript and `torch.compile`, which change how code runs and not what it computes."""

from __future__ import annotations

import typing
from typing import Any

import mindspore as ms
from mindspore import nn

#: `torch.jit.annotations` passes on the standard library's types.
Typing = typing


def return_unchanged(obj: Any = None, *args: Any, **options: Any) -> Any:
    """MindSpore needs no `torch.jit.script` or `torch.compile` here, so the model or function stays as it is.

    Called with options alone, this gives a decorator that does the same.
    """
    target = next((options[name] for name in ("model", "func", "fn", "mod") if name in options), obj)
    return return_unchanged if target is None or isinstance(target, bool) else target


class ScriptModule(nn.Cell):
    def __init__(self, optimize: bool | None = None) -> None:
        super().__init__()


def is_of_type(obj: Any, target_type: Any) -> bool:
    """`isinstance` for types such as `List[Tensor]`."""
    origin, members = typing.get_origin(target_type), typing.get_args(target_type)
    if origin is None:
        # `torch.Tensor` as a value is the port's constructor, which is a function.
        return isinstance(obj, target_type if isinstance(target_type, type) else ms.Tensor)
    if origin not in (list, tuple, dict):  # a union
        return any(is_of_type(obj, member) for member in members)
    if not isinstance(obj, origin):
        return False
    if origin is dict:
        return all(is_of_type(key, members[0]) and is_of_type(value, members[1]) for key, value in obj.items())
    kinds = members * len(obj) if origin is list else members
    return len(kinds) == len(obj) and all(map(is_of_type, obj, kinds))
