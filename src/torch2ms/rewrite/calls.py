"""Apply a rule to a call."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from .. import rules
from ..analysis.calls import is_super
from ..analysis.members import Receiver, Target
from ..analysis.names import is_class, is_layer
from ..analysis.values import Kind, Trait
from ..diagnostics.conversion import ARGUMENT, BAD_CALL, NO_EQUAL, NO_RULE
from ..rules.binding import Mismatch, NeedsRuntime, bind, parse_signature
from ..rules.model import NO_EFFECT, RUNTIME, SAME, Call, Rule, Unsupported
from . import runtime_forms
from .context import Context
from .editor import Located
from .rendering import Renderer, Text, choose, require_consumed
from .templates import ALL_ARGUMENTS, Template, fill, one_per_line, support

#: What `render` gives for a call that stays as it is, and for one that goes.
UNCHANGED, NOTHING_LEFT = Text(SAME), Text(NO_EFFECT)
_CONTAINERS = ("torch.nn.Sequential", "torch.nn.ModuleList", "torch.nn.ModuleDict")


def receiver_of(node: ast.Call) -> ast.expr:
    assert isinstance(node.func, ast.Attribute)
    return node.func.value


def arguments_text(context: Context, node: ast.Call) -> str:
    """Everything between the call's brackets."""
    editor = context.editor
    if len(node.args) == 1 and editor.end(node.args[0]) == editor.end(node):
        return editor.text(node.args[0])[1:-1]  # a generator that shares the brackets
    return editor.between(_opening(context, node) + 1, editor.end(node) - 1)


def _opening(context: Context, node: ast.Call) -> int:
    match = re.compile(r"(?:[\s)\\]|#.*)*\(").match(context.editor.source, context.editor.end(node.func))
    assert match is not None
    return match.end() - 1


def call_text(context: Context, node: ast.Call, callee: str, receiver: Text | None = None) -> Text:
    """A call of `callee` with the node's own arguments, after the receiver if there is one."""
    arguments = arguments_text(context, node)
    if receiver is not None:
        if node.args and isinstance(node.args[0], ast.GeneratorExp) and len(node.args) == 1 and not node.keywords:
            arguments = context.text(node.args[0]).code
        space = "" if arguments.startswith("\n") else " "
        arguments = f"{receiver.code},{space}{arguments}" if node.args or node.keywords else receiver.code + arguments
    return Text(f"{callee}({arguments})")


def bind_call(context: Context, node: ast.Call, rule: Rule, is_method: bool) -> Call:
    args = [receiver_of(node), *node.args] if is_method else node.args
    arguments = bind(parse_signature(rule.signature or ""), args, node.keywords, context.module.value)
    return Call(rule, arguments, context.program, node, context.parent)


def render(context: Context, node: ast.Call, rule: Rule, is_method: bool, subject: Text | None = None) -> Text:
    """The call in MindSpore's form. `subject` stands in for the receiver, or a function's first argument."""
    first = receiver_of(node) if is_method else node.args[0] if node.args else None

    def text_of(argument: ast.expr) -> Text:
        if argument is first and subject is not None:
            return subject
        if argument is first and is_method and is_super(argument):
            return context.text(argument) if form.startswith("{self}.") else Text(context.scope.positional[0])
        return _as_number(context, argument) if is_class(rule) else context.text(argument)

    form = RUNTIME
    try:
        call = bind_call(context, node, rule, is_method)
        form = choose(call)
        require_consumed(call, form)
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
            return _lay_out(context, node, call, template, renderer.texts(call, template, whole), text_of)
    except NeedsRuntime:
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
        return context.make("int({x})" if is_count else "ms_support.plain({x})", x=node)
    return context.text(node)


def _lay_out(
    context: Context,
    node: ast.Call,
    call: Call,
    template: Template,
    texts: list[str],
    text_of: Callable[[ast.expr], Text],
) -> Text:
    """Fill the template, keeping the line breaks and comments between the user's arguments."""
    holes = template.holes
    if template.text == "\10\1" and holes[0].index is None and (only := call[holes[0].name]).given and only.node:
        return text_of(only.node)
    if node.func.end_lineno == node.end_lineno or any(hole.name == ALL_ARGUMENTS for hole in holes):
        return Text(fill(template, texts), template.is_atom)
    editor = context.editor
    spaces: dict[ast.AST, str] = {}
    previous = _opening(context, node) + 1
    for argument in sorted(list[Located]([*node.args, *node.keywords]), key=editor.start):
        space = re.sub(r"^[\s)]*?,|\(+\s*$", "", editor.source[previous : editor.start(argument)])
        if "\n" in space and re.fullmatch(r"(?:\s|#.*)*", space):
            spaces[argument.value if isinstance(argument, ast.keyword) else argument] = space
        previous = editor.end(argument)
    is_one_per_line = len(spaces) == len(node.args) + len(node.keywords)
    gaps = {}
    for number, hole in sorted(enumerate(holes), key=lambda pair: template.text.find(f"\1{pair[0]}\1")):
        bound = call[hole.name]
        if bound.node is None and bound.members and hole.index is None:
            inner = [member.node for member in bound.members if member.node]
            if hole.is_spread:
                texts[number] = text_of(inner[0]).code + "".join(
                    f",{spaces.pop(n, ' ')}{text_of(n).code}" for n in inner[1:]
                )
            written: ast.AST | None = inner[0]
        else:
            written = bound.node
        if written in spaces and f"\2{number}\2" in template.text:
            gaps[number] = spaces.pop(written)
    closing = editor.source[previous : editor.end(node) - 1].lstrip(")")
    closing = closing if gaps and "\n" in closing and re.fullmatch(r",?(?:\s|#.*)*", closing) else ""
    if closing and is_one_per_line:
        template = one_per_line(template, gaps, "\n" + next(iter(gaps.values())).rpartition("\n")[2])
    return Text(fill(template, texts, gaps, closing), template.is_atom)


def no_rule(context: Context, node: Located, api: str, rule: Rule | None, lazy: bool = False) -> Text:
    """Report an API that has no MindSpore form."""
    rule = rule or rules.find_package(api)
    if rule and rule.form is None:
        return context.failure(node, NO_EQUAL, f"MindSpore has no equal of {api}", rule.remedy, lazy)
    return context.failure(node, NO_RULE, f"{api} has no rule", lazy=lazy)


def render_or_flag(context: Context, node: ast.Call, target: Target, subject: Text | None = None) -> Text:
    rule, is_method = target.rule, target.receiver is not Receiver.NONE
    try:
        if rule is not None and rule.form is not None:
            text = render(context, node, rule, is_method, subject)
            context.apis[rule.api] += 1
            return text
        failure = no_rule(context, node, target.api, rule)
    except Unsupported as error:
        failure = context.failure(node, ARGUMENT, error.message, error.remedy)
    except Mismatch as error:
        failure = context.failure(node, BAD_CALL, f"this call of {target.api} does not fit its signature: {error}")
    return call_text(context, node, failure.code, subject or context.text(receiver_of(node)) if is_method else None)


def put(context: Context, node: ast.Call, text: Text) -> None:
    """Replace the call by what `render` gave."""
    if text is UNCHANGED:
        return
    is_statement = isinstance(context.parent, ast.Expr)
    is_method = isinstance(node.func, ast.Attribute) and not context.value(node.func.value).has(Trait.IMPORTED)
    receiver = context.text(receiver_of(node)) if is_method else None
    if is_statement and (text is NOTHING_LEFT or text == receiver and re.fullmatch(r"[\w.]+", text.code)):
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
    if target.receiver is Receiver.UNSURE:
        _rewrite_unsure(context, node, target)
        return
    text = render_or_flag(context, node, target)
    if context.program.reads_mode_outside and target.rule and target.rule.api in _CONTAINERS:
        text = context.make("{container}.add_flags(training=True)", container=text)  # and not for its members
    if node in context.program.visible_writers and target.rule and is_layer(target.rule.api):
        flag = bind_call(context, node, target.rule, False)["inplace"]
        template = "ms_support.in_place({layer})" if flag.is_constant else "ms_support.in_place({layer}, {flag})"
        text = context.make(template, layer=text, flag=flag.node or "True")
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
    assert target.rule is not None
    name, value = target.api.rpartition(".")[2], context.value(receiver_of(node))
    text = _attempt(context, node, target.rule)
    module_rule = rules.find(f"Module.{name}") if target.api.startswith("Tensor.") else None
    if module_rule and module_rule.signature and (text is not UNCHANGED or value.may_be(Kind.MODULE)):
        is_alike = _attempt(context, node, module_rule) == text
        is_tensors = name == "to" and not value.may_be(Kind.MODULE) and "\0ms\0." in arguments_text(context, node)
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
    context.apis[target.rule.api] += 1
    receiver = Text(context.scope.positional[0]) if is_super(receiver_of(node)) else context.text(receiver_of(node))
    context.replace(node, call_text(context, node, support(runtime_forms.dispatcher_name(name)), receiver))


def _names_a_device(context: Context, node: ast.Call) -> bool:
    """`quantity.to(unit)` looks like `tensor.to(device)`."""
    is_device = any(context.value(argument).api == "torch.device" for argument in node.args)
    return is_device or bool(re.search("dev|cuda|cpu|gpu|rank", arguments_text(context, node), re.I))
