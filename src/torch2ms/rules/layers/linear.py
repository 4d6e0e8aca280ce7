"""Fully connected layers, lookup tables, and layers that only reshape."""

from __future__ import annotations

from ...analysis.values import INDICES, layer
from ..model import RUNTIME, Call, Rule
from .forms import (
    FACTORY,
    NN,
    as_written,
    casts_as_pytorch,
    differentiates_twice,
    dtype_argument,
    flag,
    function_rule,
    invoke,
    layer_rule,
    native_or_runtime,
    optional,
    require,
    require_defaults,
    whole,
)

_LOOKUP = "max_norm=None, norm_type=2.0, scale_grad_by_freq=False"


@native_or_runtime
def _dense(call: Call) -> str:
    require(call["in_features"].constant != 0 and call["out_features"].constant != 0 and casts_as_pytorch(call))
    return invoke(
        "nn.Dense",
        as_written(call, "in_features", whole(call, "in_features"), "in_channels"),
        as_written(call, "out_features", whole(call, "out_features"), "out_channels"),
        optional(call, "bias", flag, "has_bias"),
        dtype_argument(call),
    )


@native_or_runtime
def _linear(call: Call) -> str:
    require(not differentiates_twice(call))
    return "ops.dense({input}, {weight}, {bias?})"


@native_or_runtime
def _table(call: Call) -> str:
    require_defaults(
        call, padding_idx=None, max_norm=None, scale_grad_by_freq=False, _weight=None, _freeze=False, dtype=None
    )
    call.consume("norm_type", "sparse")
    return invoke(
        "nn.Embedding",
        as_written(call, "num_embeddings", whole(call, "num_embeddings"), "vocab_size"),
        as_written(call, "embedding_dim", whole(call, "embedding_dim"), "embedding_size"),
        "embedding_table=initializer.Normal(1.0)",
    )


@native_or_runtime
def _lookup(call: Call) -> str:
    require_defaults(call, padding_idx=None, max_norm=None, scale_grad_by_freq=False)
    call.consume("norm_type", "sparse")
    return "ops.gather({weight}, {input}, 0)"


@native_or_runtime
def _one_hot(call: Call) -> str:
    require(call["num_classes"].constant != -1)
    return f"ops.one_hot({{tensor}}, {whole(call, 'num_classes')})"


RULES = [
    layer_rule(
        "Linear",
        f"in_features, out_features, bias=True, {FACTORY}",
        _dense,
        "Dense",
        aliases=(NN + "NonDynamicallyQuantizableLinear",),
        trap="`nn.Dense`'s third argument is the weight's initializer, not `bias`.",
        samples=(
            "same(nn.Linear(3, 4))(x(2, 3))",
            "same(nn.Linear(3, 4, False))(x(2, 5, 3))",
            "same(nn.Linear(in_features=3, out_features=1, bias=0))(x(3))",
            "same(nn.Linear(np.prod([2, 3]), 4, dtype=torch.float64))(x(2, 6).double())",
            "same(nn.Linear(*(3, 4), **{'bias': None}))(x(2, 5, 3))",
        ),
    ),
    function_rule(
        "linear",
        "input, weight, bias=None",
        _linear,
        trap="The second derivative of `ops.dense` is wrong for an input with more than two axes.",
        samples=(
            "F.linear(x(2, 3), x(4, 3))",
            "F.linear(x(2, 5, 3), x(4, 3), x(4))",
            "F.linear(x(3), weight=x(4, 3), bias=None)",
            "F.linear(*[x(2, 5, 3), x(4, 3), x(5, 4)])",
            "F.linear(*[x(2, 5, 3), x(3)])",
        ),
    ),
    layer_rule(
        "Bilinear",
        f"in1_features, in2_features, out_features, bias=True, {FACTORY}",
        samples=("same(nn.Bilinear(3, 4, 5))(x(2, 3), x(2, 4))", "same(nn.Bilinear(3, 4, 1, bias=False))(x(3), x(4))"),
    ),
    function_rule(
        "bilinear",
        "input1, input2, weight, bias=None",
        aliases=("torch.bilinear",),
        samples=("F.bilinear(x(2, 6, 3), x(2, 6, 4), x(5, 3, 4), bias=x(5))",),
    ),
    layer_rule(
        "Embedding",
        f"num_embeddings, embedding_dim, padding_idx=None, {_LOOKUP}, sparse=False, _weight=None, _freeze=False, "
        f"{FACTORY}",
        _table,
        "Embedding",
        trap="MindSpore's table is initialized with a standard deviation of 0.01, not 1, and its `padding_idx` row is "
        "trained.",
        samples=(
            "same(nn.Embedding(5, 3))(ints(5, 2, 4))",
            "same(nn.Embedding(num_embeddings=5, embedding_dim=3))(torch.tensor(2))",
            "same(nn.Embedding(3, 4, 0))(ints(3, 2, 9))",
            "same(nn.Embedding(3, 4, padding_idx=-1, scale_grad_by_freq=True))(ints(3, 2, 9))",
            "table = same(nn.Embedding(9, 4, max_norm=0.5))\ntable(ints(4, 6)), table.weight.detach()",
            "nn.Embedding(4, 3, padding_idx=2)(torch.tensor([2])).detach()",
            "abs(nn.Embedding(200, 50)(torch.arange(200)).std().item() - 1) < 0.1",
        ),
    ),
    Rule(
        NN + "Embedding.from_pretrained",
        f"embeddings, freeze=True, padding_idx=None, {_LOOKUP}, sparse=False",
        "ms_support.Embedding.from_pretrained(...)",
        returns=layer(NN + "Embedding"),
        samples=(
            "table = nn.Embedding.from_pretrained(x(5, 3).detach())\ntable(ints(5, 4)), table.weight.requires_grad",
            "same(nn.Embedding.from_pretrained(x(3, 3).detach(), False, padding_idx=1))(ints(3, 9))",
        ),
    ),
    function_rule(
        "embedding",
        f"input, weight, padding_idx=None, {_LOOKUP}, sparse=False",
        _lookup,
        samples=(
            "table = x(5, 3)\nF.embedding(ints(5, 2, 4), table)",
            "F.embedding(ints(3, 9), x(3, 2), padding_idx=1)",
        ),
    ),
    layer_rule(
        "EmbeddingBag",
        f"num_embeddings, embedding_dim, {_LOOKUP}, mode='mean', sparse=False, _weight=None, "
        f"include_last_offset=False, padding_idx=None, {FACTORY}",
        samples=(
            "same(nn.EmbeddingBag(5, 3))(ints(5, 2, 4))",
            "same(nn.EmbeddingBag(3, 2, padding_idx=0))(ints(3, 9), torch.tensor([0, 4, 4, 7]))",
            "same(nn.EmbeddingBag(5, 3, mode='max'))(ints(5, 9), offsets=torch.tensor([0, 4, 4]))",
        ),
    ),
    Rule(
        NN + "EmbeddingBag.from_pretrained",
        f"embeddings, freeze=True, *, {_LOOKUP}, mode='mean', sparse=False, include_last_offset=False, "
        "padding_idx=None",
        "ms_support.EmbeddingBag.from_pretrained(...)",
        returns=layer(NN + "EmbeddingBag"),
        samples=("nn.EmbeddingBag.from_pretrained(x(5, 3).detach(), mode='sum')(ints(5, 2, 4))",),
    ),
    function_rule(
        "embedding_bag",
        f"input, weight, offsets=None, {_LOOKUP}, mode='mean', sparse=False, per_sample_weights=None, "
        "include_last_offset=False, padding_idx=None",
        RUNTIME,
        samples=(
            "F.embedding_bag(ints(5, 2, 4), x(5, 3))",
            "F.embedding_bag(x(5, 3), ints(5, 2, 4))",
            "F.embedding_bag(ints(5, 6), x(5, 3), torch.tensor([0, 2, 6]), mode='sum', per_sample_weights=x(6), "
            "include_last_offset=True)",
        ),
    ),
    function_rule(
        "one_hot",
        "tensor, num_classes=-1",
        _one_hot,
        returns=INDICES,
        samples=("F.one_hot(ints(4, 2, 3))", "F.one_hot(ints(4, 5), 6)", "F.one_hot(torch.tensor(2), num_classes=4)"),
    ),
    Rule(
        NN + "Identity",
        "*args, **kwargs",
        "nn.Identity(...)",
        samples=("nn.Identity()(x(2))", "nn.Identity(3, a=1)(x(2))"),
    ),
    Rule(
        NN + "Flatten",
        "start_dim=1, end_dim=-1",
        "nn.Flatten(...)",
        samples=(
            "nn.Flatten()(x(2, 3, 4))",
            "nn.Flatten(0)(x(2, 3))",
            "nn.Flatten(start_dim=-3, end_dim=2)(x(2, 3, 4, 5))",
        ),
    ),
    Rule(
        NN + "Unflatten",
        "dim, unflattened_size",
        "nn.Unflatten({dim}, {unflattened_size})",
        samples=("nn.Unflatten(1, (2, 3))(x(2, 6, 2))", "nn.Unflatten(dim=-1, unflattened_size=[-1, 3])(x(2, 6))"),
    ),
]
