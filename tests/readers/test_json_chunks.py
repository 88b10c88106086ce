"""The chunked reader against Python's json, on any document, any chunk size and any damage."""

import json
import random
from typing import Any

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfglint.readers.large_json.chunks import LongList, as_records, members
from cfglint.readers.limits import Unreadable


class Record(msgspec.Struct):
    a: Any = "absent"
    b: Any = "absent"


LOOKALIKES = ['},{"a":1},{', '"', "\\", '\\"', "]}", '"items":[', "é", "\ud800", "\n", ","]
KEYS = st.sampled_from(["a", "b", "items", "other", "é", '"'])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(LOOKALIKES)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=6)
LISTS = st.lists(st.dictionaries(KEYS, VALUES, max_size=3) | VALUES, max_size=10)
LAYOUTS = st.sampled_from([{"separators": (",", ":")}, {}, {"indent": 1}, {"separators": (" ,\t", "\r\n: ")}])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("json") / "file.json"

    def chunked(content, chunk_bytes, in_parts=False):
        path.write_bytes(content)
        with open(path, "rb") as file:
            found = members(file, {"items": Record}, chunk_bytes)
            return spelled({key: batches and records_of(batches, in_parts) for key, batches in found})

    return chunked


def records_of(batches, in_parts):
    spread = batches.spread(list, map) if in_parts and isinstance(batches, LongList) else ()
    return [record for part in [*spread, batches] for batch in part for record in batch]


def spelled(lists):
    """As text, so that NaN equals itself and 1 differs from 1.0."""
    return repr({key: value if key == "items" or value is None else len(value) for key, value in lists.items()})


def as_json_reads(content):
    document = json.loads(content.decode())
    if not isinstance(document, dict):
        raise ValueError("no object")
    return spelled({key: as_records(value, Record) if type(value) is list else None for key, value in document.items()})


@settings(max_examples=100)
@given(st.dictionaries(KEYS, LISTS | VALUES), LAYOUTS, st.integers(1, 120))
def test_any_document_is_read_as_json_reads_it(read, document, layout, chunk_bytes):
    content = json.dumps(document, **layout).encode()
    assert read(content, chunk_bytes) == as_json_reads(content)


def long_document(chance, length):
    items = [
        {"a": chance.choice([*LOOKALIKES[:7], 1.5, [{"a": 1}, {"b": 2}]]), "c": [[1e3, -2]], "b": place}
        for place in range(length)
    ]
    parts = [("items", items), ("other", items[:9]), ("b", {"items": [{}, {}]})]
    chance.shuffle(parts)
    return json.dumps(dict(parts), ensure_ascii=False, indent=chance.choice([None, 0])).encode()


@pytest.mark.parametrize("seed", [2, 3])
def test_a_list_read_in_parts_is_the_same_list(read, seed):
    chance = random.Random(seed)
    for _ in range(10):
        content = long_document(chance, 300)
        assert read(content, 120, in_parts=True) == as_json_reads(content)


def test_damage_is_refused_exactly_when_json_refuses_it(read):
    chance, refused = random.Random(0), 0
    for _ in range(400):
        content = bytearray(long_document(chance, 40))
        at = chance.choice([chance.randrange(len(content)), chance.randrange(12), len(content) - chance.randrange(12)])
        content[at : at + chance.choice([0, 1, 1, 9, 9999])] = chance.choice(
            [b"", b",", b'"', b"\\", b"[", b"]", b"{", b"}", b"0", b"-", b".", b"e", b"\t", b"\xff", b"NaN", b"\0"]
        )
        try:
            expected = as_json_reads(content)
        except ValueError:
            refused += 1
            with pytest.raises(Unreadable):
                read(content, 300)
        else:
            assert read(content, 300) == expected
    assert 100 < refused < 390


@pytest.mark.parametrize("chunk_bytes", [12, 999])
def test_the_last_of_a_repeated_key_counts(read, chunk_bytes):
    content = b'{"items": [{"a": 1}, {"a": 2}], "it\\u0065ms": [{"a": 3, "a": 4}, {"\\u0062": 1e999}]}'
    assert read(content, chunk_bytes) == repr({"items": [Record(a=4), Record(b=float("inf"))]})


@pytest.mark.parametrize("chunk_bytes", [16, 999])
@pytest.mark.parametrize(
    ("content", "reason", "line"),
    [
        (b'{"items": [{"a": 1},\n{"a": 2},\n{"a": 3} {"a": 4}]}', "Expecting ',' delimiter (line 3, column 10)", 3),
        (b'{"items": [{"a": 1},\n{"a": "cut', "the JSON is cut off (line 2, column 7)", 2),
        (b'{"items": [{"a": 1},\n{"c": "caf\xe9"}, {}]}', "byte 0xe9 is not UTF-8 (line 2, column 11)", 2),
        (b'{"items": []}\n{"items": []}', "more follows the end of the JSON object (line 2, column 1)", 2),
        (b'\xef\xbb\xbf{"items": []}', "byte-order mark", 1),
        ('{"items": []}'.encode("utf-16"), "UTF-16", 1),
        (b'[{"a": 1}]', "a JSON list, where an object is needed", 1),
        (b" \n", "it is empty", 1),
    ],
)
def test_a_refusal_names_the_cause_and_the_place(read, content, reason, line, chunk_bytes):
    with pytest.raises(Unreadable) as refusal:
        read(content, chunk_bytes)
    assert reason in str(refusal.value)
    assert refusal.value.line == line


@pytest.mark.parametrize("layout", [{"separators": (",", ":")}, {}, {"indent": 1}])
def test_objects_within_records_and_a_later_list_dont_mislead_the_parts(tmp_path, layout):
    items = [{"a": place, "b": [{"c": 1}, {"c": 2}, {"c": 3}]} for place in range(400)]
    (tmp_path / "file.json").write_text(json.dumps({"items": items, "other": [{"c": 4}] * 999}, **layout))
    with open(tmp_path / "file.json", "rb") as file:
        _, batches = next(members(file, {"items": Record}, 300))
        parts = list(batches.spread(list, map))
        assert [record.a for part in parts for batch in part for record in batch] == list(range(399))
        assert len(parts) > 2
        assert [record.a for batch in batches for record in batch] == [399]
