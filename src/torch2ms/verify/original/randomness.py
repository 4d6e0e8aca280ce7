"""Give PyTorch's random functions the numbers that the port will get."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from .. import draws
from .calls import Calls
from .recorder import Recorder
from .tensors import to_array

_NUMPY_STATE = ("seed", "get_state", "set_state", "get_bit_generator", "set_bit_generator")


def install(recorder: Recorder, calls: Calls) -> None:
    patches, shared = recorder.session.patches, recorder.draws
    draws.keep_order(patches, lambda: None)
    _watch_numpy(recorder)

    def number(value: Any) -> Any:
        return to_array(value) if isinstance(value, torch.Tensor) else value

    def integers(shape: Any, *bounds: Any, low: int = 0, high: int | None = None, **_: Any) -> np.ndarray:
        given = [int(bound) for bound in (*bounds, high) if bound is not None and not isinstance(bound, (tuple, list))]
        return shared.integers(given[0] if len(given) > 1 else low, given[-1], shape)

    def uniform(shape: Any, tensor: Any, a: float = 0.0, b: float = 1.0, **options: Any) -> np.ndarray:
        low, high = options.get("from", a), options.get("to", b)
        return low + (high - low) * shared.uniform(shape)

    def normal(shape: Any, mean: Any = 0.0, std: Any = 1.0, *_: Any, **__: Any) -> np.ndarray:
        return number(mean) + number(std) * shared.normal(shape)

    def bernoulli(shape: Any, input: Any, p: Any = None, **_: Any) -> np.ndarray:
        return shared.uniform(shape) < number(input if p is None else p)

    def choices(shape: Any, input: Any, num_samples: int, replacement: bool = False, **_: Any) -> np.ndarray:
        return shared.choices(to_array(input), num_samples, replacement)

    def permutation(shape: Any, *_: Any, **__: Any) -> np.ndarray:
        return shared.permutation(shape[0]) if calls.stack else np.arange(shape[0])

    values: list[tuple[Any, str, Callable[..., Any]]] = [
        (torch, "rand rand_like", lambda shape, *_, **__: shared.uniform(shape)),
        (torch, "randn randn_like", lambda shape, *_, **__: shared.normal(shape)),
        (torch, "randint", integers),
        (torch, "randint_like", lambda shape, input, *bounds, **options: integers(shape, *bounds, **options)),
        (torch, "normal", normal),
        (torch, "bernoulli", bernoulli),
        (torch, "multinomial", choices),
        (torch, "randperm", permutation),
        (torch.Tensor, "uniform_", uniform),
        (torch.Tensor, "normal_", lambda shape, tensor, *rest, **options: normal(shape, *rest, **options)),
        (torch.Tensor, "bernoulli", bernoulli),
        (torch.Tensor, "bernoulli_", lambda shape, tensor, p=0.5, **_: bernoulli(shape, p)),
        (torch.Tensor, "multinomial", choices),
        (torch.Tensor, "exponential_", lambda shape, tensor, lambd=1.0, **_: -np.log(shared.uniform(shape)) / lambd),
        (torch.Tensor, "random_", lambda shape, t, *ends, **_: integers(shape, *ends) if ends else to_array(t)),
    ]
    for owner, names, value in values:
        for name in names.split():
            patches.wrap(owner, name, functools.partial(_draw, recorder, value))

    dropout = Dropout(recorder, calls)
    for name, spatial in (("dropout", 0), ("dropout1d", 1), ("dropout2d", 2), ("dropout3d", 3)):
        patches.wrap(functional, name, functools.partial(dropout.apply, spatial))
    patches.wrap(torch, "dropout", lambda real, input, p, train: functional.dropout(input, p, train))
    patches.wrap(functional, "scaled_dot_product_attention", dropout.attention)


def _draw(recorder: Recorder, value: Callable[..., Any], real: Any, *arguments: Any, **options: Any) -> Any:
    """PyTorch makes the tensor, with the right shape, dtype and device, and the shared numbers fill it."""
    result = real(*arguments, **options)
    is_initialiser = sys._getframe(2).f_globals.get("__name__") == "torch.nn.init"
    if result.is_meta:
        return result
    if is_initialiser:
        recorder.initialised(result)
    elif recorder.is_watching() and not result.is_complex():
        filled = np.asarray(value(tuple(result.shape), *arguments, **options))
        result.detach().copy_(torch.from_numpy(filled).reshape(result.shape))
    return result


def _watch_numpy(recorder: Recorder) -> None:
    def seed(real: Any, seed: Any = None) -> None:
        if isinstance(seed, int) and seed not in recorder.run["numpy_seeds"]:
            recorder.run["numpy_seeds"].append(seed)
        real(draws.SEED if seed is None else seed)

    def draw(real: Any, *arguments: Any, **options: Any) -> Any:
        recorder.run["numpy_draws"] |= recorder.is_watching()
        return real(*arguments, **options)

    recorder.session.patches.wrap(np.random, "seed", seed)
    for name in draws.numpy_functions(recorder.draws):
        recorder.session.patches.wrap(np.random, name, draw)


class Dropout:
    def __init__(self, recorder: Recorder, calls: Calls) -> None:
        self.recorder, self.calls = recorder, calls

    def apply(
        self, spatial: int, real: Any, input: Any, p: float = 0.5, training: bool = True, inplace: bool = False
    ) -> Any:
        """`spatial` axes at the end share one draw."""
        if not self.recorder.program.is_home():
            return real(input, p, training, inplace)
        shape = tuple(input.shape)
        if spatial:
            drawn = 2 if input.ndim > spatial + 1 or spatial == 2 else 1
            shape = shape[:drawn] + (1,) * (input.ndim - drawn)
        if self.recorder.is_watching() and (self.calls.is_deep or not self.calls.stack):
            layer = self.calls.stack[-1][1] if self.calls.stack else None
            at = len(self.recorder.step["calls"])
            self.recorder.note("dropouts", rate=float(p) if training else 0.0, shape=shape, layer=layer, at=at)
        if not training or not p:
            return input
        mask = torch.from_numpy(draws.dropout_mask(shape, p)).to(input)
        return input.mul_(mask) if inplace else input * mask

    def attention(
        self,
        real: Any,
        query: Any,
        key: Any,
        value: Any,
        attn_mask: Any = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        **options: Any,
    ) -> Any:
        """The fused kernel draws its own mask, so attention with dropout is spelled out."""
        if not dropout_p:
            return real(query, key, value, attn_mask, dropout_p, is_causal, **options)
        if options.get("enable_gqa"):
            key, value = (part.repeat_interleave(query.size(-3) // part.size(-3), -3) for part in (key, value))
        scores = query @ key.transpose(-2, -1) * (options.get("scale") or 1 / math.sqrt(query.size(-1)))
        if is_causal:
            attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).tril()
        if attn_mask is not None:
            scores = scores.masked_fill(~attn_mask, -math.inf) if attn_mask.dtype == torch.bool else scores + attn_mask
        is_blind = scores.isneginf().all(-1, keepdim=True)
        weights = scores.masked_fill(is_blind, 0.0).softmax(-1).masked_fill(is_blind, 0.0)
        return functional.dropout(weights, dropout_p) @ value
