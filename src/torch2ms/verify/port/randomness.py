"""Give MindSpore's random operations the numbers that the original got."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import mint, ops

from .. import draws
from ..tracing import frames
from .blame import name_of
from .findings import Doubt
from .private import INITIALIZER_SEED
from .replay import Replay
from .tensors import like, to_array


def install(replay: Replay) -> None:
    patches, shared = replay.session.patches, replay.draws

    def number(value: Any) -> Any:
        return to_array(value) if isinstance(value, ms.Tensor) else value

    def permutation(shape: Any, *_: Any, **__: Any) -> np.ndarray:
        return shared.permutation(shape[0]) if replay.matches.stack else np.arange(shape[0])

    def choices(shape: Any, input: Any, num_samples: Any, replacement: bool = True, *_: Any, **__: Any) -> np.ndarray:
        return shared.choices(to_array(input), int(num_samples), replacement)

    def categorical(shape: Any, logits: Any, num_sample: Any, *_: Any, **__: Any) -> np.ndarray:
        values = to_array(logits).astype(np.float64)
        return shared.choices(np.exp(values - values.max(-1, keepdims=True)), int(num_sample), True)

    def bernoulli(shape: Any, input: Any, p: Any = 0.5, *_: Any, **__: Any) -> np.ndarray:
        return shared.uniform(shape) < number(p)

    def method(value: Callable[..., Any]) -> Callable[..., Any]:
        return lambda shape, primitive, *arguments: value(shape, *arguments)

    values: list[tuple[Any, str, Callable[..., Any]]] = [
        (ops.StandardNormal, "__call__", lambda shape, *_: shared.normal(shape)),
        (ops.UniformReal, "__call__", lambda shape, *_: shared.uniform(shape)),
        (ops.UniformInt, "__call__", lambda shape, _, __, low, high: shared.integers(int(low), int(high), shape)),
        (ops.Bernoulli, "__call__", method(bernoulli)),
        (ops.Multinomial, "__call__", method(choices)),
        (ops, "multinomial", choices),
        (ms.Tensor, "multinomial", choices),
        (ops, "random_categorical", categorical),
        (ops, "randperm", permutation),
        (ops, "shuffle", lambda shape, x, *_, **__: to_array(x)[permutation(shape)]),
        (mint, "rand rand_like", lambda shape, *_, **__: shared.uniform(shape)),
        (mint, "randn randn_like", lambda shape, *_, **__: shared.normal(shape)),
        (mint, "randperm", permutation),
        (mint, "bernoulli", lambda shape, input, **_: shared.uniform(shape) < to_array(input)),
        (
            mint,
            "multinomial",
            lambda shape, input, num_samples, replacement=False: choices(shape, input, num_samples, replacement),
        ),
    ]
    for owner, names, value in values:
        for name in names.split():
            patches.wrap(owner, name, functools.partial(_draw, replay, value))
    for kind, drawn_axes in ((ops.Dropout, None), (ops.Dropout2D, 2), (ops.Dropout3D, 2)):
        patches.wrap(kind, "__call__", functools.partial(_dropout_primitive, replay, drawn_axes))
    for name, drawn_axes in (("Dropout", None), ("Dropout2d", 2)):
        patches.wrap(mint.nn.functional, name.lower(), functools.partial(_dropout_function, replay, drawn_axes))
        patches.wrap(getattr(mint.nn, name), "construct", functools.partial(_dropout_layer, replay, drawn_axes))
    _keep_numpy_in_step(replay)


def _is_initialising() -> bool:
    """The first weights are replaced anyway, and the two frameworks draw them differently."""
    for frame in frames():
        module = frame.f_globals.get("__name__", "")
        if module.endswith(("ms_support.modules.init", "mindspore.common.initializer")):
            return True
        if not module.startswith(("mindspore.", "torch2ms.")) and "ms_support" not in module:
            return False
    return False


def _is_on_meta() -> bool:
    """There PyTorch draws nothing."""
    is_meta = getattr(sys.modules.get("ms_support.defaults"), "is_meta", None)
    return bool(is_meta and is_meta(None))


def _draw(replay: Replay, value: Callable[..., Any], real: Any, *arguments: Any, **options: Any) -> Any:
    """MindSpore makes the tensor, with the right shape and dtype, and the shared numbers fill it."""
    if not replay.is_watching() or _is_initialising() or _is_on_meta():
        return real(*arguments, **options)
    with replay.pause():
        result = real(*arguments, **options)
    return like(result, np.asarray(value(tuple(result.shape), *arguments, **options)).reshape(result.shape))


def _keep_numpy_in_step(replay: Replay) -> None:
    """MindSpore seeds NumPy and draws from it, which PyTorch does not."""
    patches, run, own = replay.session.patches, replay.recording.run, np.random.mtrand.RandomState(draws.SEED)
    patches.set(*INITIALIZER_SEED, lambda: own.randint(1, 2**63, dtype=np.int64))

    def seed(real: Any, seed: Any = None) -> None:
        caller = next(frame for frame in frames() if not frame.f_globals["__name__"].startswith("torch2ms."))
        if not caller.f_globals["__name__"].startswith("mindspore.") or seed in run["numpy_seeds"]:
            real(draws.SEED if seed is None else seed)

    def draw(value: Callable[..., Any], real: Any, *arguments: Any, **options: Any) -> Any:
        caller = next(frame for frame in frames() if not frame.f_globals["__name__"].startswith("torch2ms."))
        is_users = replay.is_watching() and replay.program.path_of(caller.f_code.co_filename)
        return (value if is_users else real)(*arguments, **options)

    patches.wrap(np.random, "seed", seed)
    if not run["numpy_draws"]:
        for name, value in draws.numpy_functions(replay.draws).items():
            patches.wrap(np.random, name, functools.partial(draw, value))


def _dropout_primitive(replay: Replay, drawn_axes: int | None, real: Any, primitive: Any, x: Any) -> tuple[Any, Any]:
    if not replay.program.is_home():
        return real(primitive, x)
    shape = x.shape if drawn_axes is None else x.shape[:drawn_axes] + (1,) * (x.ndim - drawn_axes)
    mask = _mask(replay, x, shape, 1 - primitive.keep_prob)
    return x * mask, mask


def _dropout_function(
    replay: Replay, drawn_axes: int | None, real: Any, input: Any, p: float = 0.5, training: bool = True, **_: Any
) -> Any:
    shape = input.shape if drawn_axes is None else input.shape[:drawn_axes] + (1,) * (input.ndim - drawn_axes)
    return input * _mask(replay, input, shape, p) if training and p else input


def _dropout_layer(replay: Replay, drawn_axes: int | None, real: Any, layer: Any, input: Any) -> Any:
    return _dropout_function(replay, drawn_axes, real, input, layer.p, layer.training)


def _mask(replay: Replay, x: Any, shape: tuple[int, ...], rate: float) -> Any:
    calls = replay.matches
    for frame in calls.stack:
        if type(frame.cell).__name__ in ("LSTM", "GRU", "RNN") or isinstance(
            frame.cell, (ms.nn.LSTM, ms.nn.GRU, ms.nn.RNN)
        ):
            frame.rates.append(rate)
            return like(x, np.ones((1,) * x.ndim))
    theirs = _match(replay, shape, rate) if replay.is_watching() and rate > 1e-7 else shape
    mask = draws.dropout_mask(theirs, rate)
    if tuple(theirs) != tuple(shape) and sorted(theirs) == sorted(shape) and min(shape) > 1:  # the batch is elsewhere
        axes = list(range(len(shape)))
        mask = mask.transpose([axes.pop(next(i for i, a in enumerate(axes) if theirs[a] == size)) for size in shape])
    return like(x, mask.reshape(shape))


def _match(replay: Replay, shape: tuple[int, ...], rate: float) -> tuple[int, ...]:
    """Find the original's dropout that this one stands for, compare the rates, and give its shape."""
    calls, layers = replay.matches, replay.recording.layers
    alike = [item for item in enumerate(replay.step["dropouts"]) if math.prod(item[1]["shape"]) == math.prod(shape)]
    near = [item for item in alike if item[0] not in calls.dropouts_used and item[1]["at"] > calls.cursor - 1]
    if not calls.is_on_track or not near:
        earlier = [dropout for step in replay.recording.steps[:2] for dropout in step["dropouts"]]
        known = [dropout for _, dropout in alike] + earlier
        same = [tuple(dropout["shape"]) for dropout in known if sorted(dropout["shape"]) == sorted(shape)]
        return shape if not same or shape in same else same[0]
    number, theirs = near[0]
    between = [calls.recorded[n]["layer"] for n in range(calls.cursor + 1, theirs["at"]) if n not in calls.used]
    if any(calls.is_weighted(layer) and layer in replay.pairing.cell_of for layer in between):
        return shape  # it belongs to a later layer
    calls.dropouts_used.add(number)
    if abs(theirs["rate"] - rate) > 1e-6:
        layer = theirs["layer"]
        message = f"drops {100 * rate:.3g}% in the port and {100 * theirs['rate']:.3g}% in the original"
        doubt = Doubt("forward", "dropout" if layer is None else name_of(layers[layer]), message, theirs["place"])
        doubt.layer, doubt.port = layer, replay.program.place()
        doubt.call = min(theirs["at"], len(calls.recorded) - 1)
        if calls.stack and not replay.program.body(type(calls.stack[-1].cell).construct):
            doubt.port, doubt.related = replay.cells.made(calls.stack[-1].cell) or doubt.port, [doubt.port]
            doubt.original = layers[layer]["made"] if layer is not None and layers[layer]["builtin"] else doubt.original
        if abs(1 - rate - theirs["rate"]) < 1e-6:
            doubt.causes.append("The first argument of nn.Dropout is the share to keep; write nn.Dropout(p=...).")
        if not theirs["rate"]:
            doubt.causes.append("The original is in evaluation mode. Call set_train(False), or pass training= on.")
            doubt.topics = ["mode", "dropout"]
            doubt.related.append(replay.mode_place)
            if replay.mode_place and calls.stack and calls.stack[0].cell.training:
                doubt.port, doubt.related, doubt.topics = replay.mode_place, [doubt.port], ["mode"]
        replay.findings.doubt(doubt)
    return tuple(theirs["shape"])
