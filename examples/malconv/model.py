"""MalConv: a classifier that reads a whole file as bytes."""

import torch
from torch import nn

PADDING = 0  # a byte b is the token b + 1


class MalConv(nn.Module):
    def __init__(self, families: int = 9, channels: int = 32, window: int = 16, width: int = 8) -> None:
        super().__init__()
        self.embed = nn.Embedding(257, width, padding_idx=PADDING)
        self.value = nn.Conv1d(width, channels, window, stride=window)
        self.gate = nn.Conv1d(width, channels, window, stride=window)
        self.hidden = nn.Linear(channels, channels)
        self.relu = nn.ReLU()
        self.out = nn.Linear(channels, families)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.embed(tokens).transpose(1, 2)
        x = self.value(x) * torch.sigmoid(self.gate(x))
        strongest = x.max(dim=2).values  # wherever in the file it is
        return self.out(self.relu(self.hidden(strongest)))
