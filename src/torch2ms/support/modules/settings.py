"""The settings of MindSpore's own layers, read and changed by PyTorch's names."""

from __future__ import annotations

from typing import Any

from mindspore import nn

from ..errors import unsupported
from ..internals import _OPERATORS

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.Conv1dTranspose, nn.Conv2dTranspose, nn.Conv3dTranspose)
_POOLS = (nn.MaxPool1d, nn.MaxPool2d, nn.MaxPool3d, nn.AvgPool1d, nn.AvgPool2d, nn.AvgPool3d)
_CHANNEL_DROPOUTS = (nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)


def _kind(layer: Any) -> Any:
    """The layer's class, or the native one that it extends only to take more kinds of input."""
    return type(layer).__base__ if "torch_class_name" in vars(type(layer)) else type(layer)


def _convolution_settings(layer: Any) -> dict[str, Any]:
    axes = _CONVOLUTIONS.index(_kind(layer)) % 3 + 1
    sides = (layer.padding,) * 2 * axes if isinstance(layer.padding, int) else layer.padding[-2 * axes :]
    before, after = tuple(sides[::2]), sides[1::2]
    extra = getattr(layer, "output_padding", 0)
    extra = (extra,) * axes if isinstance(extra, int) else extra[-axes:]
    return {
        "in_channels": layer.in_channels,
        "out_channels": layer.out_channels,
        "kernel_size": tuple(layer.kernel_size[-axes:]),
        "stride": tuple(layer.stride[-axes:]),
        "padding": "same" if layer.pad_mode == "same" else before,
        "dilation": tuple(layer.dilation[-axes:]),
        "groups": layer.group,
        "padding_mode": "zeros",
        "transposed": type(layer) in _CONVOLUTIONS[3:],
        "output_padding": tuple(more + first - last for more, first, last in zip(extra, before, after)),
    }


def _pool_settings(layer: Any) -> dict[str, Any]:
    axes = _POOLS.index(type(layer)) % 3 + 1
    kernel = (getattr(layer, "max_pool", None) or layer.avg_pool).attrs
    padding = kernel.get("pads") or tuple(kernel.get("pad_list", (0,) * 6))[::2]

    def plain(sizes: Any) -> Any:
        sizes = (sizes,) if isinstance(sizes, int) else tuple(sizes[-axes:])
        return sizes[0] if len(set(sizes)) == 1 and type(layer) is not nn.AvgPool1d else sizes

    settings = {
        "kernel_size": plain(getattr(layer, "kernel_size", None) or kernel.get("ksize") or kernel["kernel_size"]),
        "stride": plain(getattr(layer, "stride", None) or kernel["strides"]),
        "padding": plain(padding),
        "ceil_mode": bool(kernel.get("ceil_mode", False)),
    }
    return {**settings, "dilation": plain(kernel.get("dilation", 1))} if type(layer) in _POOLS[:3] else settings


def layer_settings(layer: Any) -> dict[str, Any]:
    """The attributes that PyTorch's layer would have. Empty for a class that is not MindSpore's own."""
    kind = _kind(layer)
    if kind is nn.Dense:
        return {"in_features": layer.in_channels, "out_features": layer.out_channels}
    if kind in _CONVOLUTIONS:
        return _convolution_settings(layer)
    if kind in _POOLS:
        return _pool_settings(layer)
    if kind in (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d):
        norm = getattr(layer, "bn2d", layer)
        numbers = {"num_features": norm.num_features, "eps": norm.eps, "momentum": round(norm.momentum, 12)}
        return {**numbers, "affine": True, "track_running_stats": True}
    if kind is nn.LayerNorm:
        return {"normalized_shape": tuple(layer.normalized_shape), "eps": layer.epsilon, "elementwise_affine": True}
    if kind is nn.Embedding:
        return {"num_embeddings": layer.vocab_size, "embedding_dim": layer.embedding_size, "max_norm": None}
    if kind is nn.Dropout:
        return {"p": layer.p}
    if kind in _CHANNEL_DROPOUTS:
        return {"p": layer.p if kind is nn.Dropout1d else round(1 - layer.keep_prob, 12)}
    if kind is nn.LeakyReLU:
        return {"negative_slope": layer.alpha}
    if kind is nn.PReLU:
        return {"num_parameters": layer.w.size}
    if kind in (nn.Softmax, nn.LogSoftmax):
        axis = layer.softmax.axis if kind is nn.Softmax else layer.log_softmax.axis
        return {"dim": axis if isinstance(axis, int) else axis[0]}
    if kind in (nn.AdaptiveAvgPool2d, nn.AdaptiveMaxPool2d):
        return {"output_size": getattr(layer, "adaptive_avgpool2d", layer).output_size}
    if kind in (nn.LSTM, nn.GRU, nn.RNN):
        return {"input_size": layer.weight_ih_l0.shape[1], "bias": layer.has_bias, "proj_size": 0}
    return {}


def _per_side(padding: Any, axes: int) -> Any:
    sizes = (padding,) * axes if isinstance(padding, int) else tuple(padding)
    return sizes[0] if axes == 1 else tuple(size for size in sizes for _ in range(2))


def _rebuilt(layer: Any, given: dict[str, Any]) -> nn.Cell | None:
    """A new layer of the same class with these settings."""
    kind = _kind(layer)
    if kind is nn.Dense:
        return kind(given["in_features"], given["out_features"], has_bias=layer.has_bias)
    if kind in _CONVOLUTIONS[:3] and given["padding_mode"] == "zeros":
        axes = _CONVOLUTIONS.index(kind) + 1
        sizes = {name: given[name] for name in ("kernel_size", "stride", "dilation")}
        for name, size in sizes.items():
            sizes[name] = size if isinstance(size, int) else size[0] if axes == 1 else tuple(size)
        if isinstance(given["padding"], str):
            sizes["pad_mode"] = given["padding"]
        else:
            sizes.update(pad_mode="pad", padding=_per_side(given["padding"], axes))
        channels = given["in_channels"], given["out_channels"]
        return kind(*channels, **sizes, group=given["groups"], has_bias=layer.has_bias)
    if kind in _POOLS[:3]:
        return kind(**given, pad_mode="pad", return_indices=layer.return_indices)
    if kind in (nn.BatchNorm1d, nn.BatchNorm2d) and given["track_running_stats"] and given["momentum"] is not None:
        return kind(given["num_features"], float(given["eps"]), 1.0 - given["momentum"])
    if kind is nn.LayerNorm:
        axis = -len(given["normalized_shape"])
        return kind(given["normalized_shape"], axis, axis, epsilon=float(given["eps"]))
    if kind is nn.Embedding and given["max_norm"] is None:
        return kind(given["num_embeddings"], given["embedding_dim"], embedding_table="zeros")
    if kind is nn.Dropout or kind in _CHANNEL_DROPOUTS:
        return kind(p=float(given["p"]))
    if kind is nn.AdaptiveMaxPool2d:
        return kind(given["output_size"], layer.return_indices)
    if kind in (nn.LeakyReLU, nn.Softmax, nn.LogSoftmax, nn.AdaptiveAvgPool2d):
        return kind(*given.values())
    return None


def change_setting(layer: Any, name: str, value: Any) -> None:
    """A layer fixes its settings in its operators when it is built, so take those of a new one."""
    if type(layer) is nn.BatchNorm3d:
        layer = layer.bn2d
    settings = layer_settings(layer)
    if settings[name] == value or name == "affine":
        return
    fresh = _rebuilt(layer, {**settings, name: value})
    if fresh is None:
        message = f"`{name}` of a {type(layer).__name__} can't be changed once it is built; build a new layer"
        unsupported("TM103", message)
    plumbing = set(vars(nn.Cell())) - {_OPERATORS}
    vars(layer).update({key: item for key, item in vars(fresh).items() if key not in plumbing})
