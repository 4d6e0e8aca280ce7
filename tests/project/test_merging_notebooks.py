"""Notebooks merge by the sources of their cells, whatever Jupyter has done to the rest."""

import json

import nbformat
import pytest
from project.projects import codes, make

#: A cell is a letter here, and its edits are that letter with a digit.
CELLS = {
    "i": "import torch.nn as nn\n%matplotlib inline",
    "a": "rate = 0.1\nsteps = 3\nwidth = 8\ndepth = 2",
    "a1": "rate = 0.5\nsteps = 3\nwidth = 8\ndepth = 2",
    "a2": "rate = 0.1\nsteps = 3\nwidth = 8\ndepth = 4",
    "a3": "rate = 0.5\nsteps = 3\nwidth = 8\ndepth = 4",
    "a4": "rate = 0.2\nsteps = 3\nwidth = 8\ndepth = 2",
    "b": "seed = 1",
    "b1": "seed = 2",
    "b2": "seed = 3",
    "c": "act = nn.ReLU()",
    "d": "print('done')",
    "m": "# 标题",
    "m1": "# 新标题",
    "x": "mine = 1\nmore = 2",
    "x1": "mine = 1\nmore = 3",
    "y": "theirs = 1",
    "u": "print(seed)",
}


def notebook(names, ids, texts=CELLS, is_run=False):
    """`ids` is "none", "kept", or "fresh" for ids that each save gives anew."""
    cells = []
    for number, name in enumerate(names.split()):
        cell = {"cell_type": "markdown" if name[0] == "m" else "code", "metadata": {}}
        cell["source"] = texts[name].splitlines(keepends=True) if is_run else texts[name]
        if name[0] != "m":
            output = {"output_type": "stream", "name": "stdout", "text": [f"ran {name[0]}"]}
            cell |= {"execution_count": number + 1 if is_run else None, "outputs": [output] * is_run}
        cells.append(cell | {"none": {}, "kept": {"id": name[0]}, "fresh": {"id": f"{is_run}{number}"}}[ids])
    value = {"cells": cells, "metadata": {"run": is_run}, "nbformat": 4, "nbformat_minor": 4 if ids == "none" else 5}
    return json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False) + "\n" if is_run else json.dumps(value)


@pytest.fixture(params=["none", "kept", "fresh"])
def merge(request, run, port):
    """The owner runs and edits the port of "i m a b c d", and then the source changes."""
    run({"n.ipynb": notebook("i m a b c d", request.param)})
    converted = ["".join(cell["source"]) for cell in json.loads((port / "n.ipynb").read_bytes())["cells"]]
    texts = CELLS | dict(zip("imabcd", converted))

    def merge(mine, theirs, **options):
        make(port, {"n.ipynb": notebook(mine, request.param, texts, is_run=True)})
        before = (port / "n.ipynb").read_bytes()
        conversion = run({"n.ipynb": notebook(theirs, request.param)}, **options)
        if conversion.left or options.get("diff"):
            assert (port / "n.ipynb").read_bytes() == before
            return conversion, None
        value = json.loads((port / "n.ipynb").read_bytes())
        nbformat.validate(value)
        assert (port / "n.ipynb").read_text("utf-8") == json.dumps(value, indent=1, ensure_ascii=False) + "\n"
        names = [{text: name for name, text in texts.items()}["".join(cell["source"])] for cell in value["cells"]]
        outputs = [output["text"][0] for cell in value["cells"] for output in cell.get("outputs", ())]
        assert outputs == [f"ran {name[0]}" for name in names if name[0] in mine and name[0] != "m"]
        assert value["metadata"] == {"run": True} and not run().merged
        return conversion, " ".join(names)

    return merge


@pytest.mark.parametrize(
    "mine, theirs, merged",
    [
        ("i m a b c d", "i m1 a2 b1 c d", "i m1 a2 b1 c d"),
        ("i m a1 b c d", "i m a2 b c d", "i m a3 b c d"),
        ("i m x a1 b1 c d", "i m a2 b y c d", "i m x a3 b1 y c d"),
        ("i m a b c d x", "i m a b c d y", "i m a b c d y x"),
        ("i m a c d", "i a2 b c d", "i a2 c d"),
        ("i m b c a1 d", "i m a2 b1 c d", "i m b1 c a3 d"),
        ("i m a1 x b c d", "i m b c d a2", "i m b c d a3 x"),
        ("i m a b c d x", "i m a2 b c d x", "i m a2 b c d x"),
    ],
)
def test_cells_merge(merge, mine, theirs, merged):
    conversion, names = merge(mine, theirs)
    assert (names, conversion.merged) == (merged, ["n.ipynb"])


@pytest.mark.parametrize(
    "mine, theirs, cell, shown",
    [
        ("x i m a1 b c d", "i m a4 b c d", 4, ("rate = 0.5", "rate = 0.2")),
        ("i m a b1 c d", "i m a b2 c d", 4, ("seed = 2", "seed = 3")),
        ("i m a b1 c d", "i m a c d", 4, ("seed = 2", "")),
        ("i m a c d", "i m a b2 c d", 4, ("", "seed = 3")),
        ("i m a b c d x", "i m a b c d x1", 7, ("more = 2", "more = 3")),
    ],
)
def test_a_conflict_names_the_ports_cell_and_keep_mine_ends_it(merge, port, mine, theirs, cell, shown):
    (found,) = merge(mine, theirs)[0].left
    assert (found.path, "".join(found.port_lines), "".join(found.new_lines)) == (f"n.ipynb:cell {cell}", *shown)
    assert merge(mine, theirs, keep_mine=[port / "n.ipynb"])[1] == mine


@pytest.mark.parametrize(
    "mine, theirs, code",
    [
        ("i m a x b1 c d", "i m a b2 y c d", "TM208"),
        ("i m b a c d", "i m a c b d", "TM208"),
        ("i m a b c d u", "i m a c d", "TM211"),
    ],
)
def test_changes_that_do_not_fit_together_are_not_merged(merge, mine, theirs, code):
    assert {found.code for found in merge(mine, theirs)[0].left} == {code}


def test_diff_shows_the_cells_that_would_change(merge):
    diff = merge("i m x a1 b c d", "i m a2 b c d", diff=True)[0].diff
    changed = [line for line in diff.split("\n") if line.startswith(("+", "-"))]
    assert changed == ["--- a/n.ipynb:cell 4\t", "+++ b/n.ipynb:cell 4\t", "-depth = 2", "+depth = 4"]


def test_a_notebook_that_the_owner_has_damaged_is_kept(run, port):
    run({"n.ipynb": notebook("i a c", "none")})
    make(port, {"n.ipynb": '{"cells": [{'})
    conversion = run({"n.ipynb": notebook("i a1 c", "none")})
    assert codes(conversion) == [("n.ipynb", "TM208")] and "damaged" in conversion.left[0].message
