"""Describes where something went wrong: the frames, and the objects that were at work in them."""

from __future__ import annotations

import linecache
import os
import re
import sys
import threading
import traceback
from types import FrameType
from typing import TYPE_CHECKING, Any, Iterable

from .protocol import Crash, Frame, Module, Stack, Stage

if TYPE_CHECKING:
    from .protocol import Origin

GUEST = os.path.join(os.path.dirname(os.path.abspath(__file__)), "")
STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
INSTALLED = re.compile(r".*/(?:site|dist)-packages/")
LONGEST_MESSAGE = 2000


def type_name(settings: Any) -> str:
    """The `type` of a config's dict, without its scope; empty for anything else."""
    kind = settings.get("type") if isinstance(settings, dict) else None
    return kind.rpartition(".")[2] if isinstance(kind, str) else getattr(kind, "__name__", "")


def origin(file: str) -> Origin:
    """Whose code the file is: torch's, another library's, Python's or the project's."""
    if INSTALLED.match(file):
        return "torch" if re.search(r"-packages/torch/", file) else "library"
    return "python" if file.startswith((STANDARD_LIBRARY, "<frozen")) else "project"


def modules_of(model: Any, owners: Iterable[object]) -> list[Module]:
    """Those of the objects that are parts of the model, which may be None."""
    names = {} if model is None else {id(module): name for name, module in model.named_modules()}
    return [Module(names[id(owner)], type(owner).__name__) for owner in owners if id(owner) in names]


def _stack(places: Iterable[tuple[FrameType, int]], model: Any) -> Stack:
    frames: list[Frame] = []
    owners: list[object] = []
    types: list[str] = []
    for frame, line in places:
        file, function = frame.f_code.co_filename, frame.f_code.co_name
        if file.startswith(GUEST):
            continue
        source = linecache.getline(file, line).strip()
        frames.append(Frame(INSTALLED.sub("", file), line, function, source, origin(file)))
        if function == "build_from_cfg":
            types.insert(0, type_name(frame.f_locals.get("cfg")))
        elif "self" in frame.f_locals:
            owners.insert(0, frame.f_locals["self"])
            types.insert(0, type(owners[0]).__name__)
    return Stack(frames, list(dict.fromkeys(types)), modules_of(model, owners))


def current_stack(model: Any = None) -> Stack:
    """Another thread's stack continues the main one's, which is waiting for it, as under DataParallel."""
    places = list(traceback.walk_stack(sys._getframe()))
    main = threading.main_thread()
    if threading.current_thread() is not main:
        places += traceback.walk_stack(sys._current_frames().get(main.ident or 0))
    return _stack(reversed(places), model)


def crash_of(error: BaseException, stage: Stage, model: Any = None) -> Crash:
    """Registries and hooks raise an error again with more words, so the frames go on into the first one."""
    places = list(traceback.walk_tb(error.__traceback__))
    inner = error
    while inner.__context__ and type(inner.__context__) is type(error) and str(inner.__context__) in str(error):
        inner = inner.__context__
        places += list(traceback.walk_tb(inner.__traceback__))[1:]
    kind = type(error)
    name = kind.__name__ if kind.__name__ != "error" else f"{kind.__module__}.error"
    return Crash(stage, _stack(places, model), name, str(error).strip()[:LONGEST_MESSAGE])
