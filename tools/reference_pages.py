"""Write coverage.md, diagnostics.md and differences.md in docs, from the rules, the codes and the quirks."""

from collections.abc import Iterator
from pathlib import Path

from torch2ms import quirks, rules
from torch2ms.diagnostics import catalogue
from torch2ms.explain import treatment
from torch2ms.explain.forms import Form, forms_of
from torch2ms.quirks.model import CPU, Quirk
from torch2ms.rules.model import RUNTIME, Rule

DOCS = Path(__file__).resolve().parent.parent / "docs"

_AREAS = {
    "TM1": "Conversion",
    "TM2": "Files",
    "TM3": "Weights and export",
    "TM4": "Verification",
    "TM5": "Lints",
    "TM6": "Training",
}


def coverage() -> Iterator[str]:
    families = rules.families()
    every = [rule for family in families.values() for rule in family]
    forms = forms_of(every)
    converted = sum(rule.form is not None for rule in every)
    yield "# Coverage\n"
    yield (
        f"{converted:,} PyTorch APIs convert, and {len(every) - converted:,} more get a diagnostic with a remedy. "
        "Any other name is reported as TM101.\nIn-place methods such as `add_` follow the rule of their out-of-place "
        "version. The tests run each rule's samples on both\nframeworks, on CPU.\n\n"
        "The MindSpore column shows the port of a call with only its required arguments, when nothing is known about "
        "them.\nWith literals or inferred types, the call is often native. `torch2ms explain NAME` gives the "
        "signature.\n`make docs` writes this page from the rules.\n"
    )
    for name, family in sorted(families.items()):
        yield f"## {name.replace('.', ': ').replace('_', ' ').capitalize()}\n"
        yield "| PyTorch | MindSpore | Pitfall or workaround |\n|---|---|---|"
        for rule in sorted(family, key=lambda rule: rule.api):
            cells = (", ".join(f"`{api}`" for api in (rule.api, *rule.aliases)), _form(rule, forms[rule.api]))
            yield "| " + " | ".join(_cell(text) for text in (*cells, f"{rule.trap} {rule.remedy}")) + " |"
        yield ""


def _form(rule: Rule, form: Form) -> str:
    if rule.form == RUNTIME:
        return f"`ms_support.{rule.runtime}`"
    if form.after:
        return f"`{form.after}`"
    return form.summary if form.summary.endswith(".") else f"`{form.summary}`"


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def diagnostics() -> Iterator[str]:
    yield "# Diagnostics\n"
    yield (
        "A diagnostic reads `path:line:column: CODE message`. A code never changes meaning. A note only informs; any "
        "other\ndiagnostic makes the exit status 1. `torch2ms explain CODE` prints an entry.\n"
        "`make docs` writes this page.\n"
    )
    area = ""
    for code in catalogue().values():
        if code.code[:3] != area:
            area = code.code[:3]
            yield f"## {_AREAS[area]} ({area}xx)\n"
        yield f"### {code.code} {code.title}{' (note)' * code.is_note}\n\n{code.reason}\n"
        if code.example:
            yield f"```\n{code.example}\n```\n"
        if code.remedy:
            yield f"Remedy: {code.remedy}\n"


_DIFFERENCES = """\
# Differences between the frameworks

These are the known ways in which MindSpore 2.10 differs from PyTorch 2.13, beyond names and defaults, which
[coverage.md](coverage.md) lists. Each has a test case, which is run on CPU only. `torch2ms explain NAME` shows
it, with the APIs concerned. `make docs` writes this page from the records in `torch2ms/quirks`.

*Silent* means that MindSpore gives a different result and no error. *CPU* marks a bug in the CPU kernels. The others,
except the limits on Ascend, are in code that all devices share.

## Differences that remain in a port

A port lists the lines that a silent difference may affect in `PORT_NOTES.md`, and under `differences` in the JSON.
The exit status does not change. `verify` shows whether it matters for your data.
"""
_LIMITS = """\
## Limits on Ascend

These come from MindSpore's documentation and source. They were not run on Ascend: the tests only show that each case
passes on CPU. A port lists the lines that may exceed a limit, silent or not, in the same two places.
[ascend.md](ascend.md) says more.
"""
_CORRECTED = """\
## Differences that a port fixes

A port either uses different code at the line, or its `ms_support` patches MindSpore for the whole process when it is
imported. `PORT_NOTES.md` lists the patches. A CPU patch does nothing on other devices. Compiled code bypasses them
all, so with `--jit` the notes list the lines in compiled code that a silent difference may affect.
"""


def differences() -> Iterator[str]:
    yield _DIFFERENCES
    staying = [quirk for quirk in quirks.by_name().values() if not quirk.mend and not quirk.form]
    yield "| Name | In MindSpore | What to do |\n|---|---|---|"
    yield from (_row(quirk, quirk.remedy) for quirk in staying if not quirk.is_limit)
    yield f"\n{_LIMITS}"
    yield "| Name | According to MindSpore | What to do |\n|---|---|---|"
    yield from (_row(quirk, quirk.remedy) for quirk in staying if quirk.is_limit)
    yield f"\n{_CORRECTED}"
    for title, family in quirks.families().items():
        if corrected := [quirk for quirk in family if quirk.mend or quirk.form]:
            yield f"### {title}\n\n| Name | In MindSpore | In a port | By hand |\n|---|---|---|---|"
            yield from (_row(quirk, treatment(quirk), quirk.remedy) for quirk in corrected)
            yield ""


def _row(quirk: Quirk, *more: str) -> str:
    marks = ", ".join(["silent"] * quirk.is_silent + ["CPU"] * (quirk.devices == CPU))
    cells = (f"`{quirk.name}` {f'({marks})' * bool(marks)}", quirk.summary, *more)
    return "| " + " | ".join(map(_cell, cells)) + " |"


def pages() -> dict[Path, str]:
    return {DOCS / f"{page.__name__}.md": "\n".join(page()) for page in (coverage, diagnostics, differences)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
