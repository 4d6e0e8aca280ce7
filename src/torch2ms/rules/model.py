"""The record of one PyTorch API, and what its form may ask about a call.

A *template* is a Python expression over `ms`, `nn`, `ops`, `mint`, `mnp` (mindspore.numpy), `initializer`
(mindspore.common.initializer), `amp`, `np`, `math`, `contextlib`, `multiprocessing`,
`ms_support` and builtins, with placeholders:

    {dim}        the argument as the user wrote it, or else PyTorch's default; bracketed where needed
    {dim?}       the same, but the whole argument that holds it is left out if the user gave none
    {padding[0]} one member: of the tuple that the user wrote, or else by indexing
    {*size}      the members of a `*size` parameter, with commas; {size} is a tuple, or a lone member as it is
    ...          as the only or last argument: all of the call's arguments, untouched (without a receiver)

Braces mean nothing else. An argument that the template uses twice must be cheap and free of effects; if it is
not, the call takes the run-time form.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final

from ..analysis.binding import Argument
from ..analysis.program import Program, Scope
from ..analysis.values import TENSOR, UNKNOWN, Value
from ..diagnostics import Code
from ..diagnostics.conversion import ARGUMENT
from ..quirks.model import Quirk

#: A form: MindSpore's method or attribute behaves the same, so the code stays as it is.
SAME: Final = "<same>"
#: A form: call `Rule.runtime`, which has PyTorch's signature, with the arguments as they are.
RUNTIME: Final = "<runtime>"
#: A form: the call has no effect on MindSpore. As a statement it is removed, elsewhere it is `None`.
NO_EFFECT: Final = "<no effect>"
#: Where and how a tensor is stored, which never changes a result.
ALWAYS_IGNORED: Final = frozenset({"device", "non_blocking", "pin_memory", "memory_format", "layout", "inplace"})


class Unsupported(Exception):
    """Raised by a form for arguments that MindSpore cannot honour. The line becomes a TM103."""

    def __init__(self, message: str, remedy: str = "", code: Code = ARGUMENT) -> None:
        super().__init__(message)
        self.message, self.remedy, self.code = message, remedy, code


@dataclass
class Call:
    """A use of an API, bound to PyTorch's signature. The receiver of a method is its first parameter."""

    rule: Rule
    arguments: dict[str, Argument]
    program: Program
    #: The call and the node around it. Both are None while a run-time form is generated: then every
    #: argument is given, and may be of any kind.
    node: ast.expr | None = None
    parent: ast.AST | None = None
    #: The function or module that the call is in.
    scope: Scope | None = None
    #: The call is in code that `--jit` compiles, which no mend reaches.
    is_compiled: bool = False

    def __getitem__(self, name: str) -> Argument:
        return self.arguments[name]

    def meets(self, quirk: Quirk) -> bool:
        """The native form would meet this quirk here, so the rule must write another."""
        return quirk.is_met_by(self)

    def value_of(self, node: ast.AST) -> Value:
        """What is known of an expression in or around the call."""
        return self.scope.module.value(node) if self.scope else UNKNOWN

    @property
    def is_statement(self) -> bool:
        """The result is thrown away."""
        return isinstance(self.parent, ast.Expr)

    def consume(self, *names: str) -> None:
        """Declare that these arguments have no effect in this call."""
        for name in names:
            self.arguments[name].used = True


Form = str | Callable[[Call], str]


@dataclass(frozen=True)
class Rule:
    """How one PyTorch API is written in MindSpore.

    `api` is a dotted name (`torch.nn.Linear`), or a method or attribute of a receiver: `Tensor.view`,
    `Module.eval`, or a class's dotted name and the member (`torch.nn.Sequential.add_module`, `torch.device.type`).
    A name that ends in `.*` covers a package that has no equivalent.
    """

    api: str
    #: PyTorch's parameters, as in a `def`. None for a constant or an attribute, whose receiver is `{self}`.
    signature: str | None = None
    #: A template, SAME, RUNTIME, NO_EFFECT, or a function that picks one. None if MindSpore cannot do it.
    form: Form | None = None
    #: What a call gives. By default a class gives an instance of itself, and anything else a new tensor.
    returns: Value | Callable[[Call], Value] = TENSOR
    #: Other names of the same API.
    aliases: tuple[str, ...] = ()
    #: The definition in `support/` with PyTorch's signature. It serves `*args`, `**kwargs`, subclasses and uses as
    #: a value. Where there is none, one is generated from the form.
    runtime: str | None = None
    #: For a class: the template of what `isinstance` and annotations name. By default the form's callee.
    native: str | None = None
    #: Parameters that never change a result. `device`, `non_blocking`, `pin_memory`, `memory_format` and `layout`
    #: need no mention.
    ignores: tuple[str, ...] = ()
    #: For an attribute: the template of an assignment, a statement over `{self}` and `{value}`.
    store: Form | None = None
    #: For a method that arrays or strings have too: whether only a tensor takes this shape of call.
    only_tensors: Callable[[Call], bool] | None = None
    #: For a function that writes to its first argument when `inplace` is true, the converter does the write.
    #: Set this for a function that always does (`F.relu_`); the form then gives the new value.
    writes: bool = False
    #: What goes wrong in a port made by hand, in a sentence.
    trap: str = ""
    #: What to do instead, where `form` is None.
    remedy: str = ""
    #: The notes that a call gets, each with its message.
    notes: Callable[[Program], Sequence[tuple[Code, str]]] | None = None
    #: PyTorch snippets that the tests run on both frameworks. See `probe/samples.py`.
    samples: tuple[str, ...] = field(default=(), repr=False)

    @cached_property
    def name(self) -> str:
        return self.api.rpartition(".")[2]

    @property
    def converts(self) -> bool:
        return self.form is not None

    @cached_property
    def is_class(self) -> bool:
        return (self.signature is not None and self.name.lstrip("_")[:1].isupper()) or self.native is not None

    def result(self, arguments: dict[str, Argument], program: Program, scope: Scope, node: ast.Call) -> Value:
        if isinstance(self.returns, Value):
            return self.returns
        try:
            return self.returns(Call(self, arguments, program, node, scope=scope))
        except Unsupported:
            return UNKNOWN

    def needs_a_tensor(self, arguments: dict[str, Argument], program: Program, scope: Scope, node: ast.Call) -> bool:
        return bool(self.only_tensors and self.only_tensors(Call(self, arguments, program, node, scope=scope)))
