"""Names that a program uses to pick PyTorch's kernels or to silence its warnings. They have no effect here."""

import enum


class SDPBackend(enum.IntEnum):
    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3
    OVERRIDEABLE = 4


class UnusedWarning(Warning):
    """Stands for a category of PyTorch's in a filter of warnings. Nothing raises it."""
