"""The sentences about a verification that the terminal and the page share."""

from __future__ import annotations

from collections.abc import Sequence

from ..diagnostics import Diagnostic
from .outcomes.verification import Coverage, Difference, Failure, Missed, Verification
from .terminal import counted

_NOUNS = {
    "batches": ("batch", "batches"),
    "outputs": ("layer output", "layer outputs"),
    "results": ("model output", "model outputs"),
    "functions": ("function result", "function results"),
    "losses": ("loss", "losses"),
    "gradients": ("gradient", "gradients"),
    "updates": ("update", "updates"),
    "printed": ("printed value", "printed values"),
    "saved": ("saved array", "saved arrays"),
    "compiled": ("compiled run", "compiled runs"),
}


def headline(result: Verification) -> str:
    if result.verdict == "equal":
        return "The port computes the same as the original in all that was compared."
    if result.verdict == "differs":
        assert result.first is not None
        return f"The port differs from the original at {result.first.name}."
    side = result.failure.side if result.failure else ""
    return f"The {side} could not be run." if side else "The two programs could not be compared."


def agreed(result: Verification) -> str:
    """What was compared and agreed."""
    parts = [f"{count:,} {nouns[count != 1]}" for name, nouns in _NOUNS.items() if (count := result.compared.get(name))]
    if not parts:
        return ""
    listed = " and ".join([", ".join(parts[:-1]), parts[-1]] if len(parts) > 1 else parts)
    if result.verdict != "equal":
        return f"Before that, {listed} agreed."
    steps = result.compared.get("steps") if result.losses else None
    steps = steps and steps + result.compared.get("followed steps", 0)
    where = f" in {counted(steps, 'step')}" if steps else ""
    both = " of training, and in evaluation" if steps and result.compared.get("evaluation outputs") else ""
    worst = max((layer.error for layer in result.layers), default=None)
    return f"{listed} agree{where}{both}." + ("" if worst is None else f" The largest error of a layer is {worst:.1e}.")


def covered(coverage: Coverage) -> str:
    """The share is rounded down, so that 100% means all."""
    share = 100 * coverage.covered // (coverage.lines or 1)
    return f"{share}% of the port's lines ran under comparison ({coverage.covered:,} of {coverage.lines:,})."


def missed(lines: Missed) -> str:
    if lines.kind == "file":
        return f"the file {lines.path}"
    if lines.kind == "function":
        return f"the function {lines.function} at {lines}"
    return f"{'the branch at ' * (lines.kind == 'branch')}{lines}{' (ran, but not compared)' * lines.ran}"


def reach(left: Sequence[Diagnostic], reached: Sequence[Diagnostic]) -> str:
    return f"This command reaches {len(reached) or 'none'} of the {counted(len(left), 'place')} left to do."


def finding(first: Difference) -> str:
    if first.phase == "results":
        return f"{first.name} {first.message} (results; step {first.step})"
    when = f"step {first.step}, {first.phase}" if first.phase in ("training", "evaluation") else first.phase
    model = f" of {first.model}" if first.model and first.model != first.name else ""
    return f"{first.name}{model} {first.message} ({first.stage} stage; {when})"


def size(first: Difference) -> str:
    if first.error is None:
        return ""
    times = f"{first.times_rounding:,.0f}" if (first.times_rounding or 0) < 1e9 else f"{first.times_rounding:.1e}"
    allowed = f"where {first.tolerance:.1e} is allowed"
    return f"The relative error is {first.error:.1e}: {times} times float32's rounding, {allowed}."


def stopped(failure: Failure) -> str:
    return f"The {failure.side} had reached {failure.reached}." if failure.reached else ""
