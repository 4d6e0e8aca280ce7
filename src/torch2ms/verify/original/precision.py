"""Keep TF32 off, which rounds more than any tolerance allows, and note the precision of `autocast`."""

from __future__ import annotations

import os
from typing import Any

import torch

from ..compare import COARSE_ROUNDING, rounding
from .recorder import Recorder


def install(recorder: Recorder) -> None:
    patches, run = recorder.session.patches, recorder.run

    def enter(real: Any, block: Any) -> Any:
        name = str(getattr(block, "fast_dtype", "")).removeprefix("torch.")
        if getattr(block, "_enabled", False) and name in COARSE_ROUNDING:
            run.update(autocast=True, precision=max(run["precision"], name, key=rounding))
        return real(block)

    # NVIDIA's libraries obey this whatever flags the program sets. On a CPU, "medium" would mean bfloat16.
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    patches.set(torch, "set_float32_matmul_precision", lambda precision: None)
    patches.wrap(torch.autocast, "__enter__", enter)
