"""The imports of a generated file, in the order and the layout that isort and ruff expect by default."""

from __future__ import annotations

import ast
from collections import defaultdict

from ..rules.templates.import_order import Entry, from_import, member_key, origin_of, sorted_block, statement_key


class Imports:
    def __init__(self) -> None:
        #: As they follow `import`, with their aliases.
        self.modules: set[str] = set()
        self.members: dict[str, set[str]] = defaultdict(set)

    def text(self) -> str:
        """A name with an alias has a statement of its own."""
        lines = [f"import {name}" for name in self.modules]
        for module, names in self.members.items():
            plain = sorted((name for name in names if " " not in name), key=member_key)
            groups = [", ".join(plain)] * bool(plain) + [name for name in names if " " in name]
            lines += [f"from {module} import {group}" for group in groups]
        return sorted_block(map(_entry, lines))


def _entry(line: str) -> Entry:
    node = ast.parse(line).body[0]
    assert isinstance(node, (ast.Import, ast.ImportFrom))
    text = from_import(origin_of(node), node.names) if isinstance(node, ast.ImportFrom) else line
    return Entry(statement_key(node, lambda module: False), text)


def module_text(docstring: str, imports: Imports, body: str) -> str:
    first = next((line for line in body.split("\n") if not line.startswith("#")), "")
    gap = "\n\n" if first.startswith(("def ", "class ", "@")) else "\n"
    head = "\n".join(filter(None, [f"{docstring.strip()}\n", imports.text()]))
    return head + gap + body if body.strip() else head
