"""Normalisation layers and functions."""

from __future__ import annotations

from ...analysis import facts
from ...analysis.values import Kind
from ..model import Call, Rule
from .forms import (
    FACTORY,
    NN,
    RANKS,
    as_written,
    dtype_argument,
    function_rule,
    fused_unless_needed,
    invoke,
    is_always_called,
    layer_rule,
    members,
    native_or_runtime,
    optional,
    real,
    require,
    require_defaults,
    spatial,
    whole,
)

BATCH_NORM = f"num_features, eps=1e-5, momentum=0.1, affine=True, track_running_stats=True, {FACTORY}, *, bias=True"
INSTANCE_NORM = BATCH_NORM.replace("affine=True, track_running_stats=True", "affine=False, track_running_stats=False")


def _momentum(call: Call) -> str:
    momentum = call["momentum"]
    if not momentum.given:
        return "momentum=0.9"  # MindSpore has announced another default
    require(not momentum.may_be(Kind.NONE))
    require(momentum.may_be(Kind.FLOAT) or momentum.constant in (0, 1))  # MindSpore refuses None, and any other range
    if momentum.is_constant:  # a small number would look like a momentum that was not converted
        share = momentum.constant
        return f"momentum={round(1.0 - share, 12)}" if share <= 0.5 else f"momentum=1 - {share}"
    return "momentum=1 - {momentum}"


@native_or_runtime
def _batch_norm(call: Call) -> str:
    """The native layer always has parameters and statistics, and does not count batches."""
    require_defaults(call, affine=True, track_running_stats=True, bias=True)
    require(not facts.touches(call.program, "num_batches_tracked", "track_running_stats", "update_bn"))
    require(
        "momentum" not in call.program.attributes_written and not call.program.uses("torch.optim.swa_utils.update_bn")
    )
    require(is_always_called(call))
    require(0 < call["eps"].constant <= 1 if call["eps"].is_constant else call["eps"].may_be(Kind.FLOAT))
    features = as_written(call, "num_features", whole(call, "num_features"))
    options = optional(call, "eps", real), _momentum(call), dtype_argument(call)
    return invoke(f"nn.{call.rule.name}", features, *options) + ".set_train()"


def _layer_norm(call: Call) -> str:
    """The native layer normalises over several axes only if it is told the input's rank."""
    require_defaults(call, elementwise_affine=True, bias=True)
    shape = call["normalized_shape"]
    length = whole(call, "normalized_shape") if shape.members is None else members(call, "normalized_shape", 1)[0]
    return invoke("nn.LayerNorm", f"({length},)", f"epsilon={real(call, 'eps')}", dtype_argument(call))


def _group_norm(call: Call) -> str:
    require_defaults(call, affine=True, bias=True)
    counts = (as_written(call, name, whole(call, name)) for name in ("num_groups", "num_channels"))
    return invoke("nn.GroupNorm", *counts, optional(call, "eps", real), dtype_argument(call))


def _group_function(call: Call) -> str:
    tensors = "weight={weight?}, bias={bias?}"
    return invoke("ops.group_norm", "{input}", whole(call, "num_groups"), tensors, optional(call, "eps", real))


def _in_both_modes(layer: str, input: str) -> str:
    return f"norm = same({layer})\nnorm({input} * 2 + 1), norm({input}), norm.eval()({input})"


def _rules(rank: int) -> list[Rule]:
    batch = f"x(3, 4, {spatial(rank, 2, 3, 5)})"
    norm, instance = f"nn.BatchNorm{rank}d", f"nn.InstanceNorm{rank}d"
    return [
        layer_rule(
            f"BatchNorm{rank}d",
            BATCH_NORM,
            _batch_norm,
            f"BatchNorm{rank}d",
            trap="MindSpore's `momentum` is 1 minus PyTorch's, and a new layer is in evaluation mode.",
            samples=(
                _in_both_modes(f"{norm}(4)", batch),
                _in_both_modes(f"{norm}(4, 1e-2, 0.3)", "x(5, 4)" if rank == 1 else batch),
                _in_both_modes(f"{norm}(num_features=4, momentum=opaque(0.8), affine=True)", batch),
                _in_both_modes(f"{norm}(4, affine=False)", "x(5, 4)" if rank == 1 else batch),
                _in_both_modes(f"{norm}(4, momentum=None)", batch),
                _in_both_modes(f"{norm}(4, momentum=2)", batch),
                _in_both_modes(f"{norm}(4, track_running_stats=False)", batch),
                _in_both_modes(f"{norm}(4, 4)", batch),
                *[_in_both_modes(f"{norm}(4, opaque(4), opaque(None))", batch)] * (rank == 1),
            ),
        ),
        layer_rule(
            f"InstanceNorm{rank}d",
            INSTANCE_NORM,
            fused_unless_needed(),
            f"InstanceNorm{rank}d",
            trap="MindSpore's layer does not run on a CPU, and has parameters by default.",
            samples=(
                f"{instance}(4)({batch})",
                f"same({instance}(4, 1e-3, affine=True))(x(4, {spatial(rank, 2, 3, 5)}))",
                _in_both_modes(f"{instance}(4, momentum=0.3, affine=True, track_running_stats=True)", batch),
            ),
        ),
    ]


_SHARED = BATCH_NORM.replace(FACTORY, f"process_group=None, {FACTORY}")
_STATISTICS = "mean, var = torch.full((3,), 0.2), torch.full((3,), 2.0)\n"

RULES = [
    *(rule for rank in RANKS for rule in _rules(rank)),
    layer_rule(
        "SyncBatchNorm",
        _SHARED,
        samples=(_in_both_modes("nn.SyncBatchNorm(4)", "x(3, 4, 5)"),),
        trap="MindSpore's layer runs only on Ascend, and only with several processes.",
    ),
    Rule(
        NN + "SyncBatchNorm.convert_sync_batchnorm",
        "module, process_group=None",
        "ms_support.share_statistics({module}, {process_group?})",
        returns=lambda call: call["module"].value,
        samples=(
            "same(nn.SyncBatchNorm.convert_sync_batchnorm(nn.BatchNorm1d(4)))(x(3, 4))",
            "net = same(nn.Sequential(nn.BatchNorm3d(2, 0.1, 0.3), nn.BatchNorm3d(2, affine=False).eval()))\n"
            "weight = net[0].weight\nnet(x(3, 2, 2, 1, 2))\nnet = nn.SyncBatchNorm.convert_sync_batchnorm(net, None)\n"
            "net(x(3, 2, 2, 1, 2)), dict(net.state_dict()), net[0].weight is weight, [type(m).__name__ for m in net]",
        ),
    ),
    function_rule(
        "batch_norm",
        "input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5",
        samples=(
            _STATISTICS + "F.batch_norm(x(4, 3, 2), mean, var)",
            _STATISTICS + "F.batch_norm(x(4, 3, 2, 2), mean, var, x(3), x(3), True, 0.3, 1e-2), mean, var",
            "F.batch_norm(x(4, 3), None, None, bias=x(3), training=True)",
        ),
    ),
    *(
        Rule(
            f"torch.{name}",
            f"input, weight, bias, running_mean, running_var, {mode}, momentum, eps, cudnn_enabled",
            f"ms_support.{name}({{input}}, {{running_mean}}, {{running_var}}, {{weight}}, {{bias}}, {{{mode}}}, "
            "{momentum}, {eps})",
            ignores=("cudnn_enabled",),
            samples=(_STATISTICS + f"torch.{name}(x(4, 3, 5), x(3), None, mean, var, True, 0.3, 1e-3, False), mean",),
        )
        for name, mode in (("batch_norm", "training"), ("instance_norm", "use_input_stats"))
    ),
    Rule(NN + "CrossMapLRN2d", remedy="Use `nn.LocalResponseNorm`, which is the same for an odd size."),
    function_rule(
        "instance_norm",
        "input, running_mean=None, running_var=None, weight=None, bias=None, use_input_stats=True, "
        "momentum=0.1, eps=1e-5",
        fused_unless_needed(),
        samples=(
            "F.instance_norm(x(2, 3, 4, 4), eps=1e-2)",
            _STATISTICS + "F.instance_norm(x(2, 3, 5), mean, var, x(3), x(3)), mean, var",
        ),
    ),
    layer_rule(
        "LayerNorm",
        f"normalized_shape, eps=1e-5, elementwise_affine=True, bias=True, {FACTORY}",
        fused_unless_needed(_layer_norm),
        "LayerNorm",
        trap="MindSpore's `epsilon` is 1e-7 by default, not 1e-5, and the shape must be a tuple.",
        samples=(
            "same(nn.LayerNorm(5))(x(2, 3, 5) * 1e-3)",
            "same(nn.LayerNorm([5], 1e-2))(x(5))",
            "same(nn.LayerNorm(normalized_shape=(3, 5), eps=1e-3))(x(2, 3, 5))",
            "nn.LayerNorm(5, elementwise_affine=False)(x(2, 5).double())",
            "same(nn.LayerNorm(5, bias=False))(x(2, 5))",
        ),
    ),
    function_rule(
        "layer_norm",
        "input, normalized_shape, weight=None, bias=None, eps=1e-5",
        fused_unless_needed(),
        aliases=("torch.layer_norm",),
        samples=(
            "F.layer_norm(x(2, 3, 5), (5,))",
            "F.layer_norm(x(2, 3, 5), [3, 5], x(3, 5), x(3, 5), 1e-2)",
            "a = x(3, 5)\nF.layer_norm(a, a.shape, weight=x(3, 5))",
        ),
    ),
    layer_rule(
        "GroupNorm",
        f"num_groups, num_channels, eps=1e-5, affine=True, {FACTORY}, *, bias=True",
        fused_unless_needed(_group_norm),
        "GroupNorm",
        samples=(
            "same(nn.GroupNorm(2, 4))(x(2, 4, 3, 3))",
            "same(nn.GroupNorm(num_groups=1, num_channels=4, eps=1))(x(2, 4))",
            "nn.GroupNorm(4, 4, 1e-3, False)(x(2, 4, 5))",
        ),
    ),
    function_rule(
        "group_norm",
        "input, num_groups, weight=None, bias=None, eps=1e-5",
        fused_unless_needed(_group_function),
        aliases=("torch.group_norm",),
        samples=("F.group_norm(x(2, 4, 3), 2)", "F.group_norm(x(2, 4, 3, 2), 1, x(4), x(4), eps=1e-2)"),
    ),
    layer_rule(
        "RMSNorm",
        f"normalized_shape, eps=None, elementwise_affine=True, {FACTORY}",
        samples=(
            "same(nn.RMSNorm(5))(x(2, 5) * 1e-3)",
            "nn.RMSNorm([3, 5], 1e-2, elementwise_affine=False)(x(2, 3, 5))",
        ),
    ),
    function_rule(
        "rms_norm",
        "input, normalized_shape, weight=None, eps=None",
        aliases=("torch.rms_norm",),
        samples=("F.rms_norm(x(2, 5), (5,), x(5), eps=1e-3)",),
    ),
    layer_rule(
        "LocalResponseNorm",
        "size, alpha=1e-4, beta=0.75, k=1.0",
        samples=("nn.LocalResponseNorm(3)(x(2, 5, 3, 2) * 30)", "nn.LocalResponseNorm(2, 0.5, k=2)(x(2, 5, 3))"),
    ),
    function_rule(
        "local_response_norm",
        "input, size, alpha=1e-4, beta=0.75, k=1.0",
        samples=("F.local_response_norm(x(2, 5, 3, 2), 4, alpha=0.5, beta=0.5)",),
    ),
]
