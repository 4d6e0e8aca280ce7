"""The value of each kind of expression, calls aside."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from .assignments import assign
from .attributes import read_attribute
from .binding import literal, value_of_literal
from .frame import Frame
from .libraries import member_of
from .narrowing import narrow
from .sequences import as_written, in_order
from .syntax import children_of
from .values import (
    BOOL,
    FLOAT,
    INT,
    MASK,
    NOTHING,
    STR,
    UNKNOWN,
    UNRELATED,
    Kind,
    Trait,
    Value,
    dict_of,
    held_writers,
    join,
    join_all,
    options_of,
    plain,
    sequence_of,
    tuple_of,
)

_CONSTANTS = (
    {bytes: UNRELATED}
    | {type(constant): value_of_literal(constant) for constant in (True, 0, 0.0, "", None)}
    | {type(...): INT}
)
_BITWISE = (ast.BitAnd, ast.BitOr, ast.BitXor)


def _name(frame: Frame, node: ast.Name) -> Value:
    value = frame.variables.get(node.id)
    if value is not None and not value.kinds & Kind.NAME:
        return value
    value = frame.lookup(node.id)
    if value.kinds == Kind.NAME and value.api and (rule := frame.catalogue.find(value.api)):
        frame.program.apis.add(rule.api)
    return value


def _attribute(frame: Frame, node: ast.Attribute) -> Value:
    return read_attribute(frame, frame.evaluate(node.value, is_held=False), node.attr)


def _subscript(frame: Frame, node: ast.Subscript) -> Value:
    whole, index = frame.evaluate(node.value), frame.evaluate(node.slice)
    if whole.kinds == Kind.NAME:
        return UNKNOWN
    is_slice = type(node.slice) is ast.Slice
    if whole.items is not None:
        position = literal(node.slice)
        if type(position) is int and -len(whole.items) <= position < len(whole.items):
            return whole.items[position]
    if whole.item is not None and not whole.kinds & Kind.TENSOR:
        if is_slice:
            writers = held_writers(whole) if getattr(node.slice, "lower", None) else whole.writers
            return whole._replace(items=None, fields=None, writers=writers, makers=frozenset())
        return join(whole.item, UNKNOWN) if whole.kinds & Kind.UNKNOWN else whole.item
    parts = index.items if index.items is not None and type(node.slice) is ast.Tuple else (index,)
    picks = join_all(parts)
    if (whole.kinds & Kind.TENSOR and not picks.kinds & Kind.STR) or (
        picks.kinds & Kind.TENSOR and picks.has(Trait.MASK)
    ):
        is_strided = type(node.slice) is ast.Tuple and len(parts) > 1 and type(node.slice.elts[0]) is ast.Slice
        return _indexed(whole.adding(Trait.STRIDED) if is_strided else whole, picks)
    if picks.kinds & Kind.STR and whole.traits & Trait.PRESUMED:
        return whole
    return Value(whole.kinds, api=whole.api) if whole.is_a(Kind.NUMPY | Kind.STR | Kind.FOREIGN) else UNKNOWN


def _indexed(whole: Value, picks: Value) -> Value:
    kinds = whole.kinds & (Kind.TENSOR | Kind.UNKNOWN | Kind.NUMPY | Kind.FOREIGN) or Kind.UNKNOWN
    traits = whole.traits & ~(Trait.PARAMETER | Trait.SCALAR)
    if not picks.kinds & (Kind.TENSOR | Kind.SEQUENCE | Kind.NUMPY):
        return plain(kinds, traits | Trait.VIEW)
    traits &= ~(Trait.VIEW | Trait.STRIDED)
    may_select_nothing = picks.has(Trait.MASK | Trait.EMPTY) or (
        picks.kinds & Kind.TENSOR and not picks.has(Trait.INTEGER)
    )
    return plain(kinds, traits | Trait.EMPTY if may_select_nothing else traits)


def combine(left: Value, right: Value, operator: ast.AST) -> Value:
    """The result of an arithmetic operator."""
    kinds, traits = left.kinds | right.kinds, left.traits | right.traits
    if not left.kinds or not right.kinds:
        return NOTHING
    if left.kinds == Kind.TENSOR or right.kinds == Kind.TENSOR:
        kept = traits & Trait.CONTAGIOUS
        if isinstance(operator, _BITWISE) or (
            isinstance(operator, ast.Mult) and left.traits & right.traits & Trait.MASK
        ):
            kept |= traits & Trait.MASK
        if traits & Trait.INTEGER and not isinstance(operator, ast.Div):
            kept |= Trait.INTEGER * all(v.has(Trait.INTEGER) or v.is_a(Kind.INT) for v in (left, right))
        if traits & Trait.SCALAR and all(v.has(Trait.SCALAR) or v.is_a(Kind.NUMBER) for v in (left, right)):
            kept |= Trait.SCALAR
        return plain(Kind.TENSOR, kept)
    if not kinds & ~Kind.NUMBER:
        return (
            FLOAT
            if isinstance(operator, ast.Div) or Kind.FLOAT in (left.kinds, right.kinds)
            else join(INT, plain(kinds & ~Kind.BOOL))
        )
    if left.kinds == Kind.STR:
        return STR
    for sequence, other in ((left, right), (right, left)):
        if sequence.kinds == Kind.SEQUENCE and isinstance(operator, (ast.Add, ast.Mult)) and not kinds & Kind.NUMPY:
            item = sequence.item or UNKNOWN
            item = join(item, member_of(other)) if isinstance(operator, ast.Add) else item
            return sequence_of(item)
    if kinds & Kind.NUMPY and not kinds & Kind.TENSOR:
        is_scalar = all(v.has(Trait.SCALAR) or not v.may_be(Kind.NUMPY | Kind.SEQUENCE) for v in (left, right))
        is_count = not isinstance(operator, ast.Div) and not kinds & Kind.FLOAT
        result = Value(Kind.NUMPY, Trait.SCALAR | traits & Trait.INTEGER * is_count if is_scalar else 0)
        return result if Kind.NUMPY in (left.kinds, right.kinds) else result._replace(kinds=kinds & ~Kind.NONE)
    kept = traits & (Trait.CONTAGIOUS | Trait.PRESUMED | (Trait.MASK if isinstance(operator, _BITWISE) else 0))
    kinds &= ~(Kind.NONE | Kind.BOOL | Kind.NAME | Kind.DEFINITION | Kind.MODULE)
    if not isinstance(operator, (ast.Add, ast.Mult)):
        kinds &= ~(Kind.SEQUENCE | Kind.STR)
    if traits & Trait.PRESUMED:
        kinds &= ~Kind.NUMBER
    return plain(kinds or Kind.UNKNOWN, kept)


def _binary(frame: Frame, node: ast.BinOp) -> Value:
    left, right = frame.evaluate(node.left), frame.evaluate(node.right)
    result = combine(left, right, node.op)
    if result.kinds != Kind.SEQUENCE:
        return result
    repeated = [left if left.kinds == Kind.SEQUENCE else right] * 2
    return in_order(frame, [left, right] if type(node.op) is ast.Add else repeated, result)


def _unary(frame: Frame, node: ast.UnaryOp) -> Value:
    value = frame.evaluate(node.operand)
    if isinstance(node.op, ast.Not):
        return BOOL
    is_mask = isinstance(node.op, ast.Invert) and value.kinds & Kind.TENSOR and not value.has(Trait.INTEGER)
    value = value.without(Trait.VIEW | Trait.PARAMETER)
    return UNKNOWN if value.kinds == Kind.NAME else value.adding(Trait.MASK) if is_mask else value


def _compare(frame: Frame, node: ast.Compare) -> Value:
    values = [frame.evaluate(node.left), *map(frame.evaluate, node.comparators)]
    if isinstance(node.ops[0], (ast.Is, ast.IsNot, ast.In, ast.NotIn)):
        return BOOL
    both = join_all(values)
    if both.kinds & Kind.TENSOR and any(value.kinds == Kind.TENSOR for value in values):
        return MASK.adding(both.traits & Trait.EMPTY)
    kinds = both.kinds & (Kind.TENSOR | Kind.UNKNOWN | Kind.NUMPY | Kind.FOREIGN)
    return plain(kinds, Trait.MASK | both.traits & Trait.PRESUMED) if kinds else BOOL


def _display(frame: Frame, node: ast.Tuple | ast.List | ast.Set) -> Value:
    members = [frame.evaluate(member).without(Trait.IMPORTED) for member in node.elts]
    if type(node) is ast.Tuple and ast.Starred not in map(type, node.elts):
        whole = tuple_of(*members)
        is_named_layer = len(members) == 2 and members[0].kinds == Kind.STR
        return in_order(frame, members[is_named_layer:], whole)
    return in_order(frame, as_written(frame, node.elts), sequence_of(join_all(members)))


def _dict(frame: Frame, node: ast.Dict) -> Value:
    item = NOTHING
    for key, member in zip(node.keys, node.values):
        if key is not None:
            frame.evaluate(key)
        value = frame.evaluate(member)
        item = join(item, frame.held(member) if key is not None else value.item or UNKNOWN)
    keys = [literal(key) if key else None for key in node.keys]
    if keys and all(isinstance(key, str) for key in keys):
        whole = options_of({str(key): frame.values[member] for key, member in zip(keys, node.values)}, item)
        return in_order(frame, [frame.values[member] for member in node.values], whole)
    return dict_of(item)._replace(writers=item.writers)


def _comprehension(frame: Frame, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
    outside = dict(frame.variables)
    for generator in node.generators:
        assign(frame, generator.target, member_of(frame.evaluate(generator.iter)))
        for condition in generator.ifs:
            frame.evaluate(condition)
            narrow(frame, condition)
    if isinstance(node, ast.DictComp):
        frame.evaluate(node.key)
        result = dict_of(frame.evaluate(node.value))
    else:
        member = frame.evaluate(node.elt).without(Trait.IMPORTED)
        result = in_order(frame, [member.adding(Trait.TRANSPARENT)] * 2, sequence_of(member))
    frame.variables = outside
    return result


def _choice(frame: Frame, node: ast.IfExp) -> Value:
    frame.evaluate(node.test)
    before, result = frame.variables, NOTHING
    for branch, holds in ((node.body, True), (node.orelse, False)):
        frame.variables = dict(before)
        narrow(frame, node.test, holds)
        frame.evaluate(branch)
        result = join(result, frame.held(branch))
    frame.variables = before
    return result


def _boolean(frame: Frame, node: ast.BoolOp) -> Value:
    before = frame.variables
    frame.variables = dict(before)
    values = []
    for part in node.values:
        values.append(frame.evaluate(part).without(Trait.IMPORTED))
        narrow(frame, part, isinstance(node.op, ast.And))
    frame.variables = {**frame.variables, **before}
    return join_all(values)


def _named(frame: Frame, node: ast.NamedExpr) -> Value:
    frame.evaluate(node.value)
    assign(frame, node.target, value := frame.held(node.value))
    return value


def _yield(frame: Frame, node: ast.Yield | ast.YieldFrom) -> Value:
    if node.value is not None:
        value = frame.evaluate(node.value)
        item = member_of(value) if isinstance(node, ast.YieldFrom) else value
        frame.program.grow(frame.scope.result, sequence_of(item))
    return UNKNOWN


def _slice(frame: Frame, node: ast.Slice) -> Value:
    for bound in (node.lower, node.upper, node.step):
        if bound is not None:
            frame.evaluate(bound)
    return INT


def _giving(result: Value) -> Callable[[Frame, ast.expr], Value]:
    def evaluate(frame: Frame, node: ast.expr) -> Value:
        for child in children_of(node):
            if isinstance(child, ast.expr):
                frame.evaluate(child)
        return result

    return evaluate


EVALUATORS: dict[type, Callable[[Frame, Any], Value]] = {
    **dict.fromkeys(ast.expr.__subclasses__(), _giving(UNKNOWN)),
    ast.Name: _name,
    ast.Constant: lambda frame, node: _CONSTANTS.get(type(node.value), UNKNOWN),
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.Compare: _compare,
    ast.BoolOp: _boolean,
    ast.IfExp: _choice,
    ast.NamedExpr: _named,
    ast.Starred: lambda frame, node: member_of(frame.evaluate(node.value)),
    ast.Dict: _dict,
    ast.JoinedStr: _giving(STR),
    **dict.fromkeys((ast.Tuple, ast.List, ast.Set), _display),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp), _comprehension),
    **dict.fromkeys((ast.Yield, ast.YieldFrom), _yield),
}
