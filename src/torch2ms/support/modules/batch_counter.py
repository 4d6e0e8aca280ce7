"""The count of batches that PyTorch's BatchNorm keeps."""

import mindspore as ms
from mindspore import nn


def _batch_counter(layer: nn.Cell) -> ms.Tensor:
    """MindSpore's BatchNorm has none of its own."""
    if "num_batches_tracked" not in vars(layer):
        vars(layer)["num_batches_tracked"] = ms.Tensor(0, ms.int64)
    return layer.num_batches_tracked
