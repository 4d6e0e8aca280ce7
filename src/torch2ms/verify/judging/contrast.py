"""What a statement of the port has that its counterpart has not, and the other way round."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...support.layer_names import CLASS_NAMES
from ..statements import Statement
from .sides import number_in, parts_of, plain

#: Calls that move, shape or wrap values. Every port spells them in its own way.
_PLUMBING = frozenset(
    {
        "to", "cuda", "cpu", "item", "numpy", "size", "view", "contiguous", "float", "long", "int", "double", "bool",
        "astype", "type", "tensor", "Tensor", "from_numpy", "as_tensor", "array", "asarray", "clone", "copy", "tolist",
        "len", "data", "parameters", "print", "indexed", "writable", "fitted", "unsqueeze", "squeeze", "flatten",
        "permute", "transpose", "t", "expand", "Parameter", "state_dict", "assign", "assign_value", "set_data",
        "get_parameters", "copy_into",
    }
)  # fmt: skip
_Pair = tuple[tuple[str, ...], tuple[str, ...]]


@dataclass
class Contrast:
    #: Each is what only the port has, and what only the original has.
    calls: _Pair = (), ()
    operators: _Pair = (), ()
    numbers: _Pair = (), ()
    #: The port's lines that hold such things.
    lines: list[int] = field(default_factory=list)

    @property
    def weight(self) -> float:
        """From 0 to 1. A thing in place of another tells more than one that only comes or goes."""
        parts = zip((self.calls, self.operators, self.numbers), (0.6, 0.8, 0.8))
        return min(1.0, sum(share * (1.0 if all(pair) else 0.6 if any(pair) else 0.0) for pair, share in parts))


def name_of(call: str) -> str:
    name = call.rpartition(".")[2]
    return plain(CLASS_NAMES.get(name, name.removeprefix("autograd_")))


def computing_calls(statement: Statement) -> list[str]:
    return [call for call in parts_of(statement).calls if name_of(call) not in _PLUMBING]


def contrast(theirs: Statement, ours: Statement) -> Contrast:
    first, second = parts_of(theirs), parts_of(ours)
    their_calls, our_calls = computing_calls(theirs), computing_calls(ours)
    their_names, our_names = [name_of(call) for call in their_calls], [name_of(call) for call in our_calls]
    added = [call for call, name in zip(our_calls, our_names) if our_names.count(name) > their_names.count(name)]
    dropped = [call for call, name in zip(their_calls, their_names) if their_names.count(name) > our_names.count(name)]
    # A port states what MindSpore has another default for, so a number that comes with a keyword of its own is no news.
    stated = [
        node for node in ours.walk() if isinstance(node, ast.keyword) and plain(node.arg or "") not in first.names
    ]
    new_numbers = second.numbers - first.numbers
    numbers = (number_in(inner) for keyword in stated for inner in ast.walk(keyword))
    new_numbers.subtract(number for number in numbers if number is not None)
    new_numbers = +new_numbers
    found = Contrast(
        (_listed(added), _listed(dropped)),
        (_listed(second.operators - first.operators), _listed(first.operators - second.operators)),
        (_listed(new_numbers), _listed(first.numbers - second.numbers)),
    )
    for inner in ours.walk():
        is_number = number_in(inner) in new_numbers
        if is_number or (isinstance(inner, ast.Attribute) and any(call.endswith(f".{inner.attr}") for call in added)):
            found.lines.append(getattr(inner, "end_lineno", ours.line))
    found.lines = (
        []
        if any(found.operators) or (found.numbers[1] and not found.numbers[0]) or (dropped and not added)
        else found.lines
    )
    return found


def _listed(things: Iterable[object]) -> tuple[str, ...]:
    return tuple(str(thing).lstrip(".") for thing in dict.fromkeys(things))
