"""A method of a tensor or a module that is taken as a value, as in `new = x.new` or `initialise(self.modules)`."""

from __future__ import annotations

import ast

from ... import rules
from ...analysis.apis import Receiver
from ...analysis.calls import is_super
from ...analysis.member_names import TENSOR_ONLY_NAMES
from ...analysis.members import resolve_member
from ...analysis.values import Kind, Trait, Value
from ...bundle import runtime_forms
from ...diagnostics.conversion import ARGUMENT
from ...rules.model import SAME, Rule, Unsupported
from ...rules.templates.compiling import support
from ...rules.templates.rendering import Text
from ..context import Context
from . import quirks

#: Methods of modules whose names are also those of common options, as in `args.cuda`.
_OPTIONS = frozenset(
    "apply bfloat16 compile cpu cuda double eval float half npu to train type xpu".split()  # noqa: SIM905
)
#: What nobody does with a method.
_USES_OF_DATA = (
    ast.Attribute, ast.Subscript, ast.For, ast.comprehension, ast.BinOp, ast.UnaryOp, ast.Compare, ast.If,
    ast.FormattedValue, ast.Starred,
)  # fmt: skip


def rewrite_method_value(context: Context, node: ast.Attribute, owner: Value) -> None:
    name, program = node.attr, context.program
    if owner.kinds == Kind.TENSOR:
        rule, writes = rules.tensor_member(name)
        if rule and rule.form != SAME and writes:
            context.replace(node, context.failure(node, ARGUMENT, f"Tensor.{name} converts only where it is called"))
        elif rule and rule.form != SAME:
            _bind(context, node, rule)
        return
    target = resolve_member(program, owner, name, is_call=True)
    rule = rules.of(target) if target else None
    if not (target and rule) or not rule.api.startswith(("Tensor.", "Module.")):
        return
    is_module_method = bool(getattr(rules.find(f"Module.{name}"), "signature", None))
    if owner.kinds == Kind.MODULE and target.receiver is Receiver.KNOWN and not program.writes(name):
        if rule.form != SAME:
            _bind(context, node, rule)
    elif (runtime_forms.differs(name) or is_module_method) and _may_be_a_method(context, name, owner, is_module_method):
        quirks.mend_for(context, rule.api)
        template = "ms_support.method_or_attribute({f}, {self}, {name})"
        dispatcher = support(runtime_forms.dispatcher_name(name))
        context.replace(
            node, context.make(template, f=dispatcher, self=_receiver(context, node), name=context.string(name))
        )


def _may_be_a_method(context: Context, name: str, owner: Value, is_module_method: bool) -> bool:
    """A miss raises where the value is called, so this rests on signs, and `image.size` stays plain."""
    if isinstance(context.parent, _USES_OF_DATA) or owner.has(Trait.IMPORTED):
        return False
    is_written = context.program.writes(name)
    if is_module_method and owner.may_be(Kind.MODULE):
        return not (is_written and name in _OPTIONS)
    if owner.may_be(Kind.TENSOR):
        return not is_written
    is_telling = name in TENSOR_ONLY_NAMES or (is_module_method and name not in _OPTIONS)
    return owner.may_be(Kind.UNKNOWN) and is_telling and not (is_written or context.program.defines(name))


def _receiver(context: Context, node: ast.Attribute) -> ast.expr | Text:
    return Text(context.scope.positional[0]) if is_super(node.value) else node.value


def _bind(context: Context, node: ast.Attribute, rule: Rule) -> None:
    try:
        function = support(runtime_forms.name_of(rule))
    except Unsupported as error:
        context.replace(node, context.failure(node, ARGUMENT, error.message, error.remedy))
        return
    quirks.at_use(context, node, rule.api)
    context.apis[rule.api] += 1
    context.replace(
        node, context.make("ms_support.bind_method({f}, {self})", f=function, self=_receiver(context, node))
    )
