"""The names that helpers had in earlier releases. Edited files may still use them; new ports do not."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .errors import not_converted_on_use
from .export.scripting import return_unchanged
from .inplace import _assign_item, apply_in_place, augmented_assign, copy_into, make_in_place, resized_copy
from .modules.attributes import (
    delete_torch_attribute,
    get_torch_attribute,
    get_torch_method,
    has_torch_attribute,
    set_torch_attribute,
)
from .runtime import (
    AssignmentTarget,
    apply_operator,
    bind_method,
    constructor_and_type,
    tensors_to_numpy,
    to_python_number,
    values_or_indices,
)
from .subscripts import TorchIndexing, indexable_by_numpy
from .training.second_order import twice_differentiable_matmul

Setter = AssignmentTarget
as_is = return_unchanged
as_logged = tensors_to_numpy
assign = copy_into
attribute = get_torch_attribute
bound = bind_method
class_value = constructor_and_type
delete_attribute = delete_torch_attribute
field = values_or_indices
has_attribute = has_torch_attribute
in_place = make_in_place
indexed = TorchIndexing
method_named = get_torch_method
operate = apply_operator
plain = to_python_number
plain_matmul = twice_differentiable_matmul
resized = resized_copy
set_attribute = set_torch_attribute
splittable = indexable_by_numpy
stand_in = not_converted_on_use
update = augmented_assign


def overwrite(tensor: Any, compute: Callable[[Any], Any], inplace: bool = True) -> Any:
    """An edited file calls `apply_in_place` by its former name."""
    return apply_in_place(tensor, compute, only_if=inplace)


def view_of(base: Any, take: Callable[[Any], Any]) -> Any:
    """An edited file of an earlier release calls this, and `take(base)` can replace the call."""
    return take(base)


class writable(TorchIndexing):
    """An edited file of an earlier release has `writable(x)[index] = value`, which is now `x[index] = value`."""

    def __setitem__(self, index: Any, value: Any) -> None:
        _assign_item(self.value, index, value)


fitted = writable
