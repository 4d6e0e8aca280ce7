"""A recording starts nothing but the port's own code, and a bad mapping file is told by its line."""

import json
import zipfile
from pathlib import Path

import pytest

from torch2ms.cli import main
from torch2ms.diagnostics import Torch2msError
from torch2ms.verify import job

RECORDING = Path(__file__).parents[1] / "data/formats/verify-recording-1.zip"
NET = "import os\nfrom subprocess import getoutput\nfrom mindspore import nn\nfrom parts import Part\nclass Net: pass\n"


class Started(Exception):
    pass


@pytest.fixture
def verify(tmp_path, monkeypatch):
    """Verify a recording with another command. No worker is started."""

    def start(*_):
        raise Started

    def run(command, **options):
        with zipfile.ZipFile(RECORDING) as old, zipfile.ZipFile(tmp_path / "run.t2m", "w") as new:
            index = json.loads(old.read("recording.json"))
            index["run"].update(command)
            for name in old.namelist():
                new.writestr(name, json.dumps(index) if name == "recording.json" else old.read(name))
        job.verify(tmp_path / "run.t2m", tmp_path / "port", **options)

    (tmp_path / "port").mkdir()
    for name in ("net.py", "parts.py", "train.py"):
        (tmp_path / "port" / name).write_text(NET)
    monkeypatch.setattr(job, "run_worker", start)
    return run


@pytest.mark.parametrize(
    "command",
    [
        *(
            {"script": [], "model": f"net.py:{expression}"}
            for expression in (
                "os.getcwd()", "__import__('os')", "eval('1')", "getoutput('true')", "Net(act=os.getcwd)",
                "Net.__init__", "Net() and Net()", "[Net() for _ in 'a']",
            )
        ),
        {"script": ["-m", "timeit", "1"]},
        {"script": ["python", "-m", "timeit", "1"]},
        {"cwd": ".."},
    ],
)  # fmt: skip
def test_what_reaches_beyond_the_port_is_refused(verify, command):
    with pytest.raises(Torch2msError, match="run.t2m: .*not run.*--port-"):
        verify(command)


@pytest.mark.parametrize(
    "command, options",
    [
        ({"script": [], "model": "net.py:Net(Part(-1), sizes=[1, 2], act=nn.ReLU, name='a')"}, {}),
        ({"script": ["-m", "train"]}, {}),
        ({"script": [], "model": "net.py:os.getcwd()"}, {"port_model": "net.py:(lambda: Net())()"}),
        ({"script": ["-m", "timeit"]}, {"port_script": ["-m", "timeit"]}),
    ],
)
def test_the_ports_own_code_and_what_the_user_names_are_run(verify, command, options):
    with pytest.raises(Started):
        verify(command, **options)


def test_a_mapping_file_that_is_not_json_gets_its_line(tmp_path):
    (tmp_path / "map.json").write_text('{"pairs": {\n  "a": "b",\n}}\n')
    with pytest.raises(Torch2msError, match=r'map.json:2:11: .*comma.*\n.*"a": "b",'):
        job.verify(tmp_path, tmp_path, ["train.py"], mapping=tmp_path / "map.json")


def test_the_script_that_migrate_suggests_is_the_main_one_and_quoted(tmp_path, capsys):
    (tmp_path / "source/datasets").mkdir(parents=True)
    for name in ("datasets/reader.py", "train (1).py"):
        (tmp_path / "source" / name).write_text("import torch\nif __name__ == '__main__':\n    torch.ones(1)\n")
    assert main(["migrate", str(tmp_path / "source"), "-o", str(tmp_path / "port")]) == 0
    assert "-- 'train (1).py'\n" in capsys.readouterr().out
