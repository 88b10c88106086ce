"""Records which config dict each object is built from, and which of those objects gave each tensor.

A job copies, merges and unpacks its dicts on the way to a constructor, and their keys stay the same string objects
through all of that. So each dict of the config gets keys of its own, equal to those that it had, and any later dict is
known by the identity of its keys.
"""

from __future__ import annotations

import functools
import sys
import weakref
from collections import Counter, OrderedDict
from types import FrameType, ModuleType
from typing import Any, Callable, Iterator, NamedTuple, Tuple, Union

from ..protocol import Built

Key = Tuple[Union[str, int], ...]
REGISTRY_MODULES = ("mmengine.registry", "mmcv.utils.registry")
DEEPEST_NESTING = 3


class _Name(NamedTuple):
    """A key of a config dict. Holding `original` keeps `text` from ever becoming the interned string."""

    text: str
    original: str
    holder: Key


class _Tags:
    """A `Built` for each of some objects, by identity. It keeps none of them alive."""

    def __init__(self) -> None:
        self._tags: dict[int, tuple[weakref.ref[Any], Built]] = {}

    def put(self, thing: object, tag: Built) -> None:
        identity = id(thing)
        if type(thing).__weakrefoffset__:
            self._tags[identity] = weakref.ref(thing, lambda _: self._tags.pop(identity, None)), tag

    def get(self, thing: object) -> Built | None:
        reference, tag = self._tags.get(id(thing), (None, None))
        return tag if reference and reference() is thing else None


_names: dict[int, _Name] = {}
_written: set[Key] = set()
_objects, _tensors = _Tags(), _Tags()


def record(config: Any) -> None:
    """Start recording. Call it once with the whole config, as a dict, before anything is built from it."""
    # A dict that is in several places belongs to the deepest: the others are the config's variables.
    places = sorted(keyed_dicts(config, ()), key=lambda place: len(place[0]))
    for key, settings in {id(settings): (key, settings) for key, settings in places}.values():
        _mark(settings, key)
    _watch_registries()
    hooks = sys.modules.get("torch.nn.modules.module")
    if hooks and hasattr(hooks, "register_module_forward_hook"):  # From torch 1.7.
        hooks.register_module_forward_hook(_tag_outputs)


def keyed_dicts(value: Any, key: Key) -> Iterator[tuple[Key, Any]]:
    """Every dict at or below a value. It asks only `dict`, since a lazy config imports what it is asked for."""
    if isinstance(value, dict):
        yield key, value
        for name, item in dict.items(value):
            if isinstance(name, (str, int)):
                yield from keyed_dicts(item, (*key, name))
    elif isinstance(value, (list, tuple)):
        for position, item in enumerate(value):
            yield from keyed_dicts(item, (*key, position))


def _mark(settings: Any, holder: Key) -> None:
    if isinstance(settings, OrderedDict):  # It keeps its keys in a second place.
        return
    items = list(dict.items(settings))
    dict.clear(settings)
    for original, value in items:
        name = original
        if type(original) is str and len(original) > 1:  # Python has only one object for each shorter string.
            name = original[:1] + original[1:]
            _names[id(name)] = _Name(name, original, holder)
            _written.add((*holder, name))
        dict.__setitem__(settings, name, value)


def _watch_registries() -> None:
    """Old releases build with `build_from_cfg` alone, which every module has imported by name."""
    homes = [sys.modules[name] for name in REGISTRY_MODULES if name in sys.modules]
    modules = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    for home in homes:
        if hasattr(home.Registry, "build"):
            home.Registry.build = _recording(home.Registry.build, 1)
        original, recording = home.build_from_cfg, _recording(home.build_from_cfg, 0)
        for module in modules:
            if vars(module).get("build_from_cfg") is original:
                vars(module)["build_from_cfg"] = recording


def _recording(build: Callable[..., Any], position: int) -> Callable[..., Any]:
    """`build`, whose argument at `position` is the config dict."""

    @functools.wraps(build)
    def build_and_record(*args: Any, **kwargs: Any) -> Any:
        key = key_of(args[position] if len(args) > position else kwargs.get("cfg"))
        built = build(*args, **kwargs)
        if key:
            _objects.put(built, Built(key, type(built).__name__))
        return built

    return build_and_record


def _tag_outputs(module: Any, inputs: Any, outputs: Any) -> None:
    part = _objects.get(module)
    if part:
        for tensor in tensors_in(outputs):
            _tensors.put(tensor, part)


def tensors_in(value: Any, depth: int = DEEPEST_NESTING) -> Iterator[Any]:
    """The value if it is a tensor, or those in its lists, tuples and dicts."""
    kind = type(value)
    if issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ())):
        yield value
    elif depth and issubclass(kind, (list, tuple, dict)):
        members = dict.values(value) if issubclass(kind, dict) else value
        for item in members:
            yield from tensors_in(item, depth - 1)


def as_dict(value: Any) -> dict[object, object] | None:
    """The value if it is a dict, the dict inside it if it is a `Config`, or else None."""
    if type(value).__name__ == "Config":
        value = attributes_of(value).get("_cfg_dict")
    return value if issubclass(type(value), dict) else None


def attributes_of(thing: object) -> dict[str, object]:
    """Its own, read without calling any of its methods."""
    try:
        return dict(object.__getattribute__(thing, "__dict__"))
    except (AttributeError, TypeError):
        return {}


def key_of(settings: Any, share: float = 0.0) -> Key | None:
    """Where the config has the dict that this one was made from. None unless this share of its keys are from there."""
    settings = as_dict(settings)
    if settings is None:
        return None
    names = [_names[id(name)] for name in dict.keys(settings) if id(name) in _names]
    for name in names:
        if name.text == "type":
            return name.holder
    for holder, count in Counter(name.holder for name in names).most_common(1):
        if count >= share * len(settings):
            return holder
    return None


def is_recording() -> bool:
    return bool(_names)


def is_written(key: Key) -> bool:
    return key in _written


def built_as(thing: object) -> Built | None:
    """None for an object that no registry built from the config."""
    return _objects.get(thing)


def giver_of(tensor: object) -> Built | None:
    """The outermost part of the model that returned this very tensor."""
    return _tensors.get(tensor)


def being_built(frame: FrameType) -> Key | None:
    """The dict that a registry is building, if this is the frame that records it."""
    is_ours = frame.f_globals is globals() and frame.f_code.co_name == "build_and_record"
    return frame.f_locals.get("key") if is_ours else None
