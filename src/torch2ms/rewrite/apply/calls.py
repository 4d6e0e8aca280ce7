"""Apply a rule to a call."""

from __future__ import annotations

import ast
import re
from contextlib import suppress

from ... import rules
from ...analysis.apis import Receiver, Target
from ...analysis.binding import Mismatch, NeedsRuntime, bind, literal, parse_signature
from ...analysis.calls import is_super
from ...analysis.values import UNKNOWN, Kind, Trait, Value
from ...bundle import runtime_forms
from ...diagnostics.conversion import BAD_CALL, NO_EQUAL, NO_RULE
from ...diagnostics.machines import FAILS_ON_TARGET
from ...rules import is_layer, is_torch
from ...rules.mint.choice import require_working
from ...rules.model import NO_EFFECT, RUNTIME, SAME, Call, Rule, Unsupported
from ...rules.templates.compiling import support
from ...rules.templates.rendering import Renderer, Text, choose, require_consumed
from ..context import Context
from ..text.editor import Located
from . import converted_libraries
from .arguments import arguments_text, call_text, lay_out, with_literals
from .machines import choose_for_target
from .variables import all_values

#: What `render` gives for a call that stays as it is, and for one that goes.
UNCHANGED, NOTHING_LEFT = Text(SAME), Text(NO_EFFECT)
_PLACE = re.compile(r"(cpu|cuda|npu)(:\d+)?")
_ANY_OPTION = Kind.TENSOR | Kind.NUMBER | Kind.NONE | Kind.SEQUENCE
_CONTAINERS = ("torch.nn.Sequential", "torch.nn.ModuleList", "torch.nn.ModuleDict")


def receiver_of(node: ast.Call) -> ast.expr:
    assert isinstance(node.func, ast.Attribute)
    return node.func.value


def bind_call(context: Context, node: ast.Call, rule: Rule, is_method: bool, for_any_caller: bool = False) -> Call:
    args = [receiver_of(node), *node.args] if is_method else node.args

    def widened(part: ast.AST) -> Value:
        value = context.value(part)
        if not value.may_be(Kind.UNKNOWN) or value.acts_as_tensor or (is_method and part is args[0]):
            return value
        return value._replace(kinds=value.kinds | _ANY_OPTION, item=value.item or UNKNOWN)

    value_of = widened if for_any_caller else context.module.value
    arguments = bind(parse_signature(rule.signature or ""), args, node.keywords, value_of)
    return Call(rule, arguments, context.program, node, context.parent, context.scope, node in context.compiled)


def _choose(context: Context, node: ast.Call, rule: Rule, is_method: bool) -> tuple[Call, str]:
    """In a library no sign shows what a caller passes, so the form that takes anything comes first."""
    if context.program.is_library:
        with suppress(Unsupported):
            call = bind_call(context, node, rule, is_method, for_any_caller=True)
            require_working(context.program.machine, rule)
            form = RUNTIME if is_layer(rule.api) or rule.api == "torch.nn.Parameter" else choose(call)
            form = RUNTIME if context.program.machine.fails(rule.api) else form
            require_consumed(call, form)
            if form != RUNTIME or runtime_forms.name_of(rule):
                return call, form
    call = bind_call(context, node, rule, is_method)
    form = choose_for_target(context, call)
    require_consumed(call, form)
    return call, form


def render(context: Context, node: ast.Call, rule: Rule, is_method: bool, subject: Text | None = None) -> Text:
    """The call in MindSpore's form. `subject` stands in for the receiver, or a function's first argument."""
    first = receiver_of(node) if is_method else node.args[0] if node.args else None

    def text_of(argument: ast.expr) -> Text:
        if argument is first and subject is not None:
            return subject
        if argument is first and is_method and is_super(argument):
            return context.text(argument) if form.startswith("{self}.") else Text(context.scope.positional[0])
        return _as_number(context, argument) if rule.is_class else context.text(argument)

    form = RUNTIME
    try:
        call, form = _choose(context, node, rule, is_method)
        if form == NO_EFFECT:
            return NOTHING_LEFT
        if form == SAME:
            if subject is None or first is None:
                return UNCHANGED
            return call_text(context, node, f"{subject.operand}.{rule.name}")
        if form != RUNTIME:
            renderer = Renderer(text_of, context.quote)
            template = renderer.compile(call, form, bool(node.args or node.keywords))
            whole = arguments_text(context, node) if "...)" in form else ""
            return lay_out(context, node, call, template, renderer.texts(call, template, whole), text_of)
    except NeedsRuntime:
        require_working(context.program.machine, rule)
        if rule.form == SAME and subject is None:
            return UNCHANGED
        if rule.form == NO_EFFECT:
            return NOTHING_LEFT
    form, callee = RUNTIME, support(runtime_forms.name_of(rule))
    if is_method and first is not None:
        return call_text(context, node, callee, text_of(first))
    if subject is not None and first is not None:
        context.editor.replace(first, subject.code)
    return call_text(context, node, callee)


def _as_number(context: Context, node: ast.expr) -> Text:
    """MindSpore's layers refuse NumPy's scalars."""
    value = context.value(node)
    if value.may_be(Kind.NUMPY) and value.has(Trait.SCALAR):
        is_count = value.has(Trait.INTEGER) and not value.may_be(Kind.NONE | Kind.SEQUENCE)
        return context.make("int({x})" if is_count else "ms_support.to_python_number({x})", x=node)
    return context.text(node)


def no_rule(context: Context, node: Located, api: str, rule: Rule | None, lazy: bool = False) -> Text:
    """Report an API that has no MindSpore form."""
    rule = rule or rules.find_package(api)
    if rule and rule.form is None:
        return context.failure(node, NO_EQUAL, f"MindSpore has no equivalent of {api}", rule.remedy, lazy)
    return context.failure(node, NO_RULE, f"{api} has no rule", lazy=lazy)


def _missing_argument(context: Context, node: ast.Call) -> str:
    """The name of PyTorch's that an argument holds, if the port lacks it and the call runs with the module."""
    for argument in (*node.args, *(keyword.value for keyword in node.keywords)) if not context.scope.parent else ():
        value = context.value(argument)
        if value.is_a(Kind.NAME) and is_torch(api := value.api or "") and not rules.is_package(api):
            if not getattr(rules.find(api), "converts", False):
                return api
    return ""


def render_or_flag(context: Context, node: ast.Call, target: Target, subject: Text | None = None) -> Text:
    rule, is_method = rules.of(target), target.receiver is not Receiver.NONE
    if context.program.is_library and (missing := _missing_argument(context, node)):
        return no_rule(context, node, missing, rules.find(missing))  # on import, the call itself must not raise
    try:
        if rule is not None and rule.form is not None:
            text = render(context, node, rule, is_method, subject)
            context.apis[rule.api] += 1
            for code, message in rule.notes(context.program) if rule.notes and not context.program.is_library else ():
                context.report(node, code, message)
            return text
        failure = no_rule(context, node, target.api, rule)
    except Unsupported as error:
        failure = context.failure(node, error.code, error.message, error.remedy)
    except Mismatch as error:
        failure = context.failure(node, BAD_CALL, f"this call of {target.api} does not fit its signature: {error}")
    return call_text(context, node, failure.code, subject or context.text(receiver_of(node)) if is_method else None)


def put(context: Context, node: ast.Call, text: Text) -> None:
    """Replace the call by what `render` gave."""
    if text is UNCHANGED:
        return
    is_statement = isinstance(context.parent, ast.Expr)
    text = with_literals(context, node, text)
    if not is_statement and text is not NOTHING_LEFT and node.func.lineno == node.func.end_lineno:
        context.replace(node, text)
        return
    is_method = isinstance(node.func, ast.Attribute) and not context.value(node.func.value).has(Trait.IMPORTED)
    receiver = context.text(receiver_of(node)) if is_method else None
    if is_statement and (text is NOTHING_LEFT or re.fullmatch(r"[\w.]+", text.code)):
        context.removed.add(context.statement)
        context.editor.replace(node, "None")
    elif text is NOTHING_LEFT:
        context.replace(node, Text("None"))
    elif (
        receiver
        and text.is_atom
        and node.func.lineno != node.func.end_lineno
        and text.code.startswith(f"{receiver.operand}.")
    ):
        assert isinstance(node.func, ast.Attribute)  # a chain over several lines keeps its breaks
        name_start = context.editor.end(node.func) - len(node.func.attr)
        context.editor.replace_range(name_start, context.editor.end(node), text.code[len(receiver.operand) + 1 :])
    else:
        context.replace(node, text)


def rewrite_call(context: Context, node: ast.Call, target: Target) -> None:
    if converted_libraries.rewrite_call(context, node, target):
        return
    if target.receiver is Receiver.UNSURE:
        _rewrite_unsure(context, node, target)
        return
    text = render_or_flag(context, node, target)
    sets_mode = context.program.reads_mode_outside and not context.program.is_open  # there a mend does
    if sets_mode and target.rule and target.rule.api in _CONTAINERS:
        text = context.make("{container}.add_flags(training=True)", container=text)  # and not for its members
    put(context, node, text)


def _attempt(context: Context, node: ast.Call, rule: Rule) -> Text | None:
    """The call's text under this rule; UNCHANGED also if the rule cannot be the one meant; None if it would fail."""
    try:
        text = render(context, node, rule, True) if rule.form is not None else None
    except Mismatch:
        return UNCHANGED
    except Unsupported:
        return None
    squeezed = text and re.sub(r"\s", "", text.code)
    return UNCHANGED if squeezed == re.sub(r"\s", "", context.editor.text(node)) else text


def _rewrite_unsure(context: Context, node: ast.Call, target: Target) -> None:
    """The receiver may be a tensor, a module or something else with a method of this name."""
    rule = rules.of(target)
    assert rule is not None
    name, value = target.api.rpartition(".")[2], context.value(receiver_of(node))
    text = _attempt(context, node, rule)
    if text is not UNCHANGED and context.program.machine.fails(rule.api):  # the dispatcher has the usual form
        failure = context.failure(node, FAILS_ON_TARGET, f"{rule.api} fails with {context.program.machine}")
        put(context, node, call_text(context, node, failure.code, context.text(receiver_of(node))))
        return
    module_rule = rules.find(f"Module.{name}") if target.api.startswith("Tensor.") else None
    if context.program.is_open:  # a library's object may define any method
        has_rival = module_rule is not None or target.api.startswith("Module.")
        if text is UNCHANGED and not has_rival:
            return
        text = text or UNCHANGED
    elif module_rule and module_rule.signature and (text is not UNCHANGED or value.may_be(Kind.MODULE)):
        is_alike = _attempt(context, node, module_rule) == text
        is_tensors = name == "to" and not value.may_be(Kind.MODULE) and _names_a_dtype(context, node)
        is_foreign = value.may_be(Kind.FOREIGN) and not value.may_be(Kind.MODULE | Kind.TENSOR)
        if (is_alike or is_tensors) and text and not context.program.defines(name) and not is_foreign:
            if name != "to" or is_tensors or _names_a_device(context, node):
                put(context, node, text)
                return
    elif text is UNCHANGED:
        return
    if text is None and not value.may_be(Kind.TENSOR | Kind.MODULE):
        return  # nothing shows a tensor, and MindSpore's tensor would refuse the call
    if text is None and not value.may_be(
        Kind.NUMPY | Kind.FOREIGN | Kind.OBJECT | Kind.STR | Kind.SEQUENCE | Kind.DICT
    ):
        put(context, node, render_or_flag(context, node, target))
        return
    context.apis[rule.api] += 1
    receiver = Text(context.scope.positional[0]) if is_super(receiver_of(node)) else context.text(receiver_of(node))
    context.replace(node, call_text(context, node, support(runtime_forms.dispatcher_name(name)), receiver))


def _names_a_device(context: Context, node: ast.Call) -> bool:
    """`quantity.to(unit)` looks like `tensor.to(device)`."""

    def is_place(part: ast.expr) -> bool:
        return context.value(part).api == "torch.device" or bool(_PLACE.fullmatch(str(literal(part))))

    places = (is_place(part) or all(map(is_place, all_values(context, part) or [part])) for part in node.args)
    return any(places) or any(keyword.arg == "device" for keyword in node.keywords)


def _names_a_dtype(context: Context, node: ast.Call) -> bool:
    given = map(context.value, (*node.args, *(keyword.value for keyword in node.keywords)))
    return any(value.has(Trait.IMPORTED) and is_torch(value.api or "") for value in given)
