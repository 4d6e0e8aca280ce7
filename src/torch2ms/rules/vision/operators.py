"""torchvision.ops."""

from __future__ import annotations

from ...analysis.values import INDICES, TENSOR, layer
from ..model import Rule
from .common import Returns, helper

PACKAGE = "torchvision.ops"
_BOXES = (
    "def boxes(count):\n"
    "    corner = pos(count, 2) * 6\n"
    "    return torch.cat([corner, corner + 1 + pos(count, 2) * 5], 1)\n"
)
_NONE = "torch.zeros(0, 4)"
_WHOLE = "torch.tensor([[0, 0, 4, 4], [1, 2, 5, 9]])"
_REGIONS = "torch.tensor([[1, 0.5, 1, 6.2, 7], [0, -3, 2, 14, 2.5], [1, 4, 4, 5, 12]])"


def _function(name: str, signature: str, *arguments: str, returns: Returns = TENSOR) -> Rule:
    samples = (f"{_BOXES}{PACKAGE}.{name}({each})" for each in arguments)
    return helper(f"{PACKAGE}.{name}", signature, name, *samples, returns=returns)


def _layer(name: str, signature: str, *samples: str) -> Rule:
    return helper(f"{PACKAGE}.{name}", signature, name, *samples, returns=layer(f"{PACKAGE}.{name}"))


RULES = [
    _function(
        "nms",
        "boxes, scores, iou_threshold",
        "boxes(40), x(40), 0.3",
        "boxes(9), torch.ones(9), iou_threshold=0.5",
        "torch.zeros(0, 4), torch.zeros(0), 0.5",
        returns=INDICES,
    ),
    _function(
        "batched_nms", "boxes, scores, idxs, iou_threshold", "boxes(40), x(40), ints(3, 40), 0.3", returns=INDICES
    ),
    _function("remove_small_boxes", "boxes, min_size", "boxes(9), 3", returns=INDICES),
    _function("clip_boxes_to_image", "boxes, size", "boxes(5) - 2, (4, 6)", f"{_NONE}, (4, 6)"),
    _function("masks_to_boxes", "masks", "x(3, 5, 6) > 1"),
    _function(
        "box_convert",
        "boxes, in_fmt, out_fmt",
        "boxes(3), 'xyxy', 'cxcywh'",
        "boxes(3), 'cxcywh', out_fmt='xywh'",
        "boxes(3), 'xywh', 'xyxy'",
        f"{_NONE}, 'xywh', 'cxcywh'",
        f"{_WHOLE}, 'xyxy', 'cxcywh'",
    ),
    _function("box_area", "boxes, fmt='xyxy'", "boxes(3)", f"{_WHOLE}, fmt='xywh'"),
    _function(
        "box_iou",
        "boxes1, boxes2, fmt='xyxy'",
        "boxes(4), boxes(3)",
        f"{_WHOLE}, {_WHOLE}",
        "boxes(2), boxes(3), 'cxcywh'",
        "torch.zeros(0, 4), torch.ones(3, 4)",
    ),
    _function("generalized_box_iou", "boxes1, boxes2", "boxes(4), boxes(3)", f"torch.ones(2, 4), {_NONE}"),
    *(
        _function(f"{kind}_box_iou", "boxes1, boxes2, eps=1e-07", "boxes(4), boxes(3)")
        for kind in ("distance", "complete")
    ),
    *(
        _function(
            f"{kind}_box_iou_loss",
            "boxes1, boxes2, reduction='none', eps=1e-07",
            "boxes(6), boxes(6)",
            "boxes(3), boxes(3), 'mean'",
            f"{_NONE}, {_NONE}, 'sum'",
        )
        for kind in ("generalized", "distance", "complete")
    ),
    _function(
        "sigmoid_focal_loss",
        "inputs, targets, alpha=0.25, gamma=2, reduction='none'",
        "x(4, 3), mask(4, 3).float()",
        "x(4, 3), mask(4, 3).float(), -1, 1.5, reduction='sum'",
    ),
    _function(
        "roi_align",
        "input, boxes, output_size, spatial_scale=1.0, sampling_ratio=-1, aligned=False",
        f"x(2, 3, 8, 9), {_REGIONS}, 3",
        "x(2, 3, 8, 9), [boxes(40).detach(), boxes(1).detach()], (2, 3), 0.5, 2, aligned=True",
    ),
    _layer(
        "RoIAlign",
        "output_size, spatial_scale, sampling_ratio, aligned=False",
        f"{PACKAGE}.RoIAlign(2, 0.7, 0, True)(x(2, 3, 8, 9), {_REGIONS})",
    ),
    _function(
        "stochastic_depth", "input, p, mode, training=True", "x(3, 2), 0.5, 'row', False", "x(3, 2), 1.0, 'batch'"
    ),
    _layer(
        "StochasticDepth",
        "p, mode",
        f"kept = {PACKAGE}.StochasticDepth(0.75, 'row')(torch.ones(2000, 2))\n"
        "kept.max(), abs(kept.mean().item() - 1) < 0.2, (kept[:, 0] == kept[:, 1]).all()",
    ),
    _layer(
        "FrozenBatchNorm2d",
        "num_features, eps=1e-05",
        f"frozen = {PACKAGE}.FrozenBatchNorm2d(3)\nfrozen.load_state_dict(same(nn.BatchNorm2d(3)).state_dict())\n"
        "frozen(x(2, 3, 2, 2)), list(frozen.state_dict()), len(list(frozen.parameters()))",
    ),
    _layer(
        "Conv2dNormActivation",
        "in_channels, out_channels, kernel_size=3, stride=1, padding=None, groups=1, norm_layer=..., "
        "activation_layer=..., dilation=1, inplace=True, bias=None",
        f"same({PACKAGE}.Conv2dNormActivation(2, 3))(x(2, 2, 5, 5))",
        f"same({PACKAGE}.Conv2dNormActivation(2, 3, (1, 3), norm_layer=None, activation_layer=nn.SiLU))(x(2, 2, 5, 5))",
        f"a = x(2, 2, 5, 5) * 1\nsame(opaque({PACKAGE}.Conv2dNormActivation)(2, 2, inplace=True))(a), a",
    ),
    _layer(
        "SqueezeExcitation",
        "input_channels, squeeze_channels, activation=..., scale_activation=...",
        f"same({PACKAGE}.SqueezeExcitation(4, 2))(x(2, 4, 3, 3))",
    ),
]
