"""Run timm's models forward and backward: run.py RESULTS SCALE NAME...  Both frameworks get the same weights."""

import sys
import zlib

import numpy as np
import timm
import torch
from results import each, summary


def drawn(name, shape):
    return np.random.default_rng(zlib.crc32(name.encode())).random(tuple(shape), np.float32) * 2 - 1


def run(name):
    settings = timm.get_pretrained_cfg(name)
    size = settings.input_size[1]
    if not settings.fixed_input_size:
        size = settings.min_input_size[1] if settings.min_input_size else min(size, 96)
    model = timm.create_model(name, num_classes=10)
    with torch.no_grad():
        for key, parameter in model.named_parameters():
            values = drawn(key, parameter.shape)
            if parameter.ndim > 1:
                values *= (3 * parameter.shape[0] / values.size) ** 0.5
            else:
                values = values * 0.2 + ("bias" not in key) * 0.8
            parameter.copy_(torch.from_numpy(np.asarray(values, np.float32)))
    model.eval()
    # PyTorch 2.13 itself gives BatchNorm a wrong gradient on CPU where a batch of one is transposed after it.
    images = torch.from_numpy(drawn("images", (2, 3, size, size))) * float(sys.argv[2])
    output = model(images)
    (output * torch.from_numpy(drawn("weights", output.shape))).sum().backward()
    return summary({"output": output}, model)


each(run)
