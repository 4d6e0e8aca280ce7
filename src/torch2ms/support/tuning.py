"""Settings that make MindSpore several times faster on a CPU. They change no result."""

import os

import mindspore as ms


def tune_cpu() -> None:
    """Makes MindSpore several times faster on a CPU. Call it once, before the first operation."""
    if ms.get_current_device().device_target != "CPU":
        return
    # On some processors with AVX-512, oneDNN otherwise falls back on its reference convolution.
    os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX2")
    # Handing each small operation to another thread costs more than the operation.
    ms.runtime.launch_blocking()
