"""The samples again, called in other ways: through `*args` and `**kwargs`, and in place."""

import ast
import math
import re

import numpy as np
import pytest
import torch
from rules.harness import agree

from torch2ms import rules

RULES = [rule for family, members in rules.families().items() if family.startswith("tensors") for rule in members]


def own_calls(tree, rule):
    names = {name.rpartition(".")[2] for name in (rule.api, *rule.aliases)}
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in names]


def starred(sample, rule):
    """`f(a, b=c)` as `f(*[a], **{"b": c})`, which takes the rule's run-time form."""
    tree = ast.parse(sample)
    for call in own_calls(tree, rule):
        options = ast.Dict([k.arg and ast.Constant(k.arg) for k in call.keywords], [k.value for k in call.keywords])
        call.args, call.keywords = [ast.Starred(ast.List(call.args))], [ast.keyword(None, options)]
    return ast.unparse(tree)


def in_place(sample, rule):
    """`a.f(b)` as `y = a.clone(); z = y; y.f_(b); z`."""
    call = ast.parse(sample).body[-1].value
    if own_calls(call, rule)[:1] != [call] or call.func.attr != rule.name:
        return None
    receiver, call.func = ast.unparse(call.func.value), ast.Attribute(ast.Name("y"), f"{call.func.attr}_")
    return f"y = ({receiver}).clone()\nz = y\n{ast.unparse(call)}\nz"


def runs_in_pytorch(snippet):
    inputs = dict.fromkeys(("x", "pos"), lambda *shape: torch.full(shape, 0.5, requires_grad=True))
    inputs |= {"mask": lambda *shape: torch.ones(shape) > 0, "opaque": lambda value: value}
    inputs |= {"ints": lambda high, *shape: torch.full(shape, high - 1)}
    try:
        exec(snippet, namespace := {"torch": torch, "np": np, "math": math, **inputs})
        if namespace["z"].requires_grad:
            namespace["z"].sum().backward()
    except (RuntimeError, TypeError):
        return False
    return True


def cases(change, chosen):
    changed = [(f"{rule.api}-{n}", change(sample, rule)) for rule in chosen for n, sample in enumerate(rule.samples)]
    return [pytest.param(sample, id=name) for name, sample in changed if sample and runs_in_pytorch(sample)]


def first_sample(rule):
    return pytest.param(starred(re.sub(r"\.(real|imag)\b(?!\().*", "", rule.samples[0]), rule), id=rule.api)


CALLS = [rule for rule in RULES if rule.signature is not None and rule.form is not None]
#: `bernoulli_` is another function than `bernoulli`, and `as_strided_` has no equal.
TWINS = [
    rule
    for rule in CALLS
    if rule.api.startswith("Tensor.") and hasattr(torch.Tensor, f"{rule.name}_")
    if rule.name not in ("bernoulli", "as_strided")
]


@pytest.mark.parametrize("sample", map(first_sample, CALLS))
def test_run_time_form(sample):
    agree(sample)


@pytest.mark.parametrize("sample", cases(in_place, TWINS))
def test_in_place_twin(sample):
    agree(sample)
