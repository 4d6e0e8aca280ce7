"""flash_attn, xformers and torch_npu need a device. These stand for them: plain PyTorch, from their documentation."""

import math
import sys
import types

import torch
import torch.nn.functional as F


def _weighted(scores, values):
    weights = scores.masked_fill(scores.isinf().all(-1, True), 0).softmax(-1) * scores.isfinite()
    return weights @ values


def flash_attn_func(
    q, k, v, dropout_p=0.0, softmax_scale=None, causal=False, window_size=(-1, -1), softcap=0.0, alibi_slopes=None, **_
):
    (batch, queries, heads, width), keys, result = q.shape, k.shape[1], torch.zeros(q.shape)
    left, right = (math.inf if side < 0 else side for side in window_size)
    own, j = torch.arange(queries)[:, None] + keys - queries, torch.arange(keys)
    seen = (own - left <= j) & (j <= own + right) & ((j <= own) | (not causal))
    for b in range(batch):
        for head in range(heads):
            shared = head // (heads // k.shape[2])
            scores = q[b, :, head].float() @ k[b, :, shared].float().T * (softmax_scale or width**-0.5)
            scores = softcap * (scores / softcap).tanh() if softcap else scores
            if alibi_slopes is not None:
                scores = scores - alibi_slopes.detach().expand(batch, heads)[b, head] * (own - j).abs()
            result[b, :, head] = _weighted(scores.masked_fill(~seen, -math.inf), v[b, :, shared].float())
    assert dropout_p in (0, 1)
    return (result * (1 - dropout_p)).to(q.dtype)


def flash_attn_varlen_func(q, k, v, rows, columns, _, __, *args, alibi_slopes=None, **options):
    parts = []
    for b in range(len(rows) - 1):
        mine, seen = slice(rows[b], rows[b + 1]), slice(columns[b], columns[b + 1])
        slopes = None if alibi_slopes is None else alibi_slopes.expand(len(rows) - 1, -1)[b]
        parts += flash_attn_func(q[None, mine], k[None, seen], v[None, seen], *args, alibi_slopes=slopes, **options)
    return torch.cat(parts)


def unpad_input(hidden_states, attention_mask, unused_mask=None):
    kept = attention_mask.bool() if unused_mask is None else attention_mask | unused_mask
    starts = F.pad(kept.sum(1).cumsum(0), (1, 0)).int()
    places = kept.flatten().nonzero()[:, 0]
    return hidden_states[kept], places, starts, int(kept.sum(1).max()), attention_mask.sum(1).int()


def pad_input(hidden_states, indices, batch, seqlen):
    padded = hidden_states.new_zeros(batch * seqlen, *hidden_states.shape[1:])
    return padded.index_copy(0, indices, hidden_states).unflatten(0, (batch, seqlen))


class LowerTriangularMask:
    def seen(self, queries, keys):
        return torch.ones(queries, keys).tril()


class BlockDiagonalMask:
    def __init__(self, blocks):
        self.blocks = blocks

    @classmethod
    def from_seqlens(cls, q_seqlen, kv_seqlen=None):
        return cls([torch.ones(size) for size in zip(q_seqlen, kv_seqlen or q_seqlen)])

    @classmethod
    def from_tensor_list(cls, tensors):
        mask = cls.from_seqlens([len(sequence) for tensor in tensors for sequence in tensor])
        mask.shapes = [tensor.shape[:2] for tensor in tensors]
        return mask, torch.cat([tensor.flatten(0, 1) for tensor in tensors])[None]

    def split(self, tensor):
        parts = tensor[0].split([shape.numel() for shape in self.shapes])
        return [part.unflatten(0, shape) for part, shape in zip(parts, self.shapes)]

    def make_causal(self):
        return BlockDiagonalMask([block.tril() for block in self.blocks])

    def seen(self, queries, keys):
        return torch.block_diag(*self.blocks)


def memory_efficient_attention(query, key, value, attn_bias=None, p=0.0, scale=None, *, op=None, output_dtype=None):
    scores = torch.einsum("bm...k,bn...k->b...mn", query, key) * (scale or query.shape[-1] ** -0.5)
    if attn_bias is not None:
        scores = scores + (attn_bias if torch.is_tensor(attn_bias) else attn_bias.seen(*scores.shape[-2:]).log())
    return _weighted(scores, value.movedim(1, -2)).movedim(-2, 1).to(output_dtype or query.dtype)


def npu_rms_norm(input, gamma, epsilon=1e-6):
    squares = input.float().square().mean(list(range(-gamma.dim(), 0)), keepdim=True)
    return F.rms_norm(input.float(), gamma.shape, gamma.float(), epsilon).to(input.dtype), (squares + epsilon) ** -0.5


def npu_rotary_mul(input, r1, r2):
    half = input.shape[-1] // 2
    signs = torch.tensor([-1.0] * half + [1.0] * half)
    return input * r1 + input.roll(half, -1) * signs * r2


def npu_swiglu(input, dim=-1):
    return F.silu(input.chunk(2, dim)[0]) * input.chunk(2, dim)[1]


_MODULES = {
    "torch_npu": {
        "npu_rms_norm": npu_rms_norm,
        "npu_rotary_mul": npu_rotary_mul,
        "npu_swiglu": npu_swiglu,
        "npu_format_cast": lambda input, acl_format: input,
        "npu_silu": F.silu,
        "npu_mish": F.mish,
        "distributed": types.SimpleNamespace(is_hccl_available=lambda: False),
    },
    "flash_attn": {
        "flash_attn_func": flash_attn_func,
        "flash_attn_qkvpacked_func": lambda qkv, *a, **k: flash_attn_func(*qkv.unbind(2), *a, **k),
        "flash_attn_kvpacked_func": lambda q, kv, *a, **k: flash_attn_func(q, *kv.unbind(2), *a, **k),
        "flash_attn_varlen_func": flash_attn_varlen_func,
        "flash_attn_varlen_qkvpacked_func": lambda qkv, starts, most, *a, **k: flash_attn_varlen_func(
            *qkv.unbind(1), starts, starts, most, most, *a, **k
        ),
        "flash_attn_varlen_kvpacked_func": lambda q, kv, *a, **k: flash_attn_varlen_func(q, *kv.unbind(1), *a, **k),
    },
    "flash_attn.bert_padding": {
        "unpad_input": unpad_input,
        "pad_input": pad_input,
        "index_first_axis": lambda input, indices: input[indices],
    },
    "xformers.ops": {
        "memory_efficient_attention": memory_efficient_attention,
        "unbind": torch.unbind,
        "LowerTriangularMask": LowerTriangularMask,
    },
    "xformers.ops.fmha.attn_bias": {"BlockDiagonalMask": BlockDiagonalMask},
}


def install(patch):
    for name, members in _MODULES.items():
        module = types.ModuleType(name)
        vars(module).update(members)
        patch.setitem(sys.modules, name, module)
