"""`probe` on a few quirks and samples, some of which are made to fail."""

import json
import sys
from dataclasses import replace

import pytest
from probe.stored import PyTorch

from torch2ms import api, quirks
from torch2ms.api import Torch2msError
from torch2ms.probe import job, samples, target_file

KILLS = "import os, sys\nos.abort() if 'torch' not in sys.modules else None\n"
SAMPLES = {
    "torch.cos": [f"{KILLS}torch.cos(x(2))", "torch.cos(x(3))"],
    "torch.sin": ["torch.sin(x(3))"],
    "torch.tan": ["torch.tan(x(3))"],
    "torch.exp": ["torch.exp(torch.tan(x(3)))"],
    "torch.sinh": ["torch.sinh(x(3))", "torch.sinh(x(2))"],
    "torch.cosh": ["torch.cosh(torch.sinh(x(3)))"],
    "torch.mean": ["torch.mean(x(2, 3))"],
    "torch.tril": ["torch.tril(x(2, 3))"],
}


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    wanted = {samples.key_of(sample): PyTorch().run(sample) for each in SAMPLES.values() for sample in each}
    for api_ in ("torch.tan", "torch.exp", "torch.sinh", "torch.cosh"):  # as if this machine were a little off
        wanted[samples.key_of(SAMPLES[api_][0])] = PyTorch().run(SAMPLES[api_][0].replace("x(3)", "x(3) * 1.01"))
    known = quirks.by_name()
    few = {
        **{name: known[name] for name in ("relu-drops-nan", "reductions-of-nothing")},
        "invert-is-logical": replace(known["invert-is-logical"], reproducer="True"),
        "clamp-drops-nan": replace(known["clamp-drops-nan"], reproducer="False"),
    }
    path = tmp_path_factory.mktemp("probe") / "target.json"
    for each in SAMPLES.values():  # fill the caches of the register from the whole of it
        [samples.portable_port(sample) for sample in each]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(job, "probed", lambda: SAMPLES)
        patch.setattr(job, "stored_results", lambda: wanted)
        patch.setattr(
            quirks, "by_name", lambda: {name: replace(q, reproducer="True") for name, q in known.items()} | few
        )
        api.probe(path)
    quirks.of_api.cache_clear()
    return path


def test_a_quirk_is_present_absent_or_beyond_its_mend(target):
    states = [
        target_file.load(target).state(name) for name in ("relu-drops-nan", "invert-is-logical", "clamp-drops-nan")
    ]
    assert states == ["present", "absent", "unmended"]


def test_it_goes_on_after_a_sample_that_kills_the_process(target):
    found = json.loads(target.read_text())
    assert found["apis"]["torch.cos"]["usual"] == "some-raise"
    assert "process ended" in found["failures"]["torch.cos (usual)"]["cause"]
    assert found["apis"]["torch.sin"] == {"usual": "agrees", "mint": "agrees"}


def test_a_wrong_value_is_laid_to_the_api_that_gives_it(target):
    found = json.loads(target.read_text())
    assert found["apis"]["torch.tan"] == {"usual": "differs", "mint": "differs"}
    assert found["apis"]["torch.exp"]["usual"] == "untried"
    assert found["apis"]["torch.cosh"]["usual"] == "differs"  # `sinh` is right in a sample, so it is no excuse
    assert found["summary"][-2:] == [
        "Given another form: torch.cos.",
        "Reported when converting: torch.tan, torch.sinh, torch.cosh.",
    ]


def test_mint_must_run_and_also_do_right_with_odd_inputs(target):
    found = json.loads(target.read_text())
    assert found["apis"]["torch.tril"]["mint"] == "raises"
    assert found["failures"]["torch.mean (mint)"]["cause"].startswith("with no rows")


def test_a_python_without_a_fit_mindspore_gets_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "probed", dict)
    with pytest.raises(Torch2msError, match="no such Python"):
        api.probe(tmp_path / "target.json", mindspore_python="no-python")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for text, message in (
        ("import no_such", "cannot import MindSpore"),
        ("__version__ = '2.7.1'", "has MindSpore 2.7.1"),
    ):
        (tmp_path / "mindspore.py").write_text(text)
        with pytest.raises(Torch2msError, match=message):
            api.probe(tmp_path / "target.json", mindspore_python=sys.executable)
    assert not (tmp_path / "target.json").exists()


def test_another_file_is_not_written_over(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    for output in (tmp_path, tmp_path / "config.json"):
        with pytest.raises(Torch2msError, match="name a"):
            api.probe(output)
