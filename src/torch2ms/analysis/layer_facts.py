"""What a program does with its layers and their parameters."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .binding import literal
from .facts import calls_of, fact, looks_at_weights, names_builtin, names_in_reach, strings, touches
from .program import ModuleInfo, Program
from .syntax import callee_name, children_of, nodes_in, statements_in
from .values import Kind

#: What a parameter may be asked, or have done to it, whatever its shape.
_SHAPELESS = (
    "requires_grad", "requires_grad_", "numel", "nelement", "device", "dtype", "is_cuda", "is_npu", "element_size",
)  # fmt: skip
#: They give the members of their arguments back.
_PASSING = ("list", "tuple", "chain", "next", "iter", "filter")
#: They take parameters, and show nobody their shapes.
_TAKING = ("torch.optim.", "torch.nn.utils.clip_grad", "builtins.len")


@fact
def sees_parameter_shapes(program: Program) -> bool:
    """It does more with some layer's parameters than to fill, count, freeze, clip and optimize them."""
    if looks_at_weights(program).is_shown or touches(program, "_parameters", "get_parameter", "state"):
        return True
    if any(class_.api == "torch.optim.Optimizer" for class_ in program.classes.values()):
        return True
    if any(literal(node.slice) == "params" for _, node in program.every(ast.Subscript)):
        return True
    lookups = (call for _, call in program.every(ast.Call) if getattr(call.func, "id", "") in ("getattr", "vars"))
    if "weight" in strings(program) and any(lookups):
        return True
    listings = list(calls_of(program, "parameters", "named_parameters"))
    uses = {module: _Uses(module) for module in dict(listings)}
    return not all(uses[module].is_shapeless(call) for module, call in listings)


class _Uses:
    """Follows parameters, and lists of them, through one file. Any use that it does not know may see a shape."""

    def __init__(self, module: ModuleInfo) -> None:
        self.module = module
        self.parents = {child: node for node in nodes_in(module.tree) for child in children_of(node)}
        self.seen: set[ast.AST] = set()

    def is_shapeless(self, node: ast.AST) -> bool:
        if node in self.seen:
            return True
        self.seen.add(node)
        return all(following is not None and self.is_shapeless(following) for following in self._flow(node))

    def _flow(self, node: ast.AST) -> Iterator[ast.AST | None]:
        """The places that get the value next. None for a use that may see a shape."""
        parent = self.parents[node]
        if isinstance(parent, ast.Attribute):
            yield from [] if parent.attr in _SHAPELESS else [None]
        elif isinstance(parent, (ast.For, ast.comprehension)) and node is parent.iter:
            target, is_named = parent.target, getattr(getattr(node, "func", None), "attr", "") == "named_parameters"
            target = target.elts[-1] if is_named and isinstance(target, ast.Tuple) else target
            yield from self._reads(target, parent if isinstance(parent, ast.For) else self.parents[parent])
        elif isinstance(parent, ast.Assign):
            yield from (read for target in parent.targets for read in self._reads(target, parent))
        elif isinstance(parent, (ast.Call, ast.keyword)):
            yield from self._through(parent if isinstance(parent, ast.Call) else self.parents[parent])
        else:
            holders = (ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.GeneratorExp, ast.Starred)
            joins = isinstance(parent, ast.BinOp) and self.module.value(parent).is_a(Kind.SEQUENCE)
            yield parent if joins or isinstance(parent, holders) else None

    def _through(self, call: ast.AST) -> Iterator[ast.AST | None]:
        assert isinstance(call, ast.Call)
        name = callee_name(call)
        if name in _PASSING:
            yield call
            for test in call.args[:1] if name == "filter" else ():
                is_inline = isinstance(test, ast.Lambda) and len(test.args.args) == 1
                yield from self._reads(ast.Name(test.args.args[0].arg), test) if is_inline else [None]  # type: ignore[attr-defined]
        elif not (self.module.value(call.func).api or "").startswith(_TAKING):
            yield None

    def _reads(self, target: ast.AST, place: ast.AST) -> Iterator[ast.AST | None]:
        """Each read of a variable, in the function or comprehension that binds it."""
        while not isinstance(place, (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.GeneratorExp, ast.Module)):
            place = self.parents[place]
        if not isinstance(target, ast.Name):
            yield None
            return
        names = (node for node in nodes_in(place) if isinstance(node, ast.Name) and type(node.ctx) is ast.Load)
        yield from (node for node in names if node.id == target.id)


@fact
def calls_forward_directly(program: Program) -> bool:
    """It may call the `forward` of one of PyTorch's layers, and so go round the layer's `__call__`."""
    if program.is_library:
        return True
    for module, node in program.every(ast.Attribute):
        if node.attr != "forward":
            continue
        owner = module.value(node.value)
        is_super = isinstance(node.value, ast.Call) and getattr(node.value.func, "id", "") == "super"
        if not (is_super or owner.project_class or owner.api == "torch.nn.Sequential"):
            return True
    return False


@fact
def catches_index_errors(program: Program) -> bool:
    return program.is_open or names_builtin(program, "IndexError")


@fact
def autocasts_on_cpu(program: Program) -> bool:
    """An `autocast` is passed around, or is called and does not name an accelerator outright."""
    if program.is_open:
        return True
    if not any(map(program.uses, ("torch.autocast", "torch.amp", "torch.cpu.amp"))):
        return False
    on_accelerator = set()
    for _, call in calls_of(program, "autocast"):
        given = [*call.args[:1], *(keyword.value for keyword in call.keywords if keyword.arg == "device_type")]
        if [literal(node) for node in given] in (["cuda"], ["npu"]):
            on_accelerator.add(call.func)
    for module, node in (*program.every(ast.Name), *program.every(ast.Attribute)):
        value = module.value(node)
        is_autocast = value.may_be(Kind.NAME) and (api := value.api or "").endswith(".autocast") and ".cuda." not in api
        if is_autocast and node not in on_accelerator:
            return True
    return False


@fact
def has_bfloat16(program: Program) -> bool:
    return "bfloat16" in names_in_reach(program) or autocasts_on_cpu(program).is_shown


@fact
def narrows_on_cpu(program: Program) -> bool:
    """Layers may get float16 or bfloat16 on a CPU."""
    return not names_in_reach(program).isdisjoint(("half", "float16", "halftensor")) or has_bfloat16(program).is_shown


@fact
def names_float64(program: Program) -> bool:
    names = ("Module.double", "Tensor.double", "torch.float64", "torch.double", "torch.DoubleTensor")
    return program.is_open or any(map(program.uses, names))


@fact
def replaces_data_before_backward(program: Program) -> bool:
    if "data" not in program.attributes_written:
        return False
    passes = [call.lineno for _, call in calls_of(program, "backward")]
    for function in (node for node in program.scopes if isinstance(node, ast.FunctionDef)):
        stores = (node for node in statements_in(function) if isinstance(node, ast.Assign))
        for store in (node for node in stores if getattr(node.targets[0], "attr", "") == "data"):
            if function.name == "forward" or any(store.lineno < line <= (function.end_lineno or 0) for line in passes):
                return True
    return False
