"""Changes of the source reach the files that the port's owner has edited."""

import codecs
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from project.projects import EINSUM, codes, contents, make, printed_by

from torch2ms import api
from torch2ms.cli import main
from torch2ms.convert import port as ports
from torch2ms.convert.job import convert
from torch2ms.convert.merging import content, store
from torch2ms.diagnostics import Torch2msError
from torch2ms.project.walk import BASES_NAME

TRAIN = """import torch.nn as nn

RATE = 0.1
EPOCHS = 3
WIDTH = 8


def build():
    # 模型
    return nn.Linear(WIDTH, 2)


def report(loss):
    print("loss", loss)
"""
STEPS = "import torch\n\n\ndef f():\n    x = torch.ones(2, 2)\n    y = x\n    z = y\n    return {}\n"


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))


def sides(conversion):
    return [(found.line, list(found.port_lines), list(found.new_lines)) for found in conversion.left]


@pytest.fixture
def change(run, source, port):
    """Change a file of a converted project: in the port, in the source, or in both. Gives the next conversion."""
    run({"a.py": TRAIN})

    def change(mine=(), theirs=(), name="a.py", **options):
        for root, words in ((port, mine), (source, theirs)):
            for old, new in zip(words[::2], words[1::2]):
                edit(root / name, old, new)
        return run(**options)

    return change


def test_each_round_merges_from_the_last_conversion(change, source, port, tmp_path):
    edit(port / "a.py", '"loss"', '"mine"')
    (port / "a.py").chmod(0o700)
    for old, new in [("0.1", "0.2"), ("0.2", "0.3"), ("0.3", "0.1"), ("Linear(WIDTH, 2)", "Linear(WIDTH, 5)")]:
        conversion = change(theirs=(old, new))
        assert (conversion.merged, codes(conversion)) == (["a.py"], [])
        convert(source, tmp_path / "fresh")
        assert (port / "a.py").read_text() == (tmp_path / "fresh/a.py").read_text().replace('"loss"', '"mine"')
    before, conversion = contents(port), change()
    assert (conversion.merged, codes(conversion), contents(port)) == ([], [("a.py", "TM250")], before)
    assert (port / "a.py").stat().st_mode & 0o777 == 0o700
    assert len(json.loads(before[BASES_NAME])["bases"]) <= len(before) - 2


def test_a_conflict_keeps_the_file_whole_and_shows_only_its_lines(change, source, port, capsys):
    edit(port / "a.py", "RATE = 0.1", "# mine\n\nRATE = 0.5")
    before = (port / "a.py").read_bytes()
    line = before.decode().split("\n").index("# mine") + 1
    for theirs in (("0.1", "0.2", '"loss"', '"theirs"'), ()):
        assert sides(change(theirs=theirs)) == [(line, ["# mine", "", "RATE = 0.5"], ["RATE = 0.2"])]
    assert main(["convert", str(source), "-o", str(port)]) == 1 and (port / "a.py").read_bytes() == before
    printed = capsys.readouterr().out
    assert f"{port}/a.py:{line}:1: TM208" in printed and "port | RATE = 0.5\n    new  | RATE = 0.2\n" in printed
    assert "--keep-mine a.py" in printed and "EPOCHS" not in printed and "theirs" not in printed
    main(["convert", str(source), "-o", str(port), "--format", "json"])
    assert json.loads(capsys.readouterr().out)["diagnostics"][0]["new_lines"] == ["RATE = 0.2"]


@pytest.mark.parametrize(
    "mine, theirs, by_hand",
    [
        (("0.1", "0.5"), ("0.1", "0.2"), ("0.5", "0.2")),
        (("0.1", "0.5\nMORE = 1"), ("= 3", "= 4"), ("= 3", "= 4")),
        (("0.1", "0.5"), ("EPOCHS = 3\n", ""), ("EPOCHS = 3\n", "")),
        (("= 8\n", "= 8\nA = 1\n"), ("= 8\n", "= 8\nB = 2\n"), ("A = 1\n", "A = 1\nB = 2\n")),
    ],
)
def test_taking_the_new_lines_by_hand_ends_a_conflict(change, port, mine, theirs, by_hand):
    assert codes(change(mine, (*theirs, '"loss"', '"theirs"'))) == [("a.py", "TM208")]
    edit(port / "a.py", *by_hand)
    expected = (port / "a.py").read_text().replace('"loss"', '"theirs"')
    assert not change().left and (port / "a.py").read_text() == expected


def test_neighbouring_lines_that_each_side_replaces_one_for_one_merge(change, port):
    assert change(("0.1", "0.5", "= 8", "= 9"), ("= 3", "= 4")).merged == ["a.py"]
    assert "RATE = 0.5\nEPOCHS = 4\nWIDTH = 9\n" in (port / "a.py").read_text()


def test_every_conflict_of_a_file_is_shown_and_no_line_between_them(run, port):
    def text(value):
        return "".join(f"a{number} = {value}\nb{number} = 0\n" for number in range(25))

    run({"a.py": text(1)})
    make(port, {"a.py": text(2)})
    assert sides(run({"a.py": text(3)})) == [(2 * n + 1, [f"a{n} = 2"], [f"a{n} = 3"]) for n in range(25)]


def test_an_edit_of_a_line_that_the_source_removes_is_a_conflict(change):
    assert [found[1:] for found in sides(change(("= 3", "= 5"), ("EPOCHS = 3\n", "")))] == [(["EPOCHS = 5"], [])]


def test_keep_mine_ends_a_conflict_and_merges_the_rest(change, source, port, monkeypatch):
    assert change(("0.1", "0.5"), ("0.1", "0.2", '"loss"', '"theirs"')).left
    monkeypatch.chdir(port.parent)
    conversion = api.convert(source, port, keep_mine=[f"{port.name}/a.py"])
    assert (codes(conversion), conversion.merged) == ([("a.py", "TM258")], ["a.py"])
    assert conversion.diagnostics[0].new_lines == ("RATE = 0.2",)
    assert not change(theirs=("= 8", "= 9")).left
    assert all(word in (port / "a.py").read_text() for word in ("0.5", "theirs", "= 9"))
    assert change(theirs=("0.2", "0.3")).left


@pytest.mark.parametrize("options", [{"keep_mine": [Path("b.py")]}, {"keep_mine": [Path("a.py")], "force": True}])
def test_keep_mine_is_refused_where_it_means_nothing(change, options):
    with pytest.raises(Torch2msError, match="--keep-mine"):
        change(**options)


def test_force_drops_the_edits_and_later_ones_merge(change, port):
    conversion = change(("0.1", "0.5"), ("0.1", "0.2"), force=True)
    assert (conversion.replaced, conversion.merged) == (["a.py"], []) and "0.2" in (port / "a.py").read_text()
    assert change(('"loss"', '"mine"'), ("0.2", "0.3")).merged == ["a.py"]


@pytest.mark.parametrize(
    "mine, theirs, cause",
    [
        (('"loss", loss', '"loss", loss, RATE'), ("RATE", "LR"), "`RATE` would be undefined"),
        (("RATE = 0.1\n", ""), ('"loss", loss', "RATE"), "`RATE` would be undefined"),
        (("= 8\n", "= 8\n\n\ndef f():\n    pass\n"), (", loss)\n", ", loss)\n\n\ndef f():\n    return\n"), "twice"),
        (("RATE = 0.1", "RATE = (0.1"), ('"loss"', '"theirs"'), "would not parse"),
    ],
)
def test_a_merge_that_would_break_the_file_is_not_written(change, port, mine, theirs, cause):
    edit(port / "a.py", *mine)
    before = (port / "a.py").read_bytes()
    (found,) = change(theirs=theirs).left
    assert found.code == "TM211" and cause in found.message and (port / "a.py").read_bytes() == before


def test_a_broken_merge_names_the_ports_line_and_ends_when_that_is_changed(change, port):
    (found,) = change(('"loss", loss', "RATE", "= 8\n", "= 8\n# mine\n"), ("RATE", "LR")).left
    assert (port / "a.py").read_text().split("\n")[found.line - 1] == found.source_line == "    print(RATE)"
    assert change(("print(RATE)", "print(LR)")).merged == ["a.py"]


def test_a_keyword_that_both_sides_add_is_not_merged(run, source, port):
    call = "import torch.nn as nn\nnet = dict(\n    a=nn.ReLU(),\n    b=2,\n)\n"
    run({"a.py": call})
    edit(port / "a.py", "dict(\n", "dict(\n    c=3,\n")
    assert codes(run({"a.py": call.replace("2,\n", "2,\n    c=4,\n")})) == [("a.py", "TM211")]


def test_a_merged_file_runs_with_the_imports_and_helpers_of_both_sides(run, source, port):
    start = "\n\nprint(int(f()))\n"
    first = 'torch.einsum("ii", torch.cat([z], 0))'
    run({"a.py": STEPS.format(first) + start, "b.py": STEPS.format(first) + start})
    for name in ("a.py", "b.py"):
        edit(port / name, "y = x", 'y = x * ms_support.einsum("ij->", ops.cat([x, x]))')
    files = {"a.py": STEPS.format("z[0][0]") + start, "b.py": STEPS.format("torch.cdist(z, z * 0)[0][0]") + start}
    conversion = run(files)
    assert conversion.merged == ["a.py", "b.py"] and not conversion.left
    before = contents(port)
    assert not run().left and contents(port) == before
    assert printed_by(port, [(".", "script", "a.py"), (".", "script", "b.py")]) == ["8", "11"]


def test_an_import_that_only_the_owners_lines_still_need_stays(run, port):
    text = "import torch\n\n\ndef f(x):\n    y = x\n    z = y\n    return {}\n"
    run({"a.py": text.format('torch.einsum("ii", torch.cat([z]))')})
    edit(port / "a.py", "y = x", "y = ops.abs(x)")
    assert run({"a.py": text.format("z")}).merged == ["a.py"]
    merged = (port / "a.py").read_text()
    assert "from mindspore import ops\n" in merged and "import ms_support  # noqa" in merged and "return z" in merged
    assert (port / "ms_support/__init__.py").exists()


def test_solved_lines_stay_solved_and_new_ones_are_reported(run, port):
    def left(conversion):
        return [(found.code, found.line) for found in conversion.left]

    text = "import torch\n\na = torch.no_such(1)\nb = 1\nc = torch.no_such(1)\nd = 2\ne = 3\n"
    assert left(run({"a.py": text, "run.sh": "torchrun a.py\n\necho 1\n"})) == [
        ("TM101", 3),
        ("TM101", 5),
        ("TM205", 1),
    ]
    mark = next(line for line in (port / "a.py").read_text().split("\n") if line.startswith("a = "))
    edit(port / "a.py", mark, "a = 0")
    edit(port / "run.sh", "torchrun", "msrun")
    assert left(run()) == [("TM101", 5)]
    files = {"a.py": text.replace("e = 3", "e = torch.no_such(3)"), "run.sh": "torchrun a.py\n\npip install torch\n"}
    assert left(run(files)) == left(run()) == [("TM101", 5), ("TM101", 7), ("TM206", 3)]
    assert "a = 0" in (port / "a.py").read_text() and "a.py:3:" not in (port / "PORT_NOTES.md").read_text()


@pytest.mark.parametrize("name", ["requirements.txt", "README.md", "conf/a.yaml", "plain.py", "Makefile"])
def test_other_text_files_merge(run, port, name):
    run({"a.py": TRAIN, name: "first\nsecond\nthird\nfourth\n"})
    edit(port / name, "second", "mine")
    assert run({name: "first\nsecond\nthird\ntheirs\n"}).merged == [name]
    assert "first\nmine\nthird\ntheirs\n" in (port / name).read_text()


def test_settings_that_would_not_parse_are_not_merged(run, port):
    run({"a.py": TRAIN, "a.toml": "a = 1\nb = 2\n"})
    make(port, {"a.toml": "c = 3\na = 1\nb = 2\n"})
    assert codes(run({"a.toml": "a = 1\nb = 2\nc = 4\n"})) == [("a.toml", "TM211")]


def test_an_edited_file_of_ms_support_takes_new_helpers(run, port):
    run({"a.py": EINSUM})
    edit(port / "ms_support/__init__.py", '"""Helpers', '# mine\n"""Helpers')
    assert run({"b.py": "import torch\nx = torch.load('a')\n"}).merged == ["ms_support/__init__.py"]
    assert all(word in (port / "ms_support/__init__.py").read_text() for word in ("# mine", '"load"', '"einsum"'))


@pytest.mark.parametrize(
    "name, text, cause",
    [("a.png", "\0{}", "binary"), ("a.csv", "{}\n", "data"), ("a.txt", "{}" + "\n" * 20_001, "20,000 lines")],
    ids=["binary", "data", "long"],
)
def test_what_cannot_be_merged_is_kept_and_says_why(run, port, name, text, cause):
    run({"a.py": TRAIN, name: text.format(1)})
    make(port, {name: text.format(2)})
    (found,) = run({name: text.format(3)}).left
    assert found.code == "TM208" and cause in found.message
    assert not run(keep_mine=[Path(name)]).left and not run().left and (port / name).read_text() == text.format(2)


def test_a_data_set_of_text_files_does_not_crowd_out_the_settings(run, port, monkeypatch):
    monkeypatch.setattr(store, "MAX_COPIES", 5)
    run({"a.py": TRAIN, "z/deep/a.yaml": "a\nb\nc\n", **{f"labels/{n}.txt": str(n) for n in range(50)}})
    assert len(json.loads((port / BASES_NAME).read_text())["bases"]) < 25
    edit(port / "z/deep/a.yaml", "a", "mine")
    assert run({"z/deep/a.yaml": "a\nb\ntheirs\n"}).merged == ["z/deep/a.yaml"]


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "gbk": lambda text: text.encode("gbk"),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("word", ["loss", "mine"])
def test_the_file_stays_saved_as_its_owner_saves_it(change, port, saved, word):
    text = (port / "a.py").read_text("utf-8").replace('"loss"', f'"{word}"')
    make(port, {"a.py": saved(text)})
    assert codes(change()) == [("a.py", "TM250")] * (word == "mine")
    assert change(theirs=("0.1", "0.2  # 学习率")).merged == ["a.py"] * (word == "mine")
    assert (port / "a.py").read_bytes() == saved(text.replace("0.1", "0.2  # 学习率"))


def test_an_editor_that_trims_spaces_and_blank_lines_makes_no_conflict(run, port):
    run({"a.py": "a = 1  \nb = 2 \nc = 3\t\n\n\n"})
    make(port, {"a.py": "a = 1\nb = 2\nc = 3\n"})
    assert run({"a.py": "a = 1  \nb = 5 \nc = 3\t\n\n\nd = 4\n"}).merged == ["a.py"]
    assert (port / "a.py").read_text() == "a = 1\nb = 5 \nc = 3\n\n\nd = 4\n"


def test_text_that_the_owners_encoding_cannot_hold_is_not_garbled(change, port):
    make(port, {"a.py": ("# coding: ascii\n" + (port / "a.py").read_text("utf-8").replace("模型", "net")).encode()})
    (found,) = change(theirs=("0.1", '"学习率"')).left
    assert "cannot hold" in found.message


def test_a_clone_with_crlf_merges_and_sheds_what_is_not_edited(run, source, port, tmp_path):
    run({"a.py": TRAIN, "b.py": EINSUM})
    edit(port / "a.py", '"loss"', '"mine"')
    clone = make(tmp_path / "clone", {name: data.replace(b"\n", b"\r\n") for name, data in contents(port).items()})
    (source / "b.py").unlink()
    edit(source / "a.py", "0.1", "0.2")
    conversion = convert(source, clone)
    assert (conversion.merged, conversion.removed, codes(conversion)) == (["a.py"], ["b.py"], [])
    assert b"RATE = 0.2\r\n" in (clone / "a.py").read_bytes()


def test_an_edited_file_that_leaves_the_source_is_kept_and_named(change, run, source, port):
    edit(port / "a.py", "0.1", "0.5")
    (source / "a.py").unlink()
    assert codes(run({"b.py": EINSUM})) == [("a.py", "TM257")] and "0.5" in (port / "a.py").read_text()


@pytest.mark.parametrize("theirs", [("", ""), ('"loss"', '"theirs"'), ("0.1", "0.2")])
def test_edits_follow_a_file_that_the_source_renames(change, run, source, port, theirs):
    edit(port / "a.py", "0.1", "0.5")
    mine = (port / "a.py").read_text()
    (source / "a.py").unlink()
    conversion = run({"new/b.py": TRAIN.replace(*theirs)})
    if theirs[0] == "0.1":
        assert codes(conversion) == codes(run()) == [("a.py", "TM208")] and not (port / "new/b.py").exists()
        conversion = run(keep_mine=[Path("a.py")])
    assert conversion.merged == ["new/b.py"] and ("a.py", "TM257") in codes(conversion) and not conversion.left
    assert ((port / "new/b.py").read_text(), (port / "a.py").read_text()) == (mine.replace(*theirs), mine)
    assert codes(run()) == [("new/b.py", "TM250")]


def test_a_file_that_the_owner_has_deleted_is_written_again_and_named(change, port):
    (port / "a.py").unlink()
    assert change().restored == ["a.py"] and (port / "a.py").exists()


def test_lone_files_in_one_folder_keep_their_bases(source, port):
    make(source, {"a.py": TRAIN, "b.py": TRAIN + "# b\n"})
    for name in ("a", "b"):
        convert(source / f"{name}.py", port / f"{name}_ms.py")
        edit(port / f"{name}_ms.py", '"loss"', '"mine"')
    for name in ("a", "b"):
        edit(source / f"{name}.py", "0.1", "0.2")
        assert convert(source / f"{name}.py", port / f"{name}_ms.py").merged == [f"{name}_ms.py"]


def test_a_port_without_bases_gets_those_that_can_be_known(run, source, port):
    run({name: TRAIN + f"# {name}\n" for name in ("a.py", "b.py", "c.py")})
    (port / BASES_NAME).unlink()
    for name in ("a.py", "b.py"):
        edit(port / name, '"loss"', '"mine"')
    edit(source / "a.py", "0.1", "0.2")
    assert codes(run()) == [("a.py", "TM208"), ("b.py", "TM250")]
    edit(port / "c.py", '"loss"', '"mine"')
    edit(port / "a.py", "0.1", "0.2")
    assert not run(keep_mine=[Path("a.py")]).left
    for name in ("a.py", "b.py", "c.py"):
        edit(source / name, "= 8", "= 9")
    assert run().merged == ["a.py", "b.py", "c.py"]


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:60], lambda text: "[]", lambda text: text.replace(': "eA', ': "eAx'), lambda text: "\0\xff"],
)
def test_a_damaged_store_merges_nothing_and_can_be_restored(change, port, damage):
    sound = (port / BASES_NAME).read_text()
    make(port, {BASES_NAME: damage(sound)})
    assert codes(change(('"loss"', '"mine"'), ("0.1", "0.2"))) == [(BASES_NAME, "TM259"), ("a.py", "TM208")]
    make(port, {BASES_NAME: sound})
    assert change().merged == ["a.py"]


def test_a_store_of_a_newer_release_is_refused(change, port):
    make(port, {BASES_NAME: '{"version": 2}'})
    with pytest.raises(Torch2msError, match="newer"):
        change()


def test_a_store_of_version_1_is_read(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "data/formats/merge-bases-1.json", tmp_path / BASES_NAME)
    found = store.Store(tmp_path, force=False)
    notebook = '{"cells": [{"cell_type": "code", "id": "one", "source": ["x = 1"]}]}'
    for digest, name, text in (("a" * 64, "a.py", "x = 1\n\n# 模型\n"), ("b" * 64, "a.ipynb", notebook)):
        stored, base = found.get(digest), content.read(name, text.encode(), True).base
        assert stored.key == base.key
        assert [(c.kind, c.id, c.keys) for c in stored.cells] == [(c.kind, c.id, c.keys) for c in base.cells]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_run_that_is_ended_half_way_can_be_run_again(run, source, port, tmp_path, monkeypatch, is_killed):
    names = ("a.py", "a_plain.py", "b.py")
    run({name: f"{TRAIN}# {name}\n" for name in names})
    for name in names:
        edit(source / name, "0.1", "0.2")
    for name in ("a.py", "b.py"):
        edit(port / name, '"loss"', '"mine"')
    take = ports.Port._take

    def stop_at_b(self, step):
        if step.name == "b.py":
            shutil.copytree(port, tmp_path / "killed")
            raise KeyboardInterrupt
        take(self, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ports.Port, "_take", stop_at_b)
        run()
    for name in names:
        edit(source / name, "0.2", "0.3")
    conversion = convert(source, tmp_path / "killed" if is_killed else port)
    assert (conversion.merged, codes(conversion)) == (["a.py", "b.py"], [])


def test_diff_shows_what_would_change_in_a_port_and_writes_nothing(run, source, port, tmp_path, capfdbinary):
    run({"a.py": TRAIN, "b.py": TRAIN + "# b\n", "gone.txt": "old\n", "a.png": b"\0a"})
    edit(port / "a.py", '"loss"', '"mine"')
    edit(port / "b.py", "0.1", "0.5")
    (source / "gone.txt").unlink()
    make(source, {"a.py": TRAIN.replace("0.1", "0.2"), "b.py": TRAIN.replace("0.1", "0.2"), "新 a.txt": "new\n"})
    make(source, {"a.png": b"\0b"})
    before = contents(port)
    assert main(["convert", str(source), "-o", str(port), "--diff"]) == 1 and contents(port) == before
    patch, summary = capfdbinary.readouterr()
    changed = [line for line in patch.decode().split("\n") if line[:1] in ("+", "-") and line[1:3] not in ("++", "--")]
    assert changed == ["-RATE = 0.1", "+RATE = 0.2", "-old", "+new"] and b"'a.png' would be changed" in patch
    assert all(words in summary for words in (b"Nothing was written", b"Would merge", b"port | RATE = 0.5"))
    patched = shutil.copytree(port, tmp_path / "patched")
    subprocess.run(["git", "apply"], input=patch, cwd=patched, check=True)
    run()
    differing = {name for name, _ in contents(port).items() ^ contents(patched).items()}
    assert differing == {"a.png", BASES_NAME, ".torch2ms.json"}
    conversion = run(diff=True)
    assert (conversion.diff, conversion.is_written) == ("", False)
    assert "-RATE = 0.5" in run(diff=True, force=True).diff and "0.5" in (port / "b.py").read_text()


def test_diff_with_a_new_port_writes_it_and_shows_the_conversion(run, port):
    conversion = run({"a.py": TRAIN}, diff=True)
    assert conversion.is_written and "-import torch.nn as nn" in conversion.diff and (port / "a.py").exists()


def test_migrate_merges_and_reports_conflicts(change, source, port, capsys):
    edit(port / "a.py", "0.1", "0.5  # <b>")
    edit(source / "a.py", "0.1", "0.2")
    edit(source / "a.py", '"loss"', '"theirs"')
    assert main(["migrate", str(source), "-o", str(port)]) == 1
    assert "port | RATE = 0.5  # &lt;b&gt;" in (port / "torch2ms-report/report.html").read_text()
    assert main(["migrate", str(source), "-o", str(port), "--keep-mine", "a.py"]) == 0
    assert "Merged with your edits: a.py" in capsys.readouterr().out


def test_a_run_that_merges_nothing_imports_no_merging_library(source, port):
    make(source, {"a.py": TRAIN})
    code = "import sys, torch2ms.api as a; a.convert(*sys.argv[1:]); assert not {'pygit2', 'pyflakes'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code, source, port], check=True)
