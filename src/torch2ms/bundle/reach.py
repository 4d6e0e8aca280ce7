"""What a port's own code can reach in `ms_support`, judged by the names that it holds."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..analysis.syntax import children_of, spans_any
from .index import support_index, support_tree

_COMMENT = re.compile(
    r"#[^\n]*"
    + "".join(rf"|{mark * 3}[^{mark}\\]*(?:(?:\\.|{mark}(?!{mark * 2}))[^{mark}\\]*)*{mark * 3}" for mark in "\"'")
    + "".join(rf"|{mark}[^{mark}\\\n]*(?:\\.[^{mark}\\\n]*)*{mark}" for mark in "\"'"),
    re.DOTALL,
)
_WORD = re.compile(r"[^\W\d]\w*")
_PICKLERS = frozenset({"pickle", "_pickle", "cPickle", "cloudpickle", "dill", "joblib", "shelve"})


@dataclass
class Reach:
    #: The port's Python code, apart from `ms_support`.
    texts: list[str] = field(default_factory=list)
    #: Code out of sight may call the port, and use all that it gets from it.
    is_open: bool = True
    #: Nothing outside `ms_support` relies on which of its files holds a definition, or on its private names.
    may_join: bool = False
    #: The port imports a library other than NumPy and MindSpore. That counts as the word `another_library`.
    has_libraries: bool = False
    _passed: dict[tuple[str, str], float] = field(default_factory=dict)

    @cached_property
    def words(self) -> frozenset[str]:
        """Those of code and of strings, without comments and prose."""
        code = (_COMMENT.sub(_without_prose, text) for text in self.texts)
        found = _WORD.findall(" ".join({part for text in code for part in text.split()}))
        return frozenset([*found, "another_library"] if self.has_libraries else found)

    @property
    def may_pickle(self) -> bool:
        return self.is_open or not _PICKLERS.isdisjoint(self.words)

    def passes(self, helper: str, parameter: str) -> bool:
        """The port may give the helper this argument without naming it."""
        if parameter not in (names := parameters_of(helper)):
            return False
        users = (text for text in self.texts if helper in text)
        return any(self._arguments(text, helper) > names.index(parameter) for text in users)

    def _arguments(self, text: str, helper: str) -> float:
        if (text, helper) not in self._passed:
            self._passed[text, helper] = _most_arguments(text, helper)
        return self._passed[text, helper]


def _without_prose(match: re.Match[str]) -> str:
    """Text with spaces in it, and no braces, is prose."""
    text = match[0]
    return "" if text[0] == "#" or (" " in text and "{" not in text) else text


def parameters_of(helper: str) -> list[str]:
    body = support_tree(support_index()[helper]).body if helper in support_index() else []
    found: Iterable[ast.stmt] = (node for node in body if getattr(node, "name", "") == helper)
    for node in found:
        methods = (each for each in getattr(node, "body", ()) if getattr(each, "name", "") == "__init__")
        function = next(methods, node) if isinstance(node, ast.ClassDef) else node
        if isinstance(function, ast.FunctionDef):
            return [each.arg for each in (*function.args.args, *function.args.kwonlyargs) if each.arg != "self"]
    return []


def _most_arguments(text: str, helper: str) -> float:
    """How many a use may give the helper by position.

    Any number, but for an annotation, `isinstance`, and a call whose arguments are all in sight.
    """
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return math.inf
    marked = [number for number, line in enumerate(re.split(r"\r\n?|\n", text), 1) if helper in line]
    most, pending = 0, list[ast.AST](tree.body)
    while pending:
        node = pending.pop()
        if not spans_any(node, marked):
            continue
        if (node.name if isinstance(node, ast.alias) else getattr(node, "attr", None)) == helper:
            return math.inf
        harmless: list[Any] = [getattr(node, "annotation", None), getattr(node, "returns", None)]
        children = [child for child in children_of(node) if child not in harmless]
        if isinstance(node, ast.Call):
            harmless = node.args[1:] * (getattr(node.func, "id", "") == "isinstance")
            is_starred = any(type(each) is ast.Starred for each in node.args) or any(not k.arg for k in node.keywords)
            if getattr(node.func, "attr", None) == helper and not is_starred:
                most = max(most, len(node.args))
                harmless.append(node.func)
            children = [part for child in children for part in (children_of(child) if child in harmless else [child])]
        pending += children
    return most
