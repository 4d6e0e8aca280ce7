"""What becomes of each requirement, in whatever file it stands: PyTorch goes, and pins give way to MindSpore's."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from ..analysis.machine import PORTABLE, Machine
from ..diagnostics import Code, Diagnostic, files
from ..project.problems import report
from ..rules.libraries import library_remedy

NUMPY = "numpy<2"

#: What installs beside MindSpore. It takes NumPy 2, but does not work with it.
VERSIONS = {
    "mindspore": ">=2.9,<2.11", "python": ">=3.9,<3.13", "numpy": ">=1.25.0,<=1.26.4", "protobuf": ">=7.34.1",
    "asttokens": ">=2.0.4", "pillow": ">=6.2.0", "packaging": ">=20.0", "psutil": ">=5.7.0", "astunparse": ">=1.6.3",
    "safetensors": ">=0.4.0", "dill": ">=0.3.7",
    # Other releases of these exclude that NumPy or that protobuf.
    "scipy": ">=1.9.2", "numba": ">=0.58", "tensorboard": ">=2.17.1", "tensorboardx": ">=2.6.1", "onnx": ">=1.14",
    **{f"opencv{part}-python{kind}": "<4.12" for part in ("", "-contrib") for kind in ("", "-headless")},
}  # fmt: skip

_PYTORCH = re.compile(
    r"(?:torch|pytorch|torchvision|torchaudio|torchdata|torch-npu|triton|pytorch-triton|nvidia-[\w-]+-cu1\d)"
)
_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:\[([^\]]*)\])?\s*(?:[=<>!~(;@#^\\].*|--.*)?", re.DOTALL)
_ADDRESS = re.compile(r"\s*(?:-e\s*)?[\w+]+://\S*?(?:#egg=([\w.-]+)|/([\w-]+)(?:\.git)?/?(?:@[^\s#]+)?(?!\S))")
_PYTORCH_SOURCE = re.compile(r"\s*[^#\s].*(?:download\.pytorch\.org|github\.com/pytorch/(?:pytorch|vision|audio)\b)")
#: Distributions that require PyTorch, beside those that say so in their name or have the name of a known library.
_ON_PYTORCH = {
    "openai-clip", "openai-whisper", "mmcv-full", "mmsegmentation", "mmpose", "mmpretrain", "pyro-ppl", "norse",
    "lightning-fabric", "speechbrain", "flair", "stanza", "easyocr", "x-transformers", "k-diffusion", "vllm",
    "captum", "opacus", "tianshou", "sb3-contrib", "tensordict", "nerfacc", "gsplat", "basicsr", "facexlib", "gfpgan",
    "realesrgan", "piq", "pyiqa", "clean-fid", "taming-transformers", "ultralytics-thop", "yolov5", "optimum",
    "auto-gptq", "autoawq", "unsloth", "compressai", "e3nn", "ogb", "learn2learn", "higher", "nflows", "geoopt",
}  # fmt: skip
#: They are built on PyTorch, or named after it, but install it only as an extra.
_WITHOUT_PYTORCH = {"transformers", "diffusers", "torch2ms"}


def name_of(requirement: str) -> str:
    """The distribution's name in its standard spelling; empty if the text is no requirement."""
    if match := _NAME.fullmatch(requirement):
        return canonicalize_name(match[1])
    address = _ADDRESS.match(requirement)
    return canonicalize_name(address[1] or address[2]) if address else ""


def is_pytorch(requirement: str) -> bool:
    """PyTorch itself, or a part that comes with it."""
    return bool(_PYTORCH.fullmatch(name_of(requirement)) or _PYTORCH_SOURCE.match(requirement))


def excludes_numpy_2(requirement: str) -> bool:
    parsed = _parsed(requirement)
    is_numpy = parsed is not None and name_of(requirement) == "numpy" and parsed.marker is None
    return bool(parsed and is_numpy and (parsed.specifier & ">=2").is_unsatisfiable())


def _parsed(requirement: str) -> Requirement | None:
    try:
        return Requirement(re.split(r"\s(?:#|--|\\\n)", requirement)[0].strip())
    except InvalidRequirement:
        return None


def _needs_pytorch(name: str, extras: frozenset[str]) -> bool:
    if any("torch" in extra for extra in extras) or (name not in _WITHOUT_PYTORCH and _is_known(name)):
        return True
    reached = [(name, extras)]
    for package in reached:
        reached += [needed for needed in _installed_requirements(*package) if needed not in reached]
    return any(needed == "torch" for needed, _ in reached)


def _is_known(name: str) -> bool:
    return "torch" in name or name in _ON_PYTORCH or bool(library_remedy(name.replace("-", "_")))


@cache
def _installed_requirements(name: str, extras: frozenset[str]) -> list[tuple[str, frozenset[str]]]:
    """What a distribution requires, if it is installed beside torch2ms. Only its metadata is read."""
    try:
        listed = [parsed for text in metadata.requires(name) or () if (parsed := _parsed(text))]
    except metadata.PackageNotFoundError:
        return []
    return [
        (canonicalize_name(parsed.name), frozenset(parsed.extras))
        for parsed in listed
        if not parsed.marker or any(parsed.marker.evaluate({"extra": extra}) for extra in ("", *extras))
    ]


@dataclass
class Revision:
    """Revises the requirements of one file, and keeps what its owner must be told."""

    #: Each finding, with the name by which its line is found.
    findings: list[tuple[Code, str, str]] = field(default_factory=list)
    #: The distributions of which the port has converted copies, with their versions.
    converted: Mapping[str, str] = field(default_factory=dict)
    machine: Machine = PORTABLE

    @property
    def versions(self) -> dict[str, str]:
        return VERSIONS | ({"mindspore": f"=={self.machine.mindspore}"} if self.machine else {})

    def lacking(self, requirements: Sequence[str]) -> list[str]:
        """What a list needs to install MindSpore."""
        has_mindspore, has_bound = "mindspore" in map(name_of, requirements), any(map(excludes_numpy_2, requirements))
        return [f"mindspore{self.versions['mindspore']}"] * (not has_mindspore) + [NUMPY] * (not has_bound)

    def drops(self, requirement: str) -> bool:
        name, parsed = name_of(requirement), _parsed(requirement)
        if parsed and (version := self.converted.get(name)) and not parsed.specifier.contains(version, True):
            finding = files.RELAXED_PIN, f"the source asks for {parsed}, and the port has the installed {version}", name
            self.findings += [finding] * (finding not in self.findings)
        return is_pytorch(requirement) or name in self.converted

    def listed(self, items: Sequence[str]) -> list[list[str]]:
        """What takes the place of each item of a list. The first that is PyTorch becomes MindSpore."""
        revised = [[] if self.drops(item) else [self.revised(item)] for item in items]
        if [] in revised:
            revised[revised.index([])] = self.lacking([item for group in revised for item in group])
        return revised

    def revised(self, requirement: str) -> str:
        """One that is not PyTorch itself. Its extras, marker and comment stay."""
        name, match, parsed = name_of(requirement), _NAME.fullmatch(requirement), _parsed(requirement)
        self.check(name, (match[2] or "").split(",") if match else ())
        if not (match and parsed and (versions := self.relaxed(name, [str(parsed.specifier)], str(parsed.specifier)))):
            return requirement
        return re.sub(r"\s*\(?(?:[=<>!~]+\s*[\w.*+!-]+(?:\s*,\s*)?)+\)?", versions, requirement, count=1)

    def check(self, name: str, extras: Sequence[str] = ()) -> None:
        is_package = name and not name.endswith(("-txt", "-in"))  # lists of requirements files look the same
        if is_package and _needs_pytorch(name, frozenset(extra.strip() for extra in extras if extra.strip())):
            self.findings.append((files.NEEDS_PYTORCH, f"{name} needs PyTorch", name))

    def relaxed(self, name: str, choices: Sequence[str], written: str) -> str | None:
        """The specifier to write, if none of `choices` allows a version that installs beside MindSpore."""
        allowed = self.versions.get(name)
        try:
            if not allowed or not all((SpecifierSet(c) & allowed).is_unsatisfiable() for c in choices):
                return None
        except InvalidSpecifier:
            return None
        versions = NUMPY.removeprefix("numpy") if name == "numpy" else allowed
        message = f"{name} {written} does not install beside MindSpore, so the port asks for {name}{versions}"
        self.findings.append((files.RELAXED_PIN, message, name))
        return versions

    def diagnostics(self, path: str, text: str) -> list[Diagnostic]:
        """The findings, each at the next place in `text` where a requirement has its name."""
        found, starts = [], dict.fromkeys((name for *_, name in self.findings), 0)
        for code, message, name in self.findings:
            spelled = "[-_.]+".join(map(re.escape, name.split("-")))
            word = re.compile(rf"^(?![ \t]*#).*?(?<![\w.])({spelled})(?![a-z\d-])", re.IGNORECASE | re.MULTILINE)
            match = word.search(text, starts[name]) or word.search(text)
            start, at = (match.start(), match.start(1)) if match else (0, 0)
            starts[name], line = at + 1, text[start:].partition("\n")[0]
            found.append(report(code, path, message, text.count("\n", 0, at) + 1, at - start + 1, line))
        return found
