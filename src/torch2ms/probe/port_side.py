"""Run a quirk's reproducer or a sample's port on MindSpore."""

from __future__ import annotations

import ast
import importlib
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import mint, nn, ops

from ..support.hardware import _device_target
from ..support.internals import _set_seed_state
from ..support.modules.members import named_parameters
from ..support.modules.state import load_state_dict, state_dict
from .odd_inputs import ODD_INPUTS, SIZES
from .outcomes import ATOL, Inputs, Outcome, difference, outcome_of


class MindSpore:
    """`outcomes.Framework`, on the tape of one `ms_support`."""

    def __init__(self, tape: ModuleType) -> None:
        self.tape, self.has_history, self.backward, self.gradient = tape, tape.requires_grad, tape.backward, tape.grad

    def tensor(self, array: np.ndarray, is_leaf: bool = False) -> ms.Tensor:
        return self.tape.requires_grad_(ms.Tensor(array)) if is_leaf else ms.Tensor(array)

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, ms.Tensor)

    def is_dtype(self, value: Any) -> bool:
        return isinstance(value, ms.Type)

    def array(self, tensor: ms.Tensor) -> np.ndarray:
        return (tensor.float() if tensor.dtype == ms.bfloat16 else tensor).asnumpy().copy()

    def weights(self, module: nn.Cell) -> dict[str, Any]:
        return state_dict(module)

    def load(self, module: nn.Cell, weights: dict[str, Any]) -> Iterable[tuple[str, Any]]:
        load_state_dict(module, weights, strict=False)
        return named_parameters(module)

    def run(self, text: str, inputs: Inputs | None = None, describe: Callable[..., Any] | None = None) -> Outcome:
        ms.set_seed(0)
        ms.manual_seed(0)
        self.tape.start_tape()
        self.tape.switch_grad(True)
        return outcome_of(text, self, inputs or Inputs(self.tensor), describe)


def undo_mends() -> None:
    """Give MindSpore back as it is shipped, so that no port passes on the mends of an earlier one."""
    applied = vars(ms).get("_port_mends", {})
    while applied:
        applied.popitem()[1]()


def _tensor(values: Any, dtype: Any = None) -> ms.Tensor:
    array = np.asarray(values)
    is_default = dtype is None and array.dtype == np.float64 and not isinstance(values, np.ndarray)
    return ms.Tensor(array, ms.float32 if is_default else dtype)


def is_right(reproducer: str) -> bool:
    *setup, last = ast.parse(reproducer).body
    assert isinstance(last, ast.Expr)
    names = {"__name__": "reproducer", "ms": ms, "nn": nn, "ops": ops, "mint": mint, "np": np, "t": _tensor}
    _set_seed_state(None, {})
    exec(compile(ast.Module(setup, []), "reproducer", "exec"), names)
    return bool(eval(compile(ast.Expression(last.value), "reproducer", "eval"), names))


def odd_difference(framework: MindSpore, kind: str, usual: str, other: str) -> str:
    """How the `other` port of a sample differs from the usual one, on inputs of this kind."""

    def run(text: str) -> Outcome:
        inputs = Inputs(framework.tensor, ODD_INPUTS.get(kind, np.asarray))
        return framework.run(text, inputs, None if kind in ODD_INPUTS else lambda _, value: _shares(inputs, value))

    try:
        want = run(usual)
    except Exception:  # such inputs are not for this sample
        return ""
    return difference(run(other), want, ATOL * SIZES.get(kind, 1))


def _shares(inputs: Inputs, value: Any) -> bool:
    if not isinstance(value, ms.Tensor) or not value.size:
        return False
    return value.untyped_storage().data_ptr() in [leaf.untyped_storage().data_ptr() for leaf in inputs.leaves.values()]


def use_full_precision() -> None:
    """As `verify` does. HF32 and TF32 round more than any tolerance allows."""
    device = _device_target()
    for operation in ("conv", "matmul") if device != "CPU" else ():
        switches = importlib.import_module(f"mindspore.device_context.{device.lower()}.op_precision")
        getattr(switches, f"{operation}_allow_{'hf32' if device == 'Ascend' else 'tf32'}")(False)
