"""Statements that declare names: imports, functions and classes."""

from __future__ import annotations

import ast
import importlib.util
import posixpath

from .attributes import definition, module_member, module_scope, package
from .frame import Frame, imported
from .npu import is_of_npu
from .program import ClassInfo, FunctionNode, Scope
from .values import FOREIGN, UNKNOWN, Kind, Trait, Value


def _bind_import(frame: Frame, alias: ast.alias, name: str, value: Value) -> None:
    frame.module.imports[alias] = value
    if value.kinds == Kind.NAME and value.api:
        frame.program.libraries.add(value.api.partition(".")[0])
        frame.module.imports_torch |= frame.program.in_library(value.api)
    if frame.program.is_library and is_of_npu(value.api or ""):
        frame.bind(name, FOREIGN)  # a library does without it
    elif value.kinds == Kind.NAME and value.api and frame.catalogue.is_torch(value.api):
        frame.module.imports_torch = True
        frame.rebind(name, value)
    elif value.api == name or (value.api == "numpy" and name == "np"):
        frame.rebind(name, value)  # the port's own imports may share these
    else:
        frame.bind(name, value)


def import_statement(frame: Frame, node: ast.Import) -> None:
    for alias in node.names:
        wanted = alias.name if alias.asname else alias.name.partition(".")[0]
        stem = frame.program.index.find(frame.module.path, 0, alias.name)
        if stem is None or frame.program.is_library:
            value = imported(frame.program.own_name(wanted))
        else:
            module_scope(frame, stem)
            for _ in range(0 if alias.asname else alias.name.count(".")):
                module_scope(frame, stem := posixpath.dirname(stem))
            value = definition(package(frame, stem))
        _bind_import(frame, alias, alias.asname or wanted, value)


def import_from(frame: Frame, node: ast.ImportFrom) -> None:
    origin, stem = None if node.level else node.module, None
    if frame.module.package is None:
        stem = frame.program.index.find(frame.module.path, node.level, node.module or "")
    elif 0 < node.level <= len(frame.module.package.split(".")) * bool(frame.module.package):
        origin = importlib.util.resolve_name("." * node.level + (node.module or ""), frame.module.package)
    for alias in node.names:
        if alias.name == "*":
            _import_all(frame, origin, alias, stem)
        elif stem is not None:
            _bind_import(frame, alias, alias.asname or alias.name, module_member(frame, stem, alias.name))
        else:
            value = frame.named(f"{origin}.{alias.name}") if origin else UNKNOWN
            _bind_import(frame, alias, alias.asname or alias.name, value)


def _import_all(frame: Frame, origin: str | None, alias: ast.alias, stem: str | None) -> None:
    stars = frame.module.stars
    if stem is not None and (scope := module_scope(frame, stem)):
        stars += [star for star in scope.module.stars if star not in stars]
        frame.module.library_stars += [s for s in scope.module.library_stars if s not in frame.module.library_stars]
        for name, slot in list(scope.variables.items()):
            if not name.startswith("_") and frame.read(slot).kinds:
                (frame.bind if name in scope.module.bound else frame.rebind)(name, slot.value)
    elif origin:
        frame.module.imports[alias] = imported(origin)
        is_torch = frame.catalogue.is_torch(origin)
        frame.module.has_other_stars |= not is_torch
        listed = stars if is_torch else frame.module.library_stars
        if (is_torch or frame.program.in_library(origin)) and origin not in listed:
            frame.module.imports_torch = True
            listed.append(origin)


def _decorator_names(node: FunctionNode) -> set[str]:
    decorators = [] if isinstance(node, ast.Lambda) else node.decorator_list
    return {getattr(decorator, "id", None) or getattr(decorator, "attr", "") for decorator in decorators}


def declare_function(frame: Frame, node: FunctionNode, owner: ClassInfo | None = None) -> Value:
    program, spec = frame.program, node.args
    scope = program.scopes.get(node)
    if scope is None:
        decorators = _decorator_names(node)
        scope = program.scopes[node] = Scope(node, frame.module, frame.scope, owner)
        frame.scope.has_inner = True
        if owner and "staticmethod" not in decorators and scope.positional:
            scope.binds = "class" if "classmethod" in decorators else "instance"
        scope.is_decorated = bool(decorators - {"staticmethod", "classmethod"})
        scope.is_property = bool(decorators & {"property", "cached_property"})
        if owner and "setter" not in decorators:
            owner.methods[scope.name] = scope
            program.methods.setdefault(scope.name, []).append(scope)
    defaults = [*zip(reversed(scope.positional), reversed(spec.defaults))]
    defaults += [(argument.arg, default) for argument, default in zip(spec.kwonlyargs, spec.kw_defaults) if default]
    for name, default in defaults:
        scope.defaults[name] = frame.evaluate(default).without(Trait.IMPORTED)
    for argument in (*spec.posonlyargs, *spec.args, *spec.kwonlyargs, spec.vararg, spec.kwarg):
        if argument and argument.annotation:
            frame.evaluate(argument.annotation, is_held=False)
    if not isinstance(node, ast.Lambda):
        for part in (*node.decorator_list, *([node.returns] if node.returns else [])):
            frame.evaluate(part)
    return definition(scope)


def declare_class(frame: Frame, node: ast.ClassDef) -> ClassInfo:
    class_ = frame.program.classes.setdefault(node, ClassInfo(node, frame.module))
    class_.has_unknown_base, class_.is_of_library = False, frame.program.is_library
    for part in (*node.decorator_list, *(keyword.value for keyword in node.keywords)):
        frame.evaluate(part)
    for part in node.bases:
        base = frame.evaluate(part, is_held=False)
        if isinstance(part, ast.Subscript) and frame.program.is_open:  # `Base[T]`
            base = frame.values[part.value]
        if isinstance(parent := base.target, ClassInfo) and base.kinds == Kind.DEFINITION:
            if parent not in class_.bases and class_ not in parent.ancestors():
                class_.bases.append(parent)
                parent.subclasses.append(class_)
            class_.api = class_.api or parent.api
            class_.is_module |= parent.is_module
            class_.has_unknown_base |= parent.has_unknown_base
            class_.is_of_library |= parent.is_of_library
        elif base.kinds == Kind.NAME and base.api and frame.program.outside and frame.program.in_library(base.api):
            declared = frame.program.outside.declared(base.api)
            class_.api, class_.is_of_library = class_.api or declared.api or None, True
            class_.is_module |= declared.is_module
            class_.has_unknown_base |= declared.has_unknown_base or not declared.is_class
        elif base.kinds == Kind.NAME and base.api and frame.catalogue.is_torch(base.api):
            rule = frame.catalogue.find(base.api)
            class_.is_module |= frame.catalogue.is_layer(base.api)
            if (api := rule.api if rule else base.api) != "torch.nn.Module":
                class_.api = class_.api or api
        elif base.kinds != Kind.NAME or not base.api:
            class_.has_unknown_base = True
    return class_
