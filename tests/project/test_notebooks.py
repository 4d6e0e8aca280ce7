import json

import nbformat
import pytest
from hypothesis import given, settings, strategies
from nbformat import v4
from project.projects import codes, make

from torch2ms.convert.job import convert
from torch2ms.diagnostics import Torch2msError
from torch2ms.project.magics import mask


def notebook(*sources):
    cells = [v4.new_markdown_cell("用 torch.zeros(3)"), *map(v4.new_code_cell, sources)]
    cells[-1].outputs = [v4.new_output("stream", text='"source": [1e-05]\n')]
    return nbformat.writes(v4.new_notebook(cells=cells)) + "\n"


def code_of(path):
    return [cell.source for cell in nbformat.read(path, as_version=4).cells[1:]]


def test_cells_convert_together_and_magics_stay(run, port):
    cells = [
        ("%matplotlib inline\n!ls \\\n  -l", None),
        ("import torch.nn as nn", "from mindspore import nn"),
        ("", None),
        ("%%time\nact = nn.Module()\n", "%%time\nact = nn.Cell()\n"),
        (
            "for i in range(2):\n    !echo {i}\n    %time nn.Module()",
            "for i in range(2):\n    !echo {i}\n    %time nn.Cell()",
        ),
        ("files = !ls\nnn.Module?\nx = (5\n  % 2), nn.Module", "files = !ls\nnn.Module?\nx = (5\n  % 2), nn.Cell"),
        ("%%bash\necho nn.Module(", None),
        ("pip install tqdm", None),
    ]
    assert codes(run({"a.ipynb": notebook(*(old for old, _ in cells))})) == []
    assert code_of(port / "a.ipynb") == [old if new is None else new for old, new in cells]


@pytest.mark.parametrize("magic", ["%%timeit", "\n%%timeit -n 10 -r3 -o", "%%prun -s cumtime -q"])
def test_the_statement_on_a_cell_magics_line_converts(run, port, magic):
    conversion = run({"a.ipynb": notebook("from torch import nn", f"{magic} y = nn.Module()\nz = y, nn.Module()")})
    assert codes(conversion) == [] and code_of(port / "a.ipynb")[1] == f"{magic} y = nn.Cell()\nz = y, nn.Cell()"


def test_a_cell_magics_line_stays_one_line_at_the_top(run, port):
    long = ", ".join(["nn.Module()"] * 12)
    run({"a.ipynb": notebook(f"%%timeit from torch import nn; y = [{long}]\nnn.Module()")})
    header, body = code_of(port / "a.ipynb")[0].split("\n")
    namespace = {}
    exec(header.removeprefix("%%timeit "), namespace)
    assert len(namespace["y"]) == 12 and body == "nn.Cell()"


@pytest.mark.parametrize(
    "cell",
    ["%memit F.relu(x)", "t = %timeit -o F.relu(x)", "%%memit\nF.relu(x)", "!echo {F.relu}", "%%time F.relu(\n1"],
)
def test_a_magic_that_needs_a_dropped_import_is_reported(run, cell):
    conversion = run({"a.ipynb": notebook("import torch.nn.functional as F", cell, "!ls F.txt")})
    assert codes(conversion) == [("a.ipynb:cell 3", "TM209")]


@pytest.mark.parametrize(
    "metadata, code, is_python",
    [
        ({"language_info": {"name": "plaintext"}}, "print 1", True),
        ({"language_info": {"name": "R"}, "kernelspec": {"name": "python3", "display_name": ""}}, "print 1", True),
        ({"language_info": {"name": "julia"}}, "import torch\nprint 1", True),
        ({"language_info": {"name": "R"}}, "x <- c(1) %*% 2", False),
    ],
)
def test_a_notebook_is_python_unless_all_says_otherwise(run, metadata, code, is_python):
    text = json.dumps({**json.loads(notebook(code)), "metadata": metadata})
    assert codes(run({"a.ipynb": text})) == [("a.ipynb:cell 2", "TM201")] * is_python


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: json.dumps(json.loads(text)),
        lambda text: "\ufeff" + json.dumps(json.loads(text), indent=2, ensure_ascii=False),
    ],
)
def test_the_layout_of_the_json_is_kept(run, port, saved):
    text = notebook("import torch.nn as nn", "# 模型\nnet = nn.Module()")
    run({"a.ipynb": saved(text)})
    wanted = text.replace("import torch.nn as nn", "from mindspore import nn").replace("nn.Module", "nn.Cell")
    assert (port / "a.ipynb").read_bytes() == saved(wanted).encode()


def test_diagnostics_name_the_cell_and_a_bad_cell_stops_no_other(run, port):
    cells = ("!pip install -q torch", "import torch", "print 'x'", "%%time\nx = 1\ntorch.no_such_thing(x)")
    conversion = run({"a.ipynb": notebook(*cells, "%%writefile b.py\nimport torch", "!torchrun b.py")})
    assert [(found.path, found.line, found.code) for found in conversion.left] == [
        ("a.ipynb:cell 2", 1, "TM206"),
        ("a.ipynb:cell 4", 1, "TM201"),
        ("a.ipynb:cell 5", 3, "TM101"),
        ("a.ipynb:cell 6", 2, "TM209"),
        ("a.ipynb:cell 7", 1, "TM205"),
    ]
    assert code_of(port / "a.ipynb")[2] == "print 'x'" and "torch2ms-" not in (port / "a.ipynb").read_text("utf-8")


def test_a_notebook_in_a_subfolder_finds_support(run, port):
    run({"notebooks/a.ipynb": notebook("import torch\ntorch.load(path)")})
    assert (port / "notebooks/ms_support.py").exists()


@pytest.mark.parametrize(
    "text", ['{"cells": [', "[]", '{"worksheets": []}', '{"cells": [1]}', "[" * 100_000, ""], ids=range(6)
)
def test_a_damaged_notebook_is_refused(source, port, text):
    with pytest.raises(Torch2msError, match="a.ipynb.*TM20[23]"):
        convert(make(source, {"a.ipynb": text}) / "a.ipynb", port)


@pytest.mark.parametrize(
    "cell",
    [
        "!a\n",
        's = """\n!a\n"""\n!b',
        "\n%%time\n%cd a\n\n",
        "a = %b c\nif a:\n\t?a",
        "%timeit -n 3 f()",
        "%%timeit a = 1\na",
    ],
)
def test_masking_can_be_undone(cell):
    masked = mask(cell)
    assert masked.problem is None and masked.restore(masked.text) == cell
    assert masked.text.count("\n") == cell.count("\n")


_LINES = [
    "x = 1",
    "!ls a",
    "%cd b",
    "if x:",
    "    %time f(x)",
    "    !a \\",
    "y = (",
    "% 2)",
    '"""',
    "",
    "# ?",
    "z = !b",
    "f?",
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(strategies.lists(strategies.sampled_from(_LINES), max_size=6))
def test_any_cell_is_refused_or_comes_back_whole(lines):
    cell = "\n".join(["start = 0", *lines])
    masked = mask(cell)
    assert masked.problem or (masked.restore(masked.text), masked.text.count("\n")) == (cell, len(lines))
