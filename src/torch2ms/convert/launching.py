"""Which of a project's scripts to suggest, and the command that starts a distributed one."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ..diagnostics import Diagnostic
from ..diagnostics.files import LAUNCH
from ..rewrite.records import Converted, Source
from .launch_commands import as_word, msrun
from .layout import Layout
from .target import Target

_JOINS_A_GROUP = (
    "torch.distributed.init_process_group",
    "torch.nn.DistributedDataParallel",
    "torch.distributed.init_device_mesh",
)
_STARTS_PROCESSES = re.compile(r"\bProcess\(")
#: How the names of a project's main scripts go, the likeliest first.
_MAIN_NAMES = [
    re.compile(pattern, re.I) for pattern in (r"^train$", r"^main$", r"^train", r"train|finetun", r"main|^run")
]
_ASIDE = re.compile(r"(?:^|/)(?:tests?|docs?|data|datasets?|utils?)/|(?:^|/)test_")


@dataclass
class Scripts:
    #: The files that are run rather than imported.
    names: list[str] = field(default_factory=list)
    #: The files that use an optimizer, that join a process group, and that start processes.
    training: set[str] = field(default_factory=set)
    distributed: set[str] = field(default_factory=set)
    spawning: set[str] = field(default_factory=set)

    def add(self, source: Source, converted: Converted) -> None:
        name = source.path
        if (converted.is_script or source.is_notebook) and PurePosixPath(name).name != "setup.py":
            self.names.append(name)
        if any(api.startswith("torch.optim.") for api in converted.apis):
            self.training.add(name)
        if any(api in converted.apis for api in _JOINS_A_GROUP):
            self.distributed.add(name)
        has_processes = "multiprocessing" in source.text and _STARTS_PROCESSES.search(source.text)
        if "torch.multiprocessing.spawn" in converted.apis or (has_processes and "LOCAL_RANK" not in source.text):
            self.spawning.add(name)

    def ranked(self) -> list[str]:
        """The likeliest to be the project's main script first."""

        def rank(name: str) -> tuple[object, ...]:
            path = PurePosixPath(name)
            misses = [not pattern.search(path.stem) for pattern in _MAIN_NAMES]
            is_aside, trains = bool(_ASIDE.search(name)), name in self.training or not misses[0]
            return is_aside, all(misses), path.suffix == ".ipynb", not trains, len(path.parts), misses, name

        return sorted(self.names, key=rank)

    def launch_command(self, layout: Layout, target: Target, diagnostics: Iterable[Diagnostic] = ()) -> str:
        """Empty unless the port joins a process group. A script that starts its own workers needs no launcher."""
        if not self.distributed:
            return ""
        reaching = layout.importers_of(self.distributed)
        scripts = [name for name in self.ranked() if not name.endswith(".ipynb")]
        if not scripts:
            return msrun("SCRIPT")
        script = min(scripts, key=lambda name: name not in reaching)
        if script in layout.importers_of(self.spawning & reaching):
            return f"python {as_word(target.port_name(script))}"
        name = target.port_name(script)
        own = (found.remedy.partition("Use: ")[2] for found in diagnostics if found.code == LAUNCH.code)
        # The project's own command comes first, unless only its file gives its variables their values.
        return next((each for each in own if name in each.split() and not re.search("[$`{]", each)), msrun(name))
