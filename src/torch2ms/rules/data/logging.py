"""TensorBoard."""

from ...analysis.values import NONE, instance_of
from ..model import NO_EFFECT, RUNTIME, Rule

WRITER = "torch.utils.tensorboard.SummaryWriter"
_IMPORTS = "import tempfile\nfrom torch.utils.tensorboard import SummaryWriter\n"
_KINDS = (
    "custom_scalars", "custom_scalars_marginchart", "custom_scalars_multilinechart", "histogram_raw",
    "image_with_boxes", "mesh", "onnx_graph", "pr_curve_raw", "tensor",
)  # fmt: skip

#: What a port's writer does not log.
UNLOGGED = [
    Rule(
        f"{WRITER}.add_{kind}",
        "self, *args, **kwargs",
        NO_EFFECT,
        returns=NONE,
        ignores=("self", "args", "kwargs"),
        samples=(
            f"{_IMPORTS}with tempfile.TemporaryDirectory() as folder:\n    writer = SummaryWriter(folder)\n"
            f"    if opaque(False):\n        writer.add_{kind}('tag')\n    writer.close()\nx(2)",
        ),
    )
    for kind in _KINDS
]

RULES = [
    Rule(
        WRITER,
        "log_dir=None, comment='', purge_step=None, max_queue=10, flush_secs=120, filename_suffix=''",
        RUNTIME,
        instance_of(WRITER),
        aliases=("torch.utils.tensorboard.writer.SummaryWriter",),
        runtime="SummaryWriter",
        trap="MindSpore's `SummaryRecord` writes files that TensorBoard cannot read.",
        samples=(
            f"{_IMPORTS}from tensorboard.backend.event_processing.event_accumulator import EventAccumulator\n"
            "with tempfile.TemporaryDirectory() as folder:\n"
            "    with SummaryWriter(folder) as writer:\n"
            "        writer.add_scalar('loss', x(3).sum(), 7)\n"
            "    logged = [(event.step, event.value) for event in EventAccumulator(folder).Reload().Scalars('loss')]\n"
            "logged",
        ),
    ),
    *UNLOGGED,
    Rule("torch.utils.tensorboard.*", remedy="Use the same name from `tensorboardX`, with NumPy arrays."),
]
