"""One SGD step of each model in PyTorch. The converter's port is made from this file."""

import sys

import torch
import torch.nn.functional as F
from timing import CLASSES, batch_for, report
from torch import nn


class MLP(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, CLASSES))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.layers(x)


class CNN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(1, 16, 3, padding=1)
        self.second = nn.Conv2d(16, 32, 3, padding=1)
        self.out = nn.Linear(32 * 7 * 7, CLASSES)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = F.max_pool2d(F.relu(self.first(x)), 2)
        x = F.max_pool2d(F.relu(self.second(x)), 2)
        return self.out(x.flatten(1))


class Transformer(nn.Module):
    def __init__(self, width: int = 128, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.before_attention = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.mix = nn.Linear(width, width)
        self.before_feed = nn.LayerNorm(width)
        self.feed = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.out = nn.Linear(width, CLASSES)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, length, width = x.shape
        qkv = self.qkv(self.before_attention(x)).view(batch, length, 3 * self.heads, -1).transpose(1, 2)
        q, k, v = qkv.chunk(3, dim=1)
        attention = F.softmax(q @ k.transpose(-2, -1) * q.shape[-1] ** -0.5, dim=-1)
        x = x + self.mix((attention @ v).transpose(1, 2).reshape(batch, length, width))
        x = x + self.feed(self.before_feed(x))
        return self.out(x.mean(dim=1))


class MalConv(nn.Module):
    def __init__(self, channels: int = 128, window: int = 512) -> None:
        super().__init__()
        self.embed = nn.Embedding(257, 8)
        self.value = nn.Conv1d(8, channels, window, stride=window)
        self.gate = nn.Conv1d(8, channels, window, stride=window)
        self.head = nn.Sequential(nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, CLASSES))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.embed(tokens).transpose(1, 2)
        x = self.value(x) * torch.sigmoid(self.gate(x))
        return self.head(x.max(dim=2).values)


def time_steps(name: str, model: nn.Module) -> None:
    inputs, labels = batch_for(name)
    inputs, labels = torch.from_numpy(inputs), torch.from_numpy(labels)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def step() -> float:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        return loss.item()

    report(name, step)


if __name__ == "__main__":
    models = {"MLP": MLP(), "CNN": CNN(), "Transformer": Transformer(), "MalConv": MalConv()}
    for name in sys.argv[1:]:
        time_steps(name, models[name])
