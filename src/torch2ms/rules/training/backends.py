"""Switches of backends, threads and versions."""

from __future__ import annotations

import ast

from ...analysis.values import BOOL, FOREIGN, INT, NONE, STR, Value
from ..model import NO_EFFECT, RUNTIME, Call, Rule
from .devices import on_a_gpu

#: The release whose behaviour ports follow.
_RELEASE = "2.13.0"


def _version(call: Call) -> str:
    is_text = isinstance(call.parent, (ast.Attribute, ast.Call, ast.Subscript, ast.FormattedValue))
    return f'"{_RELEASE}"' if is_text else f'ms_support.ReleaseNumber("{_RELEASE}")'


def _switch(api: str, value: str, returns: Value = BOOL) -> Rule:
    """A setting of a backend that MindSpore does not have. It always reads as PyTorch's default."""
    return Rule(api, form=value, store=NO_EFFECT, returns=returns, samples=(f"before = {api}\n{api} = before\nbefore",))


def _absent(api: str) -> Rule:
    return Rule(api, "", "False", returns=BOOL, samples=(f"{api}()",))


RULES = [
    Rule(
        "torch.cuda.manual_seed",
        "seed",
        NO_EFFECT,
        returns=NONE,
        ignores=("seed",),
        aliases=("torch.cuda.manual_seed_all", "torch.cuda.random.manual_seed", "torch.cuda.random.manual_seed_all"),
        trap="A port has one generator, which `torch.manual_seed` seeds.",
        samples=(
            "torch.manual_seed(1)\na = torch.rand(2)\ntorch.cuda.manual_seed_all(1)\ntorch.equal(a, torch.rand(2))",
        ),
    ),
    Rule(
        "torch.cuda.get_rng_state",
        "device=None",
        "ms_support.default_generator.get_state()",
        samples=on_a_gpu("torch.cuda.get_rng_state()"),
    ),
    Rule(
        "torch.cuda.get_rng_state_all",
        "",
        "list((ms_support.default_generator.get_state(),))",
        returns=FOREIGN,
        samples=("torch.cuda.get_rng_state_all()[1:]",),
    ),
    Rule(
        "torch.cuda.set_rng_state",
        "new_state, device=None",
        NO_EFFECT,
        returns=NONE,
        ignores=("new_state",),
        aliases=("torch.cuda.set_rng_state_all",),
        trap="A port has one generator, which `torch.set_rng_state` restores.",
        samples=("torch.cuda.set_rng_state_all([])\nx(2)",),
    ),
    _switch("torch.backends.cudnn.enabled", "True"),
    _switch("torch.backends.cudnn.benchmark", "False"),
    _switch("torch.backends.cudnn.deterministic", "False"),
    _switch("torch.backends.cudnn.allow_tf32", "True"),
    _switch("torch.backends.cuda.matmul.allow_tf32", "False"),
    _switch("torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction", "True"),
    _switch("torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction", "True"),
    _switch("torch.backends.mkldnn.enabled", "True"),
    Rule("torch.backends.cudnn.version", "", "None", returns=NONE, samples=on_a_gpu("torch.backends.cudnn.version()")),
    _absent("torch.backends.mps.is_available"),
    _absent("torch.backends.mps.is_built"),
    _absent("torch.mps.is_available"),
    _absent("torch.xpu.is_available"),
    Rule("torch.mps.*", remedy="MindSpore does not run on this device; remove the branch."),
    Rule("torch.xpu.*", remedy="MindSpore does not run on this device; remove the branch."),
    Rule(
        "torch.set_float32_matmul_precision",
        "precision",
        NO_EFFECT,
        returns=NONE,
        ignores=("precision",),
        samples=("torch.set_float32_matmul_precision('highest')\nx(2, 2) @ x(2, 2)",),
    ),
    Rule(
        "torch.use_deterministic_algorithms",
        "mode, *, warn_only=False",
        RUNTIME,
        returns=NONE,
        runtime="use_deterministic_algorithms",
        samples=("torch.use_deterministic_algorithms(False)\nx(2)",),
    ),
    Rule(
        "torch.are_deterministic_algorithms_enabled",
        "",
        RUNTIME,
        runtime="are_deterministic_algorithms_enabled",
        returns=BOOL,
        samples=("torch.are_deterministic_algorithms_enabled()",),
    ),
    Rule(
        "torch.set_num_threads",
        "count",
        RUNTIME,
        runtime="set_num_threads",
        returns=NONE,
        samples=("torch.set_num_threads(1)\ntorch.get_num_threads()",),
    ),
    Rule(
        "torch.get_num_threads",
        "",
        RUNTIME,
        runtime="get_num_threads",
        returns=INT,
        samples=("torch.get_num_threads() > 0",),
    ),
    Rule(
        "torch.set_num_interop_threads",
        "count",
        NO_EFFECT,
        returns=NONE,
        ignores=("count",),
        samples=on_a_gpu("torch.set_num_interop_threads(1)"),
    ),
    Rule(
        "torch.__version__",
        form=_version,
        returns=STR,
        aliases=("torch.version.__version__",),
        trap="Code that branches on the version takes the branch for PyTorch 2.13, whose behaviour a port follows.",
        samples=("torch.__version__ >= '2.2.0', torch.__version__ < (1, 9), int(torch.__version__.split('.')[0])",),
    ),
    Rule(
        "torch.version.cuda",
        form="None",
        returns=NONE,
        aliases=("torch.version.hip", "torch.version.xpu", "torch.version.rocm"),
        samples=("torch.version.hip is None",),
    ),
]
