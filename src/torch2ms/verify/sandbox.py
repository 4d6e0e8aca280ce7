"""Keep a run from changing the user's files.

A run lives in a *shadow* of the file system: a scratch folder in which a path is a link to the real one until the run
writes to it. Python's file functions are sent there. On Linux the kernel also refuses writes anywhere else, which
covers compiled code and child processes.
"""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import functools
import importlib
import io
import os
import pathlib
import re
import shutil
import struct
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from .tracing import Patches

#: Where no files of the user's lie. Shared memory and huge pages are file systems like any other.
_DEVICES = re.compile(r"/(?:proc|sys|dev(?!/(?:shm|hugepages)/))/")
#: Names for a file that is open already, which may have no other.
_DESCRIPTORS = re.compile(r"/dev/std(?:in|out|err)|/(?:dev|proc/[\w-]+)/fd/\d+")
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
#: How much of a project is copied before the run. The rest is copied when it is written to.
_MOST_ENTRIES, _LARGEST_COPY, _MOST_BYTES = 5000, 2**24, 2**27


class Shadow:
    def __init__(self, scratch: str) -> None:
        self._scratch = os.path.join(os.path.realpath(scratch), "")
        self.root = self._scratch + "root"
        self._removed: set[str] = set()
        self._listed: set[str] = set()
        self._busy = threading.local()

    def mirror(self, project: str, is_skipped: Callable[[str], bool]) -> str:
        """Copy the small files of a project, and give the folder in which to run it."""
        project = os.path.realpath(project)
        folders, entries, size = deque([project]), 0, 0
        while folders and entries < _MOST_ENTRIES:
            folder = folders.popleft()
            if folder != project and (not os.access(folder, os.R_OK) or len(os.listdir(folder)) > _MOST_ENTRIES):
                continue
            self._open_folder(folder)
            for entry in os.scandir(folder):
                entries += 1
                if entry.is_dir(follow_symlinks=False):
                    if not is_skipped(entry.path) and not self._is_own(entry.path):
                        folders.append(entry.path)
                elif entry.is_file() and os.access(entry.path, os.R_OK):
                    is_source, length = entry.name.endswith(".py"), entry.stat().st_size
                    if is_source or (not entry.is_symlink() and length <= min(_LARGEST_COPY, _MOST_BYTES - size)):
                        self._own(entry.path, keep=True)
                        size += length
        return self.root + project

    def _is_own(self, path: str) -> bool:
        return (path + os.sep).startswith(self._scratch) or bool(_DEVICES.match(path + os.sep))

    def _open_folder(self, folder: str) -> None:
        """Make the shadow of a real folder a folder itself, with a link for each entry."""
        shadow = self.root + folder.rstrip(os.sep)
        if folder != os.sep:
            self._open_folder(os.path.dirname(folder))
        if os.path.islink(shadow):
            os.unlink(shadow)
        elif os.path.exists(shadow) or folder in self._removed or not os.path.isdir(folder):
            return
        os.mkdir(shadow)
        for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():
            os.symlink(os.path.join(folder, name), os.path.join(shadow, name))

    def _own(self, real: str, keep: bool) -> str:
        """The shadow of a real path, made safe to change."""
        self._open_folder(os.path.dirname(real))
        self._listed.add(os.path.dirname(real))
        shadow = self.root + real
        if os.path.islink(shadow) and os.path.isdir(real) and not os.path.islink(real):
            self._open_folder(real)
        elif os.path.islink(shadow) and os.path.isfile(real):
            os.unlink(shadow)
            shutil.copy(real, shadow) if keep else open(shadow, "wb").close()
        return shadow

    def _resolve(self, path: str, follow: bool) -> str:
        """The path without links, but for its last part if not `follow`. The shadow's own links never show."""
        folder, name = os.path.split(path.rstrip(os.sep) or path)
        if follow or name in ("", ".", ".."):
            return os.path.realpath(path)
        entry = os.path.join(os.path.realpath(folder or "."), name)
        is_ours = os.path.islink(entry) and self.root + os.readlink(entry) == entry
        return os.readlink(entry) if is_ours else entry

    def for_writing(self, path: str, keep: bool = True, follow: bool = True) -> str:
        real = self._resolve(path, follow)
        return path if self._is_own(real) or _DESCRIPTORS.fullmatch(path) else self._own(real, keep)

    def for_removing(self, path: str, keep: bool = False) -> str:
        real = self._resolve(path, follow=False)
        shadow = path if self._is_own(real) else self._own(real, keep)
        self._removed.add(real.removeprefix(self.root))
        return shadow

    def for_reading(self, path: str, follow: bool = True) -> str:
        if not path or _DESCRIPTORS.fullmatch(path):
            return path
        real = self._resolve(path, follow)
        if self._is_own(real):
            return path
        shadow = self.root + real
        if os.path.realpath(shadow) == shadow and (real in self._removed or os.path.exists(shadow)):
            is_untouched = os.path.isdir(shadow) and os.path.isdir(real) and real not in self._listed
            return real if is_untouched and not follow else path if is_untouched else shadow
        return path if follow else real

    def redirect(self, choose: Callable[[str], str], path: Any, folder: int | None = None) -> Any:
        """Apply one of the `for_` methods to an argument of a file function."""
        if not isinstance(path, (str, bytes, os.PathLike)) or getattr(self._busy, "now", False):
            return path
        self._busy.now = True
        try:
            text = os.fsdecode(path)
            if folder is not None and os.path.isdir("/proc/self/fd"):
                text = os.path.join(os.readlink(f"/proc/self/fd/{folder}"), text)
            chosen = choose(text)
        finally:
            self._busy.now = False
        return path if chosen == text else os.fsencode(chosen) if isinstance(path, bytes) else chosen

    def redirect_arrow(self, pyarrow: Any) -> None:
        """`datasets` writes its files with Python, and reads them back with Arrow's compiled code."""

        def read(real: Any, path: Any, *arguments: Any, **options: Any) -> Any:
            return real(self.redirect(self.for_reading, path), *arguments, **options)

        for name in ("memory_map", "input_stream"):
            Patches().wrap(pyarrow, name, read)

    def install(self, patches: Patches) -> None:
        """Send Python's file functions to the shadow."""
        partial = functools.partial
        entry = partial(self.for_writing, follow=False)

        def open_file(real: Any, file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
            choose = partial(self.for_writing, keep="w" not in mode) if set(mode) & set("wax+") else self.for_reading
            return real(self.redirect(choose, file), mode, *arguments, **options)

        def open_descriptor(real: Any, path: Any, flags: int, *arguments: Any, **options: Any) -> Any:
            write = partial(self.for_writing, keep=not flags & os.O_TRUNC)
            path = self.redirect(write if flags & _WRITE_FLAGS else self.for_reading, path, options.get("dir_fd"))
            return real(path, flags, *arguments, **options)

        def one_path(choose: Any, real: Any, path: Any = ".", *arguments: Any, **options: Any) -> Any:
            if choose == self.for_reading and options.get("follow_symlinks") is False:
                choose = partial(choose, follow=False)
            return real(self.redirect(choose, path, options.get("dir_fd")), *arguments, **options)

        def two_paths(choose: Any, real: Any, src: Any, dst: Any, *arguments: Any, **options: Any) -> Any:
            src = self.redirect(choose, src, options.get("src_dir_fd"))
            dst = self.redirect(entry, dst, options.get("dst_dir_fd", options.get("dir_fd")))
            return real(src, dst, *arguments, **options)

        def connect(real: Any, database: Any, *arguments: Any, **options: Any) -> Any:
            is_file = database not in ("", ":memory:") and not options.get("uri")
            return real(self.redirect(self.for_writing, database) if is_file else database, *arguments, **options)

        def temporary(real: Any, *arguments: Any, **options: Any) -> Any:
            """It keeps the real `unlink`, so the file's name must be its true one."""
            if "dir" in options:
                options["dir"] = self.redirect(self.for_writing, options["dir"])
            return real(*arguments, **options)

        originals = {id(value): (owner, name) for owner in (os, io) for name, value in vars(owner).items()}
        for owner in (builtins, io):
            patches.wrap(owner, "open", open_file)
        patches.wrap(tempfile, "NamedTemporaryFile", temporary)
        with contextlib.suppress(ImportError):  # Python may be built without it
            for name in ("sqlite3", "sqlite3.dbapi2"):
                patches.wrap(importlib.import_module(name), "connect", connect)
        patches.wrap(os, "open", open_descriptor)
        for names, wrapper in (
            ("stat statvfs pathconf access listdir scandir chdir", partial(one_path, self.for_reading)),
            ("lstat readlink", partial(one_path, partial(self.for_reading, follow=False))),
            ("chmod chown utime truncate setxattr", partial(one_path, self.for_writing)),
            ("mkdir mkfifo", partial(one_path, entry)),
            ("remove unlink rmdir", partial(one_path, self.for_removing)),
            ("rename replace", partial(two_paths, partial(self.for_removing, keep=True))),
            ("link", partial(two_paths, self.for_writing)),
            ("symlink", partial(two_paths, str)),
        ):
            for name in names.split():
                real = getattr(os, name, None)
                patches.wrap(os, name, wrapper)
                for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
                    able.update([getattr(os, name)] if real in able else [])
        _patch_copies(patches, originals)


def _patch_copies(patches: Patches, originals: dict[int, tuple[Any, str]]) -> None:
    """What was imported before the patches may keep the real functions under names of its own."""
    for holder in [module for name, module in sys.modules.items() if name not in ("_io", os.name)]:
        for name, value in list(getattr(holder, "__dict__", {}).items()):
            if id(value) in originals and patches.has(*originals[id(value)]):
                patches.set(holder, name, getattr(*originals[id(value)]))
    if source := sys.modules.get("numpy.lib._datasource"):  # behind `savetxt` and `loadtxt`
        openers = source._file_openers
        patches.set(openers, "_file_openers", {**openers._file_openers, None: builtins.open})
    if accessor := getattr(pathlib, "_NormalAccessor", None):  # Python 3.10 keeps the functions in a class
        for name in [name for name in vars(accessor) if patches.has(os, name)]:
            patches.set(accessor, name, staticmethod(getattr(io if name == "open" else os, name)))


def confine(scratch: str) -> bool:
    """Have Linux (5.13 or later, by Landlock) refuse this process and its children any write outside `scratch`."""
    if sys.platform != "linux":
        return False
    create, add_rule, restrict, no_new_privileges = 444, 445, 446, 38
    libc, size = ctypes.CDLL(None), ctypes.c_size_t
    version = libc.syscall(create, None, size(0), 1)
    if version < 1:
        return False
    # Writing, removing and making entries; from version 2 also moving them, and from version 3 truncating.
    writes = 0x1FF2 | (0x2000 if version >= 2 else 0) | (0x4000 if version >= 3 else 0)
    rules = libc.syscall(create, struct.pack("Q", writes), size(8), 0)
    for folder in (scratch, "/dev", "/proc"):  # /dev/shm too: the locks and queues between processes live there
        descriptor = os.open(folder, os.O_PATH)
        libc.syscall(add_rule, rules, 1, struct.pack("=Qi", writes, descriptor), 0)
        os.close(descriptor)
    libc.prctl(no_new_privileges, size(1), size(0), size(0), size(0))
    return bool(libc.syscall(restrict, rules, 0) == 0)
