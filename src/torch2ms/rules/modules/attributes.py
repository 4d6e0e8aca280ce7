"""The attributes of layers that MindSpore names or keeps differently."""

from __future__ import annotations

from collections.abc import Iterator

from ...analysis.values import BOOL, FLOAT, INT, NUMBER, PARAMETER, STR, VIEW, Kind, Value, sequence_of
from ...support.layer_names import _STATISTICS, PARAMETER_NAMES
from ..model import SAME, Call, Rule
from .facts import is_own_class

_SIZES = sequence_of(INT)
_SIZE_OR_SIZES = Value(Kind.INT | Kind.SEQUENCE, item=INT)
_BUFFER = VIEW
#: Stands for `ms_support.get_torch_attribute`, where no expression fits both the native layer and its support class.
_LOOKUP = "<lookup>"

#: For each attribute: how it is read, and what it gives.
_Attributes = dict[str, tuple[str, Value]]


def _renamed(layer: str) -> _Attributes:
    names = PARAMETER_NAMES[layer].items()
    return {theirs: (f"{{self}}.{ours}", _BUFFER if theirs in _STATISTICS else PARAMETER) for ours, theirs in names}


_TABLE, _SLOPES = (_renamed(layer)["weight"][0] for layer in ("Embedding", "PReLU"))
_PLAIN: _Attributes = {"weight": (SAME, PARAMETER), "bias": (SAME, PARAMETER)}
_BATCH_NORM: _Attributes = {
    **_renamed("BatchNorm2d"),
    "num_features": (SAME, INT),
    "eps": (SAME, FLOAT),
    "momentum": (_LOOKUP, FLOAT),
    "affine": (_LOOKUP, BOOL),
    "track_running_stats": (_LOOKUP, BOOL),
}
_HIDDEN_BATCH_NORM: _Attributes = {name: (_LOOKUP, value) for name, (_, value) in _BATCH_NORM.items()}


def _convolution(axes: int) -> _Attributes:
    sizes = (SAME if axes == 2 else _LOOKUP, _SIZES)
    return {
        **_PLAIN,
        **dict.fromkeys(("in_channels", "out_channels"), (SAME, INT)),
        **dict.fromkeys(("kernel_size", "stride", "dilation"), sizes),
        **dict.fromkeys(("padding", "output_padding"), (_LOOKUP, _SIZES)),
        "groups": (_LOOKUP, INT),
        "padding_mode": (_LOOKUP, STR),
        "transposed": (_LOOKUP, BOOL),
    }


def _gates(suffix: str) -> _Attributes:
    return {name + suffix: (SAME, PARAMETER) for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")}


_POOL: _Attributes = {
    **dict.fromkeys(("kernel_size", "stride", "padding"), (_LOOKUP, _SIZE_OR_SIZES)),
    "ceil_mode": (_LOOKUP, BOOL),
}

#: Each layer with the arguments of an example, and its attributes.
_LAYERS: dict[str, tuple[str, _Attributes]] = {
    "Linear": (
        "2, 3",
        {**_PLAIN, "in_features": ("{self}.weight.shape[1]", INT), "out_features": ("{self}.weight.shape[0]", INT)},
    ),
    **{f"Conv{axes}d": ("2, 4, 3, 2, 1, groups=2", _convolution(axes)) for axes in (1, 2, 3)},
    **{f"ConvTranspose{axes}d": (f"2, 4, 3, 2, 1, {int(axes > 1)}", _convolution(axes)) for axes in (1, 2, 3)},
    "BatchNorm1d": ("2, momentum=0.3", _BATCH_NORM),
    "BatchNorm2d": ("2", _BATCH_NORM),
    "BatchNorm3d": ("2, 1e-3", _HIDDEN_BATCH_NORM),
    "LayerNorm": (
        "3",
        {
            **_renamed("LayerNorm"),
            "eps": (_LOOKUP, FLOAT),
            "normalized_shape": (_LOOKUP, _SIZES),
            "elementwise_affine": (_LOOKUP, BOOL),
        },
    ),
    "GroupNorm": ("2, 4", _renamed("GroupNorm")),
    "Embedding": (
        "5, 3",
        {
            **_renamed("Embedding"),
            "num_embeddings": (f"{_TABLE}.shape[0]", INT),
            "embedding_dim": (f"{_TABLE}.shape[1]", INT),
        },
    ),
    "PReLU": ("3", {**_renamed("PReLU"), "num_parameters": (f"{_SLOPES}.size", INT)}),
    "Dropout": ("0.2", {"p": (SAME, NUMBER)}),
    **{f"Dropout{axes}d": ("0.2", {"p": (_LOOKUP, NUMBER)}) for axes in (1, 2, 3)},
    "LeakyReLU": ("0.2", {"negative_slope": (_LOOKUP, NUMBER)}),
    **dict.fromkeys(("Softmax", "LogSoftmax"), ("1", {"dim": (_LOOKUP, INT)})),
    **{f"MaxPool{axes}d": ("3, 2, 1", {**_POOL, "dilation": (_LOOKUP, _SIZE_OR_SIZES)}) for axes in (1, 2, 3)},
    **{f"AvgPool{axes}d": ("3, 2, 1", _POOL) for axes in (1, 2, 3)},
    **{f"Adaptive{kind}Pool2d": ("(2, 3)", {"output_size": (_LOOKUP, _SIZE_OR_SIZES)}) for kind in ("Avg", "Max")},
    **dict.fromkeys(("LSTM", "GRU", "RNN"), ("2, 3", {"input_size": (_LOOKUP, INT), **_gates("_l0")})),
    **dict.fromkeys(("LSTMCell", "GRUCell", "RNNCell"), ("2, 3", _gates(""))),
}


def _rule(api: str, built: str, name: str, read: str, returns: Value) -> Rule:
    template = f'ms_support.get_torch_attribute({{self}}, "{name}")' if read == _LOOKUP else read

    def form(call: Call) -> str:
        return SAME if is_own_class(call["self"]) else template

    store: str | None = f'ms_support.set_torch_attribute({{self}}, "{name}", {{value}})'
    if (name == "weight" or "_ih" in name or "_hh" in name) and read != _LOOKUP:
        store = None if read == SAME else f"{read} = {{value}}"
    built = f"same({built})" if returns.may_be(Kind.TENSOR) else built
    sample = f"layer = {built}\nlayer.{name}, opaque(layer).{name}"
    return Rule(f"{api}.{name}", None, SAME if read == SAME else form, returns, store=store, samples=(sample,))


def _rules() -> Iterator[Rule]:
    for layer, (arguments, attributes) in _LAYERS.items():
        for name, (read, returns) in attributes.items():
            yield _rule(f"torch.nn.{layer}", f"nn.{layer}({arguments})", name, read, returns)
    for name, (read, returns) in _HIDDEN_BATCH_NORM.items():
        yield _rule("torch.nn.modules.batchnorm._BatchNorm", "nn.BatchNorm3d(2)", name, read, returns)


RULES = list(_rules())
