"""A place in a merged config, read together with the source of the classes that it names."""

from __future__ import annotations

from functools import reduce
from operator import getitem
from typing import TYPE_CHECKING, Any, Iterator, TypeVar

from ..guest.values import UNKNOWN
from ..results import KeyPath, Location, spell_key

if TYPE_CHECKING:
    from ..source.definition import Definition
    from ..source.installation import Installation
    from ..source.registry import Registry
    from .loader import Config
    from .trace import Variable

T = TypeVar("T")
KIND_BY_KEY = {
    **dict.fromkeys(["dataset", "datasets"], "dataset"),
    **dict.fromkeys(["pipeline", "transforms", "pre_transform"], "transform"),
    **dict.fromkeys(["val_evaluator", "test_evaluator"], "metric"),
    **dict.fromkeys(["custom_hooks", "default_hooks"], "hook"),
}


class Node:
    """A value and its key path. Indexing never fails.

    `node["num_classes"]` is the config's value, or else the default of the class that `node` names. Its `value` is
    None where there is neither, and UNKNOWN where that class's source can't tell.

    Attributes:
        parent: the dict or list that holds it; None for the root.
        path: the keys and positions that lead to it from the root.
        written: whether the config sets it. A class's default is not written.
    """

    __slots__ = ("_children", "_config", "_definition", "_dicts", "_registry", "parent", "path", "value", "written")

    def __init__(self, config: Config, registry: Registry) -> None:
        self._config = config
        self._registry = registry
        self._definition: Any = UNKNOWN
        self._children: dict[str | int, Node] = {}
        self._dicts: list[Node] | None = None
        self.parent: Node | None = None
        self.path: KeyPath = ()
        self.value: Any = config.values
        self.written = True

    def __repr__(self) -> str:
        return f"<{self.key} = {self.value!r:.60}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self.path == other.path and self._config is other._config

    def __hash__(self) -> int:
        return hash(self.path)

    def __bool__(self) -> bool:
        """Whether the value is known and true."""
        return self.value is not UNKNOWN and bool(self.value)

    def __iter__(self) -> Iterator[Node]:
        """The entries that a dict or list holds."""
        if isinstance(self.value, dict):
            return (self._child(key, value, self.written) for key, value in self.value.items())
        items = self.value if isinstance(self.value, (list, tuple)) else ()
        return (self._child(position, value, self.written) for position, value in enumerate(items))

    def __getitem__(self, key: str | int) -> Node:
        if key in self._children:
            return self._children[key]
        value = self.value
        if isinstance(value, dict):
            if key in value:
                return self._child(key, value[key], self.written)
            if "type" in value:
                signature = self.definition.signature if self.definition else None
                if signature and key in signature.defaults:
                    return self._child(key, signature.defaults[str(key)], False)
                return self._child(key, None if self.definition and self.definition.is_complete else UNKNOWN, False)
        elif isinstance(value, (list, tuple)) and isinstance(key, int) and -len(value) <= key < len(value):
            return self._child(key % len(value), value[key], self.written)
        return self._child(key, UNKNOWN if value is UNKNOWN else None, False)

    def _child(self, key: str | int, value: Any, written: bool) -> Node:
        """Each is made once, so that its class is looked up once."""
        if key in self._children:
            return self._children[key]
        child = self._children[key] = object.__new__(Node)
        child._children, child._dicts = {}, None
        child._config, child._registry, child._definition = self._config, self._registry, UNKNOWN
        child.parent, child.path, child.value, child.written = self, (*self.path, key), value, written
        return child

    def at(self, key: str) -> Node:
        """The node that a dotted key leads to from here: `at("a.b")` is `self["a"]["b"]`."""
        return reduce(getitem, key.split("."), self)

    def get(self, kind: type[T]) -> T | None:
        """The value if it has this type, else None. A bool is no int."""
        matches = isinstance(self.value, kind) and (kind is bool or not isinstance(self.value, bool))
        return self.value if matches else None

    def each(self) -> list[Node]:
        """The dicts here, for a key that takes one or a list of them."""
        return [self] if isinstance(self.value, dict) else [item for item in self if isinstance(item.value, dict)]

    def walk(self) -> Iterator[Node]:
        """Every dict at or below this node, outermost first."""
        if not isinstance(self.value, (dict, list, tuple)):
            return iter(())
        if self._dicts is None:
            found = [self] if isinstance(self.value, dict) else []
            members = self.value.items() if isinstance(self.value, dict) else enumerate(self.value)
            for key, value in members:
                if isinstance(value, (dict, list, tuple)):
                    found += self._child(key, value, self.written).walk()
            self._dicts = found
        return iter(self._dicts)

    def is_within(self, other: Node) -> bool:
        """Whether this node is `other`, or lies below it."""
        return self.path[: len(other.path)] == other.path

    @property
    def key(self) -> str:
        """The path as `--cfg-options` spells it."""
        return spell_key(self.path)

    @property
    def location(self) -> Location:
        """Where the value was set. For a default, it is the dict that leaves the value out."""
        return self._config.origins.trace(self._nearest_written().path).location

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The config's variables that the value came from, nearest first."""
        return self._config.origins.trace(self.path).variables if self.written else ()

    @property
    def inheritance_depth(self) -> int:
        """How many `_base_` steps away the value was set: 0 in the config itself, -1 by `--cfg-options`."""
        return self._config.origins.depth(self.location) + (not self.written)

    def unread_variables(self) -> list[Node]:
        """The top-level names that the user's file or overrides set, and that the file never reads. Ask the root."""
        from .unread import unread_names

        return [self[name] for name in unread_names(self._config)]

    def uses(self) -> list[Node]:
        """The values that came from a variable with this top-level node's name, in any file."""
        assert self.parent is not None
        paths = self._config.origins.uses(str(self.path[0]))
        return [use for use in (reduce(getitem, path, self.parent) for path in paths) if use.written]

    @property
    def installation(self) -> Installation:
        """The training environment in which this config's types are looked up."""
        return self._registry.installation

    def _nearest_written(self) -> Node:
        return self if self.written or self.parent is None else self.parent._nearest_written()

    @property
    def type(self) -> str | None:
        """This dict's `type`, without its scope or module."""
        name = self.value.get("type") if isinstance(self.value, dict) else None
        return name.rpartition(".")[2] if isinstance(name, str) else None

    @property
    def scope(self) -> str:
        """The package whose registries this dict's `type` is looked up in."""
        own = self.value.get("_scope_") if isinstance(self.value, dict) else None
        return own if isinstance(own, str) else self.parent.scope if self.parent is not None else self._registry.scope

    @property
    def definition(self) -> Definition | None:
        """The class that this dict's `type` names, if it can be found."""
        if self._definition is UNKNOWN:
            self._definition = None if self.type is None else self._find_definition(self.value["type"])
        found: Definition | None = self._definition
        return found

    def _find_definition(self, name: str) -> Definition | None:
        keys = [key for key in self.path if isinstance(key, str)]
        kinds = [KIND_BY_KEY[key] for key in keys if key in KIND_BY_KEY]
        if keys[:1] == ["data"] and len(keys) == 2:
            kinds = ["dataset"]
        likely = self._registry.find(name, self.scope, kinds[-1] if kinds else "other")
        is_certain = bool(kinds) and (keys[-1] in KIND_BY_KEY or keys[0] == "data") and "metrics" not in self.value
        return likely if likely or is_certain else self._registry.find(name, self.scope)

    @property
    def class_name(self) -> str:
        """The package and name of the class that this dict builds, as in "mmdet.FPN"; empty if it isn't found."""
        return f"{self.definition.package}.{self.definition.name}" if self.definition else ""

    @property
    def is_upstream(self) -> bool:
        """Whether this dict builds a class that a known release has, changed or not, and not one of the project's."""
        return self.definition is not None and self.definition.is_upstream

    @property
    def is_stock(self) -> bool:
        """Whether the code of this dict's class, and of its ancestors, is that of a release that cfglint knows."""
        lineage = self.definition.lineage if self.definition else ()
        return self.is_upstream and all(cls.is_stock for cls in lineage if cls.readable)

    def is_a(self, *names: str) -> bool:
        """Whether this dict builds one of these classes, or one derived from it."""
        return self.definition.is_a(*names) if self.definition else self.type in names
