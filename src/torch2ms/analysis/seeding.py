"""Whether a program counts on getting the same random numbers twice."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from .values import Kind

if TYPE_CHECKING:
    from .program import ModuleInfo, Program

_RESTORES_STATE = ("torch.set_rng_state", "torch.random.fork_rng", "torch.utils.checkpoint")
_LOOPS_OVER_DATA = ("torch.optim.", "torch.utils.data.", "torchdata.")
_REPEATING = (ast.For, ast.While, ast.ListComp, ast.DictComp, ast.GeneratorExp, ast.FunctionDef, ast.Lambda)


def repeats_its_run(program: Program) -> bool:
    """It restores the random state, or it seeds and does more than pass through its model a few times.

    `nn.Dropout` repeats its first five masks after the seed that it was built with, and no more than that.
    """
    if program.is_open or any(map(program.uses, _RESTORES_STATE)):
        return True
    if not program.uses("torch.manual_seed"):
        return False
    if any(map(program.uses, _LOOPS_OVER_DATA)) or not _seeds_once_at_the_start(program):
        return True
    return any(_runs_a_model_often(program, module, module.tree) for module in program.modules.values())


def _seeds_once_at_the_start(program: Program) -> bool:
    seeds = [
        (module, call)
        for module in program.modules.values()
        for call, target in module.targets.items()
        if target.rule is not None and target.rule.name == "manual_seed"
    ]
    if len(seeds) != 1:
        return False
    module, seed = seeds[0]
    for statement in module.tree.body:
        if getattr(statement, "value", None) is seed:
            return True
        if not isinstance(statement, (ast.FunctionDef, ast.ClassDef)) and any(
            isinstance(node, ast.Call) and module.value(node).may_be(Kind.MODULE) for node in ast.walk(statement)
        ):
            return False
    return False


def _runs_a_model_often(program: Program, module: ModuleInfo, node: ast.AST, may_repeat: bool = False) -> bool:
    """A loop or a function, outside the models themselves, calls one."""
    if node in program.classes and program.classes[node].is_module:
        return False
    if may_repeat and isinstance(node, ast.Call) and module.value(node.func).may_be(Kind.MODULE):
        return True
    may_repeat = may_repeat or isinstance(node, _REPEATING)
    return any(_runs_a_model_often(program, module, child, may_repeat) for child in ast.iter_child_nodes(node))
