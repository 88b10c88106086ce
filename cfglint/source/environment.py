"""Finds the training interpreter, and what is installed in it."""

from __future__ import annotations

import os
import re
import shutil
import sys
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Iterator, Sequence

from ..errors import CfglintError
from ..system.child import Child, ChildEnded
from ..system.text import read_source
from .releases import FRAMEWORKS

MAIN = "__main__"
PROBE_SECONDS = 60
STATED_VERSION = re.compile(
    r"^(?:_|opencv)_version_*\s*=\s*(?P<lookup>[\w.]*version\(\s*)?['\"](?P<text>[^'\"]+)", re.MULTILINE
)
OPENCV_DISTRIBUTIONS = [f"opencv{extra}-python{kind}" for extra in ("", "-contrib") for kind in ("", "-headless")]


@dataclass
class Environment:
    """The interpreter that the job will run in. `path` ends with the folders where project modules are looked for.

    It begins with those that are `ahead` of the interpreter's own, as the folder of a script is.
    """

    python: str
    source: str
    path: list[str]
    ahead: tuple[str, ...] = ()
    _located: dict[str, str | None] = field(default_factory=dict, repr=False)

    def locate(self, name: str) -> str | None:
        """The folder of a top-level package, or the file of a top-level module."""
        if name not in self._located:
            self._located[name] = self._on_path(name) or _probe(self.python, [name])["modules"][name]
        return self._located[name]

    def extended(self, ahead: Sequence[str] = (), behind: Sequence[str] = ()) -> Environment:
        """The same interpreter, with more folders to look in before and after its own."""
        front, back = (Environment(self.python, self.source, list(folders)) for folders in (ahead, behind))
        located = {}
        for name, place in self._located.items():
            vendored = front._on_path(name)
            located[name] = vendored if _is_importable(vendored) else place or back._on_path(name) or vendored
        path = list(dict.fromkeys([*ahead, *self.path, *behind]))
        return Environment(self.python, self.source, path, tuple(dict.fromkeys([*ahead, *self.ahead])), located)

    def running(self, script: str) -> Environment:
        """The same interpreter, with a script as its module `__main__`."""
        return replace(self, _located={**self._located, MAIN: script})

    def _on_path(self, name: str) -> str | None:
        for folder in self.path:
            place = os.path.join(folder, name)
            if os.path.isfile(os.path.join(place, "__init__.py")):
                return place
            if os.path.isfile(place + ".py"):
                return place + ".py"
        namespaces = (os.path.join(folder, name) for folder in self.path)
        return next((place for place in namespaces if os.path.isdir(place)), None)

    def has(self, package: str) -> bool:
        """Whether a real package has this name. A mere folder of that name, as in `configs/mmdet`, is none."""
        return _is_importable(self.locate(package))

    def version(self, package: str) -> str | None:
        """The version that an installed package states in its `version.py`, or that it looks up there by name."""
        stated = STATED_VERSION.search(read_source(os.path.join(self.locate(package) or os.devnull, "version.py")))
        if stated and stated["lookup"]:
            return self.distribution_version(stated["text"])
        return stated and stated["text"]

    def distribution_version(self, name: str) -> str | None:
        """The version in the installer's record of a distribution."""
        from importlib.metadata import distributions

        return next((record.version for record in distributions(name=name.replace("-", "_"), path=self.path)), None)

    @cached_property
    def opencv_version(self) -> str | None:
        """That of the job's `cv2`. Its distributions overwrite each other, so the package has the first word."""
        if not self.is_for_training or not self.locate("cv2"):
            return None
        versions = {self.version("cv2")} - {None} or set(map(self.distribution_version, OPENCV_DISTRIBUTIONS)) - {None}
        version = versions.pop() if len(versions) == 1 else None
        return version and ".".join(version.split(".")[:3])

    @property
    def is_for_training(self) -> bool:
        """cfglint's own environment may have the `torch` extra, which doesn't make it the job's."""
        return any(map(self.has, FRAMEWORKS)) if self.python == sys.executable else self.can_train

    @property
    def can_train(self) -> bool:
        return any(map(self.has, FRAMEWORKS)) or (self.has("torch") and (self.has("mmengine") or self.has("mmcv")))


def _is_importable(place: str | None) -> bool:
    return place is not None and (not os.path.isdir(place) or os.path.isfile(os.path.join(place, "__init__.py")))


def find_environment(python: str | None, project_path: Sequence[str] | None = None) -> Environment:
    """The interpreter that was named, else the first likely one that can train, else cfglint's own.

    `project_path` follows the interpreter's own module path, and defaults to the current folder.
    """
    project_path = [os.getcwd()] if project_path is None else project_path
    if python is not None:
        found = shutil.which(os.path.expanduser(python)) or shutil.which(os.path.join(python, "bin", "python"))
        if found is None:
            raise CfglintError(f"the training interpreter {python} does not exist, or can't be run")
        return _describe(os.path.abspath(found), "as given", project_path)
    tried = {sys.executable}
    for candidate, source in _candidates():
        if candidate == sys.executable:
            environment = _describe(candidate, source, project_path)
        elif candidate in tried:
            continue
        else:
            tried.add(candidate)
            try:
                environment = _describe(candidate, source, project_path)
            except CfglintError:
                continue
        if environment.can_train:
            return environment
    return _describe(sys.executable, "cfglint's own", project_path)


def _candidates() -> Iterator[tuple[str, str]]:
    for variable, source in ("VIRTUAL_ENV", "the active virtual environment"), ("CONDA_PREFIX", "the active conda one"):
        python = os.path.join(os.environ.get(variable, os.devnull), "bin", "python")
        if os.access(python, os.X_OK):
            yield python, source
    on_path = shutil.which("python") or shutil.which("python3")
    if on_path:
        yield os.path.abspath(on_path), "found on PATH"


def _describe(python: str, source: str, project_path: Sequence[str]) -> Environment:
    reply = _probe(python, [*FRAMEWORKS, "mmengine", "mmcv", "torch"])
    environment = Environment(python, source, [*reply["path"], *project_path])
    for name, place in reply["modules"].items():
        is_package = place is not None and os.path.isfile(os.path.join(place, "__init__.py"))
        environment._located[name] = place if is_package else environment._on_path(name)
    return environment


def _probe(python: str, names: list[str]) -> Any:
    try:
        with Child(python, "probe") as child:
            child.send(names)
            try:
                return child.receive(PROBE_SECONDS)
            except ChildEnded as ended:
                last_line = "".join(child.output().strip().splitlines()[-1:])
                raise CfglintError(f"{python} is not a working Python 3.7 or later: it {ended}. {last_line}") from None
    except TimeoutError:
        raise CfglintError(f"{python} did not start within {PROBE_SECONDS} s") from None
    except OSError as error:
        raise CfglintError(f"can't run {python}: {error.strerror}") from None
