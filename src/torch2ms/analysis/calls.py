"""The value of a call, and what the call shows about the function's parameters."""

from __future__ import annotations

import ast

from .apis import Receiver, Target, is_initialiser
from .assignments import note_write, put, set_attribute
from .attributes import read_attribute
from .binding import literal
from .frame import Frame, view_base
from .libraries import library_result, member_of
from .members import resolve_member
from .program import ClassInfo, Scope
from .receivers import call_member, may_be_meant
from .results import result_of
from .values import (
    MODULE,
    NOTHING,
    NUMPY,
    PRESUMED,
    STR,
    TENSOR,
    UNKNOWN,
    UNRELATED,
    Kind,
    Trait,
    Value,
    join,
    join_all,
    options_of,
    sequence_of,
    tuple_of,
)

_SEQUENCE_LAYERS = ("torch.nn.LSTM", "torch.nn.GRU", "torch.nn.RNN", "torch.nn.MultiheadAttention")
_ADDS_ONE = frozenset({"append", "insert", "add", "add_module", "appendleft"})
#: How many of the project's methods a call on a receiver of unknown class is taken to reach.
_MOST_NAMESAKES = 4


def evaluate_call(frame: Frame, node: ast.Call) -> Value:
    function = node.func
    if type(function) is ast.Attribute:
        receiver = frame.evaluate(function.value)
        _evaluate_arguments(frame, node)
        if function.attr in ("sum", "mean"):
            _note_selection(frame, node.args[0] if receiver.kinds == Kind.NAME and node.args else function.value)
        if receiver.kinds not in (Kind.NAME, Kind.DEFINITION):
            return _call_method(frame, node, function, receiver)
        callee = frame.values[function] = read_attribute(frame, receiver, function.attr)
    else:
        callee = frame.evaluate(function)
        _evaluate_arguments(frame, node)
    return _call_value(frame, node, callee)


def _note_selection(frame: Frame, node: ast.expr) -> None:
    """`x[:n].sum()` and `x[keep].sum()` may be sums of nothing, which MindSpore leaves unwritten."""
    if isinstance(node, ast.Subscript) and frame.values[node].may_be(Kind.TENSOR | Kind.UNKNOWN):
        for part in node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]:
            is_cut = isinstance(part, ast.Slice) and (
                part.lower or (part.upper and not isinstance(part.upper, ast.Constant))
            )
            if is_cut or frame.values[part].may_be(Kind.UNKNOWN):
                frame.values[node] = frame.values[node].adding(Trait.EMPTY)


def _evaluate_arguments(frame: Frame, node: ast.Call) -> None:
    frame.module.targets.pop(node, None)
    for argument in node.args + [keyword.value for keyword in node.keywords] if node.keywords else node.args:
        value = frame.evaluate(argument)
        if value.kinds == Kind.DEFINITION and isinstance(value.target, Scope):
            _call_from_anywhere(frame, value.target)


def _call_from_anywhere(frame: Frame, function: Scope) -> None:
    for name in function.positional[bool(function.binds) :]:
        frame.program.grow(function.parameters[name], UNKNOWN)


def _call_value(frame: Frame, node: ast.Call, callee: Value, on_instance: bool = False) -> Value:
    if callee.kinds == Kind.NAME and callee.api:
        return _call_library(frame, node, callee.api, callee.has(Trait.IMPORTED))
    if callee.kinds == Kind.DEFINITION and isinstance(function := callee.target, Scope):
        return _call_function(
            frame, node, function, int(function.binds == "class" or (on_instance and bool(function.binds)))
        )
    if callee.kinds == Kind.DEFINITION and isinstance(class_ := callee.target, ClassInfo):
        if constructor := class_.method("__init__"):
            _call_function(frame, node, constructor, 1)
            for argument in node.args:
                frame.share(argument)  # the object may keep it
        return Value(Kind.MODULE if class_.is_module else Kind.OBJECT, 0, class_.api, class_)
    owner = callee.project_class
    if owner and (method := owner.method("__call__") or (owner.is_module and owner.method("forward"))):
        return _call_overridable(frame, node, owner, method)
    if callee.kinds == Kind.FOREIGN or not callee.kinds:
        return callee
    return _call_layer(frame, node, callee)


def _call_layer(frame: Frame, node: ast.Call, callee: Value) -> Value:
    """A call of one of PyTorch's layers, or of something unknown that is used like one."""
    given = frame.values[node.args[0]] if node.args else NOTHING
    if callee.writers and node.args:
        frame.program.writing_calls[node] = frame.scope, callee.writers
    if not callee.kinds & Kind.MODULE:
        if given.kinds & Kind.TENSOR:
            return PRESUMED.without(Trait.SHARED)
        return join(MODULE, UNKNOWN) if _may_build_a_module(frame, node, callee) else UNKNOWN
    api = callee.api or "torch.nn.Sequential"
    if api.startswith(_SEQUENCE_LAYERS):
        return PRESUMED.without(Trait.SHARED)
    if api != "torch.nn.Sequential" and node.args:
        frame.learn_tensor(node.args[0])
    may_be_input = callee.has(Trait.TRANSPARENT) and node.args and frame.share(node.args[0]).has(Trait.SHARED)
    return TENSOR.adding(given.traits & (Trait.CONTAGIOUS | Trait.SHARED * bool(may_be_input)))


def _may_build_a_module(frame: Frame, node: ast.Call, callee: Value) -> bool:
    """`models[name](options)` or `packages[name].Model(options)`, where the choice is made at run time."""
    modules = (class_ for class_ in frame.program.classes.values() if class_.is_module)
    if callee.kinds & Kind.DEFINITION and isinstance(node.func, (ast.Subscript, ast.Name)):
        return any(modules)
    name = getattr(node.func, "attr", "")
    return name[:1].isupper() and any(class_.node.name == name for class_ in modules)


def _call_overridable(frame: Frame, node: ast.Call, owner: ClassInfo, method: Scope) -> Value:
    overrides = [child.methods[method.name] for child in owner.descendants() if method.name in child.methods]
    results = [_call_function(frame, node, each, int(bool(each.binds))) for each in (*overrides, method)]
    return join_all(results)


def _call_function(frame: Frame, node: ast.Call, function: Scope, skipped: int) -> Value:
    assert not isinstance(function.node, ast.Module)
    program, spec = frame.program, function.node.args
    frame.module.callees[node] = function, skipped
    names = function.positional[skipped:]
    is_open = False
    for index, argument in enumerate(node.args):
        if type(argument) is ast.Starred:
            is_open = True
            break
        if index < len(names):
            program.grow(function.parameters[names[index]], _passed(frame, argument))
            if view_base(argument, frame.values) is not argument:
                function.given_views.add(names[index])
    for keyword in node.keywords:
        if keyword.arg is None:
            is_open = True
            for name, value in frame.values[keyword.value].options:
                program.grow(function.parameters[name], value.without(Trait.IMPORTED | Trait.VIEW))
        else:
            program.grow(function.parameters[keyword.arg], _passed(frame, keyword.value))
    if is_open:
        for name in (*names[max(len(node.args) - 1, 0) :], *(argument.arg for argument in spec.kwonlyargs)):
            program.grow(function.parameters[name], UNKNOWN)
    function.is_called = True
    frame.run_first(function)
    result = frame.read(function.result)
    if result.traits & Trait.ARGUMENT:  # the function may hand back what it was given
        given = [frame.share(argument) for argument in node.args if frame.values[argument].kinds & Kind.TENSOR]
        return result.without(Trait.ARGUMENT).adding(join_all(given).traits & (Trait.SHARED | Trait.ARGUMENT))
    return result


def _passed(frame: Frame, argument: ast.expr) -> Value:
    value = frame.values[argument].without(Trait.IMPORTED | Trait.ARGUMENT)
    if value.kinds & Kind.TENSOR and isinstance(view_base(argument, frame.values), ast.Name):
        return value.without(Trait.VIEW).adding(Trait.SHARED)
    return value.without(Trait.VIEW)


def _call_library(frame: Frame, node: ast.Call, api: str, is_imported: bool) -> Value:
    if api == "builtins.super":
        return frame.lookup(frame.scope.positional[0]) if frame.scope.owner and frame.scope.positional else UNKNOWN
    if api == "builtins.getattr" and len(node.args) > 1 and isinstance(name := literal(node.args[1]), str):
        return join(read_attribute(frame, frame.values[node.args[0]], name).without(Trait.IMPORTED), UNKNOWN)
    if (
        api in ("builtins.getattr", "builtins.vars")
        and node.args
        and frame.catalogue.is_torch(frame.values[node.args[0]].api or "")
    ):
        frame.program.searches_torch = True
    if api == "builtins.dict" and not node.args and node.keywords and all(word.arg for word in node.keywords):
        members = {str(word.arg): frame.share(word.value) for word in node.keywords}
        return options_of(members, join_all(members.values()))
    if not frame.catalogue.is_torch(api):
        return library_result(api, [frame.values[argument] for argument in node.args], bool(node.keywords))
    rule = frame.catalogue.find(api)
    target = Target(api, rule, Receiver.NONE, bool(rule and rule.writes))
    is_member = (
        rule is None and frame.catalogue.find(api.rpartition(".")[0]) is not None
    )  # as in `nn.Module.__init__(self)`
    if is_imported and not is_member and not (rule and rule.signature is None and rule.converts):
        frame.module.targets[node] = target
        has_flag = (
            node.keywords
            and any(keyword.arg == "inplace" for keyword in node.keywords)
            and not frame.catalogue.is_layer(api)
        )
        if node.args and (target.writes or has_flag or is_initialiser(api)):
            note_write(frame, node.args[0])
    return result_of(frame, node, rule, node.args) if rule and rule.signature is not None else UNKNOWN


def _call_method(frame: Frame, node: ast.Call, function: ast.Attribute, receiver: Value) -> Value:
    name, program = function.attr, frame.program
    owner = receiver.project_class
    if owner and is_super(function.value):
        frame.values[function] = UNKNOWN
        if method := owner.method(name, inherited=True):
            return _call_function(frame, node, method, 1)
        if name == "forward":
            return _call_layer(frame, node, receiver)
        receiver = receiver._replace(target=None, api=owner.api or "")
    elif owner and (method := owner.method(name)) and not method.is_property:
        frame.values[function] = UNKNOWN
        return _call_overridable(frame, node, owner, method)
    _note_container(frame, node, function, receiver)
    target = resolve_member(program, receiver, name, is_call=True) if receiver.kinds else None
    if target and target.rule and not may_be_meant(frame, node, function.value, target.rule):
        target = None
    if not owner and receiver.kinds & (Kind.UNKNOWN | Kind.MODULE | Kind.OBJECT):
        namesakes = program.methods.get(name, ())
        if len(namesakes) <= _MOST_NAMESAKES and not receiver.acts_as_tensor and not receiver.api:
            for method in namesakes:
                _call_function(frame, node, method, int(bool(method.binds)))
    if target is not None:
        frame.values[function] = UNKNOWN
        return call_member(frame, node, function.value, target)
    if receiver.is_a(Kind.NUMPY | Kind.FOREIGN | Kind.STR | Kind.SEQUENCE | Kind.DICT) or (receiver.item and not owner):
        frame.values[function] = UNKNOWN
        return _plain_method(receiver, name)
    callee = frame.values[function] = read_attribute(frame, receiver, name)
    if callee.kinds == Kind.UNKNOWN and name in _ARRAY_METHODS:
        return _ARRAY_METHODS[name]
    return _call_value(frame, node, callee, on_instance=True)


#: Methods that tensors lack, so that their results are not tensors either.
_ARRAY_METHODS = {
    "astype": NUMPY,
    **dict.fromkeys(("groupby", "convert", "to_numpy", "dropna", "value_counts", "reset_index"), UNRELATED),
    **dict.fromkeys(("strip", "rstrip", "lower", "upper", "format", "replace", "join", "readline"), STR),
}


def is_super(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "super"


def _note_container(frame: Frame, node: ast.Call, function: ast.Attribute, receiver: Value) -> None:
    name = function.attr
    if not node.args:
        return
    if receiver.kinds & (Kind.SEQUENCE | Kind.MODULE) and (name in _ADDS_ONE or name == "extend"):
        item = frame.share(node.args[-1])
        if name == "extend":
            item = member_of(item)._replace(writers=item.writers)
        put(frame, function.value, item, in_turn=name != "insert")
    if name in ("register_buffer", "register_parameter", "add_module") and isinstance(
        key := literal(node.args[0]), str
    ):
        given = [*node.args[1:2], *(keyword.value for keyword in node.keywords if keyword.arg != "persistent")]
        set_attribute(frame, receiver, key, frame.values[given[0]] if given else UNKNOWN)
        if name == "register_buffer":
            frame.program.buffers.add(key)
            (owner.buffers if (owner := receiver.project_class) else frame.program.loose_buffers).add(key)


def _plain_method(receiver: Value, name: str) -> Value:
    if receiver.kinds == Kind.NUMPY:
        return UNKNOWN if name in ("tolist", "item") else NUMPY
    if receiver.kinds == Kind.STR:
        return sequence_of(STR) if "split" in name else STR
    item = receiver.item or UNKNOWN
    results = {
        "values": sequence_of(item),
        "items": sequence_of(tuple_of(UNKNOWN, item)),
        "copy": receiver,
        "pop": item,
    }
    return receiver if receiver.kinds == Kind.FOREIGN else results.get(name, UNKNOWN)
