"""Keep what an operation saved for its gradient, when the memory that it lies in is written to.

MindSpore saves more than PyTorch does, such as the result of a division, so a write that PyTorch allows would fail.
"""

from __future__ import annotations

import atexit
import contextlib
import threading
import weakref

import mindspore as ms

from ..hardware import _device_target
from ..internals import _finish_operations, _has_history, _node_of, _storage_of, _unrecorded
from ..memory import _watchers, snapshot
from .patching import _is_first

#: PyTorch does not save the results of these.
_SAVE_THEIR_RESULTS = ("Div", "RealDiv", "Pow", "MaxPool", "AvgPool", "Diagonal")


class _Saved:
    __slots__ = ("__weakref__", "is_spare", "neighbours", "tensor")

    def __init__(self, tensor: ms.Tensor) -> None:
        node = _node_of(tensor)
        self.tensor, self.is_spare = tensor.data, node is not None and node.name().startswith(_SAVE_THEIR_RESULTS)
        _unsorted.add(self)


#: Every port in the process shares these. An address is looked up only at a write, since that waits for the operation.
_unsorted, _by_address = vars(ms).setdefault("_port_saved", (weakref.WeakSet(), weakref.WeakValueDictionary()))


def _watch_saved_tensors() -> None:
    opened = contextlib.ExitStack()
    is_wanted = _device_target() == "CPU" and threading.current_thread() is threading.main_thread()
    if is_wanted and _is_first("saved tensors", undo=opened.close):
        opened.enter_context(ms.saved_tensors_hooks(_Saved, lambda saved: saved.tensor))
        atexit.register(opened.close)  # MindSpore would let go of the hooks after Python has ended, and crash
    _watchers.add(_move_saved_tensors)


def _move_saved_tensors(tensor: ms.Tensor, is_recorded: bool = False) -> None:
    """`tensor` is about to change. As in PyTorch, a write through `.data` is seen by what was saved."""
    _finish_operations()
    while _unsorted:
        saved = _unsorted.pop()
        saved.neighbours = _by_address.setdefault(_storage_of(saved.tensor).data_ptr(), weakref.WeakSet())
        saved.neighbours.add(saved)
    neighbours = _by_address.get(_storage_of(tensor).data_ptr(), ())
    for saved in list(neighbours):
        if is_recorded or saved.is_spare or _has_history(tensor):
            with _unrecorded():
                saved.tensor = snapshot(saved.tensor)
            neighbours.discard(saved)
