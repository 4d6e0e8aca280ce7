import pytest
from project.projects import make

from torch2ms.convert.job import convert


@pytest.fixture
def port(tmp_path):
    return tmp_path / "my port"


@pytest.fixture
def source(tmp_path):
    return tmp_path / "源 code"


@pytest.fixture
def run(source, port):
    """Add files to the source, and convert it."""
    return lambda files=None, **options: convert(make(source, files or {}), port, **options)
