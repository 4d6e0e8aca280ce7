"""What a port must install, and its requirements files."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from ..diagnostics import files
from .pins import Revision, name_of

_BOUND = re.compile(r"^[^;]*[<>=]")
_HASH = re.compile(r"(?:\s*\\\n)?[ \t]*--(?:hash[= ]\S+|require-hashes)")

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


def included_files(name: str, text: str) -> list[str]:
    """What the requirements file `name` takes in with `-r` and `-c`."""
    included = re.findall(r"^[ \t]*(?:-[rc]|--requirement|--constraint)[ \t=]*(\S+)", text, re.MULTILINE)
    return [posixpath.normpath(posixpath.join(posixpath.dirname(name), path)) for path in included]


def rewrite(text: str, extra: Iterable[str] | None = None, revision: Revision | None = None) -> str:
    """A requirements file with MindSpore for PyTorch. The port's main file, which gets `extra`, always names it."""
    revision = revision or Revision()
    lines = re.findall(r"(?:\\\n|[^\n])*\n|(?:\\\n|[^\n])+", text)
    dropped = [index for index, line in enumerate(lines) if revision.drops(line)]
    kept = [revision.revised(line) for line in lines if not revision.drops(line)]
    if dropped or extra is not None:
        present = set(map(name_of, kept))
        bounded = {name_of(line) for line in extra or () if name_of(line) != line.lower()}
        unlisted = (line for line in extra or () if name_of(line) not in present or _BOUND.search(line))
        wanted = (line for line in unlisted if line.lower() not in bounded and name_of(line) != "numpy")
        added = [*revision.lacking(kept), *map(Revision().revised, sorted(wanted, key=str.lower))]
        at = dropped[0] if dropped else len(kept)
        if added and at and not kept[at - 1].endswith("\n"):
            kept[at - 1] += "\n"
        kept[at:at] = [f"{line}\n" for line in added]
    revised = "".join(kept)
    if revised != text and _HASH.search(revised):
        message = "the hashes are dropped, since pip wants one for every package or for none; lock the file again"
        revision.findings.append((files.RELAXED_PIN, message, "hash"))
        return _HASH.sub("", revised)
    return revised
