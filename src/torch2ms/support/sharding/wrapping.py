"""Wrappers that leave no trace in a state dictionary, and the policies that choose which modules get one."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterable
from typing import Any

from mindspore import nn

from ..modules.attributes import get_torch_attribute, is_instance
from ..modules.members import own_children, parameters
from ..modules.registry import add_module
from ..training.recompute import activation_checkpoint


def _rename_keys(state: dict, old: str, new: str) -> None:
    for key in [key for key in state if key.startswith(old)]:
        state[new + key[len(old) :]] = state.pop(key)


def _drop_inner_name(cell: _Wrapper, state: dict, prefix: str, *_: Any) -> None:
    _rename_keys(state, f"{prefix}{cell._inner_name}.", prefix)


def _add_inner_name(cell: _Wrapper, state: dict, prefix: str, *_: Any) -> None:
    _rename_keys(state, prefix, f"{prefix}{cell._inner_name}.")


class _Wrapper(nn.Cell):
    """What it lacks, it asks of the module inside."""

    def __init__(self, module: nn.Cell, name: str) -> None:
        super().__init__()
        self.training = True
        add_module(self, name, module)
        self._inner_name = name
        self.register_state_dict_post_hook(_drop_inner_name)
        self.register_load_state_dict_pre_hook(_add_inner_name)

    def _inner(self) -> Any:
        return super().__getattr__(self._inner_name)

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("__") or "_inner_name" not in vars(self):
                raise
        inner = self._inner()
        return getattr(inner, name) if hasattr(inner, name) else get_torch_attribute(inner, name)

    def __getitem__(self, key: Any) -> Any:
        return self._inner()[key]


def always_wrap_policy(*args: Any, **kwargs: Any) -> bool:
    return True


def lambda_auto_wrap_policy(module: nn.Cell, recurse: bool, nonwrapped_numel: int, lambda_fn: Callable) -> bool:
    return recurse or lambda_fn(module)


def transformer_auto_wrap_policy(
    module: nn.Cell, recurse: bool, nonwrapped_numel: int, transformer_layer_cls: Iterable[type]
) -> bool:
    return recurse or is_instance(module, tuple(transformer_layer_cls))


def size_based_auto_wrap_policy(
    module: nn.Cell, recurse: bool, nonwrapped_numel: int, min_num_params: int = 10**8,
    force_leaf_modules: Iterable[type] | None = None, exclude_wrap_modules: Iterable[type] | None = None,
) -> bool:  # fmt: skip
    given = force_leaf_modules if recurse else exclude_wrap_modules
    names = {"MultiheadAttention"} if recurse else {"CellList", "CellDict", "ModuleList", "ModuleDict"}
    if given is None:
        return nonwrapped_numel >= min_num_params and names.isdisjoint(cls.__name__ for cls in type(module).__mro__)
    return nonwrapped_numel >= min_num_params and not is_instance(module, tuple(given))


def any_wrap_policy(module: nn.Cell, recurse: bool, nonwrapped_numel: int, policies: Iterable[Callable]) -> bool:
    return any(policy(module=module, recurse=recurse, nonwrapped_numel=nonwrapped_numel) for policy in policies)


class CustomPolicy:
    """`lambda_fn` says whether to wrap a module, or gives other options for its wrapper."""

    def __init__(self, lambda_fn: Callable[[nn.Cell], bool | dict]) -> None:
        self._lambda_fn = lambda_fn

    def __call__(self, module: nn.Cell, recurse: bool, *args: Any, **kwargs: Any) -> Any:
        return recurse or self._lambda_fn(module)


class ModuleWrapPolicy(CustomPolicy):
    def __init__(self, module_classes: Iterable[type]) -> None:
        super().__init__(functools.partial(is_instance, classes=tuple(module_classes)))


def _wrap_inside(module: nn.Cell, policy: Callable, wrap: Callable, ignored: Iterable = ()) -> int:
    """Wrap the modules below this one that the policy picks, the deepest first. Gives how many weights they hold."""
    left_out = set(map(id, ignored))

    def size(cell: nn.Cell) -> int:
        return sum(weight.size for weight in parameters(cell) if id(weight) not in left_out)

    wrapped = 0
    if policy(module=module, recurse=True, nonwrapped_numel=size(module)):
        for name, child in own_children(module).items():
            if child is None or id(child) in left_out:
                continue
            is_entered = policy(module=child, recurse=True, nonwrapped_numel=size(child))
            below = _wrap_inside(child, policy, wrap, ignored)
            if is_entered and (choice := policy(module=child, recurse=False, nonwrapped_numel=size(child) - below)):
                add_module(module, name, wrap(child, **(choice if isinstance(choice, dict) else {})))
                below = size(child)
            wrapped += below
    return wrapped


class CheckpointImpl(enum.Enum):
    REENTRANT, NO_REENTRANT = 1, 2


class CheckpointWrapper(_Wrapper):
    """Runs its module again in the backward pass, in place of keeping the activations."""

    def __init__(
        self, module: nn.Cell, checkpoint_impl: CheckpointImpl = CheckpointImpl.NO_REENTRANT,
        checkpoint_fn: Callable | None = None, **options: Any,
    ) -> None:  # fmt: skip
        super().__init__(module, "_checkpoint_wrapped_module")
        options.pop("offload_to_cpu", None)
        if checkpoint_fn is None:
            options = {"use_reentrant": checkpoint_impl is CheckpointImpl.REENTRANT, **options}
        self.checkpoint_fn = functools.partial(checkpoint_fn or activation_checkpoint, **options)

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        return self.checkpoint_fn(self._inner(), *args, **kwargs)


def apply_activation_checkpointing(
    model: nn.Cell, checkpoint_wrapper_fn: Callable = CheckpointWrapper, check_fn: Callable = always_wrap_policy,
    auto_wrap_policy: Callable | None = None,
) -> None:  # fmt: skip
    _wrap_inside(model, auto_wrap_policy or CustomPolicy(check_fn), checkpoint_wrapper_fn)
