"""The attention of flash_attn and xformers. The samples run against `tests/rules/references.py`."""

from __future__ import annotations

import ast

from ...analysis.values import TENSOR, UNKNOWN, VIEW, Value, instance_of, sequence_of, tuple_of
from ..model import RUNTIME, Call, Rule, Unsupported

_OPTIONS = (
    "dropout_p=0.0, softmax_scale=None, causal=False, window_size=(-1, -1), softcap=0.0, alibi_slopes=None,"
    " deterministic=False, return_attn_probs=False"
)
_LENGTHS = "cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k"
_QKV = "x(2, 3, 4, 8), x(2, 5, 2, 8), x(2, 5, 2, 8)"
_ROWS, _COLUMNS = "torch.tensor([0, 2, 2, 6, 7]).int()", "torch.tensor([0, 3, 4, 6, 6]).int()"
_JOINED = f"x(7, 4, 8), x(6, 2, 8), x(6, 2, 8), {_ROWS}, {_COLUMNS}, 4, 3"
_PADDING = "flash_attn.bert_padding"
_KEPT = "x(2, 3, 2, 4), torch.tensor([[1, 1, 0], [0, 1, 0]])"
_XFORMERS = "from xformers.ops import LowerTriangularMask, memory_efficient_attention as attend, unbind\n"
_BLOCKS = _XFORMERS + "from xformers.ops.fmha.attn_bias import BlockDiagonalMask\n"
_MASKS = ("xformers.ops.fmha.attn_bias", "xformers.ops.fmha", "xformers.ops")
_BLOCK_MASK = instance_of(f"{_MASKS[0]}.BlockDiagonalMask")


def _attention(call: Call) -> str:
    if call["return_attn_probs"].constant is True:
        raise Unsupported("`return_attn_probs` gives the inner state of a kernel", "Compute the weights with softmax.")
    return RUNTIME


def _flash(kind: str, inputs: str, *arguments: str, more: str = "") -> Rule:
    name = f"flash_attn_{kind}func"
    return Rule(
        f"flash_attn.{name}",
        f"{inputs}, {_OPTIONS}{more}",
        _attention,
        aliases=(f"flash_attn.flash_attn_interface.{name}",),
        runtime=name,
        trap="The causal mask is aligned at the last key, as since flash_attn 2.1; PyTorch's is at the first.",
        samples=tuple(f"from flash_attn import {name}\n{name}({each})" for each in arguments),
    )


def _unpad(call: Call) -> str:
    """Older versions give four results."""
    target = call.parent.targets[0] if isinstance(call.parent, ast.Assign) else None
    names = target.elts if isinstance(target, ast.Tuple) else []
    is_old = len(names) == 4 and not any(isinstance(name, ast.Starred) for name in names)
    return "ms_support.unpad_input(...)[:4]" if is_old else RUNTIME


def _mask(name: str, signature: str, returns: Value, *samples: str) -> Rule:
    first, *others = (f"{package}.{name}" for package in _MASKS)
    form, runtime = f"ms_support.{name}(...)", None if "." in name else name
    return Rule(first, signature, form, returns, tuple(others), runtime, samples=samples)


RULES = [
    _flash(
        "",
        "q, k, v",
        _QKV,
        f"{_QKV}, 0.0, 0.3, True",
        f"{_QKV}, 1.0",
        "x(1, 5, 2, 8), x(1, 2, 1, 8), x(1, 2, 1, 8), causal=True",
        *(f"{_QKV}, window_size={window}" for window in ("(1, 1)", "(0, -1)", "(-1, 1)", "(1, 2), causal=True")),
        f"{_QKV}, softcap=0.7, alibi_slopes=pos(4), deterministic=True",
        f"{_QKV}, causal=True, alibi_slopes=pos(2, 4)",
        *(f"*(torch.ones(1, 2, 2, 8, dtype=torch.{name}) for _ in 'qkv')" for name in ("half", "bfloat16")),
    ),
    _flash("qkvpacked_", "qkv", "x(2, 4, 3, 2, 8)", "qkv=x(2, 4, 3, 2, 8), softmax_scale=0.2, causal=True"),
    _flash("kvpacked_", "q, kv", "x(2, 3, 4, 8), x(2, 5, 2, 2, 8), 0.0, causal=True"),
    _flash(
        "varlen_",
        f"q, k, v, {_LENGTHS}",
        _JOINED,
        f"{_JOINED}, causal=True, alibi_slopes=pos(4, 4)",
        f"{_JOINED}, 0.0, 0.4, window_size=(1, 0), softcap=2.0, alibi_slopes=pos(4)",
        more=", block_table=None",
    ),
    _flash("varlen_qkvpacked_", "qkv, cu_seqlens, max_seqlen", f"x(7, 3, 2, 8), {_ROWS}, 4, 0.0, causal=True"),
    _flash("varlen_kvpacked_", f"q, kv, {_LENGTHS}", f"x(7, 4, 8), x(6, 2, 2, 8), {_ROWS}, {_COLUMNS}, 4, 3"),
    Rule(
        f"{_PADDING}.unpad_input",
        "hidden_states, attention_mask, unused_mask=None",
        _unpad,
        UNKNOWN,
        runtime="unpad_input",
        samples=(
            f"from {_PADDING} import unpad_input\nunpad_input({_KEPT})",
            f"from {_PADDING} import unpad_input\nunpad_input({_KEPT}.bool(), torch.eye(2, 3).flip(1).bool())",
        ),
    ),
    Rule(
        f"{_PADDING}.pad_input",
        "hidden_states, indices, batch, seqlen",
        RUNTIME,
        runtime="pad_input",
        samples=(f"from {_PADDING} import pad_input\npad_input(x(3, 2, 4), torch.tensor([0, 1, 4]), 2, 3)",),
    ),
    Rule(
        f"{_PADDING}.index_first_axis",
        "input, indices",
        RUNTIME,
        runtime="index_first_axis",
        samples=(f"from {_PADDING} import index_first_axis\nindex_first_axis(x(5, 2, 4), torch.tensor([0, 1, 4]))",),
    ),
    Rule(
        "xformers.ops.memory_efficient_attention",
        "query, key, value, attn_bias=None, p=0.0, scale=None, *, op=None, output_dtype=None",
        RUNTIME,
        aliases=("xformers.ops.fmha.memory_efficient_attention",),
        runtime="memory_efficient_attention",
        samples=tuple(
            f"{_XFORMERS}attend({arguments})"
            for arguments in (
                "x(2, 3, 8), x(2, 5, 8), x(2, 5, 4), op=None",
                "x(2, 3, 8), x(2, 5, 8), x(2, 5, 4), x(2, 3, 5), 0.0, 0.3",
                "x(2, 3, 4, 8), x(2, 5, 4, 8), x(2, 5, 4, 6), attn_bias=x(2, 4, 3, 5)",
                "x(2, 3, 2, 4, 8), x(2, 5, 2, 4, 8), x(2, 5, 2, 4, 6), output_dtype=torch.float64",
            )
        ),
    ),
    Rule(
        "xformers.ops.unbind",
        "x, dim",
        "ops.unbind({x}, {dim})",
        sequence_of(VIEW),
        samples=(_XFORMERS + "unbind(x(2, 3, 4), 1), unbind(x(2, 3), dim=-1)",),
    ),
    _mask(
        "LowerTriangularMask",
        "device=None",
        instance_of(f"{_MASKS[0]}.LowerTriangularMask"),
        _XFORMERS + "attend(x(2, 3, 4, 8), x(2, 5, 4, 8), x(2, 5, 4, 6), LowerTriangularMask())",
    ),
    _mask(
        "BlockDiagonalMask",
        "*args, **kwargs",
        _BLOCK_MASK,
        _BLOCKS + "isinstance(BlockDiagonalMask.from_seqlens([1]), BlockDiagonalMask)",
    ),
    _mask(
        "BlockDiagonalMask.from_seqlens",
        "q_seqlen, kv_seqlen=None, *, device=None",
        _BLOCK_MASK,
        _BLOCKS + "attend(x(1, 5, 2, 8), x(1, 5, 2, 8), x(1, 5, 2, 8), BlockDiagonalMask.from_seqlens([2, 3]))",
        _BLOCKS + "bias = opaque(BlockDiagonalMask.from_seqlens)([2, 3], kv_seqlen=[4, 2])\n"
        "[attend(x(1, 5, 2, 8), x(1, 6, 2, 8), x(1, 6, 2, 8), each) for each in (bias, bias.make_causal())]",
    ),
    _mask(
        "BlockDiagonalMask.from_tensor_list",
        "tensors",
        tuple_of(_BLOCK_MASK, TENSOR),
        _BLOCKS + "bias, y = BlockDiagonalMask.from_tensor_list([x(2, 3, 2, 8), x(1, 2, 2, 8)])\n"
        "bias.split(attend(y, y, y, bias)), opaque(bias).split(y)",
    ),
]
