"""torchvision.models."""

from __future__ import annotations

from ...analysis.values import FOREIGN, MODULE, UNKNOWN, dict_of, layer
from ..model import Rule
from .common import helper

PACKAGE = "torchvision.models"

#: The class of each network, and the stems of their weights' names. A builder is a stem in lower case.
NETWORKS = {
    "ResNet": (
        "ResNet18", "ResNet34", "ResNet50", "ResNet101", "ResNet152", "ResNeXt50_32X4D", "ResNeXt101_32X8D",
        "ResNeXt101_64X4D", "Wide_ResNet50_2", "Wide_ResNet101_2",
    ),
    "VGG": ("VGG11", "VGG11_BN", "VGG13", "VGG13_BN", "VGG16", "VGG16_BN", "VGG19", "VGG19_BN"),
    "AlexNet": ("AlexNet",),
    "MobileNetV2": ("MobileNet_V2",),
    "MobileNetV3": ("MobileNet_V3_Large", "MobileNet_V3_Small"),
}  # fmt: skip

_SEQUENTIAL = "torch.nn.Sequential"
_BLOCK = "inplanes, planes, stride=1, downsample=None, groups=1, base_width=64, dilation=1, norm_layer=None"


def _network(kind: str, stem: str) -> list[Rule]:
    builder = f"{PACKAGE}.{stem.lower()}"
    weights = f"{PACKAGE}.{stem}_Weights"
    options = ", init_weights=False" if kind == "VGG" else ""
    sample = (
        f"network = {builder}(num_classes=3{options}).eval()\n"
        "[(name, tuple(value.shape)) for name, value in network.state_dict().items()], network(x(1, 3, 64, 64)).shape"
    )
    return [
        helper(
            builder, "weights=None, progress=True, **kwargs", stem.lower(), sample, returns=layer(f"{PACKAGE}.{kind}")
        ),
        Rule(
            weights,
            form=f"ms_support.{stem}_Weights",
            returns=FOREIGN,
            samples=(f"{weights}.DEFAULT.url, {weights}.IMAGENET1K_V1.url",),
        ),
    ]


def _part(name: str, signature: str, sample: str, runtime: str = "", kind: str = "") -> Rule:
    api = f"{PACKAGE}.{name}"
    return helper(api, signature, runtime or name, sample, returns=layer(kind or api))


RULES = [
    *(rule for kind, stems in NETWORKS.items() for stem in stems for rule in _network(kind, stem)),
    _part(
        "ResNet",
        "block, layers, num_classes=1000, zero_init_residual=False, groups=1, width_per_group=64, "
        "replace_stride_with_dilation=None, norm_layer=None",
        f"network = {PACKAGE}.ResNet({PACKAGE}.resnet.BasicBlock, [1, 1, 1, 1], 4, zero_init_residual=True)\n"
        "network.layer2[0].bn2.weight.sum().item(), network.fc.in_features, network.training",
    ),
    _part("BasicBlock", _BLOCK, f"same({PACKAGE}.resnet.BasicBlock(3, 3))(x(2, 3, 4, 4))"),
    _part(
        "Bottleneck",
        _BLOCK,
        f"same({PACKAGE}.resnet.Bottleneck(3, 2, 2, nn.Conv2d(3, 8, 1, 2), groups=2, dilation=2))(x(2, 3, 6, 6))",
    ),
    _part(
        "conv3x3",
        "in_planes, out_planes, stride=1, groups=1, dilation=1",
        f"same({PACKAGE}.resnet.conv3x3(2, 3, dilation=2))(x(1, 2, 4, 4))",
        kind="torch.nn.Conv2d",
    ),
    _part(
        "conv1x1",
        "in_planes, out_planes, stride=1",
        f"same({PACKAGE}.resnet.conv1x1(2, 3, 2))(x(1, 2, 4, 4))",
        kind="torch.nn.Conv2d",
    ),
    _part(
        "VGG",
        "features, num_classes=1000, init_weights=True, dropout=0.5",
        f"list({PACKAGE}.VGG(nn.Identity(), 2, init_weights=False).state_dict())",
    ),
    _part(
        "make_layers",
        "cfg, batch_norm=False",
        f"same({PACKAGE}.vgg.make_layers([4, 'M', 2], batch_norm=True))(x(2, 3, 6, 6))",
        "vgg_layers",
        _SEQUENTIAL,
    ),
    _part("AlexNet", "num_classes=1000, dropout=0.5", f"same({PACKAGE}.AlexNet(2).features[:3])(x(1, 3, 32, 32))"),
    _part(
        "MobileNetV2",
        "num_classes=1000, width_mult=1.0, inverted_residual_setting=None, round_nearest=8, block=None, "
        "norm_layer=None, dropout=0.2",
        f"same({PACKAGE}.MobileNetV2(3, 0.3, [[1, 16, 1, 1], [2, 24, 2, 2]]).eval())(x(2, 3, 8, 8))",
    ),
    helper(
        f"{PACKAGE}.IntermediateLayerGetter",
        "model, return_layers",
        "IntermediateLayerGetter",
        "layers = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1))\n"
        f"getter = same({PACKAGE}._utils.IntermediateLayerGetter(layers, {{'0': 'a', '1': 'b'}}))\n"
        "dict(getter(x(4, 2))), list(getter.state_dict())",
        returns=layer(f"{PACKAGE}.IntermediateLayerGetter", MODULE),
    ),
    helper(
        f"{PACKAGE}.get_model",
        "name, **config",
        "get_vision_model",
        f"list({PACKAGE}.get_model('mobilenet_v3_small', num_classes=2).state_dict())",
        returns=MODULE,
    ),
    Rule(
        f"{PACKAGE}.__dict__",
        form="ms_support.VISION_MODELS",
        returns=dict_of(UNKNOWN),
        samples=(f"'vgg11' in {PACKAGE}.__dict__, len({PACKAGE}.__dict__['mobilenet_v3_small']().features)",),
    ),
]
