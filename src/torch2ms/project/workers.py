"""Share independent pieces of work among processes.

`concurrent.futures` cannot end a worker in the middle of a piece, and can hang if one dies while it sends a result.
Here each worker has a pipe of its own, so either side sees at once that the other has gone.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, TypeVar

from ..diagnostics import Torch2msError

Piece = TypeVar("Piece")
Result = TypeVar("Result")

#: Windows cannot wait for many more pipes than this.
_MOST_WORKERS = 60


def cores() -> int:
    """Those that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def start_method() -> str | None:
    """How a worker can safely be started, if at all.

    A forked worker would wait for ever for a lock that another thread held. A spawned one runs the main script again,
    and a script that calls the API may have no main guard.
    """
    if multiprocessing.current_process().daemon:
        return None
    if sys.platform == "linux" and threading.active_count() == 1:
        return "fork"
    main = sys.modules["__main__"]
    is_module = getattr(getattr(main, "__spec__", None), "name", "") == "torch2ms.__main__"
    return "spawn" if is_module or any(Path(word).stem == "torch2ms" for word in sys.argv[:1]) else None


def in_order(work: Callable[[Piece], Result], pieces: Sequence[Piece], most_workers: int) -> Iterator[Result]:
    """As `map`. The work, the pieces and the results must be fit to pickle."""
    count, method = min(most_workers, len(pieces), cores(), _MOST_WORKERS), start_method()
    if count < 2 or method is None:
        yield from map(work, pieces)
        return
    context: Any = multiprocessing.get_context(method)
    pipes: list[Any] = []
    workers = []
    try:
        for _ in range(count):
            ours, theirs = context.Pipe()
            pipes.append(ours)
            worker = context.Process(target=_serve, args=(work, theirs, pipes if method == "fork" else []), daemon=True)
            worker.start()
            workers.append(worker)
            theirs.close()
        yield from _hand_out(pieces, pipes)
    finally:
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.join()
        for pipe in pipes:
            pipe.close()


def _hand_out(pieces: Sequence[Any], pipes: list[Any]) -> Iterator[Any]:
    waiting, idle = enumerate(pieces), list(pipes)
    busy: dict[Any, int] = {}
    done: dict[int, tuple[Any, Exception | None]] = {}
    for wanted in range(len(pieces)):
        while wanted not in done:
            try:
                ready: list[Any] = wait(list(busy)) if busy else []
                for pipe in ready:
                    done[busy.pop(pipe)] = pipe.recv()
                    idle.append(pipe)
                for pipe, (number, piece) in zip(idle, waiting):
                    pipe.send(piece)
                    busy[pipe] = number
                idle.clear()
            except (EOFError, OSError):
                raise Torch2msError("a worker process ended unexpectedly; the machine may be out of memory") from None
        result, error = done.pop(wanted)
        if error is not None:
            raise error
        yield result


def _serve(work: Callable[[Any], Any], pipe: Any, inherited: list[Any]) -> None:
    """Ctrl-C reaches every process of the group, and is left to the parent, which ends its workers."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN if name == "SIGINT" else signal.SIG_DFL)
    for other in inherited:
        other.close()
    with suppress(EOFError, OSError):  # the parent has gone
        while True:
            piece = pipe.recv()
            try:
                answer = work(piece), None
            except Exception as error:
                pipe.send((None, error))
            else:
                pipe.send(answer)
