import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from project.projects import MODEL, contents, make

from torch2ms import api
from torch2ms.cli import main
from torch2ms.convert import job as convert

ROOT = Path(__file__).parents[2]
LEFT = "import torch\ntorch.no_such_thing(1)\n"


def test_help_imports_no_logic():
    code = "import sys, torch2ms.api, torch2ms.cli as cli; cli.main(['--help']); print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr.split()
    heavy = ("numpy", "rich", "jinja2", "torch", "mindspore", "torch2ms.rules", "torch2ms.rewrite")
    assert [name for name in heavy if name in loaded] == []


def test_each_command_and_flag_is_in_the_manual_and_the_api(capsys):
    manual = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert main(["--help"]) == 0
    commands = re.findall(r"^    (\w+) ", capsys.readouterr().out, re.MULTILINE)
    assert set(commands) == {name for name in api.__all__ if name.islower()}
    for command in commands:
        main([command, "--help"])
        flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out.partition("\n\n")[0]))
        assert f"## {command}" in manual and [flag for flag in flags if flag not in manual] == []


@pytest.mark.parametrize("words", [[], ["nothing"], ["convert"], ["convert", "."], ["convert", "missing", "-o", "x"]])
def test_wrong_use_is_status_2_with_a_message(words, capsys):
    assert main(words) == 2
    printed = capsys.readouterr()
    assert "error: " in printed.err and "Traceback" not in printed.err and not printed.out


def test_a_script_without_the_dashes_gets_a_hint(capsys):
    assert main(["verify", "source", "port", "train.py", "--epochs", "1"]) == 2
    assert "train.py --epochs 1; a script and its arguments go after --" in capsys.readouterr().err


def test_the_summary_says_when_there_was_no_pytorch(tmp_path, capsys):
    make(tmp_path / "source", {"a.py": "import mindspore\n"})
    assert main(["convert", str(tmp_path / "source"), "-o", str(tmp_path / "port")]) == 0
    assert "No code that uses PyTorch was found." in capsys.readouterr().out


def test_the_summary_says_what_converted_and_what_is_left(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(make(tmp_path, {"src/a.py": MODEL, "src/b.py": LEFT, "src/c.txt": ""}))
    assert main(["convert", "src", "-o", "port"]) == 1
    printed = capsys.readouterr().out
    assert printed.startswith("src/b.py:2:1: TM101 ") and "    | torch.no_such_thing(1)\n" in printed
    assert "Converted 2 files" in printed and "into port; 1 copied." in printed and "1 place left" in printed


def test_json_is_one_value(tmp_path, capsys):
    assert main(["convert", str(make(tmp_path, {"b.py": LEFT}) / "b.py"), "--diff", "--format", "json"]) == 1
    answer = json.loads(capsys.readouterr().out)
    assert answer["port"] is None and [found["code"] for found in answer["diagnostics"]] == ["TM101"]


def test_the_summary_names_what_is_replaced_and_removed(tmp_path, capsys):
    words = ["convert", str(make(tmp_path / "src", {"a.py": MODEL, "b.py": MODEL})), "-o", str(tmp_path / "port")]
    main(words)
    make(tmp_path / "port", {"a.py": "# mine"})
    (tmp_path / "src/b.py").unlink()
    assert main([*words, "--force"]) == 0
    assert "Replaced in the port: a.py\nRemoved in the port: b.py\n" in capsys.readouterr().out


def test_a_diff_writes_nothing_and_applies(tmp_path, capsysbinary):
    cell = {"cell_type": "code", "source": ["import torch.nn as nn\n", "nn.ReLU()"]}
    files = {
        "my net.py": MODEL.replace("\n", "\r\n"),
        "sub/b.py": "import torch.nn as nn\nnn.ReLU()",
        "模型.py": ("# coding: gbk\n" + MODEL).encode("gbk"),
        "mixed.py": b"# coding: utf-8\n# \xd7\xf7\n" + MODEL.encode(),
        "marked.py": MODEL.encode("utf-8-sig"),
        "wide.py": MODEL.encode("utf-16"),
        "old mac.py": MODEL.replace("\n", "\r"),
        "a.ipynb": json.dumps({"cells": [cell]}, indent=1),
    }
    source = make(tmp_path / "src", files)
    before = contents(tmp_path)
    assert main(["convert", str(source), "--diff"]) == 0 and contents(tmp_path) == before
    api.convert(source, tmp_path / "port")
    subprocess.run(["git", "apply"], input=capsysbinary.readouterr().out, cwd=source, check=True)
    assert contents(source) == {name: (tmp_path / "port" / name).read_bytes() for name in files}


@pytest.mark.parametrize("error, status", [(KeyboardInterrupt, 130), (ZeroDivisionError, 2)])
def test_an_interruption_or_a_fault_is_never_status_1(monkeypatch, error, status):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(convert, "convert", fail)
    assert main(["convert", ".", "--diff"]) == status


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run([sys.executable, "-m", "torch2ms", "explain", "TM101"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


@pytest.mark.parametrize("example", sorted(path.name for path in (ROOT / "examples").iterdir() if path.is_dir()))
def test_check_is_quiet_on_our_own_ports(tmp_path, example):
    api.convert(ROOT / "examples" / example, tmp_path)
    assert api.check(tmp_path, *tmp_path.rglob("ms_support")).diagnostics == []
