"""L-BFGS with PyTorch's stopping rules and line search. The search runs on one NumPy vector."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import mindspore as ms
import numpy as np

from ..errors import unsupported
from ..memory import _store
from .grad_mode import enable_grad
from .optimizer import Optimizer
from .tape import grad


class LBFGS(Optimizer):
    def __init__(
        self, params: Any, lr: float = 1, max_iter: int = 20, max_eval: int | None = None, tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9, history_size: int = 100, line_search_fn: str | None = None,
    ) -> None:  # fmt: skip
        if line_search_fn not in (None, "strong_wolfe"):
            raise ValueError("only 'strong_wolfe' is supported")
        defaults = {
            "lr": lr, "max_iter": max_iter, "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad, "tolerance_change": tolerance_change, "history_size": history_size,
            "line_search_fn": line_search_fn,
        }  # fmt: skip
        super().__init__(params, defaults)
        if len(self.param_groups) != 1:
            raise ValueError("LBFGS takes one parameter group")
        if any(parameter.is_complex() for parameter in self.parameters):
            unsupported("TM103", "LBFGS of the port does not take complex parameters")

    def step(self, closure: Callable) -> Any:  # type: ignore[override]
        group, state = self.param_groups[0], self.state[self.parameters[0]]
        closure = enable_grad()(closure)
        evaluations = 0

        def evaluate(position: np.ndarray | None = None) -> tuple:
            nonlocal evaluations
            if position is not None:
                self._move(position)
            evaluations += 1
            state["func_evals"] = state.get("func_evals", 0) + 1
            return closure(), self._gradient()

        first_loss, gradient = evaluate()
        loss = float(first_loss)
        state.setdefault("n_iter", 0)
        for iteration in range(1, group["max_iter"] + 1):
            if np.abs(gradient).max() <= group["tolerance_grad"]:
                break
            direction = _direction(state, gradient, group["history_size"])
            length = float(group["lr"])
            if state["n_iter"] == 1:
                length *= min(1.0, 1.0 / float(np.abs(gradient).sum()))
            state.update(d=direction, t=length, prev_flat_grad=gradient, prev_loss=loss)
            start = _Trial(0.0, loss, gradient, float(gradient @ direction))
            if start.slope > -group["tolerance_change"]:
                break
            origin = np.concatenate([parameter.asnumpy().ravel() for parameter in self.parameters])

            def attempt(length: float, origin: np.ndarray = origin, direction: np.ndarray = direction) -> _Trial:
                value, gradient = evaluate(origin + length * direction)
                return _Trial(length, float(value), gradient, float(gradient @ direction))

            if group["line_search_fn"]:
                budget = group["max_eval"] - evaluations
                found = _wolfe_search(attempt, start, length, float(np.abs(direction).max()), budget)
                state["t"] = found.length
                self._move(origin + found.length * direction)
            elif iteration < group["max_iter"]:
                found = attempt(length)
            else:
                self._move(origin + length * direction)
                break
            loss, gradient = found.loss, found.gradient
            has_settled = min(np.abs(direction * found.length).max(), abs(loss - start.loss))
            if evaluations >= group["max_eval"] or has_settled < group["tolerance_change"]:
                break
        return first_loss

    def _gradient(self) -> np.ndarray:
        parts = [np.zeros_like(p.asnumpy()) if grad(p) is None else grad(p).asnumpy() for p in self.parameters]
        return np.concatenate([part.ravel() for part in parts])

    def _move(self, position: np.ndarray) -> None:
        parts = np.split(position, np.cumsum([parameter.size for parameter in self.parameters])[:-1])
        for parameter, part in zip(self.parameters, parts):
            _store(parameter, ms.Tensor(part.reshape(parameter.shape), parameter.dtype))

    def state_dict(self) -> dict:
        def saved(value: Any) -> Any:
            if isinstance(value, (list, dict)):
                return [*map(saved, value)] if isinstance(value, list) else {k: saved(v) for k, v in value.items()}
            return ms.Tensor(np.array(value)) if isinstance(value, (np.ndarray, np.generic)) else value

        whole = super().state_dict()
        return {**whole, "state": saved(whole["state"])}

    def _loaded(self, name: str, value: Any, parameter: ms.Tensor) -> Any:
        if isinstance(value, list):
            return [self._loaded(name, member, parameter) for member in value]
        return np.array(value.asnumpy())[()] if isinstance(value, ms.Tensor) else value


def _direction(state: dict, gradient: np.ndarray, history_size: int) -> np.ndarray:
    """Add the last move to the history, and apply the two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    state["n_iter"] += 1
    if state["n_iter"] == 1:
        state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
        return -gradient
    change, move = gradient - state["prev_flat_grad"], state["d"] * float(state["t"])
    if (curvature := change @ move) > 1e-10:
        for name, newest in (("old_dirs", change), ("old_stps", move), ("ro", np.reciprocal(curvature))):
            state[name] = [*state[name], newest][-history_size:]
        state["H_diag"] = curvature / (change @ change)
    history = list(zip(state["old_dirs"], state["old_stps"], state["ro"]))
    direction, weights = -gradient, []
    for change, move, inverse in reversed(history):
        weights.append(move @ direction * inverse)
        direction -= weights[-1] * change
    direction *= state["H_diag"]
    for (change, move, inverse), weight in zip(history, reversed(weights)):
        direction += (weight - change @ direction * inverse) * move
    return direction


class _Trial(NamedTuple):
    """A point on the search line."""

    length: float
    loss: float
    gradient: np.ndarray
    slope: float


def _cubic_minimum(a: _Trial, b: _Trial, lowest: float, highest: float) -> float:
    """Where the cubic through two trials is least, within bounds."""
    left, right = sorted((a, b), key=lambda trial: trial.length)
    width = right.length - left.length
    mixed = left.slope + right.slope - 3 * (right.loss - left.loss) / width
    square = mixed * mixed - left.slope * right.slope
    if not square >= 0:
        return (lowest + highest) / 2
    root = math.sqrt(square)
    with np.errstate(all="ignore"):
        share = float(np.divide(right.slope + root - mixed, right.slope - left.slope + 2 * root))
    return min(max(right.length - width * share, lowest), highest)


def _wolfe_search(attempt: Callable, start: _Trial, length: float, reach: float, budget: int) -> _Trial:
    """A step that meets the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6)."""

    def is_too_high(trial: _Trial) -> bool:
        return trial.loss > start.loss + 1e-4 * trial.length * start.slope

    def is_flat(trial: _Trial) -> bool:
        return abs(trial.slope) <= -0.9 * start.slope

    before, trial, rounds = start, attempt(length), 0
    while rounds < budget:
        if is_too_high(trial) or (rounds > 1 and trial.loss >= before.loss):
            break
        if is_flat(trial):
            return trial
        if trial.slope >= 0:
            break
        nearest = trial.length + 0.01 * (trial.length - before.length)
        before, trial = trial, attempt(_cubic_minimum(before, trial, nearest, 10 * trial.length))
        rounds += 1
    else:
        before = start

    low, high = (before, trial) if before.loss <= trial.loss else (trial, before)
    was_at_edge = False
    for _ in range(rounds, budget):
        left, right = sorted((low.length, high.length))
        if (right - left) * reach < 1e-9:
            break
        length, margin = _cubic_minimum(low, high, left, right), 0.1 * (right - left)
        is_at_edge = min(right - length, length - left) < margin
        if is_at_edge and (was_at_edge or not left < length < right):
            length = right - margin if abs(length - right) < abs(length - left) else left + margin
            is_at_edge = False
        was_at_edge = is_at_edge
        trial = attempt(length)
        if is_too_high(trial) or trial.loss >= low.loss:
            low, high = (low, trial) if low.loss <= trial.loss else (trial, low)
        elif is_flat(trial):
            return trial
        else:
            low, high = trial, low if trial.slope * (high.length - low.length) >= 0 else high
    return low
