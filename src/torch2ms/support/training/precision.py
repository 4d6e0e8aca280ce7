"""Mixed precision on `mindspore.amp`. What asks for "cuda" is off in a process that has no accelerator."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import amp
from mindspore.train.amp import AMP_AUTO_BLACK_LIST, AMP_AUTO_WHITE_LIST, AmpDecorator, AmpLevel

from ..internals import _unrecorded
from ..widening import _blocks
from .devices import Device, has_accelerator
from .tape import grad, overwrite_grad


def _is_this_device(device: Any) -> bool:
    return (Device(device).type != "cpu") == has_accelerator()


class autocast(contextlib.ContextDecorator):
    """For a block or a function. An accelerator takes MindSpore's "auto" level, and a CPU the casts of PyTorch's."""

    def __init__(
        self, device_type: str = "cuda", dtype: Any = None, enabled: bool = True, cache_enabled: bool | None = None
    ) -> None:
        self.applies = _is_this_device(device_type)
        self.dtype = (dtype or (ms.float16 if has_accelerator() else ms.bfloat16)) if enabled else None
        if self.dtype not in (ms.float16, ms.bfloat16):
            self.dtype = None
        self.device, self._enabled = device_type, self.applies and self.dtype is not None
        self.fast_dtype = dtype or get_autocast_dtype(device_type)
        casts = self.dtype is not None and has_accelerator()
        low: list = [(operation.__name__, []) for operation in AMP_AUTO_WHITE_LIST]
        high: list = [(operation.__name__, []) for operation in AMP_AUTO_BLACK_LIST]
        self.strategy = (
            AmpDecorator(AmpLevel.AmpAuto, self.dtype, low, high)
            if casts
            else AmpDecorator(AmpLevel.AmpO0, ms.float16, [], [])
        )

    def __enter__(self) -> Any:
        if self.applies:
            _blocks.append(self.dtype)
            self.strategy.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        if self.applies:
            _blocks.pop()
            self.strategy.__exit__(*exception)


def accelerator_autocast(enabled: bool = True, dtype: Any = None, cache_enabled: bool = True) -> autocast:
    return autocast("cuda", dtype, enabled)


def cpu_autocast(enabled: bool = True, dtype: Any = None, cache_enabled: bool = True) -> autocast:
    return autocast("cpu", dtype, enabled)


def current_precision() -> contextlib.AbstractContextManager:
    """Brings back the `autocast` block that is open now."""
    if not _blocks or _blocks[-1] is None:
        return contextlib.nullcontext()
    return autocast("cuda" if has_accelerator() else "cpu", _blocks[-1])


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    return _is_this_device(device_type) and bool(_blocks) and _blocks[-1] is not None


def get_autocast_dtype(device_type: str = "cuda") -> Any:
    if is_autocast_enabled(device_type):
        return _blocks[-1]
    return ms.bfloat16 if Device(device_type).type == "cpu" else ms.float16


def custom_fwd(fwd: Callable | None = None, *, device_type: str = "cuda", cast_inputs: Any = None) -> Callable:
    """For the `forward` of a custom function: note the precision, or leave it for `cast_inputs`."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    def cast(value: Any) -> Any:
        is_castable = isinstance(value, ms.Tensor) and value.is_floating_point() and value.dtype != ms.float64
        return value.to(cast_inputs) if is_castable else value

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        is_on = is_autocast_enabled(device_type)
        ctx.autocast_dtype = get_autocast_dtype(device_type) if is_on and cast_inputs is None else None
        if not is_on or cast_inputs is None:
            return fwd(ctx, *args, **kwargs)
        with autocast(device_type, enabled=False):
            return fwd(ctx, *map(cast, args), **{name: cast(value) for name, value in kwargs.items()})

    return forward


def custom_bwd(bwd: Callable | None = None, *, device_type: str = "cuda") -> Callable:
    """For the `backward` of a custom function: use the precision that `forward` had."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *gradients: Any) -> Any:
        with autocast(device_type, ctx.autocast_dtype, ctx.autocast_dtype is not None):
            return bwd(ctx, *gradients)

    return backward


class GradScaler:
    """Dynamic loss scaling. Unlike `amp.DynamicLossScaler`, it has two factors and a state that can be saved."""

    def __init__(
        self, device: str = "cuda", init_scale: float = 2.0**16, growth_factor: float = 2.0,
        backoff_factor: float = 0.5, growth_interval: int = 2000, enabled: bool = True,
    ) -> None:  # fmt: skip
        self._enabled = bool(enabled) and (Device(device).type == "cpu" or has_accelerator())
        self._state = {
            "scale": float(init_scale), "growth_factor": growth_factor, "backoff_factor": backoff_factor,
            "growth_interval": growth_interval, "_growth_tracker": 0,
        }  # fmt: skip
        #: For each optimizer that was unscaled since the last update: whether its gradients were finite.
        self._finite: dict = {}

    def scale(self, outputs: Any) -> Any:
        if not self._enabled:
            return outputs
        if isinstance(outputs, ms.Tensor):
            is_narrow_loss = outputs.dtype == ms.float16 and outputs.ndim == 0
            return (outputs.float() if is_narrow_loss else outputs) * self.get_scale()
        return (tuple if isinstance(outputs, tuple) else list)(map(self.scale, outputs))

    def unscale_(self, optimizer: Any) -> None:
        if not self._enabled:
            return
        if id(optimizer) in self._finite:
            raise RuntimeError("unscale_() has already been called on this optimizer since the last update()")
        reached = [p for group in optimizer.param_groups for p in group["params"] if grad(p) is not None]
        with _unrecorded():
            self._finite[id(optimizer)] = not reached or bool(amp.all_finite(tuple(map(grad, reached))))
            for parameter in reached:
                overwrite_grad(parameter, grad(parameter) * (1 / self.get_scale()))

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        if id(optimizer) not in self._finite:
            self.unscale_(optimizer)
        return optimizer.step(*args, **kwargs) if self._finite.get(id(optimizer), True) else None

    def update(self, new_scale: Any = None) -> None:
        state = self._state
        if not self._enabled:
            return
        if new_scale is not None:
            state["scale"] = float(new_scale)
        elif not all(self._finite.values()):
            state.update(scale=state["scale"] * state["backoff_factor"], _growth_tracker=0)
        elif state["_growth_tracker"] + 1 == state["growth_interval"]:
            grown = state["scale"] * state["growth_factor"]
            state.update(scale=grown if grown < 3.4e38 else state["scale"], _growth_tracker=0)
        else:
            state["_growth_tracker"] += 1
        self._finite.clear()

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        return self._state["scale"] if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        return self._state["growth_factor"]

    def get_backoff_factor(self) -> float:
        return self._state["backoff_factor"]

    def get_growth_interval(self) -> float:
        return self._state["growth_interval"]

    def set_growth_factor(self, new_factor: float) -> None:
        self._state["growth_factor"] = new_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        self._state["backoff_factor"] = new_factor

    def set_growth_interval(self, new_interval: int) -> None:
        self._state["growth_interval"] = new_interval

    def state_dict(self) -> dict:
        return dict(self._state) if self._enabled else {}

    def load_state_dict(self, state_dict: dict) -> None:
        if self._enabled:
            self._state.update(state_dict)


class AcceleratorGradScaler(GradScaler):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("cuda", *args, **kwargs)
