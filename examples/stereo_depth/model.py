"""Multi-view stereo: warp each view onto planes in front of the first, and find the plane where they agree."""

import torch
import torch.nn.functional as F
from torch import nn


def warp(features: torch.Tensor, projection: torch.Tensor, depths: torch.Tensor) -> torch.Tensor:
    """Sample (batch, channels, height, width) through the homography of each depth.

    `projection` has shape (batch, 3, 4), and maps a point in front of the reference camera to this view's pixels.
    """
    batch, channels, height, width = features.shape
    planes = depths.size(1)
    rows, columns = torch.meshgrid(torch.arange(height).float(), torch.arange(width).float(), indexing="ij")
    pixels = torch.stack([columns, rows, torch.ones_like(rows)]).view(1, 3, -1)
    rays = torch.matmul(projection[:, :, :3], pixels.repeat(batch, 1, 1))
    points = rays.unsqueeze(2) * depths.view(batch, 1, planes, 1) + projection[:, :, 3].reshape(batch, 3, 1, 1)
    across = points[:, 0] / points[:, 2] * (2 / (width - 1)) - 1
    down = points[:, 1] / points[:, 2] * (2 / (height - 1)) - 1
    grid = torch.stack([across, down], dim=3).view(batch, planes * height, width, 2)
    return F.grid_sample(features, grid, align_corners=True).view(batch, channels, planes, height, width)


def block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv3d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm3d(outputs), nn.ReLU())


class Regulariser(nn.Module):
    """A small 3-D U-Net that turns a cost volume into one score for each plane and pixel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.entry = block(channels, channels)
        self.down = block(channels, 2 * channels, stride=2)
        self.up = nn.Sequential(
            nn.ConvTranspose3d(2 * channels, channels, 3, stride=2, padding=1, output_padding=1, bias=False),
            nn.BatchNorm3d(channels),
            nn.ReLU(),
        )
        self.score = nn.Conv3d(channels, 1, 3, padding=1, bias=False)

    def forward(self, volume: torch.Tensor) -> torch.Tensor:
        volume = self.entry(volume)
        return self.score(volume + self.up(self.down(volume))).squeeze(1)


class StereoNet(nn.Module):
    def __init__(self, channels: int = 4) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, channels, 3, padding=1, bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
        )
        self.regulariser = Regulariser(channels)

    def forward(self, views: torch.Tensor, projections: torch.Tensor, depths: torch.Tensor) -> torch.Tensor:
        """Views (batch, n, 3, height, width), projections (batch, n, 3, 4) and planes (batch, planes) to depths."""
        warped = [warp(self.features(views[:, i]), projections[:, i], depths) for i in range(views.size(1))]
        cost = torch.stack(warped).var(dim=0, unbiased=False)
        chance = F.softmax(self.regulariser(cost), dim=1)
        return torch.sum(chance * depths[:, :, None, None], dim=1)
