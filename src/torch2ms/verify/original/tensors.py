"""Read PyTorch's tensors."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from ..tracing import MOST_TENSORS, leaves
from ..values import Tensors


def to_array(tensor: Any) -> np.ndarray:
    if isinstance(tensor, np.ndarray):
        return tensor
    tensor = tensor.detach().cpu()
    tensor = tensor if tensor.layout == torch.strided else tensor.to_dense()
    tensor = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
    return tensor.resolve_conj().resolve_neg().numpy()


def is_readable(tensor: Any) -> bool:
    """Not one inside `vmap` and its like, which has no storage."""
    is_absent = torch.nn.parameter.is_lazy(tensor) or tensor.is_meta
    is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor
    return not (is_absent or tensor.is_nested or tensor.is_quantized or is_wrapped(tensor))


def readable(value: Any) -> list[Any]:
    return list(filter(is_readable, leaves(value, torch.Tensor)[:MOST_TENSORS]))


def size_of(tensors: list[Any]) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)


def _read(tensor: Any) -> np.ndarray | None:
    try:
        return to_array(tensor) if is_readable(tensor) and tensor.layout == torch.strided else None
    except (RuntimeError, TypeError):  # a dtype that NumPy lacks, or a stand-in for a tensor
        return None


TENSORS = Tensors(torch.Tensor, torch.nn.Parameter, _read)
