"""`--model`, `--stress`, `--graph` and the mapping file."""

import json

import pytest

from torch2ms.diagnostics import Torch2msError
from torch2ms.verify import job

ORIGINAL = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.embed = nn.Embedding(20, width)
        self.both = nn.Linear(width, 2 * width)
        self.drop = nn.Dropout(0.5)

    def forward(self, tokens, extra, mask):
        value, gate = self.both(self.embed(tokens) + extra).chunk(2, -1)
        x = self.drop(value * gate.sigmoid()).masked_fill(mask.unsqueeze(-1), 0.0)
        return x.sum(1), x.argmax(-1)
"""
PORT = """
import mindspore as ms
from mindspore import nn, ops

class Net(nn.Cell):
    def __init__(self, width):
        super().__init__()
        self.embed = nn.Embedding(20, width)
        self.both = nn.Dense(width, 2 * width)
        self.drop = nn.Dropout(p=0.5)

    def construct(self, tokens, extra, mask):
        value, gate = self.both(self.embed(tokens) + extra).chunk(2, -1)
        x = self.drop(value * gate.sigmoid()).masked_fill(mask.unsqueeze(-1), 0.0)
        return x.sum(1), x.argmax(-1)
"""
SPLIT = [
    ("self.both = nn.Dense(width, 2 * width)", "self.a, self.b = nn.Dense(width, width), nn.Dense(width, width)"),
    ("self.both(self.embed(tokens) + extra).chunk(2, -1)", "self.a(x := self.embed(tokens) + extra), self.b(x)"),
]


@pytest.fixture(scope="module")
def recording(tmp_path_factory, record_forked):
    folder = tmp_path_factory.mktemp("model")
    (folder / "net.py").write_text(ORIGINAL)
    inputs = ["3x5:int64:20", "3x5x6", "3x5:bool"]
    return record_forked(folder, folder / "run", model="net.py:Net(6)", inputs=inputs, stress=True).path


@pytest.fixture
def check(forked, recording, tmp_path):
    def run(*changes, **options):
        text = PORT
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "net.py").write_text(text)
        return job.verify(recording, tmp_path, **options)

    return run


def test_a_model_with_inputs_of_several_dtypes_is_equal_eager_and_compiled(check):
    result = check(graph=True)
    assert result.verdict == "equal", (result.first, result.failure)
    assert result.compared["results"] == 2 * 7
    assert result.compared["gradients"] == 2 * 4
    assert result.compared["compiled"] == 2


@pytest.mark.parametrize(
    ("old", "new", "stage", "name", "phase"),
    [
        ("p=0.5", "p=0.4", "forward", "drop", "training"),
        ("+ extra)", "+ ops.stop_gradient(extra))", "gradient", "input 2", "evaluation"),
        ("x.sum(1),", "x.sum(1, keepdims=True),", "forward", "Net", "evaluation"),
        ("+ extra)", "+ extra.clamp(-50, 50))", "forward", "Net", "large values"),
        ("x.sum(1),", "x.sum(1).squeeze(),", "forward", "Net", "a batch of one"),
        ("+ extra)", "+ extra * extra / extra)", "forward", "Net", "zeros"),
    ],
)
def test_a_fault_shows_in_the_case_that_has_it(check, old, new, stage, name, phase):
    result = check((old, new))
    assert result.verdict == "differs", result.failure
    assert (result.first.stage, result.first.name, result.first.phase) == (stage, name, phase)


def test_code_that_only_runs_eagerly_is_found_with_graph(check):
    change = (
        "return x.sum(1)",
        "x = x * 2 if ms.graph.api.os.environ['MS_JIT'] == '1' else x\n        return x.sum(1)",
    )
    result = check(change, graph=True)
    assert result.verdict == "differs" and "compile" in result.first.message


def test_a_mapping_pairs_a_weight_with_its_parts(check, tmp_path):
    unmapped = check(*SPLIT)
    assert (unmapped.first.stage, unmapped.first.name) == ("structure", "both.weight")
    assert "--map" in " ".join(unmapped.first.causes)
    (tmp_path / "map.json").write_text(json.dumps({"version": 1, "pairs": {"both": ["a", "b"]}}))
    mapped = check(*SPLIT, mapping=tmp_path / "map.json")
    assert mapped.verdict == "equal", (mapped.first, mapped.failure)


def test_a_mapping_with_an_unknown_name_is_refused(check, tmp_path):
    (tmp_path / "map.json").write_text('{"pairs": {"nowhere": "embed"}}')
    with pytest.raises(Torch2msError, match="nowhere"):
        check(mapping=tmp_path / "map.json")
