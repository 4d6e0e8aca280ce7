"""The command line: arguments and printing, no logic.

Each command is a module here with a docstring (its first line is the help), `add_arguments(parser)` and
`run(arguments) -> int`. It imports its logic inside `run`, so that `--help` stays quick. A module that sets
`TAKES_SCRIPT = True` gets the words after `--` as `arguments.script`.
"""

from __future__ import annotations

import argparse
import importlib
import io
import os
import shlex
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any

from .. import __version__
from ..diagnostics import Torch2msError
from . import output

_COMMANDS = ("migrate", "convert", "weights", "verify", "record", "check", "explain", "export", "probe")
_FAILED, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and give its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with _ending_cleanly():
            status = _run(list(sys.argv[1:] if argv is None else argv))
            sys.stdout.flush()
    except _Ended as ended:
        with suppress(OSError):  # the terminal may be gone
            print(f"torch2ms: ended by {signal.Signals(ended.args[0]).name}", file=sys.stderr)
        return 128 + ended.args[0]
    except KeyboardInterrupt:
        print("torch2ms: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output again when it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    return status


class _Ended(BaseException):
    """The signal `args[0]` asks the process to end."""


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into an exception, so that drafts, scratch folders and workers go as after Ctrl-C."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in numbers if is_main and signal.getsignal(number) == signal.SIG_DFL]

    def handle_with(handler: Any) -> None:
        for number in numbers:
            signal.signal(number, handler)

    def end(number: int, frame: object) -> None:
        handle_with(signal.SIG_IGN)  # a second signal must not cut the cleaning short
        raise _Ended(number)

    handle_with(end)
    try:
        yield
    finally:
        handle_with(signal.SIG_DFL)


def _run(words: list[str]) -> int:
    commands = _commands()
    script: list[str] = []
    if "--" in words and getattr(commands.get(words[0]), "TAKES_SCRIPT", False):
        at = words.index("--")
        words, script = words[:at], words[at + 1 :]
    parser = _parser(commands)
    if not words:
        print(f"{parser.format_help()}\ntorch2ms: error: name a command", file=sys.stderr)
        return _FAILED
    try:
        arguments, extra = parser.parse_known_args(words, argparse.Namespace(script=script))
        if extra:
            parser.exit(_FAILED, _unexpected(arguments.command, extra, commands[arguments.command]))
    except SystemExit as stop:
        return int(stop.code or 0)
    with output.formatted(getattr(arguments, "format", "text")):
        try:
            return int(commands[arguments.command].run(arguments))
        except BrokenPipeError:
            raise
        except Torch2msError as error:
            output.print_error(str(error))
        except OSError as error:
            output.print_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except Exception as error:
            # Python's own status for this is 1, which would mean that the job was done.
            sys.excepthook(type(error), error, error.__traceback__)
            output.print_error(f"this is a bug in torch2ms; please report it: {error!r}")
    return _FAILED


def _unexpected(name: str, extra: list[str], command: ModuleType) -> str:
    hint = f"`torch2ms {name} --help` lists the options"
    if getattr(command, "TAKES_SCRIPT", False):
        hint = f"a script and its arguments go after --, and {hint}"
    return f"torch2ms {name}: error: unrecognized arguments: {shlex.join(extra)}; {hint}\n"


def _commands() -> dict[str, ModuleType]:
    return {name: importlib.import_module(f"{__name__}.{name}") for name in _COMMANDS}


def _parser(commands: dict[str, ModuleType]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="torch2ms",
        description="Move a PyTorch project to MindSpore and prove that the port computes the same thing.",
        epilog="Exit status: 0 success; 1 unconverted lines, findings or a difference; 2 the command failed.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"torch2ms {__version__}")
    choices = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, module in commands.items():
        description = (module.__doc__ or name).strip()
        summary = description.splitlines()[0].rstrip(".")
        command = choices.add_parser(
            name,
            help=summary[0].lower() + summary[1:],
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_arguments(command)
    return parser
