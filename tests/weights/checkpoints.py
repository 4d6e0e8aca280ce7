"""Models and comparisons that the checkpoint tests share."""

from collections import OrderedDict

import numpy as np
import torch
from torch import nn

DTYPES = [
    torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.int16, torch.int8,
    torch.uint8, torch.uint16, torch.uint32, torch.uint64, torch.bool,
]  # fmt: skip

#: MindSpore's twin of `plain_model`, and of `ambiguous_model`, as a person would write them.
NATIVE = """
from collections import OrderedDict
from mindspore import nn

def plain():
    return nn.SequentialCell(OrderedDict(
        conv=nn.Conv2d(2, 3, 3, has_bias=True), norm=nn.BatchNorm2d(3), line=nn.Conv1d(3, 4, 2, has_bias=True),
        layer=nn.LayerNorm((4,)), group=nn.GroupNorm(2, 4), volume=nn.Conv3d(4, 6, 2), deep=nn.BatchNorm3d(6),
        rnn=nn.LSTM(4, 2), fc=nn.Dense(4, 5),
    ))

class Ambiguous(nn.Cell):
    def __init__(self):
        super().__init__()
        self.embed, self.act = nn.Embedding(7, 4), nn.PReLU(4)
        self.block = nn.TransformerEncoderLayer(4, 2, 8)
        self.head = nn.Dense(4, 7, has_bias=False)
        self.head.weight = self.embed.embedding_table
"""


def _randomised(model):
    torch.manual_seed(0)
    for tensor in model.state_dict().values():
        tensor.copy_(torch.rand(tensor.shape) if tensor.is_floating_point() else 17)
    return model


def plain_model():
    """Each layer can be told from its names and shapes."""
    layers = OrderedDict(
        conv=nn.Conv2d(2, 3, 3), norm=nn.BatchNorm2d(3), line=nn.Conv1d(3, 4, 2), layer=nn.LayerNorm(4),
        group=nn.GroupNorm(2, 4), volume=nn.Conv3d(4, 6, 2, bias=False), deep=nn.BatchNorm3d(6), rnn=nn.LSTM(4, 2),
        fc=nn.Linear(4, 5),
    )  # fmt: skip
    return _randomised(nn.Sequential(layers))


def ambiguous_model():
    layers = {"embed": nn.Embedding(7, 4), "act": nn.PReLU(4), "block": nn.TransformerEncoderLayer(4, 2, 8)}
    model = nn.ModuleDict({**layers, "head": nn.Linear(4, 7, bias=False)})
    model["head"].weight = model["embed"].weight
    return _randomised(model)


def odd_tensors():
    """Every dtype, and every way in which a tensor can lie in its storage."""
    torch.manual_seed(0)
    base = torch.randn(4, 6)
    return {
        **{str(dtype): (torch.rand(2, 3) * 100).to(dtype) for dtype in DTYPES},
        "base": base, "tied": base, "transposed": base.T, "column": base[:, 2], "strided": base[1::2, ::3],
        "expanded": base[0].expand(3, 6), "scalar": base[2, 2], "empty": base[:0], "nothing": torch.zeros(0),
        "special": torch.tensor([float("nan"), float("inf"), -0.0, 1e-42]), "权重": torch.ones(1),
    }  # fmt: skip


def bits(tensor):
    """The dtype, shape and bytes of a tensor of either framework."""
    if isinstance(tensor, torch.Tensor):
        data = (
            torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.detach().flatten()).view(torch.uint8).numpy()
        )
        return str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape), data.tobytes()
    return str(tensor.dtype).lower(), tensor.shape, np.ascontiguousarray(tensor.asnumpy()).tobytes()


def all_bits(tensors):
    return {name: bits(tensor) for name, tensor in tensors.items()}


class Bomb:
    """Unpickling this creates a file."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")
