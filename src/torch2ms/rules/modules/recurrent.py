"""Recurrent layers and packed sequences."""

from __future__ import annotations

import ast
import re

from ...analysis import facts
from ...analysis.values import INDICES, NONE, TENSOR, VIEW, Kind, instance_of, sequence_of, tuple_of
from ..model import NO_EFFECT, RUNTIME, SAME, Call, Form, Rule
from .facts import lacks

_RNN = "torch.nn.utils.rnn"
_PACKED = instance_of(f"{_RNN}.PackedSequence")
_OPTIONS = "bias=True, batch_first=False, dropout=0.0, bidirectional=False, proj_size=0, device=None, dtype=None"
#: What MindSpore's layers can't serve: packed input, weights that are swapped or listed, and float64.
_NEEDS_SUPPORT = (f"{_RNN}.pack", f"{_RNN}.Packed", "torch.nn.RNNBase", "torch.nn.utils.weight_norm", "Module.double")
_WEIGHT = re.compile(r"(weight|bias)_[ih]h_l")
_LISTS_WEIGHTS = ("all_weights", "_flat_weights", "_parameters", "register_parameter")


def _may_be_one(call: Call) -> bool:
    literals = (node.value for _, node in call.program.every(ast.Constant))
    is_computed = not call["dropout"].is_constant
    return is_computed and (call["dropout"].may_be(Kind.INT) or any(type(n) is float and n == 1 for n in literals))


def _layer(name: str) -> Form:
    def form(call: Call) -> str:
        # MindSpore's layers raise on unbatched input, so look for a sign of batches.
        is_batched = call.program.uses("torch.nn.Embedding") or call.program.uses("torch.utils.data")
        is_plain = not (call["proj_size"].given or call["dtype"].given or call["bidirectional"].may_be(Kind.INT))
        is_plain = is_plain and not any(map(_WEIGHT.match, call.program.attributes_written))
        # PyTorch takes a rate of 1, which a single layer ignores. MindSpore refuses it.
        is_plain = is_plain and call["dropout"].constant != 1 and not _may_be_one(call)
        sets_by_name = facts.names_builtin(call.program, "setattr")
        is_plain = is_plain and not (sets_by_name or facts.passes(call.program, "input"))
        if not (is_batched and is_plain and lacks(call, _NEEDS_SUPPORT)) or facts.touches(
            call.program, *_LISTS_WEIGHTS
        ):
            return RUNTIME
        dropout = "{dropout?}" if call["dropout"].is_a(Kind.FLOAT) else "float({dropout})"
        options = (
            f"has_bias={{bias?}}, batch_first={{batch_first?}}, dropout={dropout}, bidirectional={{bidirectional?}}"
        )
        extra = ", nonlinearity={nonlinearity?}" if name == "RNN" else ""
        mode = ".set_train()" if call["dropout"].given else ""
        maker = f"ms_support.apart_from_numpy(nn.{name})" if facts.shares_numpy_stream(call.program) else f"nn.{name}"
        layer = f"{maker}({{input_size}}, {{hidden_size}}, num_layers={{num_layers?}}, {options}{extra}){mode}"
        drops = call["dropout"].constant != 0 and call["num_layers"].constant != 1
        return f"ms_support.with_seeded_dropout({layer})" if drops and facts.is_repeatable(call.program) else layer

    return form


def _layer_rules(name: str, state: str) -> list[Rule]:
    api, words = f"torch.nn.{name}", "same(nn.Embedding(5, 3))(ints(5, 2, 4))"
    activation = "nonlinearity='tanh', " * (name == "RNN")
    extra = {"LSTM": "proj_size=2", "GRU": "bias=False", "RNN": "nonlinearity='relu'"}[name]
    samples = (
        f"same(nn.{name}(3, 4))(x(4, 2, 3))",
        f"same(nn.{name}(3, 4, 2, batch_first=True, bidirectional=True))(x(2, 4, 3), {state.format('4, 2, 4')})",
        f"same(nn.{name}(3, 4, num_layers=2, {extra}))(x(4, 3))",
        f"same(nn.{name}(3, 4))(x(4, 3), {state.format('1, 4')})",
        f"same(nn.{name}(3, 4, 2, batch_first=True, bidirectional=True))({words}, {state.format('4, 2, 4')})",
        f"same(nn.{name}(3, 4, 2, bias=False, dropout=0.5)).eval()({words})",
        f"dropout = 1.0\nsame(nn.{name}(3, 4, dropout=dropout))({words})",
        f"packed = nn.utils.rnn.pack_padded_sequence(x(4, 3, 3), [2, 4, 1], enforce_sorted=False)\n"
        f"out, last = same(nn.{name}(3, 4, 2, bidirectional=True))(packed, {state.format('4, 3, 4')})\n"
        "nn.utils.rnn.pad_packed_sequence(out), last",
    )
    return [
        Rule(
            api,
            f"input_size, hidden_size, num_layers=1, {activation}{_OPTIONS}",
            _layer(name),
            runtime=name,
            native=f"nn.{name}",
            trap="MindSpore's layer takes neither packed nor unbatched input, and orders its parameters differently.",
            samples=samples,
        ),
        Rule(
            f"{api}Cell",
            f"input_size, hidden_size, bias=True, {activation}device=None, dtype=None",
            RUNTIME,
            runtime=f"{name}Cell",
            native=f"nn.{name}Cell",
            trap="MindSpore's cell needs an initial state.",
            samples=(
                f"same(nn.{name}Cell(3, 4))(x(2, 3))",
                f"same(nn.{name}Cell(3, hidden_size=4, bias=False))(x(2, 3), {state.format('2, 4')})",
                f"same(nn.{name}Cell(3, 4))(x(3), {state.format('4')})",
            ),
        ),
    ]


_PACK = "packed = nn.utils.rnn.pack_padded_sequence(x(3, 4, 2), torch.tensor([2, 4, 1]), True, False)\n"

RULES = [
    *_layer_rules("LSTM", "(x({0}), x({0}))"),
    *_layer_rules("GRU", "x({0})"),
    *_layer_rules("RNN", "x({0})"),
    Rule(
        "Module.flatten_parameters",
        "self",
        NO_EFFECT,
        returns=NONE,
        samples=("rnn = same(nn.GRU(3, 4))\nrnn.flatten_parameters()\nrnn(x(4, 2, 3))",),
    ),
    Rule(
        "torch.nn.RNNBase",
        f"mode, input_size, hidden_size, num_layers=1, {_OPTIONS}",
        RUNTIME,
        runtime="RNNBase",
        samples=("isinstance(nn.GRU(3, 4), nn.RNNBase), list(nn.RNNBase('LSTM', 3, 4).state_dict())",),
    ),
    Rule(
        "torch.nn.RNNCellBase",
        "input_size, hidden_size, bias, num_chunks, device=None, dtype=None",
        RUNTIME,
        runtime="RNNCellBase",
        samples=("isinstance(nn.GRUCell(3, 4), nn.RNNCellBase), nn.RNNCellBase(3, 4, True, 2).weight_hh.shape",),
    ),
    Rule(
        f"{_RNN}.PackedSequence",
        "data, batch_sizes=None, sorted_indices=None, unsorted_indices=None",
        RUNTIME,
        returns=_PACKED,
        runtime="PackedSequence",
        samples=(
            _PACK + "again = nn.utils.rnn.PackedSequence(packed.data * 2, packed.batch_sizes, packed.sorted_indices)\n"
            "isinstance(packed, nn.utils.rnn.PackedSequence), nn.utils.rnn.pad_packed_sequence(again)",
        ),
    ),
    Rule(f"{_RNN}.PackedSequence.data", form=SAME, samples=(_PACK + "packed.data",)),
    Rule(f"{_RNN}.PackedSequence.batch_sizes", form=SAME, returns=INDICES, samples=(_PACK + "packed.batch_sizes",)),
    Rule(
        f"{_RNN}.pack_padded_sequence",
        "input, lengths, batch_first=False, enforce_sorted=True",
        RUNTIME,
        returns=_PACKED,
        runtime="pack_padded_sequence",
        samples=(_PACK + "tuple(packed)", "tuple(nn.utils.rnn.pack_padded_sequence(ints(9, 4, 2), lengths=[3, 1]))"),
    ),
    Rule(
        f"{_RNN}.pad_packed_sequence",
        "sequence, batch_first=False, padding_value=0.0, total_length=None",
        RUNTIME,
        returns=tuple_of(TENSOR, INDICES),
        runtime="pad_packed_sequence",
        samples=(
            _PACK + "nn.utils.rnn.pad_packed_sequence(packed)",
            _PACK + "nn.utils.rnn.pad_packed_sequence(packed, True, padding_value=-1, total_length=6)",
        ),
    ),
    Rule(
        f"{_RNN}.pad_sequence",
        "sequences, batch_first=False, padding_value=0.0, padding_side='right'",
        RUNTIME,
        runtime="pad_sequence",
        samples=(
            "nn.utils.rnn.pad_sequence([x(2, 3), x(4, 3)])",
            "nn.utils.rnn.pad_sequence((ints(9, 2), ints(9, 3)), True, padding_value=-100, padding_side='left')",
        ),
    ),
    Rule(
        f"{_RNN}.pack_sequence",
        "sequences, enforce_sorted=True",
        RUNTIME,
        returns=_PACKED,
        runtime="pack_sequence",
        samples=("tuple(nn.utils.rnn.pack_sequence([x(2, 3), x(4, 3)], enforce_sorted=False))",),
    ),
    Rule(
        f"{_RNN}.unpad_sequence",
        "padded_sequences, lengths, batch_first=False",
        RUNTIME,
        returns=sequence_of(VIEW),
        runtime="unpad_sequence",
        samples=("nn.utils.rnn.unpad_sequence(x(2, 4, 3) * 1, torch.tensor([1, 3]), batch_first=True)",),
    ),
    Rule(
        f"{_RNN}.unpack_sequence",
        "packed_sequences",
        RUNTIME,
        returns=sequence_of(TENSOR),
        runtime="unpack_sequence",
        samples=(_PACK + "nn.utils.rnn.unpack_sequence(packed)",),
    ),
]
