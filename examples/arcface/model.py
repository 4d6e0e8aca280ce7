"""ArcFace: an embedding network, and a head that trains it with a margin on the angle to the true class."""

import math

import torch
import torch.nn.functional as F
from torch import nn


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.PReLU(outputs),
            nn.Conv2d(outputs, outputs, 3, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride=2, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x) + self.shortcut(x)


class FaceNet(nn.Module):
    """Pictures of 16 by 16 pixels to embeddings."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.stages = nn.Sequential(Residual(3, 8), Residual(8, 16))
        self.project = nn.Linear(16 * 4 * 4, width, bias=False)
        self.norm = nn.BatchNorm1d(width)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.norm(self.project(torch.flatten(self.stages(images), 1)))


class MarginHead(nn.Module):
    def __init__(self, width: int, people: int, scale: float = 16.0, margin: float = 0.3) -> None:
        super().__init__()
        self.scale, self.margin = scale, margin
        self.weight = nn.Parameter(torch.empty(people, width))
        nn.init.xavier_uniform_(self.weight)

    def forward(self, embeddings: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        cosine = F.linear(F.normalize(embeddings), F.normalize(self.weight))
        sine = torch.sqrt((1.0 - cosine.pow(2)).clamp(min=1e-7))
        widened = cosine * math.cos(self.margin) - sine * math.sin(self.margin)
        # Past 180 degrees the cosine would rise again, so there the margin is taken off it instead.
        widened = torch.where(cosine > -math.cos(self.margin), widened, cosine - self.margin * math.sin(self.margin))
        is_true = torch.zeros_like(cosine)
        is_true.scatter_(1, labels.view(-1, 1), 1.0)
        return self.scale * (is_true * widened + (1.0 - is_true) * cosine)
