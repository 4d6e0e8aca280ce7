"""A call of a method that tensors or modules have: whether the receiver is one, and what the call then gives."""

from __future__ import annotations

import ast

from .apis import Api, Receiver, Target
from .binding import Mismatch, NeedsRuntime, bind, parse_signature
from .frame import Frame
from .member_names import SHARED_NAMES
from .results import bound_arguments, result_of
from .values import (
    ANY_WRITER,
    LOADED,
    NUMPY,
    UNKNOWN,
    Kind,
    Trait,
    Value,
    join,
    sequence_of,
)

_ALSO_OF_MODULES = frozenset({"to", "cuda", "npu", "cpu", "float", "double", "half", "type", "requires_grad_"})
_OF_MODULES_ONLY = frozenset({"train", "eval", "parameters", "modules", "children", "buffers"})


def may_be_meant(frame: Frame, node: ast.Call, operand: ast.expr, rule: Api) -> bool:
    """`self.backbone.relu(x)` and `plt.scatter(x, y, c=colours)` fit no tensor's signature."""
    receiver = frame.values[operand]
    if receiver.kinds == Kind.TENSOR or not rule.api.startswith("Tensor.") or rule.signature is None:
        return True
    if rule.name in _ALSO_OF_MODULES:
        return True
    if rule.name == "repeat" and any(keyword.arg == "axis" for keyword in node.keywords):
        return False  # NumPy's
    signature = parse_signature(rule.signature)
    if not node.keywords and len(node.args) + 1 == len(signature.positional):
        return True
    try:
        names = bind(signature, [operand, *node.args], node.keywords, frame.module.value)
    except (Mismatch, NeedsRuntime) as error:
        return isinstance(error, NeedsRuntime)
    return receiver.acts_as_tensor or names.keys() <= {*signature.names, signature.rest, signature.options, "device"}


def call_member(frame: Frame, node: ast.Call, operand: ast.expr, target: Target) -> Value:
    rule, receiver = target.rule, frame.values[operand]
    if rule is None:
        frame.module.targets[node] = target
        return UNKNOWN
    name = target.api.rpartition(".")[2]
    if target.receiver is Receiver.UNSURE and _only_a_tensor_takes(frame, node, operand, rule, name):
        target = target._replace(receiver=Receiver.KNOWN)
    frame.module.targets[node] = target
    frame.program.apis.add(rule.api)
    if target.receiver is Receiver.UNSURE:
        return _unsure_result(frame, node, operand, rule, name)
    if not target.api.startswith("Tensor."):
        result = result_of(frame, node, rule, [operand, *node.args])
        gives_itself = result.kinds == receiver.kinds == Kind.MODULE and not result.api and name != "get_submodule"
        return receiver if gives_itself else _as_parts(result)
    if name not in _ALSO_OF_MODULES:
        frame.learn_tensor(operand)
    if target.writes:
        return Value(Kind.TENSOR, receiver.traits & ~Trait.PRESUMED | Trait.VIEW)
    return result_of(frame, node, rule, [operand, *node.args])


def _as_parts(result: Value) -> Value:
    """The layers that `children` and its like give may be any of the program's."""
    if result.item is not None:
        items = result.items and tuple(_as_parts(member) for member in result.items)
        result = result._replace(item=_as_parts(result.item), items=items)
    is_part = result.kinds & Kind.MODULE and not result.api and not result.target
    return result._replace(writers=ANY_WRITER) if is_part else result


def _unsure_result(frame: Frame, node: ast.Call, operand: ast.expr, rule: Api, name: str) -> Value:
    receiver = frame.values[operand]
    gives_itself = name in _ALSO_OF_MODULES or (name in ("train", "eval") and receiver == LOADED)
    if gives_itself and frame.program.is_open and not receiver.may_be(Kind.TENSOR):
        return receiver
    if name in _ALSO_OF_MODULES and not receiver.may_be(Kind.FOREIGN | Kind.OBJECT):
        return receiver._replace(
            traits=receiver.traits | Trait.PRESUMED,
            kinds=receiver.kinds | Kind.TENSOR * (not receiver.kinds & Kind.MODULE),
        )
    if name == "split" and (not node.args or frame.values[node.args[0]].is_a(Kind.STR)) and not node.keywords:
        return sequence_of(UNKNOWN)
    if name == "numpy":
        return NUMPY
    result = result_of(frame, node, rule, [operand, *node.args])
    is_telling = receiver.kinds & Kind.UNKNOWN and (name not in SHARED_NAMES or name in ("detach", "expand"))
    if not receiver.kinds & (Kind.TENSOR | Kind.MODULE) and result.kinds & Kind.TENSOR and not is_telling:
        return Value(receiver.kinds, result.traits)
    return join(result, Value(receiver.kinds & (Kind.UNKNOWN | Kind.NUMPY | Kind.FOREIGN) or Kind.UNKNOWN))


def _only_a_tensor_takes(frame: Frame, node: ast.Call, operand: ast.expr, rule: Api, name: str) -> bool:
    receiver = frame.values[operand]
    if name in _ALSO_OF_MODULES or name in frame.program.methods:
        return False
    if frame.program.is_open and not (rule.api.startswith("Tensor.") and receiver.may_be(Kind.TENSOR)):
        return False  # a library's objects have methods of any name
    if not rule.api.startswith("Tensor."):  # a trainer has `train` too, but the project's own are ruled out above
        is_other = receiver.may_be(Kind.FOREIGN | Kind.OBJECT) and not receiver.may_be(Kind.MODULE)
        return not is_other and (name not in SHARED_NAMES or name in _OF_MODULES_ONLY)
    if name not in SHARED_NAMES and receiver.may_be(Kind.TENSOR):
        return not receiver.may_be(Kind.OBJECT)
    if receiver.may_be(Kind.FOREIGN) and not receiver.may_be(Kind.TENSOR) and name != "size":
        return False
    if any(keyword.arg in ("dim", "keepdim") for keyword in node.keywords):
        return True
    if name in ("detach", "expand") and receiver.may_be(Kind.TENSOR):
        return True
    arguments = bound_arguments(frame, node, rule, [operand, *node.args])
    return arguments is not None and rule.needs_a_tensor(arguments, frame.program, frame.scope, node)
