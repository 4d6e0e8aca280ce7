"""TensorBoard."""

from ...analysis.values import instance_of
from ..model import RUNTIME, Rule

WRITER = "torch.utils.tensorboard.SummaryWriter"
_ELSEWHERE = (
    "audio", "custom_scalars", "embedding", "histogram_raw", "image_with_boxes", "mesh", "pr_curve", "pr_curve_raw",
    "video",
)  # fmt: skip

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
            "import tempfile\n"
            "from torch.utils.tensorboard import SummaryWriter\n"
            "from tensorboard.backend.event_processing.event_accumulator import EventAccumulator\n"
            "with tempfile.TemporaryDirectory() as folder:\n"
            "    with SummaryWriter(folder) as writer:\n"
            "        writer.add_scalar('loss', x(3).sum(), 7)\n"
            "    logged = [(event.step, event.value) for event in EventAccumulator(folder).Reload().Scalars('loss')]\n"
            "logged",
        ),
    ),
    *(
        Rule(f"{WRITER}.add_{kind}", remedy=f"Call `add_{kind}` on a `tensorboardX.SummaryWriter`, with NumPy arrays.")
        for kind in _ELSEWHERE
    ),
    Rule("torch.utils.tensorboard.*", remedy="Use the same name from `tensorboardX`, with NumPy arrays."),
]
