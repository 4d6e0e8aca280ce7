"""A Python environment that really has no PyTorch."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

_PYTORCH = re.compile(r"_*(editable.*)?(func)?torch(gen|vision|2ms)?\b")


def without_pytorch(folder, also=()):
    """A folder with links to all that is installed here, but for PyTorch, torch2ms and the packages named `also`."""
    folder.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not _PYTORCH.match(entry.name) and entry.name.partition("-")[0] not in also:
            (folder / entry.name).symlink_to(entry)
    return folder


def run(arguments, folder, packages=(), has_site=True):
    """Without `has_site`, Python sees no package but those in the folders `packages`."""
    folder.mkdir(exist_ok=True)
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, packages))}
    command = [sys.executable, "-B", *["-S"] * (not has_site), *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=900)
