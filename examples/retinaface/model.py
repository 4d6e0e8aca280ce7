"""RetinaFace in small: a backbone, a feature pyramid, and heads for scores, boxes and landmarks."""

import torch
import torch.nn.functional as F
from torch import nn

ANCHORS_PER_CELL, LANDMARKS = 2, 5


def block(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(0.1, inplace=True),
    )


class Pyramid(nn.Module):
    """Adds what the coarse level knows to the fine one."""

    def __init__(self, fine: int, coarse: int, width: int) -> None:
        super().__init__()
        self.fine = block(fine, width, size=1)
        self.coarse = block(coarse, width, size=1)
        self.merge = block(width, width)

    def forward(self, fine: torch.Tensor, coarse: torch.Tensor) -> list[torch.Tensor]:
        fine, coarse = self.fine(fine), self.coarse(coarse)
        enlarged = F.interpolate(coarse, size=fine.shape[2:], mode="nearest")
        return [self.merge(fine + enlarged), coarse]


class Head(nn.Module):
    """Some numbers for each anchor of each level."""

    def __init__(self, width: int, numbers: int) -> None:
        super().__init__()
        self.numbers = numbers
        self.levels = nn.ModuleList([nn.Conv2d(width, ANCHORS_PER_CELL * numbers, 1) for _ in range(2)])

    def forward(self, features: list[torch.Tensor]) -> torch.Tensor:
        outputs = [conv(level).permute(0, 2, 3, 1) for conv, level in zip(self.levels, features)]
        return torch.cat([out.contiguous().view(out.size(0), -1, self.numbers) for out in outputs], dim=1)


class RetinaFace(nn.Module):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.stage1 = nn.Sequential(block(3, 8, stride=2), block(8, width, stride=2))
        self.stage2 = block(width, 2 * width, stride=2)
        self.pyramid = Pyramid(width, 2 * width, width)
        self.scores = Head(width, 2)
        self.boxes = Head(width, 4)
        self.landmarks = Head(width, 2 * LANDMARKS)

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        fine = self.stage1(images)
        features = self.pyramid(fine, self.stage2(fine))
        return self.scores(features), self.boxes(features), self.landmarks(features)
