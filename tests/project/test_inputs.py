"""Files as people have them."""

import os
import re
import sys
from pathlib import Path

import pytest
from project.projects import MODEL, codes, contents, make

from torch2ms.convert.job import convert
from torch2ms.diagnostics import Torch2msError
from torch2ms.project import documents, walk


@pytest.mark.parametrize(
    "encoding, line_end, head",
    [
        ("utf-8-sig", "\n", ""),
        ("utf-8", "\r\n", ""),
        ("utf-8", "\r", ""),
        ("utf-16", "\r\n", ""),
        ("gbk", "\r\n", "#!/usr/bin/env python\n# -*- coding: gbk -*-\n"),
        ("gbk", "\n", ""),
        ("utf-8", "\n", "# coding: utf-8-unix\n"),
        ("utf-8-sig", "\n", "# -*- coding: UTF-8-dos -*-\n"),
        ("gbk", "\n", "# 作者\n# coding=gbk\n"),
    ],
)
def test_a_file_converts_like_the_clean_one_and_keeps_its_form(run, port, encoding, line_end, head):
    conversion = run({"clean.py": MODEL, "saved.py": (head + MODEL).replace("\n", line_end).encode(encoding)})
    clean = (port / "clean.py").read_text(encoding="utf-8")
    assert "\tdef construct(self, 输入):  # 前向传播\n" in clean
    assert (port / "saved.py").read_bytes() == (head + clean).replace("\n", line_end).encode(encoding)
    assert codes(conversion) == ([("saved.py", "TM252")] if encoding in ("gbk", "utf-16") and not head else [])


@pytest.mark.parametrize("head", [b"# coding: utf-8\n", b"# \xd7\xf7\n# coding: utf-8\n", b"\xef\xbb\xbf"])
def test_a_comment_in_another_encoding_stays_byte_for_byte(run, port, head):
    code, comment = MODEL + "act = nn.Module(), '模', nn.Module()", "  # 模型 誠\n".encode("gbk")
    assert codes(run({"clean.py": code, "mixed.py": head + code.encode() + comment})) == []
    assert (port / "mixed.py").read_bytes() == head + (port / "clean.py").read_bytes() + comment


@pytest.mark.parametrize("encoding, text", [("gbk", "誠"), ("latin-1", "é ")])
def test_a_file_that_declares_nothing_is_read_as_what_it_is(run, port, encoding, text):
    line = f"torch.no_such_thing('{text}')"
    conversion = run({"a.py": f"import torch\n{line}\n".encode(encoding), "__init__.py": b"\xff\xfe", "b.py": ""})
    assert [found.source_line for found in conversion.left] == [line]
    assert f"'{text}'".encode(encoding) in (port / "a.py").read_bytes()


@pytest.mark.parametrize(
    "line, cause, known_from",
    [
        ("y = x.cuda(async=True)", "non_blocking", None),
        ("def f(x, async = False): pass", "keyword since Python 3.7", None),
        ("raise ValueError, 'no'", "Python 2", None),
        ("x = 10L", "Python 2", None),
        ("x = = 1", "not valid Python 3.", None),
        ("type Pair = tuple[int, int]", "needs Python 3.12", (3, 12)),
        ("def first[T](items: list[T]): pass", "needs Python 3.12", (3, 12)),
        ('print(f"{row["name"]} {x}")', "needs Python 3.12", (3, 12)),
        ("print(f'{\"\\n\".join(rows)}')", "needs Python 3.12", (3, 12)),
        ('page = t"{x}"', "needs Python 3.14", (3, 14)),
    ],
)
def test_a_syntax_error_has_its_line_and_its_cause(run, source, line, cause, known_from):
    if known_from and sys.version_info >= known_from:
        pytest.skip("this Python knows the syntax")
    (found,) = run({"a.py": f"import torch\n\n{line}\n", "b.py": MODEL}).left
    assert (found.code, found.line, found.source_line) == ("TM201", 3, line) and cause in found.message
    with pytest.raises(Torch2msError, match=re.escape(line)):
        convert(source / "a.py", None)


def test_untouched_lines_keep_their_own_ends(run, port):
    run({"a.py": "# one\r\n# two\n# three\r\n" + MODEL + "# last"})
    text = (port / "a.py").read_bytes()
    assert text.startswith(b"# one\r\n# two\n# three\r\nfrom mindspore import nn\n") and text.endswith(b"\n# last")


@pytest.mark.parametrize(
    "content, code, words",
    [
        ('import torch\nprint "x"\n', "TM201", "Python 2"),
        ("x = " + "[" * 300 + "]" * 300, "TM202", "nested"),
        ("import torch\nx = " + "1 + " * 100_000 + "1", "TM202", "nested"),
        (b"# coding: nonsense\n", "TM203", "encoding"),
        (b"\0\1\2", "TM203", "not text"),
    ],
    ids=["python 2", "brackets", "long sum", "unknown coding", "binary"],
)
def test_a_bad_file_is_named_and_copied_and_the_rest_convert(run, source, port, content, code, words):
    conversion = run({"bad.py": content, "good.py": MODEL})
    assert codes(conversion) == [("bad.py", code)] and words in conversion.left[0].message
    assert list(conversion.changed) == ["good.py"]
    assert (port / "bad.py").read_bytes() == (source / "bad.py").read_bytes()
    with pytest.raises(Torch2msError, match=code):
        convert(source / "bad.py", port.parent / "lone")
    assert not (port.parent / "lone").exists()


def test_an_unreadable_file_is_named(run, source, port, monkeypatch):
    """Permissions do not bind root, as whom tests often run, so the refusal is staged."""
    make(source, {"a.py": MODEL, "b.py": MODEL, "c.txt": ""})
    plain_open = Path.open

    def guarded_open(path, *arguments, **options):
        if path.name in ("b.py", "c.txt"):
            raise PermissionError(13, "Permission denied")
        return plain_open(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", guarded_open)
    assert codes(run()) == [("b.py", "TM203"), ("c.txt", "TM203")]
    assert (port / "a.py").exists() and not (port / "b.py").exists()


def test_a_file_past_the_size_limit_is_not_read(run, monkeypatch):
    monkeypatch.setattr(documents, "MAX_SCRIPT_BYTES", 200)
    assert codes(run({"a.py": MODEL, "b.py": MODEL * 3})) == [("b.py", "TM202")]


def test_what_is_copied_and_what_is_skipped(run, source, port):
    kept = {"a.py": MODEL, "env/settings.txt": "x", "bin/train": "#!/usr/bin/env python3\n" + MODEL, ".gitignore": ""}
    skipped = {".git/HEAD": "", "x/pyvenv.cfg": "", "x/a.py": MODEL, "y/conda-meta/h": "", "z/__pycache__/a.pyc": ""}
    make(source, kept | skipped)
    (source / "bin/train").chmod(0o555)
    (source / "checkpoints").mkdir()
    before = contents(source)
    assert list(run().changed) == ["a.py", "bin/train"]
    assert set(contents(port)) == {*kept, "requirements.txt", ".torch2ms.json", ".torch2ms.base.json"}
    assert (port / "checkpoints").is_dir() and (port / "bin/train").stat().st_mode & 0o777 == 0o755
    assert not (port / "env/settings.txt").samefile(source / "env/settings.txt")
    assert contents(source) == before


def test_links_and_special_files(run, source, port, tmp_path):
    make(tmp_path, {"elsewhere/b.py": MODEL})
    make(source, {"inner/a.py": MODEL})
    links = {"b.py": "../elsewhere/b.py", "outer": "../elsewhere", "inner/up": source, "broken": "none", "loop": "loop"}
    for name, target in links.items():
        (source / name).symlink_to(target)
    os.mkfifo(source / "pipe.py")
    assert codes(run()) == [("broken", "TM251"), ("loop", "TM251"), ("outer", "TM207"), ("pipe.py", "TM251")]
    assert not (port / "b.py").is_symlink() and (port / "inner/up").resolve() == port
    assert (tmp_path / "elsewhere/b.py").read_text(encoding="utf-8") == MODEL
    assert not run(data=[source / "outer"]).left and (port / "outer").resolve() == tmp_path / "elsewhere"


def test_too_much_to_copy_asks_for_data(run, source, port):
    make(source, {"a.py": MODEL, "my data/big": ""})
    os.truncate(source / "my data/big", walk.MAX_BYTES)
    with pytest.raises(Torch2msError, match="--data 'my data'"):
        run()
    assert not port.exists()
    assert run(data=[source / "my data"]).linked == ["my data"]
    assert (port / "my data").is_symlink() and run().linked == ["my data"]


def test_a_lfs_pointer_is_noted(run):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
    assert codes(run({"a.py": MODEL, "net.pth": pointer})) == [("net.pth", "TM253")]


def test_no_code_is_run(run, tmp_path):
    run({"setup.py": f"import torch\nopen({str(tmp_path / 'ran')!r}, 'w')\n"})
    assert not (tmp_path / "ran").exists()
