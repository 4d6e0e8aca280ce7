"""Einstein summation as matrix products. MindSpore's einsum has no CPU kernel."""

from __future__ import annotations

import math
import string
from functools import lru_cache
from typing import Any

import mindspore as ms
from mindspore import ops

from .dtypes import promote
from .reductions import reduce_sum


def einsum(*args: Any) -> ms.Tensor:
    """Takes an equation and its operands. They are contracted from left to right."""
    equation, operands = _from_sublists(args) if isinstance(args[0], ms.Tensor) else (args[0], args[1:])
    if len(operands) == 1 and isinstance(operands[0], (list, tuple)):
        operands = operands[0]
    operands = promote(operands)
    products, last_steps = _plan(equation, tuple([operand.shape for operand in operands]))
    result = operands[0]
    for (left_steps, right_steps), other in zip(products, operands[1:]):
        left, right = _follow(result, left_steps), _follow(other, right_steps)
        result = left * right if left.shape[2] == 1 else ops.bmm(left, right)
    return _follow(result, last_steps)


def _follow(tensor: ms.Tensor, steps: tuple) -> ms.Tensor:
    for name, numbers in steps:
        if name == "diagonal":
            tensor = ops.diagonal(tensor, 0, numbers[0], numbers[1])
        elif name == "sum":
            tensor = reduce_sum(tensor, numbers)
        elif name == "permute":
            tensor = tensor.permute(numbers)
        else:
            tensor = tensor.reshape(numbers)
    return tensor


def _from_sublists(args: tuple) -> tuple:
    """`einsum(a, [0, 1], b, [1, 2], [0, 2])` as an equation and operands."""

    def term(axes: list) -> str:
        letters = string.ascii_uppercase + string.ascii_lowercase
        return "".join("..." if axis is Ellipsis else letters[axis] for axis in axes)

    output = f"->{term(args[-1])}" if len(args) % 2 else ""
    return ",".join(map(term, args[1::2])) + output, args[: len(args) - len(args) % 2 : 2]


def _parse(equation: str, ranks: list) -> tuple:
    """The labels of each operand and of the result. The axes under an ellipsis get digits."""
    inputs, arrow, output = equation.replace(" ", "").replace("...", ".").partition("->")
    terms = inputs.split(",")
    hidden = [rank - len(term) + 1 if "." in term else 0 for term, rank in zip(terms, ranks)]
    digits = string.digits[: max(hidden)]
    terms = [term.replace(".", digits[len(digits) - count :]) for term, count in zip(terms, hidden)]
    if [len(term) for term in terms] != ranks:
        raise RuntimeError(f"einsum: {equation!r} does not fit operands with {ranks} axes")
    if not arrow:
        output = "." + "".join(sorted(label for label in inputs if label.isalpha() and inputs.count(label) == 1))
    return terms, output.replace(".", digits)


class _Operand:
    """The labels and lengths of a tensor's axes, and the steps that have been planned for it."""

    def __init__(self, labels: str, shape: tuple) -> None:
        self.sizes = dict(zip(labels, shape))
        self.steps: list = []
        for label in labels:
            while labels.count(label) > 1:
                first = labels.index(label)
                self.steps.append(("diagonal", (first, labels.index(label, first + 1))))
                labels = labels.replace(label, "", 2) + label
        self.labels = labels

    def keep(self, needed: str) -> None:
        """Sum over the other axes."""
        if axes := tuple(axis for axis, label in enumerate(self.labels) if label not in needed):
            self.steps.append(("sum", axes))
        self.labels = "".join(label for label in self.labels if label in needed)

    def arrange(self, *groups: str) -> tuple:
        """The steps that end with one axis for each group of labels."""
        order = "".join(groups)
        if order != self.labels:
            self.steps.append(("permute", tuple(map(self.labels.index, order))))
        shape = tuple(math.prod(self.sizes[label] for label in group) for group in groups)
        return (*self.steps, ("reshape", shape))


def _plan_product(left: _Operand, right: _Operand, needed: str) -> tuple:
    """The steps that make both operands batches of matrices, and the operand that their product is."""
    for label in set(left.labels) & set(right.labels):
        short, long = sorted((left, right), key=lambda operand: operand.sizes[label] != 1)
        if short.sizes[label] == 1 != long.sizes[label]:  # broadcast, which is the same as not having the axis
            short.keep(short.labels.replace(label, ""))
        elif short.sizes[label] != long.sizes[label]:
            raise RuntimeError(f"einsum: axis {label} has the lengths {left.sizes[label]} and {right.sizes[label]}")
    left.keep(needed + right.labels)
    right.keep(needed + left.labels)
    batch = "".join(label for label in left.labels if label in right.labels and label in needed)
    summed = "".join(label for label in left.labels if label in right.labels and label not in needed)
    rows = "".join(label for label in left.labels if label not in right.labels)
    columns = "".join(label for label in right.labels if label not in left.labels)
    shape = (*map(left.sizes.get, batch + rows), *map(right.sizes.get, columns))
    product = _Operand(batch + rows + columns, shape)
    product.steps.append(("reshape", shape))
    return (left.arrange(batch, rows, summed), right.arrange(batch, summed, columns)), product


@ops.constexpr  # Compiled code cannot work on strings, so this runs while it is compiled.
@lru_cache(maxsize=256)
def _plan(equation: str, shapes: tuple) -> tuple:
    """The steps before each product, and those after the last."""
    terms, output = _parse(equation, [len(shape) for shape in shapes])
    result, products = _Operand(terms[0], shapes[0]), []
    for place in range(1, len(terms)):
        needed = output + "".join(terms[place + 1 :])
        steps, result = _plan_product(result, _Operand(terms[place], shapes[place]), needed)
        products.append(steps)
    result.keep(output)
    return tuple(products), result.arrange(*output)
