"""PyTorch outside Python code: names in configuration files, and commands in shell scripts and notebooks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..diagnostics import Code, Diagnostic, files, jobs
from ..project.documents import shebang
from ..project.problems import report
from .launch_commands import LAUNCHER, translate

#: A larger file is taken for data, and is not searched.
MAX_BYTES = 2**20

_CONFIGURATION = {".yaml", ".yml", ".json", ".json5", ".jsonnet", ".toml", ".ini", ".cfg", ".conf", ".gin", ".hocon"}
_SHELL = {".sh", ".bash", ".zsh", ".bat", ".cmd", ".ps1", ".slurm", ".sbatch", ".pbs", ".job", ".mk", ".dockerfile"}
_SHELL_NAMES = ("makefile", "gnumakefile", "dockerfile", "justfile")

_NAME = re.compile(
    r"(?<![\w./\\-])(?:torch(?:vision|audio)?(?:\.[A-Za-z_]\w*)+|(?:nn|optim|lr_scheduler)\.[A-Z]\w*)"
    r"(?<!\.pt)(?<!\.pth)(?<!\.txt)(?<!\.py)(?<!\.yaml)(?<!\.yml)(?<!\.json)(?<!\.log)(?<!\.org)(?![\w/]|\.\w)"
)
_INSTALLER = re.compile(r"\b(?:pip[\d.]*|conda|mamba|micromamba|uv|poetry|pipenv)\b.{0,200}?\b(?:install|add|create)\b")
_PACKAGE = re.compile(r"(?<![^\s\"'])(?:pytorch::)?(?:(?:py)?torch|torchvision|torchaudio)(?![\w./:-])")
_CONDA_ITEM = re.compile(r"\s*-\s*(?:pytorch::)?(?:torch|torchvision|torchaudio|pytorch(?=\s*[=<>]))\s*(?:[=<>~]|$)")
_IMAGE = re.compile(r"\s*(?:FROM|image:)\s+\S*\bpytorch[/:]")
_EMBEDDED = re.compile(r"\b(?:import|from)[ \t]+torch(?:vision)?\b|(?<=[ \t])torch\.\w+[\w.]*\(")
_OTHER_LANGUAGE = re.compile(
    r"\s*%%(?:bash|sh|script|cmd|writefile|file|html|markdown|latex|javascript|js|svg|sql|R)\b"
)
_DOCUMENTS = {".md", ".rst"}
_VISIBLE_DEVICES = re.compile(r"\bCUDA_VISIBLE_DEVICES\b(?:=([^\s;]*))?")


def is_searched(path: Path) -> bool:
    return is_configuration(path) or _is_shell(path)


def is_configuration(path: Path) -> bool:
    return path.suffix.lower() in _CONFIGURATION


def _is_shell(path: Path) -> bool:
    if path.suffix.lower() in _SHELL or path.name.lower().partition(".")[0] in _SHELL_NAMES:
        return True
    return not path.suffix and b"sh" in shebang(path)


def words(text: str) -> set[str]:
    """What `getattr(nn, name)` may be asked for."""
    return {word for line in text.split("\n") for word in re.findall(r"[A-Za-z_]\w*", _without_comment(line))}


def in_file(name: str, text: str) -> list[Diagnostic]:
    lines = list(enumerate(text.split("\n"), 1))
    found = list(in_commands(name, lines))
    if is_configuration(Path(name)):
        reported = {diagnostic.line for diagnostic in found}
        has_dependencies = re.search(r"^dependencies:", text, re.MULTILINE)
        for number, line in lines:
            if number in reported:
                continue
            if has_dependencies and _CONDA_ITEM.match(line):
                found.append(report(files.INSTALL, name, "this environment installs PyTorch", number, 1, line))
            elif match := _NAME.search(_without_comment(line)):
                message = f"{match[0]} is a name of PyTorch, which the port does not have"
                found.append(report(files.CONFIGURATION, name, message, number, match.start() + 1, line))
    return [*found, *visible_devices(name, lines)]


def in_commands(name: str, lines: Iterable[tuple[int, str]]) -> Iterator[Diagnostic]:
    is_installing, lines = False, list(lines)
    launches = {found.line: found for found in _launches(name, lines, files.LAUNCH)}
    for number, line in lines:
        command = _without_comment(line)
        installer = _INSTALLER.search(command) if "torch" in command or command.endswith("\\") else None
        start = installer.end() if installer else 0
        if number in launches:
            yield launches[number]
        elif (installer or is_installing) and (match := _PACKAGE.search(command, start)):
            yield report(files.INSTALL, name, "this command installs PyTorch", number, match.start() + 1, line)
        elif _IMAGE.match(command):
            yield report(files.INSTALL, name, "this image holds PyTorch, not MindSpore", number, 1, line)
        elif match := _EMBEDDED.search(command):
            yield report(
                files.EMBEDDED_CODE, name, "this PyTorch code is not converted", number, match.start() + 1, line
            )
        is_installing = (bool(installer) or is_installing) and command.endswith("\\")


def _launches(name: str, lines: list[tuple[int, str]], code: Code) -> Iterator[Diagnostic]:
    text, start = "\n".join(line for _, line in lines), 0
    for number, line in lines:
        if "torch" in line or "accelerate" in line:
            if match := LAUNCHER.search(text, start, start + len(_without_comment(line))):
                found = report(
                    code, name, f"{match[0]} starts PyTorch workers", number, match.start() - start + 1, line
                )
                yield replace(found, remedy=translate(name, text, match))
        start += len(line) + 1


def is_document(path: Path) -> bool:
    return path.suffix.lower() in _DOCUMENTS


def in_document(name: str, text: str) -> list[Diagnostic]:
    """Commands with options. A launcher that prose only names has nothing to translate."""
    found = _launches(name, list(enumerate(text.split("\n"), 1)), jobs.DOCUMENTED_LAUNCH)
    return [each for each in found if re.search(rf"(?:{LAUNCHER.pattern})\s+(?:--|\\)", each.source_line)]


def visible_devices(name: str, lines: Iterable[tuple[int, str]]) -> Iterator[Diagnostic]:
    for number, line in lines:
        if "CUDA_VISIBLE" in line and (match := _VISIBLE_DEVICES.search(_without_comment(line))):
            equal = f"ASCEND_RT_VISIBLE_DEVICES{f'={match[1]}' if match[1] else ''}"
            message = f"CUDA_VISIBLE_DEVICES chooses no Ascend device; its equal there is {equal}"
            yield report(jobs.VISIBLE_DEVICES, name, message, number, match.start() + 1, line)


def in_magics(name: str, lines: dict[int, str], torch_names: set[str]) -> Iterator[Diagnostic]:
    """`in_commands`, and magics that use `torch_names`: the notebook's imports of PyTorch, which the port drops."""
    reported = {found.line: found for found in in_commands(name, lines.items())}
    yield from reported.values()
    if not torch_names or _OTHER_LANGUAGE.match("\n".join(lines.values())):
        return
    use = re.compile(rf"(?<![\w./-])({'|'.join(sorted(torch_names))})(?:\.\w|\()")
    for number, line in lines.items():
        is_shell = re.match(r"(?:[^%!]*=)?\s*!", line)
        spans = [part.span() for part in re.finditer(r"\{[^}]*|\$[\w.]+", line)] if is_shell else [(0, len(line))]
        match = next(filter(None, (use.search(line, *span) for span in spans)), None)
        if match and number not in reported and not line.rstrip().endswith("?") and not line.lstrip().startswith("?"):
            message = f"this use of {match[1]} is not converted, and the port does not import it"
            yield report(files.EMBEDDED_CODE, name, message, number, match.start() + 1, line)


def _without_comment(line: str) -> str:
    return re.split(r"(?:^|\s)#|^\s*(?://|;|REM\s)", line, maxsplit=1)[0].rstrip()
