"""What torch_npu adds to PyTorch. `analysis/npu.py` sends the rest of it to the rules of `torch.cuda`.

The samples run against `tests/rules/references.py`.
"""

from __future__ import annotations

from ..analysis.values import BOOL, NONE, TENSOR, VIEW, tuple_of
from .model import NO_EFFECT, RUNTIME, Rule
from .training.devices import on_a_gpu

_IMPORT = "import torch_npu\n"
#: They choose how operators are compiled, laid out or dumped.
_TUNING = "set_compile_mode set_option set_aoe init_dump set_dump finalize_dump set_mm_bmm_format_nd"
_ATTENTION = (
    "Write `F.scaled_dot_product_attention`, which converts. There, True in the mask means that the position is "
    "attended to."
)


def _fused(name: str, signature: str, *arguments: str, **fields: object) -> Rule:
    samples = tuple(f"{_IMPORT}torch_npu.{name}({each})" for each in arguments)
    return Rule(f"torch_npu.{name}", signature, RUNTIME, runtime=name, samples=samples, **fields)  # type: ignore[arg-type]


def _with_a_device(code: str) -> tuple[str]:
    return (_IMPORT + on_a_gpu(code)[0],)


TUNING = [
    Rule(
        f"torch_npu.npu.{name}",
        "*args, **kwargs",
        NO_EFFECT,
        NONE,
        ignores=("args", "kwargs"),
        samples=_with_a_device(f"torch.npu.{name}()"),
    )
    for name in _TUNING.split()
]

RULES = [
    *TUNING,
    Rule(
        "torch_npu.npu.config.*",
        store=NO_EFFECT,
        remedy="MindSpore has no such setting to read; remove the line.",
    ),
    *(
        Rule(
            f"torch_npu.npu.{operation}.allow_hf32",
            store=f'ms_support.allow_hf32("{operation}", {{value}})',
            remedy="It can be set, but MindSpore cannot report its value.",
        )
        for operation in ("conv", "matmul")
    ),
    Rule(
        "torch.distributed.is_hccl_available",
        "",
        'ms.get_current_device().device_target == "Ascend"',
        BOOL,
        aliases=("torch_npu.distributed.is_hccl_available",),
        samples=(f"{_IMPORT}torch_npu.distributed.is_hccl_available()",),
    ),
    _fused(
        "npu_rms_norm",
        "input, gamma, epsilon=1e-6",
        "x(2, 3, 4), x(4)",
        "x(2, 3, 4), x(3, 4), epsilon=0.1",
        "x(2, 4).detach().half(), x(4).detach().half()",
        returns=tuple_of(TENSOR, TENSOR),
    ),
    _fused("npu_rotary_mul", "input, r1, r2", "x(2, 3, 2, 4), x(1, 3, 1, 4), x(1, 3, 1, 4)"),
    _fused("npu_swiglu", "input, dim=-1", "x(2, 6)", "x(4, 3), dim=0"),
    Rule(
        "torch_npu.npu_format_cast",
        "input, acl_format",
        "{input}",
        VIEW,
        ignores=("acl_format",),
        samples=(f"{_IMPORT}torch_npu.npu_format_cast(x(2, 3), 29) * 2",),
    ),
    *(
        Rule(f"torch_npu.npu_{name}", remedy=_ATTENTION)
        for name in ("fusion_attention", "prompt_flash_attention", "incre_flash_attention")
    ),
    Rule("torch_npu.optim.*", remedy="Use the optimizer of `torch.optim` that it fuses, which converts."),
    Rule("torch_npu.profiler.*", remedy="Leave this option out, or see `mindspore.profiler`."),
    Rule("torch_npu.npu.*", remedy="See `mindspore.runtime` and `mindspore.device_context.ascend`."),
    Rule(
        "torch_npu.*",
        remedy="Write it with PyTorch's own operations, which convert, or look for the operator in `mindspore.ops`.",
    ),
]
