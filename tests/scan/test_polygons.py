import numpy as np
import pytest

from cfglint.readers.coco import polygons as coco_polygons


def test_sound_polygons_get_an_extent_and_the_others_a_closer_look():
    sound, far = [10, 20, 30.5, 20, 30, 45], [50, 2, 60, 2, 60, 9]
    lists = [[sound], [], [sound, far], [sound, [1, 2, 3, 4]], [[0, 0, 1, 0, 1, 0.5]], [[*sound, 7]], [["1"] * 6]]
    doubtful, extents = coco_polygons.survey([*lists, None, {"counts": ""}])
    assert doubtful == [3, 4, 5, 6, 8]
    assert extents[[0, 2, 3]].tolist() == [[10, 20, 30.5, 45], [10, 2, 60, 45], [10, 20, 30.5, 45]]
    assert np.isnan(np.delete(extents, [0, 2, 3], axis=0)).all()


@pytest.mark.parametrize(
    ("box", "misses"),
    [([10, 20, 2, 2], False), ([11, 21, 2, 2], False), ([0, 0, 99, 99], False), ([20, 10, 2, 2], True)],
)
def test_a_box_may_be_rounded_or_loose(box, misses):
    assert coco_polygons.miss_boxes(np.array([[10.4, 20.4, 11.6, 21.6]]), np.array([box], float)).tolist() == [misses]
