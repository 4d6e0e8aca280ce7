"""The parts of torchvision that a port does not have, and the way round each."""

from __future__ import annotations

from ...analysis.values import STR
from ..model import Rule

_COPY = "Copy its definition from torchvision into the project and convert again; the published weight file then loads."
_BY_FAMILY = {
    "inception_v3 Inception3 InceptionA InceptionB InceptionC InceptionD InceptionE BasicConv2d": "inception.py",
    "densenet121 densenet161 densenet169 densenet201 DenseNet": "densenet.py",
    "squeezenet1_0 squeezenet1_1 SqueezeNet": "squeezenet.py",
    "googlenet GoogLeNet": "googlenet.py",
}
_OPERATORS = {
    "deform_conv2d DeformConv2d": (
        "Sample the input at the offsets with `F.grid_sample`, once for each kernel position, and sum 1x1 convolutions "
        "of the samples."
    ),
    "roi_pool RoIPool": "Crop each box and apply `F.adaptive_max_pool2d`, or use `roi_align` and train again.",
    "ps_roi_pool PSRoIPool ps_roi_align PSRoIAlign": "Use `roi_align`, then take each bin from its own channels.",
    "MultiScaleRoIAlign": "Assign each box to a level by its size, and call `roi_align` on each level.",
    "FeaturePyramidNetwork": "Copy ops/feature_pyramid_network.py from torchvision into the project and convert again.",
    "MLP": "Write it as an `nn.Sequential` of `nn.Linear`, activation and `nn.Dropout` layers, in the same order.",
    "Permute": "Write a module whose `forward` returns `x.permute(dims)`.",
}
_PACKAGES = {
    "": "Copy the function from torchvision into the project and convert again.",
    ".models": _COPY,
    ".models.detection": "Use a detector from MindYOLO or MindSpore's model zoo, and train it again.",
    ".ops": "Copy the function from torchvision into the project and convert again, if it is written in Python.",
    ".datasets": "Read the files in a `Dataset` of your own, or lay the images out for `ImageFolder`.",
    ".transforms": "Use the transform of that name in `mindspore.dataset.vision`; its pixels may differ.",
    ".transforms.functional": "Do this step with PIL or with `torch.nn.functional`, and convert again.",
    ".transforms.v2": "Use the same names from `torchvision.transforms`, and `ToTensor` for `ToImage` and `ToDtype`.",
    ".transforms.v2.functional": "Use the function of that name in `torchvision.transforms.functional`.",
    ".io": "Read and write images with PIL, and videos with PyAV or OpenCV.",
    ".utils": "Draw on `to_pil_image(image)` with `PIL.ImageDraw`.",
}

RULES = [
    *(
        Rule(
            f"torchvision.models.{name}",
            remedy=f"Copy the network from torchvision's models/{file} into the project and convert again.",
        )
        for names, file in _BY_FAMILY.items()
        for name in names.split()
    ),
    Rule(
        "torchvision.models.model_urls",
        remedy="torchvision has dropped it. Use an address such as `ResNet50_Weights.IMAGENET1K_V1.url`.",
    ),
    *(Rule(f"torchvision.ops.{name}", remedy=remedy) for names, remedy in _OPERATORS.items() for name in names.split()),
    Rule(
        "torchvision.datasets.LSUN",
        remedy="Export the database to a folder of images with LSUN's data.py, and use `ImageFolder`.",
    ),
    Rule("torchvision.transforms.AutoAugment", remedy="Use `RandAugment` or `TrivialAugmentWide`, which convert."),
    Rule("torchvision.transforms.Scale", remedy="torchvision has renamed it: use `Resize`."),
    Rule("torchvision.transforms.RandomSizedCrop", remedy="torchvision has renamed it: use `RandomResizedCrop`."),
    *(Rule(f"torchvision{package}.*", remedy=remedy) for package, remedy in _PACKAGES.items()),
    Rule(
        "torchvision.__version__",
        form="ms_support.TORCHVISION_VERSION",
        returns=STR,
        samples=("[int(part) for part in torchvision.__version__.split('.')[:2]] > [0, 15]",),
    ),
]
