"""Find rules by the names that people write."""

from __future__ import annotations

import difflib
import re

from .. import rules
from ..rules.model import Rule

_SPELLINGS = (
    (r"F\.", "torch.nn.functional."),
    (r"(?:torch\.)?Tensor\.|tensor\.|x\.|\.", "Tensor."),
    (r"(?:torch\.)?nn\.Module\.|model\.|net\.", "Module."),
    (r"dist\.", "torch.distributed."),
    (r"T\.", "torchvision.transforms."),
)


def rules_named(name: str) -> list[Rule]:
    """The rule of a full name, or else every rule whose name ends this way."""
    name = _in_full(name)
    if exact := rules.find(name) or ("." in name and rules.find(f"torch.{name}")):
        return [exact]
    for fold in (str, str.lower):
        ending = fold(f".{name}")
        if found := {rule.api: rule for key, rule in rules.by_name().items() if fold(f".{key}").endswith(ending)}:
            return [found[api] for api in sorted(found, key=lambda api: (api.count("."), api))]
    if re.search(r"[a-z0-9]_$", name) and (twins := rules_named(name[:-1])):
        return [rule for rule in twins if rule.api.startswith(("Tensor.", "torch.nn.functional."))]
    package = rules.find_package(name) or rules.find_package(f"torch.{name}")
    return [package] if package else []


def similar_names(name: str) -> list[str]:
    name = _in_full(name)
    by_last: dict[str, list[str]] = {}
    for key in sorted(rules.by_name()):
        by_last.setdefault(key.rpartition(".")[2].lower(), []).append(key)
    near = difflib.get_close_matches(name.rpartition(".")[2].lower()[:100], by_last, n=5, cutoff=0.75)
    keys = [key for last in near for key in by_last[last]]
    return sorted(keys, key=lambda key: -difflib.SequenceMatcher(None, name, key[-len(name) :]).ratio())[:3]


def _in_full(name: str) -> str:
    for pattern, full in _SPELLINGS:
        if match := re.match(pattern, name):
            return full + name[match.end() :]
    return name
