import shutil
from pathlib import Path

import pytest
from verify.forked import Forked

from torch2ms.verify import job, process

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture
def forked(monkeypatch):
    monkeypatch.setattr(process, "start", Forked)


@pytest.fixture(scope="session")
def record_forked():
    """`record`, for fixtures that outlive a test."""

    def record(*arguments, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(process, "start", Forked)
            return job.record(*arguments, **options)

    return record


@pytest.fixture(scope="session")
def recording_of(tmp_path_factory, record_forked):
    """The recording of one of the programs, made once. Four steps are in detail, so the later ones are covered too."""
    folder = tmp_path_factory.mktemp("recordings")

    def record(name):
        if not (folder / name).exists():
            assert record_forked(PROGRAMS / name / "original", folder / name, ["train.py"], steps=4).failure is None
        return folder / name

    return record


@pytest.fixture
def verify_port(forked, recording_of, tmp_path):
    """Verify a program's port, with `old` replaced by `new`. `reworded` is another such pair, which is no fault."""

    def run(name, old="", new="", reworded=("", ""), **options):
        port = shutil.copytree(PROGRAMS / name / "port", tmp_path / "port", dirs_exist_ok=True)
        text = (port / "train.py").read_text()
        assert old in text and reworded[0] in text
        (port / "train.py").write_text(text.replace(old, new, 1).replace(*reworded, 1))
        return job.verify(recording_of(name), port, **options), text[: text.index(old)].count("\n") + 1

    return run
