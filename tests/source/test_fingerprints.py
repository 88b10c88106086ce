import ast

import pytest

from cfglint.source import fingerprints
from cfglint.source.fingerprints import differences, fingerprints_of, new_pieces

FIRST = b"""
LIMIT = 3
def score(x): return x[1:2, 0]
class Head(Base):
    NAMES = ('a', 'b')
    def loss(self, labels):
        weights = f'{self.name:>{LIMIT}}'
        return score(labels)
    def predict(self): return 1
"""
SECOND = FIRST.replace(b"score(labels)", b"score(labels) * 2").replace(b"return 1", b"return 2")


@pytest.fixture
def two_releases(monkeypatch):
    monkeypatch.setattr(fingerprints, "released", lambda package: fingerprints_of(FIRST) | fingerprints_of(SECOND))


@pytest.mark.parametrize(
    "old, new, added, changed",
    [
        (b"\n", b"  # ours\r\n", [], []),
        (b"labels):", b"labels: list) -> float:\n        'The loss.'", [], []),
        (b"('a', 'b')", b'(\n"a",\n"b",\n)', [], []),
        (b"return 1", b"return 2", [], []),  # A checkout between the two.
        (b"return 1", b"return 3", [], ["Head.predict"]),
        (b"'b'", b"'c'", [], ["Head.NAMES"]),
        (b"1:2", b"1:3", [], ["score"]),
        (b"= 3", b"= 4", [], ["LIMIT"]),
        (b"(Base)", b"(Other)", [], ["Head"]),
        (b"    def predict(self): return 1\n", b"", [], ["Head"]),
        (b"class Head", b"class Ours", ["Ours"], []),
    ],
)
def test_only_code_counts(two_releases, old, new, added, changed):
    assert differences(FIRST.replace(old, new), "mmdet") == (added, changed)


def test_a_change_is_its_new_statements(two_releases):
    loss = ast.parse("def loss(self, labels, more):\n  if more:\n    labels -= 1\n  return score(labels)").body
    assert [type(piece) for piece in new_pieces("loss", loss, "mmdet")] == [ast.Name, ast.AugAssign]


def test_every_python_gives_the_catalogue_s_fingerprints():
    assert fingerprints.fingerprint(b"".join(sorted(fingerprints_of(FIRST)))).hex() == "0d914e9f"
