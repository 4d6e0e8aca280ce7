"""Which releases of MindSpore this port runs on."""

import re
import warnings

import mindspore as ms

_RELEASE = tuple(int(number) for number in re.findall(r"\d+", ms.__version__)[:2])
_ADVICE = "measure this machine with `torch2ms probe`, and convert with `--target`"

if _RELEASE < (2, 8):
    raise SystemExit(f"TM601 this port needs MindSpore 2.8 or later, and {ms.__version__} is installed")


def check_version() -> None:
    if not (2, 9) <= _RELEASE <= (2, 10):
        warnings.warn(
            f"TM601 this port is for MindSpore 2.9 and 2.10, and this is {ms.__version__}; {_ADVICE}", None, 2
        )


def check_machine(version: str = "", device: str = "") -> None:
    """Warn if this is not the machine that the port was made for. A portable port names none."""
    if not version:
        check_version()
    elif (version, device) != (ms.__version__, found := ms.get_current_device().device_target):
        here = f"{ms.__version__} on {found}"
        warnings.warn(
            f"TM620 this port is for MindSpore {version} on {device}, and this is {here}; {_ADVICE}", stacklevel=2
        )
