"""A class as its source describes it: ancestors, attributes, and the arguments that reach its constructors."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Iterator, Mapping

from ..guest.values import UNKNOWN
from ..results import Location
from . import uses
from .expressions import CONTAINERS
from .outline import ClassOutline
from .rehearsal import Refusal, Source, rehearse

if TYPE_CHECKING:
    from .index import Index

TAKE_NO_ARGUMENTS = ("Module", "ABC", "Dataset", "Sampler", "Generic", "Protocol")


@dataclass
class Signature:
    """The keys that a config may give a class, through every `**kwargs` on the way to its ancestors.

    `defaults` holds what each argument is when the config is silent, even one that the config may not set.
    An `open` signature may take keys other than `accepted`. The config must give those that are `required`.
    """

    accepted: list[str] = field(default_factory=list)
    required: list[str] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)
    open: bool = False


class Definition:
    """A class. One whose source was not read, such as torch's `Module`, is not `readable` and is otherwise empty.

    Attributes:
        qualified_name: its `module` and its `name`, joined by a dot.
        package: the top-level package of its module.
    """

    def __init__(self, index: Index, qualified_name: str, outline: ClassOutline | None) -> None:
        self.qualified_name = qualified_name
        self.module, _, self.name = qualified_name.rpartition(".")
        self.package = qualified_name.partition(".")[0]
        self.readable = outline is not None
        self._index = index
        self._outline = outline or ClassOutline(0)
        self._refusals: dict[str, Refusal | None] = {}
        self._sources: dict[str, Source | None] = {}

    def __repr__(self) -> str:
        return f"<class {self.qualified_name}>"

    @property
    def location(self) -> Location:
        """Where the class is written. A class from the catalogue has no file."""
        file = self._index.file_of(self.module)
        return Location(file, self._outline.line) if file and self.readable else Location()

    @cached_property
    def is_upstream(self) -> bool:
        """Whether a known release of its framework has this class. A fork may have changed its code."""
        if not self._index.is_framework(self.package):
            return False
        module = self._index.module(self.module)
        return module is None or self.name not in module.added

    @property
    def is_stock(self) -> bool:
        """Whether the class's own code is that of a release that cfglint knows."""
        return self.is_upstream and not self.changes

    @cached_property
    def changes(self) -> tuple[str, ...]:
        """The class's own methods and attributes that are those of no known release: all of them, if it is new."""
        module = self._index.module(self.module) if self.readable else None
        if module is None:
            return ()
        if not self.is_upstream or self.name in module.changed:
            return tuple(dict.fromkeys([*self._outline.methods, *self._outline.attributes]))
        return tuple(name.partition(".")[2] for name in module.changed if name.startswith(f"{self.name}."))

    @cached_property
    def lineage(self) -> tuple[Definition, ...]:
        """The class and its ancestors, in method resolution order."""
        self.__dict__["lineage"] = (self,)  # Ends the recursion if a class derives from itself.
        bases = [self._index.definition(base) for base in self._outline.bases]
        if len(bases) == 1 and self not in bases[0].lineage:
            return (self, *bases[0].lineage)
        lines = [line for line in [*(list(base.lineage) for base in bases), bases] if line]
        order = [self]
        while lines:
            heads = [line[0] for line in lines]
            first = next((head for head in heads if not any(head in line[1:] for line in lines)), heads[0])
            if first not in order:
                order.append(first)
            lines = [rest for rest in ([item for item in line if item is not first] for line in lines) if rest]
        return tuple(order)

    @cached_property
    def is_complete(self) -> bool:
        """Whether every ancestor that could matter was read."""
        return all(ancestor.readable or ancestor.name in TAKE_NO_ARGUMENTS for ancestor in self.lineage)

    def is_a(self, *names: str) -> bool:
        """Whether it is, or derives from, one of these classes. A name may carry its package: `mmdet.DiceLoss`."""
        return not self._names.isdisjoint(names)

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(name for item in self.lineage for name in (item.name, f"{item.package}.{item.name}"))

    def owner(self, member: str) -> Definition | None:
        """The nearest class in the lineage that defines this method or class attribute."""
        for ancestor in self.lineage:
            if member in ancestor._outline.methods or member in ancestor._outline.attributes:
                return ancestor
        return None

    def attribute(self, name: str) -> Any:
        """A class attribute such as `METAINFO`: None if there is none, UNKNOWN if it is computed."""
        owner = self.owner(name)
        if owner is None:
            return None if self.is_complete else UNKNOWN
        return self._index.value(owner._outline.attributes[name]) if name in owner._outline.attributes else UNKNOWN

    def assigns(self, *attributes: str) -> bool:
        """Whether this class's own methods change one of these attributes of `self`."""
        return any(attribute in self._outline.assigns for attribute in attributes)

    def computes(self, *arguments: str) -> bool:
        """Whether this class's own constructor works out one of these arguments for its parent's."""
        constructor = self._outline.constructor
        return constructor is not None and any(argument in constructor.computes for argument in arguments)

    def mentions(self, *keys: str) -> bool:
        """Whether this class's own source holds one of these strings, or reads a `gt_*` attribute of that name."""
        return any(map(self._outline.keys.__contains__, keys))

    @cached_property
    def keys(self) -> frozenset[str]:
        """All that this class's own source `mentions` or `passes`."""
        return frozenset([*self._outline.keys, *self._outline.passes])

    @cached_property
    def strings(self) -> frozenset[str]:
        """All that this class and its ancestors `mention`."""
        return frozenset(key for ancestor in self.lineage for key in ancestor._outline.keys)

    def passes(self, key: str) -> bool:
        """Whether this class's own source puts this key into a dict, as into the config of a part that it builds."""
        return key in self._outline.passes

    def hands_on(self, argument: str) -> bool:
        """Whether the installed source of this class or an ancestor gives this argument to some other code."""
        classes = (uses.class_at(ancestor.location) for ancestor in self.lineage)
        return any(uses.hands_on(cls, argument) for cls in classes if cls)

    def parameters(self, method: str) -> list[str] | None:
        """The parameters of a method in the installed source; None if it may take others, or can't be read."""
        owner = self.owner(method)
        cls = uses.class_at(owner.location) if owner else None
        return uses.parameters_of(cls, method) if cls else None

    @cached_property
    def signature(self) -> Signature:
        """The keys that a config may give the class, and their defaults."""
        result, reachable = Signature(), True
        passed: dict[str, Any] = {}
        positional: list[Any] = []
        for ancestor in self._constructors():
            constructor = ancestor._outline.constructor
            if constructor is None:
                result.open |= reachable and ancestor.name not in TAKE_NO_ARGUMENTS
                break
            passed.update(zip(constructor.names, positional))
            for name, default in {**dict.fromkeys(constructor.names), **constructor.taken}.items():
                has_default = name in constructor.defaults or name in constructor.taken
                if reachable and name not in passed and name not in result.accepted:
                    result.accepted.append(name)
                    if not (has_default or result.open or constructor.opaque):
                        result.required.append(name)
                if name in result.required:
                    continue
                if name in passed:
                    result.defaults.setdefault(name, self._index.value(passed[name]))
                elif has_default:
                    value = UNKNOWN if result.open else self._index.value(constructor.defaults.get(name, default))
                    result.defaults.setdefault(name, value)
            forwards = constructor.parent is not None and constructor.parent.forwards_kwargs
            result.open |= reachable and (constructor.opaque or (constructor.has_kwargs and not forwards))
            reachable &= forwards
            passed = {name: value for name, value in passed.items() if forwards and name not in constructor.names}
            if constructor.parent:
                passed.update(constructor.parent.keywords)
                positional = constructor.parent.positional
        result.open |= self.owner("__new__") is not None
        return result

    def refusal(self, arguments: Mapping[str, Any]) -> Refusal | None:
        """Where a constructor is sure to raise on these arguments, as far as the installed source shows.

        A value may be UNKNOWN. An argument that is left out has its default.
        """
        key = repr(arguments)
        if key not in self._refusals:
            chain = [] if self.owner("__new__") else [item._source("__init__") for item in self._constructors()]
            self._refusals[key] = rehearse(chain, arguments, self._fixed_member, self._is_plain_attribute)
        return self._refusals[key]

    def _fixed_member(self, name: str) -> Any:
        """What `self.name` is, if no code changes it: a method's source, or a stock class's table of choices.

        Any other class attribute is a default or a registry, which code can change in more ways than can be followed.
        """
        owner = self.owner(name)
        if owner is None or any(ancestor.assigns(name) for ancestor in self.lineage):
            return UNKNOWN
        if not all(ancestor.readable for ancestor in self.lineage[: self.lineage.index(owner)]):
            return UNKNOWN
        if source := owner._source(name):
            return source
        value = self.attribute(name) if self.is_upstream else UNKNOWN
        return value if isinstance(value, CONTAINERS) and value else UNKNOWN

    def _is_plain_attribute(self, name: str) -> bool:
        """Whether setting `self.name` runs no code, as a property or a `__setattr__` would."""
        if self.owner("__setattr__") or self.owner("__getattribute__"):
            return False
        return self.attribute(name) is not UNKNOWN if self.owner(name) else self.is_complete or self.is_upstream

    def _source(self, method: str) -> Source | None:
        if method not in self._sources:
            self._sources[method] = self._read_source(method)
        return self._sources[method]

    def _read_source(self, method: str) -> Source | None:
        lines, module = self._outline.lines.get(method), self._index.module(self.module)
        file = self.location.file if lines else None
        if not (file and lines and module):
            return None
        names = {*module.names, *module.constants, *module.classes, *module.functions}
        origins = module.names.items()
        framework_names = {name for name, origin in origins if self._index.is_framework(origin.partition(".")[0])}
        return Source(file, lines, names, framework_names)

    def _constructors(self) -> Iterator[Definition]:
        """The classes whose `__init__` runs, in order. It ends at the first class that was not read."""
        waiting = list(self.lineage)
        while waiting:
            ancestor = waiting.pop(0)
            constructor = ancestor._outline.constructor
            if ancestor.readable and constructor is None:
                continue
            if ancestor.name in ("ABC", "Generic") and not ancestor.readable:
                continue
            yield ancestor
            if constructor is None or constructor.parent is None:
                return
            names = [item.name for item in waiting]
            if constructor.parent.base:
                base = self._index.definition(constructor.parent.base)
                waiting = waiting[waiting.index(base) :] if base in waiting else []
            elif constructor.parent.after in names and constructor.parent.after != ancestor.name:
                waiting = waiting[names.index(constructor.parent.after) + 1 :]
