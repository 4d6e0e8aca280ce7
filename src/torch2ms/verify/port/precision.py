"""Keep HF32 on Ascend and TF32 on a GPU off: they round more than any tolerance allows."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from typing import Any

import mindspore as ms

from .replay import Replay

_SWITCHES = {"Ascend": ("conv_allow_hf32", "matmul_allow_hf32"), "GPU": ("conv_allow_tf32", "matmul_allow_tf32")}


def install(replay: Replay) -> None:
    """MindSpore takes a switch only once, and only when its device is the target. The port may choose that later."""
    patches, done = replay.session.patches, set[str]()
    switches: dict[str, list[Callable[[bool], None]]] = {}
    for device, names in _SWITCHES.items():
        module = importlib.import_module(f"mindspore.device_context.{device.lower()}.op_precision")
        switches[device] = [getattr(module, name) for name in names]
        for name in names:
            patches.set(module, name, lambda value: None)

    def turn_off() -> None:
        if (device := ms.get_context("device_target")) in switches and device not in done:
            done.add(device)
            try:
                for switch in switches[device]:
                    switch(False)
            except RuntimeError as error:
                replay.findings.note(f"Reduced precision on {device} could not be turned off: {error}")

    def configure(real: Any, *arguments: Any, **options: Any) -> None:
        for name in {"ascend_config", "gpu_config"} & options.keys():
            options[name] = {key: value for key, value in options[name].items() if not key.endswith("f32")}
        real(*arguments, **{name: value for name, value in options.items() if value != {}})
        turn_off()

    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    for owner, name in ((ms, "set_device"), (ms, "set_context"), (ms.context, "set_context")):
        patches.wrap(owner, name, configure)
    turn_off()
