"""In-place methods and functions. Where the tensor is owned, the port makes a new one. Elsewhere it writes."""

from __future__ import annotations

import ast
from typing import NamedTuple

from ... import rules
from ...analysis.apis import Receiver, Target
from ...analysis.binding import Mismatch, NeedsRuntime
from ...analysis.ownership import is_given_up, owns
from ...analysis.program import ModuleInfo, Program, Scope
from ...analysis.syntax import statements_in
from ...analysis.values import Kind, Trait, Value
from ...quirks.writes import WRITES_ARE_LOST
from ...rules.templates.compiling import support
from ...rules.templates.rendering import Text, is_pure
from ..apply import quirks
from ..apply.callbacks import function_and_arguments
from ..apply.calls import bind_call, receiver_of, render_or_flag
from ..context import Context

#: The methods that MindSpore has too, each with its most arguments, its keywords and the operator that it computes.
_NATIVE: dict[str, tuple[int, tuple[str, ...], str]] = {
    "copy_": (2, ("non_blocking",), ""),
    "fill_": (1, (), ""),
    "zero_": (0, (), ""),
    "add_": (1, ("alpha",), "add"),
    "sub_": (1, ("alpha",), "sub"),
    "mul_": (1, (), "mul"),
    "div_": (1, (), "truediv"),
    "clamp_": (2, ("min", "max"), ""),
    "masked_fill_": (2, (), ""),
}
#: Those that change the shape instead of the values.
_RESHAPES = frozenset({"squeeze_", "unsqueeze_", "t_", "transpose_", "swapaxes_", "resize_", "resize_as_", "set_"})
#: Those whose out-of-place twins keep the dtype, whatever tensors they are given.
_KEEP_DTYPE = (
    "masked_",
    "scatter",
    "index_",
    "fill_",
    "copy_",
    "put_",
    "resize_",
    "bernoulli_",
    "uniform_",
    "random_",
    "exponential_",
)
#: Those that read no more of the tensor than its shape and dtype.
_DRAWS = frozenset({"normal_", "uniform_", "random_", "exponential_"})


class _Chain(NamedTuple):
    """A statement of in-place calls on one tensor, and the text of those that have become statements of their own."""

    root: ast.expr
    text: Text
    earlier: list[str]


def operand_of(node: ast.Call, target: Target) -> ast.expr:
    return node.args[0] if target.receiver is Receiver.NONE else receiver_of(node)


def rewrite_writing_call(context: Context, node: ast.Call, target: Target) -> None:
    """`x.add_(y)`, `F.relu_(x)` or `F.relu(x, inplace=True)`."""
    operand, name = operand_of(node, target), target.api.rpartition(".")[2]
    is_unsure = target.receiver is Receiver.UNSURE
    known = target._replace(receiver=Receiver.KNOWN) if is_unsure else target
    _start_chain(context, node)
    if can_make_a_new_tensor(context.program, context.scope, node):
        value = render_or_flag(context, node, known, context.text(operand))
        context.replace(node, value)
        if isinstance(context.parent, ast.Expr) and isinstance(root := _chain(context.module, node)[1], ast.Name):
            context.replace_statement(context.parent, Text(f"{root.id} = {context.editor.text(context.parent)}"))
    elif _fills_data(context, node, target):
        data = context.text(operand)
        value = render_or_flag(context, node, known, data)
        context.replace(node, context.make("{data}.copy_({value})", data=data, value=value))
        context.mends.update(() if _is_whole_parameter(context, operand) else [WRITES_ARE_LOST.mend])
    elif _is_native(node, target, name):
        context.apis[known.rule.api if known.rule else target.api] += 1
        context.mends.add(WRITES_ARE_LOST.mend)
        if operator := _NATIVE[name][2]:
            quirks.at_use(context, node, f"Tensor.__{operator}__", "input, other", [operand, *node.args])
    elif not is_unsure or context.value(operand).may_be(Kind.TENSOR) or not context.program.defines(name):
        _write_result(context, node, known, name, is_unsure)
    _end_chain(context, node)


def _fills_data(context: Context, node: ast.Call, target: Target) -> bool:
    """As `weight.data.normal_(0, 0.02)` does. There is no gradient to keep, so `copy_` of the new value serves."""
    operand, name = operand_of(node, target), target.api.rpartition(".")[2]
    is_data = isinstance(operand, ast.Attribute) and operand.attr == "data" and is_pure(operand)
    if not is_data or target.receiver is not Receiver.KNOWN or name in (*_RESHAPES, "copy_"):
        return False
    given = map(context.value, (*node.args, *(keyword.value for keyword in node.keywords)))
    has_numbers = not any(value.may_be(Kind.TENSOR | Kind.UNKNOWN) for value in given)
    return not _is_native(node, target, name) or (has_numbers and _is_whole_parameter(context, operand))


def _is_whole_parameter(context: Context, data: ast.expr) -> bool:
    """Such a tensor is no view, so MindSpore's own `copy_` writes to it."""
    value = context.value(getattr(data, "value", data))
    return value.is_a(Kind.TENSOR | Kind.NONE) and value.has(Trait.PARAMETER) and not value.has(Trait.VIEW)


def _is_native(node: ast.Call, target: Target, name: str) -> bool:
    if target.receiver is Receiver.NONE or name not in _NATIVE:
        return False
    most, keywords, _ = _NATIVE[name]
    is_spread = any(isinstance(argument, ast.Starred) for argument in node.args)
    return len(node.args) <= most and not is_spread and all(keyword.arg in keywords for keyword in node.keywords)


def _write_result(context: Context, node: ast.Call, target: Target, name: str, is_unsure: bool) -> None:
    """Compute the new value with the out-of-place twin, and write it to the tensor."""
    operand, tensor = _split_chain(context, node, operand_of(node, target))
    flag = _inplace_flag(context, node, target)
    switch = "" if flag is None or isinstance(flag, ast.Constant) else f"only_if={context.text(flag).code}"
    if not (switch or is_unsure or name in _RESHAPES) and _can_copy(context, node, operand, name):
        value = render_or_flag(context, node, target, tensor)
        context.replace(node, context.make("{tensor}.copy_({value})", tensor=tensor, value=value))
        context.mends.add(WRITES_ARE_LOST.mend)
        return
    taken = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
    variable = next(each for each in ("t", "old", *(f"t{n}" for n in range(len(taken)))) if each not in taken)
    value = render_or_flag(context, node, target, Text(variable))
    function = function_and_arguments(context, node, variable, value.code)
    helper = support("reshape_in_place" if name in _RESHAPES else "apply_in_place")
    context.replace(node, Text(f"{helper}({', '.join(filter(None, (tensor.code, function, switch)))})"))


def _can_copy(context: Context, node: ast.Call, operand: ast.expr, name: str) -> bool:
    """`x.copy_(f(x))` serves if no gradient needs the old values of `x`. The helper keeps a copy of them."""
    if not is_pure(operand) or node in context.compiled or context.value(operand).has(Trait.EMPTY):
        return False
    return name in _DRAWS or getattr(operand, "attr", "") == "data" or _is_under_no_grad(context)


def _is_under_no_grad(context: Context) -> bool:
    targets = context.module.targets
    for outer in reversed(context.path):
        switches = [item.context_expr for item in outer.items] if isinstance(outer, ast.With) else []
        switches += getattr(outer, "decorator_list", [])
        apis = [targets[each].api for each in switches if each in targets]
        if apis or outer is context.scope.node:
            return apis == ["torch.no_grad"]
    return False


def _split_chain(context: Context, node: ast.Call, operand: ast.expr) -> tuple[ast.expr, Text]:
    """What the call writes to, and its text. `x.mul_(a).sqrt_()` becomes two statements, not two nested calls."""
    last = _rebinding_statements(context.scope).get(node)
    if last is not None and (parts := context.scope.known.get(last)) and operand is not parts.root:
        parts.earlier.append(context.editor.text(operand))
        return parts.root, parts.text
    return operand, context.text(operand)


def _start_chain(context: Context, node: ast.Call) -> None:
    """Keep the text of a chain's tensor, before the first call's new text takes its place."""
    last = _rebinding_statements(context.scope).get(node)
    if last is None or last is node or last in context.scope.known:
        return
    links, root = _chain(context.module, last)
    keeps_shape = not any(context.module.targets[link].api.rpartition(".")[2] in _RESHAPES for link in links)
    is_place = isinstance(root, (ast.Name, ast.Attribute)) and is_pure(root)
    if node is links[-1] and keeps_shape and is_place and last.lineno == last.func.end_lineno:
        context.scope.known[last] = _Chain(root, context.text(root), [])


def _end_chain(context: Context, node: ast.Call) -> None:
    if (parts := context.scope.known.pop(node, None)) and parts.earlier:
        context.replace_with_lines(context.statement, [*parts.earlier, context.editor.text(context.statement)])


def _chain(module: ModuleInfo, node: ast.expr) -> tuple[list[ast.Call], ast.expr]:
    """The in-place calls that end with this one, from the last to the first, and what they start from."""
    links = []
    while (
        isinstance(node, ast.Call)
        and (target := module.targets.get(node))
        and target.writes
        and (node.args or target.receiver is not Receiver.NONE)
    ):
        links.append(node)
        node = operand_of(node, target)
    return links, node


def can_make_a_new_tensor(program: Program, scope: Scope, node: ast.Call) -> bool:
    """Nothing sees the old tensor but this expression, or a variable that the statement can bind anew."""
    module = scope.module
    target = module.targets[node]
    if target.receiver is Receiver.UNSURE or not _keeps_dtype(module, node):
        return False
    links, root = _chain(module, _rebinding_statements(scope).get(node, node))
    if node not in _rebinding_statements(scope) or not isinstance(root, ast.Name):
        return is_given_up(program, scope, operand_of(node, target))
    others = (inner for link in links[:-1] for part in (*link.args, *link.keywords) for inner in ast.walk(part))
    is_read_midway = any(isinstance(inner, ast.Name) and inner.id == root.id and inner is not root for inner in others)
    return not is_read_midway and all(_keeps_dtype(module, link) for link in links) and owns(program, scope, root)


def _rebinding_statements(scope: Scope) -> dict[ast.Call, ast.Call]:
    """For each in-place call of a statement that is nothing but such calls: the last of them."""
    if _rebinding_statements not in scope.known:
        statements = (node.value for node in statements_in(scope.node) if isinstance(node, ast.Expr))
        scope.known[_rebinding_statements] = {
            link: last for last in statements for link in _chain(scope.module, last)[0]
        }
    return scope.known[_rebinding_statements]


def _keeps_dtype(module: ModuleInfo, node: ast.Call) -> bool:
    """The out-of-place twin gives the dtype that the tensor has."""
    target = module.targets[node]
    if target.rule and isinstance(result := target.rule.returns, Value) and result.has(Trait.MASK):
        return False
    given = (*node.args[target.receiver is Receiver.NONE :], *(keyword.value for keyword in node.keywords))
    are_numbers = all(module.value(part).is_a(Kind.NUMBER | Kind.NONE) for part in given)
    return are_numbers or target.api.rpartition(".")[2].startswith(_KEEP_DTYPE)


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
    return _inplace_flag(context, node, target) is not None and not is_given_up(
        context.program, context.scope, node.args[0]
    )


def has_out(context: Context, node: ast.Call, target: Target) -> bool:
    if not node.keywords or node.keywords[-1].arg != "out" or not node.args or target.receiver is not Receiver.NONE:
        return False
    out = node.keywords[-1].value
    is_pair = isinstance(out, ast.Tuple) and len(out.elts) == 2
    return target.rule is not None and (is_pair or not context.value(out).may_be(Kind.SEQUENCE))


def rewrite_out(context: Context, node: ast.Call, target: Target) -> None:
    """`torch.cat(parts, out=buffer)`."""
    editor, out = context.editor, node.keywords.pop()
    tensor = context.text(out.value)
    last = max(editor.end(node.args[-1]), *(editor.end(keyword) for keyword in node.keywords), 0)
    editor.replace_range(editor.source.index(",", last), editor.end(out), "")
    value = render_or_flag(context, node, target)
    context.replace(node, context.make("ms_support.write_out({out}, {value})", out=tensor, value=value))
