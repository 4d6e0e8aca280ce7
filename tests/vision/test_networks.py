"""Networks read a file saved by torchvision from the cache of published weights, and compute the same."""

import mindspore as ms
import numpy as np
import pytest
import torch
from PIL import Image

torchvision = pytest.importorskip("torchvision", reason="torchvision is missing: `make test-vision` runs these tests")

from torch2ms.rules.vision.models import NETWORKS  # noqa: E402
from torch2ms.support.checkpoint import hub  # noqa: E402
from torch2ms.support.modules.state import state_dict  # noqa: E402
from torch2ms.support.vision import published, vgg  # noqa: E402
from torch2ms.support.vision.catalogue import VISION_MODELS  # noqa: E402

IMAGES = np.random.RandomState(0).randn(2, 3, 64, 64).astype(np.float32)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(hub, "download_url_to_file", lambda *_, **__: pytest.fail("the cached file was not used"))
    folder = tmp_path / "hub" / "checkpoints"
    folder.mkdir(parents=True)
    yield folder
    for file in folder.iterdir():
        file.unlink()


def used_network(name, **options):
    """Batch norms get statistics and weights of their own, so that no mix-up of them goes unseen."""
    torch.manual_seed(0)
    network = torchvision.models.get_model(name, **options)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.uniform_(module.weight, 0.5, 1)
            torch.nn.init.uniform_(module.bias, -0.2, 0.2)
    with torch.no_grad():
        network(torch.randn(8, 3, 64, 64))
    return network.eval()


def assert_close(ours, theirs):
    theirs = theirs.detach().numpy()
    np.testing.assert_allclose(ours.asnumpy(), theirs, atol=2e-4 * np.abs(theirs).max())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("resnet18", {}),
        ("resnext50_32x4d", {"replace_stride_with_dilation": [False, True, True]}),
        ("vgg11_bn", {"init_weights": False}),
        ("alexnet", {}),
        ("mobilenet_v2", {}),
        ("mobilenet_v3_small", {}),
        ("mobilenet_v3_large", {}),
    ],
)
def test_a_published_file_loads_and_gives_the_same_scores(name, options, cache):
    theirs = used_network(name, **options)
    # The oldest published files have the legacy format and no counters.
    state = {key: value for key, value in theirs.state_dict().items() if "num_batches" not in key}
    file = cache / torchvision.models.get_model_weights(name).IMAGENET1K_V1.url.rpartition("/")[2]
    torch.save(state, file, _use_new_zipfile_serialization=False)
    ours = VISION_MODELS[name](pretrained=True, **options).set_train(False)
    with torch.no_grad():
        assert_close(ours(ms.Tensor(IMAGES)), theirs(torch.tensor(IMAGES)))


@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v3_small"])
def test_new_weights_have_torchvisions_spread(name):
    theirs = torchvision.models.get_model(name).state_dict()
    for key, value in state_dict(VISION_MODELS[name]()).items():
        if value.size > 2000:
            assert value.asnumpy().std() == pytest.approx(theirs[key].std().item(), rel=0.1), key
        elif value.ndim == 1 and key != "fc.bias":
            np.testing.assert_array_equal(value.asnumpy(), theirs[key].numpy())


@pytest.mark.parametrize("stem", [stem for stems in NETWORKS.values() for stem in stems])
def test_addresses_and_preprocessing_are_torchvisions(stem):
    picture = Image.fromarray(np.random.RandomState(0).randint(0, 256, (90, 70, 3), np.uint8))
    for name, ours in getattr(published, f"{stem}_Weights").__members__.items():
        theirs = getattr(torchvision.models, f"{stem}_Weights")[name]
        assert ours.url == theirs.url
        np.testing.assert_allclose(ours.transforms()(picture).asnumpy(), theirs.transforms()(picture), atol=1e-6)


def test_weights_that_do_not_fit_are_refused(cache):
    with pytest.raises(ValueError, match="1000 classes"):
        VISION_MODELS["resnet18"](weights="DEFAULT", num_classes=2)
    with pytest.raises(ValueError, match="ResNet18_Weights"):
        VISION_MODELS["resnet18"](weights=published.VGG11_Weights.DEFAULT)
    with pytest.raises(Exception, match="^TM102.*densenet121"):
        VISION_MODELS["densenet121"]


def test_a_feature_kept_from_vgg_is_rectified_by_the_next_layer():
    """Perceptual losses keep the result of a convolution, which torchvision's ReLU then overwrites."""
    theirs, ours = torchvision.models.vgg.make_layers([4]), vgg.vgg_layers([4])
    ours[0].weight.set_data(ms.Tensor(theirs[0].weight.detach().numpy()))
    ours[0].bias.set_data(ms.Tensor(theirs[0].bias.detach().numpy()))

    def loss(layers, images):
        kept = layers[0](images)
        return layers[1](kept).sum() + (kept * kept).sum()

    images = torch.tensor(IMAGES, requires_grad=True)
    expected = loss(theirs, images)
    expected.backward()
    value, gradient = ms.value_and_grad(lambda images: loss(ours, images))(ms.Tensor(IMAGES))
    assert_close(value, expected)
    assert_close(gradient, images.grad)


def test_a_hook_on_a_batch_norm_of_resnet_keeps_the_rectified_tensor(cache):
    theirs = used_network("resnet18")
    torch.save(theirs.state_dict(), cache / published.ResNet18_Weights.DEFAULT.url.rpartition("/")[2])
    ours, kept = VISION_MODELS["resnet18"](pretrained=True).set_train(False), []
    for network, images in ((theirs, torch.tensor(IMAGES)), (ours, ms.Tensor(IMAGES))):
        for layer in (network.bn1, network.layer1[0].bn2):
            layer.register_forward_hook(lambda layer, inputs, output: kept.append(output))
        network(images)
    assert_close(kept[2], kept[0])
    assert_close(kept[3], kept[1])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_trained_weights_give_the_same_scores(name, cache):
    """timm publishes its ResNets under torchvision's keys."""
    file = pytest.importorskip("huggingface_hub").hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors")
    theirs = torchvision.models.get_model(name).eval()
    theirs.load_state_dict(pytest.importorskip("safetensors.torch").load_file(file))
    url = torchvision.models.get_model_weights(name).DEFAULT.url
    torch.save(theirs.state_dict(), cache / url.rpartition("/")[2])
    ours = VISION_MODELS[name](weights="DEFAULT").set_train(False)
    with torch.no_grad():
        assert_close(ours(ms.Tensor(IMAGES)), theirs(torch.tensor(IMAGES)))
