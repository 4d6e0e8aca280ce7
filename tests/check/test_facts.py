"""What the lints claim about MindSpore, against MindSpore itself."""

import runpy
import subprocess
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from mindspore.graph.api import _pynative_executor

from torch2ms.check.lints.tensors import METHOD_KEYWORDS, MISSING_IN_PLACE, SILENT_IN_PLACE


@pytest.fixture(autouse=True)
def without_the_tape():
    """The lints are about hand-made ports, which do not turn the tape on as other tests in this process do."""
    was_on = _pynative_executor.grad_flag()
    _pynative_executor.set_grad_flag(False)
    yield
    _pynative_executor.set_grad_flag(was_on)


def tensor():
    return ms.Tensor(np.arange(1, 7, dtype="float32").reshape(2, 3, 1))


def test_the_table_of_signatures_is_current():
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools/mindspore_signatures.py"))
    assert set(tool["TABLE"].read_text(encoding="utf-8").splitlines()) == set(tool["table"]().splitlines())


@pytest.mark.parametrize("method", METHOD_KEYWORDS)
def test_methods_refuse_pytorchs_keywords_and_take_the_repair(method):
    values = {"dim": 1 if method != "squeeze" else 2, "keepdim": True}
    with pytest.raises(TypeError):
        getattr(tensor(), method)(**{theirs: values[theirs] for theirs in METHOD_KEYWORDS[method]})
    result = getattr(tensor(), method)(**{ours: values[theirs] for theirs, ours in METHOD_KEYWORDS[method].items()})
    assert len(result) == 2


def test_in_place_methods_do_not_write():
    """In a process of its own, since other tests have mended this one's MindSpore."""
    script = (
        "import sys, mindspore as ms\n"
        "for method in sys.argv[1:]:\n"
        "    x = ms.Tensor([1.0, 3.0])\n"
        "    getattr(x, method)(*(() if method == 'exp_' else (ms.Tensor(2.0),)))\n"
        "    print(method, x.tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, *SILENT_IN_PLACE], text=True)
    assert printed.splitlines() == [f"{method} [1.0, 3.0]" for method in SILENT_IN_PLACE]


def test_missing_methods_are_missing():
    assert [name for name in MISSING_IN_PLACE if hasattr(ms.Tensor, name)] == []


@pytest.mark.parametrize(
    "name", ["Conv1d", "Conv2d", "Conv3d", "Conv2dTranspose", "MaxPool1d", "MaxPool2d", "AvgPool2d"]
)
def test_padding_needs_its_pad_mode(name):
    sizes = (1, 1, 3) if "Conv" in name else (3,)
    assert getattr(ms.nn, name)(*sizes, padding=1, pad_mode="pad") is not None
    with pytest.raises(ValueError):
        getattr(ms.nn, name)(*sizes, padding=1)
