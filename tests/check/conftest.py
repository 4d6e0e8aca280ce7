import pytest

pytest.register_assert_rewrite("check.linting")
