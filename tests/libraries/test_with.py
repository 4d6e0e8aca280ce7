"""`--with`, on small libraries of our own: zoo, meters, which it requires, and shelf, which it uses."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import torch
from libraries.environments import run, without_pytorch
from project.projects import contents, make

from torch2ms import api
from torch2ms.cli import main
from torch2ms.convert.libraries import converting, reach
from torch2ms.convert.libraries.records import RECORDS, Record
from torch2ms.project import workers

DATA = Path(__file__).parents[1] / "data"
SITE, CUDA, PROJECT = (DATA / "libraries" / name for name in ("site", "cuda", "project"))


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", os.pathsep.join([str(SITE), str(CUDA), os.environ.get("PYTHONPATH", "")]))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setitem(RECORDS, "zoo", Record(">=1,<2", families=("zoo.models",)))
        yield


@pytest.fixture(scope="module")
def converted(tmp_path_factory, installed):
    return api.convert(PROJECT, tmp_path_factory.mktemp("port"), libraries=["zoo"])


@pytest.fixture(scope="module")
def in_port(tmp_path_factory, converted):
    """Runs Python without PyTorch, but with the original libraries installed."""
    site = without_pytorch(tmp_path_factory.mktemp("environment") / "site")

    def start(arguments, folder):
        return run(arguments, folder, [site, SITE, CUDA, converted.port_root], has_site=False)

    return start


def families(port):
    return sorted(path.parent.name for path in port.glob("ms_libraries/zoo/models/*/modeling.py"))


def test_the_port_gives_the_same_without_pytorch_and_saves_what_pytorch_loads(converted, in_port, tmp_path):
    wanted = run([PROJECT / "train.py"], tmp_path / "original", [SITE, CUDA])
    gotten = in_port([converted.port_root / "train.py"], tmp_path / "port")
    assert (wanted.returncode, gotten.returncode) == (0, 0), wanted.stderr + gotten.stderr
    for want, got in zip(wanted.stdout.splitlines(), gotten.stdout.splitlines(), strict=True):
        (name, _, first), second = want.partition(" ["), got.partition(" [")[2]
        is_numbers = name in ("loss", "loaded", "loss of the subclass", "picked")
        if is_numbers:
            assert json.loads(f"[{second}") == pytest.approx(json.loads(f"[{first}"), abs=1e-3), name
        else:
            assert got == want
    theirs, ours = (torch.load(tmp_path / side / "saved/weights.pt") for side in ("original", "port"))
    torch.testing.assert_close(ours["layers.1.running_var"], theirs["layers.1.running_var"], rtol=1e-3, atol=1e-4)
    assert list(ours) == list(theirs)


def test_spawned_workers_convert_a_library_as_one_process_does(converted, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(converting, "_FEWEST_FOR_WORKERS", 1)
    monkeypatch.setattr(workers, "cores", lambda: 2)
    monkeypatch.setattr(workers, "start_method", lambda: "spawn")
    port = api.convert(PROJECT, tmp_path / "port", libraries=["zoo"]).port_root
    ours, theirs = (
        {file.relative_to(root): file.read_bytes() for file in root.rglob("*.py")}
        for root in (port, converted.port_root)
    )
    assert ours == theirs and len(ours) > 10


def test_what_did_not_convert_or_was_left_out_raises_its_code_when_reached(converted, in_port, tmp_path):
    make(tmp_path, {"other/config.json": '{"model_type": "conv"}'})
    program = """
import importlib.util, ms_support, zoo
from zoo import compat
print(importlib.util.find_spec("torch"))
for use in ("compat.shard(1)", "compat.kernel(1)", "compat.WIDEST_FLOAT8 * 2", "zoo.from_folder('other')", "zoo.Conv()",
            "importlib.import_module('bitsandbytes')"):
    try:
        eval(use)
    except BaseException as error:
        print(error)
"""
    torch_spec, *errors = in_port(["-c", program], tmp_path).stdout.splitlines()
    assert torch_spec == "None"
    assert [error[:5] for error in errors] == ["TM102", "TM105", "TM102", "TM110", "TM110", "TM105"]
    assert errors[3].endswith("--with zoo.models.conv")
    assert converted.left == []


def test_the_owners_lines_stay(converted):
    text = (converted.port_root / "train.py").read_text()
    for line in ("import zoo\n", "from zoo import MLP, Trainer, compat\n", "class Tagger(MLP):", "nn.Dense(6, 2)"):
        assert line in text
    assert 'Trainer(base, "RMSprop").train(' in text


def test_methods_of_a_loaded_model_stay(tmp_path):
    lines = "model = zoo.MLP.load_from_hub().to('cpu').eval()\nmodel.train()\nprint(model.parameters())\n"
    api.convert(make(tmp_path / "source", {"a.py": f"import zoo\n{lines}"}), tmp_path / "port", libraries=["zoo"])
    assert (tmp_path / "port/a.py").read_text().endswith(lines)


def test_libraries_lie_apart_with_licences_and_a_notice(converted):
    files = contents(converted.port_root / "ms_libraries")
    assert converted.libraries == {"meters": "0.3", "shelf": "2.0", "zoo": "1.2"}
    assert {"zoo-1.2.dist-info/licenses/LICENSE", "zoo/defaults.json", "README.md"} <= files.keys()
    assert files["zoo/base.py"].startswith(b"# Changed by torch2ms")
    assert files["shelf/words.py"] == (SITE / "shelf/words.py").read_bytes()
    assert b"DTensor.from_local" in files["README.md"]
    assert "meters/unreached.py" not in files
    assert not any("ms_support" in name for name in files)
    required = (converted.port_root / "requirements.txt").read_text().split()
    assert required == ["mindspore>=2.9,<2.11", "numpy<2", "filelock", "packaging>=20", "tqdm"]


@pytest.mark.parametrize(
    ("files", "more", "wanted"),
    [
        ({}, [], []),
        ({"a.py": "import zoo\nzoo.Conv()\n"}, [], ["conv"]),
        ({"a.py": 'import zoo\n# "conv"\nname = "gated"\n'}, [], ["gated"]),
        ({"settings.yaml": "model: dense\n"}, [], ["mlp"]),
        ({"a.py": 'import zoo\nname = "someone/tiny-conv-v2"\n'}, [], ["conv"]),
        ({"a.py": 'import zoo\nname = "someone/cached-conv"\n'}, [], ["gated"]),
        ({}, ["zoo.models.conv"], ["conv"]),
    ],
)
def test_only_the_families_that_something_shows_are_taken(tmp_path, monkeypatch, files, more, wanted):
    make(tmp_path / "hub", {"models--someone--cached-conv/snapshots/1a/config.json": '{"model_type": "gated"}'})
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    source = make(tmp_path / "source", {"a.py": "from zoo import from_folder\n", **files})
    api.convert(source, tmp_path / "port", libraries=["zoo", *more])
    assert families(tmp_path / "port") == wanted


def test_migrate_adds_the_family_that_the_run_picks_and_compares_the_layers_inside(tmp_path):
    program = """import torch
import zoo

name = "".join(reversed("PLM"))
x = torch.arange(20.0).view(5, 4).cos()
print(float(zoo.Trainer(getattr(zoo, name)()).train([{"x": x}] * 2)))
"""
    source, port = make(tmp_path / "source", {"train.py": program}), tmp_path / "port"
    migration = api.migrate(source, port, ["train.py"], libraries=["zoo"])
    assert (migration.status, migration.verification.verdict, families(port)) == (0, "equal", ["mlp"])
    model = port / "ms_libraries/zoo/models/mlp/modeling.py"
    model.write_text(model.read_text().replace('BatchNorm1d(DEFAULTS["width"]', "BatchNorm1d(6, 0.5"))
    first = api.verify(source, port, ["train.py"]).first
    assert first.name.endswith("layers.1")


def test_a_lone_file_leaves_the_families_of_its_neighbours(tmp_path):
    make(tmp_path, {"a.py": "import zoo\nzoo.Conv()\n", "b.py": "import zoo\nzoo.MLP()\n"})
    for name in ("a.py", "b.py"):
        api.convert(tmp_path / name, tmp_path / "port", libraries=["zoo"])
    assert families(tmp_path / "port") == ["conv", "mlp"]


def test_a_recording_shows_the_families(tmp_path):
    program = 'import torch, zoo\nprint(getattr(zoo, "vnoC"[::-1])()(torch.ones(2, 2)))\n'
    source = make(tmp_path / "source", {"a.py": program})
    api.record(source, tmp_path / "run.zip", ["a.py"])
    api.convert(source, tmp_path / "port", libraries=["zoo", str(tmp_path / "run.zip")])
    assert families(tmp_path / "port") == ["conv"]


def test_a_second_run_remembers_the_libraries_and_converts_only_what_changed(tmp_path, monkeypatch):
    library = shutil.copytree(SITE / "meters", tmp_path / "checkout/src/meters")
    make(tmp_path / "checkout", {"LICENSE": "free"})
    source, port = make(tmp_path / "source", {"a.py": "from meters import Mean\n"}), tmp_path / "port"
    api.convert(source, port, libraries=[str(tmp_path / "checkout")])
    assert (port / "ms_libraries/meters.licenses/LICENSE").read_text() == "free"
    seen, real = [], converting.convert_library_file
    monkeypatch.setattr(
        converting, "convert_library_file", lambda file, *rest: seen.append(file.path) or real(file, *rest)
    )
    (library / "mean.py").write_text((library / "mean.py").read_text() + "ONE = torch.ones(1)\n")
    api.convert(source, port, libraries=[str(library)])
    assert seen == ["meters/mean.py"]
    assert api.convert(source, port).libraries == {"meters": "0.3"}
    assert [found.code for found in api.convert(source, port, force=True).left] == ["TM105"]
    assert not (port / "ms_libraries").exists()


def test_a_class_is_converted_again_when_its_base_in_another_file_becomes_a_module(tmp_path):
    files = {"kit/__init__.py": "from .base import Base\nclass Net(Base):\n    def forward(self): pass\n"}
    source, port = make(tmp_path / "source", {"a.py": "import kit\n"}), tmp_path / "port"
    for base, method in (("object", "def forward"), ("torch.nn.Module", "def construct")):
        make(tmp_path, {**files, "kit/base.py": f"import torch\nclass Base({base}): pass\n"})
        api.convert(source, port, libraries=[str(tmp_path / "kit")])
        assert method in (port / "ms_libraries/kit/__init__.py").read_text()


def test_the_first_format_of_the_list_of_libraries_is_read(tmp_path):
    source, port = make(tmp_path / "source", {"a.py": "import torch\n"}), tmp_path / "port"
    api.convert(source, port, libraries=["meters"])
    shutil.copy(DATA / "formats/libraries-1.json", port / "ms_libraries/libraries.json")
    assert "zoo" in api.convert(source, port).libraries
    (port / "ms_libraries/libraries.json").write_text('{"version": 2, "with": []}')
    with pytest.raises(api.Torch2msError, match="libraries.json: was written by a newer"):
        api.convert(source, port)


def test_the_remedy_is_a_command_that_works(tmp_path, capsys):
    source = make(tmp_path / "my project", {"a.py": "import meters\nimport deepspeed\n"})
    converts, compiled = api.convert(source, tmp_path / "port").left
    assert "--with" not in compiled.remedy
    assert main(shlex.split(converts.remedy.partition(": ")[2])[1:]) == 1
    assert "With it, in ms_libraries: meters 0.3." in capsys.readouterr().out


def test_another_python_names_the_environment(tmp_path, monkeypatch):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(SITE))} exec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    monkeypatch.delenv("PYTHONPATH")
    source = make(tmp_path / "source", {"a.py": "import meters\n"})
    assert api.convert(source, tmp_path / "port", libraries=["meters"], torch_python=str(python)).left == []


def test_a_version_outside_its_record_gets_a_note(tmp_path, monkeypatch):
    monkeypatch.setitem(RECORDS, "meters", Record(">=1"))
    conversion = api.convert(
        make(tmp_path / "source", {"a.py": "import meters\n"}), tmp_path / "port", libraries="meters"
    )
    assert [(found.code, found.is_note) for found in conversion.diagnostics] == [("TM153", True)]


def test_finding_a_library_runs_none_of_it(tmp_path, monkeypatch):
    make(
        tmp_path / "site",
        {"loud/__init__.py": f"import torch\nopen({str(tmp_path / 'ran')!r}, 'w')\n", "loud/a.py": ""},
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    conversion = api.convert(
        make(tmp_path / "source", {"a.py": "import loud\n"}), tmp_path / "port", libraries=["loud.a"]
    )
    assert conversion.libraries == {"loud": ""}
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("library", "cause"),
    [
        ("no_such_library", "no library of this import name is installed"),
        ("zoo.models.nothing", "has no such part"),
        ("deepspeed", "it is compiled"),
        ("torch", "no library built on PyTorch"),
        ("{}/missing", "no such folder"),
        ("{}/fast", r"_core\.cpython-311\.so: is compiled"),
        ("{}/large", "more than 1 MB"),
        ("{}/source/own", "is a part of the project"),
        ("{}/notes.txt", "not a recording"),
    ],
)
def test_a_library_that_cannot_be_converted_leaves_the_port_as_it_was(tmp_path, monkeypatch, library, cause):
    monkeypatch.setattr(reach, "MAX_BYTES", 2**20)
    make(tmp_path, {"fast/__init__.py": "from . import _core\n", "fast/_core.cpython-311.so": b"\0", "notes.txt": ""})
    make(tmp_path, {"large/__init__.py": "#" * 2**21})
    source = make(tmp_path / "source", {"a.py": "import torch\nx = torch.ones(1)\n", "own/__init__.py": ""})
    api.convert(source, tmp_path / "port")
    before = contents(tmp_path / "port")
    with pytest.raises(api.Torch2msError, match=cause):
        api.convert(source, tmp_path / "port", libraries=[library.format(tmp_path)])
    assert contents(tmp_path / "port") == before
