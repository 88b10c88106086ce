"""Python is the judge: whatever a rehearsal refuses, the real constructor raises on."""

import copy
import sys
from contextlib import suppress
from pathlib import Path
from textwrap import indent

import pytest
from support import only

from cfglint.plugin import UNKNOWN
from cfglint.source.environment import find_environment
from cfglint.source.index import Index
from cfglint.system.store import Store

VALUES = [None, 0, 2, 0.5, "a", [1, 2], (1, 5), {"a": 1}]
PRELUDE = """
import copy
from collections.abc import Iterable
from pathlib import Path
def sorted(items): return [1]
def fill(items): items.append(3)
def lenient(function): return lambda self, x: None

class Base:
    table = {2: object, 3: object}
    monitor = None
    changed = [7]
    def __init__(self, size=1, *, mode='a'):
        assert size != 2 and mode in ('a', 'b')
        self.size = size
    def check(self, size):
        assert size != 0.5
        self.size = 1
    def checks_later(self, size):
        yield
        assert size
    def reset(self):
        self.size = 1
        self.changed = [0]
    @property
    def pair(self): return self._pair
    @pair.setter
    def pair(self, value): self._pair = self.size = (value, value)

def allow(key): Base.table[key] = object
"""
LOOP = "if isinstance(x, (list, tuple)):\n  for y in x: assert y < 3"
ALL_BUT_LISTS = [None, 0, 2, 0.5, "a", (1, 5), {"a": 1}]
# A constructor's body, and the values of `x` that it is known to refuse.
BODIES = {
    "assert x": [None, 0],
    "assert x in (2, 3)": [None, 0, 0.5, "a", [1, 2], (1, 5), {"a": 1}],
    "allow(7)\nassert 7 in self.table": [],
    "setattr(self, 'monitor', 1)\nassert self.monitor": [],
    "self.size = 0\nself.pair = x\nassert len(self.pair) == 2 and self.size": [],
    "self.size = 0\nself.pair = x\nassert self.size": [],
    "def add(): seen.append(1)\nseen = []\nadd()\nassert seen": [],
    "add = lambda: seen.append(1)\nseen = []\nadd()\nassert seen": [],
    "self.x = x\nif self.x is None: raise ValueError": [None],
    "if isinstance(x, list): pass\nelif isinstance(x, float): assert 0 < x < 1\nelse: raise TypeError": [
        *(None, 0, 2, "a", (1, 5), {"a": 1})
    ],
    "y = x + 1": [None, "a", [1, 2], (1, 5), {"a": 1}],
    LOOP: [(1, 5)],
    "assert not isinstance(x, tuple) or all(y < 3 for y in x)": [(1, 5)],
    "if isinstance(x, dict): assert x.get('a') != 1": [{"a": 1}],
    "super().__init__(x)\nassert self.size is not None": [None, 2],
    "rest = x if isinstance(x, str) else 'c'\nsuper().__init__(mode=rest)": [v for v in VALUES if v != "a"],
    "self.size = 0\nself.check(x)\nassert self.size == 1 and x != 2": [2, 0.5],
    "self.checks_later(x)": [],
    "self.x = copy.deepcopy(x)\nfill(self.x) if id(x) and x == [1, 2] else 0\nassert x != 2": [2],
    "print(end='')\nassert x != 'a'": ["a"],
    "assert isinstance(x, list)\nx.append(3)\nassert len(x) == 3": ALL_BUT_LISTS,
    "assert isinstance(x, list)\ny = x\nfill(y)\nassert len(x) == 3": ALL_BUT_LISTS,
    "assert isinstance(x, list)\ny = [x]\ny[0] += [3]\nassert len(x) == 3": ALL_BUT_LISTS,
    "assert isinstance(x, list)\nself.y = x\nself.y += [3]\nassert len(x) == 3": ALL_BUT_LISTS,
    "self.size = x\nself.reset()\nassert self.size == 1": [],
    "self.size = x\nsetattr(self, 'size', 1)\nassert self.size == 1": [],
    "self.size = x\nsuper().reset()\nassert self.size == 1": [],
    "self.size = x\nBase.__init__(self)\nassert self.size == 1": [],
    "self.reset()\nassert self.changed == [0]": [],
    "if id(x): x = 1\nassert x == 1": [],
    "if id(x): return\nassert False": [],
    "x, y = 1, 2\nassert x == 1": [],
    "with open(__file__) as x: pass\nassert x": [],
    "import os as x\nassert x": [],
    "try: x + 1\nexcept TypeError: pass": [],
    "for y in (1, 2):\n  if y == 1: continue\n  assert y == 2": [],
    "assert id(x) or x + 1": [],
    "assert any(y is None or y + None for y in (None, 1))": [],
    "assert isinstance(x, (Iterable, int, float, type(None)))": [],
    "assert sorted(x) == [1]": [],
    "assert '%s' % (x,) and ('a' * 2000)": [],
    "def one():\n  nonlocal x\n  x = 1\none()\nassert x == 1": [],
}
SOURCE = PRELUDE + "".join(
    f"\nclass Case{number}(Base):\n    def __init__(self, x):\n{indent(body, ' ' * 8)}\n"
    for number, body in enumerate(BODIES)
)
SOURCE += "\nclass Wrapped:\n    @lenient\n    def __init__(self, x):\n        assert False\n"
SOURCE += """
class Coerced:
    def __init__(self, x):
        self.x = x
        assert self.x == 1
    def __setattr__(self, name, value): self.__dict__[name] = 1

class Located:
    def __init__(self, x):
        self.file = x / 'a.json'
        assert isinstance(x, Path)

class Secretive:
    def __init__(self): self.__x = 0

class Private(Secretive):
    def __init__(self, x):
        self.__x = x
        super().__init__()
        assert self.__x
"""


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rehearsal")
    (folder / "lab.py").write_text(SOURCE)
    return Index(find_environment(sys.executable, [str(folder)]), 3, Store(False))


def is_built(name, value):
    classes = {"__file__": __file__}
    exec(SOURCE, classes)
    with suppress(Exception):
        return bool(classes[name](copy.deepcopy(value)))
    return False


@pytest.mark.sweep
@pytest.mark.parametrize(("number", "body"), list(enumerate(BODIES)))
def test_a_rehearsal_refuses_just_what_python_does(index, number, body):
    definition = index.definition(f"lab.Case{number}")
    refused = [value for value in VALUES if definition.refusal({"x": value})]
    assert refused == BODIES[body] == [value for value in VALUES if not is_built(definition.name, value)]


@pytest.mark.parametrize("name", ["Coerced", "Private"])
def test_an_attribute_may_not_be_what_was_last_assigned(index, name):
    assert is_built(name, 2)
    assert index.definition(f"lab.{name}").refusal({"x": 2}) is None


def test_text_may_be_a_path_in_the_config(index):
    assert is_built("Located", Path("data"))
    assert index.definition("lab.Located").refusal({"x": "data"}) is None
    assert index.definition("lab.Located").refusal({"x": None})


def test_what_is_unknown_is_never_refused(index):
    assert index.definition("lab.Case0").refusal({"x": UNKNOWN}) is None
    assert index.definition(f"lab.Case{list(BODIES).index(LOOP)}").refusal({"x": [UNKNOWN, 1]}) is None
    assert index.definition("lab.Wrapped").refusal({"x": 1}) is None


def test_a_refusal_names_its_line_and_values(index):
    refusal = index.definition("lab.Base").refusal({"mode": "c"})
    assert SOURCE.splitlines()[refusal.location.line - 1].strip() == f"assert {refusal.code}"
    assert (refusal.error, refusal.values) == (None, {"mode": "c", "size": 1})


@pytest.mark.stack
def test_a_rule_that_knows_the_cause_speaks_alone(check, mm3):
    config = "_base_ = 'sample_configs/cascade_rcnn.py'\n_base_.train_dataloader.dataset.pipeline[3].prob = 0"
    assert only(check(config, python=mm3)).rule == "value-mistyped"
    assert only(check(config, python=mm3, ignore=["value-mistyped"])).rule == "argument-invalid"
