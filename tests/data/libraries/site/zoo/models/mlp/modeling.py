import torch
from torch import nn

from ...base import DEFAULTS, Model
from ...mixins import Doubling

__all__ = ["MLP"]


class Twice(Doubling, nn.Linear):
    pass


class MLP(Model):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(Twice(4, DEFAULTS["width"]), nn.BatchNorm1d(DEFAULTS["width"]), nn.Tanh())
        self.phase = "a name that nn.Cell has too"
        with torch.no_grad():
            self.layers[0].weight.copy_(torch.arange(24).view(6, 4).sin())
            self.layers[0].bias.fill_(0.1)

    def forward(self, x):
        return self.layers(x) * (1 if self.training else 3)
