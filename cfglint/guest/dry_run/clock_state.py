"""Notices what hooks change in a job: any setting of its model, its loader, its dataset or its pipeline."""

from __future__ import annotations

import collections
import re
from types import FunctionType, ModuleType
from typing import Any, Iterator, NamedTuple, Tuple

import torch

from .provenance import attributes_of

Path = Tuple[str, ...]
ABSENT = object()
LONGEST_LIST = 64
MOST_HOLDERS = 20_000
NOT_SETTINGS = re.compile(r"_hooks|^_buffers$|^_parameters$|^_non_persistent|^_iterator$|^data_(?:list|infos)$|cache")
NOT_OF_A_STEP = re.compile(r"Runner|Loop|Hook|Logger|MessageHub|Visualizer|COCO|LVIS|Tensor|Parameter")
LOADER_BOOKKEEPING = ("training", "_iterator", "_DataLoader__initialized")
FROZEN: Path = ("requires_grad",)


class Change(NamedTuple):
    """`path` starts at "model" or "loader", or is `FROZEN`. `is_new` if `owner` had no such attribute before."""

    path: Path
    value: object = None
    is_new: bool = False
    owner: object = None

    @property
    def is_of_dataset(self) -> bool:
        return self.path[:2] == ("loader", "dataset")

    @property
    def words(self) -> str:
        if self.path == FROZEN:
            return "the frozen parts"
        if self.path[0] == "model":
            return ".".join(name for name in self.path if name != "_modules")
        if self.is_of_dataset:
            return "the pipeline" if re.search("pipeline|skip_type", " ".join(self.path)) else "the dataset"
        return "the batch size" if self.path[-1] == "batch_size" else "the data loader"


class JobState:
    """A shallow copy of each dict and list that the job's objects hold. Comparing them costs well under 1 ms."""

    def __init__(self, model: Any, loader: Any) -> None:
        self._loader = loader
        self._weights = list(model.parameters())
        self._trained = [weight.requires_grad for weight in self._weights]
        holders = list(_holders(model, loader))
        self._dicts = _Copies(dict, [holder for holder in holders if isinstance(holder.items, dict)])
        self._lists = _Copies(list, [holder for holder in holders if isinstance(holder.items, list)])

    def changes(self, loader: Any) -> list[Change]:
        """Those since the last call. `loader` is the one that the job now trains on."""
        found = [*self._dicts.changes(), *self._lists.changes()]
        trained = [weight.requires_grad for weight in self._weights]
        if trained != self._trained:
            found.append(Change(FROZEN))
        if loader is not self._loader:
            found.append(Change(("loader",)))
        self._trained, self._loader = trained, loader
        return [change for change in found if change.path[-1] not in LOADER_BOOKKEEPING]


class _Holder(NamedTuple):
    """A dict or a list, which may be the attributes of `owner`."""

    path: Path
    items: Any
    owner: object


class _Copies:
    def __init__(self, kind: Any, holders: list[_Holder]) -> None:
        self._kind, self._holders = kind, holders
        self._live = [holder.items for holder in holders]
        self._copies = list(map(self._copy, self._live))

    def _copy(self, items: Any) -> Any:
        return dict(dict.items(items)) if self._kind is dict else list.copy(items)

    def _are_equal(self, live: list[Any], copies: list[Any]) -> bool:
        try:
            return all(map(self._kind.__eq__, live, copies))
        except Exception:  # An array has been replaced, and arrays have no plain equality.
            return False

    def changes(self) -> Iterator[Change]:
        if self._are_equal(self._live, self._copies):
            return
        for at, (path, items, owner) in enumerate(self._holders):
            before = self._copies[at]
            if self._are_equal([items], [before]):
                continue
            self._copies[at] = now = self._copy(items)
            if self._kind is list:
                yield Change(path)
                continue
            for name in {**before, **now}:
                if not self._are_equal([{name: before.get(name, ABSENT)}], [{name: now.get(name, ABSENT)}]):
                    yield Change((*path, str(name)), now.get(name), name not in before, owner)


def _holders(model: Any, loader: Any) -> Iterator[_Holder]:
    """Breadth first, so that each is known by its shortest path."""
    waiting: collections.deque[tuple[Path, Any]] = collections.deque([(("model",), model), (("loader",), loader)])
    seen: set[int] = set()
    while waiting and len(seen) < MOST_HOLDERS:
        path, thing = waiting.popleft()
        items = _items_of(thing)
        if items is None or id(thing) in seen or (not items and path[-1] == "_modules"):
            continue
        seen.add(id(thing))
        yield _Holder(path, items, thing)
        members = dict.items(items) if isinstance(items, dict) else enumerate(items)
        for name, value in members:
            if not isinstance(value, (int, float, str, type(None))) and not NOT_SETTINGS.search(str(name)):
                waiting.append(((*path, str(name)), value))


def _items_of(thing: Any) -> Any:
    """The container itself, or an object's attributes. None for what holds no settings."""
    if isinstance(thing, (dict, list, tuple)):
        return thing if len(thing) <= LONGEST_LIST else None
    if isinstance(thing, torch.nn.Module):
        return vars(thing)
    if isinstance(thing, (type, FunctionType, ModuleType)) or NOT_OF_A_STEP.search(type(thing).__name__):
        return None
    return vars(thing) if attributes_of(thing) else None
