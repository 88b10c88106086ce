"""The readers of YOLO, LabelMe and CVAT files: what they read, their limits, and what damage does to them."""

import json
import os
import random
from pathlib import Path

import numpy as np
import pytest

from cfglint.model.sources import CvatSource, LabelMeSource, YoloSource
from cfglint.readers.formats import format_of
from cfglint.readers.limits import Unreadable
from cfglint.readers.yolo.description import splits_of
from cfglint.scan.scanner import Scanner
from cfglint.system.store import Store

YAML = "path: .\ntrain: [images/train, more.txt]\nval: ../valid/images\nnc: 2\nnames:\n  1: no\n  0: 'on'\n"
YOLO = "0 0.5 0.25 0.5 0.25\r\n\n1.0\t5e-1 .5 1 1 \n"
SHAPES = [
    ("rectangle", [[30, 20], [10, 5]]),
    ("circle", [[20, 20], [23, 24]]),
    ("line", [[1, 1], [9, 9]]),
    (None, [[1, 9], [5, 2.5], [8, 9]]),
    ("mask", [[2, 3], [2, 6]]),
]
LABELME = json.dumps(
    {
        "shapes": [{"label": kind or "猫", "shape_type": kind, "points": points} for kind, points in SHAPES],
        "imagePath": "..\\photos\\a.jpg",
        "imageWidth": 64,
        "imageHeight": 48,
    }
)
CVAT = """<annotations><meta><project><labels>
<label><name>car</name><attributes><attribute><name>colour</name></attribute></attributes></label>
<label><name>lane</name></label><label><name>bus</name></label><label><name>eye</name><parent>face</parent></label>
</labels><tasks><task><id>7</id><original_size><width>32</width><height>24</height></original_size></task></tasks>
</project></meta><image id="0" name="a.jpg" width="64" height="48">
<box label="car" xtl="10" ytl="20" xbr="30" ybr="24" rotation="90"><attribute name="colour">red</attribute></box>
<polygon label="car" points="1,9;5,2.5;8,9"/><polyline label="lane" points="1,1;9,9"/>
<ellipse label="car" cx="20" cy="10" rx="5" ry="3"/><mask label="car" rle="0, 6" left="2" top="3" width="3" height="2"/>
</image><track id="0" label="van" task_id="7">
<box frame="3" outside="0" xtl="1" ytl="2" xbr="5" ybr="6"/><box frame="4" outside="1" xtl="1" ytl="2" xbr="5" ybr="6"/>
</track></annotations>"""


def read(source):
    return Scanner(Store(False), 1).facts(source)


def written(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(file)


def labels(facts):
    return [facts.values[value] for value in facts.value]


def test_yolo_boxes_polygons_and_keypoints(tmp_path):
    written(tmp_path / "a.txt", "\ufeff" + YOLO)
    written(tmp_path / "b.txt", "2 0.25 0.75 0.5 0.125 1 0.75")
    written(tmp_path / "c.txt", "3 0.5 0.5 0.5 0.5 0.1 0.1 2 0 0 0")
    written(tmp_path / "classes.txt", "cat\r\ntabby cat\r\n\r\n")
    facts = read(YoloSource(str(tmp_path)))
    assert (labels(facts), facts.ids.tolist(), facts.defects) == ([0, 1, 2, 3], [1, 3, 1, 1], {})
    expected = [[0.25, 0.125, 0.75, 0.375], [0, 0, 1, 1], [0.25, 0.125, 1, 0.75], [0.25, 0.25, 0.75, 0.75]]
    assert facts.boxes.tolist() == expected
    assert facts.categories == [(0, "cat"), (1, "tabby cat")]


@pytest.mark.parametrize(
    "line, kind",
    [
        ("cat 0.5 0.5 0.1 0.1", "yolo-class"),
        ("0.5 0.5 0.1 0.1 0", "yolo-class"),
        ("0,0.5,0.5,0.1,0.1", "yolo-fields"),
        ("0 0,5 0,5 0,1 0,1", "yolo-fields"),
        ("0 nan 0.5 0.1 0.1", "yolo-fields"),
        ("0 0.5 0.5 0.1 0.1 0.93", "yolo-count"),
        ("0 0.5 0.5 0.1", "yolo-count"),
        ("0 32 24 10 10", "yolo-over-one"),
        ("0 10 10 30 10 20 30", "yolo-over-one"),
        ("0 0.5 0.5 -0.001 0.1", "yolo-negative"),
        ("0 0.1 0.1 0.5 0.1 0.5 0.5", "yolo-mixed"),
    ],
)
def test_a_faulty_yolo_line_is_named(line, kind, tmp_path):
    written(tmp_path / "a.txt", f"{line}\n0 0.5 0.5 1.005 1\n")
    [defect] = read(YoloSource(str(tmp_path))).defects.values()
    assert (defect.kind, defect.line) == (kind, 2 if kind == "yolo-mixed" else 1)


def test_a_yolo_description(tmp_path):
    (tmp_path / "valid/labels").mkdir(parents=True)
    train, val = splits_of(written(tmp_path / "data.yaml", YAML)).values()
    assert (train.path, train.more) == (f"{tmp_path}/images/train", (f"{tmp_path}/more.txt",))
    assert (val.path, val.names) == (f"{tmp_path}/valid/images", ("on", "no"))


@pytest.mark.parametrize(
    "text, why",
    [
        ("train: a\nnc: 3\nnames: [a, b]", "`nc: 3`, and 2 `names`"),
        ("train: a\nnames: {1: a, 2: b}", "not numbered from 0 to 1"),
        ("train: a\nnames: &a [*a]", "invalid YAML"),
        ("train: a\nnames: [[a]]", "neither a list of names"),
        ("train: a\nnc: 100001", "from 1 to 100,000"),
        ("- " * 1000, "recursion limit"),
        ("#" * (2**20 + 1), "over the limit of 1 MB"),
    ],
    ids=range(7),
)
def test_a_faulty_yolo_description(text, why, tmp_path):
    with pytest.raises(Unreadable, match=why):
        splits_of(written(tmp_path / "data.yaml", text))


def test_labelme_shapes(tmp_path):
    written(tmp_path / "day/a.json", LABELME)
    written(tmp_path / "day/.ipynb_checkpoints/a-checkpoint.json", LABELME)
    written(tmp_path / "notes.json", "[]")
    facts = read(LabelMeSource(str(tmp_path)))
    assert (facts.images, facts.sizes.tolist()) == ([f"{tmp_path}/photos/a.jpg"], [[64, 48]])
    assert (labels(facts), facts.written_ids) == (["rectangle", "circle", "猫", "mask"], [1, 2, 4, 5])
    assert facts.boxes.tolist() == [[10, 5, 30, 20], [15, 15, 25, 25], [1, 2.5, 8, 9], [2, 3, 3, 7]]
    assert {kind: defect.count for kind, defect in facts.defects.items()} == {"no-area": 1, "passed-over": 1}
    assert facts.complete


def test_cvat_shapes_and_tracks(tmp_path):
    facts = read(CvatSource(written(tmp_path / "a.xml", CVAT)))
    assert (facts.images, facts.sizes.tolist()) == (["a.jpg", "task_7/frame_000003"], [[64, 48], [32, 24]])
    assert (labels(facts), facts.ids.tolist()) == (["car"] * 4 + ["van"], [6, 7, 8, 8, 10])
    assert facts.boxes.tolist() == [[18, 12, 22, 32], [1, 2.5, 8, 9], [15, 7, 25, 13], [2, 3, 5, 5], [1, 2, 5, 6]]
    assert [name for _, name in facts.categories] == ["car", "bus", "van"]


@pytest.mark.parametrize(
    "source, name, content, why",
    [
        (LabelMeSource, "a.json", 256 << 20, "over the limit of 256 MB"),
        (LabelMeSource, "a.json", "[" * 10**6, "recursion limit"),
        (CvatSource, "a.xml", 4 << 30, "over the limit of 4,096 MB"),
        (CvatSource, "a.xml", "<annotations>" * 10_001, "deeper than the limit of 10,000 levels"),
        (YoloSource, "train.txt", 1 << 30, "over the limit of 1,024 MB"),
        (lambda file: YoloSource(os.path.dirname(file)), "a.txt", 32 << 20, "over the limit of 32 MB"),
        (YoloSource, "a.txt", "\n" * 500_001, "over the limit of 500,000 lines"),
        (CvatSource, "a.xml", '<annotations a="' + "x" * (17 << 20), "tags is over the limit of 16 MB"),
    ],
    ids=range(8),
)
def test_a_file_past_a_limit_is_refused(source, name, content, why, tmp_path):
    file = written(tmp_path / name, content if isinstance(content, str) else "")
    if isinstance(content, int):
        os.truncate(file, content + 1)
    [defect] = read(source(file)).defects.values()
    os.unlink(file)
    assert why in defect.examples[0]


PIECES = [b"-", b"1e999", b"NaN", b"null", b'"', b"[", b"{}", b"<", b"/", b"\xff", b"\0", b"\n", b" ", b"\\ud800", b"9"]
FUZZED = [("a.txt", YOLO, YoloSource), ("a.json", LABELME, LabelMeSource), ("a.xml", CVAT, CvatSource)]


def damaged(text, rng):
    data = bytearray(text.encode())
    for _ in range(rng.randrange(3)):
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(3)] = rng.choice(PIECES)
    return bytes(data)


def fuzz(rounds, folder):
    """No damage makes a reader raise, or give rows that don't line up. Returns how many files were read whole."""
    rng, whole, folder = random.Random(0), 0, Path(folder, "exports")
    for _ in range(rounds):
        name, text, source = rng.choice([*FUZZED, ("a.yaml", YAML, None)])
        file = written(folder / name, damaged(text, rng))
        format_of(file)
        if source is None:
            try:
                whole += bool(splits_of(file))
            except Unreadable as error:
                assert str(error).encode()
            continue
        facts = read(source(file))
        whole += facts.complete
        if facts.images:
            assert len(facts.boxes) == len(facts.sample) == len(facts.value) == len(facts.flags)
            assert not np.isinf(facts.boxes).any()
            assert any(kind != "no-area" for kind in facts.defects) or not np.isnan(facts.boxes).any()
        else:
            assert facts.defects
    return whole


def test_damaged_files(tmp_path):
    assert 50 < fuzz(150, tmp_path) < 150
