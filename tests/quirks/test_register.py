import json
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import mindspore as ms
import pytest

from torch2ms import quirks, rules
from torch2ms.bundle.index import support_index

QUIRKS = list(quirks.by_name().values())


def test_each_quirk_still_reproduces_and_its_mend_corrects_it(tmp_path):
    """When MindSpore has corrected one, delete its record.

    A limit of Ascend is read from MindSpore's documentation and not run. Here its reproducer must be right.
    """
    command = [sys.executable, "-m", "quirks.reproducing", tmp_path / "found.json"]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
    found = json.loads((tmp_path / "found.json").read_text())
    odd = {}
    for quirk in QUIRKS:
        assert ms.__version__.startswith(quirk.versions)
        outcomes = found[quirk.name]
        symptom = "right" if quirk.is_limit else "silent" if quirk.is_silent else "raises"
        is_there = outcomes["plain"].startswith(symptom)
        is_a_slip = outcomes["plain"].startswith(("raises NameError", "raises SyntaxError"))
        if not is_there or is_a_slip or outcomes.get("mended", "right") != "right":
            odd[quirk.name] = outcomes
    assert odd == {}


@pytest.mark.parametrize("quirk", QUIRKS, ids=lambda quirk: quirk.name)
def test_a_record_is_whole(quirk):
    assert quirk.summary.endswith(".") and quirk.remedy and not (quirk.mend and quirk.form)
    assert not quirk.mend or (quirk.mend.startswith("mend_") and quirk.mend in support_index())
    assert quirk.excluded_by or quirk.condition.__name__ in ("_unknown", "_anywhere")
    names = [name for rule in rules.by_name().values() for name in (rule.api, f"{rule.api}_")]
    patterns = [pattern for pattern in quirk.apis if not pattern.startswith("Tensor.__")]
    assert quirk.apis and [each for each in patterns if not any(fnmatchcase(name, each) for name in names)] == []


def test_names_are_unique():
    assert len(QUIRKS) == sum(map(len, quirks.families().values()))
