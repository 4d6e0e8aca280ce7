"""What libraries ask and do on import."""

import importlib.util
from importlib.metadata import version

import torch
import bitsandbytes
from packaging.version import Version
from torch import nn
from torch.distributed.tensor import DTensor

try:
    import deepspeed
except ImportError:
    deepspeed = None

HAS_TORCH = importlib.util.find_spec("torch") is not None and Version(version("torch")) >= Version("2.1")
HAS_XFORMERS = importlib.util.find_spec("xformers") is not None
WIDEST_FLOAT8 = torch.finfo(torch.float8_e4m3fn).max
Weights = torch.Tensor | DTensor | None
LAYERS = (nn.Linear, nn.Conv1d)


@bitsandbytes.jit
def kernel(pointer):
    return pointer


def is_sharded(tensor):
    return isinstance(tensor, DTensor)


def shard(tensor):
    return DTensor.from_local(tensor)
