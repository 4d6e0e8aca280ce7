"""Wherever `ms_support` lies, a port finds it when it is started as the original was."""

import shutil

import pytest
from project.projects import EINSUM, LOAD, MAIN, contents, make, printed_by

from torch2ms.convert.job import convert
from torch2ms.diagnostics import Torch2msError

PROGRAM = {
    "__init__.py": "",
    "train.py": "from models.net import f" + MAIN,
    "models/net.py": EINSUM,
    "tools/own.py": EINSUM + MAIN,
    "more/deep/reach.py": 'import sys\nsys.path.append(".")\nfrom models.net import f' + MAIN,
    "src/app/__init__.py": "",
    "src/app/go.py": EINSUM + MAIN,
    "plain/download.py": "def f():\n    return 2" + MAIN,
}
LIBRARY = {
    "setup.py": 'from setuptools import setup\nsetup(packages=["lib", "lib.sub"], install_requires=["torch"])\n',
    "lib/__init__.py": "from .sub.net import f\n",
    "lib/sub/__init__.py": "",
    "lib/sub/net.py": EINSUM + MAIN,
    "extra/__init__.py": "",
    "extra/more.py": "import lib\n" + EINSUM + MAIN,
    "extra/apart.py": EINSUM + MAIN,
    "examples/alone.py": EINSUM + MAIN,
    "examples/both.py": EINSUM
    + 'import sys\nsys.path.append(".")\nimport lib\nprint(lib.sub.net.ms_support is sys.modules["ms_support"])\n',
    "use.py": "import lib\n" + EINSUM + MAIN,
}
CIRCLE = {
    "setup.py": 'from setuptools import setup\nsetup(packages=["one", "two"])\n',
    "one/__init__.py": "from two.net import f\n",
    "one/net.py": EINSUM + MAIN,
    "two/__init__.py": "",
    "two/net.py": EINSUM + "\n\ndef g():\n    import one.net\n",
    "two/__main__.py": "from two.net import f" + MAIN,
}
PACKAGE = {"__init__.py": "from .net import f\n", "net.py": EINSUM, "__main__.py": "from . import f" + MAIN}


def test_every_kind_of_port_starts(tmp_path):
    ports = tmp_path / "ports"
    for name, files in {"program": PROGRAM, "library": LIBRARY, "package": PACKAGE, "circle": CIRCLE}.items():
        assert not convert(make(tmp_path / name, files), ports / name).left
    make(tmp_path / "lone", {"a.py": EINSUM + MAIN, "b.py": LOAD + "print(2.0)\n"})
    convert(tmp_path / "lone/a.py", ports / "lone")
    convert(tmp_path / "lone/b.py", ports / "lone/renamed.py")
    starts = [
        ("program", "script", "train.py"),
        ("program", "script", "tools/own.py"),
        ("program/tools", "script", "own.py"),
        ("program", "module", "tools.own"),
        ("program", "script", "more/deep/reach.py"),
        ("program/src", "module", "app.go"),
        ("library", "script", "lib/sub/net.py"),
        ("library", "module", "extra.more"),
        ("library", "module", "lib.sub.net"),
        ("library", "script", "examples/alone.py"),
        ("library", "module", "examples.alone"),
        ("library", "script", "use.py"),
        (".", "module", "package"),
        ("circle", "module", "two"),
        ("circle", "module", "one.net"),
        ("circle", "script", "one/net.py"),
        ("library", "script", "extra/apart.py"),
        ("lone", "script", "a.py"),
        ("lone", "script", "renamed.py"),
        ("library", "script", "examples/both.py"),
    ]
    assert printed_by(ports, starts) == ["2.0"] * (len(starts) - 1) + ["True"]
    homes = {
        name.removesuffix("/ms_support/__init__.py") for name in contents(ports) if "ms_support/__init__.py" in name
    }
    assert homes == {"program", "library/lib", "package", "lone", "circle/one_port"}
    assert '"one", "one_port", "one_port.ms_support",' in (ports / "circle/setup.py").read_text()
    assert "from one_port import ms_support\n" in (ports / "circle/two/net.py").read_text()
    assert not (ports / "program/plain/ms_support.py").exists()
    assert '"lib", "lib.ms_support",' in (ports / "library/setup.py").read_text()


SETUP = "from setuptools import setup\nsetup()\n"
ONE = {"setup.py": SETUP, "lib/__init__.py": "", "lib/net.py": EINSUM + MAIN}
#: A source, its file that is edited in the port, what the source gains, and the modules that must then start.
GROWING = {
    "earlier": (ONE, "lib/net.py", {"aaa/__init__.py": "", "aaa/net.py": EINSUM + MAIN}, ["aaa.net"]),
    "imported": (
        ONE,
        "lib/net.py",
        {
            "lib/__init__.py": "from core import f\n",
            "core/__init__.py": "from .net import f\n",
            "core/net.py": EINSUM + MAIN,
        },
        ["core.net"],
    ),
    "packaged": ({"lib/__init__.py": "", "lib/net.py": EINSUM + MAIN}, "lib/net.py", {"setup.py": SETUP}, []),
    "untangled": (CIRCLE, "one/net.py", {"two/net.py": EINSUM + MAIN}, ["two.net"]),
}


def test_support_stays_in_its_place_as_the_source_grows(tmp_path):
    ports, starts = tmp_path / "ports", []
    for name, (files, edited, gained, modules) in GROWING.items():
        convert(make(tmp_path / name, files), ports / name)
        homes = list((ports / name).rglob("ms_support/__init__.py"))
        with (ports / name / edited).open("a") as file:
            file.write("# mine\n")
        notes = [found.code for found in convert(make(tmp_path / name, gained), ports / name).diagnostics]
        assert [code for code in notes if code != "TM250"] == [*["TM256"] * (name == "packaged")]
        assert list((ports / name).rglob("ms_support/__init__.py")) == homes
        starts += [(name, "module", module) for module in (edited[:-3].replace("/", "."), *modules)]
    starts.append(("imported", "script", "core/net.py"))
    assert printed_by(ports, starts) == ["2.0"] * len(starts)


def test_support_leaves_a_package_that_is_gone_unless_edits_need_it(run, source, port, tmp_path):
    run({**ONE, "use.py": "import lib\n" + EINSUM})
    edited = shutil.copytree(port, tmp_path / "edited")
    make(edited, {"use.py": "from lib import ms_support\n"})
    (source / "lib").rename(source / "new")
    run()
    convert(source, edited)
    assert not (port / "lib").exists() and (edited / "lib/ms_support/__init__.py").exists()


@pytest.mark.parametrize(
    "files, own",
    [
        ({}, "ms_support.py"),
        ({}, "ms_support/own.py"),
        (ONE, "lib/ms_support.py"),
        ({}, "tools/ms_support/__init__.py"),
    ],
)
def test_a_projects_own_ms_support_is_not_hidden(run, port, files, own):
    with pytest.raises(Torch2msError, match=f"{own}: .*rename"):
        run({**files, "tools/train.py": EINSUM + MAIN, own: "VALUE = 1\n"})
    assert not port.exists()


def test_a_lone_files_own_ms_support_is_not_hidden(source, port):
    make(source, {"a.py": "import ms_support\n" + EINSUM, "b.py": EINSUM, "ms_support.py": ""})
    for name, output in (("a.py", port), ("b.py", source / "b_ms.py")):
        with pytest.raises(Torch2msError, match="ms_support.py: .*rename"):
            convert(source / name, output)


def test_a_src_layout_has_support_inside_its_package(run, port):
    run({"pyproject.toml": "[project]\n", "src/lib/__init__.py": "", "src/lib/net.py": EINSUM})
    assert "from . import ms_support\n" in (port / "src/lib/net.py").read_text()
    assert (port / "src/lib/ms_support/__init__.py").exists() and not (port / "ms_support.py").exists()


def test_a_lone_file_beside_its_source_leaves_the_requirements_alone(source):
    make(source, {"a.py": EINSUM, "requirements.txt": "torch\n"})
    convert(source / "a.py", source / "a_ms.py")
    assert (source / "requirements.txt").read_text() == "torch\n"
    assert "mindspore" in (source / "requirements-mindspore.txt").read_text()
