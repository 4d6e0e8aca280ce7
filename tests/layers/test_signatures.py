"""A call is bound to the rule's signature and may be handed to the support definition, so both must be PyTorch's."""

import inspect

import pytest
import torch
from rules.harness import load_support

from torch2ms import rules

RULES = [
    rule
    for family, members in rules.families().items()
    for rule in members
    if family.startswith("layers.") and rule.signature
]


def parameters(function):
    """The names and defaults, or None for what is written in C or takes any arguments."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:
        return None
    if any(each.kind is each.VAR_KEYWORD for each in found):
        return None
    ignored = ("out", "min_value", "max_value", "fused")
    return [(each.name, each.default) for each in found if each.name not in ignored]


def declared(rule):
    return parameters(eval(f"lambda {rule.signature}: None"))


def in_torch(rule):
    try:
        return parameters(eval(rule.api, {"torch": torch}))
    except AttributeError:
        pytest.fail(f"PyTorch has no {rule.api}")


def test_rules_have_pytorchs_signatures():
    assert {rule.api: declared(rule) for rule in RULES if in_torch(rule) not in (None, declared(rule))} == {}


def test_support_definitions_take_every_argument():
    rules_with_runtime = [rule for rule in RULES if rule.runtime]
    support = load_support(rule.runtime for rule in rules_with_runtime)
    missing = {}
    for rule in rules_with_runtime:
        taken = dict(parameters(getattr(support, rule.runtime)))
        wrong = [
            name
            for name, default in declared(rule)
            if name not in taken or default not in (taken[name], inspect.Parameter.empty)
        ]
        if wrong:
            missing[rule.api] = wrong
    assert missing == {}
