"""`torch.vmap`, as a loop: the function is called once for each place on the axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import ops

from ..errors import unsupported


def _over_leaves(function: Callable, dims: Any, *trees: Any) -> Any:
    """Call `function(dim, *leaves)` on the leaves of alike trees. One of `dims` may stand for a whole branch."""
    first = trees[0]
    if not isinstance(first, (tuple, list, dict)):
        return function(dims, *trees) if not isinstance(dims, tuple) else function(*dims, *trees)
    is_tree = isinstance(dims, (tuple, list, dict))
    if is_tree and len(dims) != len(first):
        raise ValueError(f"vmap: the axes {dims} do not fit {len(first)} values")
    keys = list(first) if isinstance(first, dict) else range(len(first))
    found = [_over_leaves(function, dims[key] if is_tree else dims, *(tree[key] for tree in trees)) for key in keys]
    if isinstance(first, dict):
        return type(first)(zip(keys, found))
    return getattr(type(first), "_make", type(first))(found)


def vmap(
    func: Callable, in_dims: Any = 0, out_dims: Any = 0, randomness: str = "error", *, chunk_size: int | None = None
) -> Callable:
    if randomness == "same":
        unsupported("TM103", "vmap cannot share random numbers between calls; draw them before, and pass them in")

    def mapped(*args: Any, **kwargs: Any) -> Any:
        sizes: set[int] = set()
        _over_leaves(lambda dim, value: sizes.update([] if dim is None else [value.shape[dim]]), in_dims, args)
        if len(sizes) != 1 or 0 in sizes:
            raise ValueError(f"vmap needs mapped axes of one length above zero, not {sorted(sizes)}")

        def at(place: int) -> Callable:
            return lambda dim, value: value if dim is None else value[(slice(None),) * (dim % value.ndim) + (place,)]

        def joined(dim: int | None, *parts: ms.Tensor) -> ms.Tensor:
            return parts[0] if dim is None else ops.stack(parts, dim)

        results = [func(*_over_leaves(at(place), in_dims, args), **kwargs) for place in range(sizes.pop())]
        return _over_leaves(joined, out_dims, *results)

    return mapped
