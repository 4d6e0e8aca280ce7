"""Functions that give a copy where another gives a view, and those that write to a view of a copy."""

from __future__ import annotations

from ...analysis.values import TENSOR, sequence_of
from .builders import both, function, like_input, supported

#: For each view: its parameters, its template and a sample.
_VIEWS = {
    "alias": ("", "{input}", "x(2, 3)"),
    "t": ("", "{input}.t()", "x(2, 3)"),
    "view": ("size", "{input}.reshape({size})", "x(2, 3); (3, 2)"),
    "expand": ("size", "{input}.broadcast_to({size})", "x(3, 1); (2, -1, 4)"),
    "permute": ("dims", "{input}.permute({dims})", "x(2, 3, 4); (2, 0, 1)"),
    "transpose": ("dim0, dim1", "{input}.swapaxes({dim0}, {dim1})", "x(2, 3, 4); 0, -1"),
    "unsqueeze": ("dim", "{input}.unsqueeze({dim})", "x(2, 3); 1"),
    "squeeze": ("dim=None", "ops.squeeze({input}, {dim?})", "x(1, 3, 1); 0"),
    "narrow": ("dim, start, length", "mint.narrow({input}, {dim}, int({start}), {length})", "x(2, 5); 1, 1, 3"),
    "unfold": (
        "dimension, size, step",
        "ms_support.sliding_windows({input}, {dimension}, {size}, {step})",
        "x(7); 0, 3, 2",
    ),
    "diagonal": ("offset=0, dim1=0, dim2=1", "ops.diagonal({input}, {offset}, {dim1}, {dim2})", "x(3, 4); 1"),
}
_PIECES = {
    "unbind": ("dim=0", "ops.unbind({input}, {dim})", "x(2, 3); 1"),
    "split_with_sizes": ("split_sizes, dim=0", "ms_support.split({input}, {split_sizes}, {dim})", "x(5, 2); [1, 4]"),
}

RULES = [
    *(
        function(f"{name}_copy", parameters, f"ops.deepcopy({view})", sample, returns=like_input)
        for name, (parameters, view, sample) in _VIEWS.items()
    ),
    *(
        function(f"{name}_copy", parameters, f"tuple(map(ops.deepcopy, {views}))", sample, returns=sequence_of(TENSOR))
        for name, (parameters, views, sample) in _PIECES.items()
    ),
    *both(
        "select_scatter",
        "src, dim, index",
        "ms_support.slice_scatter({input}, {src}, {dim}, {index}, {index} + 1 or None)",
        "x(2, 3, 4); x(2, 4), 1, -1",
        returns=like_input,
    ),
    *supported(
        "slice_scatter",
        "src, dim=0, start=None, end=None, step=1",
        "slice_scatter",
        "x(2, 6); x(2, 2), 1, start=1, step=3",
        returns=like_input,
    ),
    *supported(
        "diagonal_scatter",
        "src, offset=0, dim1=0, dim2=1",
        "diagonal_scatter",
        "x(3, 4); x(3), 1",
        returns=like_input,
    ),
]
