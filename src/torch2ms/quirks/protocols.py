"""Tensors given to Python's and NumPy's functions."""

from __future__ import annotations

from .model import EVERY_DEVICE, Quirk

FORMAT = Quirk(
    "no-format-for-a-tensor",
    '`f"{loss:.3f}"` raises for a tensor without axes.',
    'f"{t(0.5):.2f}" == "0.50"',
    ("Tensor.__format__",),
    is_silent=False,
    devices=EVERY_DEVICE,
    excluded_by="The value is known to be a tensor, and gets `.item()`, or it is known to be none.",
    mend="mend_formatting",
    remedy="Format `loss.item()`.",
)
SHALLOW_COPY = Quirk(
    "shallow-copy-has-own-memory",
    "A write to `copy.copy(x)` does not reach `x`.",
    "import copy\nx = ops.zeros(2)\ncopy.copy(x).copy_(ops.ones(2))\nx.sum().item() == 2",
    ("Tensor.__copy__",),
    devices=EVERY_DEVICE,
    excluded_by="The argument is known to be no tensor, or the program writes to no tensor or array.",
    mend="mend_shallow_copies",
    remedy="Write to `x` itself.",
)
UFUNCS = Quirk(
    "numpy-functions-give-arrays",
    "`np.exp(x)` and the like give an array, and PyTorch makes a tensor of it.",
    "isinstance(np.exp(t([0.0])), ms.Tensor)",
    ("Tensor.__array_wrap__",),
    devices=EVERY_DEVICE,
    excluded_by="Nothing shows a tensor among the arguments. Where an array does not do for one, MindSpore raises.",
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
