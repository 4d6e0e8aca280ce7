"""What a port must install, and its requirements files."""

from __future__ import annotations

import re
from collections.abc import Iterable

MINDSPORE, NUMPY = "mindspore==2.10.0", "numpy<2"

_PYTORCH = re.compile(r"(?:torch|pytorch|torchvision|torchaudio|torch-npu|triton|pytorch-triton|nvidia-[\w-]+-cu1\d)")
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*((?:[=<>!~(;@#^\\].*|--.*)?)", re.DOTALL)
_PYTORCH_SOURCE = re.compile(r"\s*[^#\s].*(?:download\.pytorch\.org|github\.com/pytorch/(?:pytorch|vision|audio)\b)")
_NEEDS_NUMPY_2 = re.compile(r"(?:==|>=?|~=?|\^)\s*[2-9]")

#: Well-known distributions by the name that is imported. Others are not guessed: a wrong name installs a stranger.
_DISTRIBUTIONS = {
    "PIL": "pillow", "cv2": "opencv-python", "yaml": "PyYAML", "sklearn": "scikit-learn", "skimage": "scikit-image",
    **{name: name for name in (
        "gymnasium", "h5py", "imageio", "matplotlib", "omegaconf", "onnx", "onnxruntime", "pandas", "requests",
        "safetensors", "scipy", "seaborn", "tensorboard", "tiktoken", "tqdm", "wandb",
    )},
}  # fmt: skip


def distributions(imported: Iterable[str]) -> set[str]:
    return {_DISTRIBUTIONS[name] for name in imported if name in _DISTRIBUTIONS}


def is_requirements_file(name: str) -> bool:
    return re.search(r"(?:requirements?[^/]*|requirements/[^/]+|constraints[^/]*)\.(?:txt|in)$", name, re.I) is not None


def name_of(requirement: str) -> str:
    """The distribution's name in its standard spelling; empty if the text is no requirement."""
    match = _REQUIREMENT.fullmatch(requirement)
    return re.sub(r"[-_.]+", "-", match[1]).lower() if match else ""


def is_pytorch(requirement: str) -> bool:
    """PyTorch itself, or a part that comes with it."""
    return bool(_PYTORCH.fullmatch(name_of(requirement)) or _PYTORCH_SOURCE.match(requirement))


def needs_numpy_2(requirement: str) -> bool:
    """MindSpore installs beside NumPy 2, but does not work with it."""
    return name_of(requirement) == "numpy" and bool(_NEEDS_NUMPY_2.search(re.split("[;#]", requirement)[0]))


def rewrite(text: str, extra: Iterable[str] | None = None) -> str:
    """A requirements file with MindSpore for PyTorch. The port's main file, which gets `extra`, always names it."""
    lines = re.findall(r"(?:\\\n|[^\n])*\n|(?:\\\n|[^\n])+", text)
    dropped = [index for index, line in enumerate(lines) if is_pytorch(line)]
    if extra is None and not dropped:
        return text
    kept = [f"{NUMPY}\n" if needs_numpy_2(line) else line for line in lines if not is_pytorch(line)]
    present = {name_of(line) for line in kept}
    added = [line for line in (MINDSPORE, *sorted(extra or (), key=str.lower)) if name_of(line) not in present]
    if not any(name_of(line) == "numpy" and re.search(r"<\s*[12]|[=~]=\s*1", line) for line in kept):
        added.insert(1, NUMPY)
    at = dropped[0] if dropped else len(kept)
    before = "".join(kept[:at])
    before += "\n" if before and not before.endswith("\n") else ""
    return before + "".join(f"{line}\n" for line in added) + "".join(kept[at:])
