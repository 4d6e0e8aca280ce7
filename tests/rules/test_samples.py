"""Every rule's samples, on both frameworks."""

from collections import Counter
from importlib.util import find_spec

import pytest
from rules.harness import agree

from torch2ms import rules
from torch2ms.bundle.index import public_names, support_sources

RULES = [(family, rule) for family, members in rules.families().items() for rule in members]
FIRST_USERS = {sample: rule for _, rule in reversed(RULES) for sample in rule.samples}
SAMPLES = [
    pytest.param(sample, id=f"{family}-{rule.api}-{number}")
    for family, rule in RULES
    for number, sample in enumerate(rule.samples)
    if family != "training.sharding" or FIRST_USERS[sample] is rule  # those rules share long samples
    if "torchvision" not in sample or find_spec("torchvision")  # else vision/test_stored.py has it
]


@pytest.mark.parametrize("sample", SAMPLES)
def test_sample(sample):
    agree(sample)


def test_every_supported_rule_has_samples():
    assert [rule.api for _, rule in RULES if rule.form is not None and not rule.samples] == []


def test_every_unsupported_rule_has_a_remedy():
    assert [rule.api for _, rule in RULES if rule.form is None and not rule.remedy] == []


def test_no_name_has_two_rules():
    counts = Counter(name for _, rule in RULES for name in (rule.api, *rule.aliases))
    assert [name for name, count in counts.items() if count > 1] == []


def test_public_support_names_are_unique():
    counts = Counter(name for text in support_sources().values() for name in set(public_names(text)))
    assert [name for name, count in counts.items() if count > 1] == []
