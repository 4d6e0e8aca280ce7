"""Turn a self-contained training step into `ms.value_and_grad`."""

from __future__ import annotations

from ..analysis.program import Program
from .context import Context


class Plan:
    """Which steps of a program take the functional form."""


def plan(program: Program) -> Plan:
    """Called once, after the analysis and before any file is rewritten."""
    return Plan()


def rewrite(context: Context, plan: Plan) -> None:
    """Called for each file after its expressions are rewritten, and before statements are removed."""
