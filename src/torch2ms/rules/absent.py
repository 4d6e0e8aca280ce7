"""Features that a port lacks: a check for one answers no, and what merely describes its use is kept as data.

`torch.mlu` and such plug-ins have no rule on purpose: PyTorch lacks them too, so `hasattr` must answer no.
"""

from __future__ import annotations

import ast

from ..analysis.values import BOOL, FOREIGN, INT, UNKNOWN
from .model import RUNTIME, Call, Rule, Unsupported
from .training.devices import on_a_gpu

#: Each question with its parameters, and the arguments of its sample.
_QUESTIONS = {
    "distributed.is_mpi_available": ("", ""),
    "distributed.is_ucc_available": ("", ""),
    "distributed.is_xccl_available": ("", ""),
    "mtia.is_available": ("", ""),
    "xpu.is_initialized": ("", ""),
    "backends.cusparselt.is_available": ("", ""),
    "fx._symbolic_trace.is_fx_tracing": ("", ""),
    "fx._symbolic_trace.is_fx_symbolic_tracing": ("", ""),
    "autograd._profiler_enabled": ("", ""),
    "_C._are_functorch_transforms_active": ("", ""),
    "_C._functorch.is_functorch_wrapped_tensor": ("tensor", "x(2)"),
    "_C._functorch.is_batchedtensor": ("tensor", "x(2)"),
    "_is_functional_tensor": ("tensor", "x(2)"),
    "overrides.has_torch_function": ("relevant_args", "(x(2), 1)"),
    "overrides.has_torch_function_unary": ("obj", "x(2)"),
    "overrides.has_torch_function_variadic": ("*args", "x(2), None"),
}
_PLACEMENTS = {"Shard": ("dim", "-1"), "Replicate": ("", ""), "Partial": ("reduce_op='sum'", "'max'")}
_NO_FLOPS = "Count with the original, or use `mindspore.profiler.profile`."


def _no(name: str, signature: str, samples: tuple[str]) -> Rule:
    ignores = (signature.lstrip("*"),) * bool(signature)
    return Rule(f"torch.{name}", signature, "False", BOOL, ignores=ignores, samples=samples)


def _flop_counter(call: Call) -> str:
    if isinstance(call.parent, ast.withitem) and not call.program.is_library:
        raise Unsupported("the port cannot count floating-point operations", _NO_FLOPS)
    return RUNTIME


RULES = [
    *(_no(name, signature, (f"torch.{name}({given})",)) for name, (signature, given) in _QUESTIONS.items()),
    _no("xpu.is_current_stream_capturing", "", on_a_gpu("torch.xpu.is_current_stream_capturing()")),
    *(
        Rule(f"torch.{device}.device_count", "", "0", INT, samples=(f"torch.{device}.device_count()",))
        for device in ("xpu", "mps")
    ),
    Rule("torch._C._len_torch_dispatch_stack", "", "0", INT, samples=("torch._C._len_torch_dispatch_stack()",)),
    Rule(
        "Tensor.is_inference",
        "self",
        "False",
        BOOL,
        ignores=("self",),
        trap="A port's tensors are all ordinary ones, also those made in `inference_mode`.",
        samples=("a = x(2)\na.is_inference()",),
    ),
    Rule(
        "torch.autograd.forward_ad.unpack_dual",
        "tensor, *, level=None",
        RUNTIME,
        UNKNOWN,
        runtime="unpack_dual",
        samples=("found = torch.autograd.forward_ad.unpack_dual(x(2))\nfound.primal, found.tangent is None",),
    ),
    Rule("torch.version.debug", form="False", returns=BOOL, samples=("torch.version.debug",)),
    *(
        Rule(
            f"torch.distributed.tensor.{name}",
            signature,
            RUNTIME,
            FOREIGN,
            aliases=tuple(
                f"torch.distributed.{package}.{name}"
                for package in ("_tensor", "tensor.placement_types", "_tensor.placement_types")
            ),
            runtime=f"{name}Placement",
            trap="It only describes a layout. Every worker of a port holds the whole tensor.",
            samples=(
                f"from torch.distributed.tensor import {name}\none = {name}({given})\n"
                f"one == {name}({given}), len({{one, {name}({given})}}), isinstance(one, {name}), repr(one), "
                "one.is_shard(), one.is_shard(0), one.is_replicate(), one.is_partial()",
            ),
        )
        for name, (signature, given) in _PLACEMENTS.items()
    ),
    Rule(
        "torch.utils.flop_counter.FlopCounterMode",
        "mods=None, depth=2, display=True, custom_mapping=None",
        _flop_counter,
        FOREIGN,
        runtime="FlopCounterMode",
        trap="A port cannot count operations. Using a counter, as Lightning's summary does, gives a warning and a "
        "count of 0.",
        samples=(
            "from torch.utils.flop_counter import FlopCounterMode\ncounter = FlopCounterMode(display=False, depth=3)\n"
            "counter.get_total_flops(), counter.get_flop_counts()",
        ),
    ),
]
