"""Describes where something went wrong: the frames, and the objects that were at work in them."""

from __future__ import annotations

import inspect
import linecache
import os
import re
import sys
import threading
import traceback
from types import FrameType
from typing import TYPE_CHECKING, Any, Iterable, Iterator, Tuple

from .dry_run import provenance
from .dry_run.provenance import Key, as_dict
from .dry_run.statements import Statement
from .protocol import Built, Crash, Frame, Module, Stack, Stage

if TYPE_CHECKING:
    from .protocol import Origin

GUEST = os.path.join(os.path.dirname(os.path.abspath(__file__)), "")
STANDARD_LIBRARY = os.path.join(os.path.dirname(os.__file__), "")
INSTALLED = re.compile(r".*/(?:site|dist)-packages/")
STYLE_CODES = re.compile(r"\x1b\[[0-9;]*m")
LONGEST_MESSAGE = 2000
Place = Tuple[FrameType, int]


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


def _stack(places: list[Place], model: Any) -> Stack:
    frames: list[Frame] = []
    owners: list[object] = []
    for frame, line in places:
        file = frame.f_code.co_filename
        if file.startswith(GUEST):
            continue
        source = linecache.getline(file, line).strip()
        frames.append(Frame(INSTALLED.sub("", file), line, frame.f_code.co_name, source, origin(file)))
        if "self" in frame.f_locals:
            owners.insert(0, frame.f_locals["self"])
    return Stack(frames, _parts(places), modules_of(model, owners))


def _parts(places: list[Place]) -> list[Built]:
    """What is at work or being built, innermost first. That includes a class that is called with `**settings`."""
    if not provenance.is_recording():
        return []
    parts: dict[Key, Built] = {}
    may_construct = True
    for frame, line in reversed(places):
        key = provenance.being_built(frame)
        found = [Built(key)] if key else []
        if _is_of_job(frame) and may_construct:
            found += map(Built, Statement(frame, line).unpacked())
        for part in filter(None, [*found, provenance.built_as(frame.f_locals.get("self"))]):
            parts.setdefault(tuple(part.key), part)
        if _is_of_job(frame):
            may_construct = frame.f_code.co_name == "__init__"
    return list(parts.values())


def _is_of_job(frame: FrameType) -> bool:
    """False for cfglint, torch and Python, for a decorator, and for the special methods of a config or a dict."""
    code = frame.f_code
    if code.co_filename.startswith(GUEST) or origin(code.co_filename) not in ("project", "library"):
        return False
    if code.co_name.startswith("__") and as_dict(frame.f_locals.get("self")) is not None:
        return False
    return bool(code.co_argcount or not code.co_flags & inspect.CO_VARARGS)


def _statements(places: list[Place]) -> Iterator[Statement]:
    """The one that failed and then those that called it, as far as the innermost part of the job."""
    for depth in reversed(range(len(places))):
        frame, line = places[depth]
        if provenance.being_built(frame):
            return
        if _is_of_job(frame):
            yield Statement(frame, line, _owner(frame.f_locals.get("self"), places[:depth]))
        if provenance.built_as(frame.f_locals.get("self")) and _is_of_job(frame):
            return


def _owner(thing: object, callers: list[Place]) -> Key | None:
    """The key of the dict that an object was built from, or that the nearest registry is building it from."""
    part = provenance.built_as(thing)
    if part:
        return tuple(part.key)
    for frame, _ in reversed(callers):
        key = provenance.being_built(frame)
        if key:
            return key
        if frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is not thing:
            return None
    return None


def _giver(places: list[Place], refuser: Built) -> Built | None:
    """The part, outside the refuser, that gave a tensor to the failing statement or to its nearest caller."""
    inside = tuple(refuser.key)
    for frame, line in reversed(places):
        if not _is_of_job(frame):
            continue
        for tensor in provenance.tensors_in(Statement(frame, line).values()):
            giver = provenance.giver_of(tensor)
            if giver and tuple(giver.key[: len(inside)]) != inside:
                return giver
    return None


def _sizes(values: list[Any]) -> list[int]:
    sizes = [value for value in values if type(value) is int]
    sizes += [len(value) for value in values if type(value) in (list, tuple)]
    sizes += [int(side) for value in values for tensor in provenance.tensors_in(value, 0) for side in tensor.shape]
    return list(dict.fromkeys(sizes))


def current_stack(model: Any = None) -> Stack:
    """Another thread's stack continues the main one's, which is waiting for it, as under DataParallel."""
    places = list(traceback.walk_stack(sys._getframe()))
    main = threading.main_thread()
    if threading.current_thread() is not main:
        places += traceback.walk_stack(sys._current_frames().get(main.ident or 0))
    return _stack(places[::-1], model)


def _unwrapped(error: BaseException) -> tuple[BaseException, list[Place]]:
    """The error that says what happened, and its frames.

    Registries and runners raise an error again with more words, so the frames go on into the first one.
    """
    telling, places = error, list(traceback.walk_tb(error.__traceback__))
    while error.__context__ is not None and type(error.__context__) is type(error):
        if str(error.__context__) not in " ".join(map(str, error.args)):
            break
        if telling is error and places and places[-1][0].f_code.co_name.endswith("_from_cfg"):
            telling = error.__context__  # A registry adds only a class's name, and a layer of escaped quotes.
        error = error.__context__
        places += list(traceback.walk_tb(error.__traceback__))[1:]
    return telling, places


def failing_place(error: BaseException) -> Place | None:
    """The innermost line of the project or of a library that the error came through."""
    _, places = _unwrapped(error)
    return next((place for place in reversed(places) if _is_of_job(place[0])), None)


def crash_of(error: BaseException, stage: Stage, model: Any = None) -> Crash:
    error, places = _unwrapped(error)
    kind = type(error)
    stack, statements = _stack(places, model), list(_statements(places))
    return Crash(
        stage,
        stack,
        exception=kind.__name__ if kind.__name__ != "error" else f"{kind.__module__}.error",
        text=STYLE_CODES.sub("", str(error)).strip()[:LONGEST_MESSAGE],
        settings=next(filter(None, (statement.settings() for statement in statements)), ()),
        sizes=_sizes(statements[0].values()) if statements else (),
        giver=_giver(places, stack.parts[0]) if stack.parts else None,
    )
