"""A port that loads whole models needs the classes of the layers that a PyTorch file may name."""

from __future__ import annotations

from ... import quirks, rules
from ...rules import is_layer
from ..context import Context

#: For a script that never imports the model which it loads.
_COMMON = (
    "Sequential ModuleList ModuleDict Identity Flatten Linear Conv1d Conv2d ConvTranspose2d BatchNorm1d BatchNorm2d "
    "LayerNorm Embedding Dropout ReLU LeakyReLU GELU Sigmoid Tanh Softmax MaxPool2d AvgPool2d AdaptiveAvgPool2d "
    "Upsample PixelShuffle RNN LSTM GRU MultiheadAttention Transformer TransformerEncoder TransformerEncoderLayer "
    "TransformerDecoder TransformerDecoderLayer"
)


def add_layers(context: Context) -> None:
    if context.apis["torch.load"] and context.editor.first_edit_with("load_model") is not None:
        used = [api for api in context.program.apis if api.count(".") == 2 and is_layer(api)]
        names = {*_COMMON.split(), *(api.rpartition(".")[2] for api in used)} - {"Module"}
        found = {name: rules.find(f"torch.nn.{name}") for name in names}
        context.support |= {"torch.nn:", *(f"torch.nn:{name}" for name, rule in found.items() if rule and rule.form)}
        context.mends |= {quirk.mend for name in names for quirk in quirks.of_api(f"torch.nn.{name}") if quirk.mend}
