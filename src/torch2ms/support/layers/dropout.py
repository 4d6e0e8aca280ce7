"""Dropout that follows the seed, for any probability and rank.

On CPU the threads of MindSpore's dropout kernel race for its random numbers from the sixth call on. `nn.Dropout`
keeps its kernel, and `ops.dropout` makes a new one for each call. Dropout of whole channels ignores the seed.
"""

from __future__ import annotations

from mindspore import Tensor, nn, ops

from .base import Layer


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    if not training or p == 0:
        return input
    return input * 0 if p == 1 else ops.dropout(input, float(p))


def _drop_channels(input: Tensor, p: float, training: bool, leading: int) -> Tensor:
    """One draw for each place on the first `leading` axes."""
    if not training or p == 0:
        return input
    return input * dropout(ops.ones(input.shape[:leading] + (1,) * (input.ndim - leading), input.dtype), p)


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _drop_channels(input, p, training, input.ndim - 1)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _drop_channels(input, p, training, 2)


def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _drop_channels(input, p, training, 2 if input.ndim == 5 else 1)


def _saturate(input: Tensor, p: float, training: bool, leading: int) -> Tensor:
    """Set what is dropped to the least value of SELU, then restore the mean and the variance."""
    if not training or p in (0, 1):
        return dropout(input, p, training)
    least = -1.7580993408473766
    kept = _drop_channels(ops.ones_like(input), p, True, leading) > 0
    return (input.masked_fill(~kept, least) - least * p) / ((1 - p) * (1 + p * least**2)) ** 0.5


def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    return _saturate(input, p, training, input.ndim)


def feature_alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    return _saturate(input, p, training, 2)


class DropoutNd(Layer):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"the dropout probability must be between 0 and 1, not {p}")
        super().__init__(p=p, inplace=inplace)


class Dropout(DropoutNd, nn.Dropout):
    def construct(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.training)


def with_seeded_dropout(layer: nn.Cell) -> nn.Cell:
    """Make the dropout between the layers of MindSpore's LSTM, GRU or RNN follow the seed."""
    layer.dropout_op = Dropout(layer.dropout).set_train(layer.training)
    return layer


class Dropout1d(DropoutNd, nn.Dropout1d):
    def construct(self, input: Tensor) -> Tensor:
        return dropout1d(input, self.p, self.training)


class Dropout2d(DropoutNd, nn.Dropout2d):
    def construct(self, input: Tensor) -> Tensor:
        return dropout2d(input, self.p, self.training)


class Dropout3d(DropoutNd, nn.Dropout3d):
    def construct(self, input: Tensor) -> Tensor:
        return dropout3d(input, self.p, self.training)


class AlphaDropout(DropoutNd):
    def construct(self, input: Tensor) -> Tensor:
        return alpha_dropout(input, self.p, self.training)


class FeatureAlphaDropout(DropoutNd):
    def construct(self, input: Tensor) -> Tensor:
        return feature_alpha_dropout(input, self.p, self.training)
