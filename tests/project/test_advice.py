"""What a port's owner is told to run, and what will not work."""

import shlex

import pytest

MAIN = "\nif __name__ == '__main__':\n    {}\n"
WORKER = "import torch.distributed as dist\ndef work(rank=0):\n    dist.init_process_group('gloo')\n"


@pytest.mark.parametrize(
    "names, main",
    [
        (["datasets/reader.py", "eval.py", "train.py"], "train.py"),
        (["a.ipynb", "demo.py", "tools/train_net.py", "tests/test_train.py"], "tools/train_net.py"),
        (["data/make_train_list.py", "export.py", "main.py", "old/train_v1.py"], "main.py"),
        (["a/b.py", "datasets/reader.py", "vae.py"], "vae.py"),
    ],
)
def test_the_main_script_is_suggested(run, names, main):
    code = WORKER + MAIN.format("work()")
    conversion = run({name: '{"cells": []}' if name.endswith(".ipynb") else code for name in names})
    assert conversion.scripts[0] == main and conversion.launch_command.endswith(f"--join=True {main}")


@pytest.mark.parametrize("name", ["train (1).py", "a;b.py", "-x $HOME's.py"])
@pytest.mark.parametrize(
    "start, launcher",
    [
        ("work()", "msrun"),
        ("import torch.multiprocessing as mp; mp.spawn(work, nprocs=2)", "python"),
        ("from multiprocessing import Process; Process(target=work).start()", "python"),
    ],
)
def test_the_command_fits_how_the_workers_start_and_is_quoted(run, port, name, start, launcher):
    command = run({"engine.py": WORKER, name: "from engine import work" + MAIN.format(start)}).launch_command
    words, notes = list(shlex.shlex(command, posix=True, punctuation_chars=True)), (port / "PORT_NOTES.md").read_text()
    assert (words[0], words[-1].removeprefix("./")) == (launcher, name) and words[-1][0] != "-"
    assert command in notes and ("msrun" in notes) == (launcher == "msrun")


def test_the_notes_name_the_functions_that_use_an_optional_library(run, port):
    code = """\
try:
    import timm
except ImportError:
    timm = None

class Net:
    def backbone(self):
        return timm.create_model("a")

def plain():
    return 1

def count():
    try:
        from thop import profile
    except ImportError:
        raise SystemExit("install thop")
"""
    assert not run({"a.py": code}).left
    first, second = (line for line in (port / "PORT_NOTES.md").read_text().splitlines() if "TM151" in line)
    assert first.startswith("a.py:2:") and first.endswith("used by Net.backbone()") and second.endswith("by count()")
