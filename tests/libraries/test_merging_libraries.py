"""An edit to a converted library outlives a new release of that library."""

from functools import partial

from project.projects import make

from torch2ms import api

LAYERS = "import torch.nn as nn\n\nWIDTH = 8\n\n\ndef build():\n    return nn.Linear(WIDTH, 2)\n\n\nDEPTH = 1\n"


def test_an_edited_file_of_a_library_merges(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    make(tmp_path, {"site/parts/__init__.py": LAYERS, "source/a.py": "import parts\n\nnet = parts.build()\n"})
    convert = partial(api.convert, tmp_path / "source", tmp_path / "port", libraries=[str(tmp_path / "site/parts")])
    convert()
    copy = tmp_path / "port/ms_libraries/parts/__init__.py"
    mine = copy.read_text().replace("WIDTH = 8", "WIDTH = 16")
    copy.write_text(mine)
    make(tmp_path, {"site/parts/__init__.py": LAYERS.replace("DEPTH = 1", "DEPTH = 22")})
    assert convert().merged == ["ms_libraries/parts/__init__.py"]
    assert copy.read_text() == mine.replace("DEPTH = 1", "DEPTH = 22")
