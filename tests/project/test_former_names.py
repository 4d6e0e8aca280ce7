"""Helpers that have been renamed: an edited file may use the old names, and a new port does not."""

import re
from pathlib import Path

import mindspore as ms
from rules.harness import load_support

import torch2ms
from torch2ms.bundle import support_package
from torch2ms.bundle.index import support_index

FORMER = [name for name, module in support_index().items() if module == "former_names"]


def test_the_old_names_do_what_they_did():
    support = load_support(FORMER)
    tensor = ms.Tensor([1.0, 4.0, 9.0])
    assert support.overwrite(tensor, lambda t: t + 1, False).tolist() == [2, 5, 10]
    assert support.overwrite(tensor, lambda t: t.sqrt()) is tensor
    support.fitted(tensor[1:])[0] = 7
    assert support.indexed(tensor)[range(3)].tolist() == [1, 7, 3]
    assert support.plain(support.operate(tensor.long(), "<<", 1)[0]) == 2
    assert support.attribute(ms.nn.Dense(2, 3), "in_features") == 2


def test_an_old_name_is_bundled_only_where_it_is_used():
    assert "former_names.py" not in support_package(["apply_operator", "TorchIndexing"])
    text = support_package(["operate"])["former_names.py"]
    assert "operate = apply_operator" in text and "indexed" not in text


def test_the_converter_writes_no_old_name():
    package = Path(torch2ms.__file__).parent
    old = re.compile(rf"""(?:ms_support\.|support\(["']|runtime=")({"|".join(FORMER)})\b""")
    files = (file for folder in ("rules", "rewrite", "quirks", "bundle") for file in (package / folder).rglob("*.py"))
    assert [(file.name, name) for file in files for name in old.findall(file.read_text("utf-8"))] == []
