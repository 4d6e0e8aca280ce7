"""Attributes of tensors and layers, read or assigned."""

from __future__ import annotations

import ast
import re
from functools import cache

from ... import rules
from ...analysis.apis import Receiver, Target
from ...analysis.binding import bind, parse_signature
from ...analysis.calls import is_super
from ...analysis.members import resolve_member
from ...analysis.program import Program
from ...analysis.values import Kind, Trait, Value, may_be_a_tensor
from ...bundle import runtime_forms
from ...quirks.modules import PARAMETER_NAMES, RESIZED_DATA
from ...rules.mint.layers import is_always_mint, may_be_mint
from ...rules.model import NO_EFFECT, SAME, Call, Rule, Unsupported
from ...rules.modules.facts import RECURRENT, uses_any
from ...rules.templates.compiling import support
from ...rules.templates.rendering import Text, is_pure
from ...rules.tensors.constructors import is_doubtful_shape
from ...support.layer_names import CELL_METHODS, RESERVED_NAMES
from ..context import Context
from .callbacks import lambda_of, split_call
from .calls import no_rule
from .machines import choose_for_target
from .method_values import rewrite_method_value

_RENAMED_PARAMETERS = frozenset({"weight", "bias", "running_mean", "running_var"})


@cache
def _layer_attributes(is_store: bool) -> dict[str, list[str]]:
    """For each attribute that some layer reads, or assigns, differently: those layers."""
    found: dict[str, list[str]] = {}
    for name, rule in rules.by_name().items():
        layer, _, attribute = name.rpartition(".")
        differs = rule.form != SAME or (is_store and rule.store is not None)
        if rule.signature is None and differs and layer.startswith("torch.nn.") and rules.find(layer):
            found.setdefault(attribute, []).append(layer)
    return found


@cache
def special_names() -> frozenset[str]:
    return rules.CATALOGUE.member_names | RESERVED_NAMES | {"forward", "train"}


def is_reserved(program: Program, name: str) -> bool:
    """One of the project's modules uses a name that `nn.Cell` needs."""
    return name in RESERVED_NAMES and (name in program.module_attributes or program.modules_define(name))


def differs_somewhere(program: Program, name: str, is_store: bool = False) -> bool:
    """Some layer or module of the program spells this attribute differently in the port."""
    layers = _layer_attributes(is_store).get(name)
    if layers and program.machine and not is_store:
        layers = [layer for layer in layers if not is_always_mint(program, layer)]
    return layers is not None and (program.searches_torch or not program.apis.isdisjoint(layers))


def may_be_buffer(program: Program, owner: Value, name: str) -> bool:
    """A Cell refuses plain assignment to a buffer."""
    if (class_ := owner.project_class) and name not in program.loose_buffers:
        return any(name in relative.buffers for relative in (*class_.ancestors(), *class_.descendants()))
    return name in program.buffers


def _may_be_a_layer(context: Context, node: ast.expr) -> bool:
    value = context.value(node)
    if value.kinds & Kind.MODULE:
        return (value.api is None and value.target is None) or value.kinds & ~Kind.NONE != Kind.MODULE
    return bool(value.kinds & Kind.UNKNOWN)


def _is_from_anywhere(context: Context, value: Value) -> bool:
    return context.program.is_open and value.may_be(Kind.UNKNOWN | Kind.MODULE)


def rename(context: Context, node: ast.Attribute, name: str) -> None:
    end = context.editor.end(node)
    context.editor.replace_range(end - len(node.attr), end, name)


def rewrite_attribute(context: Context, node: ast.Attribute) -> None:
    """An attribute that is read, and is not the method of a call that a rule takes."""
    name, program, owner = node.attr, context.program, context.value(node.value)
    is_called = isinstance(context.parent, ast.Call) and context.parent.func is node
    is_field = bool(owner.fields) and name in (owner.fields or ()) and not is_called
    if owner.fields and is_field and not owner.may_be(Kind.UNKNOWN):
        context.replace(node, context.make("{whole}[{index}]", whole=node.value, index=str(owner.fields.index(name))))
    elif name in ("values", "indices") and not is_called and (is_field or node.value in context.module.targets):
        context.replace(
            node,
            context.make("ms_support.values_or_indices({whole}, {name})", whole=node.value, name=context.string(name)),
        )
    elif name == "shape" and _is_for_an_old_constructor(context, node) and is_doubtful_shape(context.value, node):
        context.replace(node, context.make("ms_support.size_or_data({owner})", owner=node.value))
    elif name == "forward":
        _forward(context, node, owner)
    elif name == "train" and _overrides_train(owner):
        rename(context, node, "set_train")  # the project's own override, which is renamed too
    elif is_reserved(program, name) and owner.kinds & (Kind.MODULE | Kind.UNKNOWN | Kind.DEFINITION):
        if owner.kinds & Kind.MODULE or getattr(owner.target, "is_module", False):
            rename(context, node, f"{name}_")
        elif _may_be_a_layer(context, node.value):
            _by_helper(context, node)
    elif is_called:
        return
    elif target := resolve_member(program, owner, name, is_call=False):
        _by_rule(context, node, target, owner)
    elif differs_somewhere(program, name) and _may_be_a_layer(context, node.value):
        _by_class(context, node, owner)
    elif name in CELL_METHODS and _is_from_anywhere(context, owner) and not owner.project_class:
        _by_helper(context, node)
    elif isinstance(node.ctx, ast.Load):
        rewrite_method_value(context, node, owner)


def _is_for_an_old_constructor(context: Context, node: ast.expr) -> bool:
    call = context.parent
    target = context.module.targets.get(call) if isinstance(call, ast.Call) and call.args == [node] else None
    return bool(target and target.rule and (target.rule.name.endswith("Tensor") or target.rule.name == "new"))


def _overrides_train(owner: Value) -> bool:
    class_ = owner.project_class
    method = class_.method("train") if class_ and class_.becomes_cell else None
    return method is not None and method.switches_mode


def _by_class(context: Context, node: ast.Attribute, owner: Value) -> None:
    """An attribute of a layer of one of several classes. It needs no helper if they all spell it alike."""
    found = [rules.find(f"{api}.{node.attr}") for api in owner.classes if type(api) is str]
    forms = {rule.form if rule else SAME for rule in found}
    if (
        len(forms) != 1
        or not owner.is_a(Kind.MODULE | Kind.NONE)
        or not all(api and type(api) is str for api in owner.classes)
    ):
        if _finds_parameter_by_alias(context, node):
            context.mends.add(PARAMETER_NAMES.mend)
        else:
            _by_helper(context, node)
    elif rule := found[0]:
        _by_rule(context, node, Target(rule.api, rule, Receiver.KNOWN), owner)


def _finds_parameter_by_alias(context: Context, node: ast.Attribute) -> bool:
    """`layer.weight` can stay, once the layers that call it `gamma` also answer to that name."""
    program, is_read = context.program, isinstance(node.ctx, ast.Load)
    if node.attr not in _RENAMED_PARAMETERS or not is_read or context.jit or program.is_open:
        return False
    is_a_flag = node.attr == "bias" and (program.searches_torch or uses_any(program, RECURRENT))
    return not is_a_flag and not program.machine


def _by_helper(context: Context, node: ast.Attribute) -> None:
    text = context.make(
        "ms_support.get_torch_attribute({owner}, {name})", owner=node.value, name=context.string(node.attr)
    )
    context.replace(node, text)


def _forward(context: Context, node: ast.Attribute, owner: Value) -> None:
    class_ = owner.target if hasattr(owner.target, "becomes_cell") else None
    is_mixin = is_super(node.value) and not (class_ and class_.becomes_cell)
    if context.program.is_open and isinstance(node.ctx, ast.Load) and (is_mixin or not (class_ or owner.api)):
        context.replace(node, context.make("ms_support.forward_of({owner})", owner=node.value))
        return
    if class_:
        is_cell = class_.becomes_cell
    else:
        is_cell = bool(owner.kinds & (Kind.MODULE | Kind.UNKNOWN))
        others = [scope for scope in context.program.methods.get("forward", ()) if scope.binds == "instance"]
        has_rival = any(scope.owner and not scope.owner.becomes_cell for scope in others)
        if is_cell and has_rival and owner.kinds != Kind.MODULE and isinstance(node.ctx, ast.Load):
            context.replace(node, context.make("ms_support.forward_of({owner})", owner=node.value))
            return
    if is_cell:
        rename(context, node, "construct")


def _call_of(context: Context, node: ast.Attribute, rule: Rule) -> Call:
    arguments = bind(parse_signature("self"), [node.value], [], context.module.value)
    parent = context.parent if context.path[-1] is node else context.path[-1]
    return Call(rule, arguments, context.program, node, parent, context.scope)


def _by_rule(context: Context, node: ast.Attribute, target: Target, owner: Value) -> None:
    rule = rules.of(target)
    assert rule is not None
    is_unsure = target.receiver is Receiver.UNSURE
    has_sign = owner.may_be(Kind.TENSOR) or node.attr == "grad" or _is_from_anywhere(context, owner)
    if rule.form == SAME or (is_unsure and (rule.form is None or not has_sign)):
        return
    if owner.project_class and owner.api and rule.api.startswith(owner.api):
        return  # a subclass of a support layer has PyTorch's attributes
    if rule.form is None:
        context.replace(node, no_rule(context, node, rule.api, rule))
        return
    try:
        form = choose_for_target(context, _call_of(context, node, rule))
    except Unsupported as error:
        context.replace(node, context.failure(node, error.code, error.message, error.remedy))
        return
    if form in (SAME, f"{{self}}.{node.attr}"):
        return
    context.apis[rule.api] += 1
    if is_unsure:
        form = f"ms_support.{runtime_forms.reader_name(node.attr)}({{self}})"
    receiver = Text(context.scope.positional[0]) if is_super(node.value) else node.value
    context.replace(node, context.make(form, self=receiver))


def store_template(context: Context, node: ast.Attribute) -> str | None:
    """The statement, over `{self}` and `{value}`, that assigns to this attribute; None if the plain one does."""
    name, program, owner = node.attr, context.program, context.value(node.value)
    by_helper = f'ms_support.set_torch_attribute({{self}}, "{name}", {{value}})'
    if name == "forward" and program.is_open and not (owner.target or context.value(node.value).is_a(Kind.FOREIGN)):
        return by_helper
    if name == "forward":
        _forward(context, node, owner)
        return None
    is_library_cell = bool(owner.project_class and owner.target.is_of_library and owner.is_a(Kind.MODULE))
    if is_library_cell and not is_reserved(program, name):
        return None
    if is_reserved(program, name) and owner.kinds & Kind.MODULE:
        rename(context, node, f"{name}_")
        return None
    if owner.kinds & (Kind.MODULE | Kind.UNKNOWN):
        holds_layer = context.value(node).may_be(Kind.MODULE)
        is_sequence = owner.api == "torch.nn.Sequential" and not owner.target
        may_be_sequence = program.uses("torch.nn.Sequential") and _may_be_a_layer(context, node.value)
        value = context.value(node)
        if value.is_a(Kind.SEQUENCE) and value.item and value.item.has(Trait.PARAMETER) and owner.kinds & Kind.MODULE:
            return by_helper  # a Cell takes over the parameters of a list, and refuses those of one name
        if may_be_buffer(program, owner, name) or (
            holds_layer and (is_sequence or may_be_sequence or not name.isascii())
        ):
            return by_helper
    target = resolve_member(program, owner._replace(target=None) if owner.api else owner, name, is_call=False)
    if target and (rule := rules.of(target)) and (target.receiver is Receiver.KNOWN or owner.may_be(Kind.TENSOR)):
        store = by_helper if rule.store and may_be_mint(program, rule.api.rpartition(".")[0]) else rule.store
        store = store(_call_of(context, node, rule)) if callable(store) else store
        return None if store == SAME else store
    if target and _is_from_anywhere(context, owner) and name in ("grad", "requires_grad", "training"):
        return by_helper if name == "training" else f"ms_support.set_{name}({{self}}, {{value}})"
    if (is_reserved(program, name) or differs_somewhere(program, name, True)) and _may_be_a_layer(context, node.value):
        return by_helper
    return None


def rewrite_deletion(context: Context, statement: ast.Delete) -> None:
    """`del sequence.act` must also take the layer out of the order in which the container calls them."""
    target = statement.targets[0]
    if len(statement.targets) == 1 and isinstance(target, ast.Attribute):
        owner = context.value(target.value)
        if target.attr == "grad" and (store := store_template(context, target)):
            context.replace_statement(statement, context.make(store, self=target.value, value="None"))
        if owner.may_be(Kind.MODULE) and (owner.api or not owner.target):
            template = "ms_support.delete_torch_attribute({owner}, {name})"
            context.replace_statement(
                statement, context.make(template, owner=target.value, name=context.string(target.attr))
            )


def _is_a_row_of_stores(statement: ast.Assign | ast.AnnAssign) -> bool:
    """As in `m.stride, m.padding = 1, (size, size)`: no store changes what another reads, so each can stand alone."""
    if not isinstance(statement, ast.Assign) or len(statement.targets) > 1 or statement.lineno != statement.end_lineno:
        return False
    targets, values = statement.targets[0], statement.value
    if not (isinstance(targets, ast.Tuple) and isinstance(values, ast.Tuple) and len(targets.elts) == len(values.elts)):
        return False
    simple = (ast.Tuple, ast.Name, ast.Constant, ast.Load, ast.UnaryOp, ast.USub)
    are_on_names = all(isinstance(each, ast.Attribute) and isinstance(each.value, ast.Name) for each in targets.elts)
    return are_on_names and all(isinstance(node, simple) for node in ast.walk(values))


def rewrite_store(context: Context, statement: ast.Assign | ast.AnnAssign, targets: list[ast.expr]) -> None:
    """Assignments to attributes that need more than `=`."""
    assert statement.value is not None
    leaves = [leaf for target in targets for leaf in getattr(target, "elts", [target])]
    templates = {leaf: store_template(context, leaf) for leaf in leaves if isinstance(leaf, ast.Attribute)}
    for leaf in templates:
        if leaf.attr == "data" and may_be_a_tensor(context.value(leaf.value)):
            context.mends.add(RESIZED_DATA.mend)
    if not any(templates.values()):
        return
    if any(template and template != NO_EFFECT for template in templates.values()) and _is_a_row_of_stores(statement):
        pairs = zip(templates.items(), getattr(statement.value, "elts", ()))
        lines = [
            context.make(template, self=leaf.value, value=value).code
            if template
            else f"{context.editor.text(leaf)} = {context.text(value).code}"
            for (leaf, template), value in pairs
            if template != NO_EFFECT
        ]
        context.replace_with_lines(statement, lines)
        return
    for leaf, template in templates.items():
        if template is None:
            continue
        if plain := re.fullmatch(r"\{self\}\.([\w.]+) = \{value\}", template):
            rename(context, leaf, plain[1])
        elif len(leaves) > 1 or leaf is not targets[0]:
            body = context.make(template if template != NO_EFFECT else "None", self=leaf.value, value="value")
            if re.match(r"[^(]* = ", template):
                body = context.make(
                    "ms_support.set_torch_attribute({self}, {name}, value)",
                    self=leaf.value,
                    name=context.string(leaf.attr),
                )
            callee, arguments = split_call(body.code)
            is_last = arguments.endswith(", value") and is_pure(leaf.value)
            store = (
                f"{callee}, {arguments.removesuffix(', value')}"
                if is_last
                else lambda_of(context, leaf, "value", body.code)
            )
            context.editor.replace(leaf, f"{support('AssignmentTarget')}({store}).value")
        elif template == NO_EFFECT:
            context.removed.add(statement)
        else:
            context.replace_statement(statement, context.make(template, self=leaf.value, value=statement.value))
