"""Combinations of arguments, written as literals and bound at run time. Each call runs twice and on two shapes."""

import itertools

import pytest
from rules.harness import agree

pytestmark = pytest.mark.slow


def combinations(template, **choices):
    return [template.format(**dict(zip(choices, values))) for values in itertools.product(*choices.values())]


IMAGES = "2, 4, 7, 6", "1, 4, 5, 9"
LAYERS = {
    IMAGES: [
        *combinations(
            "Conv2d(4, 4, {k}, {s}, {p}, {d}, {g})", k=[1, (3, 2)], s=[1, (3, 2)], p=[0, (4, 1)], d=[1, 2], g=[1, 4]
        ),
        *combinations(
            "ConvTranspose2d(4, 2, {k}, 3, {p}, {o}, {g}, dilation={d})",
            k=[1, 4],
            p=[0, 1],
            o=[0, (1, 2)],
            g=[1, 2],
            d=[1, 2],
        ),
        *combinations(
            "{kind}Pool2d(3, {s}, {p}, ceil_mode={c})", kind=["Max", "Avg"], s=[1, 2, 4], p=[0, (1, 0)], c=[False, True]
        ),
        *combinations(
            "Upsample(scale_factor={s}, mode='{m}')",
            s=[0.5, 1, 1.25, 1.5, 2, 2.25, 3],
            m=["nearest", "nearest-exact", "bilinear", "bicubic", "area"],
        ),
        *combinations(
            "Upsample({s}, mode='{m}', align_corners={a})", s=[1, (7, 13)], m=["bilinear", "bicubic"], a=[False, True]
        ),
        *combinations(
            "{kind}Pad2d({p})", kind=["Zero", "Reflection", "Replication", "Circular"], p=[0, 3, (1, -2, -1, 2)]
        ),
    ],
    ("2, 4, 9", "3, 4, 4"): [
        *combinations("Conv1d(4, 4, {k}, {s}, {p}, groups={g})", k=[1, 4], s=[1, 3], p=[0, 4], g=[1, 4]),
        *combinations(
            "Upsample(scale_factor={s}, mode='{m}')", s=[0.3, 1.3, 1.5, 2.3], m=["nearest", "linear", "area"]
        ),
    ],
    ("1, 4, 3, 4, 5", "2, 4, 4, 3, 3"): [
        *combinations("Conv3d(4, 4, 2, {s}, {p}, {d}, {g})", s=[1, 2], p=[0, (3, 0, 1)], d=[1, 2], g=[1, 4]),
        *combinations("Upsample(scale_factor={s}, mode='{m}')", s=[0.5, 1.4, 2, 2.4], m=["nearest", "trilinear"]),
    ],
    ("8, 16, 40, 40", "3, 16, 64, 33"): [
        "Conv2d(16, 16, 3, 2, 1, groups=16)",
        "BatchNorm2d(16)",
        "InstanceNorm2d(16)",
        "GroupNorm(4, 16)",
        "PReLU(16)",
        "MaxPool2d(3, 2, 1)",
        "AvgPool2d(3, 2, 1)",
        "AdaptiveAvgPool2d(7)",
        "AdaptiveMaxPool2d(7)",
        "Softmax(1)",
        "LogSoftmax(-1)",
        "ReflectionPad2d(2)",
        "ReplicationPad2d(2)",
        "Upsample(scale_factor=2, mode='bilinear')",
        "Upsample(scale_factor=2)",
        "Unfold(3, stride=2)",
    ],
}


@pytest.mark.parametrize("ending", [")", ", **{})"], ids=["written out", "bound at run time"])
@pytest.mark.parametrize(
    ("shapes", "layer"), [(shapes, layer) for shapes in LAYERS for layer in LAYERS[shapes]], ids=str
)
def test_layer(shapes, layer, ending):
    first, second = shapes
    agree(f"layer = same(nn.{layer[:-1]}{ending})\nlayer(x({first})), layer(x({second})), layer(x({first}))")


@pytest.mark.parametrize(
    "call",
    [
        *combinations(
            "F.grid_sample(x(2, 2, {size}), x(2, 3, 4, 2), '{m}', '{p}', {a})",
            size=["4, 5", "1, 5"],
            m=["bilinear", "nearest", "bicubic"],
            p=["zeros", "border", "reflection"],
            a=[False, True],
        ),
        *combinations(
            "F.interpolate(x(1, 2, 7, 9), {size}, mode='{m}', antialias=True, align_corners={a})",
            size=["(3, 4)", "(7, 20)", "scale_factor=0.4"],
            m=["bilinear", "bicubic"],
            a=[False, True],
        ),
    ],
)
def test_function(call):
    agree(call)


@pytest.mark.parametrize("shape", ["1, 2, 9", "1, 2, 7, 6", "1, 1, 70, 75", "1, 2, 3, 4, 5"])
@pytest.mark.parametrize("scale", [1.01, 2.01])
def test_a_scale_that_barely_changes_the_size(shape, scale):
    """Values only: here PyTorch's backward pass is not the derivative of its forward pass."""
    mode = "bicubic" if shape.count(",") == 3 else "nearest-exact"
    agree(f"a = x({shape}).detach()\nF.interpolate(a, scale_factor={scale}), F.interpolate(a, None, {scale}, '{mode}')")
