"""One record for each PyTorch API. Each module below that has a `RULES` list is a family."""

from __future__ import annotations

import importlib
import pkgutil
import re
from functools import cache
from typing import cast

from ..analysis.apis import Catalogue, Target
from .model import Rule

#: Modules of PyTorch whose classes and functions are also, and better, known by a shorter name.
_LONG_NAMES = [
    (re.compile(pattern), short)
    for pattern, short in (
        (r"torch\.nn\.(?:modules(?:\.[a-z_]+)?|parameter|parallel(?:\.[a-z_]+)?)\.(?=[A-Z])", "torch.nn."),
        (r"torch\.utils\.data\.(?:dataset|dataloader|sampler|distributed|_utils\.collate)\.", "torch.utils.data."),
        (r"torch\.optim\.(?!lr_scheduler|swa_utils)[a-z_]+\.(?=[A-Z])", "torch.optim."),
        (r"torch\.autograd\.(?:function|variable|grad_mode)\.", "torch.autograd."),
        (r"torch\.distributions\.[a-z_]+\.(?=[A-Z])", "torch.distributions."),
        (r"torch\.nn\.utils\.(?:clip_grad|weight_norm|spectral_norm)\.", "torch.nn.utils."),
        (r"torch\.cuda\.(?=[A-Z][a-z]+Tensor)", "torch."),
        (r"torch\.(?:functional|torch)\.", "torch."),
        (r"torchvision\.transforms\.transforms\.", "torchvision.transforms."),
        (r"torchvision\.(models|datasets|ops)\.[a-z_0-9]+\.", r"torchvision.\1."),
    )
]


@cache
def families() -> dict[str, list[Rule]]:
    """The rules of each family, by the name of its module."""
    found = {}
    for entry in pkgutil.walk_packages(__path__, f"{__name__}."):
        if rules := getattr(importlib.import_module(entry.name), "RULES", None):
            found[entry.name.removeprefix(f"{__name__}.")] = list(rules)
    return found


@cache
def by_name() -> dict[str, Rule]:
    """Every rule under its name and its aliases."""
    return {name: rule for rules in families().values() for rule in rules for name in (rule.api, *rule.aliases)}


@cache
def find(name: str) -> Rule | None:
    """The rule for a dotted name, however the name is spelled."""
    rules = by_name()
    if name in rules:
        return rules[name]
    for pattern, short in _LONG_NAMES:
        if match := pattern.match(name):
            return find(match.expand(short) + name[match.end() :])
    return None


def find_package(name: str) -> Rule | None:
    """The `.*` rule that covers a name which has no rule of its own."""
    while name:
        if rule := by_name().get(f"{name}.*"):
            return rule
        name = name.rpartition(".")[0]
    return None


CATALOGUE = Catalogue(find, by_name)
is_torch, is_layer, is_package = CATALOGUE.is_torch, CATALOGUE.is_layer, CATALOGUE.is_package


def of(target: Target) -> Rule | None:
    """The whole record of a use that the analysis found."""
    return cast(Rule | None, target.rule)


def tensor_member(name: str) -> tuple[Rule | None, bool]:
    """The rule of a tensor's method or attribute, and whether it writes to the tensor."""
    return cast(tuple[Rule | None, bool], CATALOGUE.tensor_member(name))
