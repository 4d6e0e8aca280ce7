"""In-place operations. On CPU, MindSpore's own return the result and leave the tensor as it was.

Where nothing else can see the tensor, the port simply makes a new one. Elsewhere it writes.
"""

from __future__ import annotations

import ast
import re

from ... import rules
from ...analysis.apis import Receiver, Target
from ...analysis.binding import Mismatch, NeedsRuntime
from ...analysis.frame import view_base
from ...analysis.liveness import is_observable
from ...analysis.values import Kind, Trait
from ...rules.templates.rendering import Text, is_pure
from ..apply.calls import bind_call, put, receiver_of, render_or_flag
from ..context import Context
from . import views
from .views import is_data

#: In-place methods whose out-of-place twin gives another dtype, and those that change the shape instead of the values.
_KEEP_DTYPE = re.compile(r"(eq|ne|lt|le|gt|ge|greater|less|not_equal|logical)(_\w+)?_")
_NAMED = (ast.Name, ast.Attribute, ast.Subscript)
_RESHAPES = frozenset({"squeeze_", "unsqueeze_", "t_", "transpose_", "swapaxes_", "resize_", "resize_as_", "set_"})


def _no_grad_block(context: Context) -> ast.AST | None:
    for node in reversed(context.path):
        is_with = isinstance(node, ast.With)
        guards = (
            [item.context_expr for item in getattr(node, "items", ())]
            if is_with
            else getattr(node, "decorator_list", ())
        )
        if any(context.value(getattr(guard, "func", guard)).api == "torch.no_grad" for guard in guards):
            return node
    return None


def is_private(context: Context, node: ast.expr) -> bool:
    """`node` is a variable, and the only name of its tensor, so that rebinding it is as good as writing."""
    if not isinstance(node, ast.Name) or context.value(node).has(Trait.SHARED | Trait.PARAMETER):
        return False
    block = _no_grad_block(context)
    if block is None or context.value(node).may_be(Kind.NUMBER):
        return True
    # A tensor from before the block has a place in the graph, which it must keep.
    targets = [target for inner in ast.walk(block) if isinstance(inner, ast.Assign) for target in inner.targets]
    return any(getattr(leaf, "id", None) == node.id for target in targets for leaf in ast.walk(target))


def widens(context: Context, operands: list[ast.expr]) -> bool:
    return any(context.value(node).has(Trait.DOUBLE) and context.value(node).may_be(Kind.TENSOR) for node in operands)


def _owns_memory(context: Context, node: ast.expr) -> bool:
    """MindSpore's `copy_` fails on a slice of a larger tensor."""
    value = context.value(node.value if isinstance(node, ast.Attribute) and is_data(node) else node)
    return value.acts_as_tensor and not value.has(Trait.VIEW)


def fresh_name(code: str) -> str:
    return next(name for name in ("t", "old", *(f"t{n}" for n in range(99))) if not re.search(rf"\b{name}\b", code))


def rewrite_writing_call(context: Context, node: ast.Call, target: Target) -> None:
    """`x.add_(y)`, `F.relu_(x)` or `F.relu(x, inplace=True)`."""
    is_method = target.receiver is not Receiver.NONE
    operand = receiver_of(node) if is_method else node.args[0]
    name = target.api.rpartition(".")[2]
    if target.receiver is Receiver.UNSURE and not context.value(operand).may_be(Kind.TENSOR):
        if context.program.defines(name) or (context.value(operand).may_be(Kind.FOREIGN) and name in _RESHAPES):
            return
    root, root_text, so_far = _chain_so_far(context, node, operand, name)
    is_statement = isinstance(context.parent, ast.Expr)
    is_exact = not _KEEP_DTYPE.fullmatch(name) and not widens(context, node.args[not is_method :])

    def new_value(subject: Text | None = so_far) -> Text:
        return render_or_flag(
            context,
            node,
            target._replace(receiver=Receiver.KNOWN if is_method else Receiver.NONE),
            subject or context.text(operand),
        )

    if _ends_chain_as_statement(context) and is_exact and is_private(context, root):
        value = new_value()
        context.chains[node] = root, root_text, value
        if is_statement:
            context.replace_statement(context.statement, context.make("{name} = {value}", name=root_text, value=value))
    elif is_exact and not _can_be_seen(context, root, node) and not (isinstance(root, _NAMED) and is_statement):
        put(context, node, new_value())
    elif name not in _RESHAPES and is_data(root) and is_pure(root) and "ms_support" not in root_text.code:
        value = context.text(node.args[0]) if name == "copy_" and len(node.args) == 1 else new_value()
        context.chains[node] = root, root_text, value
        assert isinstance(root, ast.Attribute)
        is_view = context.value(root.value).has(Trait.VIEW) or (
            name == "copy_" and not _owns_memory(context, node.args[0])
        )
        if is_view or (
            context.value(root.value).has(Trait.PRESUMED) and not context.value(root.value).has(Trait.PARAMETER)
        ):
            owner = Text(root_text.code.removesuffix(".data"))
            context.replace(node, context.make("ms_support.assign({owner}, {value}).data", owner=owner, value=value))
            if is_statement:
                context.replace(node, Text(context.editor.text(node).removesuffix(".data")))
        else:
            context.replace(node, context.make("{data}.copy_({value})", data=root_text, value=value))
    elif is_statement and name not in _RESHAPES and views.is_plain_item(context, root) and not so_far:
        value = (
            Text("0")
            if name == "zero_"
            else context.text(node.args[0])
            if name == "fill_" and node.args
            else new_value()
        )
        context.replace_statement(context.statement, context.make("{item} = {value}", item=root, value=value))
    elif name in ("zero_", "fill_") and len(node.args) == (name == "fill_") and not node.keywords:
        value = context.text(node.args[0]) if node.args else Text("0")
        text = context.make(
            "ms_support.assign({tensor}, {value}, record=True)", tensor=views.followed(context, operand), value=value
        )
        is_outside_autograd = is_data(operand) or _no_grad_block(context)
        context.replace(node, Text(text.code.removesuffix(", record=True)") + ")") if is_outside_autograd else text)
    elif name == "copy_" and len(node.args) == 1:
        tensor = views.followed(context, operand)
        context.replace(
            node, context.make("ms_support.assign({tensor}, {value}, record=True)", tensor=tensor, value=node.args[0])
        )
    else:
        tensor, variable = views.followed(context, operand), fresh_name(context.editor.text(node))
        helper = "reshape_in_place" if name in _RESHAPES else "overwrite"
        flag = _inplace_flag(context, node, target)
        switch = f", {context.text(flag).code}" if flag is not None and not isinstance(flag, ast.Constant) else ""
        function = Text(f"lambda {variable}: {new_value(Text(variable)).code}{switch}")
        context.replace(node, context.make(f"ms_support.{helper}({{tensor}}, {{f}})", tensor=tensor, f=function))


def _chain_so_far(context: Context, node: ast.Call, operand: ast.expr, name: str) -> tuple[ast.expr, Text, Text | None]:
    """In `x.mul_(a).add_(b)` one write does for both calls, unless `b` needs to see the first."""
    if operand in context.chains and not re.search("fill_|zero_|copy_", name):
        root, root_text, value = context.chains[operand]
        rest = context.editor.source[context.editor.end(operand) : context.editor.end(node)]
        if not re.search(rf"(?<![\w.]){re.escape(context.editor.original(root).removesuffix('.data'))}\b", rest):
            return root, root_text, value
    return operand, context.text(operand), None


def _ends_chain_as_statement(context: Context) -> bool:
    """The call is a statement, or the receiver of more in-place calls that make one."""
    index = len(context.path) - 2
    while isinstance(attribute := context.path[index], ast.Attribute):
        call = context.path[index - 1]
        target = context.module.targets.get(call) if isinstance(call, ast.Call) else None
        if (
            not target
            or not target.writes
            or re.search("fill_|zero_|copy_", attribute.attr)
            or _KEEP_DTYPE.fullmatch(attribute.attr)
        ):
            return False
        assert isinstance(call, ast.Call)
        if widens(context, call.args) or any(
            isinstance(n, ast.Name) and n.id == _root_name(attribute)
            for a in (*call.args, *call.keywords)
            for n in ast.walk(a)
        ):
            return False
        index -= 2
    return isinstance(context.path[index], ast.Expr)


def _root_name(node: ast.expr) -> str:
    while isinstance(node, (ast.Attribute, ast.Call)):
        node = node.value if isinstance(node, ast.Attribute) else node.func
    return node.id if isinstance(node, ast.Name) else ""


def _can_be_seen(context: Context, operand: ast.expr, point: ast.Call) -> bool:
    base = view_base(operand, context.module.values)
    return context.value(base).has(Trait.PARAMETER) or is_observable(context.scope, operand, point)


def _inplace_flag(context: Context, node: ast.Call, target: Target) -> ast.expr | None:
    """The `inplace` argument of a function, unless it is false."""
    rule = rules.of(target)
    if rule is None or "inplace" not in (rule.signature or "") or not rule.name.islower():
        return None
    try:
        flag = bind_call(context, node, rule, target.receiver is not Receiver.NONE)["inplace"]
    except (Mismatch, NeedsRuntime):
        return None
    return None if flag.constant in (False, None) else flag.node


def writes(context: Context, node: ast.Call, target: Target) -> bool:
    if target.rule is None or not target.rule.converts:
        return False
    if target.receiver is Receiver.NONE and (not node.args or isinstance(node.args[0], ast.Starred)):
        return False
    if target.writes:
        return True
    flag = _inplace_flag(context, node, target)
    return flag is not None and (
        (isinstance(context.parent, ast.Expr) and isinstance(flag, ast.Constant))
        or _can_be_seen(context, node.args[0], node)
    )


def has_out(context: Context, node: ast.Call, target: Target) -> bool:
    if not node.keywords or node.keywords[-1].arg != "out" or not node.args or target.receiver is not Receiver.NONE:
        return False
    return target.rule is not None and not context.value(node.keywords[-1].value).may_be(Kind.SEQUENCE)


def rewrite_out(context: Context, node: ast.Call, target: Target) -> None:
    """`torch.cat(parts, out=buffer)`."""
    editor, out = context.editor, node.keywords.pop()
    tensor = views.followed(context, out.value)
    last = max(editor.end(node.args[-1]), *(editor.end(keyword) for keyword in node.keywords), 0)
    editor.replace_range(editor.source.index(",", last), editor.end(out), "")
    value = render_or_flag(context, node, target)
    context.replace(node, context.make("ms_support.write_out({out}, {value})", out=tensor, value=value))
