"""Which rule a method or attribute refers to, and how sure that is."""

from __future__ import annotations

from .apis import Api, Receiver, Target
from .member_names import SHARED_NAMES, TENSOR_ONLY_NAMES
from .program import Program
from .values import UNKNOWN, UNRELATED, Kind, Value


def _fits(rule: Api | None, is_call: bool) -> bool:
    return rule is not None and (not rule.converts or (rule.signature is not None) == is_call)


def resolve_member(program: Program, receiver: Value, name: str, is_call: bool) -> Target | None:
    """What `receiver.name` is; None if it is nothing of PyTorch's."""
    if name not in program.catalogue.member_names and not name.endswith("_"):
        return None
    if is_call and receiver.is_a(Kind.NUMBER | Kind.NONE) and not hasattr(0.0, name):
        receiver = UNKNOWN  # the call shows that the analysis missed a write
    if receiver.acts_as_tensor:
        rule, writes = program.catalogue.tensor_member(name)
        if _fits(rule, is_call):
            return Target(f"Tensor.{name}", rule, Receiver.KNOWN, writes)
        if is_call and (name in TENSOR_ONLY_NAMES or (name in SHARED_NAMES and receiver.kinds == Kind.TENSOR)):
            return None if name in _CONTAINER_NAMES else Target(f"Tensor.{name}", None, Receiver.KNOWN)
        if receiver.kinds == Kind.TENSOR:
            return None
    if receiver.api == UNRELATED.api:
        return None
    kinds = receiver.kinds & ~Kind.NONE
    if program.is_open and kinds == Kind.OBJECT and receiver.target and receiver.target.has_unknown_base:
        return _member_of_anything(program, Value(Kind.MODULE | Kind.OBJECT), name, is_call)
    if kinds in (Kind.MODULE, Kind.OBJECT, Kind.SEQUENCE):
        return _member_of_object(program, receiver, name, is_call)
    if kinds & (Kind.UNKNOWN | Kind.TENSOR | Kind.MODULE | Kind.FOREIGN) or not kinds:
        return _member_of_anything(program, receiver, name, is_call)
    return None


#: Methods of lists and dicts, which a model may return where the analysis expects a tensor.
_CONTAINER_NAMES = frozenset({"values", "items", "keys", "index", "copy", "count", "append", "pop", "insert", "get"})


def _member_of_object(program: Program, receiver: Value, name: str, is_call: bool) -> Target | None:
    owner = receiver.project_class
    if owner and (owner.method(name) or any(known.attributes[name].value.kinds for known in owner.ancestors())):
        return None
    rule = program.catalogue.find(f"{receiver.api}.{name}") if receiver.api else None
    if not _fits(rule, is_call) and receiver.kinds & Kind.MODULE:
        rule = program.catalogue.find(f"Module.{name}")
    if rule is None or not _fits(rule, is_call):
        return None
    namesakes = [method for method in program.methods.get(name, ()) if not method.switches_mode]
    candidates = [method.owner for method in namesakes if method.owner and method.owner.is_module]
    if owner:
        candidates = [known for known in candidates if known in owner.descendants()]
    is_overridden = bool(candidates) and (owner is not None or receiver.api is None)
    is_overridden |= program.is_open and owner is None and receiver.api is None
    return Target(rule.api, rule, Receiver.UNSURE if is_overridden else Receiver.KNOWN)


def _member_of_anything(program: Program, receiver: Value, name: str, is_call: bool) -> Target | None:
    tensor_rule, writes = program.catalogue.tensor_member(name)
    found = [rule for rule in (tensor_rule, program.catalogue.find(f"Module.{name}")) if rule and _fits(rule, is_call)]
    if not receiver.kinds & (Kind.UNKNOWN | Kind.FOREIGN) and receiver.kinds:
        found = [rule for rule in found if receiver.kinds & (Kind.TENSOR if rule is tensor_rule else Kind.MODULE)]
    is_the_projects = name in program.methods or (not is_call and name in program.other_attributes)
    if not found:
        if is_call and name in TENSOR_ONLY_NAMES and not is_the_projects and not receiver.may_be(Kind.FOREIGN):
            return Target(f"Tensor.{name}", None, Receiver.KNOWN)
        return None
    rule = found[0]
    has_rival = is_the_projects or name in SHARED_NAMES or receiver.may_be(Kind.FOREIGN | Kind.OBJECT)
    has_rival |= program.is_open and name not in TENSOR_ONLY_NAMES
    is_blind = not receiver.may_be(Kind.TENSOR | Kind.MODULE) and rule is tensor_rule
    if is_call and is_blind and name not in TENSOR_ONLY_NAMES:
        has_rival = True
    if not is_call and name in program.module_attributes:
        has_rival = True
    sure = Receiver.UNSURE if has_rival or len(found) > 1 else Receiver.KNOWN
    return Target(f"Tensor.{name}" if rule is tensor_rule else rule.api, rule, sure, writes and rule is tensor_rule)
