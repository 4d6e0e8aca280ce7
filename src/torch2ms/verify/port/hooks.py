"""Patch MindSpore, in this process only, so that the replay sees the port. Compiled code runs eagerly."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import context, nn, ops
from mindspore.experimental.optim import lr_scheduler

from .. import first_use
from ..draws import SEED
from ..outputs import object_to_file, tensors_to_file
from ..session import Session
from ..tracing import LOSS_NAME, SUPPORT_MODULES
from . import cells as view
from . import functions, precision, randomness
from .calls import Calls
from .data import Data, in_order
from .graph import Graph
from .optimizers import Optimizers
from .private import SAVE_CHECKPOINT, checkpoint_content, wrap_set_mode
from .replay import Replay
from .steps import Steps


def install(session: Session) -> Steps:
    replay = Replay(session)
    steps = Steps(replay)
    data, optimizers = Data(steps), Optimizers(steps)
    ms.set_seed(SEED)
    _run_eagerly(replay, steps.graph)
    _watch_cells(replay, Calls(steps))
    _watch_places(replay)
    data.install()
    optimizers.install()
    randomness.install(replay)
    functions.install(replay)
    precision.install(replay)
    steps.coverage.install()
    steps.outputs.install()
    steps.outputs.watch_saving(*SAVE_CHECKPOINT, checkpoint_content)
    session.imports.after(SUPPORT_MODULES, lambda module: _watch_support(module, steps, data, optimizers))
    first_use.watch(replay.tracer, nn.Cell, steps.weights.early_call)
    replay.tracer.start()
    return steps


def _run_eagerly(replay: Replay, graph: Graph | None) -> None:
    patches = replay.session.patches
    os.environ["MS_JIT"] = "0"

    def set_mode(real: Any, settings: Any, mode: int) -> None:
        if mode == context.GRAPH_MODE:
            replay.findings.note("The port asks for graph mode; it ran eagerly for the comparison.")
        real(settings, context.PYNATIVE_MODE)

    def jit(real: Any, function: Any = None, **options: Any) -> Any:
        if function is None:
            return lambda function: jit(real, function, **options)
        return graph.watch_function(real, function, options) if graph else function

    wrap_set_mode(patches, set_mode)
    patches.wrap(ms, "jit", jit)
    patches.set(ms, "export", lambda *arguments, **options: None)  # it would compile the patched cells
    if ms.get_context("device_target") == "CPU":
        ms.runtime.launch_blocking()


def _watch_cells(replay: Replay, calls: Calls) -> None:
    patches = replay.session.patches

    def born(cell: Any) -> None:
        replay.cells.born(cell)
        for kind in type(cell).__mro__:  # people also call `construct` themselves
            is_plain = inspect.isfunction(vars(kind).get("construct")) and not issubclass(kind, view.OPTIMIZERS)
            if is_plain and not view.is_library(kind) and not patches.has(kind, "construct"):
                patches.wrap(kind, "construct", calls.call)

    new = nn.Cell.__new__

    def make(kind: type, *arguments: Any, **options: Any) -> Any:
        cell = new(kind, *arguments, **options)
        born(cell)
        return cell

    def initialised(real: Any, cell: Any, *arguments: Any, **options: Any) -> None:
        real(cell, *arguments, **options)
        born(cell)

    patches.set(nn.Cell, "__new__", staticmethod(make))
    patches.wrap(nn.Cell, "__init__", initialised)
    patches.wrap(nn.Cell, "__call__", calls.call)


def _watch_places(replay: Replay) -> None:
    """Note the lines that set the mode, make a schedule or compute a loss, to point at them later."""
    patches, program = replay.session.patches, replay.program

    def noting(note: Callable[[Any], None]) -> Callable[..., Any]:
        def wrapper(real: Any, *arguments: Any, **options: Any) -> Any:
            if replay.is_watching():
                note(program.place())
            return real(*arguments, **options)

        return wrapper

    def mode(place: Any) -> None:
        replay.mode_place = place

    def loss(place: Any) -> None:
        if not (replay.matches.stack and view.is_library(type(replay.matches.stack[-1].cell))):
            replay.loss_place = place

    patches.wrap(nn.Cell, "set_train", noting(mode))
    schedule = functools.partial(_note_schedule, replay)
    patches.wrap(lr_scheduler.LRScheduler, "__init__", schedule)
    patches.wrap(nn.learning_rate_schedule.LearningRateSchedule, "__init__", schedule)
    for name in dir(nn):
        if name.endswith("_lr"):
            patches.wrap(nn, name, schedule)
    for name in dir(ops):
        if LOSS_NAME.search(name) and name.islower() and inspect.isfunction(getattr(ops, name)):
            patches.wrap(ops, name, noting(loss))


def _note_schedule(replay: Replay, real: Any, *arguments: Any, **options: Any) -> Any:
    replay.schedule_places.append(replay.program.place())
    return real(*arguments, **options)


def _is_a_sampler(caller: Any) -> bool:
    return any("Sampler" in kind.__name__ for kind in type(getattr(caller, "sampler", caller)).__mro__)


def _watch_support(module: ModuleType, steps: Steps, data: Data, optimizers: Optimizers) -> None:
    """Patch a module of the port's `ms_support`, which holds only what the port uses."""
    replay, patches, members = steps.replay, steps.replay.session.patches, vars(module)
    own = {name: value for name, value in members.items() if getattr(value, "__module__", None) == module.__name__}
    for name, content in (
        ("save", object_to_file),
        ("save_weights", object_to_file),
        ("save_safetensors", tensors_to_file),
    ):
        if name in own and (".checkpoint." in module.__name__ or name != "save"):
            steps.outputs.watch_saving(module, name, content)
    if "Optimizer" in own:
        patches.wrap(own["Optimizer"], "__init__", optimizers.created)
    for name in own.keys() & {"LRScheduler", "CosineSchedule"}:
        patches.wrap(own[name], "__init__", functools.partial(_note_schedule, replay))
    if "RandomSampler" in own:
        patches.set(own["RandomSampler"], "__iter__", lambda self: in_order(len(self.data_source), len(self)))
    if "WeightedRandomSampler" in own:
        patches.set(own["WeightedRandomSampler"], "__iter__", lambda self: in_order(len(self.weights), len(self)))
    if "Draws" in own:

        def permutation(real: Any, draws: Any, length: int) -> list[int]:
            if replay.paused and not _is_a_sampler(sys._getframe(2).f_locals.get("self")):
                return real(draws, length)  # for an augmentation
            data.note_shuffle()
            return (replay.draws.permutation(length) if replay.matches.stack else np.arange(length)).tolist()

        patches.wrap(own["Draws"], "permutation", permutation)
        if "global_draws" in members:
            data.seed_support = members["global_draws"].seed
