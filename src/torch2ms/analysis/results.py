"""What a call of one of PyTorch's APIs gives."""

from __future__ import annotations

import ast

from .apis import Api
from .binding import Argument, Mismatch, NeedsRuntime, bind, literal, parse_signature
from .frame import Frame
from .sequences import as_written, in_order
from .values import (
    PRESUMED,
    TENSOR,
    UNKNOWN,
    Kind,
    Trait,
    Value,
    instance_of,
    join_all,
)

#: Layers that may return their input itself.
_TRANSPARENT_LAYERS = tuple(
    f"torch.nn.{name}"
    for name in ("Identity", "Dropout", "AlphaDropout", "FeatureAlphaDropout", "Flatten", "Unflatten")
)
_TENSOR_MAKERS = ("torch.fft.", "torch.linalg.", "torch.nn.functional.")
_TRANSPOSES = frozenset({"transpose", "permute", "t", "swapaxes", "movedim", "expand", "expand_as"})
_RESHAPES = frozenset({"reshape", "reshape_as", "contiguous", "flatten", "ravel"})
_CASTS = frozenset({"float", "double", "half", "long", "int", "bool", "byte", "type", "type_as", "to"})


def bound_arguments(frame: Frame, node: ast.Call, rule: Api, args: list[ast.expr]) -> dict[str, Argument] | None:
    try:
        return bind(parse_signature(rule.signature or ""), args, node.keywords, frame.module.value)
    except (Mismatch, NeedsRuntime):
        return None


def result_of(frame: Frame, node: ast.Call, rule: Api, args: list[ast.expr]) -> Value:
    result, given = _declared(frame, node, rule, args), list(map(frame.values.__getitem__, args))
    if result.kinds == Kind.MODULE:
        return _layer(frame, node, rule, result, given)
    if not result.kinds & Kind.TENSOR or not given:
        return result
    traits = result.traits
    if isinstance(rule.returns, Value):
        for value in given:
            traits |= value.traits & Trait.CONTAGIOUS
    is_leaf = node.keywords and any(
        keyword.arg == "requires_grad" and literal(keyword.value) for keyword in node.keywords
    )
    if is_leaf or rule.name == "requires_grad_":
        traits |= Trait.PARAMETER
    if traits & Trait.VIEW:
        traits = _as_view_of(given[0], traits, rule.name)
    return result.having(traits) if traits != result.traits else result


def _declared(frame: Frame, node: ast.Call, rule: Api, args: list[ast.expr]) -> Value:
    """What the rule says that the call gives."""
    result = rule.returns
    if not isinstance(result, Value):
        if (arguments := bound_arguments(frame, node, rule, args)) is not None:
            result = rule.result(arguments, frame.program, frame.scope, node)
        elif frame.catalogue.is_layer(rule.api):
            result = TENSOR
        else:
            return PRESUMED if rule.api.startswith(_TENSOR_MAKERS) or rule.api.count(".") == 1 else UNKNOWN
    if result is TENSOR and rule.is_class and not rule.name.endswith(("Tensor", "Variable", "Parameter")):
        return Value(Kind.MODULE, api=rule.api) if frame.catalogue.is_layer(rule.api) else instance_of(rule.api)
    return result


def _as_view_of(base: Value, traits: int, method: str) -> int:
    inherited = 0 if method in _RESHAPES else Trait.STRIDED
    if method not in _CASTS:
        inherited |= Trait.MASK | Trait.INTEGER
    return traits | base.traits & inherited | Trait.STRIDED * (method in _TRANSPOSES)


def _layer(frame: Frame, node: ast.Call, rule: Api, result: Value, given: list[Value]) -> Value:
    if rule.api in ("torch.nn.Sequential", "torch.nn.ModuleList"):
        if (
            len(given) == 1
            and given[0].kinds & (Kind.SEQUENCE | Kind.DICT)
            and not isinstance(node.args[0], ast.Starred)
        ):
            item = given[0].item or UNKNOWN
        else:
            item = join_all(given)
        return in_order(frame, as_written(frame, node.args), result._replace(item=item))
    for value in given:
        frame.escape(value)
    if rule.signature and "inplace" in rule.signature and _may_ask_for_in_place(frame, node, rule):
        return as_writer(frame, node, result)
    return result.adding(Trait.TRANSPARENT) if rule.api.startswith(_TRANSPARENT_LAYERS) else result


def _may_ask_for_in_place(frame: Frame, node: ast.Call, rule: Api) -> bool:
    if not rule.api.startswith("torch.nn."):  # torchvision's blocks write only to what they have made
        return False
    arguments = bound_arguments(frame, node, rule, node.args)
    return arguments is None or arguments["inplace"].constant not in (False, None)


def as_writer(frame: Frame, node: ast.Call, result: Value) -> Value:
    """The result of a call that may build an `inplace=True` layer."""
    frame.program.writers[node] = frame.scope
    return result._replace(writers=frozenset({node})).adding(Trait.TRANSPARENT)
