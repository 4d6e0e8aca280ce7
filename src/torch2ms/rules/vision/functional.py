"""torchvision.transforms.functional."""

from __future__ import annotations

from ...analysis.values import FOREIGN, INT, TENSOR, instance_of, sequence_of
from ..model import Rule
from .common import BYTES, FLOATS, PICTURE, Returns, helper, like_image

PACKAGE = "torchvision.transforms.functional"
SECOND_PACKAGE = "torchvision.transforms.v2.functional"
MODE = "torchvision.transforms.InterpolationMode"
_HOMES = (PACKAGE, SECOND_PACKAGE, "torchvision.transforms.v2")
_MODES = ("NEAREST", "NEAREST_EXACT", "BILINEAR", "BICUBIC", "BOX", "HAMMING", "LANCZOS")
_CORNERS = "[[0, 0], [13, 0], [13, 10], [0, 10]], [[1, 2], [12, 0], [11, 9], [2, 10]]"


def _on_images(
    name: str, signature: str, runtime: str, *arguments: str, tensors: tuple[str, ...] = (FLOATS, BYTES)
) -> Rule:
    """A function of one image. Each set of arguments is tried on a PIL image and on `tensors`."""
    samples = []
    for rest in arguments or ("",):
        results = [
            f"np.array({PACKAGE}.{name}({PICTURE}, {rest}))",
            *(f"{PACKAGE}.{name}({t}, {rest})" for t in tensors),
        ]
        samples.append(", ".join(results))
    return helper(f"{PACKAGE}.{name}", f"img, {signature}".rstrip(", "), runtime, *samples, returns=like_image)


def _plain(name: str, signature: str, runtime: str, *arguments: str, returns: Returns = TENSOR) -> Rule:
    samples = (f"{PACKAGE}.{name}({each})" for each in arguments)
    return helper(f"{PACKAGE}.{name}", signature, runtime, *samples, returns=returns)


RULES = [
    Rule(
        MODE,
        "value",
        "ms_support.InterpolationMode(...)",
        instance_of(MODE),
        tuple(f"{home}.InterpolationMode" for home in _HOMES),
        "InterpolationMode",
        samples=(f"{MODE}('bicubic').name",),
    ),
    *(
        Rule(
            f"{MODE}.{name}",
            form=f"ms_support.InterpolationMode.{name}",
            returns=instance_of(MODE),
            aliases=tuple(f"{home}.InterpolationMode.{name}" for home in _HOMES),
            samples=(f"np.array({PACKAGE}.resize({PICTURE}, 6, {MODE}.{name}))",),
        )
        for name in _MODES
    ),
    _plain(
        "to_tensor",
        "pic",
        "image_to_tensor",
        *(f"{PICTURE}.convert({mode!r})" for mode in ("RGB", "L", "1", "F", "I", "P")),
        "np.arange(6.0).reshape(2, 3)",
    ),
    helper(
        f"{PACKAGE}.pil_to_tensor",
        "pic",
        "pil_to_tensor",
        f"{PACKAGE}.pil_to_tensor({PICTURE})",
        aliases=(f"{SECOND_PACKAGE}.pil_to_tensor",),
    ),
    helper(
        f"{PACKAGE}.to_pil_image",
        "pic, mode=None",
        "to_pil_image",
        *(
            f"image = {PACKAGE}.to_pil_image({arguments})\nimage.mode, image.size, np.array(image)"
            for arguments in ("pos(3, 4, 5)", "pos(1, 4, 5), mode='F'", "pos(4, 5)", f"{BYTES}, 'HSV'", "pos(4, 2, 3)")
        ),
        returns=FOREIGN,
        aliases=(f"{SECOND_PACKAGE}.to_pil_image",),
    ),
    _plain(
        "convert_image_dtype",
        "image, dtype=torch.float32",
        "convert_image_dtype",
        BYTES,
        f"{FLOATS}, torch.uint8",
        f"{BYTES}, dtype=torch.int16",
        "ints(2**15, 2, 3).to(torch.int16), torch.uint8",
    ),
    _plain(
        "normalize",
        "tensor, mean, std, inplace=False",
        "image_normalize",
        f"{FLOATS}, [0.4, 0.5, 0.6], (0.2, 0.3, 0.1)",
        f"{FLOATS}.detach(), 0.5, std=0.25",
        "x(2, 3, 4, 4), torch.tensor([1.0, 2, 3]), [2], inplace=False",
    ),
    _plain("get_dimensions", "img", "image_dimensions", PICTURE, "x(2, 3)", returns=sequence_of(INT)),
    _plain("get_image_size", "img", "image_size", PICTURE, FLOATS, returns=sequence_of(INT)),
    _plain("get_image_num_channels", "img", "image_channels", PICTURE, FLOATS, returns=INT),
    _on_images(
        "resize",
        "size, interpolation='bilinear', max_size=None, antialias=True",
        "image_resize",
        "5",
        "(19, 18), antialias=False",
        "[8], max_size=9",
        f"(6, 17), {MODE}.BICUBIC",
        f"(6, 17), {MODE}.BICUBIC, antialias=False",
        "(7, 30), interpolation=0",
        f"(7, 30), {MODE}.NEAREST_EXACT",
    ),
    _on_images(
        "pad",
        "padding, fill=0, padding_mode='constant'",
        "image_pad",
        "2",
        "[1, 0, -2, 3], fill=1",
        "(1, 2), padding_mode='reflect'",
        "[3, -1, 0, 2], 0, 'symmetric'",
        "1, padding_mode='edge'",
    ),
    _on_images("crop", "top, left, height, width", "image_crop", "1, 2, 5, 6", "-2, 10, height=6, width=7"),
    _on_images("center_crop", "output_size", "image_center_crop", "6", "(16, 9)", "[17]"),
    _on_images(
        "resized_crop",
        "top, left, height, width, size, interpolation='bilinear', antialias=True",
        "image_resized_crop",
        "1, 2, 7, 9, (5, 13)",
    ),
    _on_images("hflip", "", "image_hflip"),
    _on_images("vflip", "", "image_vflip"),
    _plain(
        "five_crop", "img, size", "image_five_crop", f"{FLOATS}, 4", returns=lambda call: sequence_of(like_image(call))
    ),
    _plain(
        "ten_crop",
        "img, size, vertical_flip=False",
        "image_ten_crop",
        f"{FLOATS}, (4, 5), True",
        returns=lambda call: sequence_of(like_image(call)),
    ),
    _plain("erase", "img, i, j, h, w, v, inplace=False", "image_erase", f"{FLOATS}, 1, 2, 3, 4, torch.ones(3, 1, 1)"),
    _on_images(
        "rotate",
        "angle, interpolation='nearest', expand=False, center=None, fill=None",
        "image_rotate",
        "20",
        "90, expand=True",
        "270",
        f"-33.0, {MODE}.BILINEAR, True, fill=[1, 0, 1]",
        "50, center=[2, 3], fill=1",
    ),
    _on_images(
        "affine",
        "angle, translate, scale, shear, interpolation='nearest', fill=None, center=None",
        "image_affine",
        "17, (1, -2), 1.1, 5",
        f"-40.0, [0, 1], 0.8, [10, -6], {MODE}.BILINEAR, 1, [3, 4]",
    ),
    _on_images(
        "perspective", "startpoints, endpoints, interpolation='bilinear', fill=None", "image_perspective", _CORNERS
    ),
    _on_images("rgb_to_grayscale", "num_output_channels=1", "image_to_grayscale", "", "3"),
    _on_images("to_grayscale", "num_output_channels=1", "image_to_grayscale", "3", tensors=()),
    _on_images("adjust_brightness", "brightness_factor", "adjust_brightness", "1.3"),
    _on_images("adjust_contrast", "contrast_factor", "adjust_contrast", "0.6"),
    _on_images("adjust_saturation", "saturation_factor", "adjust_saturation", "1.7"),
    _on_images("adjust_hue", "hue_factor", "adjust_hue", "0.2", "-0.35"),
    _on_images("adjust_gamma", "gamma, gain=1", "adjust_gamma", "0.7", "2, gain=0.9"),
    _on_images("adjust_sharpness", "sharpness_factor", "adjust_sharpness", "1.8"),
    _on_images("invert", "", "image_invert"),
    _on_images("solarize", "threshold", "image_solarize", "0.5"),
    _on_images("posterize", "bits", "image_posterize", "3", tensors=(BYTES,)),
    _on_images("equalize", "", "image_equalize", tensors=(BYTES, "ints(90, 2, 1, 40, 30).to(torch.uint8)")),
    _on_images(
        "autocontrast", "", "image_autocontrast", tensors=(f"{FLOATS}.detach()", "ints(90, 3, 5, 6).to(torch.uint8)")
    ),
    _on_images("gaussian_blur", "kernel_size, sigma=None", "gaussian_blur", "3", "[5, 3], (0.8, 2.0)"),
]
