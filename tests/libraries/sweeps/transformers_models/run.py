"""Load saved models of transformers, and run them forward and backward: run.py RESULTS SCALE FAMILY..."""

import sys
from pathlib import Path

import numpy as np
import torch
from results import each, summary
from transformers import AutoModel


def run(family):
    folder = Path(__file__).parent / "models" / family
    model = AutoModel.from_pretrained(folder)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.mul_(float(sys.argv[2]))
    inputs = {name: torch.from_numpy(values) for name, values in np.load(folder / "inputs.npz").items()}
    outputs = {
        name: value
        for name, value in model(**inputs).items()
        if isinstance(value, torch.Tensor) and value.is_floating_point()
    }
    losses = [
        (value * torch.cos(torch.arange(value.numel()) * 0.7).view(value.shape)).sum() for value in outputs.values()
    ]
    sum(losses).backward()
    return summary(outputs, model)


each(run)
