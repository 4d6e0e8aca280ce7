"""Nothing is lost: not the source, and not a person's edits to the port."""

import json
import shutil
from pathlib import Path

import pytest
from project.projects import EINSUM, LOAD, MODEL, codes, contents, make

from torch2ms.convert import manifest
from torch2ms.convert.job import convert
from torch2ms.diagnostics import Torch2msError
from torch2ms.project import atomic

RECORDS = [".torch2ms.base.json", ".torch2ms.json"]


@pytest.mark.parametrize("output", [".", "port", "..", "../link", "a.py"])
def test_writing_onto_the_source_is_refused(source, output):
    before = contents(make(source, {"a.py": MODEL}))
    (source.parent / "link").symlink_to(source)
    with pytest.raises(Torch2msError):
        convert(source, source / output, force=True)
    assert contents(source) == before


@pytest.mark.parametrize("output", [".", "a.py", "../link/a.py"])
def test_writing_onto_a_lone_file_is_refused(source, output):
    make(source, {"a.py": MODEL})
    (source.parent / "link").symlink_to(source)
    with pytest.raises(Torch2msError, match="the source"):
        convert(source / "a.py", source / output, force=True)


def test_nothing_is_written_through_a_link(run, source, port):
    before = contents(make(source, {"models/a.py": MODEL, "b.py": MODEL}))
    run(data=[Path("models")])
    run(force=True)
    assert not (port / "models").is_symlink() and b"construct" in (port / "models/a.py").read_bytes()
    shutil.rmtree(port / "models")
    (port / "models").symlink_to(source / "models")
    with pytest.raises(Torch2msError, match="is a link"):
        run(force=True)
    assert contents(source) == before


def test_a_copied_folder_becomes_a_link_unless_the_port_has_written_there(run, port):
    run({"a.py": MODEL, "data/x/1.txt": "1", "runs/log.txt": ""})
    make(port, {"runs/best.ckpt": "weights"})
    assert run(data=[Path("data")]).linked == ["data"] and (port / "data").is_symlink()
    with pytest.raises(Torch2msError, match="cannot become a link"):
        run(data=[Path("runs")], force=True)
    assert (port / "runs/best.ckpt").exists()


def test_a_second_run_changes_nothing(run, port):
    run({"a.py": EINSUM, "tools/b.py": MODEL})
    before = contents(port)
    assert codes(run()) == [] and contents(port) == before


def test_edits_are_kept_with_their_support_until_forced(run, port):
    run({"a.py": EINSUM, "b.py": MODEL, "c.py": MODEL})
    make(port, {"a.py": "# mine", "b.py": "# mine too", "report.html": ""})
    conversion = run({"a.py": LOAD, "c.py": MODEL + "# new\n"})
    assert codes(conversion) == [("a.py", "TM208"), ("b.py", "TM250")]
    assert (port / "a.py").read_text() == "# mine" and (port / "c.py").read_bytes().endswith(b"# new\n")
    assert "einsum" in (port / "ms_support/__init__.py").read_text()
    assert codes(run(force=True)) == [] and "load" in (port / "a.py").read_text()
    assert "einsum" not in (port / "ms_support/__init__.py").read_text() and (port / "report.html").exists()


def test_a_line_that_was_mended_in_the_port_is_no_longer_left(run, port):
    assert run({"a.py": "import torch\ntorch.no_such_thing(1)\n"}).left
    assert "a.py:2:1: TM101" in (port / "PORT_NOTES.md").read_text()
    make(port, {"a.py": "pass\n"})
    assert not run().left and not (port / "PORT_NOTES.md").exists()


def test_leftovers_go_unless_edited(run, source, port):
    run({"a.py": MODEL, "old/b.py": EINSUM, "c.py": MODEL})
    make(port, {"c.py": "# mine"})
    shutil.rmtree(source / "old")
    (source / "c.py").unlink()
    run()
    assert sorted(path.name for path in port.iterdir()) == [*RECORDS, "a.py", "c.py", "requirements.txt"]


@pytest.mark.parametrize(
    "given, output, lost",
    [
        (".", ".", ""),
        (".", ".", ".torch2ms.json"),
        ("tools", "tools", ""),
        ("a.py", "a.py", ""),
        ("a.py", "../new", ""),
    ],
)
def test_a_port_given_as_the_source_is_refused(run, source, port, given, output, lost):
    run({"a.py": EINSUM, "tools/b.py": MODEL, "old.py": "import torch\nprint 1\n"})
    if lost:
        (port / lost).unlink()
    before = contents(source.parent)
    for force in (False, True):
        with pytest.raises(Torch2msError, match="is a MindSpore port.*swapped") as refusal:
            convert(port / given, source / output, force=force)
        assert "--force" not in str(refusal.value)
    assert contents(source.parent) == before


def test_a_source_is_no_port_for_holding_one_files_port(run, source):
    make(source, {"a.py": MODEL})
    convert(source / "a.py", source / "a_ms.py")
    assert "a.py" in run().changed


@pytest.mark.parametrize("name", ["runs/best.pth", "epoch.3"])
def test_force_keeps_a_retrained_checkpoint_and_names_what_it_replaces(run, port, name):
    run({"a.py": MODEL, "b.py": MODEL, "a.yaml": "rate: 1", name: b"\0first"})
    make(port, {"a.py": "# mine", "a.yaml": "rate: 2", name: b"\0retrained"})
    conversion = run({"b.py": MODEL + "# new\n"}, force=True)
    assert (codes(conversion), conversion.replaced) == ([(name, "TM255")], ["a.py", "a.yaml"])
    make(port, {manifest.MANIFEST_NAME: "{"})
    assert not run({name: b"\0second"}, force=True).left and not run().left
    assert (port / name).read_bytes() == b"\0retrained"


def test_a_checkpoint_that_the_source_has_changed_is_named_when_replaced(run, port):
    run({"a.py": MODEL, "best.pth": "first"})
    assert run({"best.pth": "second"}).replaced == ["best.pth"] and (port / "best.pth").read_text() == "second"


@pytest.mark.parametrize("force", [False, True])
def test_data_that_left_the_source_is_kept_and_what_goes_is_named(run, source, port, force):
    images = {f"old/{number}.png": b"\0" for number in range(30)}
    run({"a.py": MODEL, "old/b.py": EINSUM, "best.pth": "weights", **images})
    shutil.rmtree(source / "old")
    (source / "best.pth").unlink()
    conversion = run(force=force)
    assert (codes(conversion), conversion.removed) == ([("best.pth", "TM255"), ("old/0.png", "TM255")], ["old/b.py"])
    assert {"best.pth", *images} <= contents(port).keys() and not (port / "old/b.py").exists()


def test_a_linked_folder_does_not_take_a_last_copy_with_it(run, source, port):
    run({"a.py": MODEL, "runs/best.pth": "weights", "runs/notes.txt": ""})
    (source / "runs/best.pth").unlink()
    with pytest.raises(Torch2msError, match="cannot become a link"):
        run(data=[Path("runs")], force=True)
    assert (port / "runs/best.pth").exists()


def test_foreign_files_stop_the_run_before_it_writes(run, port):
    make(port, {"b.py": "# not a port"})
    with pytest.raises(Torch2msError, match="b.py.*--force"):
        run({"a.py": MODEL, "b.py": MODEL})
    assert contents(port) == {"b.py": b"# not a port"}


def test_a_manifest_of_version_1_is_read(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "data/formats/port-manifest-1.json", tmp_path / manifest.MANIFEST_NAME)
    found = manifest.load(tmp_path)
    assert found.files["train.py"].support == ["einsum"] and found.links == {"data": "/datasets/mnist"}


@pytest.mark.parametrize(
    "text",
    ["{", '{"version": 2}', json.dumps({"version": 1, "links": {}, "files": {"../x": {"sha256": ""}}})],
)
def test_a_manifest_of_no_use_is_refused_unless_forced(run, port, text):
    make(port, {manifest.MANIFEST_NAME: text})
    with pytest.raises(Torch2msError, match="--force"):
        run({"a.py": MODEL})
    assert run(force=True).changed


def test_a_failed_write_leaves_the_old_file(tmp_path):
    make(tmp_path, {"a.txt": "old"})
    with pytest.raises(KeyboardInterrupt), atomic.replacing(tmp_path / "a.txt") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a.txt": b"old"}
    with pytest.raises(Torch2msError, match="cannot write"):
        atomic.write_text(tmp_path / "a.txt/b.txt", "")
