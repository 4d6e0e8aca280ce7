"""SGD and Adam with PyTorch's updates, on MindSpore's fused kernels."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops

from ..memory import _store
from .stepping import FirstOrderOptimizer, moving_average, with_decay


class SGD(FirstOrderOptimizer):
    _counters = ()

    def __init__(
        self, params: Any, lr: float = 1e-3, momentum: float = 0, dampening: float = 0, weight_decay: float = 0,
        nesterov: bool = False, *, maximize: bool = False, foreach: bool | None = None, differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:  # fmt: skip
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("Nesterov momentum requires a momentum and zero dampening")
        super().__init__(
            params, lr=lr, momentum=momentum, dampening=dampening, weight_decay=weight_decay, nesterov=nesterov,
            maximize=maximize, foreach=foreach, differentiable=differentiable, fused=fused,
        )  # fmt: skip

    def _buffers(self, group: dict) -> tuple:
        return ("momentum_buffer",) if group["momentum"] else ()

    def _update(self, parameter: ms.Tensor, gradient: ms.Tensor, state: dict, group: dict, is_first: bool) -> None:
        gradient = with_decay(gradient, parameter, group)
        if momentum := float(group["momentum"]):
            share = 1.0 if is_first else 1.0 - group["dampening"]
            velocity = state["momentum_buffer"] = state["momentum_buffer"] * momentum + gradient * share
            gradient = gradient + velocity * momentum if group["nesterov"] else velocity
        _store(parameter, parameter - gradient * float(group["lr"]))

    def _kernel(self, group: dict) -> Callable | None:
        if group["maximize"] or group["dampening"]:
            return None
        return _sgd_kernel(bool(group["momentum"]), bool(group["nesterov"]), bool(group["weight_decay"]))

    def _numbers(self, group: dict, step: int) -> tuple:
        return group["lr"], group["momentum"], group["weight_decay"]


@functools.cache
def _sgd_kernel(has_momentum: bool, nesterov: bool, decays: bool) -> Callable:
    descend, accelerate = ops.ApplyGradientDescent(), ops.ApplyMomentum()

    def kernel(parameter: ms.Tensor, gradient: ms.Tensor, buffers: Any, numbers: tuple) -> None:
        lr, momentum, weight_decay = numbers
        if decays:
            gradient = gradient + parameter * weight_decay
        if has_momentum and nesterov:  # on CPU, the kernel ignores its own `use_nesterov`
            accelerate(parameter, buffers[0], lr * momentum, gradient, momentum)
            descend(parameter, lr, gradient)
        elif has_momentum:
            accelerate(parameter, buffers[0], lr, gradient, momentum)
        else:
            descend(parameter, lr, gradient)

    return kernel


class Adam(FirstOrderOptimizer):
    """MindSpore's own Adam adds `eps` before the bias correction, which gives other updates."""

    def __init__(
        self, params: Any, lr: float = 1e-3, betas: tuple = (0.9, 0.999), eps: float = 1e-8, weight_decay: float = 0,
        amsgrad: bool = False, *, foreach: bool | None = None, maximize: bool = False, capturable: bool = False,
        differentiable: bool = False, fused: bool | None = None, decoupled_weight_decay: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(
            params, lr=lr, betas=tuple(betas), eps=eps, weight_decay=weight_decay, amsgrad=amsgrad, maximize=maximize,
            foreach=foreach, capturable=capturable, differentiable=differentiable, fused=fused,
            decoupled_weight_decay=decoupled_weight_decay,
        )  # fmt: skip

    def _buffers(self, group: dict) -> tuple:
        return ("exp_avg", "exp_avg_sq", "max_exp_avg_sq") if group["amsgrad"] else ("exp_avg", "exp_avg_sq")

    def _update(self, parameter: ms.Tensor, gradient: ms.Tensor, state: dict, group: dict, is_first: bool) -> None:
        lr, value = float(group["lr"]), parameter
        beta1, beta2 = map(float, group["betas"])
        if group["decoupled_weight_decay"]:
            value = parameter - parameter * (lr * float(group["weight_decay"]))
        else:
            gradient = with_decay(gradient, parameter, group)
        mean = state["exp_avg"] = moving_average(state["exp_avg"], gradient, beta1)
        square = state["exp_avg_sq"] = moving_average(state["exp_avg_sq"], gradient * gradient, beta2)
        if group["amsgrad"]:
            square = state["max_exp_avg_sq"] = ops.maximum(state["max_exp_avg_sq"], square)
        spread = square.sqrt() * (1 - beta2 ** state["step"]) ** -0.5 + float(group["eps"])
        _store(parameter, value - mean / spread * (lr / (1 - beta1 ** state["step"])))

    def _kernel(self, group: dict) -> Callable | None:
        if group["maximize"] or group["amsgrad"]:
            return None
        return _adam_kernel(bool(group["weight_decay"]), bool(group["decoupled_weight_decay"]))

    def _numbers(self, group: dict, step: int) -> tuple:
        """The bias corrections go into the rate and eps. They must undo the kernel's betas, which are float32."""
        lr, decay = float(group["lr"]), float(group["weight_decay"])
        beta1, beta2 = (float(np.float32(float(beta))) for beta in group["betas"])
        root = math.sqrt(1 - beta2**step)
        decay = lr * decay if group["decoupled_weight_decay"] else decay
        return lr * root / (1 - beta1**step), beta1, beta2, group["eps"] * root, decay, 0


@functools.cache
def _adam_kernel(decays: bool, decoupled: bool) -> Callable:
    descend, adam = ops.ApplyGradientDescent(), ops.Adam()

    def kernel(parameter: ms.Tensor, gradient: ms.Tensor, buffers: Any, numbers: tuple) -> None:
        rate, beta1, beta2, eps, decay, zero = numbers
        if decays and decoupled:
            descend(parameter, decay, parameter)
        elif decays:
            gradient = gradient + parameter * decay
        adam(parameter, buffers[0], buffers[1], zero, zero, rate, beta1, beta2, eps, gradient)

    return kernel


class AdamW(Adam):
    def __init__(
        self, params: Any, lr: float = 1e-3, betas: tuple = (0.9, 0.999), eps: float = 1e-8, weight_decay: float = 1e-2,
        amsgrad: bool = False, *, maximize: bool = False, foreach: bool | None = None, capturable: bool = False,
        differentiable: bool = False, fused: bool | None = None,
    ) -> None:  # fmt: skip
        super().__init__(
            params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize, foreach=foreach, capturable=capturable,
            differentiable=differentiable, fused=fused, decoupled_weight_decay=True,
        )  # fmt: skip
