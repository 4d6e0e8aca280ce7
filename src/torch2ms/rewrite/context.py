"""What the passes share while one file is rewritten."""

from __future__ import annotations

import ast
import re
from collections import Counter
from itertools import accumulate

from ..analysis.program import ModuleInfo, Program, Scope
from ..analysis.syntax import COMMENT_OR_STRING, bare_code
from ..diagnostics import Code, Diagnostic
from ..diagnostics.conversion import NO_EQUAL
from ..rules.templates.precedence import binding_needed
from ..rules.templates.rendering import Text, expression, is_atom
from .records import Source
from .text.editor import Editor, Located


def comments_in(code: str) -> list[str]:
    return [comment for comment in COMMENT_OR_STRING.findall(code) if comment[0] == "#"] if "#" in code else []


class Context:
    def __init__(self, source: Source, module: ModuleInfo, program: Program, jit: bool = False) -> None:
        self.source, self.module, self.program, self.jit = source, module, program, jit
        self.editor = Editor(source.text)
        self.value = module.value
        self.diagnostics: list[Diagnostic] = []
        self.apis: Counter[str] = Counter()
        #: Entries of `ms_support` that the text does not show: the members of a package that is searched by name.
        self.support: set[str] = set()
        #: The functions of `ms_support` that must have corrected MindSpore before the file runs.
        self.mends: set[str] = set()
        #: The quirks that stay, by name, each with the lines that can meet it.
        self.differences: dict[str, dict[int, Diagnostic]] = {}
        #: The nodes that `--jit` puts in a graph.
        self.compiled: set[ast.AST] = set()
        #: The nodes from the module down to the one being rewritten, and the function that it is in.
        self.path: list[ast.AST] = []
        self.scope: Scope = module.scope
        #: The quotation mark for new strings: the file's usual one, or the other one inside an f-string.
        self.quote = _usual_quote(self.editor, module)
        #: Statements to remove. `imports` does that last, when it can tell which blocks would be left empty.
        self.removed: set[ast.stmt] = set()
        #: Names that the project's strings and configuration files mention.
        self.words: frozenset[str] = frozenset()
        #: Imported packages that need PyTorch, as their metadata shows, and are not converted.
        self.lacking: frozenset[str] = frozenset()
        #: Expressions to cut off from autograd, which the training pass chose.
        self.cuts: set[ast.AST] = set()
        #: Calls that the training pass writes. The traversal rewrites only their arguments.
        self.planned: set[ast.Call] = set()
        #: The `if` statements, each after those inside it.
        self.branches: list[ast.If] = []
        #: The variables that the port no longer reads, each with its function or file.
        self.unread: set[tuple[ast.AST, str]] = set()
        #: What `leftovers` has taken out of `a, b = c, d`, and the names that it found each edit to drop.
        self.dropped_targets: dict[ast.stmt, set[ast.Name]] = {}
        self.dropped_names: dict[tuple[int, int, str], set[str]] = {}
        self._atoms: dict[ast.AST, bool] = {}

    @property
    def parent(self) -> ast.AST:
        return self.path[-2]

    @property
    def statement(self) -> ast.stmt:
        return next(node for node in reversed(self.path) if isinstance(node, ast.stmt))

    def text(self, node: ast.expr) -> Text:
        """The node's text, with what has been rewritten inside it."""
        code = self.editor.text(node)
        if type(node) is ast.NamedExpr or (type(node) is ast.Tuple and not is_bracketed(code)):
            return Text(f"({code})")
        if (atom := self._atoms.get(node)) is None:
            atom = type(node) is ast.Name or is_atom(node) or type(node) is ast.Tuple
        return Text(code, atom and not ("\n" in code and _breaks_outside_brackets(code)))

    def make(self, template: str, /, **parts: ast.expr | Text | str) -> Text:
        """Fill a template with nodes or texts."""
        texts = {name: self.text(part) if isinstance(part, ast.expr) else part for name, part in parts.items()}
        return expression(template, self.quote, **texts)

    def string(self, text: str) -> str:
        """A string literal that holds exactly this text, and that may stand inside an f-string."""
        plain = re.sub(r"""['"\\{}#\x00-\x1f]""", "", text)
        return f"{self.quote}{plain}{self.quote}"

    def replace(self, node: ast.expr, text: Text) -> None:
        """Replace the node being rewritten, or one of its children, keeping every comment."""
        parent = self.parent if node is self.path[-1] else self.path[-1]
        is_broken = "\n" in text.code and _breaks_outside_brackets(text.code) and not self._is_in_brackets(node)
        if is_broken or (not text.is_atom and text.binding(binding_needed(parent, node)) != text.code):
            start, end = self.editor.span(node)
            has_brackets = self.editor.source[start - 1 : start] + self.editor.source[end : end + 1] == "()"
            text = text if has_brackets else Text(f"({text.code})")
        self.keep_comments(node, text.code)
        self._atoms[node] = text.is_atom
        self.editor.replace(node, text.code)

    def _is_in_brackets(self, node: ast.expr) -> bool:
        before = self.editor.source[self.editor.start(self.statement) : self.editor.start(node)]
        return _depth(before) > 0

    def replace_statement(self, node: ast.stmt, text: Text) -> None:
        self.keep_comments(node, text.code)
        self.editor.replace(node, text.code)

    def replace_with_lines(self, node: ast.stmt, lines: list[str]) -> None:
        """Put several simple statements in the place of one."""
        separator = f"\n{self.editor.indentation(node)}" if self.editor.starts_line(node) else "; "
        self.editor.replace(node, separator.join(lines))

    def keep_comments(self, node: Located, code: str, statement: ast.stmt | None = None) -> None:
        """Move the node's comments that `code` lacks above its statement."""
        if node.lineno != node.end_lineno:
            statement, kept = statement or self.statement, comments_in(code)
            for comment in comments_in(self.editor.text(node)):
                if comment not in kept:
                    self.editor.insert(
                        self.editor.line_start(statement.lineno), f"{self.editor.indentation(statement)}{comment}\n"
                    )

    def diagnostic(self, node: Located, code: Code, message: str, remedy: str = "") -> Diagnostic:
        column = self.editor.start(node) - self.editor.line_start(node.lineno) + 1
        line = self.editor.lines[node.lineno - 1]
        remedy = remedy or code.remedy
        return Diagnostic(code.code, self.source.path, node.lineno, column, message, remedy, line, code.is_note)

    def report(self, node: Located, code: Code, message: str, remedy: str = "") -> None:
        self.diagnostics.append(self.diagnostic(node, code, message, remedy))

    def failure(self, node: Located, code: Code, message: str, remedy: str = "", lazy: bool = False) -> Text:
        """Report a line for a person, and give the expression that raises when reached (if `lazy`, when used)."""
        self.report(node, code, message, remedy)
        helper = "gap" if self.program.is_library else "not_converted_on_use" if lazy else "not_converted"
        if self.program.is_library and self.path and code is not NO_EQUAL and _is_whole(self.statement, node):
            helper = "gap_with_effect"
        return self.make(
            f"ms_support.{helper}({{code}}, {{why}})", code=self.string(code.code), why=self.string(message)
        )


def _is_whole(statement: ast.stmt, node: Located) -> bool:
    return node is statement or (isinstance(statement, ast.Expr) and statement.value is node)


def _usual_quote(editor: Editor, module: ModuleInfo) -> str:
    strings = (node for node in module.nodes[ast.Constant] if type(node.value) is str)
    marks = Counter(editor.source[(end := editor.end(node)) - 1 : end] for node in strings)
    return "'" if marks["'"] > marks['"'] else '"'


def _depth(code: str) -> int:
    code = bare_code(code)
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))


def _breaks_outside_brackets(code: str) -> bool:
    depth = 0
    for line in bare_code(code).split("\n")[:-1]:
        depth += _depth(line)
        if depth <= 0 and not line.endswith("\\"):
            return True
    return False


def is_bracketed(code: str) -> bool:
    """The first bracket closes at the very end."""
    if code[:1] != "(":
        return False
    depths = accumulate((character in "([{") - (character in ")]}") for character in bare_code(code))
    return sum(depth == 0 for depth in depths) == 1
