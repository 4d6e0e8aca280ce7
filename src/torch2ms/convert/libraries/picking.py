"""The parts of PyTorch that a library may pick by a name which the project, or one of its models, gives it."""

from __future__ import annotations

from collections.abc import Iterator

from ... import quirks, rules
from ...bundle import runtime_forms
from ...rules.model import Unsupported


def picked_by_name(support: set[str], words: set[str]) -> list[str]:
    """More for `ms_support`. `support` is what the libraries' own code needs of it."""
    lower = {word.lower() for word in words}
    searched = {name[:-1] for name in support if name.endswith(":")}
    apis = [api for api in rules.by_name() if api.rpartition(".")[0] in searched and _last(api).lower() in lower]
    if "ask_installed" in support:  # it imports a dotted name, which it may itself have saved for a layer
        apis += [rule.api for word in words if word.startswith("torch.") and (rule := rules.find(word))]
    if "class_module" in support:
        apis += [f"torch.nn.{name}" for name in support if name[0].isupper() and rules.find(f"torch.nn.{name}")]
    return sorted({name for api in apis for name in _entries(api)})


def _last(api: str) -> str:
    return api.rpartition(".")[2]


def _entries(api: str) -> Iterator[str]:
    rule, package = rules.by_name()[api], api.rpartition(".")[0]
    try:
        runtime_forms.value_text(rule)
    except Unsupported:
        return
    if rule.converts and _last(api).isidentifier():
        yield from (f"{package}:{_last(api)}", runtime_forms.namespace_name(package))
        yield from (quirk.mend for quirk in quirks.of_api(rule.api) if quirk.mend)
