"""Transformer layers with PyTorch's attribute names, so that subclasses and checkpoints fit."""

from __future__ import annotations

from typing import Any

import mindspore as ms
import numpy as np
from mindspore import nn, ops

from ..defaults import default_float
from ..internals import _may_record
from ..layers.dropout import Dropout
from ..layers.linear import Linear
from ..layers.normalization import LayerNorm
from .attention import MultiheadAttention, causal_mask
from .copying import deep_copy
from .init import _reset, init_xavier_uniform


def transformer_activation(activation: Any) -> Any:
    """The function for "relu" or "gelu". Anything but a string is taken as it is."""
    if isinstance(activation, str) and activation not in ("relu", "gelu"):
        raise RuntimeError(f"activation should be relu/gelu, not {activation}")
    return {"relu": ops.relu, "gelu": ops.gelu}[activation] if isinstance(activation, str) else activation


def cloned_layers(module: nn.Cell, N: int) -> nn.CellList:
    return nn.CellList([deep_copy(module) for _ in range(N)])


class _TransformerLayer(nn.Cell):
    """The parts of an encoder or a decoder layer: its attentions, then a feed-forward block."""

    torch_attributes = True
    _attentions: tuple[str, ...] = ()

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        nn.Cell.__init__(self)
        dtype, blocks = dtype or default_float(), range(1, len(self._attentions) + 2)
        for name in self._attentions:
            setattr(self, name, MultiheadAttention(d_model, nhead, dropout, bias, batch_first=batch_first, dtype=dtype))
        self.linear1 = Linear(d_model, dim_feedforward, bias, dtype=dtype)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, bias, dtype=dtype)
        self.norm_first = norm_first
        for block in blocks:
            setattr(self, f"norm{block}", LayerNorm(d_model, eps=layer_norm_eps, bias=bias, dtype=dtype))
        for block in blocks:
            setattr(self, f"dropout{block}", Dropout(dropout))
        self.activation = transformer_activation(activation)
        nn.Cell.set_train(self)

    def _sa_block(self, x: ms.Tensor, attn_mask: Any, key_padding_mask: Any, is_causal: bool = False) -> ms.Tensor:
        masks = {"attn_mask": attn_mask, "key_padding_mask": key_padding_mask, "is_causal": is_causal}
        return self.dropout1(self.self_attn(x, x, x, need_weights=False, **masks)[0])

    def _feed_forward(self, x: ms.Tensor) -> ms.Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class TransformerEncoderLayer(_TransformerLayer):
    _attentions = ("self_attn",)

    def _ff_block(self, x: ms.Tensor) -> ms.Tensor:
        return self.dropout2(self._feed_forward(x))

    def construct(
        self, src: ms.Tensor, src_mask: Any = None, src_key_padding_mask: Any = None, is_causal: bool = False
    ) -> ms.Tensor:
        if self.norm_first:
            x = src + self._sa_block(self.norm1(src), src_mask, src_key_padding_mask, is_causal=is_causal)
            return x + self._ff_block(self.norm2(x))
        x = self.norm1(src + self._sa_block(src, src_mask, src_key_padding_mask, is_causal=is_causal))
        return self.norm2(x + self._ff_block(x))


class TransformerDecoderLayer(_TransformerLayer):
    _attentions = ("self_attn", "multihead_attn")

    def _mha_block(
        self, x: ms.Tensor, mem: ms.Tensor, attn_mask: Any, key_padding_mask: Any, is_causal: bool = False
    ) -> ms.Tensor:
        masks = {"attn_mask": attn_mask, "key_padding_mask": key_padding_mask, "is_causal": is_causal}
        return self.dropout2(self.multihead_attn(x, mem, mem, need_weights=False, **masks)[0])

    def _ff_block(self, x: ms.Tensor) -> ms.Tensor:
        return self.dropout3(self._feed_forward(x))

    def construct(
        self,
        tgt: ms.Tensor,
        memory: ms.Tensor,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        tgt_key_padding_mask: Any = None,
        memory_key_padding_mask: Any = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> ms.Tensor:
        own = (tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        cross = (memory, memory_mask, memory_key_padding_mask, memory_is_causal)
        if self.norm_first:
            x = tgt + self._sa_block(self.norm1(tgt), *own)
            x = x + self._mha_block(self.norm2(x), *cross)
            return x + self._ff_block(self.norm3(x))
        x = self.norm1(tgt + self._sa_block(tgt, *own))
        x = self.norm2(x + self._mha_block(x, *cross))
        return self.norm3(x + self._ff_block(x))


def _has_fast_path(layer: Any) -> bool:
    """Whether PyTorch would run this layer on nested tensors at inference."""
    if not isinstance(layer, TransformerEncoderLayer) or layer.norm_first:
        return False
    attention, activation = layer.self_attn, layer.activation
    plain = activation in (ops.relu, ops.gelu) or isinstance(activation, (nn.ReLU, nn.GELU))
    plain = plain or getattr(activation, "__name__", "") in ("relu", "gelu")
    return plain and attention.batch_first and attention.in_proj_bias is not None and attention.num_heads % 2 == 0


class TransformerEncoder(nn.Cell):
    torch_attributes = True

    def __init__(
        self,
        encoder_layer: nn.Cell,
        num_layers: int,
        norm: nn.Cell | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__()
        self.layers = cloned_layers(encoder_layer, num_layers)
        self.num_layers, self.norm = num_layers, norm
        self.enable_nested_tensor, self.mask_check = enable_nested_tensor, mask_check
        self.use_nested_tensor = enable_nested_tensor and _has_fast_path(encoder_layer)
        self.add_flags(training=True)

    def _skips_padding(self, src: ms.Tensor, mask: Any, padding: Any) -> bool:
        """At inference PyTorch leaves trailing padding out, and gives zeros in its place."""
        if not self.use_nested_tensor or self.layers[0].training or mask is not None or padding is None:
            return False
        if src.ndim != 3 or (_may_record() and self.layers[0].trainable_params()):
            return False
        return bool((np.diff((padding.asnumpy() != 0).astype(int)) >= 0).all())

    def construct(
        self, src: ms.Tensor, mask: Any = None, src_key_padding_mask: Any = None, is_causal: bool | None = None
    ) -> ms.Tensor:
        x, padding = src, src_key_padding_mask
        for layer in self.layers:
            x = layer(x, src_mask=mask, is_causal=bool(is_causal), src_key_padding_mask=padding)
        if self._skips_padding(src, mask, padding):
            x = x.masked_fill(padding.to(ms.bool_).unsqueeze(-1), 0.0)
        return x if self.norm is None else self.norm(x)


class TransformerDecoder(nn.Cell):
    torch_attributes = True

    def __init__(self, decoder_layer: nn.Cell, num_layers: int, norm: nn.Cell | None = None) -> None:
        super().__init__()
        self.layers = cloned_layers(decoder_layer, num_layers)
        self.num_layers, self.norm = num_layers, norm
        self.add_flags(training=True)

    def construct(
        self,
        tgt: ms.Tensor,
        memory: ms.Tensor,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        tgt_key_padding_mask: Any = None,
        memory_key_padding_mask: Any = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> ms.Tensor:
        x = tgt
        for layer in self.layers:
            x = layer(
                x,
                memory,
                tgt_mask=tgt_mask,
                memory_mask=memory_mask,
                tgt_key_padding_mask=tgt_key_padding_mask,
                memory_key_padding_mask=memory_key_padding_mask,
                tgt_is_causal=bool(tgt_is_causal),
                memory_is_causal=memory_is_causal,
            )
        return x if self.norm is None else self.norm(x)


class Transformer(nn.Cell):
    torch_attributes = True
    generate_square_subsequent_mask = staticmethod(causal_mask)

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = "relu",
        custom_encoder: nn.Cell | None = None,
        custom_decoder: nn.Cell | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        layer = (d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps, batch_first, norm_first, bias)

        def norm() -> nn.Cell:
            return LayerNorm(d_model, eps=layer_norm_eps, bias=bias, dtype=dtype)

        if custom_encoder is None:
            custom_encoder = TransformerEncoder(
                TransformerEncoderLayer(*layer, dtype=dtype), num_encoder_layers, norm()
            )
        if custom_decoder is None:
            custom_decoder = TransformerDecoder(
                TransformerDecoderLayer(*layer, dtype=dtype), num_decoder_layers, norm()
            )
        self.encoder, self.decoder = custom_encoder, custom_decoder
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        self._reset_parameters()
        self.add_flags(training=True)

    def _reset_parameters(self) -> None:
        for parameter in self.get_parameters():
            if parameter.ndim > 1:
                _reset(init_xavier_uniform, parameter)

    def construct(
        self,
        src: ms.Tensor,
        tgt: ms.Tensor,
        src_mask: Any = None,
        tgt_mask: Any = None,
        memory_mask: Any = None,
        src_key_padding_mask: Any = None,
        tgt_key_padding_mask: Any = None,
        memory_key_padding_mask: Any = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> ms.Tensor:
        memory = self.encoder(src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal)
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )
