"""The index of a port's `ms_support`: why each helper is there."""

from __future__ import annotations

import ast
import re
from functools import cache

from .. import quirks, rules
from . import runtime_forms
from .index import support_index, support_tree

_HEAD = """# ms_support

torch2ms wrote this package, with only the code that this port uses. It needs neither PyTorch nor torch2ms. If your own
edits need another helper or option, write the call and convert again: the package then gets it.
"""
_SENTENCE_END = re.compile(r"(?<=\.)\s+(?=[A-Z`])")


def readme(exported: list[str], mends: list[str]) -> str:
    helpers = [f"- `{name}`: {_reason(name)}\n" for name in exported if not name.startswith("mend_")]
    corrections = [f"- `{mend}`: {_defects(mend)}\n" for mend in mends]
    sections = {"Helpers": helpers, "Known MindSpore bugs that are patched on import": corrections}
    return _HEAD + "".join(f"\n## {title}\n\n{''.join(lines)}" for title, lines in sections.items() if lines)


def _defects(mend: str) -> str:
    return " ".join(_first_sentence(quirk.summary) for quirk in quirks.by_name().values() if quirk.mend == mend)


def _first_sentence(text: str) -> str:
    return _SENTENCE_END.split(" ".join(text.partition("\n\n")[0].split()))[0]


@cache
def _rules_by_helper() -> dict[str, rules.Rule]:
    found = {rule.runtime: rule for family in rules.families().values() for rule in reversed(family) if rule.runtime}
    return {name: rules.by_name()[api] for api, name in runtime_forms.generated_names().items()} | found


def _reason(name: str) -> str:
    rule = _rules_by_helper().get(name)
    if name in support_index():
        tree = support_tree(support_index()[name])
        definitions = (node for node in tree.body if isinstance(node, (ast.FunctionDef, ast.ClassDef)))
        own = next((ast.get_docstring(node) for node in definitions if node.name == name), None)
        if not rule:
            return _first_sentence(own or ast.get_docstring(tree) or "")
        why = _first_sentence(rule.trap or own or "MindSpore has nothing with the same arguments and results.")
        return f"Replaces `{rule.api}`. {why}"
    if rule:
        return f"Takes the arguments of `{rule.api}`, for a call whose arguments are known only at run time."
    kind, _, member = name.removesuffix("_form").partition("_")
    if kind in ("call", "read"):
        return f"`x.{member}` as in PyTorch, where `x` may be a tensor, a cell or any other object."
    return "Looks up PyTorch's names, for code that chooses one at run time."
