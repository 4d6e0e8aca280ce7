"""Parse a source within the stated limit of nesting, and check that a port parses."""

from __future__ import annotations

import ast
import symtable
from itertools import accumulate

from ...analysis.syntax import blocks_of, children_of, statements_in

#: The deepest syntax tree that is converted. A sum of 500 terms is 500 deep.
DEEPEST_TREE = 500
_TOO_DEEP = f"nested more than {DEEPEST_TREE} deep"
_SIMPLE = frozenset({ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return, ast.Assert, ast.Raise})


def parse(text: str) -> ast.Module:
    """Raises SyntaxError, or RecursionError if the tree is too deep."""
    try:
        tree = ast.parse(text)
    except (MemoryError, RecursionError) as error:
        raise RecursionError(_TOO_DEEP) from error
    except ValueError as error:
        raise SyntaxError(str(error)) from error
    _check_depth(tree.body, DEEPEST_TREE, [0, *accumulate(map(len, text.split("\n")))])
    return tree


def _check_depth(block: list[ast.stmt], room: int, line_ends: list[int]) -> None:
    """A statement is no deeper than it has characters, so few need to be measured."""
    for statement in block:
        start = line_ends[statement.lineno - 1]
        if line_ends[statement.end_lineno or 0] - start < room:
            continue
        inner_blocks = list(blocks_of(statement))
        for inner in inner_blocks:
            _check_depth(inner, room - 1, line_ends)
        if inner_blocks and line_ends[inner_blocks[0][0].lineno] - start < room:
            continue
        level: list[ast.AST] = [statement]
        for _ in range(room):
            level = [child for node in level for child in children_of(node) if not isinstance(child, ast.stmt)]
            if not level:
                break
        else:
            raise RecursionError(_TOO_DEEP)


def is_valid_port(text: str, source_lines: list[str], source: ast.Module) -> bool:
    """As `is_valid`, without parsing again the lines that are each a whole simple statement of the source.

    Such a line is replaced by `pass`. If the text then parses, that keyword is a statement or lies in a string, and
    the line is as valid in either place.
    """
    shortened = {}
    for statement in statements_in(source):
        if statement.lineno == statement.end_lineno and type(statement) in _SIMPLE:
            line, start = source_lines[statement.lineno - 1], statement.col_offset
            is_whole = statement.end_col_offset == len(line) and line.isascii() and not line[:start].strip(" \t")
            if is_whole and '"""' not in line and "'''" not in line:
                shortened[line] = f"{line[:start]}pass"
    lines = text.split("\n")
    return is_valid("\n".join(map(shortened.get, lines, lines))) or is_valid(text)


def is_valid(text: str) -> bool:
    """Building the symbol table parses the text in half the time that `ast` takes."""
    try:
        symtable.symtable(text, "port", "exec")
    except SyntaxError:
        try:
            ast.parse(text)  # the table also refuses some scoping that the source may have had
        except SyntaxError:
            return False
    return True
