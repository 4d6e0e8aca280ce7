"""Install torch2ms outside the checkout, from a wheel and from a git URL, and use each base install."""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NO_FRAMEWORK = "from importlib.util import find_spec; assert not find_spec('torch') and not find_spec('mindspore')"


def run(*command: str | Path, folder: Path) -> None:
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def try_install(requirement: str, folder: Path) -> None:
    venv.create(folder / "env", with_pip=True)
    programs = folder / "env/bin"
    run(programs / "pip", "install", "--quiet", "--disable-pip-version-check", requirement, folder=folder)
    run(programs / "python", "-c", NO_FRAMEWORK, folder=folder)
    run(programs / "torch2ms", "convert", ROOT / "examples/mnist", "-o", "port", folder=folder)
    run(programs / "torch2ms", "check", "port", folder=folder)
    run(programs / "python", "-m", "torch2ms", "explain", "nn.Conv2d", folder=folder)
    run(programs / "python", "-c", "from torch2ms.probe import samples; assert samples.stored_results()", folder=folder)
    print(f"installs and works: {requirement}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", scratch, ROOT, folder=scratch)
        try_install(str(next(scratch.glob("*.whl"))), scratch / "wheel")
        try_install(f"git+{ROOT.as_uri()}", scratch / "git")
