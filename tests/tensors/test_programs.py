"""Seeded random programs give the same values and gradients on both frameworks, or are flagged."""

import pytest
from rules.harness import agree, convert
from tensors.programs import generate


def check(seed):
    program = generate(seed)
    codes = {found.code for found in convert(program).diagnostics if not found.is_note}
    if codes:
        assert codes == {"TM106"}, program  # a write that may be lost is the one thing these may be refused for
    else:
        agree(program)


@pytest.mark.parametrize("seed", range(150))
def test_program(seed):
    check(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(150, 650))
def test_more_programs(seed):
    check(seed)


def test_a_seed_gives_one_program():
    assert generate(3) == generate(3) != generate(5)
