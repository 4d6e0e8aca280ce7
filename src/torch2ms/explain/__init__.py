"""`explain`: what the converter does with an API, or what a diagnostic code or a quirk means."""

from __future__ import annotations

import re
import textwrap

from .. import quirks
from ..diagnostics import Code, Torch2msError, catalogue
from ..quirks.model import CPU, Quirk
from ..rules.libraries import library_remedy
from ..rules.model import Rule
from .forms import Form, forms_of
from .lookup import rules_named, rules_written_as, similar_names

_WIDTH, _LABEL = 100, 13


def explain(name: str) -> str:
    """The text about a code or a quirk, or about each API that the name may mean."""
    name = name.strip().removesuffix("()")
    if match := re.fullmatch(r"(?:TM)?(\d+)", name, re.IGNORECASE):
        if (code := catalogue().get(f"TM{match[1]}")) is None:
            raise Torch2msError(f"{name} is not a code of torch2ms; docs/diagnostics.md lists them")
        return _code_text(code)
    if name in quirks.by_name():
        return _quirk_text(quirks.by_name()[name])
    native = [_quirk_text(quirk) for quirk in quirks.of_native(name) if not name.startswith("Tensor.")]
    if found := _rules_for(name):
        forms = forms_of(found)
        return "\n\n".join(_rule_text(name, rule, forms[rule.api]) for rule in found)
    if native:
        return "\n\n".join(native)
    if name.partition(".")[0] not in ("torch", "torchvision", "torch_npu") and (remedy := library_remedy(name)):
        return _entry(
            name, [("MindSpore", "A library built on PyTorch: its import is reported as TM105."), ("Remedy", remedy)]
        )
    hint = f" Did you mean {', '.join(near)}?" if (near := similar_names(name)) else ""
    raise Torch2msError(f"no rule for {name!r}; in a port, a PyTorch API without one is reported as TM101.{hint}")


def _rules_for(name: str) -> list[Rule]:
    """A name that was read in a port leads back to the PyTorch APIs that are written that way."""
    if re.match(r"(?:mindspore|ms|ops|ms_support)\.", name):
        return rules_written_as(name) or rules_named(name)
    return rules_named(name) or (rules_written_as(name) if re.fullmatch(r"(?:nn\.)?[A-Z]\w+", name) else [])


def _code_text(code: Code) -> str:
    title = f"{code.code} {code.title}" + " (a note: it does not change the exit status)" * code.is_note
    return _entry(title, [("Reason", code.reason), ("Example", code.example), ("Remedy", code.remedy)])


def treatment(quirk: Quirk) -> str:
    """What a port does about the quirk, in a sentence."""
    if quirk.mend:
        return "`ms_support` patches MindSpore."
    if quirk.form:
        return f"The port uses {quirk.form.rstrip('.')}."
    is_listed = quirk.is_silent or quirk.is_limit
    return "The port's notes list the lines." if is_listed else "The port stops with MindSpore's error."


def _quirk_text(quirk: Quirk) -> str:
    devices = "on CPU" if quirk.devices == CPU else "on CPU, in code that all devices share"
    release, outcome = f"MindSpore {', '.join(quirk.versions)}", "false" if quirk.is_silent else "raises"
    source = (
        ("Source", f"From {release}; not run on Ascend.") if quirk.is_limit else ("Measured", f"{release} {devices}.")
    )
    fields = [
        ("Symptom", f"{quirk.summary} {'No error is raised.' * quirk.is_silent}"),
        source,
        ("APIs", ", ".join(quirk.apis)),
        ("Example", f"{quirk.reproducer}  # {outcome}{' where the limit applies' * quirk.is_limit}"),
        ("In a port", treatment(quirk)),
        ("Not if", quirk.excluded_by),
        ("By hand", quirk.remedy),
    ]
    return _entry(quirk.name, fields)


def _rule_text(name: str, rule: Rule, form: Form) -> str:
    is_derived = name.endswith("_") and not rule.api.endswith("_")
    fields = [
        ("Also", ", ".join(rule.aliases)),
        ("Example", f"{form.before}\nbecomes\n{form.after}" if form.before else ""),
        ("MindSpore", form.summary),
        ("In place", f"{rule.name}_ computes this, and writes the result to the tensor." if is_derived else ""),
        ("Pitfall", rule.trap),
        *(("Differs", f"{quirk.summary} {treatment(quirk)} ({quirk.name})") for quirk in quirks.of_api(rule.api)),
        ("Remedy", rule.remedy),
    ]
    return _entry(rule.api if rule.signature is None else f"{rule.api}({rule.signature})", fields)


def _entry(title: str, fields: list[tuple[str, str]]) -> str:
    lines = [title]
    for label, text in fields:
        parts = (
            text.splitlines() if label == "Example" else textwrap.wrap(text, _WIDTH - _LABEL, break_on_hyphens=False)
        )
        lines += [f"  {label if index == 0 else '':{_LABEL - 2}}{part}" for index, part in enumerate(parts)]
    return "\n".join(lines)
