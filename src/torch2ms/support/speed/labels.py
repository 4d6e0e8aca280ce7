"""The CPU kernel for the gradient of `NLLLoss` casts int64 labels, and choosing a cast takes longer than the loss."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
import numpy as np

from ..mends.kernels import _patch_all
from .sizes import _suits


def _with_short_labels(native: Callable, scores: Any, labels: Any, *args: Any, **kwargs: Any) -> Any:
    if _suits(scores, 1) and labels.dtype is ms.int64:
        values = labels.asnumpy()
        if ((short := values.astype(np.int32)) == values).all():
            labels = ms.Tensor(short)
    return native(scores, labels, *args, **kwargs)


def speed_up_class_losses() -> None:
    """Saves most of a millisecond in each gradient of `cross_entropy` and `nll_loss`."""
    _patch_all("NLLLoss", _with_short_labels)


speed_up_class_losses()
