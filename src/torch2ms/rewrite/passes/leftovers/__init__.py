"""Clear away what has no job left once devices, and other things that MindSpore does not need, are gone."""

from __future__ import annotations

from ...context import Context
from .branches import drop_empty_branches, simplify_branches
from .unused import drop_unused_imports, drop_unused_variables


def clear_away(context: Context) -> None:
    """Called once the file's expressions are rewritten."""
    _drop_dead_statements(context)
    edits = context.editor.count
    simplify_branches(context)
    if context.editor.count != edits:  # a test that is gone may have been the last reader of a variable
        _drop_dead_statements(context)
    drop_unused_imports(context)


def _drop_dead_statements(context: Context) -> None:
    """A variable may be the last reader of another."""
    drop_empty_branches(context)
    while drop_unused_variables(context):
        drop_empty_branches(context)
