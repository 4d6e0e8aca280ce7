"""A port that the first release made, and that its owner has edited since."""

import ast
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from project.projects import codes, make, printed_by

from torch2ms.bundle import runtime_forms, support_package
from torch2ms.bundle.index import support_index
from torch2ms.convert.job import convert

RELEASED = Path(__file__).parents[1] / "data/released-port"


def test_every_released_helper_can_still_be_bundled():
    names = (RELEASED / "support-names.txt").read_text().split()
    assert [name for name in names if name not in support_index() and name not in runtime_forms.generators()] == []
    imports = (node for node in ast.parse(support_package(names)["__init__.py"]).body if type(node) is ast.ImportFrom)
    assert {alias.name for node in imports for alias in node.names} >= set(names)


def test_an_edited_port_converts_again_and_gives_pytorchs_results(tmp_path):
    port = shutil.copytree(RELEASED / "port", tmp_path / "port")
    edited = (port / "train.py").read_text() + "# mine\n"
    own = "import ms_support as helpers\nfrom ms_support import (\n    fitted,\n)\nprint(helpers.operate(2, '*', 3))\n"
    make(port, {"train.py": edited, "own.py": own})
    assert codes(convert(RELEASED / "source", port)) == [("train.py", "TM208")]
    assert (port / "train.py").read_text() == edited
    original = subprocess.run([sys.executable, RELEASED / "source/train.py"], capture_output=True, check=True)
    results, product = printed_by(port, [(".", "script", "train.py"), (".", "script", "own.py")])
    assert json.loads(results) == pytest.approx(json.loads(original.stdout), rel=1e-4, abs=1e-5)
    assert product == "6"


def test_training_goes_on_from_a_whole_model_and_states_that_a_released_port_saved(tmp_path):
    """`printed.json` is what that port printed for the next two steps."""
    saved = RELEASED.with_name("released-checkpoints")
    port = shutil.copytree(saved / "port", tmp_path / "port")
    for _ in range(2):
        assert not convert(saved / "source", port).left
    run = subprocess.run([sys.executable, "model.py"], cwd=port, capture_output=True, text=True, check=True)
    assert json.loads(run.stdout) == pytest.approx(json.loads((saved / "printed.json").read_text()), rel=1e-5)
