"""torchvision.transforms."""

from __future__ import annotations

from ...analysis.values import FOREIGN, TENSOR, UNKNOWN, instance_of, layer, sequence_of
from ..model import SAME, Rule
from .common import BYTES, FLOATS, PICTURE, Returns, helper, like_image

PACKAGE = "torchvision.transforms"
_FLIP = f"{PACKAGE}.RandomHorizontalFlip(1)"
_TWO = f"[{_FLIP}, {PACKAGE}.Pad((1, 2, 0, 0))]"
#: The transforms that are no modules.
_PLAIN = ("Compose", "Lambda", "ToTensor", "PILToTensor", "ToPILImage", "RandomChoice", "RandomOrder")


def _transform(
    name: str,
    signature: str,
    *arguments: str,
    images: tuple[str, ...] = (PICTURE, FLOATS),
    gives: Returns = like_image,
    repeats: int = 1,
) -> list[Rule]:
    """The class and its call. The samples seed both sides, since the port makes torchvision's own random choices."""
    api = f"{PACKAGE}.{name}"
    takes_one = gives is like_image or gives is UNKNOWN
    samples = [
        f"import random\nrandom.seed(1)\nimages = [{', '.join(images)}]\nchange = {api}({each})\ntorch.manual_seed(1)\n"
        f"results = [change(image) for image in images * {repeats}]\n"
        "[np.array(result) if hasattr(result, 'getbands') else result for result in results]"
        for each in arguments or ("",)
    ]
    return [
        helper(api, signature, name, *samples, returns=instance_of(api) if name in _PLAIN else layer(api)),
        Rule(f"{api}.__call__", "self, img" if takes_one else "self, pic", SAME, gives, samples=(samples[0],)),
    ]


def _random(name: str, signature: str, *arguments: str, images: tuple[str, ...] = (PICTURE, FLOATS)) -> list[Rule]:
    return _transform(name, signature, *arguments, images=images, repeats=3)


def _get_params(name: str, signature: str, arguments: str) -> Rule:
    sample = f"torch.manual_seed(2)\n{PACKAGE}.{name}.get_params({arguments})"
    return Rule(
        f"{PACKAGE}.{name}.get_params", signature, f"ms_support.{name}.get_params(...)", FOREIGN, samples=(sample,)
    )


RULES = [
    *_transform("Compose", "transforms", f"[{PACKAGE}.Resize(8), {PACKAGE}.CenterCrop(6)]", gives=UNKNOWN),
    *_transform("Lambda", "lambd", "lambda image: image.flatten()", images=(FLOATS,), gives=UNKNOWN),
    *_transform("ToTensor", "", images=(PICTURE,), gives=TENSOR),
    *_transform("PILToTensor", "", images=(PICTURE,), gives=TENSOR),
    *_transform("ToPILImage", "mode=None", images=(FLOATS, BYTES), gives=FOREIGN),
    *_transform("ConvertImageDtype", "dtype", "torch.float64", images=(FLOATS, BYTES), gives=TENSOR),
    *_transform("Normalize", "mean, std, inplace=False", "(0.1307,), std=(0.3081,)", images=(FLOATS,), gives=TENSOR),
    *_transform("Resize", "size, interpolation='bilinear', max_size=None, antialias=True", "7", "(5, 20), 3"),
    *_transform("CenterCrop", "size", "7"),
    *_transform("FiveCrop", "size", "4", images=(FLOATS,), gives=sequence_of(UNKNOWN)),
    *_transform("TenCrop", "size, vertical_flip=False", "4", images=(FLOATS,), gives=sequence_of(UNKNOWN)),
    *_transform("Pad", "padding, fill=0, padding_mode='constant'", "2", "(1, 2), padding_mode='edge'"),
    *_transform("Grayscale", "num_output_channels=1", "", "num_output_channels=3"),
    *_random("RandomHorizontalFlip", "p=0.5"),
    *_random("RandomVerticalFlip", "p=0.5", "0.7"),
    *_random("RandomInvert", "p=0.5"),
    *_random("RandomAutocontrast", "p=0.5", images=(PICTURE, f"{FLOATS}.detach()")),
    *_random("RandomEqualize", "p=0.5", images=(PICTURE, BYTES)),
    *_random("RandomGrayscale", "p=0.1", "0.6"),
    *_random("RandomPosterize", "bits, p=0.5", "2", images=(PICTURE, BYTES)),
    *_random("RandomSolarize", "threshold, p=0.5", "128", images=(PICTURE, BYTES)),
    *_random("RandomAdjustSharpness", "sharpness_factor, p=0.5", "2"),
    *_transform("RandomApply", "transforms, p=0.5", _TWO, gives=UNKNOWN, repeats=3),
    *_transform("RandomChoice", "transforms, p=None", _TWO, gives=UNKNOWN, repeats=3),
    *_transform("RandomOrder", "transforms", _TWO, gives=UNKNOWN, repeats=3),
    *_random(
        "RandomCrop",
        "size, padding=None, pad_if_needed=False, fill=0, padding_mode='constant'",
        "8, padding=4",
        "(13, 9), pad_if_needed=True, padding_mode='reflect'",
    ),
    *_random(
        "RandomResizedCrop",
        "size, scale=(0.08, 1.0), ratio=(0.75, 4 / 3), interpolation='bilinear', antialias=True",
        "6",
        "(5, 7), scale=(2, 3), ratio=(0.5, 0.6)",
    ),
    *_random(
        "RandomRotation",
        "degrees, interpolation='nearest', expand=False, center=None, fill=0",
        "30",
        "(0, 90), expand=True",
    ),
    *_random(
        "RandomAffine",
        "degrees, translate=None, scale=None, shear=None, interpolation='nearest', fill=0, center=None",
        "20",
        "0, (0.2, 0.1), (0.8, 1.2), (-5, 5, 0, 9), fill=1",
    ),
    *_random("RandomPerspective", "distortion_scale=0.5, p=0.5, interpolation='bilinear', fill=0", "p=0.9"),
    *_random(
        "RandomErasing",
        "p=0.5, scale=(0.02, 0.33), ratio=(0.3, 3.3), value=0, inplace=False",
        "",
        "1, (0.2, 0.3), value='random'",
        "1, value=(1, 2, 3)",
        images=(FLOATS,),
    ),
    *_random("ColorJitter", "brightness=0, contrast=0, saturation=0, hue=0", "0.4, 0.4, 0.4, 0.1", "contrast=(1, 2)"),
    *_random("GaussianBlur", "kernel_size, sigma=(0.1, 2.0)", "5"),
    *_transform(
        "RandAugment",
        "num_ops=2, magnitude=9, num_magnitude_bins=31, interpolation='nearest', fill=None",
        images=(PICTURE,),
        repeats=30,
    ),
    *_transform(
        "TrivialAugmentWide", "num_magnitude_bins=31, interpolation='nearest', fill=None", images=(PICTURE,), repeats=60
    ),
    _get_params("RandomCrop", "img, output_size", f"{PICTURE}, (4, 5)"),
    _get_params("RandomResizedCrop", "img, scale, ratio", f"{PICTURE}, (0.2, 1), (0.5, 2)"),
    _get_params("RandomRotation", "degrees", "[-10, 10]"),
    _get_params(
        "RandomAffine",
        "degrees, translate, scale_ranges, shears, img_size",
        "[0, 9], (0.3, 0.3), None, [1, 2], [20, 30]",
    ),
]
