"""What a program's choice of layers shows about whether one of `nn.Cell`'s own methods gives PyTorch's answer."""

from __future__ import annotations

import ast
import re

from ...analysis import facts
from ...analysis.binding import Argument
from ...analysis.program import Program
from ...analysis.values import Kind
from ...support.layer_names import RESERVED_NAMES
from ..model import Call


def _layers(*names: str) -> tuple[str, ...]:
    return tuple(f"torch.nn.{name}" for name in names)


_READY_MADE = ("torchvision.models", "torchvision.ops", "torch.hub", "torch.nn.modules.batchnorm")
#: Their parameters come in another order.
RECURRENT = _layers("LSTM", "GRU", "RNN")
#: They keep as parameters what PyTorch keeps as buffers.
WITH_STATISTICS = (
    *_layers("BatchNorm", "SyncBatchNorm", "InstanceNorm", "LazyBatchNorm", "LazyInstanceNorm", "modules.instancenorm"),
    *_READY_MADE,
)
#: Their parameters have other names.
RENAMED = (*WITH_STATISTICS, *_layers("LayerNorm", "GroupNorm", "RMSNorm", "Embedding", "PReLU", "Transformer"))
#: Their weights have another shape.
WIDER = _layers("Conv1d", "ConvTranspose1d", "LazyConv")
#: They have children that PyTorch's have not.
WITH_INNER_CELLS = (*RECURRENT, *_layers("BatchNorm3d"), "torchvision.models.video")
_NAMED_BY_STRINGS = (*_layers("ModuleDict", "ParameterDict"), "Module.add_module", "Module.register_")


def uses_any(program: Program, prefixes: tuple[str, ...]) -> bool:
    return any(map(program.uses, prefixes))


def lacks(call: Call, *groups: tuple[str, ...]) -> bool:
    """No module that can reach this call holds a layer of these groups."""
    program = call.program
    is_closed = call.node is not None and program.is_whole and not program.searches_torch
    if "self" in call.arguments and call["self"].may_be(Kind.UNKNOWN) and program.uses("torch.load"):
        # A whole model from a file has layers that the program does not show.
        is_closed = is_closed and any(class_.is_module for class_ in program.classes.values())
    return is_closed and not any(uses_any(program, group) for group in groups)


def keeps_names(call: Call) -> bool:
    """No attribute of a module has been given an underscore."""
    program = call.program
    if uses_any(program, _NAMED_BY_STRINGS) and not RESERVED_NAMES.isdisjoint(facts.strings(program)):
        return False
    return RESERVED_NAMES.isdisjoint(program.module_attributes)


def is_own_class(receiver: Argument) -> bool:
    """The receiver is of one of the project's classes, so a layer's attributes have PyTorch's names."""
    return receiver.value.project_class is not None


def is_super(receiver: Argument) -> bool:
    return isinstance(receiver.node, ast.Call) and getattr(receiver.node.func, "id", "") == "super"


def fits_a_cell(name: str) -> bool:
    """A Cell takes this name for a member as it is."""
    return re.fullmatch(r"[\w-]*", name, re.ASCII) is not None and name not in RESERVED_NAMES


def is_plain_name(name: Argument) -> bool:
    """The name fits a Cell. A computed name is taken to be an ordinary one."""
    return not isinstance(name.node, ast.Constant) or fits_a_cell(str(name.node.value))
