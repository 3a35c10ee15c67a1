"""Sends Python's file functions through the overlay."""

from __future__ import annotations

import errno
import functools
import io
import os
import pathlib
import shutil
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..rebinding import rebind
from .overlay import Overlay

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_AUDITED = {"open", "os.remove", "os.rename", "os.truncate"}
_FOLDER_ARGUMENTS = {"dir_fd", "src_dir_fd", "dst_dir_fd"}
_FIRST = ("file", "path", "src")  # What those functions call their first argument.


class _Entries(list[Any]):
    """What `os.scandir` returns."""

    def __next__(self) -> Any:
        if not self:
            raise StopIteration
        return self.pop()

    def __enter__(self) -> _Entries:
        return self

    def __exit__(self, *_: Any) -> None:
        pass

    close = __exit__


def _is_path(value: Any) -> bool:
    return isinstance(value, (str, bytes, os.PathLike))


class _Functions:
    """Each takes the real function, and then its arguments."""

    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay

    def open(self, real: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if set(mode) & set("wax+"):
            file = self._overlay.for_writing(file, "b" in mode, keep="w" not in mode)
        else:
            file = self._overlay.for_reading(file)
        return real(file, mode, *args, **kwargs)

    def os_open(self, real: Any, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        if flags & _WRITES:
            path = self._overlay.for_writing(path, keep=not flags & os.O_TRUNC)
        else:
            path = self._overlay.for_reading(path)
        return real(path, flags, *args, **kwargs)

    def read(self, real: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        return real(self._overlay.for_reading(path), *args, **kwargs)

    def set_attributes(self, real: Any, path: Any, *args: Any, **kwargs: Any) -> None:
        if self._overlay.may_change(path := self._overlay.for_reading(path)):
            real(path, *args, **kwargs)

    def truncate(self, real: Any, path: Any, length: int) -> None:
        real(self._overlay.for_writing(path, keep=True), length)

    def mkdir(self, _: Any, path: Any, *args: Any, **kwargs: Any) -> None:
        self._overlay.make_folder(path, *args, **kwargs)

    def remove(self, real: Any, path: Any, *args: Any, **kwargs: Any) -> None:
        self._overlay.remove(path, lambda: real(path, *args, **kwargs))

    def rmdir(self, real: Any, path: Any, **kwargs: Any) -> None:
        if os.listdir(path):
            raise OSError(errno.ENOTEMPTY, os.strerror(errno.ENOTEMPTY), path)
        self.remove(real, path, **kwargs)

    def rename(self, _: Any, src: Any, dst: Any, **__: Any) -> None:
        self._overlay.rename(src, dst)

    def symlink(self, real: Any, src: Any, dst: Any, *args: Any, **kwargs: Any) -> None:
        self._overlay.link(dst, lambda: real(src, dst, *args, **kwargs))

    def scandir(self, real: Any, path: Any) -> Iterator[Any]:
        with real(path) as entries:
            return _Entries(self._overlay.listed(path, list(entries)))

    def listdir(self, _: Any, path: Any) -> list[Any]:
        return [entry.name for entry in os.scandir(path)]


def _refuse_changes(overlay: Overlay, event: str, args: tuple[Any, ...]) -> None:
    """An audit hook, for the ways around the functions above. It can only raise."""
    if event not in _AUDITED:
        return
    if event == "open":
        paths = [args[0]] if args[2] & _WRITES else []
    else:
        paths = list(args[: 2 if event == "os.rename" else 1])
    for path in filter(_is_path, paths if not overlay.is_acting else ()):
        with overlay.acting():
            is_file = os.path.isfile(path)
        by_folder = event in ("os.remove", "os.rename") and max(args[len(paths) :]) >= 0
        if by_folder or (is_file and not overlay.may_change(path)):
            raise PermissionError(
                errno.EACCES, "`wavecast run` changes no file that is there", path
            )


def guard_files(overlay: Overlay) -> None:
    functions = _Functions(overlay)
    handlers: dict[Callable[..., Any], str] = {
        functions.os_open: "open",
        functions.read: "stat lstat access listxattr getxattr",
        functions.set_attributes: "chmod utime setxattr",
        functions.truncate: "truncate",
        functions.mkdir: "mkdir",
        functions.remove: "remove unlink",
        functions.rmdir: "rmdir",
        functions.rename: "rename replace",
        functions.symlink: "symlink link",
        functions.scandir: "scandir",
        functions.listdir: "listdir",
    }

    def guarded(real: Any, handler: Callable[..., Any]) -> Any:
        @functools.wraps(real)
        def function(*args: Any, **kwargs: Any) -> Any:
            path = args[0] if args else next(filter(_is_path, map(kwargs.get, _FIRST)), None)
            by_folder = any(kwargs.get(name) is not None for name in _FOLDER_ARGUMENTS)
            if overlay.is_acting or by_folder or not _is_path(path):
                return real(*args, **kwargs)
            return handler(real, *args, **kwargs)

        return function

    replacements = {
        real: guarded(real, handler)
        for handler, names in handlers.items()
        for real in (getattr(os, name) for name in names.split() if hasattr(os, name))
    }
    replacements[io.open] = guarded(io.open, functions.open)
    replacements[shutil.rmtree] = guarded(shutil.rmtree, functions.remove)
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        able.update([replacements[real] for real in able & replacements.keys()])
    rebind(replacements, aliases=True)
    if accessor := getattr(pathlib, "_NormalAccessor", None):  # Python 3.10 keeps its own there.
        for name, real in list(vars(accessor).items()):
            if callable(real) and real in replacements:
                setattr(accessor, name, staticmethod(replacements[real]))
    sys.addaudithook(functools.partial(_refuse_changes, overlay))
