"""Small parts of vision networks."""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..layers.batch_norm import BatchNorm2d
from ..layers.convolution import Conv2d
from ..layers.pooling_variants import AdaptiveAvgPool2d
from ..modules.containers import ModuleDict, Sequential
from ..modules.init import init_kaiming_normal, init_normal, init_zeros
from ..modules.members import modules, named_children
from ..modules.state import load_own_state
from .cropping import height_and_width


def initialise_network(network: nn.Cell) -> None:
    """He's initialisation for convolutions, small weights for linear layers, and no bias."""
    for cell in modules(network):
        if isinstance(cell, nn.Conv2d):
            init_kaiming_normal(cell.weight, mode="fan_out", nonlinearity="relu")
        elif isinstance(cell, nn.Dense):
            init_normal(cell.weight, 0, 0.01)
        if isinstance(cell, (nn.Conv2d, nn.Dense)) and cell.bias is not None:
            init_zeros(cell.bias)


class Conv2dNormActivation(Sequential):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any = 3,
        stride: Any = 1,
        padding: Any = None,
        groups: int = 1,
        norm_layer: Any = BatchNorm2d,
        activation_layer: Any = nn.ReLU,
        dilation: Any = 1,
        inplace: bool | None = True,
        bias: bool | None = None,
    ) -> None:
        if padding is None:
            padding = tuple((k - 1) // 2 * d for k, d in zip(height_and_width(kernel_size), height_and_width(dilation)))
        bias = norm_layer is None if bias is None else bias
        layers = [Conv2d(in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias)]
        if norm_layer is not None:
            layers.append(norm_layer(out_channels))
        if activation_layer is not None:
            layers.append(activation_layer())
        super().__init__(*layers)
        self.out_channels = out_channels


class SqueezeExcitation(nn.Cell):
    def __init__(
        self, input_channels: int, squeeze_channels: int, activation: Any = nn.ReLU, scale_activation: Any = nn.Sigmoid
    ) -> None:
        super().__init__()
        self.avgpool = AdaptiveAvgPool2d(1)
        self.fc1, self.fc2 = Conv2d(input_channels, squeeze_channels, 1), Conv2d(squeeze_channels, input_channels, 1)
        self.activation, self.scale_activation = activation(), scale_activation()
        self.training = True

    def construct(self, input: ms.Tensor) -> ms.Tensor:
        return input * self.scale_activation(self.fc2(self.activation(self.fc1(self.avgpool(input)))))


class FrozenBatchNorm2d(nn.Cell):
    """Batch normalisation of which nothing trains."""

    def __init__(self, num_features: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        for name, start in (
            ("weight", ops.ones),
            ("bias", ops.zeros),
            ("running_mean", ops.zeros),
            ("running_var", ops.ones),
        ):
            self.register_buffer(name, start((num_features,), ms.float32))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        state_dict.pop(f"{prefix}num_batches_tracked", None)
        load_own_state(self, state_dict, prefix, *args)

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        scale = self.weight * ops.rsqrt(self.running_var + self.eps)
        return x * scale.reshape(-1, 1, 1) + (self.bias - self.running_mean * scale).reshape(-1, 1, 1)


def stochastic_depth(input: ms.Tensor, p: float, mode: str, training: bool = True) -> ms.Tensor:
    """Drop each sample ("row") or the whole batch ("batch") with the probability `p`."""
    if not 0 <= p <= 1 or mode not in ("row", "batch"):
        raise ValueError(f"p lies between 0 and 1 and mode is row or batch, but they are {p} and {mode!r}")
    if not training or p == 0:
        return input
    shape = (input.shape[0] if mode == "row" else 1,) + (1,) * (input.ndim - 1)
    return input * ((ops.rand(shape) < 1 - p).to(input.dtype) / (1 - p or 1))


class StochasticDepth(nn.Cell):
    def __init__(self, p: float, mode: str) -> None:
        super().__init__()
        self.p, self.mode = p, mode
        self.set_train()

    def construct(self, input: ms.Tensor) -> ms.Tensor:
        return stochastic_depth(input, self.p, self.mode, self.training)


class IntermediateLayerGetter(ModuleDict):
    """Runs a model's children in order, and returns the results of those in `return_layers` under new names."""

    def __init__(self, model: nn.Cell, return_layers: dict[str, str]) -> None:
        children = list(named_children(model))
        names = [name for name, _ in children]
        if not set(return_layers) <= set(names):
            raise ValueError(f"return_layers must name some of {names}")
        super().__init__(OrderedDict(children[: max(map(names.index, return_layers)) + 1]))
        self.return_layers = return_layers

    def construct(self, x: ms.Tensor) -> dict[str, ms.Tensor]:
        results = OrderedDict()
        for name, child in self.items():
            x = child(x)
            if name in self.return_layers:
                results[self.return_layers[name]] = x
        return results
