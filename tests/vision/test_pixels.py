"""Transforms of PIL images equal torchvision's bit for bit, random ones included."""

import mindspore as ms
import numpy as np
import pytest
import torch
from PIL import Image

torchvision = pytest.importorskip("torchvision", reason="torchvision is missing: `make test-vision` runs these tests")

from torch2ms.support.data.draws import global_draws  # noqa: E402
from torch2ms.support.vision import folders, policies, random_colours, random_geometry, transforms  # noqa: E402

OURS = {
    name: value
    for part in (transforms, random_colours, random_geometry, policies)
    for name, value in vars(part).items()
}
CHANGES = [
    ("Resize", (17,)),
    ("Resize", ((40, 21), 3)),
    ("CenterCrop", ((19, 60),)),
    ("Pad", ((1, 2, -3, 4), 7)),
    ("Pad", (3, 0, "reflect")),
    ("Grayscale", (3,)),
    ("RandomCrop", (32, 4, True)),
    ("RandomResizedCrop", (16,)),
    ("RandomHorizontalFlip", ()),
    ("RandomRotation", (45,)),
    ("RandomAffine", (30, (0.2, 0.2), (0.7, 1.3), 10)),
    ("RandomPerspective", (0.6, 1)),
    ("ColorJitter", (0.4, 0.4, 0.4, 0.2)),
    ("RandAugment", (4, 15)),
    ("TrivialAugmentWide", ()),
]


def noise(seed, mode="RGB"):
    state = np.random.RandomState(seed)
    return Image.fromarray(state.randint(0, 256, (*state.randint(20, 50, 2), 3), np.uint8)).convert(mode)


def pipeline(names, name, arguments):
    return names["Compose"]([names[name](*arguments), names["ToTensor"](), names["Normalize"]((0.4,), (0.3,))])


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize(("name", "arguments"), CHANGES)
def test_a_pipeline_gives_the_same_bits(name, arguments, mode):
    ours, theirs = pipeline(OURS, name, arguments), pipeline(vars(torchvision.transforms), name, arguments)
    torch.manual_seed(0)
    global_draws.seed(0)
    for seed in range(25):
        np.testing.assert_array_equal(ours(noise(seed, mode)).asnumpy(), theirs(noise(seed, mode)).numpy(), strict=True)


@pytest.mark.parametrize(("name", "arguments"), [("Resize", (17,)), ("Resize", (64, 3)), ("GaussianBlur", (5,))])
def test_filters_of_bytes_differ_only_where_a_sum_falls_on_a_half(name, arguments):
    torch.manual_seed(0)
    global_draws.seed(0)
    for seed in range(5):
        pixels = np.array(noise(seed)).transpose(2, 0, 1).copy()
        ours = OURS[name](*arguments)(ms.Tensor(pixels)).asnumpy()
        theirs = getattr(torchvision.transforms, name)(*arguments)(torch.tensor(pixels)).numpy()
        apart = np.abs(ours.astype(int) - theirs)
        assert apart.max() <= 1 and apart.mean() < 0.002


def test_fake_images_differ_only_by_rounding():
    for (ours, our_label), (theirs, label) in zip(folders.FakeData(4), torchvision.datasets.FakeData(4)):
        assert our_label == label
        assert np.mean(np.array(ours) != np.array(theirs)) < 1e-4


@pytest.mark.parametrize(
    ("name", "arguments", "image"),
    [
        ("Normalize", (0, 1), noise(0)),
        ("Normalize", (0, 0), ms.Tensor(np.ones((1, 2, 2), np.float32))),
        ("Normalize", ((0, 0, 0), (1, 1, 1)), ms.Tensor(np.ones((1, 2, 2), np.float32))),
        ("ToTensor", (), ms.Tensor([[1.0]])),
        ("Resize", (4,), np.zeros((5, 5))),
        ("RandomCrop", (99,), noise(0)),
    ],
)
def test_what_torchvision_refuses_is_refused(name, arguments, image):
    with pytest.raises((TypeError, ValueError, RuntimeError)) as theirs:
        getattr(torchvision.transforms, name)(*arguments)(
            torch.tensor(image.asnumpy()) if isinstance(image, ms.Tensor) else image
        )
    with pytest.raises(theirs.type):
        OURS[name](*arguments)(image)
