"""Tells the record of inputs about all that doesn't go through Python's file functions."""

from __future__ import annotations

import functools
import io
import multiprocessing.process
import os
import re
import sys
from importlib.machinery import ExtensionFileLoader, FileFinder, SourceFileLoader, SourcelessFileLoader
from typing import Any, Iterator

from ..importing import when_imported
from ..stack import GUEST, origin
from .callers import is_called_by_project
from .inputs import Inputs

# Compiled functions that read the file which their first argument names, and have closed it by the end of a dry run.
READERS = [("h5py.h5f", "open"), ("cv2", "imreadmulti")]
QUOTED_FILE = re.compile(rb"""["']([\w./~-]*[\w-]\.\w{1,8})["']""")
# Code reads a variable through these, as in `os.getenv` and `os.path.expandvars`.
VARIABLE_MODULES = ("os", "collections.abc", "posixpath")


def watch(inputs: Inputs) -> None:
    _watch_code(inputs)
    _watch_searches(inputs)
    _watch_variables(inputs)
    _watch_processes(inputs)
    for module, function in READERS:
        when_imported(module, functools.partial(_watch_reader, inputs, function))


def saw_config(inputs: Inputs, value: Any, root: str = "") -> None:
    """Each file that a value of the config names, by itself or under the nearest `data_root`."""
    if isinstance(value, str):
        inputs.saw_named(value)
        inputs.saw_named(os.path.join(root, value))
    elif isinstance(value, dict):
        root = value["data_root"] if isinstance(value.get("data_root"), str) else root
        saw_config(inputs, list(value.values()), root)
    elif isinstance(value, list):
        for item in value:
            saw_config(inputs, item, root)


def _saw_code(inputs: Inputs, file: str) -> None:
    """With the files that a module of the project's names in quotes, from the job's folder or from its own."""
    inputs.saw_file(file)
    if file.endswith(".py") and origin(file) == "project" and not file.startswith(GUEST) and os.path.isfile(file):
        with open(file, "rb") as source:
            names = set(map(os.fsdecode, QUOTED_FILE.findall(source.read())))
        for name in names:
            inputs.saw_named(os.path.expanduser(name))
            inputs.saw_named(os.path.join(os.path.dirname(file), name))


def _watch_code(inputs: Inputs) -> None:
    """At the loaders, since a module that is loaded from a file need never be in `sys.modules`."""

    def watched(execute: Any) -> Any:
        def execute_watched(loader: Any, module: Any) -> None:
            _saw_code(inputs, loader.path)
            execute(loader, module)

        return execute_watched

    for loader in (SourceFileLoader, SourcelessFileLoader, ExtensionFileLoader):
        loader.exec_module = watched(loader.exec_module)  # type: ignore[method-assign]
    for module in list(sys.modules.values()):
        file = getattr(module, "__file__", None)
        if file:
            inputs.saw_file(file)
    open_code = getattr(io, "open_code", None)  # From Python 3.8, `runpy` opens a script with this.

    def open_watched(path: str) -> Any:
        _saw_code(inputs, path)
        return open_code(path)  # type: ignore[misc]

    if open_code:
        io.open_code = open_watched


def _watch_searches(inputs: Inputs) -> None:
    """A new file may shadow the module that was found, or be one that wasn't."""
    find = FileFinder.find_spec

    def find_watched(finder: Any, name: str, target: Any = None) -> Any:
        module = name.rpartition(".")[2]
        inputs.saw_search(finder.path, module)
        spec = find(finder, name, target)
        if module in finder._path_cache and not (spec and spec.origin and "__init__." in spec.origin):
            inputs.saw_search(os.path.join(finder.path, module), "__init__")  # That folder may become a package.
        return spec

    FileFinder.find_spec = find_watched  # type: ignore[method-assign,assignment]


def _watch_variables(inputs: Inputs) -> None:
    """Libraries copy all of them for a program that they start. A name that came from such a listing doesn't count."""
    kind: Any = type(os.environ)
    get, iterate = kind.__getitem__, kind.__iter__
    listed: dict[object, object] = {}

    def get_watched(environ: Any, name: Any) -> Any:
        if isinstance(name, (str, bytes)) and listed.get(name) is not name:
            inputs.saw_variable(os.fsdecode(name), is_called_by_project(VARIABLE_MODULES))
        return get(environ, name)

    def iterate_watched(environ: Any) -> Iterator[object]:
        if is_called_by_project(VARIABLE_MODULES):
            inputs.saw_every_variable()
        return (listed.setdefault(name, name) for name in iterate(environ))

    kind.__getitem__, kind.__iter__ = get_watched, iterate_watched


def _watch_processes(inputs: Inputs) -> None:
    """Only a fork goes on keeping the record."""
    start = multiprocessing.process.BaseProcess.start

    def start_watched(process: Any) -> None:
        method = process._start_method or multiprocessing.get_start_method(allow_none=True)
        if (method or multiprocessing.get_all_start_methods()[0]) != "fork":
            inputs.lose_sight()
        start(process)

    multiprocessing.process.BaseProcess.start = start_watched  # type: ignore[method-assign,assignment]


def _watch_reader(inputs: Inputs, function: str, module: Any) -> None:
    read = getattr(module, function, None)

    def read_watched(*args: Any, **kwargs: Any) -> Any:
        for path in (*args[:1], kwargs.get("filename")):
            if isinstance(path, (str, bytes, os.PathLike)):
                inputs.saw_file(os.fsdecode(path))
        return read(*args, **kwargs)  # type: ignore[misc]

    if read:
        setattr(module, function, read_watched)
