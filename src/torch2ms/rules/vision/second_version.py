"""torchvision.transforms.v2.functional, on plain tensors and PIL images."""

from __future__ import annotations

from ...analysis.values import FOREIGN, UNKNOWN, VIEW, Kind, Value
from ..model import Call, Rule
from .common import BYTES, FLOATS, PICTURE
from .functional import SECOND_PACKAGE

_HEAD = f"import {SECOND_PACKAGE} as tvF\nMode = tvF.InterpolationMode\n"
_BATCH = "ints(256, 2, 3, 37, 50).to(torch.uint8)"


def _like_input(call: Call) -> Value:
    """It may be the input itself."""
    return VIEW if call["inpt"].is_a(Kind.TENSOR) else FOREIGN if call["inpt"].is_a(Kind.FOREIGN) else UNKNOWN


def _rule(name: str, parameters: str, helper: str, *arguments: str, on: tuple[str, ...] = ()) -> Rule:
    """Each set of arguments is tried on each of the images."""
    images = on or (PICTURE, FLOATS, BYTES)
    parts = [each.partition("=") for each in parameters.split(", ") if each]
    passed = "".join(f", {each}={{{each}?}}" if is_optional else f", {{{each}}}" for each, is_optional, _ in parts)
    samples = []
    for rest in arguments or ("",):
        calls = (f"{'np.array' * (image == PICTURE)}(tvF.{name}({image}, {rest}))" for image in images)
        samples.append(_HEAD + ", ".join(calls))
    form = f"ms_support.{helper}({{inpt}}{passed})"
    return Rule(f"{SECOND_PACKAGE}.{name}", f"inpt, {parameters}", form, _like_input, samples=tuple(samples))


RULES = [
    _rule(
        "resize",
        "size, interpolation='bilinear', max_size=None, antialias=True",
        "resize_v2",
        "5",
        "[8], max_size=9",
        "None, max_size=9",
        *(
            f"{size}, Mode.{mode}, antialias={antialias}"
            for size in ("(19, 23)", "(11, 6)")
            for mode in ("BILINEAR", "BICUBIC")
            for antialias in (True, False)
        ),
        "(6, 17), Mode.LANCZOS",
        "(7, 30), interpolation=Mode.NEAREST_EXACT",
        "(7, 30), 0",
        on=(PICTURE, FLOATS, BYTES, _BATCH),
    ),
    _rule(
        "pad",
        "padding, fill=None, padding_mode='constant'",
        "pad_v2",
        "2",
        "[1, 0, 2, 3], fill=[1, 0, 7]",
        "[1, 0, -2, 3], 1",
        "padding=(1, 2), padding_mode='reflect'",
        "[3, 1, 0, 2], 0, 'symmetric'",
        "1, padding_mode='edge'",
    ),
    _rule("crop", "top, left, height, width", "image_crop", "1, 2, 5, 6", "-2, 10, height=6, width=7"),
    _rule("center_crop", "output_size", "image_center_crop", "6", "(16, 9)", "[17]"),
    _rule("horizontal_flip", "", "image_hflip"),
    _rule("vertical_flip", "", "image_vflip"),
    _rule("gaussian_blur", "kernel_size, sigma=None", "gaussian_blur", "3", "[5, 3], sigma=[0.8, 2.0]"),
    _rule(
        "normalize",
        "mean, std, inplace=False",
        "image_normalize",
        "[0.4, 0.5, 0.6], (0.2, 0.3, 0.1)",
        "torch.tensor([1.0, 2, 3]), std=0.25",
        on=(FLOATS, "x(2, 3, 4, 4)"),
    ),
    _rule("rgb_to_grayscale", "num_output_channels=1", "rgb_to_grayscale_v2", "", "3", on=(PICTURE, FLOATS, _BATCH)),
    _rule("grayscale_to_rgb", "", "grayscale_to_rgb", on=(PICTURE, FLOATS, "pos(2, 1, 3, 4)")),
    *(
        _rule(
            name,
            "dtype=torch.float32, scale=False",
            "image_to_dtype",
            "",
            "torch.float32, True",
            "dtype=torch.uint8, scale=True",
            on=(FLOATS, BYTES, "ints(60000, 1, 3, 4).to(torch.uint16)"),
        )
        for name in ("to_dtype", "to_dtype_image")
    ),
    Rule(
        f"{SECOND_PACKAGE}.to_image",
        "inpt",
        "ms_support.to_image({inpt})",
        VIEW,
        samples=(_HEAD + f"[tvF.to_image(each) + 0 for each in ({PICTURE}, np.eye(3), ints(5, 2, 3))]",),
    ),
]
