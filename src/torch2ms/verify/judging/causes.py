"""Say what is likely wrong in the blamed statement: a difference in its text, or a known quirk of an operator."""

from __future__ import annotations

import re

from ... import quirks, rules
from ...report.outcomes.verification import Difference
from ..recording import Record
from ..statements import RETURN, Statement
from .contrast import Contrast, computing_calls, contrast, name_of
from .narrowing import Narrowed
from .sides import Side

#: The usual short names of PyTorch's packages.
_PREFIXES = {
    "nn": "torch.nn",
    "F": "torch.nn.functional",
    "optim": "torch.optim",
    "": "Tensor",
}
#: A trap that makes a port raise, or gives garbage, is not why its values are off.
_LOUD_TRAP = re.compile(r"\bkernel for|no (CPU )?kernel|refuses|raises|uninitialised")
#: A quirk that needs such a value is not why finite values differ.
_NOT_FINITE = re.compile(r"NaN|\binf")
_MOST_TRAPS = 2


def explain(found: Difference, narrowed: Narrowed, original: Side, first: Record, layer: Record) -> None:
    """Add the operator, the quirk and the causes to a difference."""
    ours, theirs = narrowed.ours, narrowed.theirs
    if narrowed.is_missing and theirs:
        found.causes.insert(0, f"The port seems to lack the original's `{original.text(theirs).splitlines()[0]}`.")
        return
    apart = contrast(theirs, ours) if ours and theirs else Contrast()
    is_explained = bool(apart.weight or first["causes"][:-1] or first["topics"])
    found.causes[:0] = _tell(apart)
    if narrowed.variable:
        what = "The result" if narrowed.variable == RETURN else f"`{narrowed.variable}`"
        found.causes.insert(0, f"{what} is the first value that differs from the original's.")
    apis, natives = _suspects(found, first, layer, ours, theirs)
    met = [(name, quirk) for name in natives for quirk in quirks.of_native(name)]
    met += [(name, quirk) for name in apis for quirk in quirks.of_api(name)]
    met = [
        (name, quirk)
        for name, quirk in met
        if quirk.is_silent and not (first["is_finite"] and _NOT_FINITE.search(quirk.summary))
    ]
    for name, quirk in [] if is_explained else met[:1]:
        found.operator, found.quirk = name, quirk.name
        found.causes.append(f"{name} has the quirk {quirk.name}: {quirk.summary} {quirk.remedy}".strip())
    found.operator = found.operator or next(iter([*apart.calls[0], *apart.operators[0], *natives, *apis]), None)
    known = [rule for name in apis if (rule := rules.find(name)) and rule.trap and not _LOUD_TRAP.search(rule.trap)]
    if first["optimizer"] or apis == [layer.get("api")] or not (is_explained or found.quirk):
        found.causes += [f"A known trap of {rule.name}: {rule.trap}" for rule in known[:_MOST_TRAPS]]


def _tell(apart: Contrast) -> list[str]:
    """A port may spell a line in quite another way, so only a small difference is quoted."""
    sides = [
        [*calls, *operators, *numbers] for calls, operators, numbers in zip(apart.calls, apart.operators, apart.numbers)
    ]
    added, dropped = (" and ".join(f"`{thing}`" for thing in side) for side in sides)
    if not 0 < max(map(len, sides)) <= 2:
        return []
    if added and dropped:
        return [f"The port's line has {added} where the original's has {dropped}."]
    return [f"Only the {'port' if added else 'original'}'s line has {added or dropped}."]


def _suspects(
    found: Difference, first: Record, layer: Record, ours: Statement | None, theirs: Statement | None
) -> tuple[list[str], list[str]]:
    """The names of PyTorch's and of MindSpore's that may be to blame."""
    if first["optimizer"]:
        return [f"torch.optim.{first['optimizer']}"], []
    our_calls = [call for call in (computing_calls(ours) if ours else ()) if not call.startswith("self.")]
    if layer.get("builtin") and layer["leaf"] and (found.stage != "gradient" or layer["kind"] == "Embedding"):
        if not ours or any(name_of(call) == layer["kind"] for call in our_calls):
            return [layer["api"]], [call for call in our_calls if name_of(call) == layer["kind"]]
    native = [call for call in our_calls if "." in call and not call.startswith(("ms_support.", "np."))]
    names = set(map(name_of, native))
    calls = [call for call in (computing_calls(theirs) if theirs else ()) if name_of(call) in names]
    apis = [_PREFIXES.get(prefix, prefix) + dot + rest for prefix, dot, rest in (call.partition(".") for call in calls)]
    return list(dict.fromkeys(apis)), [f"Tensor{call}" if call.startswith(".") else call for call in native]
