"""Patch PyTorch, in this process only, so that the recorder sees the program."""

from __future__ import annotations

import inspect
import os
import sys
from typing import Any

import torch
from torch.nn import Module, functional
from torch.nn.modules import module as module_hooks
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from .. import first_use
from ..draws import SEED
from ..outputs import object_to_file
from ..session import Session
from ..tracing import LOSS_NAME
from . import cuda, data, functions, precision, randomness
from .calls import Calls
from .inventory import is_builtin
from .recorder import Recorder
from .shaking import Shaken
from .training import Training


def install(session: Session) -> Recorder:
    with torch.device("cpu"):  # such a block knows the functions that make tensors as they are at its first use
        torch.empty(0)
    recorder = Shaken(session) if session.job.get("shake") else Recorder(session)
    calls = Calls(recorder)
    _watch_modules(recorder, calls)
    _watch_training(recorder)
    data.install(recorder)
    randomness.install(recorder, calls)
    _run_plainly(session)
    precision.install(recorder)
    cuda.install(recorder)
    _watch_results(recorder)
    functions.install(recorder, calls)
    first_use.watch(recorder.tracer, Module, recorder.early_call)
    torch.manual_seed(SEED)
    recorder.tracer.start()
    return recorder


def _watch_modules(recorder: Recorder, calls: Calls) -> None:
    patches, inventory, session = recorder.session.patches, recorder.inventory, recorder.session

    def born(real: Any, module: Any, *arguments: Any, **options: Any) -> None:
        real(module, *arguments, **options)
        inventory.born(module)
        for kind in type(module).__mro__:  # people also call `forward` themselves
            is_plain = inspect.isfunction(vars(kind).get("forward"))
            if is_plain and not is_builtin(kind) and not patches.has(kind, "forward"):
                patches.wrap(kind, "forward", calls.call)

    def read(real: Any, *arguments: Any, **options: Any) -> Any:
        content = real(*arguments, **options)
        inventory.read(content)
        return content

    def load(real: Any, module: Any, state_dict: Any, *arguments: Any, **options: Any) -> Any:
        result = real(module, state_dict, *arguments, **options)
        inventory.loaded(module, state_dict)
        return result

    def save(real: Any, obj: Any, f: Any, *arguments: Any, **options: Any) -> None:
        inventory.has_saved = True
        if isinstance(f, (str, os.PathLike)):  # PyTorch opens the file in compiled code
            f = session.shadow.redirect(lambda path: session.shadow.for_writing(path, keep=False), f)
        real(obj, f, *arguments, **options)

    patches.wrap(Module, "__init__", born)
    patches.wrap(Module, "__setstate__", born)
    patches.wrap(Module, "__call__", calls.call)
    patches.wrap(Module, "load_state_dict", load)
    patches.wrap(torch, "load", read)
    patches.wrap(torch, "save", save)
    module_hooks.register_module_parameter_registration_hook(inventory.registered)
    module_hooks.register_module_buffer_registration_hook(inventory.registered)


def _watch_training(recorder: Recorder) -> None:
    patches, training = recorder.session.patches, Training(recorder)
    patches.wrap(torch.autograd, "backward", training.backward)
    patches.wrap(torch.autograd, "grad", training.grad)
    patches.wrap(Optimizer, "__init__", training.created)
    register_optimizer_step_pre_hook(training.before_step)
    register_optimizer_step_post_hook(training.after_step)
    for name in dir(functional):
        if LOSS_NAME.search(name) and not name.startswith("_"):
            patches.wrap(functional, name, training.loss_function)


def _watch_results(recorder: Recorder) -> None:
    """Also note the lines that choose first weights: the port's are replaced, so these are not compared."""

    def initialise(real: Any, *arguments: Any, **options: Any) -> Any:
        is_direct = recorder.program.path_of(sys._getframe(2).f_code.co_filename)
        if is_direct and (place := recorder.program.place()) not in recorder.run["initialisers"]:
            recorder.run["initialisers"].append(place)
        return real(*arguments, **options)

    recorder.outputs.install()
    recorder.outputs.watch_saving(torch, "save", object_to_file)
    for name in dir(torch.nn.init):
        if name.endswith("_") and not name.startswith("_"):
            recorder.session.patches.wrap(torch.nn.init, name, initialise)


def _run_plainly(session: Session) -> None:
    """Compiled and fused code hides its layers."""

    def unchanged(target: Any = None, *arguments: Any, **options: Any) -> Any:
        return unchanged if target is None else target

    for owner, name in ((torch, "compile"), (torch.jit, "script"), (torch.jit, "trace")):
        session.patches.set(owner, name, unchanged)
    session.patches.set(torch.jit, "save", lambda *arguments, **options: None)
    session.patches.set(Module, "compile", lambda *arguments, **options: None)
    if hasattr(torch.backends, "mha"):
        torch.backends.mha.set_fastpath_enabled(False)
