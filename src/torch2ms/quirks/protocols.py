"""Tensors given to Python's and NumPy's functions."""

from __future__ import annotations

from .model import EVERY_DEVICE, Quirk

FORMAT = Quirk(
    "no-format-for-a-tensor",
    '`f"{loss:.3f}"` raises an error for a scalar (0-dimensional) tensor.',
    'f"{t(0.5):.2f}" == "0.50"',
    ("Tensor.__format__",),
    is_silent=False,
    devices=EVERY_DEVICE,
    excluded_by="The value is known to be a tensor, and gets `.item()`, or it is known not to be a tensor.",
    mend="mend_formatting",
    remedy="Format `loss.item()`.",
)
SHALLOW_COPY = Quirk(
    "shallow-copy-has-own-memory",
    "A write to `copy.copy(x)` does not reach `x`.",
    "import copy\nx = ops.zeros(2)\ncopy.copy(x).copy_(ops.ones(2))\nx.sum().item() == 2",
    ("Tensor.__copy__",),
    devices=EVERY_DEVICE,
    excluded_by="The argument is known not to be a tensor, or the program writes to no tensor or array.",
    mend="mend_shallow_copies",
    remedy="Write to `x` itself.",
)
UFUNCS = Quirk(
    "numpy-functions-give-arrays",
    "`np.exp(x)` and similar calls return an array. In PyTorch they return a tensor.",
    "isinstance(np.exp(t([0.0])), ms.Tensor)",
    ("Tensor.__array_wrap__",),
    devices=EVERY_DEVICE,
    excluded_by="The converter finds no tensor among the arguments. If an array is then used where a tensor is "
    "required, MindSpore raises an error.",
    mend="mend_numpy_functions",
    remedy="Use MindSpore's function of that name.",
)
DTYPE_NAMES = Quirk(
    "names-of-dtypes",
    '`str(x.dtype)` is `"Float32"`, so a test such as `"float" in str(x.dtype)` fails.',
    '"float" in str(ms.float32)',
    ("Tensor.dtype",),
    devices=EVERY_DEVICE,
    form="`ms_support.dtype_text` for `str` and `repr` of a dtype, or of an attribute named `dtype`",
    remedy="Compare the dtype itself.",
)
