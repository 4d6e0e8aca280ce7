"""The other adaptive optimizers, with PyTorch's updates."""

from __future__ import annotations

import math
from typing import Any

import mindspore as ms
from mindspore import ops

from ..memory import _store
from .optimizer import _counter
from .stepping import FirstOrderOptimizer, moving_average, with_decay


class RMSprop(FirstOrderOptimizer):
    def __init__(
        self, params: Any, lr: float = 1e-2, alpha: float = 0.99, eps: float = 1e-8, weight_decay: float = 0,
        momentum: float = 0, centered: bool = False, capturable: bool = False, foreach: bool | None = None,
        maximize: bool = False, differentiable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(
            params, lr=lr, momentum=momentum, alpha=alpha, eps=eps, centered=centered, weight_decay=weight_decay,
            capturable=capturable, foreach=foreach, maximize=maximize, differentiable=differentiable,
        )  # fmt: skip

    def _buffers(self, group: dict) -> tuple:
        return ("square_avg",) + ("momentum_buffer",) * (group["momentum"] > 0) + ("grad_avg",) * group["centered"]

    def _update(self, parameter: ms.Tensor, gradient: ms.Tensor, state: dict, group: dict, is_first: bool) -> None:
        gradient = with_decay(gradient, parameter, group)
        square = state["square_avg"] = moving_average(state["square_avg"], gradient * gradient, group["alpha"])
        if group["centered"]:
            mean = state["grad_avg"] = moving_average(state["grad_avg"], gradient, group["alpha"])
            square = square - mean * mean
        change = gradient / (square.sqrt() + float(group["eps"]))
        if group["momentum"] > 0:
            change = state["momentum_buffer"] = state["momentum_buffer"] * float(group["momentum"]) + change
        _store(parameter, parameter - change * float(group["lr"]))


class Adagrad(FirstOrderOptimizer):
    def __init__(
        self, params: Any, lr: float = 1e-2, lr_decay: float = 0, weight_decay: float = 0,
        initial_accumulator_value: float = 0, eps: float = 1e-10, foreach: bool | None = None, *,
        maximize: bool = False, differentiable: bool = False, fused: bool | None = None,
    ) -> None:  # fmt: skip
        super().__init__(
            params, lr=lr, lr_decay=lr_decay, eps=eps, weight_decay=weight_decay, foreach=foreach, maximize=maximize,
            initial_accumulator_value=initial_accumulator_value, differentiable=differentiable, fused=fused,
        )  # fmt: skip
        for group in self.param_groups:
            for parameter in group["params"]:
                self.state[parameter] = {"step": _counter(0), "sum": self._start("sum", parameter, group)}

    def share_memory(self) -> None:
        """There is one process, so nothing is shared."""

    def _buffers(self, group: dict) -> tuple:
        return ("sum",)

    def _start(self, name: str, parameter: ms.Tensor, group: dict) -> ms.Tensor:
        return ops.zeros_like(ops.stop_gradient(parameter)) + float(self.defaults["initial_accumulator_value"])

    def _update(self, parameter: ms.Tensor, gradient: ms.Tensor, state: dict, group: dict, is_first: bool) -> None:
        gradient = with_decay(gradient, parameter, group)
        state["sum"] = state["sum"] + gradient * gradient
        rate = float(group["lr"]) / (1 + (state["step"] - 1) * group["lr_decay"])
        _store(parameter, parameter - gradient / (state["sum"].sqrt() + float(group["eps"])) * rate)


class Adadelta(FirstOrderOptimizer):
    def __init__(
        self, params: Any, lr: float = 1.0, rho: float = 0.9, eps: float = 1e-6, weight_decay: float = 0,
        foreach: bool | None = None, *, capturable: bool = False, maximize: bool = False, differentiable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(
            params, lr=lr, rho=rho, eps=eps, weight_decay=weight_decay, maximize=maximize, capturable=capturable,
            foreach=foreach, differentiable=differentiable,
        )  # fmt: skip

    def _buffers(self, group: dict) -> tuple:
        return "square_avg", "acc_delta"

    def _update(self, parameter: ms.Tensor, gradient: ms.Tensor, state: dict, group: dict, is_first: bool) -> None:
        gradient, eps = with_decay(gradient, parameter, group), float(group["eps"])
        state["square_avg"] = moving_average(state["square_avg"], gradient * gradient, group["rho"])
        change = gradient * (state["acc_delta"] + eps).sqrt() * (state["square_avg"] + eps).rsqrt()
        state["acc_delta"] = moving_average(state["acc_delta"], change * change, group["rho"])
        _store(parameter, parameter - change * float(group["lr"]))


class Adamax(FirstOrderOptimizer):
    def __init__(
        self, params: Any, lr: float = 2e-3, betas: tuple = (0.9, 0.999), eps: float = 1e-8, weight_decay: float = 0,
        foreach: bool | None = None, *, maximize: bool = False, differentiable: bool = False, capturable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(
            params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, foreach=foreach, maximize=maximize,
            differentiable=differentiable, capturable=capturable,
        )  # fmt: skip

    def _buffers(self, group: dict) -> tuple:
        return "exp_avg", "exp_inf"

    def _update(self, parameter: ms.Tensor, gradient: ms.Tensor, state: dict, group: dict, is_first: bool) -> None:
        gradient = with_decay(gradient, parameter, group)
        beta1, beta2 = map(float, group["betas"])
        state["exp_avg"] = moving_average(state["exp_avg"], gradient, beta1)
        state["exp_inf"] = ops.maximum(state["exp_inf"] * beta2, gradient.abs() + float(group["eps"]))
        rate = float(group["lr"]) / (1 - beta1 ** state["step"])
        _store(parameter, parameter - state["exp_avg"] / state["exp_inf"] * rate)


class _AdamVariant(FirstOrderOptimizer):
    def _buffers(self, group: dict) -> tuple:
        return "exp_avg", "exp_avg_sq"

    def _advance(self, parameter: ms.Tensor, gradient: ms.Tensor, state: dict, group: dict) -> tuple:
        """Update both averages. Gives the parameter and the gradient, one of them with the weight decay."""
        if group["decoupled_weight_decay"]:
            parameter = parameter - parameter * float(group["lr"] * group["weight_decay"])
        else:
            gradient = with_decay(gradient, parameter, group)
        state["exp_avg"] = moving_average(state["exp_avg"], gradient, group["betas"][0])
        state["exp_avg_sq"] = moving_average(state["exp_avg_sq"], gradient * gradient, group["betas"][1])
        return parameter, gradient


class NAdam(_AdamVariant):
    _counters = ("step", "mu_product")

    def __init__(
        self, params: Any, lr: float = 2e-3, betas: tuple = (0.9, 0.999), eps: float = 1e-8, weight_decay: float = 0,
        momentum_decay: float = 4e-3, decoupled_weight_decay: bool = False, *, foreach: bool | None = None,
        maximize: bool = False, capturable: bool = False, differentiable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(
            params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, momentum_decay=momentum_decay,
            decoupled_weight_decay=decoupled_weight_decay, maximize=maximize, foreach=foreach, capturable=capturable,
            differentiable=differentiable,
        )  # fmt: skip

    def _update(self, parameter: ms.Tensor, gradient: ms.Tensor, state: dict, group: dict, is_first: bool) -> None:
        value, gradient = self._advance(parameter, gradient, state, group)
        step, (beta1, beta2) = state["step"], map(float, group["betas"])
        now, then = (beta1 * (1 - 0.5 * 0.96 ** (t * group["momentum_decay"])) for t in (step, step + 1))
        product = state["mu_product"] = state.get("mu_product", 1.0) * now
        direction = gradient * ((1 - now) / (1 - product)) + state["exp_avg"] * (then / (1 - product * then))
        spread = (state["exp_avg_sq"] * (1 / (1 - beta2**step))).sqrt() + float(group["eps"])
        _store(parameter, value - direction / spread * float(group["lr"]))


class RAdam(_AdamVariant):
    def __init__(
        self, params: Any, lr: float = 1e-3, betas: tuple = (0.9, 0.999), eps: float = 1e-8, weight_decay: float = 0,
        decoupled_weight_decay: bool = False, *, foreach: bool | None = None, maximize: bool = False,
        capturable: bool = False, differentiable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(
            params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, maximize=maximize, foreach=foreach,
            capturable=capturable, decoupled_weight_decay=decoupled_weight_decay, differentiable=differentiable,
        )  # fmt: skip

    def _update(self, parameter: ms.Tensor, gradient: ms.Tensor, state: dict, group: dict, is_first: bool) -> None:
        value, _ = self._advance(parameter, gradient, state, group)
        step, (beta1, beta2) = state["step"], map(float, group["betas"])
        change = state["exp_avg"] * (float(group["lr"]) / (1 - beta1**step))
        limit = 2 / (1 - beta2) - 1
        length = limit - 2 * step * beta2**step / (1 - beta2**step)
        if length > 5:
            rectifier = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
            spread = state["exp_avg_sq"].sqrt() + float(group["eps"])
            change = change / spread * math.sqrt(rectifier * (1 - beta2**step))
        _store(parameter, value - change)


class Rprop(FirstOrderOptimizer):
    def __init__(
        self, params: Any, lr: float = 1e-2, etas: tuple = (0.5, 1.2), step_sizes: tuple = (1e-6, 50), *,
        capturable: bool = False, foreach: bool | None = None, maximize: bool = False, differentiable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(
            params, lr=lr, etas=etas, step_sizes=step_sizes, foreach=foreach, maximize=maximize,
            differentiable=differentiable, capturable=capturable,
        )  # fmt: skip

    def _buffers(self, group: dict) -> tuple:
        return "prev", "step_size"

    def _start(self, name: str, parameter: ms.Tensor, group: dict) -> ms.Tensor:
        return ops.zeros_like(parameter) + (float(group["lr"]) if name == "step_size" else 0.0)

    def _update(self, parameter: ms.Tensor, gradient: ms.Tensor, state: dict, group: dict, is_first: bool) -> None:
        agreement, size = gradient * state["prev"], state["step_size"]
        shrink, grow = map(float, group["etas"])
        size = ops.where(agreement > 0, size * grow, ops.where(agreement < 0, size * shrink, size))
        state["step_size"] = size.clamp(*map(float, group["step_sizes"]))
        state["prev"] = ops.where(agreement < 0, ops.zeros_like(gradient), gradient)
        _store(parameter, parameter - state["prev"].sign() * state["step_size"])


class ASGD(FirstOrderOptimizer):
    _counters = ("step", "eta", "mu")

    def __init__(
        self, params: Any, lr: float = 1e-2, lambd: float = 1e-4, alpha: float = 0.75, t0: float = 1e6,
        weight_decay: float = 0, foreach: bool | None = None, maximize: bool = False, differentiable: bool = False,
        capturable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(
            params, lr=lr, lambd=lambd, alpha=alpha, t0=t0, weight_decay=weight_decay, foreach=foreach,
            maximize=maximize, differentiable=differentiable, capturable=capturable,
        )  # fmt: skip

    def _buffers(self, group: dict) -> tuple:
        return ("ax",)

    def _update(self, parameter: ms.Tensor, gradient: ms.Tensor, state: dict, group: dict, is_first: bool) -> None:
        lr = float(group["lr"])
        rate = state.get("eta", lr)
        value = parameter - (parameter * float(group["lambd"]) + with_decay(gradient, parameter, group)) * rate
        state["ax"] = moving_average(state["ax"], value, 1 - state.get("mu", 1.0))
        state["eta"] = lr / (1 + group["lambd"] * lr * state["step"]) ** group["alpha"]
        state["mu"] = 1 / max(1, state["step"] - group["t0"])
        _store(parameter, value)
