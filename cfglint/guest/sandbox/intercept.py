"""Sends every file function of Python, and the usual ones of compiled libraries, through the overlay."""

from __future__ import annotations

import contextlib
import errno
import functools
import importlib
import io
import os
import pathlib
import posix
import shutil
import sys
import tempfile
from typing import Any, Callable, Iterator

from ..importing import when_imported
from .inputs import Inputs
from .listing import Listing
from .overlay import Overlay, failure

Function = Callable[..., Any]
REPLACES = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
UPDATES = os.O_RDWR | os.O_CREAT
CHANGES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
MODE_FLAGS = {"w": REPLACES, "x": REPLACES | os.O_EXCL, "a": os.O_WRONLY | os.O_CREAT, "+": os.O_RDWR}
ON_THE_LINK_ITSELF = ("lstat", "readlink", "lchown", "lchmod", "lchflags")
# Functions that open a file in compiled code: the module, the function, the path's position and keyword, and the flags.
COMPILED = [
    ("cv2", "imread", 0, "filename", os.O_RDONLY),
    ("cv2", "imwrite", 0, "filename", REPLACES),
    ("cv2", "imwritemulti", 0, "filename", REPLACES),
    ("cv2", "VideoWriter", 0, "filename", REPLACES),
    ("torch.serialization", "save", 1, "f", REPLACES),
    ("torch.jit", "save", 1, "f", REPLACES),
    ("sqlite3", "connect", 0, "database", UPDATES),
]


class Replacement:
    """Stands for a built-in function. Like one, and unlike a `def`, it doesn't become a method in a class."""

    def __init__(self, original: Function, handler: Function, module: str) -> None:
        functools.update_wrapper(self, original, updated=())
        self.__module__, self._name = module, original.__name__
        self._call = functools.partial(handler, original)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __reduce__(self) -> str:
        """By name, as in `pool.map(os.remove, files)`, so that a forked worker gets the replacement too."""
        return self._name


def _is_path(value: object) -> bool:
    """An empty one is left to the system, which refuses it."""
    return isinstance(value, (str, bytes, os.PathLike)) and bool(os.fspath(value))


def _spelled(path: Any, dir_fd: int | None = None) -> str:
    """As text that needs no file descriptor beside it."""
    if isinstance(path, int):
        return f"/proc/self/fd/{path}"
    return os.fsdecode(path) if dir_fd is None else os.path.join(f"/proc/self/fd/{dir_fd}", os.fsdecode(path))


@contextlib.contextmanager
def _named(path: Any) -> Iterator[None]:
    """An error names the path that the job gave."""
    try:
        yield
    except OSError as error:
        error.filename = os.fspath(path) if _is_path(path) else path
        raise


class Interceptor:
    """Each handler takes the original function, then the arguments of the call."""

    def __init__(self, overlay: Overlay, inputs: Inputs) -> None:
        self._overlay, self._inputs = overlay, inputs

    def install(self) -> None:
        handlers: dict[str, Function] = {
            "open": self._open_descriptor,
            "stat lstat access readlink chdir getxattr listxattr statvfs": self._look,
            "listdir scandir": self._list,
            "mkdir mkfifo mknod": self._create,
            "symlink": self._symlink,
            "link": self._link,
            "truncate": self._truncate,
            "remove unlink rmdir": self._remove,
            "rename replace": self._move,
            "chmod fchmod lchmod chown fchown lchown utime setxattr removexattr chflags lchflags": self._describe,
        }
        replacements = {id(io.open): Replacement(io.open, self._open, "io")}
        for names, handler in handlers.items():
            for original in (getattr(os, name) for name in names.split() if hasattr(os, name)):
                replacements[id(original)] = Replacement(original, handler, "os")
        _replace_everywhere(replacements)
        for module in (shutil, tempfile):  # These keep the originals in default arguments and in tests of support.
            importlib.reload(module)
        for name, function, position, keyword, flags in COMPILED:
            when_imported(name, functools.partial(self._wrap_compiled, function, position, keyword, flags))

    def _to_open(self, path: Any, flags: int, dir_fd: int | None = None) -> Any:
        spelled, follow = _spelled(path, dir_fd), not flags & (os.O_EXCL | os.O_NOFOLLOW)
        redirected = self._overlay.redirected(spelled, follow)
        if flags & os.O_EXCL or not flags & (os.O_WRONLY | os.O_TRUNC):
            self._inputs.saw_file(redirected or spelled)
        if flags & CHANGES:
            place = self._overlay.locate(spelled, follow)
            self._inputs.asked_about(self._overlay.actual(os.path.dirname(place)))
            return self._overlay.to_write(place, flags)
        return redirected or path

    def _open(self, original: Function, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if not _is_path(file) or kwargs.get("opener"):  # An opener goes on to `os.open`.
            return original(file, mode, *args, **kwargs)
        flags = 0
        for letter in mode:
            flags |= MODE_FLAGS.get(letter, 0)
        with _named(file):
            return original(self._to_open(file, flags), mode, *args, **kwargs)

    def _open_descriptor(self, original: Function, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        with _named(path):
            opened = self._to_open(path, flags, kwargs.get("dir_fd")) if _is_path(path) else path
            return original(opened, flags, *args, **kwargs)

    def _look(self, original: Function, path: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not _is_path(path):
            return original(path, *args, **kwargs)
        spelled, answer = _spelled(path, kwargs.get("dir_fd")), None
        redirected = self._overlay.redirected(spelled, _follows(original, kwargs))
        try:
            with _named(path):
                answer = original(redirected or path, *args, **kwargs)
            return answer
        finally:
            note = self._inputs.passed_through if original.__name__ == "lstat" else self._inputs.asked_about
            note(redirected or spelled, answer if isinstance(answer, os.stat_result) else None)

    def _list(self, original: Function, path: Any = ".") -> Any:
        if not _is_path(path):
            return original(path)
        with _named(path):
            self._inputs.saw_folder(self._overlay.redirected(_spelled(path)) or _spelled(path))
            folder = self._overlay.locate(_spelled(path))
            names: Any = self._overlay.names_in(folder)
            if names is None and self._overlay.redirected(_spelled(path)) is None:
                return original(path)
            names = posix.listdir(folder) if names is None else names
        names = [os.fsencode(name) for name in names] if isinstance(os.fspath(path), bytes) else names
        return names if original.__name__ == "listdir" else Listing(os.fspath(path), names)

    def _place(self, path: Any, dir_fd: int | None = None) -> str:
        if not isinstance(path, int) and not os.fspath(path):
            raise failure(errno.ENOENT, path)
        place = self._overlay.locate(_spelled(path, dir_fd), follow=False)
        for asked in (os.path.dirname(place), place):
            self._inputs.asked_about(self._overlay.actual(asked))
        return place

    def _create(self, original: Function, path: Any, *args: Any, dir_fd: int | None = None, **kwargs: Any) -> None:
        with _named(path):
            original(self._overlay.to_create(self._place(path, dir_fd)), *args, **kwargs)

    def _symlink(self, original: Function, src: Any, dst: Any, *_: Any, dir_fd: int | None = None, **__: Any) -> None:
        with _named(dst):
            original(src, self._overlay.to_create(self._place(dst, dir_fd)))

    def _link(self, original: Function, src: Any, dst: Any, **options: Any) -> None:
        """A write through a hard link would reach the real file, so this makes a copy."""
        source = self._overlay.actual(self._place(src, options.get("src_dir_fd")))
        target = self._place(dst, options.get("dst_dir_fd"))
        if os.path.lexists(target):
            raise failure(errno.EEXIST, dst)
        self._overlay.copy(source, self._overlay.to_create(target))

    def _truncate(self, original: Function, path: Any, length: int) -> None:
        with _named(path):
            original(self._to_open(path, os.O_WRONLY) if _is_path(path) else path, length)

    def _remove(self, original: Function, path: Any, *, dir_fd: int | None = None) -> None:
        remove = self._overlay.remove_folder if original.__name__ == "rmdir" else self._overlay.remove_file
        with _named(path):
            remove(self._place(path, dir_fd))

    def _move(self, original: Function, src: Any, dst: Any, **options: Any) -> None:
        with _named(src):
            source, target = self._place(src, options.get("src_dir_fd")), self._place(dst, options.get("dst_dir_fd"))
            self._overlay.move(source, target)

    def _describe(self, original: Function, path: Any, *args: Any, **kwargs: Any) -> None:
        with _named(path):
            spelled = _spelled(path, kwargs.pop("dir_fd", None))
            actual = self._overlay.to_describe(self._overlay.locate(spelled, _follows(original, kwargs)))
            if actual:
                original(path if isinstance(path, int) else actual, *args, **kwargs)

    def _wrap_compiled(self, name: str, position: int, keyword: str, flags: int, module: Any) -> None:
        def to_open(path: Any) -> Any:
            is_file = _is_path(path) and not os.fsdecode(path).startswith((":memory:", "file:"))
            return self._to_open(path, flags) if is_file else path

        def call(original: Function, *args: Any, **kwargs: Any) -> Any:
            if len(args) > position:
                args = (*args[:position], to_open(args[position]), *args[position + 1 :])
            elif keyword in kwargs:
                kwargs[keyword] = to_open(kwargs[keyword])
            return original(*args, **kwargs)

        original = getattr(module, name, None)
        if original:
            replacement = Replacement(original, call, module.__name__)
            if hasattr(original, "fourcc"):
                replacement.fourcc = original.fourcc  # type: ignore[attr-defined]
            setattr(module, name, replacement)


def _follows(function: Function, options: Any) -> bool:
    return function.__name__ not in ON_THE_LINK_ITSELF and options.get("follow_symlinks", True)


def _replace_everywhere(replacements: dict[int, Replacement]) -> None:
    """In every module that already has a name for one of the originals, but for those that define them."""
    owners: list[Any] = [module for name, module in list(sys.modules.items()) if name not in ("posix", "_io")]
    owners.append(getattr(pathlib, "_NormalAccessor", None))  # Up to Python 3.10.
    for owner in owners:
        for name, value in list(getattr(owner, "__dict__", {}).items()):
            if id(value) in replacements:
                setattr(owner, name, replacements[id(value)])
    for replacement in replacements.values():
        if replacement.__wrapped__ in os.supports_follow_symlinks:  # type: ignore[attr-defined]
            os.supports_follow_symlinks.add(replacement)
