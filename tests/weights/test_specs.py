import sys
from pathlib import Path

import numpy as np
import pytest

from torch2ms.diagnostics import Torch2msError
from torch2ms.specs import build_model, make_inputs, parse_model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_shapes_and_files():
    np.save("one.npy", np.arange(3, dtype=">i4"))
    np.savez("two.npz", z=np.zeros(1), a=np.ones((2, 2), bool))
    arrays = make_inputs(["2x3", "2x4096:int64:257", "scalar", "4:half:2", "one.npy", "two.npz"])
    assert [(array.shape, str(array.dtype)) for array in arrays] == [
        ((2, 3), "float32"), ((2, 4096), "int64"), ((), "float32"), ((4,), "float16"), ((3,), "int32"),
        ((1,), "float64"), ((2, 2), "bool"),
    ]  # fmt: skip
    assert (arrays[1].min(), arrays[1].max()) == (0, 256)
    assert np.array_equal(arrays[0], make_inputs(["2x3"])[0])


@pytest.mark.parametrize(
    "spec", ["", "2x", "2x-1", "0x3", "2:float99", "2:uint8:999", "99999x99999", "absent.npy", "objects.npy", "cut.npz"]
)
def test_bad_inputs(spec):
    np.save("objects.npy", np.array([{}]))
    Path("cut.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(Torch2msError, match="--input"):
        make_inputs([spec])


def test_a_model_in_a_package_that_parses_its_arguments():
    Path("my nets/spec_pack").mkdir(parents=True)
    Path("my nets/spec_pack/__init__.py").write_text("SIZE = 3\n")
    Path("my nets/spec_pack/net.py").write_text(
        "import argparse\nfrom . import SIZE\nargparse.ArgumentParser().parse_args()\n"
        "def make(n=1): return [SIZE] * n\n"
    )
    assert build_model(parse_model("my nets/spec_pack/net.py:make(**{'n': 2})")) == [3, 3]
    assert build_model(parse_model("spec_pack/net.py:make", Path("my nets"))) == [3]


@pytest.mark.parametrize(
    ("text", "message"),
    [("net.py", "expected FILE.py:EXPR"), ("no.py:Net()", "does not exist"), ("net.py:Net(", "not a Python")],
)
def test_bad_models(text, message):
    Path("net.py").write_text("raise SystemExit")
    with pytest.raises(Torch2msError, match=message):
        parse_model(text)
