"""Attention and the Transformer layers."""

from __future__ import annotations

from ...analysis.values import MODULE, TENSOR, UNKNOWN, Kind, layer, tuple_of
from ..model import RUNTIME, SAME, Call, Rule

_SDPA = "F.scaled_dot_product_attention"
_QKV = "x(2, 2, 3, 4), x(2, 2, 5, 4), x(2, 2, 5, 3)"
_LAYER = (
    "d_model, nhead, dim_feedforward=2048, dropout=0.1, activation='relu', layer_norm_eps=1e-5, batch_first=False,"
    " norm_first=False, bias=True, device=None, dtype=None"
)
_PADDING = "padding = torch.tensor([[False, False, True], [False, False, False]])\n"
_CAUSAL = "causal = nn.Transformer.generate_square_subsequent_mask(3)\n"
_ENCODER = "encoder = same(nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6, 0.0, batch_first=True), 2))\n"


def _causal_mask(call: Call) -> str:
    """The method is static. Called on an instance, it is the support class's own."""
    members = call["receiver_and_size"].members
    return SAME if members and members[0].may_be(Kind.MODULE) else RUNTIME


def _class(name: str, signature: str, *samples: str, trap: str = "") -> Rule:
    return Rule(f"torch.nn.{name}", signature, RUNTIME, runtime=name, trap=trap, samples=samples)


RULES = [
    Rule(
        "torch.nn.functional.scaled_dot_product_attention",
        "query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False",
        RUNTIME,
        runtime="scaled_dot_product_attention",
        samples=(
            f"{_SDPA}({_QKV})",
            f"{_SDPA}({_QKV}, x(3, 5), 0.0, scale=0.3)",
            f"{_SDPA}({_QKV}, is_causal=True)",
            f"{_SDPA}({_QKV}, attn_mask=torch.arange(5) < torch.tensor([[0], [2], [5]]))",
            f"{_SDPA}(x(2, 4, 3, 4), x(2, 2, 5, 4), x(2, 2, 5, 3), enable_gqa=True)",
            f"{_SDPA}(x(2, 2, 3, 4), x(2, 1, 5, 4), x(1, 2, 5, 3))",
            f"{_SDPA}(x(3, 4), x(5, 4), x(5, 3))",
        ),
    ),
    Rule(
        "torch.nn.functional.multi_head_attention_forward",
        "query, key, value, embed_dim_to_check, num_heads, in_proj_weight, in_proj_bias, bias_k, bias_v, add_zero_attn,"
        " dropout_p, out_proj_weight, out_proj_bias, training=True, key_padding_mask=None, need_weights=True,"
        " attn_mask=None, use_separate_proj_weight=False, q_proj_weight=None, k_proj_weight=None, v_proj_weight=None,"
        " static_k=None, static_v=None, average_attn_weights=True, is_causal=False",
        RUNTIME,
        returns=tuple_of(TENSOR, TENSOR),
        runtime="multi_head_attention_forward",
        samples=(
            "F.multi_head_attention_forward(x(3, 2, 4), x(5, 2, 4), x(5, 2, 4), 4, 2, x(12, 4), x(12), None, None,"
            " False, 0.0, x(4, 4), x(4))",
            "F.multi_head_attention_forward(x(3, 2, 4), x(5, 2, 4), x(5, 2, 4), 4, 2, None, x(12), None, None, False,"
            " 0.5, x(6, 4), None, training=False, need_weights=False, use_separate_proj_weight=True,"
            " q_proj_weight=x(4, 4), k_proj_weight=x(4, 4), v_proj_weight=x(4, 4), static_v=x(4, 5, 2))",
        ),
    ),
    _class(
        "MultiheadAttention",
        "embed_dim, num_heads, dropout=0.0, bias=True, add_bias_kv=False, add_zero_attn=False, kdim=None, vdim=None,"
        " batch_first=False, device=None, dtype=None",
        "same(nn.MultiheadAttention(4, 2))(x(3, 2, 4), x(5, 2, 4), value=x(5, 2, 4))",
        "a = x(3, 4)\nsame(nn.MultiheadAttention(4, 2, 0.5, False)).eval()(a, a, a, need_weights=False)",
        _PADDING
        + "attention = same(nn.MultiheadAttention(4, 2, add_bias_kv=True, add_zero_attn=True, kdim=3, vdim=5))\n"
        "attention(x(4, 2, 4), x(3, 2, 3), x(3, 2, 5), padding, attn_mask=x(4, 4, 3)), list(attention.state_dict())",
        _CAUSAL + "a = x(2, 3, 4)\n"
        "same(nn.MultiheadAttention(4, 2, batch_first=True))(a, a, a, attn_mask=causal < 0, "
        "average_attn_weights=False)",
        trap="With `need_weights=False`, MindSpore's layer returns a one-element tuple.",
    ),
    _class(
        "TransformerEncoderLayer",
        _LAYER,
        "same(nn.TransformerEncoderLayer(4, 2)).eval()(x(3, 2, 4))",
        _PADDING + _CAUSAL + "layer = same(nn.TransformerEncoderLayer(4, 2, 6, 0.0, 'gelu', 1e-2, True, True, False))\n"
        "layer(x(2, 3, 4), causal < 0, src_key_padding_mask=padding), list(layer.state_dict())",
        "class Layer(nn.TransformerEncoderLayer):\n"
        "    def forward(self, a):\n"
        "        return self.norm1(a + self._sa_block(a, None, None)) * self.norm2.weight + self._ff_block(a)\n"
        "same(Layer(4, 2, dim_feedforward=6, dropout=0, activation=F.silu))(x(3, 4))",
        trap="MindSpore's layer calls `linear1` and `linear2` `dense1` and `dense2`.",
    ),
    _class(
        "TransformerDecoderLayer",
        _LAYER,
        "same(nn.TransformerDecoderLayer(4, 2, 6)).eval()(x(3, 2, 4), x(5, 2, 4))",
        _PADDING
        + _CAUSAL
        + "layer = same(nn.TransformerDecoderLayer(4, 2, 6, 0.0, batch_first=True, norm_first=True))\n"
        "layer(x(2, 3, 4), x(2, 3, 4), causal, memory_key_padding_mask=padding), list(layer.state_dict())",
    ),
    _class(
        "TransformerEncoder",
        "encoder_layer, num_layers, norm=None, enable_nested_tensor=True, mask_check=True",
        _PADDING + _ENCODER + "encoder(x(2, 3, 4), src_key_padding_mask=padding)",
        _PADDING + _ENCODER + "with torch.no_grad():\n    out = encoder.eval()(x(2, 3, 4), None, padding)\nout",
        _CAUSAL + "layer = nn.TransformerEncoderLayer(4, 2, 6, dropout=0.0)\n"
        "same(nn.TransformerEncoder(layer, num_layers=1, norm=nn.LayerNorm(4)))(x(3, 2, 4), mask=causal, "
        "is_causal=True)",
    ),
    _class(
        "TransformerDecoder",
        "decoder_layer, num_layers, norm=None",
        _CAUSAL
        + "decoder = same(nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 6, 0.0), 2, nn.LayerNorm(4)))\n"
        "decoder(x(3, 2, 4), x(5, 2, 4), tgt_mask=causal)",
    ),
    _class(
        "Transformer",
        "d_model=512, nhead=8, num_encoder_layers=6, num_decoder_layers=6, dim_feedforward=2048, dropout=0.1,"
        " activation='relu', custom_encoder=None, custom_decoder=None, layer_norm_eps=1e-5, batch_first=False,"
        " norm_first=False, bias=True, device=None, dtype=None",
        _PADDING + "net = same(nn.Transformer(4, 2, 1, 1, 6, dropout=0.0))\n"
        "causal = net.generate_square_subsequent_mask(4)\n"
        "net(x(3, 2, 4), x(4, 2, 4), tgt_mask=causal, src_key_padding_mask=padding), list(net.state_dict())",
    ),
    Rule(
        "torch.nn.Transformer.generate_square_subsequent_mask",
        "*receiver_and_size, sz=None, device=None, dtype=None",
        _causal_mask,
        runtime="causal_mask",
        samples=(_CAUSAL + "causal",),
    ),
    Rule(
        "torch.nn.modules.transformer._get_clones",
        "module, N",
        RUNTIME,
        returns=layer("torch.nn.ModuleList", MODULE),
        runtime="cloned_layers",
        samples=("dict(same(nn.modules.transformer._get_clones(nn.Linear(2, 2), 2)).state_dict())",),
    ),
    Rule(
        "torch.nn.modules.transformer._get_activation_fn",
        "activation",
        RUNTIME,
        returns=UNKNOWN,
        runtime="transformer_activation",
        samples=("nn.modules.transformer._get_activation_fn('gelu')(x(3))",),
    ),
    Rule(
        "torch.nn.attention.*",
        remedy="There is no choice of attention kernels. Remove the block, or call `scaled_dot_product_attention`.",
    ),
]
