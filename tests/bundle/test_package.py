"""The files of a port's `ms_support`, and what becomes of them as its owner edits the port."""

import re
from pathlib import Path

import pytest
from project.projects import make, printed_by

from torch2ms.bundle import support_readme
from torch2ms.bundle.package import helper_names
from torch2ms.convert.job import convert

DEMO = Path(__file__).parents[2] / "examples" / "mnist"
SCRIPT = """\
import torch

torch.manual_seed(0)
loss = torch.nn.CrossEntropyLoss()
if __name__ == "__main__":
    print(sum(int(batch.relu().sum()) for batch in torch.utils.data.DataLoader([1.0, 2.0], shuffle=True)))
"""


def files_of(port):
    return {
        path.relative_to(port / "ms_support").as_posix(): path.read_text() for path in port.glob("ms_support/**/*.*")
    }


def test_the_demo_gets_at_most_1500_lines_and_an_index_of_them(tmp_path):
    conversion = convert(DEMO, tmp_path)
    files = files_of(tmp_path)
    listed = re.findall(r"^- `(\w+)`: \S", files.pop("README.md"), re.MULTILINE)
    assert sorted(listed) == sorted(conversion.support)
    assert sum(text.count("\n") for text in files.values()) <= 1500


def test_only_a_port_that_trains_is_told_about_memory(tmp_path):
    convert(DEMO, tmp_path / "demo")
    convert(make(tmp_path / "source", {"train.py": SCRIPT}), tmp_path / "port")
    notes = ("## Memory in long runs" in (tmp_path / port / "PORT_NOTES.md").read_text() for port in ("demo", "port"))
    assert list(notes) == [True, False]


def test_a_port_exports_through_its_joined_corrections(tmp_path):
    script = (
        "import torch\nnet = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.MaxPool2d(2)).eval()\n"
        "torch.onnx.export(net, torch.ones(1, 1, 4, 4), 'net.onnx')\nprint('saved')\n"
    )
    convert(make(tmp_path / "source", {"main.py": script}), tmp_path / "port")
    assert printed_by(tmp_path / "port", [(".", "script", "main.py")]) == ["saved"]


def test_every_helper_has_a_reason():
    assert re.findall(r"^- `(\w+)`: *$", support_readme(helper_names()), re.MULTILINE) == []


@pytest.mark.parametrize(
    ("line", "is_there"),
    [("import json, data", False), ("import json, h5py", True), ("import numpy\nnumpy.fromfile('a', kind)", True)],
)
def test_data_from_a_file_or_a_library_may_be_in_half_precision(line, is_there, tmp_path):
    convert(make(tmp_path / "source", {"train.py": f"{line}\n{SCRIPT}", "data.py": ""}), tmp_path / "port")
    assert ("_widely" in "".join(files_of(tmp_path / "port").values())) == is_there


def test_an_option_that_the_owner_adds_is_there_after_the_next_run(tmp_path):
    source, port = make(tmp_path / "source", {"train.py": SCRIPT}), tmp_path / "port"
    convert(source, port)
    make(port, {"train.py": (port / "train.py").read_text().replace("shuffle=True", "shuffle=True, num_workers=1")})
    assert "convert again" in printed_by(port, [(".", "script", "train.py")])[0]
    convert(source, port)
    assert printed_by(port, [(".", "script", "train.py")]) == ["3"]


@pytest.mark.parametrize(
    "files",
    [
        {"train.py": SCRIPT + "    torch.save(loss, 'whole.pt')\n"},
        {"train.py": "import pickle\n" + SCRIPT},
        {"train.py": SCRIPT, "setup.py": "from setuptools import setup\nsetup(name='mine', py_modules=['train'])\n"},
    ],
)
def test_a_class_that_a_pickle_may_name_keeps_its_module(files, tmp_path):
    convert(make(tmp_path / "source", files), tmp_path / "port")
    assert "class CrossEntropyLoss(" in files_of(tmp_path / "port")["layers/classification.py"]


def test_a_module_that_the_owner_imports_keeps_its_path(tmp_path):
    source, port = make(tmp_path / "source", {"train.py": SCRIPT}), tmp_path / "port"
    convert(source, port)
    assert "layers/classification.py" not in files_of(port)
    make(
        port,
        {"own.py": "from ms_support.layers.classification import CrossEntropyLoss as Loss\nprint(Loss().reduction)\n"},
    )
    convert(source, port)
    assert printed_by(port, [(".", "script", "own.py"), (".", "script", "train.py")]) == ["mean", "3"]


def test_a_module_that_the_owner_reaches_as_an_attribute_keeps_its_path(tmp_path):
    source, port = make(tmp_path / "source", {"train.py": SCRIPT}), tmp_path / "port"
    convert(source, port)
    make(port, {"own.py": "import ms_support\nprint(ms_support.hardware._on_cpu())\n"})
    convert(source, port)
    assert "def _on_cpu(" in files_of(port)["hardware.py"]


def test_an_edited_helper_stays_in_use(tmp_path):
    source, port = make(tmp_path / "source", {"train.py": SCRIPT}), tmp_path / "port"
    convert(source, port)
    make(port, {"ms_support/helpers.py": files_of(port)["helpers.py"] + "print('mine', end=' ')\n"})
    convert(source, port)
    assert printed_by(port, [(".", "script", "train.py")]) == ["mine 3"]
