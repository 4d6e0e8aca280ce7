"""What one module declares and imports. That is all that other files are told about it."""

from __future__ import annotations

import ast
import importlib.util
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from ...analysis.syntax import bare_code, blocks_of

#: When an import runs: with the module and unconditionally, with it under `if` or `try`, in a function, or never.
ALWAYS, MAYBE, LATER, NEVER = "always", "maybe", "later", "never"

_LOADS_BY_NAME = re.compile(r"\b(?:import_module|__import__|iter_modules|walk_packages|lazy_loader|attach_stub)\b")
_CHAIN = re.compile(r"(?<![\w.])([A-Za-z_]\w*)((?:\.[A-Za-z_]\w*)+)")
_ASKS_FOR_TORCH = re.compile(r"""(?<![\w.])([A-Za-z_]\w*)\(\s*["']torch\b""")
_FEWEST_ROWS = 5


@dataclass
class Outline:
    #: For each top-level name: the dotted name that it stands for, the bases if it is a class, or else None.
    names: dict[str, str | list[str] | None] = field(default_factory=dict)
    #: Those of them that an assignment binds.
    aliases: list[str] = field(default_factory=list)
    stars: list[str] = field(default_factory=list)
    #: Each dotted name that the module imports or reaches through an import, with the earliest time of that.
    uses: dict[str, str] = field(default_factory=dict)
    #: It imports modules whose names are computed.
    loads_by_name: bool = False
    #: The imported functions that it asks about PyTorch: `compare_version("torch", ...)`.
    asks_for_torch: list[str] = field(default_factory=list)
    #: Its tables from a name to the names of classes: `("bert", "BertModel")`.
    rows: dict[str, list[str]] = field(default_factory=dict)

    @property
    def imports_torch(self) -> bool:
        return any(name.partition(".")[0] == "torch" and when != NEVER for name, when in self.uses.items())


def outline(text: str, module: str, package: str) -> Outline:
    """A file that does not parse has an empty one."""
    reader = _Reader(module, package)
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        reader.block(ast.parse(text).body, ALWAYS, is_top=True)
    found, code = reader.found, bare_code(text)
    for root, rest in set(_CHAIN.findall(code)):
        if root in reader.imported:
            reader.use(reader.imported[root][0] + rest, reader.imported[root][1])
    found.loads_by_name = bool(_LOADS_BY_NAME.search(code))
    found.asks_for_torch = [reader.imported[f][0] for f in set(_ASKS_FOR_TORCH.findall(text)) if f in reader.imported]
    return found


class _Reader:
    def __init__(self, module: str, package: str) -> None:
        self.module, self.package, self.found = module, package, Outline()
        self.imported: dict[str, tuple[str, str]] = {}

    def use(self, name: str, when: str) -> None:
        self.found.uses[name] = min(when, self.found.uses.get(name, NEVER), key=(ALWAYS, MAYBE, LATER, NEVER).index)

    def block(self, statements: list[ast.stmt], when: str, is_top: bool) -> None:
        for node in statements:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                self._import(node, when, is_top)
            elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                self._bind(node.name, None, is_top)
                self.block(node.body, NEVER if when == NEVER else LATER, False)
            elif isinstance(node, ast.ClassDef):
                self._bind(node.name, [self._dotted(base) for base in node.bases], is_top)
                self.block(node.body, when, False)
            elif isinstance(node, (ast.Assign, ast.AnnAssign)):
                self._assign(node, is_top)
            else:
                inner = MAYBE if when == ALWAYS else when
                is_for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
                is_for_types = is_for_types or _is_slow_import(node)
                for block in blocks_of(node):
                    self.block(block, NEVER if is_for_types and block is getattr(node, "body", 0) else inner, is_top)

    def _bind(self, name: str, meaning: str | list[str] | None, is_top: bool) -> None:
        """Of two meanings the first stands: the second is usually the fallback for when PyTorch is missing."""
        if is_top and not self.found.names.get(name):
            self.found.names[name] = meaning

    def _import(self, node: ast.Import | ast.ImportFrom, when: str, is_top: bool) -> None:
        origin = ""
        if isinstance(node, ast.ImportFrom):
            try:
                origin = importlib.util.resolve_name("." * node.level + (node.module or ""), self.package) + "."
            except ImportError:
                return
        for alias in node.names:
            self.use((origin + alias.name), when)
            if alias.name == "*":
                self.found.stars.append(origin[:-1])
            else:
                name = alias.asname or alias.name.partition(".")[0]
                meaning = origin + (alias.name if alias.asname else name)
                if self.imported.get(name, (0, NEVER))[1] in (LATER, NEVER):
                    self.imported[name] = meaning, when
                self._bind(name, meaning, is_top)

    def _assign(self, node: ast.Assign | ast.AnnAssign, is_top: bool) -> None:
        if not is_top or node.value is None:
            return
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            for name in (
                name for name in ast.walk(target) if isinstance(name, ast.Name) and type(name.ctx) is ast.Store
            ):
                self.found.aliases.append(name.id)
                self._bind(name.id, (name is target and self._dotted(node.value)) or None, is_top)
        if len(rows := list(_rows(node.value))) >= _FEWEST_ROWS:
            for key, names in rows:
                self.found.rows.setdefault(key, []).extend(names)

    def _dotted(self, node: ast.expr) -> str:
        """Empty for an expression that is no name."""
        if isinstance(node, ast.Name):
            meaning = self.found.names.get(node.id, f"builtins.{node.id}" if not self.found.stars else None)
            return meaning if isinstance(meaning, str) else f"{self.module}.{node.id}"
        inner = self._dotted(node.value) if isinstance(node, (ast.Attribute, ast.Subscript)) else ""
        return f"{inner}.{node.attr}" if inner and isinstance(node, ast.Attribute) else inner


def _is_slow_import(node: ast.stmt) -> bool:
    """`if TYPE_CHECKING or EAGER:`, by which a lazy package can be told to import everything."""
    test = getattr(node, "test", None)
    return isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or) and "TYPE_CHECKING" in ast.unparse(test)


def _rows(table: ast.expr) -> Iterator[tuple[str, list[str]]]:
    for node in ast.walk(table):
        pairs = [node.elts] if isinstance(node, ast.Tuple) and len(node.elts) == 2 else []
        for key, value in zip(node.keys, node.values) if isinstance(node, ast.Dict) else pairs:
            if isinstance(key, ast.Constant) and isinstance(key.value, str) and key.value.islower():
                texts = (each.value for each in ast.walk(value) if isinstance(each, ast.Constant))
                if names := [text for text in texts if isinstance(text, str) and re.fullmatch(r"[A-Z]\w+", text)]:
                    yield key.value, names
