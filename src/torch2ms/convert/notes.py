"""The port's notes: what its owner must know, in a short Markdown file."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence

from .. import quirks
from ..analysis.machine import Machine
from ..diagnostics import Diagnostic
from ..diagnostics.conversion import OPTIONAL_LIBRARY
from ..diagnostics.files import RELAXED_PIN
from ..diagnostics.jobs import DOCUMENTED_LAUNCH, NORM_OF_SHARD, NOT_SHARDED, VISIBLE_DEVICES
from ..diagnostics.machines import RAISES_ON_TARGET
from ..report.outcomes.conversion import KnownDifference

NOTES_NAME = "PORT_NOTES.md"

_MAX_LISTED = 200
_KNOWN = (
    "For some values, these lines of the source give a different result in MindSpore, with no error. `torch2ms "
    "verify` shows whether that matters for your data."
)
LIMITS = (
    "MindSpore documents these limits for Ascend, and these lines of the source may exceed them (TM161). The limits "
    "were not tested, and none applies on a CPU. `torch2ms probe` shows which of them your machine has."
)
_MENDED = (
    "Importing `ms_support` patches these known MindSpore bugs for the whole process, so keep that import. A patch "
    "for a CPU kernel is skipped on other devices, unless `probe` found the bug there too. `torch2ms explain NAME` "
    "says more."
)
_TAPE = (
    "This port keeps `backward()` and `.grad` as they were, using MindSpore's autograd tape (its record of eager "
    "operations). The tape is a private API. Use the MindSpore version in the requirements file, and run `torch2ms "
    "verify` after changing it."
)
_MEMORY = (
    "On CPU, MindSpore 2.10 does not free about 650 bytes for each scalar argument of an eager operation. A training "
    "step of a small network leaks about 15 kB, and a deeper network more. No setting prevents this. For a long run, "
    "save checkpoints and resume. A step that `torch2ms convert --jit` compiles completely does not leak."
)
_TARGET = (
    "It uses the APIs that `probe` found to work there, and omits the patches that are not needed there. For another "
    "machine, run `torch2ms probe` on it and convert again with `--target`."
)
_LIBRARIES = (
    "The port runs on converted copies of these. Import `ms_support` before any of them, which makes Python find the "
    "copies. `ms_libraries/README.md` lists their known differences, and the unconverted lines, which raise an error "
    "if they run."
)
#: The notes that are repeated here: a heading and a lead for each code.
_REPEATED = {
    OPTIONAL_LIBRARY.code: (
        "Optional libraries",
        "The port runs as if these were not installed. A function that cannot do without one fails when called.",
    ),
    RAISES_ON_TARGET.code: ("Lines that may raise", "On the target, these APIs raised an error for some arguments."),
    RELAXED_PIN.code: ("Requirements", "These were changed, so that the port installs beside MindSpore."),
    NOT_SHARDED.code: (
        "Memory is not sharded",
        "Every worker keeps the whole model, and trains it to the same weights.",
    ),
    NORM_OF_SHARD.code: ("Clipping", "The port clips by the norm of the whole gradient."),
    DOCUMENTED_LAUNCH.code: ("Commands in documents", "The documents are copied as they are."),
    VISIBLE_DEVICES.code: ("Choosing devices", "These lines were not changed."),
}


def write_notes(
    diagnostics: Sequence[Diagnostic], uses_tape: bool, launch_command: str, more: Sequence[str] = ()
) -> str:
    """Empty if there is nothing to say."""
    sections = []
    if left := [found for found in diagnostics if not found.is_note]:
        lead = "Line numbers refer to the source. `torch2ms explain CODE` says more about a code."
        sections.append(f"## Left to do\n\n{lead}\n\n{_listing(left)}")
    for code, (heading, lead) in _REPEATED.items():
        if notes := [found for found in diagnostics if found.code == code]:
            sections.append(f"## {heading}\n\n{lead}\n\n{_listing(notes)}")
    if launch_command:
        lead = "Start the workers with `msrun`, which ships with MindSpore. `--worker_num` counts the devices of "
        lead += "all machines, and `--local_worker_num` those of this one. Give each machine its own `--node_rank`."
        if not launch_command.startswith("msrun"):
            lead = "The script starts its own workers, so start it as you did the original."
        sections.append(f"## Several devices\n\n{lead}\n\n{block([launch_command])}")
    if uses_tape:
        sections.append(f"## Gradients\n\n{_TAPE}")
    sections += more
    return "\n\n".join(["# Notes on this MindSpore port", *sections]) + "\n" if sections else ""


def target_section(machine: Machine) -> list[str]:
    return [f"## Target\n\nThis port is for {machine}. {_TARGET}"] if machine else []


def memory_section(apis: Collection[str], machine: Machine) -> list[str]:
    """For a port that trains, and may run on a CPU."""
    trains = any(api.startswith("torch.optim.") for api in apis)
    return [f"## Memory in long runs\n\n{_MEMORY}"] if trains and machine.device in ("", "CPU") else []


def library_section(libraries: Mapping[str, str]) -> list[str]:
    names = [f"{name} {version}".strip() for name, version in libraries.items()]
    return [f"## Libraries\n\n{_LIBRARIES}\n\n{block(names)}"] if names else []


def quirk_sections(known: Sequence[KnownDifference], mended: Sequence[str]) -> list[str]:
    sections = []
    for heading, lead, is_limit in (("Known differences", _KNOWN, False), ("Limits on Ascend", LIMITS, True)):
        met = [difference for difference in known if quirks.by_name()[difference.name].is_limit == is_limit]
        if not met:
            continue
        parts = [f"## {heading}", lead]
        for difference in met:
            lines: dict[str, list[str]] = {}
            for path, line in difference.places:
                lines.setdefault(path, []).append(str(line))
            places = [f"{path}: {', '.join(numbers)}" for path, numbers in lines.items()]
            parts += [f"`{difference.name}`: {difference.summary} {difference.remedy}".rstrip(), block(places)]
        sections.append("\n\n".join(parts))
    if mended:
        rows = "\n".join(f"- `{name}`: {quirks.by_name()[name].summary}" for name in mended)
        sections.append(f"## Corrections to MindSpore\n\n{_MENDED}\n\n{rows}")
    return sections


def _listing(diagnostics: Sequence[Diagnostic]) -> str:
    lines = [
        line for found in diagnostics[:_MAX_LISTED] for line in (str(found), f"    {found.remedy}") if line.strip()
    ]
    if len(diagnostics) > _MAX_LISTED:
        lines.append(f"... and {len(diagnostics) - _MAX_LISTED} more, which `torch2ms convert` lists")
    return block(lines)


def block(lines: list[str]) -> str:
    """A fence that no text inside can close."""
    text = "\n".join(lines)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"
