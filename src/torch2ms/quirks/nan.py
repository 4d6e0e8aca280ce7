"""NaN and infinity."""

from __future__ import annotations

from .model import Quirk

RELU = Quirk(
    "relu-drops-nan",
    "ReLU turns NaN into 0, so a check for a loss that is not finite never fires.",
    "bool(nn.ReLU()(t([np.nan])).isnan().all())",
    ("torch.nn.ReLU", "*.relu", "*.relu_", "torch.nn.Transformer*", "torchvision.models.*"),
    ("nn.ReLU", "ops.relu", "mint.nn.functional.relu"),
    mend="mend_relu",
    remedy="Check the inputs for NaN, and not only the loss.",
)
SOFTMAX = Quirk(
    "softmax-after-masked-row",
    "After a row that is all -inf, softmax leaves the later rows unwritten.",
    "rows = ops.softmax(t([[-np.inf, -np.inf], [0.3, 0.3]]), -1)\nbool(rows[0].isnan().all() & (rows[1] == 0.5).all())",
    ("*.softmax", "torch.nn.Softmax", "torch.nn.Softmax2d"),
    ("nn.Softmax", "ops.softmax", "Tensor.softmax", "mint.softmax", "mint.nn.functional.softmax"),
    mend="mend_softmax",
    remedy="Mask with the lowest finite number of the dtype in place of -inf.",
)
