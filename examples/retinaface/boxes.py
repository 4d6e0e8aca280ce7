"""Anchors, the offsets that the network predicts from them, and non-maximum suppression."""

import torch

#: The stride of each level, and the sides of its square anchors.
LEVELS = {4: (8, 11), 8: (15, 20)}
CENTRE_SCALE, SIZE_SCALE = 0.1, 0.2


def make_anchors(size: int) -> torch.Tensor:
    """Rows of (centre x, centre y, width, height), in the order of the network's outputs."""
    anchors = []
    for stride, sides in LEVELS.items():
        centres = [stride * (cell + 0.5) for cell in range(size // stride)]
        anchors += [[x, y, side, side] for y in centres for x in centres for side in sides]
    return torch.tensor(anchors)


def corners(boxes: torch.Tensor) -> torch.Tensor:
    return torch.cat([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2], dim=1)


def overlap(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Intersection over union of each box of `a` with each of `b`, all given by their corners."""
    sides = torch.min(a[:, None, 2:], b[None, :, 2:]) - torch.max(a[:, None, :2], b[None, :, :2])
    shared = sides.clamp(min=0).prod(dim=2)
    area_a, area_b = (a[:, 2:] - a[:, :2]).prod(dim=1), (b[:, 2:] - b[:, :2]).prod(dim=1)
    return shared / (area_a[:, None] + area_b[None, :] - shared)


def encode(boxes: torch.Tensor, anchors: torch.Tensor) -> torch.Tensor:
    shift = ((boxes[:, :2] + boxes[:, 2:]) / 2 - anchors[:, :2]) / (CENTRE_SCALE * anchors[:, 2:])
    return torch.cat([shift, torch.log((boxes[:, 2:] - boxes[:, :2]) / anchors[:, 2:]) / SIZE_SCALE], dim=1)


def encode_points(points: torch.Tensor, anchors: torch.Tensor) -> torch.Tensor:
    return ((points - anchors[:, None, :2]) / anchors[:, None, 2:]).flatten(1)


def decode(offsets: torch.Tensor, anchors: torch.Tensor) -> torch.Tensor:
    centres = anchors[:, :2] + offsets[:, :2] * CENTRE_SCALE * anchors[:, 2:]
    boxes = torch.cat([centres, anchors[:, 2:] * torch.exp(offsets[:, 2:] * SIZE_SCALE)], dim=1)
    boxes[:, :2] -= boxes[:, 2:] / 2
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def suppress(boxes: torch.Tensor, scores: torch.Tensor, threshold: float = 0.3, limit: int = 20) -> list[int]:
    """The indices of the best boxes that no better one overlaps."""
    order = scores.argsort(descending=True)[:limit]
    kept = []
    while order.numel() > 0:
        kept.append(order[0].item())
        order = order[overlap(boxes[order[:1]], boxes[order])[0] <= threshold]
    return kept
