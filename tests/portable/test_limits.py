"""Which lines are told of a limit of Ascend."""

import pytest

from torch2ms import api, quirks
from torch2ms.cli import main
from torch2ms.rewrite import Source, convert_sources

_HEAD = """import sys, torch
import torch.nn.functional as F
from torch import nn
words, x, n = nn.Embedding(3, 4), torch.ones(2, 4, 4), int(sys.argv[1])
"""
#: For each limit: lines that can meet it, and lines that cannot.
CASES = {
    "gru-hidden-size": (["nn.GRU(4, 20)", "nn.GRU(4, n)"], ["nn.GRU(4, 32)", "nn.GRU(4, 20, dtype=x.dtype)"]),
    "recurrent-layers-in-float16": (
        ["nn.LSTM(4, 16)", "nn.GRU(4, 16)"],
        ["nn.LSTM(4, 8, proj_size=2)", "nn.RNN(4, 8)"],
    ),
    "grouped-convolution": (
        ["nn.Conv2d(4, 8, 3, groups=2)", "nn.Conv1d(n, 2 * n, 3, groups=n)", "F.conv2d(x, x, groups=n)"],
        ["nn.Conv2d(4, 8, 3)", "nn.Conv2d(n, n, 3, groups=n)", "F.conv2d(x, x, groups=1)"],
    ),
    "grouped-transposed-convolution": (["nn.ConvTranspose1d(4, 4, 3, groups=4)"], ["nn.ConvTranspose1d(4, 4, 3)"]),
    "3d-convolution-in-float16": (
        ["nn.Conv3d(1, 2, 3)", "F.conv_transpose3d(x, x)", "kind = nn.ConvTranspose3d"],
        ["nn.Conv3d(1, 2, 3, dtype=torch.float16)", "isinstance(words, nn.Conv3d)"],
    ),
    "3d-convolution-options": (["F.conv3d(x, x, dilation=2)"], ["F.conv3d(x, x, stride=2)"]),
    "sort-axis": (
        ["x.sort(0)", "torch.argsort(x, dim=n)", "x.median(1)", "x.msort()"],
        ["x.sort()", "x.argsort(dim=-1)", "x.median()", "sys.argv.sort()"],
    ),
    "circular-padding": (
        ["F.pad(x, (1, 1), 'circular')", "nn.CircularPad2d(1)", "nn.Conv2d(1, 1, 3, padding_mode=sys.argv[2])"],
        ["F.pad(x, (1, 1))", "nn.Conv2d(1, 1, 3, padding_mode='reflect')"],
    ),
    "negative-padding": (["F.pad(x, (1, -1), 'replicate')"], ["F.pad(x, (1, -1))", "F.pad(x, (1, 1), 'reflect')"]),
    "scatter-dtypes": (
        ["x.long().scatter(1, x.long(), 1)", "torch.zeros(4, dtype=torch.bool).scatter_(0, x.long(), True)"],
        ["x.scatter(1, x.long(), 1.0)"],
    ),
    "seeds": (["nn.Dropout(0.1)", "torch.randn(2)", "x.multinomial(1)"], ["torch.manual_seed(0)", "nn.Dropout(0)"]),
    "float64-products": (["x.double() @ x.double()", "words.double()"], ["x @ x", "nn.Linear(2, 2)"]),
    "no-lgamma": (["x.lgamma()", "torch.distributions.Beta(x, x)"], ["x.log()"]),
    "no-inverse": (["torch.linalg.inv(x)"], []),
    "no-replication-layers": (["nn.ReplicationPad2d(1)"], ["F.pad(x, (1, 1), 'replicate')"]),
}


def lines_told(name, lines):
    (converted,) = convert_sources([Source("main.py", _HEAD + "\n".join(lines) + "\n")])
    assert [found for found in converted.diagnostics if not found.is_note] == []
    told = converted.differences.get(f"{name}-on-ascend", [])
    assert all(found.code == "TM161" and found.is_note for found in told)
    return [found.source_line for found in told]


@pytest.mark.parametrize("name", CASES)
def test_lines_that_can_meet_a_limit(name):
    assert quirks.by_name()[f"{name}-on-ascend"].is_limit
    can, cannot = CASES[name]
    assert lines_told(name, can + cannot) == can


def test_what_the_program_never_mentions_is_not_met():
    assert lines_told("seeds", ["nn.Dropout(0.1)"]) == []
    assert lines_told("circular-padding", ["F.pad(x, (1, 1), sys.argv[2])"]) == []
    assert lines_told("grouped-convolution", ["kind = nn.Conv2d"]) == []
    assert lines_told("grouped-convolution", ["kind = nn.Conv2d", "kind(4, 8, 1, groups=2)"]) == ["kind = nn.Conv2d"]


def test_the_notes_list_a_loud_limit_and_nothing_is_left_to_do(tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/main.py").write_text(_HEAD + "nn.Conv2d(4, 8, 3, groups=2)\n")
    assert main(["convert", str(tmp_path / "source"), "-o", str(tmp_path / "port")]) == 0
    section = (tmp_path / "port/PORT_NOTES.md").read_text().partition("## Limits on Ascend")[2]
    assert "`grouped-convolution-on-ascend`" in section and "main.py: 5" in section


def test_explain_does_not_claim_a_run():
    text = api.explain("sort-axis-on-ascend")
    assert "not run on Ascend" in text and "Measured" not in text
