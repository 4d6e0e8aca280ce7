"""`FullyShardedDataParallel` as data parallelism: the same weights and state dictionaries, and no memory saved."""

from __future__ import annotations

import contextlib
import enum
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import mindspore as ms
from mindspore import nn

from ..defaults import _unmark, is_meta
from ..internals import _buffers_in
from ..layers.batch_norm import BatchNormBase
from ..memory import _store
from ..modules.attributes import get_torch_attribute
from ..modules.members import buffers, modules, named_buffers, parameters
from ..training.collectives import broadcast_from_rank
from ..training.gradients import clip_grad_norm_
from ..training.precision import GradScaler
from ..training.process_group import get_rank, group_or_world
from .mesh import _group_of
from .named_state import _by_name, _by_position, _copied, _of_first_worker, _plain_name, _rekeyed, _weight_names
from .units import _claimed, _in_dtype, _Unit
from .wrapping import _wrap_inside, _Wrapper

_BATCH_NORMS = (BatchNormBase, nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


class ShardingStrategy(enum.Enum):
    FULL_SHARD, SHARD_GRAD_OP, NO_SHARD, HYBRID_SHARD, _HYBRID_SHARD_ZERO2 = range(1, 6)


class BackwardPrefetch(enum.Enum):
    BACKWARD_PRE, BACKWARD_POST = 1, 2


class StateDictType(enum.Enum):
    FULL_STATE_DICT, LOCAL_STATE_DICT, SHARDED_STATE_DICT = 1, 2, 3


class OptimStateKeyType(enum.Enum):
    PARAM_NAME, PARAM_ID = 1, 2


@dataclass
class CPUOffload:
    offload_params: bool = False


@dataclass
class MixedPrecision:
    param_dtype: Any = None
    reduce_dtype: Any = None
    buffer_dtype: Any = None
    keep_low_precision_grads: bool = False
    cast_forward_inputs: bool = False
    cast_root_forward_inputs: bool = True
    _module_classes_to_ignore: Any = _BATCH_NORMS


@dataclass
class StateDictConfig:
    offload_to_cpu: bool = False


@dataclass
class FullStateDictConfig(StateDictConfig):
    rank0_only: bool = False


@dataclass
class OptimStateDictConfig:
    offload_to_cpu: bool = True


@dataclass
class FullOptimStateDictConfig(OptimStateDictConfig):
    rank0_only: bool = False


@dataclass
class StateDictSettings:
    state_dict_type: StateDictType
    state_dict_config: Any
    optim_state_dict_config: Any


def _settings(kind: StateDictType, of_model: Any = None, of_optimizer: Any = None) -> StateDictSettings:
    is_full = kind is StateDictType.FULL_STATE_DICT
    of_model = of_model or (FullStateDictConfig() if is_full else StateDictConfig())
    return StateDictSettings(
        kind, of_model, of_optimizer or (FullOptimStateDictConfig() if is_full else OptimStateDictConfig())
    )


def _finish_state(cell: FullyShardedDataParallel, state: dict, prefix: str, *_: Any) -> None:
    """A full state dictionary is a copy, with buffers in their first dtypes, and may be the first worker's alone."""
    settings = cell._settings
    if not cell._is_root or settings.state_dict_type is not StateDictType.FULL_STATE_DICT:
        return
    for key in [key for key in state if key.startswith(prefix)]:
        if settings.state_dict_config.rank0_only and cell.rank:
            del state[key]
        else:
            state[key] = _in_dtype(_copied(state[key]), cell._buffer_dtypes.get(key[len(prefix) :]))


def _materialise(module: nn.Cell, param_init_fn: Callable | None) -> None:
    for cell in list(modules(module)):
        own = [each for each in (*parameters(cell, False), *buffers(cell, False)) if id(each) not in _claimed]
        if any(map(is_meta, own)):
            if param_init_fn:
                param_init_fn(cell)
            for tensor in own:
                _unmark(tensor)
            if not param_init_fn:
                get_torch_attribute(cell, "reset_parameters")()


class FullyShardedDataParallel(_Wrapper):
    _is_root: bool

    def __init__(
        self, module: nn.Cell, process_group: Any = None, sharding_strategy: ShardingStrategy | None = None,
        cpu_offload: Any = None, auto_wrap_policy: Callable | None = None, backward_prefetch: Any = None,
        mixed_precision: MixedPrecision | None = None, ignored_modules: Any = None,
        param_init_fn: Callable | None = None, device_id: Any = None, sync_module_states: bool = False,
        forward_prefetch: bool = False, limit_all_gathers: bool = True, use_orig_params: bool = False,
        ignored_states: Any = None, device_mesh: Any = None,
    ) -> None:  # fmt: skip
        ignored = [*(ignored_modules or ()), *(ignored_states or ())]
        ignored += [weight for each in ignored if isinstance(each, nn.Cell) for weight in parameters(each)]
        # A pair of groups, one that shards and one that replicates, spans the job.
        group = group_or_world(None if isinstance(process_group, tuple) else process_group)
        group = group if device_mesh is None else _group_of(device_mesh)
        if auto_wrap_policy is not None:
            wrap = functools.partial(
                FullyShardedDataParallel, process_group=group, sharding_strategy=sharding_strategy,
                mixed_precision=mixed_precision, param_init_fn=param_init_fn, sync_module_states=sync_module_states,
                ignored_states=ignored,
            )  # fmt: skip
            _wrap_inside(module, auto_wrap_policy, wrap, ignored)
        _materialise(module, param_init_fn)
        for inner in self.fsdp_modules(module):
            inner._is_root = False
        super().__init__(module, "_fsdp_wrapped_module")
        self.process_group, self.rank, self.world_size = group, group.rank(), group.size()
        self.sharding_strategy = sharding_strategy or ShardingStrategy.FULL_SHARD
        self.mixed_precision, self.cpu_offload = mixed_precision or MixedPrecision(), cpu_offload or CPUOffload()
        self._is_root, self._is_summoned, self._settings = True, False, _settings(StateDictType.FULL_STATE_DICT)
        self._buffer_dtypes: dict[str, Any] = {}
        self._unit = _Unit([module], group, ignored, is_flat=True)
        self._unit.is_sharded = self.sharding_strategy is not ShardingStrategy.NO_SHARD
        self._unit.compute_in(self.mixed_precision.param_dtype, tuple(self.mixed_precision._module_classes_to_ignore))
        for tensor in (*self._unit.weights, *buffers(module)) if sync_module_states else ():
            broadcast_from_rank(tensor, group.ranks[0], group)
        self._unit.agree()
        self.register_state_dict_post_hook(_finish_state)

    @property
    def module(self) -> nn.Cell:
        inner = self._inner()
        return inner._inner() if isinstance(inner, _Wrapper) else inner

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        precision = self.mixed_precision
        if self._is_root and not self._unit.has_run and precision.buffer_dtype is not None:
            self._buffer_dtypes = {_plain_name(self, name): buffer.dtype for name, buffer in named_buffers(self)}
            for table in (_buffers_in(cell) for cell in modules(self)):
                table.update(_in_dtype(dict(table), precision.buffer_dtype))
        if precision.cast_forward_inputs or (self._is_root and precision.cast_root_forward_inputs):
            args, kwargs = _in_dtype((args, kwargs), precision.param_dtype)
        self._unit.enter()
        try:
            return self._inner()(*args, **kwargs)
        finally:
            self._unit.leave()

    def _shown_name(self, name: str) -> str:
        """A parameter's name loses the wrappers while the whole parameters are summoned."""
        return name.replace("_fsdp_wrapped_module.", "") if self._is_summoned else name

    def parameters_and_names(self, name_prefix: str = "", expand: bool = True) -> Iterator[tuple[str, ms.Parameter]]:
        return ((self._shown_name(name), weight) for name, weight in super().parameters_and_names(name_prefix, expand))

    def check_is_root(self) -> bool:
        return self._is_root

    def clip_grad_norm_(self, max_norm: float, norm_type: float = 2.0) -> ms.Tensor:
        return clip_grad_norm_(parameters(self), max_norm, norm_type)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        before = [(each._unit, each._unit.syncs) for each in self.fsdp_modules(self)]
        for unit, _ in before:
            unit.syncs = False
        try:
            yield
        finally:
            for unit, syncs in before:
                unit.syncs = syncs

    @staticmethod
    def fsdp_modules(module: nn.Cell, root_only: bool = False) -> list[FullyShardedDataParallel]:
        found = [each for each in modules(module) if isinstance(each, FullyShardedDataParallel)]
        return [each for each in found if each._is_root or not root_only]

    @staticmethod
    @contextlib.contextmanager
    def summon_full_params(
        module: nn.Cell, recurse: bool = True, writeback: bool = True, rank0_only: bool = False,
        offload_to_cpu: bool = False, with_grads: bool = False,
    ) -> Iterator[None]:  # fmt: skip
        wrappers = FullyShardedDataParallel.fsdp_modules(module, root_only=not recurse)
        kept = [] if writeback else [(weight, _copied(weight)) for each in wrappers for weight in each._unit.weights]
        for each in wrappers:
            each._is_summoned = True
        try:
            yield
        finally:
            for weight, values in kept:
                _store(weight, values)
            for each in wrappers:
                each._is_summoned = False
        for each in wrappers if writeback else ():
            each._unit.agree()

    @staticmethod
    def get_state_dict_type(module: nn.Cell) -> StateDictSettings:
        found = FullyShardedDataParallel.fsdp_modules(module)
        return found[0]._settings if found else _settings(StateDictType.FULL_STATE_DICT)

    @staticmethod
    def set_state_dict_type(
        module: nn.Cell, state_dict_type: StateDictType, state_dict_config: Any = None,
        optim_state_dict_config: Any = None,
    ) -> StateDictSettings:  # fmt: skip
        before = FullyShardedDataParallel.get_state_dict_type(module)
        for each in FullyShardedDataParallel.fsdp_modules(module):
            each._settings = _settings(state_dict_type, state_dict_config, optim_state_dict_config)
        return before

    @staticmethod
    @contextlib.contextmanager
    def state_dict_type(
        module: nn.Cell, state_dict_type: StateDictType, state_dict_config: Any = None,
        optim_state_dict_config: Any = None,
    ) -> Iterator[None]:  # fmt: skip
        change = FullyShardedDataParallel.set_state_dict_type
        before = change(module, state_dict_type, state_dict_config, optim_state_dict_config)
        try:
            yield
        finally:
            change(module, **vars(before))

    @staticmethod
    def optim_state_dict(model: nn.Cell, optim: Any, optim_state_dict: dict | None = None, group: Any = None) -> dict:
        is_left_out = _optimizer_is_on_rank0(model) and get_rank(group)
        return {} if is_left_out else _copied(_by_name(model, optim, optim_state_dict))

    @staticmethod
    def optim_state_dict_to_load(
        model: nn.Cell, optim: Any, optim_state_dict: dict, is_named_optimizer: bool = False,
        load_directly: bool = False, group: Any = None,
    ) -> dict:  # fmt: skip
        named = _of_first_worker(optim_state_dict, group) if _optimizer_is_on_rank0(model) else optim_state_dict
        state = _by_position(model, optim, named)
        if load_directly:
            optim.load_state_dict(state)
        return state

    @staticmethod
    def full_optim_state_dict(
        model: nn.Cell, optim: Any, optim_input: Any = None, rank0_only: bool = True, group: Any = None
    ) -> dict:
        return {} if rank0_only and get_rank(group) else _copied(_by_name(model, optim))

    @staticmethod
    def sharded_optim_state_dict(model: nn.Cell, optim: Any, group: Any = None) -> dict:
        return _copied(_by_name(model, optim))

    @staticmethod
    def shard_full_optim_state_dict(
        full_optim_state_dict: dict, model: nn.Cell, optim_input: Any = None, optim: Any = None
    ) -> dict:
        return _by_position(model, optim, full_optim_state_dict)

    @staticmethod
    def flatten_sharded_optim_state_dict(sharded_optim_state_dict: dict, model: nn.Cell, optim: Any) -> dict:
        return _by_position(model, optim, sharded_optim_state_dict)

    @staticmethod
    def scatter_full_optim_state_dict(
        full_optim_state_dict: dict | None, model: nn.Cell, optim_input: Any = None, optim: Any = None,
        group: Any = None,
    ) -> dict:  # fmt: skip
        return _by_position(model, optim, _of_first_worker(full_optim_state_dict, group))

    @staticmethod
    def rekey_optim_state_dict(
        optim_state_dict: dict, optim_state_key_type: OptimStateKeyType, model: nn.Cell, optim_input: Any = None,
        optim: Any = None,
    ) -> dict:  # fmt: skip
        is_named = any(isinstance(key, str) for group in optim_state_dict["param_groups"] for key in group["params"])
        if is_named == (optim_state_key_type is OptimStateKeyType.PARAM_NAME):
            return optim_state_dict
        if is_named:
            return _by_position(model, optim, optim_state_dict)
        if optim is None:
            return _rekeyed(optim_state_dict, list(_weight_names(model).values()))
        return _by_name(model, optim, optim_state_dict)


def _optimizer_is_on_rank0(model: nn.Cell) -> bool:
    return getattr(FullyShardedDataParallel.get_state_dict_type(model).optim_state_dict_config, "rank0_only", False)


class ShardedGradScaler(GradScaler):
    """Every worker has the whole averaged gradient, so all find the same overflow."""

    def __init__(
        self, device: str = "cuda", init_scale: float = 2.0**16, backoff_factor: float = 0.5,
        growth_factor: float = 2.0, growth_interval: int = 2000, enabled: bool = True,
    ) -> None:  # fmt: skip
        super().__init__(device, init_scale, growth_factor, backoff_factor, growth_interval, enabled)


_wrap_options: list[dict] = []


@contextlib.contextmanager
def enable_wrap(*, wrapper_cls: Callable, **options: Any) -> Iterator[None]:
    _wrap_options.append({"wrapper_cls": wrapper_cls, **options})
    try:
        yield
    finally:
        _wrap_options.pop()


def wrap_if_enabled(module: nn.Cell, **overrides: Any) -> nn.Cell:
    if not _wrap_options:
        return module
    options = {**_wrap_options[-1], **overrides}
    return options.pop("wrapper_cls")(module, **options)
