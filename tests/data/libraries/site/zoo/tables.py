import importlib
import json
from pathlib import Path

CLASSES = {"mlp": "MLP", "conv": "Conv", "gated": "Gated", "dense": "MLP", "wide": "MLP"}


def from_folder(folder):
    family = json.loads(Path(folder, "config.json").read_text())["model_type"]
    return getattr(importlib.import_module(f".models.{family}", "zoo"), CLASSES[family])()
