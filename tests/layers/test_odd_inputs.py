"""Layers on input that nothing in the code announces: NaN, kinks, tails, no batch axis, no samples."""

import pytest
from rules.harness import agree, port_of

ROWS, LINES, IMAGES, VOLUMES = "3, 8", "2, 4, 6", "2, 4, 5, 6", "2, 4, 3, 4, 5"
POOLS = {
    LINES: "nn.MaxPool1d(2), nn.MaxPool1d(3, 2, 1), nn.AdaptiveMaxPool1d(1), nn.AdaptiveAvgPool1d(1), nn.AvgPool1d(2)",
    IMAGES: "nn.MaxPool2d(2), nn.AdaptiveMaxPool2d(2), nn.AvgPool2d(3, 2, 1), nn.AdaptiveAvgPool2d(3), "
    "lambda a: F.max_pool2d(a, 2), lambda a: F.avg_pool2d(a, 2)",
    VOLUMES: "nn.MaxPool3d(2), nn.AdaptiveMaxPool3d(2), nn.AvgPool3d(2)",
}
WINDOWS = {
    LINES: "same(nn.Conv1d(4, 4, 3)), same(nn.ConvTranspose1d(4, 2, 3, 2)), nn.ReflectionPad1d(1)",
    IMAGES: "same(nn.Conv2d(4, 4, 3, groups=2)), same(nn.ConvTranspose2d(4, 2, 3, 2)), nn.ZeroPad2d(1), nn.Unfold(2), "
    "lambda a: F.conv2d(a, x(2, 4, 3, 3), x(2))",
    VOLUMES: "same(nn.Conv3d(4, 2, 2, groups=2)), same(nn.ConvTranspose3d(4, 2, 2)), nn.ReplicationPad3d(1)",
}


def each(layers, input):
    return f"a = {input}\n[layer(a) for layer in ({layers},)]"


def holed(shape, value, count=1):
    values = f"torch.tensor([0] + [{value}] * {count} + [0] * (a.numel() - 1 - {count}))"
    return f"x({shape}).detach()\na = a + {values}.reshape(a.shape)"


@pytest.mark.parametrize("shape", POOLS)
def test_one_sample_without_a_batch_axis(shape):
    agree(each(f"{POOLS[shape]}, {WINDOWS[shape]}", f"x({shape[3:]})"))


@pytest.mark.parametrize("shape", POOLS)
def test_a_batch_of_no_samples(shape):
    layers = POOLS[shape].replace(" nn.AdaptiveMaxPool2d(2),", "")
    agree(each(f"{layers}, {WINDOWS[shape]}, nn.PReLU(), nn.LayerNorm({shape[-1]})", f"x(0{shape[1:]})"))


@pytest.mark.parametrize(("layer", "state"), [("LSTM", "(x(2, 4), x(2, 4))"), ("GRU", "x(2, 4)")])
def test_one_sequence_in_a_native_layer(layer, state):
    snippet = "print()\nwords = same(nn.Embedding(5, 3))(ints(5, 6))\n"
    snippet += f"same(nn.{layer}(3, 4, 2, batch_first=True))(words, {state})"
    assert f"nn.{layer}(" in port_of(snippet)
    agree(snippet)


def test_a_hook_sees_the_sample_as_it_was_given():
    agree(
        "conv, seen = same(nn.Conv2d(2, 3, 2)), []\n"
        "conv.register_forward_hook(lambda layer, given, result: seen.append((given[0].shape, result.shape)))\n"
        "conv(x(2, 3, 3)), seen"
    )


@pytest.mark.parametrize("shape", POOLS)
@pytest.mark.parametrize(("value", "count"), [("math.nan", 1), ("-math.inf", 23)])
def test_pooling_keeps_what_is_not_finite(shape, value, count):
    agree(each(POOLS[shape], holed(shape, value, count)))


def test_activations_keep_nan():
    layers = "ReLU6() Softplus() LogSigmoid() Threshold(0.1,2) Hardshrink() Softshrink() LeakyReLU() ELU() SELU()"
    agree(each(", ".join(f"nn.{layer}" for layer in layers.split()), holed(ROWS, "math.nan")))


@pytest.mark.parametrize(
    "result",
    [
        "F.normalize(a), F.cosine_similarity(a, a.flip(1))",
        "F.cross_entropy(a, ints(8, 3), reduction='none')",
        "F.scaled_dot_product_attention(a[None], x(1, 2, 8), x(1, 2, 8)).detach()",
        "same(nn.RNN(8, 2, nonlinearity='relu'))(a[:, None])[0].detach()",
    ],
)
def test_what_is_built_on_softmax_relu_or_a_bound_keeps_nan(result):
    agree(f"a = {holed(ROWS, 'math.nan')}\n{result}")


def test_resizing_by_weights_keeps_a_hole_small():
    agree(each("nn.Upsample(scale_factor=2, mode='bicubic')", holed(IMAGES, "math.nan")))


def test_gradients_at_kinks():
    input = "x(6)\na = a - a.detach() + torch.tensor([0, 3, -3, 6, 1, -1])"
    agree(each("nn.ReLU6(), nn.Hardswish(), nn.LeakyReLU(0.2), nn.Hardtanh(), F.leaky_relu", input))
    agree(f"a = {input}\nnn.LeakyReLU(0.2).forward(a)")


@pytest.mark.parametrize(
    "result",
    [
        "F.softplus(x(9) * 3 - 30).log()",
        "(-F.logsigmoid(x(9) * 3 + 30)).log()",
        "nn.ELU()(x(32) * 1e-7) * 1e7, F.selu(x(32) * 1e-7) * 1e7",
        "F.binary_cross_entropy_with_logits(x(5) + 25, torch.ones(5), reduction='none').log().detach()",
        "F.cosine_similarity(x(3, 4) * 1e-9, x(3, 4)), F.normalize(x(3, 4) * 1e-14)",
        "F.soft_margin_loss(x(9) + 30, torch.ones(9), reduction='none').log()",
    ],
)
def test_small_results_keep_their_digits(result):
    agree(result)


def test_pooling_of_negative_integers():
    agree("F.max_pool2d(ints(5, 1, 2, 5, 5) - 9, 3, 2, 1, ceil_mode=True)")


def test_booleans_and_integers():
    agree("F.pad(mask(2, 3, 4), (1, 2), 'circular'), F.unfold(mask(1, 2, 4, 4), 2), F.softsign(ints(4, 3))")


def test_constant_padding_of_booleans_and_of_nothing():
    agree("F.pad(mask(2, 3), (1, 2), value=1.0), F.pad(x(0, 3), (1, 1, 1, 1), value=2.0).sum().backward()")


def test_the_mean_loss_of_no_samples_is_nan():
    agree("a = x(0, 3).detach()\nnn.L1Loss()(a, a), nn.MSELoss()(a, a), F.l1_loss(a, a), F.mse_loss(a, a)")


def test_a_bias_of_one_element():
    agree("F.linear(x(2, 3), x(4, 3), x(1))")


def test_float64_runs():
    net = "nn.Sequential(nn.Conv2d(2, 2, 2), nn.BatchNorm2d(2), nn.ReLU6(), nn.PReLU())"
    agree(f"same({net}).double()(x(2, 2, 3, 3).double())")
