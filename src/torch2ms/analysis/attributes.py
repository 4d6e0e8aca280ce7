"""The value of `something.name`."""

from __future__ import annotations

import posixpath

from .apis import Receiver
from .frame import Frame, imported
from .members import resolve_member
from .program import ClassInfo, Package, Scope
from .values import (
    BOOL,
    DEVICE,
    DTYPE,
    FLOAT,
    FOREIGN,
    INT,
    NOTHING,
    NUMPY,
    PARAMETER,
    SHAPE,
    STR,
    UNKNOWN,
    Kind,
    Trait,
    Value,
    join,
)

_CONSTANTS = dict.fromkeys(("math.pi", "math.e", "math.inf", "numpy.pi", "numpy.e", "numpy.inf", "numpy.nan"), FLOAT)
_PLAIN_SHAPE = SHAPE._replace(api=None)
_OF_ARRAYS = {"shape": _PLAIN_SHAPE, "ndim": INT, "size": INT, "T": NUMPY}
#: Layers' tensors that PyTorch's code reaches for on a layer of any class.
_WEIGHTS = ("weight", "bias", "running_mean", "running_var")
#: Members that, on whatever object, hold what they hold on a tensor, or something that `to` takes the same way.
_TELLING_NAMES = {"device": DEVICE, "dtype": DTYPE}


def definition(target: object) -> Value:
    return Value(Kind.DEFINITION, target=target)


def read_attribute(frame: Frame, owner: Value, name: str) -> Value:
    frame.program.attributes_read.add(name)
    if owner.kinds == Kind.NAME and owner.api:
        known = frame.program.library_members
        return known.get((owner, name)) or known.setdefault((owner, name), _of_library(frame, owner, name))
    if owner.kinds == Kind.DEFINITION:
        if isinstance(owner.target, Package):
            return module_member(frame, owner.target.stem, name)
        found = _of_class(frame, owner.target, name) if isinstance(owner.target, ClassInfo) else NOTHING
        return found if found.kinds else UNKNOWN
    if name == "training":
        if frame.scope.owner and owner.project_class is frame.scope.owner:
            frame.scope.owner.reads_mode = True
        elif owner.may_be(Kind.MODULE | Kind.UNKNOWN):
            frame.program.reads_mode_outside = True
    found = _of_class(frame, class_, name) if (class_ := owner.project_class) else NOTHING
    if name in _TELLING_NAMES and owner.kinds and not found.kinds & ~(Kind.UNKNOWN | Kind.FOREIGN | Kind.NONE):
        return _TELLING_NAMES[name] if owner.kinds != Kind.NUMPY else FOREIGN
    if found.kinds:
        return found
    if owner.kinds & (Kind.UNKNOWN | Kind.MODULE | Kind.FOREIGN):
        frame.program.attributes_read_blindly.add(name)
    if owner.fields and owner.items and name in owner.fields:
        return owner.items[owner.fields.index(name)]
    if owner.kinds == Kind.NUMPY:
        return _OF_ARRAYS.get(name, FOREIGN)
    if owner.kinds == Kind.FOREIGN:
        return _PLAIN_SHAPE if name == "shape" else owner
    if not owner.kinds:
        return NOTHING
    return _of_torch(frame, owner, name)


def _of_library(frame: Frame, owner: Value, name: str) -> Value:
    api = frame.program.own_name(f"{owner.api}.{name}")
    if frame.program.in_library(api):
        return frame.named(api)._replace(traits=owner.traits)
    if not frame.catalogue.is_torch(api):
        if owner.api == "numpy.random":
            frame.program.apis.add(api if name == "seed" else "numpy.random.draw")
        return _CONSTANTS.get(api) or owner._replace(api=api)
    frame.program.searches_torch |= name == "__dict__"
    if rule := frame.catalogue.find(api):
        frame.program.apis.add(rule.api)
    elif (constant := frame.catalogue.find(owner.api or "")) and constant.signature is None and not constant.is_class:
        return STR if name == "split" else UNKNOWN
    return owner._replace(api=api)


def _of_torch(frame: Frame, owner: Value, name: str) -> Value:
    if name == "data" and owner.kinds & (Kind.TENSOR | Kind.UNKNOWN):
        return owner._replace(traits=owner.traits & ~Trait.PARAMETER | Trait.VIEW) if owner.acts_as_tensor else UNKNOWN
    if name == "shape":
        return SHAPE
    if name == "training":
        return BOOL
    target = resolve_member(frame.program, owner, name, is_call=False)
    if target and target.rule and target.receiver is Receiver.KNOWN and isinstance(target.rule.returns, Value):
        frame.program.apis.add(target.rule.api)
        return target.rule.returns
    if name in _WEIGHTS and owner.kinds & (Kind.MODULE | Kind.UNKNOWN):
        if owner.kinds & Kind.MODULE:
            return PARAMETER
        return PARAMETER._replace(kinds=Kind.TENSOR | Kind.UNKNOWN, traits=PARAMETER.traits | Trait.PRESUMED)
    return UNKNOWN


def _of_class(frame: Frame, class_: ClassInfo, name: str) -> Value:
    if method := class_.method(name):
        if not method.is_property:
            return definition(method)
        frame.run_first(method)
        return frame.read(method.result)
    value = NOTHING
    for relative in class_.ancestors() + class_.descendants() if class_.bases or class_.subclasses else (class_,):
        if (constructor := relative.methods.get("__init__")) and not constructor.runs:
            frame.run_first(constructor)
        value = join(value, frame.read(relative.attributes[name]))
    # Code out of sight may assign it too. What is a layer or a tensor is taken to stay one.
    is_loose = class_.is_of_library and value.kinds and not value.may_be(Kind.MODULE | Kind.TENSOR)
    return join(value, UNKNOWN) if is_loose else value


def module_scope(frame: Frame, stem: str) -> Scope | None:
    """The analysed body of the project's module, if it is a file."""
    module = frame.program.modules.get(frame.program.index.files.get(stem, ""))
    if module is None:
        return None
    module.is_imported = module.is_imported or module is not frame.module
    if not module.scope.runs:
        frame.walker.analyse(module.scope, 0)
    return module.scope


def module_member(frame: Frame, stem: str, name: str) -> Value:
    scope = module_scope(frame, stem)
    if scope and (value := frame.read(scope.variables[name])).kinds:
        return value
    inner = posixpath.join(stem, name)
    if inner in frame.program.index:
        module_scope(frame, inner)
        return definition(package(frame, inner))
    for star in scope.module.stars if scope else ():
        if frame.catalogue.find(f"{star}.{name}"):
            return imported(f"{star}.{name}")
    return NOTHING if scope in frame.walker.frames else UNKNOWN


def package(frame: Frame, stem: str) -> Package:
    """The one object that stands for this module, since values compare their targets by identity."""
    return frame.program.packages.setdefault(stem, Package(stem))
