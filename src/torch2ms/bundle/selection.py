"""Which statements of `support` a port gets: those that its helpers reach, with the features that it can use."""

from __future__ import annotations

import ast
import fnmatch
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from .folding import Ask, Question, folded
from .index import support_index
from .modules import Module, bound_by, module_of
from .reach import Reach


class Selection:
    def __init__(self, names: Iterable[str], ask: Ask) -> None:
        self.ask = ask
        self.modules: dict[str, Module] = {}
        self.kept: dict[str, set[ast.stmt]] = defaultdict(set)
        self.used: dict[str, set[str]] = defaultdict(set)
        for name in sorted(names):
            self._need(support_index()[name], name)

    def _open(self, name: str) -> Module:
        if name not in self.modules:
            self.modules[name] = module_of(name, folded(name, self.ask))
            for statement in self.modules[name].always:
                self._keep(self.modules[name], statement)
        return self.modules[name]

    def _need(self, module_name: str, name: str) -> None:
        module = self._open(module_name)
        if name in module.binders and name not in self.used[module_name]:
            self.used[module_name].add(name)
            for statement in module.binders[name]:
                self._keep(module, statement, name)

    def _keep(self, module: Module, statement: ast.stmt, wanted: str = "") -> None:
        self.kept[module.name].add(statement)
        for name in module.reads(statement):
            if name in module.binders:
                self._need(module.name, name)
        if isinstance(statement, ast.ImportFrom) and statement.level:
            for alias in statement.names:
                if (alias.asname or alias.name) == wanted:
                    self._need(module.origin(statement), alias.name)


@cache
def _mentions(statement: ast.stmt) -> frozenset[str]:
    """The members that a helper's code defines, reads or looks up, and the keywords that it passes."""
    nodes = [node for node in ast.walk(statement) if not _is_numpys(node)]
    fields = (getattr(node, field, None) for node in nodes for field in ("attr", "name", "value"))
    keywords = (node.arg for node in ast.walk(statement) if isinstance(node, ast.keyword))
    return frozenset(word for word in (*fields, *keywords) if isinstance(word, str) and word.isidentifier())


def _is_numpys(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("np", "np.random")


@cache
def _pattern(names: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, names.split())))


def select(names: set[str], reach: Reach, generated: Iterable[str] = ()) -> Selection:
    """Start with no feature, and add those that the code uses until that brings no more.

    `generated` are the texts of the run-time forms, which pass on whatever they are given.
    """
    if not reach.may_join:
        return Selection(names, lambda question: True)
    by_port = {
        *(() if reach.is_open else reach.words),
        *names,
        *(word for text in generated for word in re.findall(r"\w+", text)),
    }
    by_helpers: set[str] = set()
    answers: dict[Question, bool] = {}

    def answer(question: Question) -> bool:
        words = itertools.chain(by_port if question.in_port else (), by_helpers if question.in_helpers else ())
        if (question.in_port and reach.is_open) or any(map(_pattern(question.names).match, words)):
            return True
        plain = (name for name in question.names.split() if name.isidentifier() and question.in_port)
        return any(reach.passes(helper, name) for name in plain for helper in names)

    def ask(question: Question) -> bool:
        if question not in answers:
            answers[question] = answer(question)
        return answers[question]

    while True:
        selection = Selection(names, ask)
        for statement in (statement for kept in selection.kept.values() for statement in kept):
            by_port.update(name for name in bound_by(statement) if name in support_index())
            by_helpers.update(_mentions(statement))
        gained = [question for question, was_on in answers.items() if not was_on and answer(question)]
        if not gained:
            return selection
        answers.update(dict.fromkeys(gained, True))
