"""Collect what the program prints, logs and saves.

A *message* is the text that one run of a statement writes to a stream, a text file or a log. A *file* is the list of
arrays and numbers that it saves. Both carry their *moment*: the steps done before them, or -1 before any model ran.
"""

from __future__ import annotations

import builtins
import contextlib
import dataclasses
import functools
import inspect
import io
import itertools
import logging
import os
import pickle
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from . import sketch
from .recording import Record
from .session import Session
from .tracer import Tracer
from .tracing import SUPPORT_MODULES, frames

_MOST_TEXT, _LONGEST_MESSAGE, _MOST_ENTRIES = 2**21, 2**16, 5000
#: What these print is about the run, not a result of it.
_NOISY = ("warnings", "traceback", "mindspore.log", "rich.live", "rich.progress")
_BOARDS = rf"torch\.utils\.tensorboard\.writer|tensorboardX\.writer|{SUPPORT_MODULES}"


class Outputs:
    def __init__(
        self,
        session: Session,
        tracer: Tracer,
        moment: Callable[[], int],
        weights: Callable[[], Iterable[tuple[int, Any]]],
    ) -> None:
        """`weights` gives the tensors of the models, each with its number in the recording."""
        self._session, self._tracer, self._moment, self._weights = session, tracer, moment, weights
        self.messages: list[Record] = []
        self.files: list[Record] = []
        #: By stream, its last message and the run of a statement that wrote it.
        self._last: dict[str, tuple[Record, Any]] = {}
        self._length = self._muted = 0

    def install(self) -> None:
        patches, imports = self._session.patches, self._session.imports
        for name in ("stdout", "stderr"):
            patches.wrap(getattr(sys, name), "write", functools.partial(self._write, name))
        for owner in (builtins, io):
            patches.wrap(owner, "open", self._open)
        patches.wrap(logging.Logger, "callHandlers", self._log)
        self.watch_saving(
            np, "save savetxt", lambda file=None, arr=None, *_, X=None, **__: (file, arr if X is None else X)
        )
        self.watch_saving(
            np,
            "savez savez_compressed",
            lambda file, *arrays, **named: (file, {**{str(n): x for n, x in enumerate(arrays)}, **named}),
        )
        self.watch_saving(pickle, "dump", lambda obj, file, *_, **__: (file, obj))
        imports.after(r"PIL\.Image", lambda module: self.watch_saving(module.Image, "save", _image))
        imports.after("cv2", lambda module: self.watch_saving(module, "imwrite", lambda file, image, *_: (file, image)))
        imports.after(
            r"safetensors\.(torch|numpy)", lambda module: self.watch_saving(module, "save_file", tensors_to_file)
        )
        imports.after(_BOARDS, self._watch_board)

    def _where(self) -> Record | None:
        if self._muted or not self._session.program.is_home() or (place := self._session.program.place()) is None:
            return None
        event, count = self._tracer.position()
        return {
            **place,
            "moment": -1 if self._tracer.is_setting_up else self._moment(),
            "step": self._tracer.step,
            "at": [event, count],
        }

    @contextlib.contextmanager
    def _mute(self) -> Iterator[None]:
        self._muted += 1
        try:
            yield
        finally:
            self._muted -= 1

    def note(self, stream: str, text: str) -> None:
        """A line that is begun goes on, whichever statement writes the rest."""
        if self._length > _MOST_TEXT or (where := self._where()) is None:
            return
        caller = next(
            name for frame in frames() if not (name := frame.f_globals.get("__name__", "")).startswith("torch2ms.")
        )
        if caller.startswith(_NOISY) or (caller.startswith("tqdm") and "\r" in text):
            return
        call = self._tracer.running()
        run = (where["moment"], call and (call.number, call.count))
        last, last_run = self._last.get(stream, ({"text": "\n"}, None))
        if last["text"].endswith(("\n", "\r")) and run != last_run:
            self.messages.append(last := {**where, "text": "", "is_stock": caller.startswith("mindspore.")})
        if len(last["text"]) < _LONGEST_MESSAGE:
            last["text"] += text[:_LONGEST_MESSAGE]
            self._length += len(text[:_LONGEST_MESSAGE])
        self._last[stream] = last, run

    @property
    def is_whole(self) -> bool:
        return self._length <= _MOST_TEXT

    def _write(self, stream: str, real: Callable[[str], int], text: str) -> int:
        count = real(text)
        if text:
            self.note(stream, text)
        return count

    def _open(self, real: Callable[..., Any], file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        opened = real(file, mode, *arguments, **options)
        if type(opened) is not io.TextIOWrapper or not opened.writable() or self._where() is None:
            return opened
        newline = arguments[3] if len(arguments) > 3 else options.get("newline")
        settings = opened.encoding, opened.errors, newline, opened.line_buffering
        watched: Any = _TextFile(opened.detach(), *settings)
        watched.mode, watched.watch = mode, functools.partial(self._write, str(watched.name))
        return watched

    def _log(self, real: Callable[..., Any], logger: Any, record: logging.LogRecord) -> None:
        """Without the time and the level that a handler puts in front. Libraries log about themselves."""
        if self._session.program.path_of(record.pathname):
            with contextlib.suppress(Exception):  # the handlers report a bad format
                self.note("log", record.getMessage() + "\n")
        with self._mute():
            real(logger, record)

    def _watch_board(self, module: Any) -> None:
        def add_scalar(real: Any, writer: Any, tag: str, scalar_value: Any, *arguments: Any, **options: Any) -> Any:
            self.note("board", f"{tag.replace('/', ' ')} {self._tracer.tensors.sketch(scalar_value, True)}\n")
            with self._mute():
                return real(writer, tag, scalar_value, *arguments, **options)

        if getattr(kind := getattr(module, "SummaryWriter", None), "__module__", "") == module.__name__:
            self._session.patches.wrap(kind, "add_scalar", add_scalar)

    def watch_saving(self, owner: Any, names: str, content: Callable[..., tuple[Any, Any]]) -> None:
        """`content` takes the function's arguments, after it has run, and gives the file and what was saved."""

        def save(real: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
            with self._mute():
                result = real(*arguments, **options)
            if (where := self._where()) is not None:
                with self._mute(), contextlib.suppress(TypeError, OSError):  # a form of the call that is not known
                    self._saved(where, *content(*arguments, **options))
            return result

        for name in names.split():
            self._session.patches.wrap(owner, name, save)

    def _saved(self, where: Record, file: Any, content: Any) -> None:
        file = file if isinstance(file, (str, os.PathLike)) else getattr(file, "name", None)
        if content is None or not isinstance(file, (str, os.PathLike)):
            return
        tensors, numbers = self._tracer.tensors, defaultdict(list)
        for number, tensor in self._weights():
            numbers[sketch.identity(tensors.sketch(tensor, True))].append(number)
        entries = []
        for name, value in itertools.islice(_entries(content, ""), _MOST_ENTRIES):
            if (found := tensors.sketch(value, True)) is not None:
                weights = numbers.get(sketch.identity(found), []) if hasattr(value, "shape") else []
                is_picture = getattr(value, "dtype", None) == np.uint8 if isinstance(value, np.ndarray) else False
                entries.append({"name": name, "sketch": found, "weights": weights, "is_picture": bool(is_picture)})
        self.files.append({**where, "name": os.fspath(file), "entries": entries})

    def as_record(self, until: int) -> Record:
        """Up to a moment. Of a file that was saved several times, what it holds then."""
        files = {file["name"]: file for file in self.files if file["moment"] <= until}
        return {
            "messages": [message for message in self.messages if message["moment"] <= until],
            "files": [{**file, "name": os.path.basename(name)} for name, file in files.items()],
            "whole": self.is_whole,
        }


class _TextFile(io.TextIOWrapper):
    watch: Callable[..., int]

    def write(self, text: str) -> int:
        return self.watch(super().write, text)


def tensors_to_file(tensors: Any, filename: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
    return filename, tensors


def object_to_file(obj: Any, f: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
    return f, obj


def _image(image: Any, fp: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
    """A plot is a picture of results, with words of its own."""
    is_plot = any(frame.f_globals.get("__name__", "").startswith("matplotlib.") for frame in frames())
    return fp, None if is_plot else np.asarray(image)


def _entries(value: Any, name: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The arrays, numbers and lists of numbers in a saved object, each under its path."""
    if inspect.ismethod(getattr(value, "state_dict", None)):
        value = value.state_dict()
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if isinstance(value, (list, tuple)) and not all(isinstance(member, (int, float)) for member in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, member in value.items() if depth < 8 else ():
            yield from _entries(member, f"{name}.{key}" if name else str(key), depth + 1)
    elif not isinstance(value, str):
        yield name, value
