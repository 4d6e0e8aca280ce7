import json
from pathlib import Path

import torch
from shelf import total_bytes

from .compat import HAS_TORCH, LAYERS, is_sharded, nn
from .mixins import Counting

DEFAULTS = json.loads(Path(__file__).with_name("defaults.json").read_text())
assert HAS_TORCH


class Model(Counting, nn.Module):
    def initialise(self, module):
        if isinstance(module, LAYERS):
            torch.nn.init.constant_(module.weight, 0.25)
            torch.nn.init.zeros_(module.bias)

    def save(self, folder):
        Path(folder).mkdir(exist_ok=True)
        torch.save(self.state_dict(), Path(folder, "weights.pt"))
        return total_bytes(self.state_dict().values())

    @classmethod
    def load(cls, folder, dtype=torch.float32):
        """Builds it empty, sets what was saved by name, and initialises what is still empty."""
        torch.set_default_dtype(dtype)
        with torch.device("meta"):
            model = cls()
        torch.set_default_dtype(torch.float32)
        for key, value in torch.load(Path(folder, "weights.pt")).items():
            path, _, name = key.rpartition(".")
            owner = model.get_submodule(path)
            value = value.to(getattr(owner, name).dtype)
            setattr(owner, name, value if name in owner._buffers else nn.Parameter(value))
        for module in model.modules():
            if any(p.device.type == "meta" and not is_sharded(p) for p in module.parameters(recurse=False)):
                model.initialise(module.to_empty(device="cpu"))
        return model.eval()
