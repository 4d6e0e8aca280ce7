"""What a program does, as far as its code shows. Rules ask these, and never read source text."""

from __future__ import annotations

import ast
import enum
import re
from collections.abc import Callable, Iterator
from functools import wraps
from typing import NoReturn, TypeVar

from .binding import literal
from .program import ModuleInfo, Program
from .seeding import repeats_its_run
from .syntax import nodes_in
from .values import Kind, Trait, may_be_a_tensor

Answer = TypeVar("Answer")

_WRITING_OPERATOR = re.compile(
    r"(operator\.)?(__)?(i(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor|[lr]shift)|setitem)(__)?"
)
_IDLE_VIEWS = ("flatten", "Flatten", "t", "T", "transpose", "swapaxes", "swapdims", "sum_to_size")
_WRITE_TO_ARRAYS = ("fill", "fill_diagonal", "copyto", "putmask", "put_along_axis", "itemset")


class Fact(enum.Enum):
    """Where a miss would be silent, only NO allows the native form. Where it would raise, all but YES does."""

    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"

    def __bool__(self) -> NoReturn:
        raise TypeError("say what an unknown fact selects: ask `is_possible` or `is_shown`")

    @property
    def is_possible(self) -> bool:
        return self is not Fact.NO

    @property
    def is_shown(self) -> bool:
        return self is Fact.YES

    @staticmethod
    def of(is_shown: object, is_excluded: object = False) -> Fact:
        return Fact.YES if is_shown else Fact.NO if is_excluded else Fact.UNKNOWN


def once(question: Callable[[Program], Answer]) -> Callable[[Program], Answer]:
    """Keep the answer with the program. Ask only after the analysis has settled."""

    @wraps(question)
    def ask(program: Program) -> Answer:
        if question not in program.known:
            program.known[question] = question(program)
        return program.known[question]

    return ask


def fact(find: Callable[[Program], object]) -> Callable[[Program], Fact]:
    """A fact that holds where `find` finds something. Finding nothing is a no only if all callers are in sight."""
    return once(wraps(find)(lambda program: Fact.of(find(program), program.is_whole)))


@once
def strings(program: Program) -> frozenset[str]:
    """The string literals of the code."""
    return frozenset(node.value for _, node in program.every(ast.Constant) if isinstance(node.value, str))


@once
def names_in_reach(program: Program) -> frozenset[str]:
    """In lower case, every word that a name computed at run time could be made from."""
    words = re.findall(r"\w+", " ".join(set(" ".join(strings(program)).split())))
    names = (api.rpartition(".")[2] for api in program.apis)
    return frozenset(word.lower() for word in (*words, *names, *members_read(program)))


@once
def formatted_names(program: Program) -> re.Pattern[str]:
    """Matches the names that an f-string such as `f"is_{name}_available"` could give."""
    texts = (
        "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in node.values)
        for _, node in program.every(ast.JoinedStr)
    )
    names = {text for text in texts if re.fullmatch(r"[\w*]+", text) and re.search(r"[^\W_]", text)}
    return re.compile("|".join(sorted(names)).replace("*", ".*"))


@once
def members_read(program: Program) -> frozenset[str]:
    """The attributes and methods that the code reads, on anything."""
    return frozenset(node.attr for _, node in program.every(ast.Attribute) if type(node.ctx) is ast.Load)


@once
def _keywords(program: Program) -> dict[str | None, list[ast.expr]]:
    found: dict[str | None, list[ast.expr]] = {}
    for _, call in program.every(ast.Call):
        for keyword in call.keywords:
            found.setdefault(keyword.arg, []).append(keyword.value)
    return found


def passes(program: Program, keyword: str, *, but: tuple[object, ...] = ()) -> bool:
    """Some call may give this keyword, with a value other than those literals. A key of a dict counts."""
    return keyword in strings(program) or any(literal(node) not in but for node in _keywords(program).get(keyword, ()))


def touches(program: Program, *members: str) -> bool:
    """The code reads or assigns one of these attributes, or has its name in a string."""
    known = members_read(program), program.attributes_written, strings(program)
    return any(member in names for member in members for names in known)


def names_builtin(program: Program, name: str) -> bool:
    api = f"builtins.{name}"
    modules = (module for module in program.modules.values() if api in module.apis)
    return any(module.value(node).api == api for module in modules for node in module.nodes[ast.Name])


def calls_of(program: Program, *names: str) -> Iterator[tuple[ModuleInfo, ast.Call]]:
    """The calls of PyTorch's functions and methods with these last names."""
    ends = tuple(f".{name}" for name in names)
    for module in program.modules.values():
        yield from ((module, call) for call, target in module.targets.items() if target.api.endswith(ends))


@fact
def differentiates_twice(program: Program) -> bool:
    functionals = (f"torch.autograd.functional.{name}" for name in ("hessian", "hvp", "vhp", "jvp"))
    by_position = any(len(call.args) > 4 for _, call in calls_of(program, "grad"))
    return passes(program, "create_graph", but=(False,)) or by_position or any(map(program.uses, functionals))


@fact
def freezes_parameters(program: Program) -> bool:
    """Some parameter may not require a gradient."""
    if passes(program, "requires_grad") or passes(program, "_freeze"):
        return True
    is_by_position = any(len(call.args) > 1 for _, call in calls_of(program, "Parameter"))
    return is_by_position or touches(program, "requires_grad", "requires_grad_", "from_pretrained", "detach_")


@fact
def makes_leaves(program: Program) -> bool:
    """A tensor that exists already is asked for its gradient."""
    if any(not call.args or literal(call.args[0]) is not False for _, call in calls_of(program, "requires_grad_")):
        return True
    stores = (module.value(node) for module, node in program.every(ast.Attribute) if node.attr == "requires_grad")
    is_set = "requires_grad" in program.attributes_written and any(not value.is_a(Kind.NONE) for value in stores)
    return is_set or any(len(call.args) + len(call.keywords) > 1 for _, call in calls_of(program, "Variable"))


@fact
def looks_at_weights(program: Program) -> bool:
    """It reads a layer's `weight` for more than to fill it, or to ask what does not depend on its shape."""
    if any(program.uses(f"torch.nn.utils.{name}") for name in ("weight_norm", "spectral_norm", "parametriz", "prune")):
        return True
    harmless: set[ast.expr] = set()
    for _, node in program.every(ast.Attribute):
        if node.attr in ("normal_", "uniform_", "fill_", "zero_", "requires_grad", "requires_grad_", "device", "dtype"):
            harmless.add(node.value)
    for module in program.modules.values():
        filled = (call for call, target in module.targets.items() if target.api.startswith("torch.nn.init."))
        harmless.update(call.args[0] for call in filled if call.args)
    harmless.update([node.value for node in harmless if isinstance(node, ast.Attribute) and node.attr == "data"])
    return any(node.attr == "weight" and node not in harmless for _, node in program.every(ast.Attribute))


@fact
def counts_with_numpy(program: Program) -> bool:
    """It uses a library whose counts are NumPy integers: `env.action_space.n`, `frame["user"].max() + 1`."""
    is_imported = not program.libraries.isdisjoint(("gym", "gymnasium", "pettingzoo", "pandas"))
    return is_imported or touches(program, "action_space", "observation_space")


@fact
def keeps_a_state_dict(program: Program) -> bool:
    """The result of `state_dict()`, or a view of a parameter, may outlive the statement that asks for it."""
    for module in program.modules.values():
        for node in (node.value for node in module.assignments):
            value = module.value(node)
            is_view = (value.item or value).has(Trait.VIEW)
            if is_view and any(module.value(inner).has(Trait.PARAMETER) for inner in nodes_in(node)):
                return True
    used_up = {node.value for _, node in program.every(ast.Attribute) if node.attr == "keys"}
    for _, call in calls_of(program, "save", "load_state_dict"):
        used_up.update(part for given in call.args[:1] for part in (given, *getattr(given, "values", ())) if part)
    return any(call not in used_up for _, call in calls_of(program, "state_dict"))


@fact
def selects_rows(program: Program) -> bool:
    """Some tensor is picked by a mask or by indices from one, so it may have no rows."""
    traits = {value.traits for module in program.modules.values() for value in module.values.values()}
    return any(each & Trait.EMPTY for each in traits)


@fact
def writes_in_place(program: Program) -> bool:
    """It may write to a tensor or an array."""
    for module in program.modules.values():
        if any(target.writes for target in module.targets.values()):
            return True
        written = (module.value(node) for node in module.written)
        if any(may_be_a_tensor(value) or value.may_be(Kind.NUMPY) for value in written):
            return True
        variables = module.nodes[ast.Name] if any(map(is_writing_operator, module.apis)) else ()
        if any(is_writing_operator(module.value(node).api or "") for node in variables):
            return True
    names = members_read(program) | strings(program)
    return passes(program, "out") or any(
        is_writing_operator(name) or name in _WRITE_TO_ARRAYS or program.catalogue.tensor_member(name)[1]
        for name in names
    )


@fact
def takes_idle_views(program: Program) -> bool:
    """It takes a view that may change nothing, such as `x.t()` or `x[...]`."""
    indices = (node.slice for _, node in program.every(ast.Subscript))
    takes_all = any(getattr(index, "value", None) is ... or getattr(index, "elts", None) == [] for index in indices)
    return takes_all or touches(program, *_IDLE_VIEWS) or any(calls_of(program, *_IDLE_VIEWS))


def is_writing_operator(name: str) -> bool:
    """`operator.iadd`, `iadd` or `__iadd__`, and their kin."""
    return _WRITING_OPERATOR.fullmatch(name) is not None


def _root(node: ast.expr) -> str:
    """The variable or attribute that holds `node`, as `state` does for `state["model"].float()`."""
    while True:
        if isinstance(node, ast.Subscript):
            node = node.value
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            node = node.func.value
        else:
            return getattr(node, "id", None) or getattr(node, "attr", "")


@once
def _model_holders(program: Program) -> frozenset[str]:
    holders = set()
    for _, call in program.every(ast.Call):
        if not isinstance(call.func, ast.Attribute):
            holders.add(_root(call.func))
        elif call.func.attr in ("eval", "train", "parameters", "forward"):
            holders.add(_root(call.func.value))
        else:
            holders.add(call.func.attr)
    copies = [node for module in program.modules.values() for node in module.assignments]
    taken = (node for node in copies if isinstance(node.value, ast.Subscript) and _root(node.targets[0]) in holders)
    return frozenset(holders | {_root(node.value) for node in taken})


def is_used_as_a_model(program: Program, target: ast.expr) -> bool:
    """What is assigned to `target`, or a member of it, is called or has its mode set."""
    return _root(target) in _model_holders(program)


@once
def is_written_for_npu(program: Program) -> bool:
    """The program knows the accelerator as "npu"."""
    names_it = any(re.fullmatch(r"npu(:\S*)?", text) for text in strings(program))
    return not program.is_library and (names_it or "torch_npu" in program.libraries)


@once
def is_repeatable(program: Program) -> bool:
    """The program counts on the same random numbers, and so the same results, in each run."""
    return repeats_its_run(program)


def shares_numpy_stream(program: Program) -> bool:
    """It seeds NumPy, draws from it, and builds layers, which in MindSpore draw from it too."""
    return all(map(program.uses, ("numpy.random.seed", "numpy.random.draw", "torch.nn.")))
