"""Which statements of `support` a port gets: those that its helpers reach, with the features that it can use."""

from __future__ import annotations

import ast
import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from .folding import Ask, Question, folded
from .index import support_index
from .modules import Module, bound_by, module_of
from .reach import Reach, parameters_of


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
def _pattern(names: str) -> re.Pattern[str] | None:
    """For those of the names that have a wildcard."""
    patterns = [fnmatch.translate(name) for name in names.split() if not name.isidentifier()]
    return re.compile("|".join(patterns)) if patterns else None


def _holds_any(words: set[str], names: str) -> bool:
    pattern = _pattern(names)
    return not words.isdisjoint(names.split()) or (pattern is not None and any(map(pattern.match, words)))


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
    takers: dict[str, list[str]] = defaultdict(list)
    for helper in () if reach.is_open else names:
        for parameter in parameters_of(helper):
            takers[parameter].append(helper)

    def answer(question: Question) -> bool:
        if question.in_helpers and _holds_any(by_helpers, question.names):
            return True
        if question.in_port and (reach.is_open or _holds_any(by_port, question.names)):
            return True
        plain = (name for name in question.names.split() if name.isidentifier() and question.in_port)
        return any(reach.passes(helper, name) for name in plain for helper in takers.get(name, ()))

    def ask(question: Question) -> bool:
        if question not in answers:
            answers[question] = answer(question)
        return answers[question]

    seen: set[ast.stmt] = set()
    while True:
        selection = Selection(names, ask)
        for module, statement in ((module, each) for module, kept in selection.kept.items() for each in kept):
            if statement not in seen:
                seen.add(statement)
                by_port.update(name for name in bound_by(statement) if name in support_index())
                by_helpers.update(selection.modules[module].names(statement).mentions)
        gained = [question for question, was_on in answers.items() if not was_on and answer(question)]
        if not gained:
            return selection
        answers.update(dict.fromkeys(gained, True))
