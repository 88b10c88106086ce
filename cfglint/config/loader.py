"""Has mmengine evaluate configs in a child process, with a time limit."""

from __future__ import annotations

import os
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Callable, Iterator, Mapping, NamedTuple, Optional, Sequence

from ..errors import CfglintError
from ..guest.values import decode
from ..results import KeyPath
from ..source.environment import Environment
from ..system.child import Child, ChildEnded
from .failures import LoadFailure, explain_failure, failure_without_answer, without_settings

if TYPE_CHECKING:
    from ..guest.loading import LoadReply, LoadRequest
    from .origins import Origins

BASE_DEPTH_LIMIT = 100
START_SECONDS = 120


class ScriptEdits(NamedTuple):
    """What a training script changes in a config: it fills in `${key}` references, or replaces `data_root`."""

    fills_references: bool = False
    data_root: str | None = None


NO_EDITS = ScriptEdits()
ScriptEditor = Callable[["Config", Environment], Optional[ScriptEdits]]


@dataclass
class Config:
    """A merged config. `bases` gives the bases of every file in its chain, by absolute path.

    A `draft` is the text that was loaded in place of the file's own. `module_path` is what it adds to `sys.path`.
    `edited` has the keys that a script was seen to change, each with that script; None until it has run.
    """

    file: str
    values: dict[str, Any]
    bases: dict[str, list[str]]
    overrides: Sequence[str] = ()
    lazy: bool = False
    draft: str | None = None
    module_path: tuple[str, ...] = ()
    edited: Mapping[KeyPath, str] | None = None

    def source(self) -> str:
        if self.draft is not None:
            return self.draft
        with open(self.file, encoding="utf-8", newline="") as stream:
            return stream.read()

    @cached_property
    def origins(self) -> Origins:
        from .origins import Origins

        return Origins(self)


class Loader:
    """Uses the training interpreter's mmengine where it has one, and otherwise cfglint's own."""

    def __init__(self, environment: Environment, timeout: float, script_edits: ScriptEditor) -> None:
        self._script_edits = script_edits
        self._environment = environment
        self._timeout = timeout
        self._stand_in = not (environment.is_for_training and environment.has("mmengine"))
        self._legacy = self._stand_in and (environment.version("mmcv") or "").startswith(("0.", "1."))
        self._scratch = tempfile.TemporaryDirectory(prefix="cfglint-")
        self._start()

    def _start(self) -> None:
        self._python = sys.executable if self._stand_in else self._environment.python
        self._child = Child(self._python, "load_config", {"OPENBLAS_NUM_THREADS": "1"})
        self._ready = False

    def __enter__(self) -> Loader:
        return self

    def __exit__(self, *exception: object) -> None:
        self._child.close()
        self._scratch.cleanup()

    def load(self, file: str, overrides: Sequence[str] = (), draft: str | None = None) -> Config | LoadFailure:
        self._request(file, overrides, draft)
        loaded = self._as_script_sees(self._answer(file, overrides), draft)
        return replace(loaded, draft=draft) if isinstance(loaded, Config) else loaded

    def load_all(self, files: Sequence[str], overrides: Sequence[str] = ()) -> Iterator[Config | LoadFailure]:
        """Each config is evaluated while the caller works on the one before."""
        for position, file in enumerate(files):
            if position == 0:
                self._request(file, overrides)
            result = self._as_script_sees(self._answer(file, overrides))
            for following in files[position + 1 : position + 2]:
                self._request(following, overrides)
            yield result

    def _as_script_sees(self, loaded: Config | LoadFailure, draft: str | None = None) -> Config | LoadFailure:
        """A training script may edit a config before the overrides apply, so one that it changes is loaded again."""
        if isinstance(loaded, LoadFailure):
            return loaded
        edits = self._script_edits(loaded, self._environment)
        if edits is None:
            return loaded
        self._request(loaded.file, loaded.overrides, draft, edits)
        return self._answer(loaded.file, loaded.overrides)

    def _request(
        self, file: str, overrides: Sequence[str], draft: str | None = None, edits: ScriptEdits = NO_EDITS
    ) -> None:
        request: LoadRequest = {
            "file": file,
            "draft": draft,
            "overrides": list(overrides),
            "folder": os.getcwd(),
            "path": list(self._environment.path),
            "scratch": self._scratch.name,
            "stand_in": self._stand_in,
            "legacy": self._legacy,
            "depth_limit": BASE_DEPTH_LIMIT,
            "fills_references": edits.fills_references,
            "data_root": edits.data_root,
        }
        self._child.send(request)

    def _answer(self, file: str, overrides: Sequence[str]) -> Config | LoadFailure:
        self._wait_until_ready()
        try:
            reply: LoadReply = self._child.receive(self._timeout)
        except (TimeoutError, ChildEnded) as error:
            failure = failure_without_answer(file, error, self._timeout, self._child)
            self._child.close()
            self._start()
            return failure
        if "error" in reply:
            return explain_failure(file, reply["error"], overrides)
        values, module_path = decode(reply["values"]), tuple(reply["path"])
        if not values:
            return without_settings(file)
        return Config(file, values, reply["bases"], tuple(overrides), reply["lazy"], module_path=module_path)

    def _wait_until_ready(self) -> None:
        try:
            self._ready = self._ready or bool(self._child.receive(START_SECONDS))
        except (TimeoutError, ChildEnded):
            last_line = "".join(self._child.output().strip().splitlines()[-1:]) or "it gave no answer"
            raise CfglintError(f"{self._python} can't import mmengine: {last_line}") from None
