"""PyTorch's names where they are not called: constants, bases, annotations, classes and packages used as values."""

from __future__ import annotations

import ast
import re
from functools import cache

from ... import rules
from ...analysis import facts
from ...analysis.binding import bind_anything, parse_signature
from ...analysis.npu import DEVICE_MODULE
from ...analysis.program import Program
from ...bundle import runtime_forms
from ...bundle.index import bases_of
from ...diagnostics.conversion import PATCH
from ...rules import is_layer, is_package
from ...rules.mint.calls import counterparts
from ...rules.mint.choice import require_working
from ...rules.mint.layers import may_be_mint
from ...rules.model import NO_EFFECT, RUNTIME, SAME, Call, Rule, Unsupported
from ...rules.templates.compiling import support
from ...rules.templates.rendering import Text, choose, expression, is_pure
from ...rules.torch_names import is_unknown_to_torch
from ...support.layer_names import CLASS_NAMES, RESERVED_NAMES
from ..context import Context
from ..text.editor import Located
from . import converted_libraries, quirks
from .calls import no_rule

_NATIVE_NAMES = {theirs: ours for ours, theirs in CLASS_NAMES.items()}


def split_name(api: str) -> tuple[str, str]:
    """The longest leading part that is a rule or a package, and the rest with its dot."""
    head = api
    while "." in head and not rules.find(head) and not is_package(head):
        head = head.rpartition(".")[0]
    return head, api[len(head) :]


def rewrite_name(context: Context, node: ast.expr, api: str) -> None:
    """`node` is a whole dotted name of PyTorch's."""
    head, rest = split_name(api)
    rule = rules.find(head)
    role = _role(context, node)
    if context.program.is_library and (special := converted_libraries.value_of(context, api, role)):
        text = special
    elif not rule and _is_argument_of(context, node, "builtins.vars") and rules.find(f"{api}.__dict__"):
        text = context.make(
            "ms_support.ByName({name}, '', **{members})",
            name=context.string(api),
            members=as_value(context, node, f"{api}.__dict__"),
        )
    elif rule and rest and rule.form is not None:
        text = _member(context, node, rule, rest[1:])
    elif rest and not rest.startswith(".__dict__"):
        text = Text("object") if role == "annotation" else no_rule(context, node, api, rule, role in _LAZY_ROLES)
    elif role == "annotation":
        text = annotation_of(rule)
    elif role == "test" and rule and rule.is_class:
        text = (
            Text("()") if rule.form is None and not rule.native else expression(native_class(rule.api), context.quote)
        )
        if may_be_mint(context.program, rule.api) and not isinstance(context.parent, ast.MatchClass):
            text = context.make(f"({{usual}}, {counterparts()[rule.api][0]})", usual=text)
        if rule.api == "torch.device" and context.program.is_open:  # a library tells it from a string
            text = Text(support("Device"))
    elif role == "base" and rule and rule.name.endswith("Tensor") and rule.api.count(".") == 1:
        text = no_rule(context, node, f"subclassing {api}", None, lazy=True)
    else:
        text = Text(as_value(context, node, head, role in _LAZY_ROLES).operand + rest)
    is_pattern = isinstance(context.parent, ast.MatchClass if not context.program.is_library else ast.pattern)
    if is_pattern and not re.fullmatch(r"[\w\0.]+", text.code):
        text = Text(support("NoSuchThing"))
    if rule and rule.form is not None:
        context.apis[rule.api] += 1
    context.replace(node, text)


#: Their run-time forms are functions, which `isinstance` and `|` would refuse.
TESTED_FOR = ("torch.Tensor", "torch.nn.Parameter", "torch.Size")
_LAZY_ROLES = ("base", "default", "decorator")


def _is_argument_of(context: Context, node: Located, function: str) -> bool:
    parent = context.parent
    return isinstance(parent, ast.Call) and node in parent.args and context.value(parent.func).api == function


def _role(context: Context, node: ast.expr) -> str:
    """How the name is used, if that matters."""
    inner: ast.AST = node
    for outer in reversed(context.path[:-1]):
        if inner is getattr(outer, "annotation", None) or inner is getattr(outer, "returns", None):
            return "annotation"
        if isinstance(outer, ast.Subscript) and (context.value(outer.value).api or "").startswith("typing."):
            return "annotation"
        if isinstance(outer, ast.Call) and context.value(outer.func).api in (
            "builtins.isinstance",
            "builtins.issubclass",
        ):
            return "test" if inner in outer.args[1:] else ""
        if isinstance(outer, ast.MatchClass):
            return "test"
        if isinstance(outer, ast.ClassDef) and inner in outer.bases:
            return "base" if node in (inner, getattr(inner, "value", None)) else "annotation"
        if isinstance(outer, ast.arguments):
            return "default" if (context.value(node).api or "").rpartition(".")[2][:1].isupper() else ""
        if not isinstance(outer, (ast.Tuple, ast.List, ast.Subscript, ast.BinOp)):
            break
        inner = outer
    return ""


def annotation_of(rule: Rule | None) -> Text:
    if rule and re.fullmatch(r"torch\.(\w*Tensor|autograd\.Variable)", rule.api):
        return expression("ms.Tensor")
    if rule is None or (rule.form is None and not rule.native) or (rule.signature is not None and not rule.is_class):
        return Text("object")
    template = native_class(rule.api) if rule.is_class else rule.form
    return expression(template) if isinstance(template, str) and re.fullmatch(r"[\w.]+", template) else Text("object")


@cache
def native_class(api: str) -> str:
    """The template of the class that every converted instance of this PyTorch class belongs to."""
    rule = rules.by_name()[api]
    if rule.native:
        return rule.native
    forms = [rule.form] if isinstance(rule.form, str) else []
    if callable(rule.form) and is_layer(api):
        # A layer whose form is chosen by its arguments is either the native layer or a subclass of it.
        name = _NATIVE_NAMES.get(rule.name, rule.name)
        source = support_base(rule.runtime) if rule.runtime else _generated_base(rule)
        forms = [f"nn.{name}"] if source == f"nn.{name}" else []
    if (
        forms
        and (callee := re.match(r"[a-z_]+(\.\w+)+|[a-z]+", forms[0]))
        and forms[0] not in (RUNTIME, SAME, NO_EFFECT)
    ):
        return callee[0]
    try:
        return f"ms_support.{runtime_forms.name_of(rule)}"
    except Unsupported:
        return "()"


def support_base(name: str) -> str:
    """The native layer among the bases of a support class."""
    return next((base for base in bases_of(name) if base.startswith("nn.")), "")


def _generated_base(rule: Rule) -> str:
    try:
        form = choose(Call(rule, bind_anything(parse_signature(rule.signature or "")), Program(rules.CATALOGUE)))
    except Unsupported:
        return ""
    return form.partition("(")[0]


def as_value(context: Context, node: Located, api: str, lazy: bool = False) -> Text:
    """What stands for a class, function, constant or package that is passed around."""
    rule = rules.find(api)
    if rule is None and is_package(api):
        return _package(context, node, "torch.cuda" if api == DEVICE_MODULE else api)
    if rule is None or rule.form is None:
        return no_rule(context, node, api, rule, lazy)
    quirks.at_use(context, node, rule.api)
    try:
        require_working(context.program.machine, rule)
        if rule.signature is None:
            form = choose(Call(rule, {}, context.program))
            return Text("None") if form == NO_EFFECT else context.make(form)
        if api == "torch.nn.Module":
            return context.make("nn.Cell")
        if native := _plain_rename(rule):
            return context.make(native)
        name = support(runtime_forms.name_of(rule))
        if rule.api in TESTED_FOR and not _is_argument_of(context, node, "builtins.map"):
            if rule.api == "torch.Tensor":
                return Text(support("TensorClass"))
            return context.make(f"ms_support.constructor_and_type({{build}}, {rule.native})", build=name)
        return Text(name)
    except Unsupported as error:
        return context.failure(node, error.code, error.message, error.remedy, lazy)


def _plain_rename(rule: Rule) -> str | None:
    """The native name that takes the very same arguments."""
    match = re.fullmatch(r"([\w.]+)\((\.\.\.)?\)", rule.form) if isinstance(rule.form, str) else None
    if match and not rule.runtime and (match[2] or not rule.signature):
        return match[1]
    unary = re.fullmatch(r"(ops\.\w+)\(\{input\}\)", rule.form) if isinstance(rule.form, str) else None
    return unary[1] if unary and rule.signature in ("input", "input, *, out=None") else None


def _package(context: Context, node: Located, package: str) -> Text:
    """A package that is searched by name gets the members that the project mentions anywhere."""
    context.support.add(f"{package}:")
    for name, rule in rules.by_name().items():
        member = name.removeprefix(f"{package}.")
        if member == name or not member.isidentifier() or rule.form is None:
            continue
        is_mentioned = member.lower() in context.words or member.lower() in facts.names_in_reach(context.program)
        is_mentioned |= bool(facts.formatted_names(context.program).fullmatch(member))
        is_mentioned |= context.program.is_library and rule.signature is None  # the dtypes, which files name
        if is_mentioned:
            try:
                runtime_forms.value_text(rule)
            except Unsupported:
                continue
            context.support.add(f"{package}:{member}")
            quirks.at_use(context, node, rule.api)
    return Text(support(runtime_forms.namespace_name(package)))


def _member(context: Context, node: ast.expr, rule: Rule, member: str) -> Text:
    """An attribute of a class or constant: `nn.Module.__init__`, `torch.Tensor.sum`."""
    owner = "Tensor" if rule.api == "torch.Tensor" else "Module" if is_layer(rule.api) else None
    method = rules.find(f"{owner}.{member}") if owner else None
    if method and method.signature is not None:
        return as_value(context, node, method.api)
    if owner == "Tensor":
        return no_rule(context, node, f"Tensor.{member}", None)
    member = "construct" if owner and member == "forward" else member
    return Text(f"{as_value(context, node, rule.api).operand}.{member}")


def _is_new_member_of_modules(api: str) -> bool:
    """Adding one changes nothing that PyTorch or MindSpore does."""
    owner, _, name = api.rpartition(".")
    is_known = rules.find(f"Module.{name}") or name in (*RESERVED_NAMES, "forward", "extra_repr") or name[0] == "_"
    return getattr(rules.find(owner), "api", "") == "torch.nn.Module" and not is_known


def _is_never_read(context: Context, api: str) -> bool:
    """PyTorch has no such name. A line that reads it gets a diagnostic, unless it does so by a string."""
    is_in_a_string = api.rpartition(".")[2] in facts.strings(context.program)
    return is_unknown_to_torch(api) and not rules.find(api) and not is_in_a_string


def rewrite_patch(context: Context, statement: ast.stmt, api: str, value: ast.expr) -> None:
    """An assignment to a name of PyTorch's: a setting, or a patch."""
    rule = rules.find(api) or rules.find_package(api)
    if context.program.is_library and (target := converted_libraries.value_of(context, api, "patch")):
        context.replace_statement(statement, context.make("{target} = {value}", target=target, value=value))
    elif _is_new_member_of_modules(api):
        template = f"nn.Cell.{api.rpartition('.')[2]} = {{value}}"
        context.replace_statement(statement, context.make(template, value=value))
    elif rule and rule.store == NO_EFFECT:
        context.apis[rule.api] += 1
        context.removed.add(statement)
    elif rule and isinstance(rule.store, str):
        context.apis[rule.api] += 1
        context.replace_statement(statement, context.make(rule.store, value=value))
    elif _is_never_read(context, api):
        if is_pure(value):
            context.removed.add(statement)
        else:
            context.replace_statement(statement, context.text(value))
    else:
        failure = context.failure(statement, PATCH, f"the port cannot assign to {api}")
        context.replace_statement(statement, context.make("{failure}({value})", failure=failure, value=value))
