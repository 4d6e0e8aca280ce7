"""Proof that a loss depends on every parameter of a network, on every path.

`ms.value_and_grad` gives zeros where PyTorch gives no gradient, and momentum and weight decay act on zeros.
"""

from __future__ import annotations

import ast
import re

from ....analysis.program import ClassInfo, Scope
from ....analysis.values import Kind, Trait, Value
from .flow import ADDS, CUTS, Flow, Place, last_name

#: What a value surely depends on: attributes of `self`, `_INPUT`, or the origins of networks.
#: A tuple has one for each member.
Reach = frozenset[object] | tuple["Reach", ...]
_NOTHING: frozenset[object] = frozenset()
_INPUT = object()

_WITHOUT_PARAMETERS = re.compile(
    r"Dropout|Pool|Loss|Pad|(?<!P)ReLU|ELU|SiLU|Sigmoid|Tanh|Soft|Hard|Mish|Flatten|Identity|Upsampl|Shuffle"
)
_NO_GRADIENT = re.compile(r"^(arg|is|new_)|_like$|^(long|int|bool|byte|tensor|sample|Variable|bernoulli|multinomial)$")
#: Methods that read only the shape or dtype of their argument.
_LIKE = frozenset({"view_as", "expand_as", "reshape_as", "type_as", "to", "type"})


def _whole(reach: Reach) -> frozenset[object]:
    return _NOTHING.union(*map(_whole, reach)) if isinstance(reach, tuple) else reach


def _common(a: Reach, b: Reach) -> Reach:
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return tuple(map(_common, a, b))
    return _NOTHING if isinstance(a, tuple) or isinstance(b, tuple) else a & b


def _may_have_parameters(value: Value) -> bool:
    if value.may_be(Kind.MODULE) and value.api and not value.target:
        return not _WITHOUT_PARAMETERS.search(value.api)
    return value.may_be(Kind.MODULE) or value.has(Trait.PARAMETER)


class Coverage:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self._summaries: dict[ClassInfo, Reach] = {}
        self._running: list[Scope] = []

    def reaches_all_of(self, network: Place, statements: list[ast.stmt], loss: str) -> bool:
        variables: dict[str, Reach] = {}
        self._run(statements, variables)
        return network in _whole(variables.get(loss, _NOTHING)) and self._networks_are_in_plain_sight()

    def _networks_are_in_plain_sight(self) -> bool:
        """No layer is attached from outside its owner's methods, under a computed name, or by another library."""
        flow = self.flow
        if any(flow.loads[name] for name in ("setattr", "add_module", "register_parameter", "register_forward_hook")):
            return False
        for node in (node for nodes in flow.stores.values() for node in nodes if isinstance(node, ast.Attribute)):
            if _may_have_parameters(flow.value(node)) and last_name(node.value) != "self":
                return False
        for part, scope in flow.scope_of.items():
            if isinstance(part, (ast.Subscript, ast.Attribute)) and not (scope.owner and scope.owner.is_module):
                adds = not isinstance(part.ctx, ast.Load) if isinstance(part, ast.Subscript) else part.attr in ADDS
                if adds and flow.value(part.value).is_a(Kind.MODULE):
                    return False
        return not any(class_.is_module and class_.has_unknown_base for class_ in flow.program.classes.values())

    def _run(self, statements: list[ast.stmt], variables: dict[str, Reach]) -> list[Reach]:
        """Follow the statements. Gives what each `return` among them depends on."""
        results: list[Reach] = []
        for statement in statements:
            if isinstance(statement, ast.Return):
                return [*results, self._of(statement.value, variables) if statement.value else _NOTHING]
            if isinstance(statement, ast.Assign):
                reach = self._of(statement.value, variables)
                for target in statement.targets:
                    self._bind(target, reach, variables)
            elif isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Name):
                both = (variables.get(statement.target.id, _NOTHING), self._of(statement.value, variables))
                variables[statement.target.id] = _whole(both)
            elif isinstance(statement, ast.If):
                other = dict(variables)
                results += self._run(statement.body, variables) + self._run(statement.orelse, other)
                variables.update({name: _common(reach, other.get(name, _NOTHING)) for name, reach in variables.items()})
            elif isinstance(statement, ast.For) and not _has_jump(statement):
                results += self._loop(statement, variables)
            else:
                for node in ast.walk(statement):
                    results += [_NOTHING] * isinstance(node, ast.Return)
                    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                        variables[node.id] = _NOTHING
        return results

    def _loop(self, loop: ast.For, variables: dict[str, Reach]) -> list[Reach]:
        """A loop over a list of layers reaches them all if each round's result goes into the next round's."""
        if isinstance(loop.iter, ast.Attribute) and self.flow.value(loop.iter).is_a(Kind.MODULE):
            this_round = object()
            variables[last_name(loop.target)] = frozenset({this_round})
            results = self._run(loop.body, variables)
            variables[last_name(loop.target)] = _NOTHING
            results += self._run(loop.body, variables)
            for name, reach in variables.items():
                if not isinstance(reach, tuple) and this_round in reach:
                    variables[name] = reach - {this_round} | self._identity(loop.iter, variables)
            return results
        results = []
        for _ in range(2):
            before = dict(variables)
            self._bind(loop.target, _NOTHING, variables)
            results += self._run(loop.body, variables)
            variables.update({name: _common(reach, before.get(name, _NOTHING)) for name, reach in variables.items()})
        return results

    def _bind(self, target: ast.expr, reach: Reach, variables: dict[str, Reach]) -> None:
        if isinstance(target, ast.Name):
            variables[target.id] = reach
        members = getattr(target, "elts", [])
        fits = isinstance(reach, tuple) and len(reach) == len(members)
        for member, part in zip(members, reach if fits else [_NOTHING] * len(members)):
            self._bind(getattr(member, "value", member), part, variables)  # type: ignore[arg-type]

    def _of(self, node: ast.expr, variables: dict[str, Reach]) -> Reach:
        value = self.flow.value(node)
        if isinstance(node, ast.Name):
            return variables.get(node.id, _NOTHING)
        if isinstance(node, (ast.Tuple, ast.List)):
            return tuple(self._of(member, variables) for member in node.elts)
        if value.has(Trait.MASK | Trait.INTEGER) and value.is_a(Kind.TENSOR):
            return _NOTHING
        if isinstance(node, ast.Attribute):
            if last_name(node.value) == "self":
                return self._identity(node, variables) if value.has(Trait.PARAMETER) else _NOTHING
            return self._of(node.value, variables) if node.attr in ("T", "mT") else _NOTHING
        if isinstance(node, ast.Subscript):
            whole, index = self._of(node.value, variables), getattr(node.slice, "value", None)
            if isinstance(whole, tuple):
                return whole[index] if isinstance(index, int) and index < len(whole) else _NOTHING
            return whole if self.flow.value(node.value).acts_as_tensor else _NOTHING
        if isinstance(node, ast.BinOp):
            return _whole((self._of(node.left, variables), self._of(node.right, variables)))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, (ast.USub, ast.UAdd)):
            return self._of(node.operand, variables)
        if isinstance(node, ast.IfExp):
            return _common(self._of(node.body, variables), self._of(node.orelse, variables))
        return self._of_call(node, variables) if isinstance(node, ast.Call) else _NOTHING

    def _of_call(self, call: ast.Call, variables: dict[str, Reach]) -> Reach:
        flow, name = self.flow, last_name(call.func)
        arguments = [self._of(argument, variables) for argument in call.args]
        if flow.value(call.func).is_a(Kind.MODULE):
            return self._of_layer(call.func, arguments, variables)
        if len(callees := flow.callees(call)) == 1:
            function, skipped = callees[0]
            is_own = not function.binds or last_name(getattr(call.func, "value", call)) == "self"
            return (
                self._of_function(function, dict(zip(function.positional[skipped:], arguments))) if is_own else _NOTHING
            )
        api = flow.api(call)
        if not api or name in CUTS or _NO_GRADIENT.search(name):
            return _NOTHING
        if api.startswith("Tensor.") and isinstance(call.func, ast.Attribute):
            arguments = [self._of(call.func.value, variables), *(() if name in _LIKE else arguments)]
        return _whole(tuple(arguments))

    def _of_function(self, function: Scope, variables: dict[str, Reach]) -> Reach:
        body = function.node.body
        if function in self._running or not isinstance(body, list) or getattr(function.node, "decorator_list", []):
            return _NOTHING
        self._running.append(function)
        first, *others = self._run(body, variables) or [_NOTHING]
        self._running.pop()
        for other in others:
            first = _common(first, other)
        return first

    def _identity(self, layer: ast.expr, variables: dict[str, Reach]) -> frozenset[object]:
        if isinstance(layer, ast.Name) and layer.id in variables:
            return _whole(variables[layer.id])
        is_own = isinstance(layer, ast.Attribute) and last_name(layer.value) == "self"
        return frozenset({self.flow.origin(layer), last_name(layer) if is_own else None} - {None})

    def _of_layer(self, layer: ast.expr, arguments: list[Reach], variables: dict[str, Reach]) -> Reach:
        value = self.flow.value(layer)
        first = _whole(arguments[0]) if arguments else _NOTHING
        everything = first | self._identity(layer, variables)
        api = value.api or ""
        if not value.target and api.startswith("torch.nn.") and not re.search("Sequential|Parallel|Module$", api):
            everything |= _whole(tuple(arguments))
            if re.search("(LSTM|GRU|RNN|LSTMCell)$", api):
                return everything, everything
            return (everything, _NOTHING) if api.endswith("MultiheadAttention") else everything
        if class_ := value.project_class:
            classes = [class_, *class_.descendants()]
        else:
            classes = [each for each in self.flow.program.classes.values() if each.is_module]
        summary: Reach = frozenset({_INPUT, "all"})
        for number, each in enumerate(classes):
            summary = _common(summary, self._summary(each)) if number or not class_ else self._summary(each)
        if not class_ and _INPUT not in _whole(summary):
            return _NOTHING  # in a container, such a class cuts off the layers before it

        def translated(reach: Reach) -> Reach:
            if isinstance(reach, tuple):
                return tuple(map(translated, reach))
            return (first if _INPUT in reach else _NOTHING) | (everything - first if "all" in reach else _NOTHING)

        return translated(summary)

    def _summary(self, class_: ClassInfo) -> Reach:
        """What the class's result depends on: `_INPUT` for its first argument, and "all" for all its parameters."""
        if class_ not in self._summaries:
            # A class cannot hold itself, so while its own forward pass is followed it may count as complete.
            self._summaries[class_] = frozenset({_INPUT, "all"})
            forward = class_.method("forward")
            if class_.api not in (None, "torch.nn.Module") or forward is None or class_.method("__call__"):
                self._summaries[class_] = _NOTHING
                return _NOTHING
            slots = (item for known in class_.ancestors() for item in known.attributes.items())
            needed = {name for name, slot in slots if self._counts(slot.value)}

            def summarised(reach: Reach) -> Reach:
                if isinstance(reach, tuple):
                    return tuple(map(summarised, reach))
                return reach & {_INPUT} | ({"all"} if needed <= reach else set())

            start: dict[str, Reach] = {name: frozenset({_INPUT}) for name in forward.positional[1:2]}
            running, self._running = self._running, []
            self._summaries[class_] = summarised(self._of_function(forward, start))
            self._running = running
        return self._summaries[class_]

    @staticmethod
    def _counts(value: Value) -> bool:
        """An attribute that the analysis could not follow may be a layer."""
        return _may_have_parameters(value) or value.may_be(Kind.UNKNOWN)


def _has_jump(loop: ast.For) -> bool:
    return bool(loop.orelse) or any(isinstance(node, (ast.Break, ast.Continue)) for node in ast.walk(loop))
