"""Random tensors, seeds and generators."""

from __future__ import annotations

import ast

from ...analysis.binding import Mismatch
from ...analysis.values import INT, NONE, UNKNOWN, Kind, Trait, instance_of
from ..layers.forms import is_from_a_library
from ..model import RUNTIME, Call, Rule
from .builders import (
    dtype_text,
    dtype_traits,
    function,
    like_input,
    may_not_be_int,
    supported,
    tensor_with,
)
from .creation import OPTIONS, input_dtype, made, of_input, tracked

GENERATOR = instance_of("torch.Generator")
_INDICES = tensor_with(Trait.INTEGER)


def _statistics(draw: str, mean: float, std: float) -> str:
    """A sample that holds 20,000 or so draws to their mean and spread."""
    return (
        f"y = {draw}\nz = y.double()\n"
        f"y * 0, abs(z.mean().item() - {mean}) < {std} / 20, abs(z.std().item() / {std} - 1) < 0.05"
    )


def _repeats(draw: str) -> str:
    """A sample in which a seed repeats the draws, and successive draws differ."""
    return (
        f"def draws(g):\n    return {draw}, {draw}\n"
        "a, b = draws(torch.Generator().manual_seed(1)), draws(torch.Generator().manual_seed(1))\n"
        "torch.equal(a[0], b[0]), torch.equal(a[1], b[1]), torch.equal(*a)"
    )


def _has_generator(call: Call) -> bool:
    return call["generator"].constant is not None


def _sized(call: Call) -> str:
    is_complex = call["dtype"].given and dtype_traits(call["dtype"]) & Trait.COMPLEX
    if _has_generator(call) or may_not_be_int(call["size"]) or is_complex:
        return f"ms_support.{call.rule.name}({{*size}}, generator={{generator?}}, dtype={dtype_text(call)})"
    return f"ops.{call.rule.name}({{*size}}, dtype={dtype_text(call)})"


def _shaped_like(call: Call, name: str) -> str:
    """Draws of the input's shape and dtype."""
    dtype = f", dtype={input_dtype(call) if 'dtype' in call.arguments else '{input}.dtype'}"
    if _has_generator(call):
        return f"ms_support.{name}({{input}}.shape, generator={{generator}}{dtype})"
    return f"ops.randn_like({{input}}{dtype})" if name == "randn" else f"ops.rand({{input}}.shape{dtype})"


def _normal_(call: Call) -> str:
    if call["mean"].may_be(Kind.TENSOR) or call["std"].may_be(Kind.TENSOR):
        return RUNTIME
    scale = "" if call["std"].constant == 1 else " * {std}"
    return _shaped_like(call, "randn") + scale + ("" if call["mean"].constant == 0 else " + {mean}")


def _uniform_(call: Call) -> str:
    low, high, draws = call["low"], call["to"], _shaped_like(call, "rand")
    if low.may_be(Kind.TENSOR) or high.may_be(Kind.TENSOR):
        return RUNTIME
    if low.constant == 0:
        return draws if high.constant == 1 else f"{draws} * {{to}}"
    if high.node and low.node and ast.dump(low.node) == ast.dump(ast.UnaryOp(ast.USub(), high.node)):
        call.consume("low")
        return f"{draws} * 2 - 1" if high.constant == 1 else f"({draws} * 2 - 1) * {{to}}"
    return f"{draws} * ({{to}} - {{low}}) + {{low}}"


def _randint(call: Call) -> str:
    """The lower bound is optional although it comes first, so the positions shift."""
    given = [name for name in ("first", "second", "third") if call[name].given]
    if call.node is None:
        return RUNTIME
    if len(given) + call["size"].given + call["high"].given < 2:
        raise Mismatch("it needs an upper bound and a size")
    size = "size" if call["size"].given else given.pop()
    high = "high" if call["high"].given else given.pop()
    low = "low" if call["low"].given else given.pop() if given else None
    bounds = f"{f'{{{low}}}' if low else '0'}, {{{high}}}"
    is_small = all(
        (isinstance(call[n].constant, int) and abs(call[n].constant) < 2**31)
        or (not call[n].is_constant and not isinstance(call[n].node, ast.BinOp))
        for n in (low, high)
        if n
    )
    is_tuple = isinstance(call[size].node, ast.Tuple) or call[size].value.api == "torch.Size"
    is_hard = may_not_be_int(*(call[name] for name in (low, high, size) if name)) or call["dtype"].given
    is_hard = is_hard or any(is_from_a_library(call, name) for name in (low, high) if name)
    if is_hard or _has_generator(call) or not (is_small and is_tuple):
        return f"ms_support.randint({bounds}, {{{size}}}, generator={{generator?}}, dtype={dtype_text(call)})"
    return f"ops.randint({bounds}, {{{size}}})"


def _manual_seed(call: Call) -> str:
    return "ms_support.manual_seed({seed}, keep_numpy=True)" if call.program.uses("numpy.random.seed") else RUNTIME


def _of_default_generator(name: str, signature: str, form: str, sample: str, returns: object = UNKNOWN) -> Rule:
    return Rule(
        f"torch.{name}",
        signature,
        f"ms_support.default_generator.{form}",
        aliases=(f"torch.random.{name}",),
        returns=returns,  # type: ignore[arg-type]
        samples=(sample,),
    )


_RESTORES = (
    "state = torch.get_rng_state()\na, i = torch.rand(4), torch.randperm(9)\ntorch.set_rng_state(state)\n"
    "torch.equal(a, torch.rand(4)), torch.equal(i, torch.randperm(9)), torch.equal(a, torch.rand(4))"
)

RULES = [
    *(
        rule
        for name, mean, std in (("rand", 0.5, 0.2887), ("randn", 0, 1))
        for rule in (
            Rule(
                f"torch.{name}",
                f"*size, generator=None, {OPTIONS}",
                tracked(_sized),
                returns=made(),
                samples=(
                    _statistics(f"torch.{name}(200, 100)", mean, std),
                    _statistics(f"torch.{name}(size=[20000], dtype=torch.float64, device='cpu')", mean, std),
                    f"[y * 0 for y in (torch.{name}(()), torch.{name}(np.int64(2), 3), torch.{name}(*x(2, 1).shape))]",
                    _repeats(f"torch.{name}(5, generator=g)"),
                ),
            ),
            function(
                f"{name}_like",
                f"*, generator=None, {OPTIONS}",
                tracked(lambda call: _shaped_like(call, call.rule.name.removesuffix("_like"))),
                "x(2, 3); ; * 0",
                "x(2).double(); ; * 0",
                "ints(3, 2); dtype=torch.float32; * 0",
                returns=made(of_input),
                trap="`ops.randn_like` gives float32, whatever the input's dtype." if name == "randn" else "",
            ),
        )
    ),
    Rule(
        "torch.randint",
        f"first=None, second=None, third=None, *, low=0, high=None, size=None, generator=None, {OPTIONS}",
        _randint,
        runtime="randint",
        returns=made(Trait.INTEGER),
        samples=(
            _statistics("torch.randint(10, (20000,))", 4.5, 2.872),
            _statistics("torch.randint(-2, 8, size=[200, 100], dtype=torch.float32)", 2.5, 2.872),
            _statistics("torch.randint(low=0, high=2**40, size=(20000,))", 2**39, 2**40 * 0.2887),
            _repeats("torch.randint(0, 1000, (5,), generator=g)"),
        ),
    ),
    function(
        "randint_like",
        "*bounds, low=0, high=None, generator=None, dtype=None, device=None",
        RUNTIME,
        "x(2, 3); 1",
        "x(2); low=3, high=4, dtype=torch.long",
        runtime="randint_like",
        returns=like_input,
    ),
    Rule(
        "torch.randperm",
        "n, *, generator=None, dtype=None, device=None",
        RUNTIME,
        runtime="randperm",
        returns=_INDICES,
        samples=(
            "torch.randperm(20).sort().values, torch.equal(torch.randperm(20), torch.randperm(20)), torch.randperm(0)",
            "torch.randperm(9, generator=torch.Generator().manual_seed(3), dtype=torch.int32)",
        ),
        trap="`ops.randperm` gives the same order on every call.",
    ),
    Rule(
        "torch.normal",
        "mean=0.0, std=1.0, size=None, *, generator=None, dtype=None, device=None, requires_grad=False",
        tracked("ms_support.normal({mean}, {std}, size={size?}, generator={generator?}, dtype={dtype?})"),
        samples=(
            _statistics("torch.normal(1, 2, size=(20000,))", 1, 2),
            _statistics("torch.normal(mean=torch.ones(20000), std=0.5)", 1, 0.5),
            _statistics("torch.normal(3.0, torch.ones(200, 100).double())", 3, 1),
        ),
        trap="`ops.normal` takes the shape first.",
    ),
    *supported(
        "bernoulli",
        "p=None, *, generator=None",
        "bernoulli",
        "torch.tensor([0.0, 1.0, 1.0])",
        "torch.full((20000,), 0.3); ; .mean().sub(0.3).abs() < 0.02",
        "torch.zeros(3); 1.0",
        returns=like_input,
        trap="`ops.bernoulli` takes only the shape from its input, uses p=0.5, and ignores the seed.",
    ),
    *supported(
        "multinomial",
        "num_samples, replacement=False, *, generator=None",
        "multinomial",
        "torch.tensor([[0.0, 1, 0], [2, 0, 0]]); 1",
        "torch.tensor([1e-9, 0, 1e-9, 0, 1]); 3; .sort().values",
        "torch.tensor([1.0, 3.0]); num_samples=20000, replacement=True; .float().mean().sub(0.75).abs() < 0.02",
        returns=_INDICES,
        trap="`ops.multinomial` draws with replacement by default, and gives int32.",
    ),
    Rule(
        "torch.poisson",
        "input, generator=None",
        RUNTIME,
        runtime="poisson",
        samples=(_statistics("torch.poisson(torch.full((20000,), 4.0))", 4, 2),),
    ),
    *(
        Rule(
            f"Tensor.{name}",
            f"input, {parameters}, generator=None",
            form,
            runtime=runtime,
            writes=True,
            returns=like_input,
            samples=(
                *(_statistics(f"torch.empty(20000).{name}({given})", mean, std) for given, mean, std in draws),
                f"y = torch.zeros(99, dtype=torch.float64)\ny.{name}({draws[0][0]})\ny * 0, bool(y.any())",
                _repeats(f"torch.empty(99).{name}(generator=g)"),
            ),
            trap=f"`{name}` has no CPU kernel.",
        )
        for name, parameters, form, runtime, draws in (
            ("normal_", "mean=0, std=1, *", _normal_, "normal_like", [("", 0, 1), ("1, 2", 1, 2), ("std=0.1", 0, 0.1)]),
            (
                "uniform_",
                "low=0, to=1, *",
                _uniform_,
                "uniform_like",
                [("", 0.5, 0.2887), ("-2, 2", 0, 1.155), ("1, to=3", 2, 0.577), ("opaque(1) + 0, 2", 1.5, 0.2887)],
            ),
            (
                "bernoulli_",
                "p=0.5, *",
                "ms_support.bernoulli({input}, {p}, generator={generator?})",
                None,
                [("", 0.5, 0.5), ("p=0.2", 0.2, 0.4)],
            ),
            ("exponential_", "lambd=1, *", RUNTIME, "exponential_like", [("", 1, 1), ("lambd=4", 0.25, 0.25)]),
            ("random_", "*bounds, to=None", RUNTIME, "random_like", [("10", 4.5, 2.872), ("2, to=4", 2.5, 0.5)]),
        )
    ),
    Rule(
        "torch.manual_seed",
        "seed",
        _manual_seed,
        aliases=("torch.random.manual_seed",),
        runtime="manual_seed",
        returns=GENERATOR,
        samples=(
            "def run(seed):\n    torch.manual_seed(seed)\n"
            "    return torch.cat([torch.rand(3), torch.randn(3), torch.randperm(9), nn.Linear(3, 1).bias])\n"
            "[torch.equal(run(seed), run(seed)) for seed in (0, np.int64(1), 2**40, -1)], torch.equal(run(1), run(2))",
        ),
        trap="`ms.manual_seed` does not affect `ops.rand` or new layers. `ms.set_seed` does, and also reseeds NumPy.",
    ),
    _of_default_generator("seed", "", "seed()", "torch.seed() == torch.initial_seed()", INT),
    _of_default_generator("initial_seed", "", "initial_seed()", "torch.manual_seed(7)\ntorch.initial_seed()", INT),
    _of_default_generator("get_rng_state", "", "get_state()", _RESTORES, _INDICES),
    _of_default_generator("set_rng_state", "new_state", "set_state({new_state})", _RESTORES, NONE),
    Rule(
        "torch.default_generator",
        form="ms_support.default_generator",
        returns=GENERATOR,
        samples=("torch.default_generator.manual_seed(4).initial_seed()",),
    ),
    Rule(
        "torch.Generator",
        "device='cpu'",
        RUNTIME,
        runtime="Generator",
        samples=(
            "g = torch.Generator()\ng.manual_seed(5)\nstate = g.get_state()\na = torch.rand(3, generator=g)\n"
            "g.set_state(state)\ntorch.equal(a, torch.rand(3, generator=g)), g.initial_seed()",
            "torch.manual_seed(0)\na = torch.rand(3)\ntorch.manual_seed(0)\n"
            "torch.rand(3, generator=torch.Generator())\ntorch.equal(a, torch.rand(3))",
        ),
        trap="`ms.Generator` works only with functions that have no CPU kernel.",
    ),
    Rule(
        "torch.random.fork_rng",
        "devices=None, enabled=True, device_type='cuda'",
        RUNTIME,
        runtime="fork_rng",
        returns=UNKNOWN,
        samples=("with torch.random.fork_rng(devices=[]):\n    a = torch.rand(3)\ntorch.equal(a, torch.rand(3))",),
    ),
]
