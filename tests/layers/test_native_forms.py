"""Everyday calls become plain MindSpore, and those that MindSpore would get wrong do not."""

import pytest
from rules.harness import agree, port_of

SETTINGS = "a, b, k, s, p, bias = opaque(0); print()\n"


def last_line(snippet):
    return " ".join(port_of(SETTINGS + snippet).split("\n", 1)[1].split()).replace("( ", "(").replace(" )", ")")


@pytest.mark.parametrize(
    ("source", "port"),
    [
        ("nn.Linear(a, b, bias=False)", "nn.Dense(a, b, has_bias=False)"),
        ("nn.Linear(np.prod(k), b)", "nn.Dense(int(np.prod(k)), b)"),
        ("nn.Conv2d(a, b, 1)", 'nn.Conv2d(a, b, 1, pad_mode="valid", has_bias=True)'),
        (
            "nn.Conv2d(a, b, k, stride=s, padding=p, bias=bias)",
            'nn.Conv2d(a, b, k, stride=s, pad_mode="pad", padding=p, has_bias=bias)',
        ),
        (
            "nn.Conv2d(a, b, kernel_size=[1, 7], padding=(0, 3))",
            'nn.Conv2d(a, b, kernel_size=(1, 7), pad_mode="pad", padding=(0, 0, 3, 3), has_bias=True)',
        ),
        (
            "nn.ConvTranspose2d(a, b, 3, 2, 1, 1)",
            'nn.Conv2dTranspose(a, b, 3, stride=2, pad_mode="pad", padding=(1, 0, 1, 0), has_bias=True)',
        ),
        ("nn.BatchNorm2d(a, momentum=0.01)", "nn.BatchNorm2d(a, momentum=0.99).set_train()"),
        ("nn.BatchNorm2d(a, momentum=0.9)", "nn.BatchNorm2d(a, momentum=1 - 0.9).set_train()"),
        ("nn.LayerNorm(a)", "nn.LayerNorm((a,), epsilon=1e-05)"),
        ("nn.MaxPool2d(2)", "nn.MaxPool2d(2, stride=2)"),
        ("nn.MaxPool2d(3, 2, 1)", 'nn.MaxPool2d(3, stride=2, pad_mode="pad", padding=1)'),
        ("nn.Dropout(p)", "nn.Dropout(p=p).set_train()"),
        ("nn.ReLU(inplace=True)(torch.ones(a))", "nn.ReLU()(ops.ones(a))"),
        ("nn.LeakyReLU()", "nn.LeakyReLU(0.01)"),
        ("nn.Conv1d(a, b, 3)", 'nn.Conv1d(a, b, 3, pad_mode="valid", has_bias=True)'),
        ("F.interpolate(a, scale_factor=2)", "ops.interpolate(a, scale_factor=2.0, recompute_scale_factor=True)"),
        ("F.pad(a, (1, 1))", "ops.pad(a, (1, 1))"),
        ("F.softmax(a, dim=1)", "ops.softmax(a, axis=1)"),
    ],
)
def test_native(source, port):
    assert last_line(source) == port


@pytest.mark.parametrize(
    "source",
    [
        "F.pad(a, (p, p))",
        "nn.ZeroPad2d(p)",
        "F.interpolate(a, scale_factor=s, mode='bilinear')",
        "F.interpolate(a, size=s, mode=k)",
        "nn.ConvTranspose2d(a, b, 3, 2, 1, output_padding=p)",
        "nn.Embedding(a, b, padding_idx=p)",
        "nn.BatchNorm2d(a, affine=bias)",
        "nn.MSELoss(reduction=k)",
    ],
)
def test_a_value_that_could_go_wrong_silently_takes_the_support_form(source):
    assert last_line(source) == "ms_support." + source.partition(".")[2]


@pytest.mark.parametrize(
    "model",
    [
        "conv = nn.Conv2d(2, 2, 1)\nconv.bias.data.zero_()\nmodel = nn.Sequential(conv, nn.LeakyReLU(0.2))",
        "model = nn.Sequential(nn.Conv2d(2, 2, 1, 1, 1, bias=False), nn.BatchNorm2d(2), nn.LeakyReLU(0.2)).eval()",
    ],
    ids=["zero bias", "new norm layer"],
)
def test_leaky_relu_where_its_input_is_exactly_zero(model):
    agree(f"{model}\nmodel(x(1, 2, 2, 2).detach() * 0).sum().backward()\nlist(model.parameters())[-1].grad")


def test_a_count_from_a_library_may_be_a_numpy_integer():
    agree(
        "import types\nenv = opaque(types.SimpleNamespace(action_space=types.SimpleNamespace(n=np.int64(3))))\n"
        "same(nn.Linear(4, env.action_space.n))(x(2, 4))"
    )
