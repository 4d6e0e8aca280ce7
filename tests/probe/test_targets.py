"""What a target file does to a port."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from project.projects import codes, contents, make

from torch2ms import api
from torch2ms.api import Torch2msError
from torch2ms.probe import target_file

PROBED_HERE = Path(__file__).parents[1] / "data/formats/target-1.json"
HEAD = {"format": "torch2ms target", "version": 1, "mindspore": "2.10.0", "device": "CPU"}
SCRIPT = "import torch\n\nx = torch.tensor([-1.0, 2.0])\nprint(torch.relu(x).sum().item())\n"


def port_for(tmp_path, source=SCRIPT, **fields):
    (tmp_path / "target.json").write_text(json.dumps(HEAD | fields))
    project = make(tmp_path / "source", {"main.py": source})
    return api.convert(project, tmp_path / "port", target=tmp_path / "target.json")


def started(port, version=""):
    start = f"import mindspore as ms, runpy; ms.__version__ = {version!r} or ms.__version__; runpy.run_path('main.py')"
    return subprocess.run([sys.executable, "-c", start], cwd=port, capture_output=True, text=True)


def test_the_mend_of_an_absent_quirk_goes(tmp_path):
    assert "relu-drops-nan" in port_for(tmp_path).mended
    assert "relu-drops-nan" not in port_for(tmp_path, quirks={"relu-drops-nan": "absent"}).mended
    assert "mend_relu" not in b"".join(contents(tmp_path / "port/ms_support").values()).decode()


def test_the_lines_of_a_quirk_that_its_mend_misses_are_listed(tmp_path):
    conversion = port_for(tmp_path, quirks={"*": "absent", "relu-drops-nan": "unmended"})
    assert [(known.name, known.places) for known in conversion.differences] == [("relu-drops-nan", [("main.py", 4)])]
    assert conversion.mended == []


def test_a_mend_of_the_cpu_holds_on_a_device_that_has_the_defect(tmp_path):
    port_for(tmp_path, device="Ascend", quirks={"*": "absent", "relu-drops-nan": "present"})
    assert (
        "with on_this_device():\n    corrections.mend_relu()" in (tmp_path / "port/ms_support/__init__.py").read_text()
    )
    run = started(tmp_path / "port")
    assert run.stdout == "2.0\n"
    assert "TM620 this port is for MindSpore 2.10.0 on Ascend, and this is 2.10.0 on CPU" in run.stderr


@pytest.mark.parametrize(
    ("forms", "written", "found"),
    [
        ({"usual": "differs", "mint": "agrees"}, "mint.nn.functional.gelu(x)", []),
        ({"usual": "raises", "helper": "agrees"}, "ms_support.gelu(x)", []),
        ({"usual": "some-raise", "mint": "raises"}, "ops.gelu(x)", ["TM171"]),
        ({"usual": "differs", "mint": "some-raise"}, 'not_converted("TM170"', ["TM170"]),
    ],
)
def test_an_api_that_fails_gets_another_form_or_a_diagnostic(tmp_path, forms, written, found):
    source = "import torch\nx = torch.ones(2)\ny = torch.nn.functional.gelu(x)\n"
    conversion = port_for(tmp_path, source, apis={"torch.nn.functional.gelu": forms})
    assert [code for _, code in codes(conversion)] == found
    assert written in "".join((tmp_path / "port/main.py").read_text().split("\n    "))


@pytest.mark.parametrize("use", ["torch.tril(*[x])", "list(map(torch.tril, [x]))", "globals()['x'].tril()"])
def test_no_way_of_calling_hides_a_failure(tmp_path, use):
    apis = dict.fromkeys(("torch.tril", "Tensor.tril"), {"usual": "differs"})
    assert codes(port_for(tmp_path, f"import torch\nx = torch.ones(2, 2)\n{use}\n", apis=apis)) == [
        ("main.py", "TM170")
    ]


def test_a_later_run_keeps_the_target_unless_it_is_forced(tmp_path):
    port_for(tmp_path, mindspore="2.8.0")
    assert "mindspore==2.8.0" in (tmp_path / "port/requirements.txt").read_text()
    before = contents(tmp_path / "port")
    (tmp_path / "target.json").unlink()
    assert api.convert(tmp_path / "source", tmp_path / "port").target == "MindSpore 2.8.0 on CPU"
    assert contents(tmp_path / "port") == before
    assert api.convert(tmp_path / "source", tmp_path / "port", force=True).target == ""
    assert "mindspore>=2.9,<2.11" in (tmp_path / "port/requirements.txt").read_text()


@pytest.mark.parametrize(("version", "status"), [("2.11.0", 0), ("2.7.1", 1)])
def test_a_portable_port_speaks_of_a_release_that_it_does_not_know(tmp_path, version, status):
    api.convert(make(tmp_path / "source", {"main.py": SCRIPT}), tmp_path / "port")
    run = started(tmp_path / "port", version)
    assert (run.returncode, "TM601" in run.stderr, "Traceback" in run.stderr) == (status, True, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": "torch2ms target", "vers', "damaged"),
        ("[" * 100_000, "damaged"),
        ("[]", "not a target file"),
        (json.dumps(HEAD | {"version": 2}), "newer torch2ms"),
        (json.dumps(HEAD | {"mindspore": '2.10.0")\nimport os'}), "must be a version"),
        (json.dumps(HEAD | {"mindspore": "2.7.1"}), "2.8 or later"),
        (json.dumps(HEAD | {"device": ["CPU"]}), "'device' must be"),
        (json.dumps(HEAD | {"quirks": {"relu-drops-nan": True}}), "'relu-drops-nan' must be"),
        (json.dumps(HEAD | {"apis": {"*": {"mint": "works"}}}), '"agrees" or'),
        (json.dumps(HEAD | {"apis": {"*": "agrees"}}), "must be an object"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_bad_target_file_is_named_and_nothing_is_written(tmp_path, text, message):
    make(tmp_path, {"target.json": text, "source/main.py": SCRIPT})
    with pytest.raises(Torch2msError, match=f"target.json: .*{message}"):
        api.convert(tmp_path / "source", tmp_path / "port", target=tmp_path / "target.json")
    assert not (tmp_path / "port").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "target.json").write_text(PROBED_HERE.read_text(), encoding)
    machine = target_file.load(tmp_path / "target.json")
    assert (str(machine), machine.outcome("torch.cat", "mint")) == ("MindSpore 2.10.0 on CPU", "agrees")
