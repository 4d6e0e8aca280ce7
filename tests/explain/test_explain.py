import runpy
from pathlib import Path

import pytest

from torch2ms import api, quirks, rules
from torch2ms.cli import main
from torch2ms.diagnostics import catalogue


@pytest.mark.parametrize(
    "name", ["torch.nn.Conv2d", "nn.Conv2d", "Conv2d", "torch.nn.modules.conv.Conv2d", "nn.conv2d()"]
)
def test_an_api_by_any_spelling(name):
    text = api.explain(name)
    assert text.startswith("torch.nn.Conv2d(in_channels") and "has_bias=True" in text and "Pitfall" in text


@pytest.mark.parametrize(
    "name, words",
    [
        ("F.leaky_relu", "torch.nn.functional.leaky_relu("),
        ("model.eval", "net.set_train(False)"),
        ("x.mul_", "writes the result"),
        ("torch.nn.utils.parametrizations.orthogonal", "TM102"),
        ("timm", "--with timm"),
        ("tm501", "keep_prob"),
        ("writes-are-lost", "other.item() == 6  # false"),
        ("torch.from_numpy", "(from-numpy-copies-a-strided-array)"),
    ],
)
def test_other_names(name, words):
    assert words in api.explain(name)


@pytest.mark.parametrize(
    "name, title",
    [("nn.Dense", "torch.nn.Linear"), ("mindspore.ops.cat", "torch.cat"), ("ms_support.backward", "Tensor.backward")],
)
def test_a_name_from_a_port_leads_back(name, title):
    assert api.explain(name).startswith(f"{title}(")


def test_a_short_name_gives_every_api_that_it_may_mean():
    titles = [line.partition("(")[0] for line in api.explain("softmax").splitlines() if line[:1].strip()]
    assert {"Tensor.softmax", "torch.softmax", "torch.nn.functional.softmax"} <= set(titles)


@pytest.mark.parametrize(
    "name, words",
    [
        ("nn.Linaer", "Did you mean torch.nn.Linear"),
        ("torch.nn.Linaer", "Did you mean torch.nn.Linear"),
        ("batchnorm", "BatchNorm2d"),
        ("TM999", "not a code"),
        ("", "no rule"),
    ],
)
def test_an_unknown_name_is_an_error(capsys, name, words):
    assert main(["explain", name]) == 2
    assert words in capsys.readouterr().err


def test_every_code_is_explained():
    assert all(code.reason.split()[0] in api.explain(name) for name, code in catalogue().items())


def test_the_generated_pages_are_current_and_whole():
    pages = runpy.run_path(str(Path(__file__).parents[2] / "tools/reference_pages.py"))["pages"]()
    coverage = next(text for path, text in pages.items() if path.name == "coverage.md")
    assert [name for name in rules.by_name() if f"`{name}`" not in coverage] == []
    differences = next(text for path, text in pages.items() if path.name == "differences.md")
    assert [name for name in quirks.by_name() if f"`{name}`" not in differences] == []
    assert [path.name for path, text in pages.items() if path.read_text(encoding="utf-8") != text] == [], (
        "run `make docs`"
    )
