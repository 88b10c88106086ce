"""What the indexer keeps of a module. Values are stored as `cfglint.guest.values` encodes them."""

from __future__ import annotations

from typing import Any, Dict, List, Optional, Tuple

from msgspec import Struct

OUTLINE_VERSION = 9


class ParentCall(Struct, omit_defaults=True):
    """A constructor's call to the next one: `super().__init__`, `super(after, self).__init__` or `base.__init__`."""

    positional: List[Any] = []
    keywords: Dict[str, Any] = {}
    forwards_kwargs: bool = False
    after: Optional[str] = None
    base: Optional[str] = None


class Constructor(Struct, omit_defaults=True):
    """An `__init__`. `taken` holds the keys that it reads from its `**kwargs`, with any default that it gives them.

    It is `opaque` when it does something with its arguments that can't be followed. `computes` lists the arguments
    whose values it works out for its parent.
    """

    names: List[str] = []
    defaults: Dict[str, Any] = {}
    has_kwargs: bool = False
    taken: Dict[str, Any] = {}
    opaque: bool = False
    computes: List[str] = []
    parent: Optional[ParentCall] = None


class ClassOutline(Struct, omit_defaults=True):
    """`assigns` lists the attributes of `self` that its methods change, and `keys` the strings that they mention.

    `passes` are the keys that they put into dicts by keyword or attribute. `lines` has the first and the last of
    `__init__` and of each method that may raise, unless a decorator may change it.
    """

    line: int
    bases: List[str] = []
    constructor: Optional[Constructor] = None
    attributes: Dict[str, Any] = {}
    methods: List[str] = []
    assigns: List[str] = []
    keys: List[str] = []
    passes: List[str] = []
    lines: Dict[str, Tuple[int, int]] = {}


class ModuleOutline(Struct, omit_defaults=True):
    """`names` maps each imported name or alias to a dotted name. A registration is (registry, name, dotted name).

    `patches` are the attributes that it, or a function of it, changes on things that it imports.
    `open_registries` are those to which the module adds names that only running it would show. `digest` tells
    whether a file of a package is the one that was outlined. In a framework's module, `added` are the classes that no
    known release has, and `changed` the functions, constants and members of classes that differ from every release's.
    """

    names: Dict[str, str] = {}
    stars: List[str] = []
    imports: List[str] = []
    constants: Dict[str, Any] = {}
    classes: Dict[str, ClassOutline] = {}
    functions: List[str] = []
    registrations: List[Tuple[str, str, str]] = []
    open_registries: List[str] = []
    patches: List[str] = []
    error: Optional[str] = None
    digest: str = ""
    added: List[str] = []
    changed: List[str] = []


class PackageOutline(Struct):
    version: Optional[str]
    modules: Dict[str, ModuleOutline]
