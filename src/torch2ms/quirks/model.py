"""The record of one defect of MindSpore, or of one way in which it differs from PyTorch."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Final, Protocol

from ..analysis.binding import Argument
from ..analysis.facts import Fact
from ..analysis.machine import ABSENT, PRESENT, Machine
from ..analysis.program import Program
from ..analysis.values import UNKNOWN, Value

#: The defect is in a kernel for the CPU, or in code that only the CPU takes.
CPU: Final = ("CPU",)
#: The cause is in code that all devices share. It was measured on CPU only.
EVERY_DEVICE: Final = ("CPU", "GPU", "Ascend")
#: A limit that was read from MindSpore's documentation or source, and not run. The CPU does not have it.
ASCEND: Final = ("Ascend",)


class Use(Protocol):
    """A place where a program uses an API. A class or function that is passed around has no arguments."""

    @property
    def program(self) -> Program: ...
    @property
    def arguments(self) -> Mapping[str, Argument]: ...
    @property
    def parent(self) -> ast.AST | None: ...


def argument(use: Use, name: str) -> Value:
    return use.arguments[name].value if name in use.arguments else UNKNOWN


def _unknown(use: Use) -> Fact:
    return Fact.UNKNOWN


def always(call: ast.Call, is_statement: bool) -> bool:
    return True


@dataclass(frozen=True)
class Quirk:
    """A port deals with a quirk in one of three ways: `mend`, `form`, or neither, and then its owner is told."""

    name: str
    #: What goes wrong, in a sentence or two.
    summary: str
    #: Code over `ms`, `nn`, `ops`, `mint`, `np` and `t`, which makes a tensor as `ms.Tensor` does. Its last line is
    #: true where MindSpore is right. With the quirk, that line is false if the quirk is silent, and else raises.
    reproducer: str = field(repr=False)
    #: The PyTorch APIs whose ports can meet it. `*` matches any text; an operator is `Tensor.__add__` and so on.
    apis: tuple[str, ...]
    #: MindSpore's names that have it, as a port writes them: `ops.relu`, `nn.ReLU`, `Tensor.max`.
    natives: tuple[str, ...] = ()
    is_silent: bool = True
    devices: tuple[str, ...] = CPU
    #: The releases on which the reproducer was run, or for a limit of Ascend, whose documentation was read.
    versions: tuple[str, ...] = ("2.10",)
    #: Whether a use meets the quirk, and in words, what makes that a no.
    condition: Callable[[Use], Fact] = field(default=_unknown, repr=False)
    excluded_by: str = ""
    #: The function of `ms_support` that corrects MindSpore itself when the port starts. Compiled code bypasses it.
    mend: str = ""
    #: In words, what the rules write in place of the native form. They ask `Call.meets`, or always write it.
    form: str = ""
    #: What to do in code that is written by hand.
    remedy: str = ""
    #: Whether a call of one of `natives` raises or is wrong for any values, given the call and whether its result is
    #: thrown away. `check` reports those.
    fails: Callable[[ast.Call, bool], bool] | None = field(default=None, repr=False)
    #: A call that gets its run-time form does not meet it.
    only_if_native: bool = False

    @property
    def is_limit(self) -> bool:
        """Its lines are listed even if it is loud, since no run on a CPU shows it."""
        return self.devices == ASCEND

    def is_met_by(self, use: Use) -> bool:
        """The one chooser: a silent quirk must be excluded by proof, and a loud one may rest on a lack of signs.

        A mend leaves the port's text as it is, so it needs no sign either.
        """
        machine = use.program.machine
        if machine.state(self.name) == ABSENT or (self.is_limit and machine.device in ("CPU", "GPU")):
            return False
        fact = self.condition(use)
        return fact.is_possible if self.is_silent or self.mend else fact.is_shown

    def is_mended_on(self, machine: Machine) -> bool:
        return bool(self.mend) and machine.state(self.name) == PRESENT
