"""What the port around a checkpoint says of its layers' names."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from ..project.walk import MANIFEST_NAME


def weight_names(*files: Path) -> list[str]:
    """Those in the manifest of the first port that holds one of the files. Layers of `mint.nn` have "pytorch"."""
    for folder in (folder for file in files for folder in file.resolve().parents):
        with suppress(OSError, ValueError, AttributeError, TypeError, RecursionError):
            return list(json.loads((folder / MANIFEST_NAME).read_bytes()).get("weight_names", ()))
    return []
