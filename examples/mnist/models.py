"""Two classifiers for 28x28 grey images."""

import torch
import torch.nn.functional as F
from torch import nn


class MLP(nn.Module):
    """784-512-10, with one ReLU."""

    def __init__(self, hidden: int = 512, classes: int = 10) -> None:
        super().__init__()
        self.hidden = nn.Linear(28 * 28, hidden)
        self.output = nn.Linear(hidden, classes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        pixels = images.view(images.size(0), -1)
        return self.output(F.relu(self.hidden(pixels)))


class CNN(nn.Module):
    """Two convolutions with batch normalisation, then a linear layer."""

    def __init__(self, width: int = 16, classes: int = 10) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, width, kernel_size=3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(),
            nn.MaxPool2d(2),  # 28x28 -> 14x14
            nn.Conv2d(width, 2 * width, kernel_size=3, padding=1, bias=False),
            nn.BatchNorm2d(2 * width),
            nn.ReLU(),
            nn.MaxPool2d(2),  # 14x14 -> 7x7
        )
        self.dropout = nn.Dropout(0.1)
        self.classifier = nn.Linear(2 * width * 7 * 7, classes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = torch.flatten(self.features(images), 1)
        return self.classifier(self.dropout(features))


def build_model(name: str) -> nn.Module:
    return MLP() if name == "mlp" else CNN()
