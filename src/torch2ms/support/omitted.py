"""The error for an option whose code this port did not get."""

from typing import NoReturn


def _left_out(option: str) -> NoReturn:
    raise NotImplementedError(f"ms_support was written for a port without `{option}`; convert again to get it")
