"""ONNX forms of MindSpore's convolutions, pooling, normalisation, activations and resampling."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .onnx_graph import OnnxGraph, as_sequence, known_value
from .tracing import TracedTensor


def _spatial(x: TracedTensor, setting: Any) -> tuple[int, ...]:
    rank = len(x.shape) - 2
    sizes = as_sequence(setting, rank)
    return sizes * rank if len(sizes) == 1 else sizes[-rank:]


def _padding(g: OnnxGraph, x: TracedTensor, mode: str, pads: Any) -> dict[str, Any]:
    """MindSpore lists both ends of each axis together; ONNX lists all the starts first."""
    if mode.lower() == "same":
        return {"auto_pad": "SAME_UPPER"}
    ends = as_sequence(pads, 2 * (len(x.shape) - 2))
    if len(ends) == len(x.shape) - 2:  # one number for each axis
        return {"pads": ends * 2}
    return {"pads": ends[::2] + ends[1::2]}


def _convolution(g: OnnxGraph, x: TracedTensor, weight: TracedTensor, *rest: Any) -> Any:
    options: dict[str, Any] = {
        "strides": _spatial(x, g.setting("stride")),
        "dilations": _spatial(x, g.setting("dilation")),
        "group": g.setting("group"),
        **_padding(g, x, g.setting("pad_mode"), g.setting("pad")),
    }
    if "auto_pad" in options and set(options["strides"]) == {1}:  # ONNX Runtime cannot work out a dilated padding
        totals = [(kernel - 1) * gap for kernel, gap in zip(weight.shape[2:], options["dilations"])]
        del options["auto_pad"]
        options["pads"] = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    if "Transpose" not in g.step.operator and "Backprop" not in g.step.operator:
        return g.node("Conv", x, weight, **options)
    if "pads" in options:
        axes = zip(x.shape[2:], weight.shape[2:], options["strides"], options["dilations"], g.result.shape[2:])
        spare = [out - (size - 1) * stride - (kernel - 1) * gap - 1 for size, kernel, stride, gap, out in axes]
        options["output_padding"] = [n + sum(options["pads"][axis :: len(spare)]) for axis, n in enumerate(spare)]
    return g.node("ConvTranspose", x, weight, **options)


def _pool(kind: str) -> Callable[..., Any]:
    def form(g: OnnxGraph, x: TracedTensor, *rest: Any) -> Any:
        settings = g.step.primitive.init_attrs
        options: dict[str, Any] = {
            "kernel_shape": _spatial(x, settings.get("kernel_size") or settings["ksize"]),
            "strides": _spatial(x, settings.get("strides") or settings.get("kernel_size")),
            "ceil_mode": int(bool(settings.get("ceil_mode"))),
        }
        if "pads" in settings:
            options.update(pads=_spatial(x, settings["pads"]) * 2, dilations=_spatial(x, settings["dilation"]))
        else:
            options.update(_padding(g, x, settings["pad_mode"], settings.get("pad", settings.get("pad_list", 0))))
        if kind == "AveragePool":
            options["count_include_pad"] = int(settings.get("count_include_pad", False))
        return g.node(kind, x, **options)

    return form


def _adaptive(kind: str, rank: int) -> Callable[..., Any]:
    """One axis at a time, since the windows may be of different sizes."""

    def form(g: OnnxGraph, x: TracedTensor, *rest: Any) -> Any:
        pooled = g.value(x)
        for axis in range(-rank, 0):
            size, count = x.shape[axis], g.result.shape[axis]
            windows = [([i * size // count], [math.ceil((i + 1) * size / count)]) for i in range(count)]
            parts = [g.node("Slice", pooled, *window, [axis]) for window in windows] if count > 1 else [pooled]
            pooled = g.node("Concat", *(g.node(kind, part, [axis]) for part in parts), axis=axis)
        return pooled

    return form


def _per_channel(g: OnnxGraph, x: TracedTensor, values: Any) -> Any:
    return g.node("Reshape", values, [-1] + [1] * (len(x.shape) - 2)) if len(x.shape) > 2 else values


def _batch_norm(g: OnnxGraph, x: TracedTensor, *args: Any) -> Any:
    *tensors, is_training, epsilon = args[:6]
    if is_training:
        raise NotImplementedError("with the batch's own statistics")
    return g.node("BatchNormalization", x, *tensors, epsilon=epsilon)


def _group_norm(g: OnnxGraph, x: TracedTensor, groups: int, gamma: Any, beta: Any, epsilon: float) -> Any:
    ones, zeros = g.like_result(np.ones(groups)), g.like_result(np.zeros(groups))
    normed = g.node("InstanceNormalization", g.node("Reshape", x, [0, groups, -1]), ones, zeros, epsilon=epsilon)
    normed = g.node("Reshape", normed, g.node("Shape", x))
    scaled = normed if gamma is None else g.node("Mul", normed, _per_channel(g, x, gamma))
    return scaled if beta is None else g.node("Add", scaled, _per_channel(g, x, beta))


def _gelu(g: OnnxGraph, x: TracedTensor, is_approximate: Any = True) -> Any:
    if is_approximate in (0, "none"):
        curve = g.node("Erf", g.node("Mul", x, g.like_result(math.sqrt(0.5))))
    else:
        cubic = g.node("Add", x, g.node("Mul", g.node("Pow", x, g.like_result(3)), g.like_result(0.044715)))
        curve = g.node("Tanh", g.node("Mul", cubic, g.like_result(math.sqrt(2 / math.pi))))
    return g.node("Mul", g.node("Mul", x, g.like_result(0.5)), g.node("Add", curve, g.like_result(1)))


def _resize(g: OnnxGraph, x: TracedTensor, size: Any, scales: Any, mode: str, coordinates: str) -> Any:
    options: dict[str, Any] = {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": "floor"}
    if size is None:
        return g.node("Resize", x, None, g.value([1, 1, *known_value(scales)], np.float32), **options)
    shape = g.node("Concat", g.node("Shape", x, end=2), g.value(size, np.int64), axis=0)
    return g.node("Resize", x, None, None, shape, **options)


def _linear(g: OnnxGraph, x: TracedTensor, size: Any, scales: Any = None, aligned: bool | None = None) -> Any:
    aligned = g.setting("align_corners") if aligned is None else aligned
    return _resize(g, x, size, scales, "linear", "align_corners" if aligned else "half_pixel")


def _grid_sample(g: OnnxGraph, x: TracedTensor, grid: TracedTensor, mode: int, padding: int, aligned: bool) -> Any:
    outside = ("zeros", "border", "reflection")[padding]
    kind = ("bilinear", "nearest")[mode]
    return g.node("GridSample", x, grid, align_corners=int(aligned), mode=kind, padding_mode=outside)


def _pad(g: OnnxGraph, x: TracedTensor, pads: Any, value: Any = None) -> Any:
    pads, mode = known_value(pads), g.setting("mode")
    if mode == "circular":
        raise NotImplementedError("in circular mode")
    axes = [-1 - axis for axis in range(len(pads) // 2)]
    fill = g.like_result(value) if mode == "constant" and value is not None else None
    return g.node("Pad", x, [*pads[::2], *pads[1::2]], fill, axes, mode=mode)


def _mirror_pad(g: OnnxGraph, x: TracedTensor, pads: Any) -> Any:
    if g.setting("mode") != "REFLECT":
        raise NotImplementedError("in symmetric mode")
    starts, ends = zip(*known_value(pads))
    return g.node("Pad", x, starts + ends, mode="reflect")


def _dense(g: OnnxGraph, x: TracedTensor, weight: TracedTensor, bias: Any = None) -> Any:
    product = g.node("MatMul", x, g.node("Transpose", weight))
    return product if bias is None else g.node("Add", product, bias)


def onnx_layer_forms() -> dict[str, Callable[..., Any]]:
    """By the names of the operators, which are separated by spaces."""
    return {
        "Conv2D Conv3D Conv2DTranspose Conv2DBackpropInput Conv3DTranspose": _convolution,
        "Dense": _dense,
        "BiasAdd": lambda g, x, bias, *rest: g.node("Add", x, _per_channel(g, x, bias)),
        "MaxPool MaxPool3D MaxPoolWithArgmaxV2 MaxPool3DWithArgmax": _pool("MaxPool"),
        "AvgPool AvgPool3D": _pool("AveragePool"),
        **{f"AdaptiveAvgPool{n}D AdaptiveAvgPool{n}DExt": _adaptive("ReduceMean", n) for n in (1, 2, 3)},
        **{f"AdaptiveMaxPool{n}D": _adaptive("ReduceMax", n) for n in (1, 2, 3)},
        "BatchNorm": _batch_norm,
        "GroupNorm": _group_norm,
        "LayerNorm": lambda g, x, gamma, beta, axis, _, epsilon: g.node(
            "LayerNormalization", x, gamma, beta, axis=axis, epsilon=epsilon
        ),
        "ReLU": lambda g, x: g.node("Relu", x),
        "ReLU6": lambda g, x: g.node("Clip", x, g.like_result(0), g.like_result(6)),
        "PReLU": lambda g, x, slopes: g.node("PRelu", x, _per_channel(g, x, slopes)),
        "LeakyReLUExt": lambda g, x, slope: g.node("LeakyRelu", x, alpha=float(slope)),
        "Elu EluExt": lambda g, x, alpha=1.0: g.node("Elu", x, alpha=float(alpha)),
        "SeLU SeLUExt": lambda g, x: g.node("Selu", x),
        "GeLU GeluExt": _gelu,
        "SiLU": lambda g, x: g.node("Mul", x, g.node("Sigmoid", x)),
        "Mish MishExt": lambda g, x: g.node("Mish", x),
        "HSwish": lambda g, x: g.node("HardSwish", x),
        "HSigmoid": lambda g, x: g.node("HardSigmoid", x, alpha=1 / 6),
        "Softplus": lambda g, x: g.node("Softplus", x),
        "Softmax": lambda g, x, axis: g.node("Softmax", x, axis=as_sequence(axis)[0]),
        "LogSoftmax LogSoftmaxExt": lambda g, x, axis, *rest: g.node("LogSoftmax", x, axis=axis),
        "ResizeNearestNeighborV2": lambda g, x, size, *rest: _resize(g, x, size, None, "nearest", "asymmetric"),
        "UpsampleNearest1D UpsampleNearest2D UpsampleNearest3D": (
            lambda g, x, size, scales: _resize(g, x, size, scales, "nearest", "asymmetric")
        ),
        "ResizeBilinearV2": lambda g, x, size, aligned, _: _linear(g, x, size, None, aligned),
        "UpsampleLinear1D UpsampleBilinear2D UpsampleTrilinear3D": _linear,
        "GridSampler2D": _grid_sample,
        "PadV3": _pad,
        "MirrorPad": _mirror_pad,
    }
