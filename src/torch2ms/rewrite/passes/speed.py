"""The modules of `support/speed` that an entry script gets: those for the operators that its program uses."""

from __future__ import annotations

import ast

from ...analysis import facts
from ...analysis.program import Program
from ..context import Context

_ATTENTION = ("torch.nn.functional.scaled_dot_product_attention", "torch.nn.MultiheadAttention", "torch.nn.Transformer")
_CLASS_LOSSES = (
    *("torch.nn.CrossEntropyLoss", "torch.nn.functional.cross_entropy"),
    *("torch.nn.NLLLoss", "torch.nn.functional.nll_loss"),
)
_GELU = ("torch.nn.GELU", "torch.nn.functional.gelu")
_SOFTMAX = ("torch.softmax", "torch.nn.Softmax", "torch.nn.functional.softmax", "Tensor.softmax")
#: Layers that are written out by hand, such as RMSNorm, have these.
_OWN_LAYERS = ("torch.nn.Parameter", "torch.nn.parameter.Parameter", "torch.rsqrt", "torch.nn.RMSNorm")


@facts.once
def _pools(program: Program) -> list[ast.Call]:
    return [call for _, call in facts.calls_of(program, "MaxPool1d", "MaxPool2d", "max_pool1d", "max_pool2d")]


def _wanted(program: Program, has_grad_fn: bool) -> dict[str, bool]:
    """A wrong guess costs only time or lines."""

    def uses(*prefixes: str) -> bool:
        return program.is_open or any(map(program.uses, prefixes))

    pools = _pools(program)
    has_models = uses("torchvision.models")
    has_arithmetic = uses(*_ATTENTION, *_GELU, *_OWN_LAYERS)
    has_indices = has_models or any(map(_finds_indices, pools))
    # `value_and_grad` takes its arguments for variables, and a plain loader gives batches of few shapes. Such a
    # program needs no `reuse_kernels`, and if it has only the simplest layers, its `ms_support` is kept small.
    has_own_batches = any(facts.passes(program, name) for name in ("collate_fn", "batch_sampler"))
    is_steady = has_grad_fn and program.uses("torch.utils.data.DataLoader") and not has_own_batches
    is_simple = is_steady and not (has_arithmetic or has_indices)
    return {
        "reuse_kernels": not is_simple,
        "speed_up_arithmetic": has_arithmetic,
        "speed_up_class_losses": uses(*_CLASS_LOSSES) and uses("Tensor.backward") and not is_simple,
        "speed_up_matmul": uses(*_ATTENTION, *_SOFTMAX) and not is_simple,
        "speed_up_max_pooling": (has_models or not all(map(_finds_indices, pools))) and not is_simple,
        "speed_up_padded_pooling": has_indices,
        "speed_up_tanh_gelu": program.is_open or (uses(*_GELU) and "tanh" in facts.strings(program)),
    }


def _finds_indices(pool: ast.Call) -> bool:
    """With more than a window and a stride, a max pool gets the kernel that also finds the indices."""
    takes_input = ast.unparse(pool.func).rpartition(".")[2].islower()
    return len(pool.args) > 2 + takes_input or any(each.arg not in ("kernel_size", "stride") for each in pool.keywords)


def add_speedups(context: Context, has_grad_fn: bool) -> None:
    """They go with `tune_cpu`, so a model that no script runs in a loop gets none."""
    if context.editor.first_edit_with("\0.tune_cpu()") is not None:
        context.mends.update(name for name, is_wanted in _wanted(context.program, has_grad_fn).items() if is_wanted)
