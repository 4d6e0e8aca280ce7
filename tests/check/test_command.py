import json
import textwrap

import pytest
from check.linting import HEADER, write

from torch2ms.check.job import check
from torch2ms.cli import main
from torch2ms.diagnostics import Torch2msError

FAULTY = """
import torch

class Net(nn.Cell):
    def __init__(self):
        名字, self.drop = "层", nn.Dropout(0.2)  # 注释
        self.norm = nn.BatchNorm2d(4, momentum=0.1)
        self.conv = nn.Conv2d(1, 4, 3, padding=1, bias=True)
        self.body = nn.Sequential()

    @ms.jit
    def forward(self, x):
        y = self.norm.weight * x.size(x.size(0))
        del x
        return ops.cat([y], dim=0), nn.MaxPool2d(2), nn.Dropout(0.9)
"""
REPAIRED = """

class Net(nn.Cell):
    def __init__(self):
        名字, self.drop = "层", nn.Dropout(p=0.2)  # 注释
        self.norm = nn.BatchNorm2d(4, momentum=0.9)
        self.conv = nn.Conv2d(1, 4, 3, padding=1, has_bias=True, pad_mode="pad")
        self.body = nn.SequentialCell()

    @ms.jit
    def construct(self, x):
        y = self.norm.gamma * x.shape[x.shape[0]]
        return ops.cat([y], axis=0), nn.MaxPool2d(2), nn.Dropout(0.9)
"""


def codes(*paths, **options):
    return [found.code for found in check(paths, **options).diagnostics]


@pytest.mark.parametrize("encoding, line_end", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("gbk", "\r\n")])
def test_fix_makes_the_safe_repairs_and_leaves_the_rest(tmp_path, encoding, line_end):
    path = tmp_path / "my net.py"
    path.write_bytes((HEADER + FAULTY).replace("\n", line_end).encode(encoding))
    assert codes(path, fix=True) == ["TM505", "TM501"]
    assert path.read_bytes() == (HEADER + REPAIRED).replace("\n", line_end).encode(encoding)


def test_nothing_is_written_without_fix(tmp_path):
    path = write(tmp_path, FAULTY)
    assert check([path]).fixable > 5
    assert path.read_text(encoding="utf-8") == HEADER + FAULTY


def test_forward_is_not_renamed_under_its_callers(tmp_path):
    path = write(tmp_path, "class Net(nn.Cell):\n    def forward(self, x):\n        return x\nthing.forward(1)\n")
    assert codes(path, fix=True) == ["TM506"]


def test_a_notebook_is_linted_and_repaired(tmp_path, capsys):
    sources = [HEADER, "!pip list\nnn.Dropout(0.1)"]
    path = tmp_path / "a.ipynb"
    path.write_text(json.dumps({"cells": [{"cell_type": "code", "source": source} for source in sources]}))
    assert main(["check", str(path), "--format", "json"]) == 1
    [found] = json.loads(capsys.readouterr().out)
    assert (found["code"], found["path"], found["cell"], found["line"], found["column"]) == (
        "TM501",
        str(path),
        2,
        2,
        12,
    )
    assert main(["check", str(path), "--fix"]) == 0
    assert json.loads(path.read_text())["cells"][1]["source"] == "!pip list\nnn.Dropout(p=0.1)"


def test_comments_silence(tmp_path):
    code = """
        # torch2ms: ignore-file[TM505]
        nn.Dropout(0.1)  # torch2ms: ignore[TM501]
        nn.Dropout(0.1)  # torch2ms: ignore
        nn.Dropout(0.1)  # noqa: E501, TM501
        nn.Dropout(
            0.1
        )  # torch2ms: ignore[TM502, TM501]
        nn.MaxPool2d(2)
        nn.Dropout(0.1)  # torch2ms: ignore[TM502]
        nn.Dropout(0.1), "# torch2ms: ignore"
    """
    assert [found.line for found in check([write(tmp_path, code)], fix=False).diagnostics] == [12, 13]


def test_settings_silence_select_and_exclude(tmp_path):
    settings = """
        [tool.torch2ms.check]
        ignore = ["TM505"]
        select = ["TM503"]
        exclude = ["old/"]
        per-file-ignores = { "b_*.py" = ["TM501"] }
    """
    (tmp_path / "pyproject.toml").write_text(textwrap.dedent(settings))
    for name in ("src/a.py", "src/b_1.py", "old/deep/c.py", ".venv/d.py"):
        write(tmp_path, "nn.Dropout(0.1), nn.MaxPool2d(2), nn.Conv2d(1, 1, 3)", name)
    assert codes(tmp_path) == ["TM501", "TM503", "TM503"]
    assert codes(tmp_path / "src/a.py", ignore=["tm503"]) == ["TM501"]


@pytest.mark.parametrize("table", ['ignore = "TM501"', 'ignore = ["TM999"]', "ignored = []", "ignore = ["])
def test_wrong_settings_are_refused(tmp_path, table):
    (tmp_path / "pyproject.toml").write_text(f"[tool.torch2ms.check]\n{table}\n")
    with pytest.raises(Torch2msError, match="pyproject.toml"):
        check([write(tmp_path, "")])


def test_a_bad_file_is_named_and_the_rest_are_checked(tmp_path):
    write(tmp_path, 'print "old"', "a.py")
    write(tmp_path, "x = " + "(" * 500 + ")" * 500, "b.py")
    write(tmp_path, "nn.Dropout(0.1)", "c.py")
    assert codes(tmp_path) == ["TM201", "TM202", "TM501"]


def test_no_code_is_run(tmp_path):
    write(tmp_path, f"open({str(tmp_path / 'ran')!r}, 'w')", "other.py")
    assert codes(write(tmp_path, "import other")) == []
    assert not (tmp_path / "ran").exists()


def test_text_shows_the_line_and_the_remedy(tmp_path, capsys):
    path = write(tmp_path, "nn.Dropout(0.1)  # \x1b[2J")
    assert main(["check", str(path)]) == 1
    assert capsys.readouterr().out.splitlines() == [
        f"{path}:3:12: TM501 nn.Dropout takes 0.1 for the share to keep, not the share to drop",
        "    | nn.Dropout(0.1)  # \\x1b[2J",
        "    |            ^",
        "    Write the drop rate as `p=`.",
        "1 finding in 1 file; --fix repairs 1.",
    ]


def test_a_missing_path_is_an_error(tmp_path, capsys):
    assert main(["check", str(tmp_path / "none"), "--format", "json"]) == 2
    assert "no such file" in json.loads(capsys.readouterr().out)["error"]
