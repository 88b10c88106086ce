"""The kernel's reading of COCO annotations against Python's, on sound, odd and damaged JSON."""

import json
import math
import random
from decimal import Decimal
from functools import partial
from unittest.mock import patch

import msgspec
import numpy as np
import pytest
from pycocotools import mask

from cfglint.model.sources import CocoSource
from cfglint.readers.coco import reader, tables
from cfglint.readers.coco.annotations import Annotations
from cfglint.readers.large_json.chunks import members
from cfglint.scan.scanner import Scanner
from cfglint.system.store import Store

pytestmark = pytest.mark.skipif(tables.kernel is None, reason="the C kernel is not built")

LAYOUTS = [{"separators": (",", ":")}, {}, {"indent": 4}, {"indent": "\t"}, {"separators": (" ,\r\n", " : ")}]
ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 0.0, -0.0, 1.0, 0.5, 1e-7, 2**31, 2**53 + 1, 2**63 - 1, 2**63, 10**30, 10**90),
    *("", "0", "7", "é\n", "\U0001f600", [], [[]], {}, [{}], [1, 2, 3, 4], [[0, 0, 1, 0, 1, 0.5]], [[1, 2, 3, 4]]),
    *({"size": [0, 0], "counts": ""}, {"size": [0, 0], "counts": []}, {"size": [1, 1], "counts": "QPPPPPP0"}),
]
DAMAGE = [
    *("", " ", "\n", "\f", "\0", ",", ":", "[", "]", "{", "}", '"', "\\", "\\u00", "\\ud800", "é", "-", "+", ".", "e"),
    *("0", "1", "9" * 20, "e2", "E-400", "e999", "null", "NaN", "[" * 40, '"id":2,', '"\\u0069d":2,', '"size":[1,1],'),
    *(
        '"segmentation":null,',
        '"segm\\u0065ntation":[],',
        '"iscrowd":1,',
        '"a":"\\udc00",',
        '"a":"\\ud800\\u0041",',
        '"counts":"0",',
    ),
]


def rle(chance, is_compressed):
    runs = [chance.choice([12, 44, 396, chance.randrange(9999)]) for _ in range(chance.randrange(1, 9))]
    plain = {"counts": runs, "size": [sum(runs), 1]}
    return (
        {"size": plain["size"], "counts": mask.frPyObjects(plain, 1, 1)["counts"].decode()} if is_compressed else plain
    )


def annotation(chance):
    """A sound one."""
    spell = chance.choice([round, float, partial(round, ndigits=2), partial(round, ndigits=5)])
    x, y, width, height = chance.uniform(-9, 600), chance.uniform(0, 9), chance.uniform(9, 99), chance.uniform(9, 2e4)
    corners = [x, y, x + width, y, x + width, y + height, x, y + height]
    polygons = [list(map(spell, corners[:length])) for length in chance.choice([[6], [8], [8], [6, 8]])]
    needed = {"id": chance.randrange(10 ** chance.randrange(19)), "image_id": 1, "category_id": chance.randrange(3)}
    needed.update(bbox=list(map(spell, (x, y, width, height))), area=spell(width * height))
    optional = {
        "segmentation": chance.choice([polygons] * 4 + [[], None, rle(chance, chance.random() < 0.6)]),
        "iscrowd": chance.choice([0, 1, False, True]),
        "ignore": chance.choice([0, 1, False, None]),
        "颜色": "<\n>",
        "attributes": {"note": 'a "é"\\\U0001f600', "parts": [{"seen": True}, {"id": None}, [], -1.5e-9]},
    }
    fields = [*needed.items(), *chance.sample(list(optional.items()), chance.randrange(2, 6))]
    return dict(chance.sample(fields, len(fields)))


def spoil(chance, value):
    """Replaces or removes one entry, at any depth."""
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if value[key] and isinstance(value[key], (list, dict)) and chance.random() < 0.7:
        spoil(chance, value[key])
    elif chance.random() < 0.2:
        del value[key]
    else:
        value[key] = json.loads(json.dumps(chance.choice(ODD_VALUES)))


def list_text(chance, length):
    annotations = [annotation(chance) for _ in range(length)]
    for entry in annotations:
        for _ in range(chance.choice([0, 0, 1, 2])):
            spoil(chance, entry)
    text = json.dumps(annotations, ensure_ascii=chance.random() < 0.5, **chance.choice(LAYOUTS))
    if chance.random() < 0.4:
        return text
    at = chance.choice([chance.randrange(len(text)), text.find('"', chance.randrange(len(text)))])
    return text[:at] + chance.choice(DAMAGE) + text[at + chance.choice([0, 0, 1, 1, 2, 9999]) :]


def with_and_without_kernel(function, *arguments):
    with patch.object(tables, "kernel", None):
        without = function(*arguments)
    return function(*arguments), without


def gathered(text):
    try:
        return Annotations.gather([tables.decode(text)])
    except msgspec.DecodeError:
        return None


def fuzz(rounds):
    """The kernel survives any text, and changes no bit of what is gathered. Returns how many lists it read."""
    chance, served = random.Random(0), 0
    for _ in range(rounds):
        text = list_text(chance, 2).encode()
        quick, slow = with_and_without_kernel(gathered, text)
        assert quick == slow, text
        served += tables.kernel.tabulate_annotations(text) is not None
    return served


def test_the_kernel_gathers_what_python_does():
    assert 130 < fuzz(400) < 300


def test_a_files_facts_and_errors_are_the_same_without_the_kernel(tmp_path, monkeypatch):
    def read():
        facts = Scanner(Store(False), 1).facts(CocoSource(str(tmp_path / "data.json")))
        return {
            name: value.tobytes() if isinstance(value, np.ndarray) else value for name, value in vars(facts).items()
        }

    monkeypatch.setattr(reader, "members", partial(members, chunk_bytes=2000))
    chance, complete = random.Random(1), 0
    rest = '"images": [{"id": 1, "file_name": "1.jpg", "width": 396, "height": 44}], "categories": []'
    for _ in range(30):
        (tmp_path / "data.json").write_bytes(f'{{"annotations": {list_text(chance, 20)}, {rest}}}'.encode())
        quick, slow = with_and_without_kernel(read)
        assert quick == slow
        complete += quick["complete"]
    assert 10 < complete < 28


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sound_annotations_leave_nothing_to_python(layout):
    chance = random.Random(2)
    table = tables.decode(json.dumps([annotation(chance) for _ in range(60)], **layout).encode())
    assert (len(table.rows), table.records) == (60, [])


@pytest.mark.parametrize(("x", "misses"), [(10, []), (9, []), (8.99, []), (-1, []), (-2, [0]), (21, []), (22, [0])])
def test_a_box_misses_its_polygon_once_they_share_under_half(x, misses):
    entry = {"id": 1, "image_id": 1, "category_id": 1, "area": 1, "bbox": [x, 0, 20, 9]}
    part = gathered(json.dumps([{**entry, "segmentation": [[10, 0, 30, 0, 30, 9]]}]).encode())
    assert [row for defect in part.defects for row in defect.rows] == misses


def test_numbers_are_rounded_as_python_rounds_them():
    chance = random.Random(3)
    texts = [
        "0",
        "-0",
        "-0.0",
        "0.0000000000000000",
        "9007199254740993",
        "9007199254740995",
        "9" * 19,
        "9" * 20,
        "5e-324",
    ]
    for _ in range(1500):
        number = chance.uniform(-10, 10) * 10.0 ** chance.randrange(-2, 19)
        halfway = Decimal(number) + Decimal(2) ** (math.frexp(number)[1] - 54)
        texts += [repr(number), f"{number:.{chance.randrange(1, 9)}f}", f"{halfway:.{chance.randrange(16, 21)}g}"]
    records = ",".join(f'{{"area":{text}}}' for text in texts)
    areas = tables.decode(f"[{records}]".encode()).rows["area"]
    assert [area.hex() for area in areas.tolist()] == [float(json.loads(text)).hex() for text in texts]
