"""Parts of a graph that outlive a step.

PyTorch lets any number of backward passes cross an operation that saved no tensor. MindSpore lets one.
"""

from __future__ import annotations

import ast

from ...analysis.values import Trait
from .flow import CUTS, Flow, last_name


def reuses_a_copy_of_a_parameter(flow: Flow) -> bool:
    """As in `start = weight.clone()` before the loop whose loss reads `start`."""
    backwards = [use for use in flow.loads["backward"] if isinstance(use, ast.Attribute)]
    for use in flow.loads["clone"]:
        call = flow.parents[use]
        if not (isinstance(use, ast.Attribute) and flow.value(use.value).has(Trait.PARAMETER)):
            continue
        is_cut = last_name(flow.parents[call]) in CUTS or flow.is_unrecorded(use)
        if (
            not is_cut
            and flow.scope_of[use].name != "forward"
            and not any(_in_one_round(flow, use, b) for b in backwards)
        ):
            return True
    return False


def _in_one_round(flow: Flow, first: ast.AST, second: ast.AST) -> bool:
    """The first node runs again each time that the second does."""
    loops = (node for node in flow.ancestors(second) if isinstance(node, (ast.For, ast.While)))
    loop = next(loops, None)
    return flow.scope_of[first] is flow.scope_of[second] and (loop is None or loop in flow.ancestors(first))
