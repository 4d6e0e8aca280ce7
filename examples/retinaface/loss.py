"""The detector's loss: each face claims the anchors that overlap it, and the hardest of the rest are background."""

import torch
import torch.nn.functional as F
from boxes import corners, encode, encode_points, overlap
from torch import nn


class DetectionLoss(nn.Module):
    def __init__(self, anchors: torch.Tensor, threshold: float = 0.4, negatives: int = 24) -> None:
        super().__init__()
        self.register_buffer("anchors", anchors)
        self.threshold, self.negatives = threshold, negatives

    def forward(self, outputs: tuple[torch.Tensor, ...], boxes: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
        scores, offsets, landmarks = outputs
        total = 0.0
        for index in range(scores.size(0)):
            fits = overlap(boxes[index], corners(self.anchors))
            best, face = fits.max(dim=0)
            positive = best > self.threshold
            positive[fits.argmax(dim=1)] = True  # no face goes without an anchor
            anchors, face = self.anchors[positive], face[positive]

            errors = F.cross_entropy(scores[index], positive.long(), reduction="none")
            hardest = errors.masked_fill(positive, 0.0).topk(self.negatives).values
            total = total + errors[positive].mean() + hardest.mean()
            total = total + F.smooth_l1_loss(offsets[index][positive], encode(boxes[index][face], anchors))
            total = total + F.smooth_l1_loss(landmarks[index][positive], encode_points(points[index][face], anchors))
        return total / scores.size(0)
