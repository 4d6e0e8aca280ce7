"""Kernels that the CPU lacks."""

from __future__ import annotations

from .model import Quirk, always

_MINT = (
    "stack arange linspace full zeros_like ones_like full_like rand randn randint randperm rand_like randn_like "
    "multinomial argmax argsort std var norm mm unique index_select topk sort cumsum tril repeat_interleave outer "
    "logsumexp diag"
)
_MINT_FUNCTIONAL = (
    "leaky_relu gelu elu log_softmax dropout embedding one_hot layer_norm normalize conv1d conv2d conv_transpose2d "
    "max_pool2d avg_pool2d adaptive_avg_pool2d unfold cross_entropy mse_loss l1_loss kl_div"
)

EINSUM = Quirk(
    "einsum-has-no-kernel",
    "`einsum` raises an error on CPU.",
    "bool(ops.einsum('ab,b->a', t([[1.0, 2.0]]), t([1.0, 1.0])) == 3)",
    ("torch.einsum",),
    ("ops.einsum", "ops.Einsum", "mint.einsum"),
    is_silent=False,
    fails=always,
    form="products and transposes",
    remedy="Write it with `matmul`, `permute` and `sum`.",
)
REPEAT = Quirk(
    "repeat-has-no-kernel",
    "`Tensor.repeat` raises an error on CPU.",
    "t([[1.0]]).repeat(1, 2).shape == (1, 2)",
    ("Tensor.repeat",),
    ("Tensor.repeat",),
    is_silent=False,
    fails=always,
    form="`tile`",
    remedy="Write `x.tile((1, 1, 2))` for PyTorch's `repeat`, and `repeat_interleave` for NumPy's.",
)
SPLIT = Quirk(
    "split-gradient-ignores-strides",
    "The gradient through `mint.split` is scrambled where a piece is transposed afterwards.",
    "ms.grad(lambda x: (mint.split(x * 1, 2, 1)[0].permute(1, 0) * t([[1.0, 2.0], [3.0, 4.0]])).sum())"
    "(ops.ones((2, 4)))[0, 1].item() == 3",
    ("*.split", "*.split_with_sizes"),
    ("mint.split",),
    form="`Tensor.split` or `ops.split`",
    remedy="Write `x.split(size, axis)`.",
)
CLONE = Quirk(
    "clone-has-no-kernel",
    "`clone` raises an error on CPU.",
    "bool(t([1.0]).clone() == 1)",
    ("Tensor.clone",),
    ("Tensor.clone", "mint.clone"),
    is_silent=False,
    fails=always,
    form="`copy`",
    remedy="Write `x.copy()`.",
)
ROLL = Quirk(
    "roll-has-no-kernel",
    "`roll` raises an error on CPU.",
    "ops.roll(t([1.0, 2.0]), 1, 0).tolist() == [2, 1]",
    ("*.roll",),
    ("Tensor.roll", "ops.roll", "ops.Roll", "mint.roll"),
    is_silent=False,
    fails=always,
    form="`mindspore.numpy.roll`",
    remedy="Write `mindspore.numpy.roll`.",
)
VARIANCE = Quirk(
    "var-with-dim-has-no-kernel",
    "With PyTorch's keyword argument `dim`, `Tensor.var` raises an error on CPU.",
    "bool(t([[0.0, 2.0]]).var(dim=1) == 2)",
    ("Tensor.var",),
    ("Tensor.var",),
    is_silent=False,
    fails=lambda call, is_statement: any(keyword.arg == "dim" for keyword in call.keywords),
    form="the keyword arguments `axis` and `ddof`",
    remedy="Write `x.var(axis=1, ddof=1)`; without `ddof` it divides by n.",
)
NORMS = Quirk(
    "norms-have-no-kernel",
    "Instance normalization and the function `layer_norm` raise an error on CPU.",
    "bool(nn.InstanceNorm1d(1)(t([[[1.0, 1.0]]])).sum() == 0)",
    ("torch.nn.InstanceNorm*", "*.instance_norm", "*.layer_norm"),
    ("nn.InstanceNorm1d", "nn.InstanceNorm2d", "nn.InstanceNorm3d", "ops.layer_norm"),
    is_silent=False,
    fails=always,
    form="group normalization with one channel in each group, and `ops.LayerNorm`",
    remedy="Use `nn.GroupNorm(channels, channels)` and `nn.LayerNorm`.",
)
MINT = Quirk(
    "mint-has-no-kernel",
    "Much of `mint` has kernels only for Ascend, and raises an error on CPU.",
    "mint.stack([t([1.0]), t([2.0])]).tolist() == [[1], [2]]",
    ("torch.stack", "torch.arange"),
    (*(f"mint.{name}" for name in _MINT.split()), *(f"mint.nn.functional.{name}" for name in _MINT_FUNCTIONAL.split())),
    is_silent=False,
    fails=always,
    form="the equivalent in `ops` or `nn`",
    remedy="Use the equivalent in `ops` or `nn`; `torch2ms explain` gives it for PyTorch's name.",
)
