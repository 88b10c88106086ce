import json
import random

import numpy as np
import pytest
from msgspec import Raw

from cfglint.readers.coco import polygons as coco_polygons
from cfglint.system.optional import kernel

NUMBERS = ["0", "7", "-3", "12.5", "-0.25", "640.07", "1e2", "2.5E-3", "123.45678901234567", "9" * 30, "1e999"]
ODDITIES = ["", " ", "\n", ",", "[", "]", '"', "-", ".", "e", "null", "[1]", "\0", "9" * 500]


def fuzz(rounds):
    """The kernel survives any text, and agrees with Python on JSON. Returns how many it found an outline for."""
    rng, served = random.Random(0), 0
    for _ in range(rounds):
        text = "[" + rng.choice([",", ", ", " ,\n"]).join(rng.choices(NUMBERS, k=rng.randrange(9))) + "]"
        at = rng.randrange(len(text))
        text = rng.choice([text, text, text[:at] + rng.choice(ODDITIES) + text[at + rng.randrange(2) :]]).strip()
        (quick,) = coco_polygons.outlines([Raw(text.encode())]).tolist()
        try:
            polygon = json.loads(text)
        except ValueError:
            continue
        assert [quick] == coco_polygons.outlines([polygon]).tolist() or "9" * 400 in text, text
        served += quick[0] > 0
    return served


@pytest.mark.skipif(kernel is None, reason="the C kernel is not built")
def test_the_kernel_outlines_polygons_as_python_does():
    assert 1000 < fuzz(3000) < 3000


@pytest.mark.parametrize("as_read", [lambda polygon: polygon, lambda polygon: Raw(json.dumps(polygon).encode())])
def test_sound_polygons_get_an_extent_and_the_others_a_closer_look(as_read):
    sound, far = [10, 20, 30.5, 20, 30, 45], [50, 2, 60, 2, 60, 9]
    lists = [[sound], [], [sound, far], [sound, [1, 2, 3, 4]], [[0, 0, 1, 0, 1, 0.5]], [[*sound, 7]], [["1"] * 6]]
    doubtful, extents = coco_polygons.survey([*([*map(as_read, each)] for each in lists), None, {"counts": ""}])
    assert doubtful == [3, 4, 5, 6, 8]
    assert extents[[0, 2, 3]].tolist() == [[10, 20, 30.5, 45], [10, 2, 60, 45], [10, 20, 30.5, 45]]
    assert np.isnan(np.delete(extents, [0, 2, 3], axis=0)).all()


@pytest.mark.parametrize(
    ("box", "misses"),
    [([10, 20, 2, 2], False), ([11, 21, 2, 2], False), ([0, 0, 99, 99], False), ([20, 10, 2, 2], True)],
)
def test_a_box_may_be_rounded_or_loose(box, misses):
    assert coco_polygons.miss_boxes(np.array([[10.4, 20.4, 11.6, 21.6]]), np.array([box], float)).tolist() == [misses]
