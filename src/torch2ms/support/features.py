"""Switches for the parts of helpers that few programs can reach. No port gets this module.

Here every switch is on. `bundle/folding.py` decides each for one port and leaves out the code that is switched off. A
switch is the test of an `if` or of a conditional expression: alone, after `not`, or first in an `and`. Where a later
edit of the port passes an option whose code is missing, the helper raises. docs/convert.md lists the features that are
absent without an error until the port is converted again.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

_Method = TypeVar("_Method", bound=Callable)


def _used(names: str) -> bool:
    """The port, or a helper that it gets, names one of these. `*` matches any text."""
    return True


def _used_by_port(names: str) -> bool:
    """The port names one of these, passes it to a helper by position, or gets the helper of that name."""
    return True


def _used_by_helpers(names: str) -> bool:
    """A helper that the port gets names one of these. Callers out of sight cannot change that."""
    return True


def _if_used(method: _Method) -> _Method:
    """A port gets the method only if its name is `_used`."""
    return method


#: Tensors that are read from a file may have any dtype, as may those from a library (see `Reach.has_libraries`).
_HALF_PRECISION = _used_by_port(
    "*half* *Half* *loat16* *fp16* *bf16* f2 *autocast* *_by_name assign "
    "load loads load_model *safe_open* *safetensors* fromfile *memmap another_library"
)
#: `j` is the end of a literal such as `2j`.
_COMPLEX_NUMBERS = _used_by_port("j *omplex* cfloat cdouble *fft* *stft* polar eig* *_by_name load load_model")
_SECOND_DERIVATIVES = _used_by_port("create_graph *hessian* *hvp* *vhp* *jvp*")
_WORKERS = _used_by_port(
    "num_workers *Stateful* *Iterator _get_iterator _iterator _num_yielded multiprocessing_context"
)
#: The loader may get indices from the program's own sampler, or have to fetch a whole batch at once.
_LOADER_OPTIONS = _used_by_port(
    "num_workers sampler batch_sampler __getitems__ TensorDataset Subset random_split ConcatDataset "
    "*Stateful* *Iterator _get_iterator _iterator _num_yielded _auto_collation _index_sampler pin_memory "
    "multiprocessing_context"
)
#: A program that works in PyTorch meets one of PyTorch's errors only if it catches it.
_CATCHES_ERRORS = _used_by_port("except suppress raises assertRaises*")
_RENAMED_TENSORS = _used_by_helpers("_native_names")
#: The converter adds an underscore to an attribute that `nn.Cell` has too, and `cell_name` does so at run time.
_RESERVED_NAMES = _used_by_port("*[a-z]_ cell_name")
_INNER_CELLS = _used_by_port("*Norm3d *LSTM* *GRU* *RNN* *_by_name")
_WIDER_WEIGHTS = _used_by_port("*Conv1d* *ConvTranspose1d* *_by_name")
_ASSIGNS = _used_by_port("assign")
_STATE_HOOKS = _used("*state_dict*_hook*")
