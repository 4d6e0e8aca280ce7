"""Follow the blamed lines of a port to the functions and values that they use."""

from __future__ import annotations

import ast
import contextlib
from collections import defaultdict
from collections.abc import Iterator

from ..report.outcomes.verification import Lines

_MOST_ADDED, _LONGEST = 8, 25
#: What these do is compared by itself.
_COMPARED = ("__init__", "construct", "main")


class _Definitions:
    def __init__(self, sources: dict[str, str]) -> None:
        self.trees: dict[str, ast.Module] = {}
        #: Functions and constants by name; attributes and variables by file and name.
        self.shared: dict[str, list[Lines]] = defaultdict(list)
        self.local: dict[tuple[str, str], list[Lines]] = defaultdict(list)
        for path, text in sources.items():
            with contextlib.suppress(SyntaxError, ValueError, RecursionError):
                self.trees[path] = ast.parse(text)
        for path, tree in self.trees.items():
            for node in ast.walk(tree):
                self._add(path, node, is_top=node in tree.body)

    def _add(self, path: str, node: ast.AST, is_top: bool) -> None:
        if isinstance(node, ast.FunctionDef) and node.name not in _COMPARED:
            self.shared[node.name].append(_lines(path, node))
        elif isinstance(node, ast.FunctionDef):
            arguments = node.args.args[len(node.args.args) - len(node.args.defaults) :]
            for argument in arguments:
                self.local[path, argument.arg].append(_lines(path, argument))
        elif isinstance(node, ast.Assign):
            for target in (part for whole in node.targets for part in ast.walk(whole)):
                if isinstance(target, ast.Name) and isinstance(target.ctx, ast.Store):
                    is_constant = is_top and target.id.isupper()
                    (self.shared[target.id] if is_constant else self.local[path, target.id]).append(_lines(path, node))
                elif isinstance(target, ast.Attribute) and not isinstance(node.value, ast.Call):
                    self.local[path, f".{target.attr}"].append(_lines(path, node))

    def used_by(self, lines: Lines) -> Iterator[Lines]:
        """Variables are followed from single statements only: a longer stretch shows its own."""
        tree = self.trees.get(lines.path)
        for node in ast.walk(tree) if tree else ():
            if not isinstance(node, ast.Name | ast.Attribute) or not lines.line <= node.lineno <= lines.end:
                continue
            name = node.id if isinstance(node, ast.Name) else node.attr
            is_library = isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in ("ops", "np", "nn", "ms")
            if len(self.shared.get(name, ())) == 1 and not is_library:
                yield self.shared[name][0]
            elif isinstance(node, ast.Attribute) or lines.end - lines.line < 3:
                known = self.local.get((lines.path, name if isinstance(node, ast.Name) else f".{name}"), [])
                earlier = [other for other in known if other.line < lines.line]
                yield from [max(earlier, key=lambda other: other.line)] if earlier else []


def _lines(path: str, node: ast.stmt | ast.arg) -> Lines:
    return Lines(path, node.lineno, node.end_lineno or node.lineno)


def related_lines(blamed: list[Lines], sources: dict[str, str]) -> list[Lines]:
    """The nearest few, which the blamed lines do not hold already."""
    definitions, shown = _Definitions(sources), list(blamed)
    for lines in shown:
        for found in definitions.used_by(lines):
            is_shown = any(old.path == found.path and old.line <= found.line and found.end <= old.end for old in shown)
            if not is_shown and found.end - found.line < _LONGEST and len(shown) < len(blamed) + _MOST_ADDED:
                shown.append(found)
    return shown[len(blamed) :]
