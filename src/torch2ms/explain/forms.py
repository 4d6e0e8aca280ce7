"""Show a rule's MindSpore form by converting the plainest use of its API."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..rewrite import Converted, Source, convert_sources
from ..rules import find
from ..rules.model import NO_EFFECT, RUNTIME, SAME, Rule

_RECEIVERS = {"Tensor": ("x", "torch.zeros(shape)"), "Module": ("net", "torch.nn.Module()")}


@dataclass(frozen=True)
class Form:
    """A use and its port, where one could be made, and what else there is to say in words."""

    before: str = ""
    after: str = ""
    summary: str = ""


def forms_of(rules: Sequence[Rule]) -> dict[str, Form]:
    uses = {rule.api: _plainest_use(rule) for rule in rules if rule.form is not None}
    sources = [Source(f"use_{index}.py", program) for index, (_, program) in enumerate(uses.values())]
    ports = {converted.path: _result(converted) for converted in convert_sources(sources)}
    shown = {api: (use, ports[source.path]) for (api, (use, _)), source in zip(uses.items(), sources)}
    forms = {}
    for rule in rules:
        before, after = shown.get(rule.api, ("", ""))
        is_shown = bool(after) and after != before and rule.form not in (SAME, NO_EFFECT)
        forms[rule.api] = Form(before if is_shown else "", after if is_shown else "", _summary(rule, is_shown))
    return forms


def _plainest_use(rule: Rule) -> tuple[str, str]:
    """An expression with only the required arguments, and a program that returns it."""
    owner = rule.api.rpartition(".")[0]
    parameters = _required(rule.signature or "")
    name, maker = _RECEIVERS.get(owner, ("value", f"{owner}()"))
    is_class = owner.rpartition(".")[2].lstrip("_")[:1].isupper() or "{self}" in str(rule.form)
    is_member = is_class or parameters[:1] == ["self"] or (rule.signature is None and find(owner) is not None)
    parameters = parameters[is_member:]
    use = f"{name}.{rule.name}" if is_member else rule.api
    use += "" if rule.signature is None else f"({', '.join(parameters)})"
    names = dict.fromkeys(["shape", *re.findall(r"\w+", " ".join(parameters))])
    setup = f"    {name} = {maker}\n" if is_member else ""
    return use, f"import torch, torchvision, einops\ndef use({', '.join(names)}):\n{setup}    return {use}\n"


def _required(signature: str) -> list[str]:
    function = ast.parse(f"def f({signature}): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    listed = function.args
    ordered = [parameter.arg for parameter in listed.posonlyargs + listed.args]
    required = ordered[: len(ordered) - len(listed.defaults)]
    required += [listed.vararg.arg] if listed.vararg and not listed.defaults else []
    return required + [
        f"{key.arg}={key.arg}" for key, default in zip(listed.kwonlyargs, listed.kw_defaults) if not default
    ]


def _result(converted: Converted) -> str:
    """The returned expression of a port that has nothing left to do."""
    if converted.error or any(not found.is_note for found in converted.diagnostics):
        return ""
    returns = [node for node in ast.walk(ast.parse(converted.text)) if isinstance(node, ast.Return) and node.value]
    return ast.unparse(returns[-1].value or returns[-1]).replace("'", '"') if returns else ""


def _summary(rule: Rule, is_shown: bool) -> str:
    if rule.form is None:
        return "No equivalent: a use is reported as TM102."
    if rule.form == SAME:
        return "The same; the code stays as it is."
    if rule.form == NO_EFFECT:
        return "It has no effect there, and is dropped."
    if rule.form == RUNTIME:
        return f"ms_support.{rule.runtime}, with PyTorch's arguments."
    if isinstance(rule.form, str):
        return re.sub(r"\{(\*?[\w\[\]]+)\??\}", r"\1", rule.form)
    if rule.runtime:
        return f"Native where the arguments allow it, and otherwise from ms_support.{rule.runtime}."
    return "" if is_shown else "The form depends on the receiver and the arguments."
