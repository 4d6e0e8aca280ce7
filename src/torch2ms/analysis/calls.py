"""The value of a call, and what the call shows about the function's parameters."""

from __future__ import annotations

import ast
import re

from .apis import Receiver, Target
from .assignments import fill_self, note_buffer, put, set_attribute
from .attributes import read_attribute
from .binding import literal
from .frame import Frame
from .libraries import library_result, member_of
from .members import resolve_member
from .outside import Declared
from .program import ClassInfo, Scope
from .receivers import call_member, may_be_meant
from .results import as_writer, result_of
from .sequences import as_written, in_order
from .values import (
    LOADED,
    MODULE,
    NONE,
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
_APPENDS = frozenset({"append", "extend", "add_module"})
_ADDS_ONE = frozenset({"append", "insert", "add", "add_module", "appendleft"})
#: Functions whose results show what they were given, or that do not keep it.
_KEEP_SIGHT = frozenset(
    {"collections.OrderedDict", "copy.deepcopy"}
    | {f"builtins.{name}" for name in ("list", "tuple", "enumerate", "zip", "reversed", "len", "isinstance", "print")}
)
_LOADS_A_MODEL = re.compile(r".*\.([A-Z]\w*\.(from|load)_\w+|(create|get)_\w*model)")
#: How many of the project's methods a call on a receiver of unknown class is taken to reach.
_MOST_NAMESAKES = 4


def evaluate_call(frame: Frame, node: ast.Call) -> Value:
    function = node.func
    if type(function) is ast.Attribute:
        receiver = frame.evaluate(function.value, is_held=False)
        _evaluate_arguments(frame, node)
        if function.attr in ("sum", "mean"):
            _note_selection(frame, node.args[0] if receiver.kinds == Kind.NAME and node.args else function.value)
        if receiver.kinds not in (Kind.NAME, Kind.DEFINITION):
            return _call_method(frame, node, function, receiver)
        callee = frame.values[function] = read_attribute(frame, receiver, function.attr)
    else:
        callee = frame.evaluate(function, is_held=False)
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
    is_held = type(node.func) is not ast.Name or node.func.id not in ("super", "isinstance", "issubclass")
    for argument in node.args:
        frame.evaluate(argument, is_held)
    for keyword in node.keywords:
        frame.evaluate(keyword.value, is_held)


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
        elif class_.api == "torch.nn.Sequential":
            contents = in_order(frame, as_written(frame, node.args), MODULE)
            class_.makers |= contents.all_makers | ({""} if contents.has(Trait.TRANSPARENT) else set())
            frame.escape(contents)
        else:
            _lose_sight_of_arguments(frame, node)
        return Value(Kind.MODULE if class_.is_module else Kind.OBJECT, 0, class_.api, class_)
    if callee.kinds & (Kind.MODULE | Kind.UNKNOWN | Kind.FOREIGN) and (node.args or node.keywords):
        frame.program.layer_calls[node] = frame.scope
    owner = callee.project_class
    if owner and (method := owner.method("__call__") or (owner.is_module and owner.method("forward"))):
        return _call_overridable(frame, node, owner, method)
    _lose_sight_of_arguments(frame, node)
    if callee.kinds == Kind.FOREIGN or not callee.kinds:
        return callee
    if not callee.kinds & Kind.MODULE and _passes_inplace(frame, node):
        return as_writer(frame, node, UNKNOWN)
    return _call_layer(frame, node, callee)


def _lose_sight_of_arguments(frame: Frame, node: ast.Call) -> None:
    if frame.program.writers:
        for argument in node.args:
            frame.escape(frame.values[argument])
        for keyword in node.keywords:
            frame.escape(frame.values[keyword.value])


def _passes_inplace(frame: Frame, node: ast.Call) -> bool:
    """As `activation(inplace=True)` does, which builds a layer of a class that only the run knows."""
    if node.args and not frame.values[node.args[0]].is_a(Kind.NUMBER | Kind.NAME):
        return False
    for keyword in node.keywords:
        given = {keyword.arg} if keyword.arg else {name for name, _ in frame.values[keyword.value].options}
        if "inplace" in given and literal(keyword.value) is not False:
            return True
    return False


def _call_layer(frame: Frame, node: ast.Call, callee: Value) -> Value:
    """A call of one of PyTorch's layers, or of something unknown that is used like one."""
    given = frame.values[node.args[0]] if node.args else NOTHING
    if not callee.kinds & Kind.MODULE:
        if given.kinds & Kind.TENSOR:
            return PRESUMED
        return join(MODULE, UNKNOWN) if _may_build_a_module(frame, node, callee) else UNKNOWN
    api = callee.api or "torch.nn.Sequential"
    if api.startswith(_SEQUENCE_LAYERS):
        return PRESUMED
    if frame.program.is_open and (callee.target or not callee.api or api == "torch.nn.Sequential"):
        return PRESUMED  # a library's module may give anything
    if api != "torch.nn.Sequential" and node.args:
        frame.learn_tensor(node.args[0])
    return TENSOR.adding(given.traits & Trait.CONTAGIOUS)


def _may_build_a_module(frame: Frame, node: ast.Call, callee: Value) -> bool:
    """`models[name](options)` or `packages[name].Model(options)`, where the choice is made at run time."""
    modules = (class_ for class_ in frame.program.classes.values() if class_.is_module)
    if callee.kinds & Kind.DEFINITION and isinstance(node.func, (ast.Subscript, ast.Name)):
        return any(modules)
    name = getattr(node.func, "attr", "")
    return name[:1].isupper() and any(class_.node.name == name for class_ in modules)


def _call_overridable(frame: Frame, node: ast.Call, owner: ClassInfo, method: Scope) -> Value:
    if not owner.subclasses:
        result = _call_function(frame, node, method, int(bool(method.binds)))
        return result if result.kinds else NOTHING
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
            _lose_sight_of_arguments(frame, node)
            break
        if index < len(names):
            program.grow(function.parameters[names[index]], _passed(frame, argument))
        else:
            frame.escape(frame.values[argument])
    for keyword in node.keywords:
        if keyword.arg is None:
            is_open = True
            for name, value in frame.values[keyword.value].options:
                program.grow(function.parameters[name], value.without(Trait.IMPORTED | Trait.VIEW))
        else:
            program.grow(function.parameters[keyword.arg], _passed(frame, keyword.value))
            if spec.kwarg:
                frame.escape(frame.values[keyword.value])
    if is_open:
        for name in (*names[max(len(node.args) - 1, 0) :], *(argument.arg for argument in spec.kwonlyargs)):
            program.grow(function.parameters[name], UNKNOWN)
    function.is_called = True
    frame.run_first(function)
    return frame.read(function.result)


def _passed(frame: Frame, argument: ast.expr) -> Value:
    return frame.values[argument].without(Trait.IMPORTED)


def _call_library(frame: Frame, node: ast.Call, api: str, is_imported: bool) -> Value:
    if api == "builtins.super":
        return frame.lookup(frame.scope.positional[0]) if frame.scope.owner and frame.scope.positional else UNKNOWN
    if api == "builtins.getattr" and len(node.args) > 1 and isinstance(name := literal(node.args[1]), str):
        return join(read_attribute(frame, frame.values[node.args[0]], name).without(Trait.IMPORTED), UNKNOWN)
    if api in ("builtins.getattr", "builtins.vars"):
        frame.program.attributes_read_blindly.add("*")
    if (
        api in ("builtins.getattr", "builtins.vars")
        and node.args
        and frame.catalogue.is_torch(frame.values[node.args[0]].api or "")
    ):
        frame.program.searches_torch = True
    if api == "builtins.dict" and not node.args and node.keywords and all(word.arg for word in node.keywords):
        members = {str(word.arg): frame.held(word.value) for word in node.keywords}
        return options_of(members, join_all(members.values()))
    if frame.program.outside and frame.program.in_library(api):
        _lose_sight_of_arguments(frame, node)
        if (declared := frame.program.outside.declared(api)).is_class and not declared.has_unknown_base:
            return _instance(frame, api, declared)
        if _LOADS_A_MODEL.fullmatch(api) and not frame.program.is_library:
            return LOADED
        return as_writer(frame, node, UNKNOWN) if _passes_inplace(frame, node) else UNKNOWN
    if not frame.catalogue.is_torch(api):
        result = library_result(api, [frame.values[argument] for argument in node.args], bool(node.keywords))
        if api not in _KEEP_SIGHT:
            _lose_sight_of_arguments(frame, node)
        if api == "functools.partial" and _passes_inplace(frame, node):
            frame.escape(as_writer(frame, node, result))
        return result
    rule = frame.catalogue.find(api)
    target = Target(api, rule, Receiver.NONE, bool(rule and rule.writes))
    is_member = (
        rule is None and frame.catalogue.find(api.rpartition(".")[0]) is not None
    )  # as in `nn.Module.__init__(self)`
    if is_imported and not is_member and not (rule and rule.signature is None and rule.converts):
        frame.module.targets[node] = target
    return result_of(frame, node, rule, node.args) if rule and rule.signature is not None else UNKNOWN


def _instance(frame: Frame, name: str, declared: Declared) -> Value:
    """An instance of a library's class, of which nothing but the bases is known."""
    if name not in frame.program.library_classes:
        node = ast.parse("class _: pass").body[0]
        assert isinstance(node, ast.ClassDef)
        frame.program.library_classes[name] = ClassInfo(
            node, frame.module, api=declared.api or None, is_module=declared.is_module, is_of_library=True
        )
    class_ = frame.program.library_classes[name]
    return Value(Kind.MODULE if class_.is_module else Kind.OBJECT, 0, class_.api, class_)


def _call_method(frame: Frame, node: ast.Call, function: ast.Attribute, receiver: Value) -> Value:
    name, program = function.attr, frame.program
    owner = receiver.project_class
    if owner and is_super(function.value):
        frame.values[function] = UNKNOWN
        if method := owner.method(name, inherited=True):
            return _call_function(frame, node, method, 1)
        if name == "forward":
            return _call_layer(frame, node, receiver)
        if name == "__init__" and owner.api == "torch.nn.Sequential":
            this = ast.Name(frame.scope.positional[0])
            fill_self(frame, this, in_order(frame, as_written(frame, node.args), receiver))
            return NONE
        _lose_sight_of_arguments(frame, node)
        receiver = receiver._replace(target=None, api=owner.api or "")
    elif owner and (method := owner.method(name)) and not method.is_property:
        frame.values[function] = UNKNOWN
        return _call_overridable(frame, node, owner, method)
    if node.args:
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
    if receiver.kinds & (Kind.SEQUENCE | Kind.MODULE) and (name in _ADDS_ONE or name == "extend"):
        added = frame.held(node.args[-1])
        put(frame, function.value, member_of(added) if name == "extend" else added, added if name in _APPENDS else None)
    elif receiver.kinds & (Kind.SEQUENCE | Kind.DICT | Kind.MODULE) and not receiver.target:
        _lose_sight_of_arguments(frame, node)
    if name in ("register_buffer", "register_parameter", "add_module") and isinstance(
        key := literal(node.args[0]), str
    ):
        given = [*node.args[1:2], *(keyword.value for keyword in node.keywords if keyword.arg != "persistent")]
        set_attribute(frame, receiver, key, frame.values[given[0]] if given else UNKNOWN)
        if name == "register_buffer":
            note_buffer(frame, receiver, key)


def _plain_method(receiver: Value, name: str) -> Value:
    if receiver.kinds == Kind.NUMPY:
        return UNKNOWN if name in ("tolist", "item") else NUMPY
    if receiver.kinds == Kind.STR:
        return sequence_of(STR) if "split" in name else STR
    if receiver.kinds == Kind.FOREIGN or name == "copy":
        return receiver
    item = receiver.item or UNKNOWN
    if name in ("values", "items"):
        return sequence_of(item if name == "values" else tuple_of(UNKNOWN, item))
    return item if name == "pop" else UNKNOWN
