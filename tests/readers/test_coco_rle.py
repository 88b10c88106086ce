"""The totals of compressed RLEs, against pycocotools's encoder."""

from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

from cfglint.readers.coco.rle import NO_RLE, pixel_totals

RUNS = st.lists(st.one_of(st.integers(0, 40), st.integers(0, 2**28)), max_size=9)


def compressed(runs):
    return mask.frPyObjects({"size": [1, 1], "counts": runs}, 1, 1)["counts"].decode() if runs else ""


@given(st.lists(RUNS, min_size=1, max_size=4))
def test_a_total_is_the_sum_of_the_runs(batch):
    assert pixel_totals(list(map(compressed, batch))).tolist() == list(map(sum, batch))


def test_a_text_that_is_no_rle_leaves_its_neighbours_alone():
    sound = compressed([484, 16, 104, 15, 18581])
    for text in (sound[:-1], f"b'{sound}'", "1 2 3", "é", "O"):
        assert pixel_totals([sound, text, "", sound]).tolist() == [19200, NO_RLE, 0, 19200]
