"""Convolution, pooling, normalization and other layers."""

from __future__ import annotations

from ..analysis import facts, layer_facts
from ..analysis.facts import Fact
from .model import EVERY_DEVICE, Quirk, Use

_MAX_POOLS = ("*MaxPool?d", "*max_pool?d", "torchvision.models.*")
_BATCH_NORMS = ("torch.nn.BatchNorm?d", "torchvision.models.*", "torchvision.ops.*", "torch.hub.*")
_CONV1D = ("torch.nn.Conv1d", "torch.nn.ConvTranspose1d")
_ADD_AN_AXIS = "Add the batch axis with `unsqueeze`, and remove it from the result."


def _looks_for_holes(use: Use) -> Fact:
    is_shown = facts.touches(use.program, "isnan", "isinf", "isfinite", "nan_to_num", "nanmean", "nan")
    mode = use.arguments["mode"].constant if "mode" in use.arguments else ""
    return Fact.of(is_shown and mode != "nearest", True)


UNBATCHED_LAYERS = Quirk(
    "layers-need-a-batch",
    "Convolutions and 1-D adaptive pooling layers raise an error for one sample without a batch axis.",
    "nn.Conv2d(1, 2, 1)(ops.ones((1, 3, 3))).shape == (2, 3, 3)",
    ("torch.nn.Conv?d", "torch.nn.ConvTranspose?d", "torch.nn.Adaptive???Pool1d"),
    ("nn.Conv1d", "nn.Conv2d", "nn.Conv3d", "nn.Conv1dTranspose", "nn.Conv2dTranspose", "nn.Conv3dTranspose"),
    is_silent=False,
    devices=EVERY_DEVICE,
    mend="mend_unbatched_layers",
    remedy=_ADD_AN_AXIS,
)
PICKLED_LAYERS = Quirk(
    "layers-cannot-be-pickled",
    "`pickle` raises an error for nearly every layer, because of the primitives that it holds.",
    "import pickle\npickle.loads(pickle.dumps(nn.Dense(2, 3)))(ops.ones((1, 2))).shape == (1, 3)",
    ("Tensor.__reduce_ex__",),
    is_silent=False,
    devices=EVERY_DEVICE,
    excluded_by="No module is given to `pickle`.",
    mend="mend_pickled_layers",
    remedy="Save the parameters with `ms.save_checkpoint`.",
)
UNBATCHED_POOLING = Quirk(
    "pooling-needs-a-batch",
    "The 2-D pooling functions raise an error for one sample without a batch axis.",
    "ops.avg_pool2d(ops.ones((1, 2, 4)), 2, 2).shape == ops.MaxPool(2, 2)(ops.ones((1, 2, 4))).shape == (1, 1, 2)",
    ("*.max_pool2d", "*.avg_pool?d", "*.local_response_norm", "*.lp_pool?d"),
    ("ops.avg_pool2d", "ops.MaxPool"),
    is_silent=False,
    devices=EVERY_DEVICE,
    mend="mend_unbatched_pooling",
    remedy=_ADD_AN_AXIS,
)
UNBATCHED_SEQUENCES = Quirk(
    "recurrent-layers-need-a-batch",
    "LSTM, GRU and RNN raise an error for one sequence without a batch axis.",
    "nn.GRU(2, 3)(ops.ones((4, 2)))[0].shape == (4, 3)",
    ("torch.nn.LSTM", "torch.nn.GRU", "torch.nn.RNN"),
    ("nn.LSTM", "nn.GRU", "nn.RNN"),
    is_silent=False,
    devices=EVERY_DEVICE,
    mend="mend_unbatched_sequences",
    remedy=_ADD_AN_AXIS,
)
EMPTY_BATCHES = Quirk(
    "layers-refuse-empty-batches",
    "Most pooling layers, padding, LayerNorm and PReLU raise an error for an empty batch.",
    "nn.MaxPool2d(2, 2)(ops.ones((0, 1, 4, 4))).shape == (0, 1, 2, 2)",
    ("*[pP]ool?d", "*Pad?d", "*.pad", "*.LayerNorm", "*.layer_norm", "*.PReLU", "*.prelu", "torch.nn.Transformer*"),
    ("nn.MaxPool2d", "nn.AdaptiveAvgPool2d", "ops.pad", "nn.LayerNorm", "nn.PReLU"),
    is_silent=False,
    mend="mend_empty_batches",
    remedy="Skip the layer where `x.size == 0`.",
)
MAX_POOLING = Quirk(
    "max-pooling-drops-nan",
    "Max pooling drops NaN, returns the lowest finite number for a window of -inf, and returns 0 for a window of "
    "negative integers.",
    "bool(nn.MaxPool1d(2, 2)(t([[[np.nan, 1.0]]])).isnan().all())",
    _MAX_POOLS,
    ("nn.MaxPool1d", "nn.MaxPool2d", "nn.MaxPool3d", "nn.AdaptiveMaxPool2d", "ops.MaxPool"),
    mend="mend_max_pooling",
    remedy="Check the inputs for NaN, and not only the loss.",
)
POOLING_DIVISOR = Quirk(
    "average-pooling-divisor",
    "With `divisor_override` and padding that is not counted, the gradient of average pooling is wrong.",
    "pool = lambda x: ops.avg_pool2d(x, 3, 1, 1, False, False, 2).sum()\n"
    "ms.grad(pool)(ops.ones((1, 1, 1, 1))).item() == 0.5",
    ("*.avg_pool[23]d", "torch.nn.AvgPool[23]d"),
    ("ops.avg_pool2d", "nn.AvgPool2d"),
    form="a matrix for each axis",
    remedy="Pool without it, and multiply by the window size divided by the divisor.",
)
BATCH_NORM = Quirk(
    "batch-norm-of-float16",
    "In float16, BatchNorm's gradient is 0 once the variance exceeds 65504. An empty batch changes its statistics.",
    "norm = nn.BatchNorm2d(1).set_train()\nnorm(ops.ones((0, 1, 2, 2)))\nnorm.moving_variance.item() == 1",
    (*_BATCH_NORMS, "*.SyncBatchNorm", "*._BatchNorm"),
    ("nn.BatchNorm1d", "nn.BatchNorm2d", "nn.BatchNorm3d"),
    mend="mend_batch_norm",
    remedy="Keep norm layers and their inputs in float32, and skip empty batches.",
)
BATCH_COUNTER = Quirk(
    "batch-norm-does-not-count",
    "BatchNorm has no `num_batches_tracked`, so buffers and checkpoints would show the count that was loaded.",
    "norm = nn.BatchNorm1d(1).set_train()\nnorm(t([[0.0], [1.0]]))\nint(getattr(norm, 'num_batches_tracked', 0)) == 1",
    _BATCH_NORMS,
    ("nn.BatchNorm1d", "nn.BatchNorm2d", "nn.BatchNorm3d"),
    devices=EVERY_DEVICE,
    mend="mend_batch_counter",
    remedy="Count the steps yourself, or use `ms_support.BatchNorm2d`.",
)
CONV1D_WEIGHT = Quirk(
    "conv1d-weight-has-four-axes",
    "The weight of a 1-D convolution has four axes, which code that looks at parameters would see.",
    "nn.Conv1d(1, 1, 3).weight.ndim == 3",
    _CONV1D,
    ("nn.Conv1d", "nn.Conv1dTranspose"),
    devices=EVERY_DEVICE,
    condition=lambda use: layer_facts.sees_parameter_shapes(use.program),
    excluded_by="the program only fills, counts, freezes and optimizes its parameters",
    form="a subclass whose weight has three axes",
    remedy="Read the weight as `weight.squeeze(2)`.",
)
CONV1D_CHECKPOINT = Quirk(
    "conv1d-checkpoint-has-four-axes",
    "`load_param_into_net` cannot load the four-axis weight of a native 1-D convolution into a weight with three axes.",
    "net = nn.Cell()\nnet.w = ms.Parameter(ops.zeros((1, 1, 2)), 'w')\n"
    "ms.load_param_into_net(net, {'w': ms.Parameter(ops.ones((1, 1, 1, 2)))}) == ([], [])",
    _CONV1D,
    is_silent=False,
    devices=EVERY_DEVICE,
    condition=CONV1D_WEIGHT.condition,
    excluded_by=CONV1D_WEIGHT.excluded_by,
    mend="mend_conv1d_checkpoints",
    remedy="Convert the weights with `--model`.",
)
OUTPUT_PADDING = Quirk(
    "output-padding-is-zeros",
    "`Conv2dTranspose` fills its `output_padding` with zeros, where PyTorch computes those values.",
    "layer = nn.Conv2dTranspose(1, 1, 3, 2, 'pad', 1, 1, weight_init='ones')\n"
    "layer(ops.ones((1, 1, 2, 2))).min().item() > 0",
    ("torch.nn.ConvTranspose2d", "*.conv_transpose2d"),
    ("nn.Conv2dTranspose",),
    devices=EVERY_DEVICE,
    form="less padding after each axis",
    remedy="Write `padding=(p, p - extra, p, p - extra)` in its place.",
)
DENSE_BIAS = Quirk(
    "dense-bias-does-not-broadcast",
    "In `ops.dense`, if a one-element bias is used for several outputs, its gradient has the wrong shape.",
    "ms.grad(lambda bias: ops.dense(ops.ones((1, 1)), ops.ones((2, 1)), bias).sum())(t([0.0])).tolist() == [2]",
    ("torch.nn.functional.linear",),
    ("ops.dense",),
    devices=EVERY_DEVICE,
    mend="mend_dense_bias",
    remedy="Add the bias afterwards.",
)
PADDING_ROW = Quirk(
    "embedding-padding-row-trains",
    "The row of an Embedding at `padding_idx` gets a gradient.",
    "table = nn.Embedding(2, 1, padding_idx=0)\n"
    "ms.grad(lambda ids: table(ids).sum(), None, table.trainable_params())(t([0]))[0].sum().item() == 0",
    ("torch.nn.Embedding",),
    ("nn.Embedding",),
    devices=EVERY_DEVICE,
    form="`stop_gradient` for that row",
    remedy="Write `ops.where((ids == padding)[..., None], ops.stop_gradient(rows), rows)`.",
)
NEGATIVE_TOKEN = Quirk(
    "embedding-takes-negative-indices",
    "A negative index in an Embedding counts from the end, where PyTorch raises an IndexError.",
    "table = nn.Embedding(2, 1)\ntable(t([-1])).item() != table(t([1])).item()",
    ("torch.nn.Embedding", "*.embedding"),
    ("nn.Embedding",),
    condition=lambda use: Fact.of(layer_facts.catches_index_errors(use.program).is_shown, True),
    excluded_by="the program catches no IndexError, so the original would have stopped",
    remedy="Check the indices before the lookup.",
)
NEGATIVE_PADDING = Quirk(
    "negative-padding-crops-once",
    "With a negative amount, constant padding is right only the first time that it runs.",
    "crop = lambda: ops.pad(t([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]), (-1, 1)).tolist()\ncrop() == crop() == crop()",
    ("*.pad", "torch.nn.ConstantPad?d", "torch.nn.ZeroPad2d"),
    ("ops.pad",),
    form="a slice, then padding, unless the amounts are literals",
    remedy="Crop with a slice.",
)
RESIZING_HOLES = Quirk(
    "resizing-spreads-nan-otherwise",
    "Around NaN or infinity, bilinear resizing produces NaN at different pixels than in PyTorch.",
    "bool(ops.interpolate(t([[[[1.0, np.nan]]]]), (1, 4), mode='bilinear').isnan().all())",
    ("*.interpolate", "*.upsample*", "torch.nn.Upsampl*"),
    ("ops.interpolate", "nn.Upsample"),
    condition=_looks_for_holes,
    excluded_by="the mode is nearest, or the program never looks for NaN or infinity",
    remedy="Fill the holes before resizing, and resize their mask separately.",
)
NEW_LAYER_MODE = Quirk(
    "new-layers-are-not-training",
    "A new layer that computes the same in both modes has `training` False until `set_train()`; PyTorch's has True.",
    "nn.Dense(1, 1).training",
    ("Module.modules", "Module.named_modules", "Module.children", "Module.named_children", "torch.nn.[A-Z]*"),
    devices=EVERY_DEVICE,
    condition=lambda use: Fact.of(use.program.reads_mode_outside, True),
    excluded_by="each class reads only its own `training`",
    mend="mend_new_layers",
    remedy="Call `set_train()` on the network once it is built.",
)
RESIZING = Quirk(
    "resizing-gives-other-values",
    "Bicubic resizing, and resizing by a fractional scale, give different values than in PyTorch.",
    "pixels = ops.interpolate(t([[[[0.0, 1.0]]]]), (1, 4), mode='bicubic')\nabs(pixels.min().item() + 0.1055) < 1e-3",
    RESIZING_HOLES.apis,
    ("ops.interpolate", "nn.Upsample"),
    form="PyTorch's weights for each axis",
    remedy="Use `ms_support.interpolate`.",
)
CHANNEL_DROPOUT = Quirk(
    "channel-dropout-ignores-the-seed",
    "Dropout of whole channels ignores the seed, so a run is not reproducible.",
    "def draw():\n    ms.set_seed(1)\n    return ops.dropout2d(ops.ones((1, 64, 1, 1))).tolist()\ndraw() == draw()",
    ("*.[dD]ropout[123]d",),
    ("nn.Dropout1d", "nn.Dropout2d", "nn.Dropout3d", "ops.dropout2d"),
    form="a mask from plain dropout",
    remedy="Multiply by `ops.dropout` of ones, one for each channel.",
)
SHORT_VECTORS = Quirk(
    "short-vectors-are-not-normalized",
    "`L2Normalize` and `cosine_similarity` clamp the vector lengths differently, so they are wrong for short vectors.",
    "abs(ops.cosine_similarity(t([[1e-5]]), t([[1e-5]])).item() - 1) < 1e-3",
    ("*.functional.normalize", "*.cosine_similarity", "torch.nn.CosineSimilarity"),
    ("ops.L2Normalize", "ops.cosine_similarity"),
    devices=EVERY_DEVICE,
    form="a division by each length",
    remedy="Divide each vector by `norm(...).clamp(min=eps)`.",
)
