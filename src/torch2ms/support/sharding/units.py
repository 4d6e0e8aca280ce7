"""The weights that FSDP would shard together. Here each worker keeps them whole, and their gradients are averaged."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import nn, ops

from ..internals import _parameters_in, _unrecorded
from ..memory import _store
from ..modules.members import parameters
from ..training.collectives import _summed_together
from ..training.process_group import ProcessGroup
from ..training.tape import after_backward, grad, is_grad_enabled, set_grad
from .mesh import _own_part

#: The weights that belong to some unit.
_claimed: weakref.WeakValueDictionary = weakref.WeakValueDictionary()


def _in_dtype(value: Any, dtype: Any) -> Any:
    if isinstance(value, ms.Tensor):
        return value.to(dtype) if dtype is not None and value.is_floating_point() else value
    if type(value) is dict:
        return {key: _in_dtype(member, dtype) for key, member in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(_in_dtype(member, dtype) for member in value))
    return type(value)(_in_dtype(member, dtype) for member in value) if type(value) in (tuple, list) else value


class _Unit:
    """`is_flat`: PyTorch joins the weights into one vector, so all have a gradient once any has."""

    def __init__(
        self, modules: list[nn.Cell], group: ProcessGroup, ignored: Iterable[ms.Tensor], is_flat: bool
    ) -> None:
        self.modules, self.group, self.ignored, self.is_flat = modules, group, list(ignored), is_flat
        self.syncs = self.is_sharded = True
        self.has_run = False
        self.divisor: float = group.size()
        self.weights: list[ms.Parameter] = []
        self._watched: set[int] = set()
        self._dtype: Any = None
        self._casts: list[tuple[nn.Cell, str, ms.Tensor]] = []
        self._uncast: tuple = ()
        self._hidden: list[tuple[nn.Cell, str, Any]] = []
        self._depth, self._awaits_backward = 0, False
        self._claim()

    def _claim(self) -> None:
        ignored = set(map(id, self.ignored))
        for weight in (weight for module in self.modules for weight in parameters(module)):
            if id(weight) not in _claimed and id(weight) not in ignored:
                _claimed[id(weight)] = weight
                self.weights.append(weight)
        self._watch()

    def _watch(self) -> None:
        reference = weakref.ref(self)

        def notice(gradient: ms.Tensor) -> None:
            if (unit := reference()) is not None:
                after_backward(unit._finish)

        for weight in self.weights:
            if weight.requires_grad and id(weight) not in self._watched:
                self._watched.add(id(weight))
                weight.register_hook(notice)

    def agree(self) -> None:
        """In PyTorch each worker keeps only its own part of the weights, so the model is made up of those parts."""
        if self.group.size() < 2 or not self.is_sharded:
            return
        first, last = _own_part(sum(weight.size for weight in self.weights), self.group)
        for weight in self.weights:
            start, stop = first, last
            first, last = first - weight.size, last - weight.size
            if not self.is_flat and weight.ndim and weight.size:
                start, stop = (row * (weight.size // len(weight)) for row in _own_part(len(weight), self.group))
            is_own = np.zeros(weight.size, bool)
            is_own[max(start, 0) : max(stop, 0)] = True
            with _unrecorded():
                values = ops.stop_gradient(weight)
                own = ops.where(ms.Tensor(is_own.reshape(weight.shape)), values, ops.zeros_like(values))
            _store(weight, _summed_together([own], self.group)[0])

    def _finish(self) -> None:
        self._awaits_backward = False
        if not self.syncs:
            return
        weights = [w for w in self.weights if w.requires_grad and (self.is_flat or grad(w) is not None)]
        with _unrecorded():
            local = [ops.zeros_like(ops.stop_gradient(w)) if grad(w) is None else grad(w) for w in weights]
        for weight, mean in zip(weights, _summed_together(local, self.group, 1 / self.divisor)):
            set_grad(weight, mean)

    def compute_in(self, dtype: Any, but: tuple = ()) -> None:
        """During a call, the layers see their weights in `dtype`, unless they are of a class in `but`."""
        self._dtype, self._uncast = dtype, but
        for module in self.modules if dtype is not None else ():
            for _, cell in module.cells_and_names():
                # Activation checkpointing calls a part again, outside the unit's call. A wrapper's module is a part.
                if cell is not module or self.is_flat:
                    cell.register_forward_pre_hook(lambda *_: self._enter_part())
                    cell.register_forward_hook(lambda *_: self._leave_part())

    def enter(self) -> None:
        if not self.has_run:  # the weights may have been made or filled since
            self.has_run = True
            self._claim()
            self.agree()
        self._watch()
        if self._dtype is None:
            return
        self.leave()  # the last call may have raised
        own = {id(w): w.to(self._dtype) for w in self.weights if w.is_floating_point() and w.dtype != self._dtype}
        self._casts = [
            (cell, name, own[id(weight)])
            for module in self.modules
            for _, cell in module.cells_and_names()
            for name, weight in _parameters_in(cell).items()
            if id(weight) in own and not isinstance(cell, self._uncast)
        ]
        self._awaits_backward = is_grad_enabled()
        self._show_casts()

    def _show_casts(self) -> None:
        self._depth, self._hidden = 1, [(cell, name, vars(cell).get(name)) for cell, name, _ in self._casts]
        for cell, name, cast in self._casts:
            vars(cell)[name] = cast

    def leave(self) -> None:
        for cell, name, before in self._hidden:
            vars(cell).pop(name, None)
            if before is not None:
                vars(cell)[name] = before
        self._depth, self._hidden = 0, []

    def _enter_part(self) -> None:
        if self._depth:
            self._depth += 1
        elif self._awaits_backward:
            self._show_casts()

    def _leave_part(self) -> None:
        if self._depth > 1:
            self._depth -= 1
        else:
            self.leave()
