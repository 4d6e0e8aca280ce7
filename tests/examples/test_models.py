"""The example models, each migrated and verified on its own training script."""

from pathlib import Path

import pytest

from torch2ms.migrate import migrate

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", ["malconv", "stereo_depth", "retinaface", "arcface"])
def test_an_example_migrates_and_verifies(name, tmp_path):
    migration = migrate(EXAMPLES / name, tmp_path / name, ["train.py", "--steps", "3"])
    assert not migration.conversion.left
    assert migration.verification.verdict == "equal"
