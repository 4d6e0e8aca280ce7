"""Proof that nothing else can see a tensor, so that a new value for it is as good as a write.

A tensor is owned if an operation that is known to make a new one made it, and it has only been lent since. The ways
to make and to lend are listed here. Anything else gives the tensor away.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any

from .apis import Receiver, Target
from .liveness import bound_names, liveness, statements_of
from .program import ClassInfo, Program, Scope
from .syntax import blocks_of, children_of, nodes_in
from .values import Kind, Trait, Value

_DESCRIBES = frozenset({"shape", "dtype", "device", "ndim", "is_cuda", "is_npu", "requires_grad"})
_READS_ONLY = frozenset(f"builtins.{name}" for name in ("len", "int", "float", "bool", "print", "isinstance"))
#: These hold other layers, or hand on whatever those give.
_HOLDERS = ("Module", "Sequential", "DataParallel", "DistributedDataParallel", "Parameter", "Transformer")
#: For some arguments, these give memory that another object has.
_MAY_SHARE = frozenset({"from_numpy", "frombuffer", "einsum", "conj", "new", "load"})
_DEEPEST_LOOP = 4


def owns(program: Program, scope: Scope, variable: ast.Name) -> bool:
    """Where it is read here, the variable is the only way to its tensor."""
    return variable in _ownership(program, scope).sole_reads


def is_given_up(program: Program, scope: Scope, node: ast.expr) -> bool:
    """Nothing but this expression can see the tensor that it gives, now or later."""
    return _ownership(program, scope).is_new(node)


def makes_new_tensors(program: Program, makers: Iterable[Any]) -> bool:
    """Each of these classes of layers gives a new tensor, or, if it is one of PyTorch's, perhaps its input."""
    return all(_makes_new_tensors(program, maker) for maker in makers)


def _makes_new_tensors(program: Program, maker: Any) -> bool:
    if not isinstance(maker, ClassInfo):
        package, _, name = str(maker).rpartition(".")
        return package == "torch.nn" and not name.startswith(_HOLDERS) and not _has_hooks(program)
    for class_ in (maker, *maker.descendants()):
        if class_.has_unknown_base or class_.is_of_library or class_.method("__call__") or _has_hooks(program):
            return False
        if forward := class_.method("forward"):
            is_new = _returns_a_new_tensor(program, forward)
        elif contents := {each for known in class_.ancestors() for each in known.makers}:
            is_new = not any(isinstance(each, ClassInfo) and each.makers for each in contents)
            is_new = is_new and makes_new_tensors(program, contents)
        else:
            is_new = _makes_new_tensors(program, class_.api) and not str(class_.api).endswith(("Dropout", "Identity"))
        if not is_new:
            return False
    return True


def _has_hooks(program: Program) -> bool:
    """A hook may keep the input or the output of any layer."""
    return program.uses("Module.register_forward") or program.uses("torch.nn.modules.module.register_")


def _returns_a_new_tensor(program: Program, function: Scope) -> bool:
    return not function.is_decorated and _ownership(program, function).returns_new


def _ownership(program: Program, scope: Scope) -> _Ownership:
    if _Ownership not in scope.known:
        scope.known[_Ownership] = found = _Ownership(program, scope)
        found.walk()  # a function that calls itself meanwhile counts as giving nothing new
    return scope.known[_Ownership]


class _Ownership:
    def __init__(self, program: Program, scope: Scope) -> None:
        self.program, self.scope, self.module, self.liveness = program, scope, scope.module, liveness(scope)
        self.sole_reads: set[ast.Name] = set()
        self.returns_new = False
        #: The variables that own their tensors at the point that the walk has reached, and at the jumps of a loop.
        self._sole, self._at_jumps, self._depth = 0, -1, 0
        self._results: dict[ast.stmt, bool] = {}

    def walk(self) -> None:
        self._block(statements_of(self.scope))
        self.returns_new = bool(self._results) and all(self._results.values())

    def is_new(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return node in self.sole_reads and node in self.liveness.last_reads
        if isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Compare)):
            return self._computes(node)
        if isinstance(node, ast.IfExp):
            return self.is_new(node.body) and self.is_new(node.orelse)
        if (source := self._viewed(node)) is not None:
            return self.is_new(source)
        if isinstance(node, ast.Call):
            return self._is_new_result(node)
        return isinstance(node, ast.Constant)

    def _computes(self, node: ast.expr) -> bool:
        """An operator, on operands that are no containers or objects of the project."""
        operands = [part for part in children_of(node) if isinstance(part, ast.expr)]
        others = Kind.OBJECT | Kind.MODULE | Kind.SEQUENCE | Kind.DICT
        is_plus = isinstance(getattr(node, "op", None), ast.UAdd)
        return not is_plus and not any(self.module.value(operand).may_be(others) for operand in operands)

    def _is_new_result(self, call: ast.Call) -> bool:
        if (target := self.module.targets.get(call)) is not None:
            if target.api.endswith("Tensor") and target.receiver is Receiver.NONE:  # given a tensor, it shares memory
                return len(call.args) > 1 or all(
                    self.module.value(part).is_a(Kind.INT | Kind.SEQUENCE) for part in call.args
                )
            value = self.module.value(call)
            is_plain = value.is_a(Kind.TENSOR | Kind.NUMBER) and not value.has(Trait.VIEW | Trait.PARAMETER)
            return (
                is_plain
                and _is_function_of_tensors(target)
                and all(word.arg not in ("out", None) for word in call.keywords)
            )
        callee = self.module.value(call.func)
        if callee.is_a(Kind.MODULE | Kind.NONE):
            return not callee.has(Trait.TRANSPARENT) and makes_new_tensors(self.program, callee.all_makers)
        function = self.module.callees.get(call, (None, 0))[0]
        if function is None or function.name == "__init__":
            return False
        namesakes = self.program.methods.get(function.name, []) if function.owner else [function]
        is_certain = callee.kinds == Kind.DEFINITION or self.module.value(getattr(call.func, "value", call)).target
        return bool(is_certain) and all(_returns_a_new_tensor(self.program, each) for each in namesakes)

    def _viewed(self, node: ast.expr) -> ast.expr | None:
        """The one tensor whose memory the result shares, if it is not new."""
        if isinstance(node, ast.Subscript):
            return node.value if self.module.value(node.value).kinds == Kind.TENSOR else None
        if not isinstance(node, ast.Call):
            return None
        if (target := self.module.targets.get(node)) is not None:
            may_write = target.writes or any(word.arg == "inplace" for word in node.keywords)
            may_write = may_write or bool(target.rule and "inplace" in (target.rule.signature or "") and node.args[1:])
            is_view = may_write or self.module.value(node).has(Trait.VIEW)
            if not is_view or not _is_function_of_tensors(target) or self.module.value(node).has(Trait.PARAMETER):
                return None
            is_method = target.receiver is not Receiver.NONE and isinstance(node.func, ast.Attribute)
            return node.func.value if is_method else next(iter(node.args), None)  # type: ignore[attr-defined]
        callee = self.module.value(node.func)
        is_known = callee.is_a(Kind.MODULE | Kind.NONE) and makes_new_tensors(self.program, callee.all_makers)
        return node.args[0] if is_known and callee.has(Trait.TRANSPARENT) and len(node.args) == 1 else None

    def _borrows(self, call: ast.Call) -> bool:
        """The call keeps none of its arguments."""
        value, callee = self.module.value(call), self.module.value(call.func)
        if (target := self.module.targets.get(call)) is not None:
            is_plain = value.is_a(Kind.TENSOR | Kind.NUMBER) or value.api == "torch.Size" or bool(value.fields)
            return is_plain and _is_function_of_tensors(target) and not value.has(Trait.PARAMETER)
        return callee.api in _READS_ONLY or self._is_pytorchs_layer(callee)

    def _is_pytorchs_layer(self, callee: Value) -> bool:
        if not callee.is_a(Kind.MODULE | Kind.NONE):
            return False
        if callee.api == "torch.nn.Sequential" and not callee.target:
            return callee.item is not None and self._is_pytorchs_layer(callee.item)
        return all(type(each) is str for each in callee.all_classes) and makes_new_tensors(
            self.program, callee.all_classes
        )

    def _use(self, node: ast.AST, is_lent: bool) -> None:
        """Follow an expression. Unless `is_lent`, whatever gets its value may keep it."""
        if type(node) is ast.Constant:
            return
        if isinstance(node, ast.Name):
            bit = self.liveness.bit(node.id)
            (self.sole_reads.add if self._sole & bit else self.sole_reads.discard)(node)
            self._sole &= -1 if is_lent and type(node.ctx) is ast.Load else ~bit
        elif isinstance(node, ast.Call):
            self._call(node, is_lent)
        elif isinstance(node, ast.Attribute):
            self._use(node.value, node.attr in _DESCRIBES and type(node.ctx) is ast.Load)
        elif isinstance(node, ast.Subscript):
            is_tensor = self.module.value(node.value).kinds == Kind.TENSOR
            self._use(node.value, is_lent or (is_tensor and type(node.ctx) is ast.Store))
            self._use(node.slice, is_tensor)
        elif isinstance(node, (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.Lambda)):
            self._give_away(node)
        else:
            is_operator = isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Compare)) and self._computes(node)
            hands_on = isinstance(node, (ast.Tuple, ast.List, ast.IfExp, ast.BoolOp, ast.Slice, ast.Starred))
            for part in children_of(node):
                self._use(part, is_operator or (hands_on and is_lent))

    def _call(self, call: ast.Call, is_lent: bool) -> None:
        source, borrows = self._viewed(call), self._borrows(call)
        is_shared = source is None and self.module.value(call).has(Trait.VIEW)
        receiver = call.func.value if isinstance(call.func, ast.Attribute) else call.func
        for part in (receiver, *call.args, *(keyword.value for keyword in call.keywords)):
            self._use(part, borrows and not is_shared and (is_lent or part is not source))
        if (target := self.module.targets.get(call)) and "grad" in target.api.rpartition(".")[2]:
            self._sole = 0

    def _give_away(self, node: ast.AST) -> None:
        """Code that is not followed: it owns nothing, and the variables that it names own nothing after it."""
        names = [inner for inner in nodes_in(node) if isinstance(inner, ast.Name)]
        self.sole_reads.difference_update(names)
        self._sole &= ~self.liveness.bits(name.id for name in names)

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        if isinstance(node, ast.Assign):
            self._assign(node)
        elif isinstance(node, ast.AugAssign):
            target, is_tensor = node.target, self.module.value(node.target).is_a(Kind.TENSOR | Kind.NUMBER)
            self._use(node.value, is_tensor or self.module.value(target).acts_as_tensor)
            before = self._sole
            self._use(target, True)
            self._sole = before if isinstance(target, ast.Name) else self._sole
        elif isinstance(node, ast.Return) and node.value:
            self._use(node.value, False)
            self._results[node] = self.is_new(node.value)
            self._sole = -1
        elif isinstance(node, (ast.Expr, ast.Assert)):
            self._results |= (
                {node: False} if isinstance(getattr(node, "value", None), (ast.Yield, ast.YieldFrom)) else {}
            )
            for part in children_of(node):
                self._use(part, True)
        elif isinstance(node, (ast.Break, ast.Continue)):
            self._at_jumps &= self._sole
        elif isinstance(node, ast.If):
            self._use(node.test, True)
            before = self._sole
            self._block(node.body)
            after, self._sole = self._sole, before
            self._block(node.orelse)
            self._sole &= after
        elif isinstance(node, (ast.For, ast.While)):
            self._loop(node)
        elif isinstance(node, ast.With):
            # Under `no_grad`, a tensor from before keeps its place in the graph, and a new value would not.
            self._sole = 0
            self._block(node.body)
        else:
            self._give_away(node)
            inner = (each for block in blocks_of(node) for part in block for each in nodes_in(part))
            is_definition = isinstance(node, (ast.FunctionDef, ast.ClassDef))
            if not is_definition and any(isinstance(each, (ast.Return, ast.Break, ast.Continue)) for each in inner):
                self._results[node], self._at_jumps = False, 0

    def _assign(self, node: ast.Assign) -> None:
        first = node.targets[0]
        is_copied = isinstance(first, ast.Subscript) and self.module.value(first.value).kinds == Kind.TENSOR
        self._use(node.value, is_copied and len(node.targets) == 1)
        is_new = len(node.targets) == 1 and self.is_new(node.value)
        for target in node.targets:
            self._sole &= ~self.liveness.bits(name.id for name in bound_names(target))
            self._use(target, False)
        if is_new and isinstance(first, ast.Name):
            self._sole |= self.liveness.bit(first.id) & ~self.liveness.exposed

    def _loop(self, node: ast.For | ast.While) -> None:
        """Rounds are walked until one ends with all that it started with. The third starts with nothing."""
        outer_jumps = self._at_jumps
        self._depth += 1
        if isinstance(node, ast.For):
            self._use(node.iter, False)
        start = self._sole
        for mask in (-1, -1, 0) if self._depth <= _DEEPEST_LOOP else (0,):
            self._sole = start = start & mask
            self._at_jumps = -1
            self._use(*((node.target, False) if isinstance(node, ast.For) else (node.test, True)))
            entering = self._sole
            self._block(node.body)
            before, start = start, start & entering & self._sole & self._at_jumps
            if start == before:
                break
        self._sole, self._at_jumps = start, outer_jumps
        self._depth -= 1
        self._block(node.orelse)
        self._sole &= start


def _is_function_of_tensors(target: Target) -> bool:
    """It surely is PyTorch's, and no class or method of a module, which may hold on to a tensor."""
    rule = target.rule
    if rule is None or target.receiver is Receiver.UNSURE:
        return False
    return not rule.is_class and rule.api.startswith(("Tensor.", "torch.")) and rule.name not in _MAY_SHARE
