"""Einstein summation as matrix products. MindSpore's einsum has no CPU kernel."""

from __future__ import annotations

import math
import string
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
    terms, output = _parse(equation, [operand.ndim for operand in operands])
    pending = [_take_diagonals(*pair) for pair in zip(promote(operands), terms)]
    result, labels = pending.pop(0)
    while pending:
        other, other_labels = pending.pop(0)
        needed = output + "".join(later for _, later in pending)
        result, labels = _contract(result, labels, other, other_labels, needed)
    result, labels = _sum_out(result, labels, output)
    return _arranged(result, labels, output)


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


def _take_diagonals(tensor: ms.Tensor, labels: str) -> tuple:
    for label in labels:
        while labels.count(label) > 1:
            first = labels.index(label)
            tensor = tensor.diagonal(0, first, labels.index(label, first + 1))
            labels = labels.replace(label, "", 2) + label
    return tensor, labels


def _sum_out(tensor: ms.Tensor, labels: str, needed: str) -> tuple:
    axes = tuple(axis for axis, label in enumerate(labels) if label not in needed)
    return reduce_sum(tensor, axes) if axes else tensor, "".join(label for label in labels if label in needed)


def _arranged(tensor: ms.Tensor, labels: str, order: str) -> ms.Tensor:
    return tensor if labels == order else tensor.permute([labels.index(label) for label in order])


def _contract(left: ms.Tensor, left_labels: str, right: ms.Tensor, right_labels: str, needed: str) -> tuple:
    """One batched matrix product, which sums over the shared labels that nothing later needs."""
    left_sizes, right_sizes = dict(zip(left_labels, left.shape)), dict(zip(right_labels, right.shape))
    for label in left_sizes.keys() & right_sizes.keys():
        # An axis of length 1 is broadcast, which is the same as not having it.
        if left_sizes[label] == 1 != right_sizes[label]:
            left, left_labels = left.squeeze(left_labels.index(label)), left_labels.replace(label, "")
        elif right_sizes[label] == 1 != left_sizes[label]:
            right, right_labels = right.squeeze(right_labels.index(label)), right_labels.replace(label, "")
        elif left_sizes[label] != right_sizes[label]:
            raise RuntimeError(f"einsum: axis {label} has the lengths {left_sizes[label]} and {right_sizes[label]}")
    left, left_labels = _sum_out(left, left_labels, needed + right_labels)
    right, right_labels = _sum_out(right, right_labels, needed + left_labels)
    sizes = dict(zip(left_labels + right_labels, left.shape + right.shape))
    batch = "".join(label for label in left_labels if label in right_labels and label in needed)
    summed = "".join(label for label in left_labels if label in right_labels and label not in needed)
    rows = "".join(label for label in left_labels if label not in right_labels)
    columns = "".join(label for label in right_labels if label not in left_labels)

    def grouped(tensor: ms.Tensor, labels: str, *groups: str) -> ms.Tensor:
        shape = [math.prod(sizes[label] for label in group) for group in groups]
        return _arranged(tensor, labels, "".join(groups)).reshape(shape)

    left, right = grouped(left, left_labels, batch, rows, summed), grouped(right, right_labels, batch, summed, columns)
    product = ops.bmm(left, right) if summed else left * right
    labels = batch + rows + columns
    return product.reshape([sizes[label] for label in labels]), labels
