"""What a condition or an annotation shows about a variable."""

from __future__ import annotations

import ast

from .frame import Frame, merge
from .values import (
    UNKNOWN,
    Kind,
    Trait,
    Value,
    join_all,
)

_INSTANCES = {
    "builtins.int": Kind.INT,
    "builtins.float": Kind.FLOAT,
    "builtins.bool": Kind.BOOL,
    "builtins.str": Kind.STR,
    "builtins.list": Kind.SEQUENCE,
    "builtins.tuple": Kind.SEQUENCE,
    "builtins.dict": Kind.DICT,
    "numpy.ndarray": Kind.NUMPY,
    "pandas.DataFrame": Kind.FOREIGN,
    "pandas.Series": Kind.FOREIGN,
}


def narrow(frame: Frame, test: ast.expr, holds: bool = True) -> None:
    """Use what a condition shows about a variable: `isinstance(m, nn.Conv2d)`, `torch.is_tensor(x)`."""
    if type(test) is ast.Compare or type(test) is ast.Name or type(test) is ast.Attribute:
        return
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        narrow(frame, test.operand, not holds)
    elif isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) == holds:
        for part in test.values:
            narrow(frame, part, holds)
    elif isinstance(test, ast.BoolOp) and holds:
        before, paths = frame.variables, []
        for part in test.values:
            frame.variables = dict(before)
            narrow(frame, part)
            paths.append(frame.variables)
        frame.variables = paths[0]
        for path in paths[1:]:
            merge(frame.variables, path)
    elif isinstance(test, ast.Call) and test.args and isinstance(subject := test.args[0], ast.Name):
        function = frame.values[test.func].api
        if function == "builtins.isinstance" and len(test.args) == 2:
            classes = frame.values[test.args[1]]
            _narrow_to(
                frame, subject.id, join_all(instance_value(frame, each) for each in classes.items or (classes,)), holds
            )
        elif function == "torch.is_tensor":
            _narrow_to(frame, subject.id, Value(Kind.TENSOR), holds)


def _narrow_to(frame: Frame, name: str, shown: Value, holds: bool) -> None:
    known = frame.lookup(name)
    if shown.kinds & Kind.UNKNOWN or known.kinds == Kind.NAME:
        return
    if holds:
        kept = known if known.kinds & shown.kinds and not shown.api and not shown.target else shown
        item = kept.item or UNKNOWN if shown.kinds & (Kind.SEQUENCE | Kind.DICT) else None
        traits = known.traits & ~Trait.PRESUMED
        frame.variables[name] = kept._replace(kinds=shown.kinds, traits=traits, item=item, writers=known.writers)
    elif shown.is_a(Kind.TENSOR | Kind.NUMPY | Kind.SEQUENCE | Kind.DICT | Kind.STR | Kind.INT):
        rest = known.kinds & ~shown.kinds or Kind.UNKNOWN
        frame.variables[name] = known._replace(kinds=rest, item=None if shown.kinds & Kind.SEQUENCE else known.item)


def instance_value(frame: Frame, class_: Value) -> Value:
    """An instance of the class that an annotation or an `isinstance` names."""
    if class_.kinds == Kind.DEFINITION and hasattr(class_.target, "is_module"):
        return Value(Kind.MODULE if class_.target.becomes_cell else Kind.OBJECT, 0, class_.target.api, class_.target)
    if class_.kinds != Kind.NAME or class_.api is None:
        return UNKNOWN
    rule = frame.catalogue.find(class_.api)
    api = rule.api if rule else class_.api
    if api.startswith("torch.") and api.endswith(("Tensor", ".Parameter", ".Variable")):
        return Value(Kind.TENSOR)
    if frame.catalogue.is_layer(api):
        return Value(Kind.MODULE, api=None if api == "torch.nn.Module" else api)
    return Value(_INSTANCES[api]) if api in _INSTANCES else UNKNOWN
