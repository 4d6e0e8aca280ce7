"""Recurrent layers that also take packed and unbatched input, and cells that need no first state."""

from __future__ import annotations

from typing import Any

import mindspore as ms
from mindspore import nn, ops

from ..defaults import default_float
from ..layers.dropout import dropout
from .init import _reset, init_uniform
from .packing import PackedSequence, pack_like, pad_packed_sequence

_GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}


def _advance(mode: str, from_input: ms.Tensor, from_state: ms.Tensor, state: tuple) -> tuple:
    """The next state, given the two affine maps of a step."""
    if mode == "LSTM":
        write, forget, candidate, read = ops.chunk(from_input + from_state, 4, -1)
        memory = ops.sigmoid(forget) * state[1] + ops.sigmoid(write) * ops.tanh(candidate)
        return ops.sigmoid(read) * ops.tanh(memory), memory
    if mode == "GRU":
        inputs, states = ops.chunk(from_input, 3, -1), ops.chunk(from_state, 3, -1)
        reset, keep = ops.sigmoid(inputs[0] + states[0]), ops.sigmoid(inputs[1] + states[1])
        candidate = ops.tanh(inputs[2] + reset * states[2])
        return (candidate + keep * (state[0] - candidate),)
    return ((ops.tanh if mode == "RNN_TANH" else ops.relu)(from_input + from_state),)


def _weights(shape: tuple[int, ...], dtype: Any) -> ms.Parameter:
    return ms.Parameter(ops.zeros(tuple(int(size) for size in shape), dtype or default_float()))


def _draw_weights(layer: Any) -> None:
    for weight in layer.get_parameters():
        _reset(init_uniform, weight, -(layer.hidden_size**-0.5), layer.hidden_size**-0.5)


def _mode_of(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"Unknown nonlinearity {nonlinearity!r}. Select from 'tanh' or 'relu'.")
    return f"RNN_{nonlinearity.upper()}"


class RNNBase(nn.Cell):
    torch_attributes = True

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        nn.Cell.__init__(self)
        self.mode, self.input_size, self.hidden_size, self.num_layers = mode, input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.dropout = bias, batch_first, float(dropout)
        self.bidirectional, self.proj_size = bidirectional, proj_size
        self._directions = ("", "_reverse") if bidirectional else ("",)
        self._all_weights = []
        gates, width = _GATES[mode] * hidden_size, proj_size or hidden_size
        for layer in range(num_layers):
            inputs = width * len(self._directions) if layer else input_size
            shapes: dict[str, tuple[int, ...]] = {"weight_ih": (gates, inputs), "weight_hh": (gates, width)}
            if bias:
                shapes.update(bias_ih=(gates,), bias_hh=(gates,))
            if proj_size:
                shapes.update(weight_hr=(proj_size, hidden_size))
            for direction in self._directions:
                self._all_weights.append([f"{name}_l{layer}{direction}" for name in shapes])
                for name, shape in zip(self._all_weights[-1], shapes.values()):
                    setattr(self, name, _weights(shape, dtype))
        self._flat_weights_names = [name for names in self._all_weights for name in names]
        self.reset_parameters()
        nn.Cell.set_train(self)

    @property
    def all_weights(self) -> list[list[ms.Tensor]]:
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def reset_parameters(self) -> None:
        _draw_weights(self)

    def flatten_parameters(self) -> None:
        """Only cuDNN needs its weights in one block."""

    def _sweep(self, x: ms.Tensor, state: tuple, index: int, lengths: Any) -> tuple[ms.Tensor, tuple]:
        """One layer in one direction. Past its length a sequence keeps its state."""
        weights = [getattr(self, name) for name in self._all_weights[index]]
        w_ih, w_hh = weights[:2]
        b_ih, b_hh = weights[2:4] if self.bias else (None, None)
        from_inputs = ops.unbind(ops.dense(x, w_ih, b_ih))
        backwards = self.bidirectional and index % 2 == 1
        outputs = []
        for step in range(x.shape[0] - 1, -1, -1) if backwards else range(x.shape[0]):
            new = _advance(self.mode, from_inputs[step], ops.dense(state[0], w_hh, b_hh), state)
            if self.proj_size:
                new = ops.dense(new[0], weights[-1]), new[1]
            if lengths is not None:
                new = tuple([ops.where(lengths[:, None] > step, now, before) for now, before in zip(new, state)])
            state = new
            outputs.append(state[0])
        return ops.stack(outputs[::-1] if backwards else outputs), state

    def _first_state(self, x: ms.Tensor, hx: Any, unbatched: bool) -> list[ms.Tensor]:
        widths = [self.proj_size or self.hidden_size] + [self.hidden_size] * (self.mode == "LSTM")
        shapes = [(self.num_layers * len(self._directions), x.shape[1], width) for width in widths]
        if hx is None:
            return [ops.zeros(shape, x.dtype) for shape in shapes]
        given = [part.unsqueeze(1) if unbatched else part for part in (hx if self.mode == "LSTM" else [hx])]
        if [part.shape for part in given] != shapes:
            raise RuntimeError(f"Expected hidden size {shapes}, got {[part.shape for part in given]}")
        return given

    def construct(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        packed = isinstance(input, PackedSequence)
        unbatched = not packed and input.ndim == 2
        if packed:
            x, lengths = pad_packed_sequence(input)
        elif input.ndim in (2, 3):
            x, lengths = input.unsqueeze(1) if unbatched else input.swapaxes(0, 1) if self.batch_first else input, None
        else:
            raise ValueError(f"Expected input to be 2D or 3D, got {input.ndim}D instead")
        first = self._first_state(x, hx, unbatched)
        last: list[tuple] = []
        for layer in range(self.num_layers):
            if layer and self.dropout and self.training:
                x = dropout(x, self.dropout)
            outputs = []
            for _ in self._directions:
                start = tuple([part[len(last)] for part in first])
                output, state = self._sweep(x, start, len(last), lengths)
                outputs.append(output)
                last.append(state)
            x = ops.cat(outputs, -1)
        final = [ops.stack([state[index] for state in last]) for index in range(len(first))]
        if packed:
            x = pack_like(x, input)
        elif unbatched:
            x, final = x.squeeze(1), [part.squeeze(1) for part in final]
        elif self.batch_first:
            x = x.swapaxes(0, 1)
        return x, tuple(final) if self.mode == "LSTM" else final[0]


class LSTM(RNNBase, nn.LSTM):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        RNNBase.__init__(self, "LSTM", *args, **kwargs)


class GRU(RNNBase, nn.GRU):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        RNNBase.__init__(self, "GRU", *args, **kwargs)


class RNN(RNNBase, nn.RNN):
    def __init__(
        self, input_size: int, hidden_size: int, num_layers: int = 1, nonlinearity: str = "tanh", *args: Any, **kw: Any
    ) -> None:
        RNNBase.__init__(self, _mode_of(nonlinearity), input_size, hidden_size, num_layers, *args, **kw)
        self.nonlinearity = nonlinearity


class RNNCellBase(nn.Cell):
    torch_attributes = True

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool, num_chunks: int, device: Any = None, dtype: Any = None
    ) -> None:
        nn.Cell.__init__(self)
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        gates = num_chunks * hidden_size
        self.weight_ih = _weights((gates, input_size), dtype)
        self.weight_hh = _weights((gates, hidden_size), dtype)
        self.bias_ih = _weights((gates,), dtype) if bias else None
        self.bias_hh = _weights((gates,), dtype) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _draw_weights(self)

    def _one_step(self, mode: str, x: ms.Tensor, state: tuple) -> tuple:
        zeros = ops.zeros((*x.shape[:-1], self.hidden_size), x.dtype)
        state = tuple([zeros if part is None else part for part in state])
        from_input = ops.dense(x, self.weight_ih, self.bias_ih)
        return _advance(mode, from_input, ops.dense(state[0], self.weight_hh, self.bias_hh), state)


class LSTMCell(RNNCellBase, nn.LSTMCell):
    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        RNNCellBase.__init__(self, input_size, hidden_size, bias, 4, device, dtype)

    def construct(self, input: ms.Tensor, hx: Any = None) -> tuple:
        return self._one_step("LSTM", input, (None, None) if hx is None else (hx[0], hx[1]))


class GRUCell(RNNCellBase, nn.GRUCell):
    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        RNNCellBase.__init__(self, input_size, hidden_size, bias, 3, device, dtype)

    def construct(self, input: ms.Tensor, hx: ms.Tensor | None = None) -> ms.Tensor:
        return self._one_step("GRU", input, (hx,))[0]


class RNNCell(RNNCellBase, nn.RNNCell):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        RNNCellBase.__init__(self, input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def construct(self, input: ms.Tensor, hx: ms.Tensor | None = None) -> ms.Tensor:
        return self._one_step(_mode_of(self.nonlinearity), input, (hx,))[0]
