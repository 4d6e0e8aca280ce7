"""`torch.distributed.checkpoint`. A port reads folders that any number of workers wrote, and writes whole tensors."""

from __future__ import annotations

import concurrent.futures
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import mindspore as ms
from mindspore import nn

from ..checkpoint.loading import load
from ..checkpoint.saving import save
from ..checkpoint.stored import CheckpointError
from ..memory import _store
from ..modules.state import load_state_dict
from ..training.collectives import _gathered_objects
from ..training.process_group import get_rank, is_distributed
from .folder_format import _read_index, _read_value, _write_index, _write_values
from .named_state import _whole_state


@runtime_checkable
class Stateful(Protocol):
    def state_dict(self) -> dict: ...
    def load_state_dict(self, state_dict: dict) -> None: ...


class FileSystemReader:
    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path)


class FileSystemWriter:
    def __init__(
        self, path: str | os.PathLike, single_file_per_rank: bool = True, sync_files: bool = True,
        thread_count: int = 1, per_thread_copy_ahead: int = 0, cache_staged_state_dict: bool = False,
        overwrite: bool = True,
    ) -> None:  # fmt: skip
        self.path, self.overwrite = Path(path), overwrite


class DefaultSavePlanner:
    def __init__(self, *, dedup_save_to_lowest_rank: bool = False, enable_plan_caching: bool = False) -> None:
        """A value that several workers have is always saved by the first of them."""


class DefaultLoadPlanner:
    def __init__(self, *, allow_partial_load: bool = False) -> None:
        self.allow_partial_load = allow_partial_load


def _is_one_value(value: Any) -> bool:
    if isinstance(value, list):
        return all(_is_one_value(member) and not isinstance(member, ms.Tensor) for member in value)
    return not isinstance(value, Mapping)


def _leaves(holder: Any, path: tuple = ()) -> Iterator[tuple[str, tuple, Any, Any]]:
    """For each value: its name, its path, what holds it, and its key there."""
    for key in list(holder) if isinstance(holder, Mapping) else range(len(holder)):
        inner = (*path, str(key) if isinstance(holder, Mapping) else key)
        if _is_one_value(holder[key]):
            yield ".".join(map(str, inner)), inner, holder, key
        else:
            yield from _leaves(holder[key], inner)


def _opened(state: dict) -> dict:
    def of(value: Any) -> Any:
        if isinstance(value, nn.Cell):
            return _whole_state(value)
        return value.state_dict() if isinstance(value, Stateful) else value

    return {key: of(value) for key, value in state.items()}


def _folder(checkpoint_id: Any, storage: Any) -> Path:
    if not checkpoint_id and storage is None:
        raise RuntimeError("give a checkpoint_id, or a reader or writer of a folder")
    return Path(checkpoint_id or storage.path)


def save_to_folder(
    state_dict: dict, storage_writer: Any = None, process_group: Any = None, coordinator_rank: int = 0,
    no_dist: bool = False, planner: Any = None, *, checkpoint_id: Any = None,
) -> None:  # fmt: skip
    folder, is_alone = _folder(checkpoint_id, storage_writer), no_dist or not is_distributed()
    rank = 0 if is_alone else get_rank(process_group)

    def of_all(value: Any) -> list:
        return [value] if is_alone else _gathered_objects(value, process_group)

    if not getattr(storage_writer, "overwrite", True) and (folder / ".metadata").exists():
        raise RuntimeError(f"a checkpoint already exists in {folder}, and overwrite is off")
    values = {name: (path, holder[key]) for name, path, holder, key in _leaves(_opened(state_dict))}
    taken = {name for names in of_all(list(values))[:rank] for name in names}
    folder.mkdir(parents=True, exist_ok=True)
    own = _write_values(folder, f"__{rank}_0.distcp", {name: values[name] for name in values if name not in taken})
    entries = {name: entry for part in of_all(own) for name, entry in part.items()}
    if rank == 0:
        _write_index(folder, entries)
    of_all(None)  # no worker goes on before the checkpoint is whole


def start_saving_to_folder(state_dict: dict, **options: Any) -> concurrent.futures.Future:
    """It has finished when it returns."""
    save_to_folder(state_dict, **options)
    future: concurrent.futures.Future = concurrent.futures.Future()
    future.set_result(None)
    return future


def load_from_folder(
    state_dict: dict, storage_reader: Any = None, process_group: Any = None, coordinator_rank: int = 0,
    no_dist: bool = False, planner: Any = None, *, checkpoint_id: Any = None,
) -> None:  # fmt: skip
    """Fill the tensors of `state_dict`, and replace its other values."""
    folder, opened = _folder(checkpoint_id, storage_reader), _opened(state_dict)
    entries = _read_index(folder)
    for name, _, holder, key in _leaves(opened):
        if name not in entries:
            if getattr(planner, "allow_partial_load", False):
                continue
            raise CheckpointError(f"Missing key in checkpoint state_dict: {name}.")
        target, value = holder[key], _read_value(folder, name, entries[name])
        is_filled = isinstance(target, ms.Tensor) and isinstance(value, ms.Tensor)
        if is_filled and target.shape == value.shape:
            _store(target, value)
        elif is_filled and not (target.dtype == ms.uint8 and target.ndim == 1):  # random states differ in length
            raise CheckpointError(f"Size mismatch between saved {value.shape} and current {target.shape} for {name}")
        else:
            holder[key] = value
    for key, value in state_dict.items():
        if isinstance(value, nn.Cell):
            load_state_dict(value, opened[key])
        elif isinstance(value, Stateful):
            value.load_state_dict(opened[key])
        else:
            state_dict[key] = opened[key]


def _all_of(folder: Path, under: str | None = None) -> dict:
    whole: dict = {}
    for name, entry in _read_index(folder).items():
        if under in (None, entry.path[0]):
            holder = whole
            for part in entry.path[:-1]:
                holder = holder.setdefault(part, {})
            holder[entry.path[-1]] = _read_value(folder, name, entry)
    return _with_lists(whole)


def _with_lists(value: Any) -> Any:
    """In a path, a number is a place in a list."""
    if not isinstance(value, dict):
        return value
    if value and all(isinstance(key, int) for key in value):
        return [_with_lists(value[key]) for key in sorted(value)]
    return {key: _with_lists(member) for key, member in value.items()}


def load_sharded_optimizer_state_dict(
    model_state_dict: dict, optimizer_key: str, storage_reader: FileSystemReader, planner: Any = None
) -> dict:
    return _all_of(storage_reader.path, optimizer_key)


def dcp_to_torch_save(dcp_checkpoint_dir: str | os.PathLike, torch_save_path: str | os.PathLike) -> None:
    save(_all_of(Path(dcp_checkpoint_dir)), torch_save_path)


def torch_save_to_dcp(torch_save_path: str | os.PathLike, dcp_checkpoint_dir: str | os.PathLike) -> None:
    save_to_folder(load(torch_save_path, weights_only=False), checkpoint_id=dcp_checkpoint_dir, no_dist=True)
