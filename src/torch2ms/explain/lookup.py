"""Find rules by the names that people write."""

from __future__ import annotations

import difflib
import re

from .. import rules
from ..rules.model import Rule
from .forms import forms_of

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


def rules_written_as(name: str) -> list[Rule]:
    """The rules whose plainest use becomes a call of this name of MindSpore or of `ms_support`."""
    name = re.sub(r"^(?:mindspore|ms)\.", "", name)
    known = {rule.api: rule for rule in rules.by_name().values()}
    if name.startswith("ms_support.") and (found := [r for r in known.values() if f"ms_support.{r.runtime}" == name]):
        return found
    call = re.compile(rf"(?:ms\.|nn\.)?{re.escape(name)}\((?:[^()]|\w=[\w.]+\([^()]*\))*\)(?:\.set_train\(\))?")
    is_class = name.rpartition(".")[2][:1].isupper()
    forms = forms_of([rule for rule in known.values() if rule.name[:1].isupper() == is_class])
    return [known[api] for api in sorted(forms) if call.fullmatch(forms[api].after)]


def similar_names(name: str) -> list[str]:
    name = _in_full(name)
    by_last: dict[str, list[str]] = {}
    for key in sorted(rules.by_name()):
        by_last.setdefault(key.rpartition(".")[2].lower(), []).append(key)
    word = name.rpartition(".")[2].lower()[:100]
    if sized := [keys[0] for last, keys in by_last.items() if re.fullmatch(rf"{re.escape(word)}_?\dd", last)]:
        return sized[:3]
    keys = [key for last in difflib.get_close_matches(word, by_last, n=5, cutoff=0.75) for key in by_last[last]]
    return sorted(keys, key=lambda key: -difflib.SequenceMatcher(None, name, key[-len(name) :]).ratio())[:3]


def _in_full(name: str) -> str:
    for pattern, full in _SPELLINGS:
        if match := re.match(pattern, name):
            return full + name[match.end() :]
    return name
