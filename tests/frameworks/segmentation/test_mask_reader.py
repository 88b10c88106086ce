import os

import numpy as np
import pytest
from PIL import Image
from segmenters import MMSEG_0, MMSEG_1, dataset, encoded, mask, photo, write
from support import only, rules_of

from cfglint.model.sources import MaskSource
from cfglint.readers.masks import mask_file, png
from cfglint.scan.scanner import Scanner
from cfglint.system.store import Store

LISTED = "\ntrain['ann_file'] = 'train.txt'"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path, **options):
    return Scanner(Store(enabled=False), jobs=1).facts(MaskSource(path, **options))


def test_a_bare_folder_has_a_row_for_each_value_of_each_picture():
    write({"m/a.png": mask((0, 7), (4, 2)), "m/sub/b.BMP": mask((7,), (3, 1), kind="BMP"), "m/notes.txt": ""})
    facts = read("m")
    assert facts.files == ["m/a.png", "m/sub/b.BMP"]
    assert facts.sizes.tolist() == [[4, 2], [3, 1]]
    assert list(zip(facts.sample, np.array(facts.values)[facts.value], facts.amount)) == [
        (0, 0, 4),
        (0, 7, 4),
        (1, 7, 3),
    ]


@pytest.mark.parametrize(
    ("content", "encoding", "values"),
    [
        (mask((0, 9)), "grey", [0, 9]),
        (mask((0, 9), mode="P"), "palette", [0, 9]),
        (mask((0, 255), mode="1"), "1-bit", [0, 1]),
        (mask((1, 300), dtype=np.uint16), "wide", [1, 300]),
        (mask((0, 2), kind="TIFF", dtype=np.float32), "wide", [0, 2]),
        (mask((0.5, np.nan, 2), kind="TIFF", dtype=np.float32), "float", [0, 2]),
        (mask((0, 9), mode="RGB"), "colour", ["(0, 0, 0)", "(9, 9, 9)"]),
        (mask(range(100), (100, 1), mode="RGB"), "colour", ["many colours"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("kernel", [png.kernel, None], ids=["kernel", "pillow"])
def test_encodings(monkeypatch, kernel, content, encoding, values):
    monkeypatch.setattr(png, "kernel", kernel)
    write({"m/a.png": content})
    facts = read("m")
    assert (facts.encodings, facts.values) == ({encoding: [0]}, values)


@pytest.mark.parametrize(("lossless", "lossy"), [(True, None), (False, [0])])
def test_webp_is_lossy_unless_it_says_otherwise(lossless, lossy):
    write({"m/a.webp": encoded(Image.new("L", (8, 8)), "WEBP", lossless=lossless)})
    assert read("m").encodings.get("lossy") == lossy


def test_bad_files_leave_the_others_counted():
    write({"m/a.png": mask()[:50], "m/b.png": b"", "m/c.png": "<html>", "m/d.png": mask((5,))})
    facts = read("m")
    assert (facts.defects["unreadable"].samples, facts.values, facts.complete) == ([0, 1, 2], [5], False)


def test_a_link_back_to_the_folder_is_not_followed():
    write({"m/a.png": mask()})
    os.symlink(".", "m/again")
    assert read("m").images == ["a.png"]


@pytest.mark.parametrize(("replace_all", "paired"), [(False, "m/a.jpg.b.png"), (True, "m/a.png.b.png")])
def test_each_generation_swaps_the_suffix_in_its_own_way(replace_all, paired):
    write({"i/a.jpg.b.jpg": photo()})
    assert read("i", masks="m", image_suffix=".jpg", mask_suffix=".png", replaces_every_suffix=replace_all).files == [
        paired
    ]


def test_a_mask_over_the_limit_is_skipped(check, monkeypatch):
    monkeypatch.setattr(png, "kernel", None)
    monkeypatch.setattr(mask_file, "MOST_PIXELS", 2000)
    report = check(MMSEG_1, dataset({"masks/train/1.png": mask(size=(50, 50))}), jobs=1, cache=False)
    assert rules_of(report) == []
    assert any("train/1.png: it has over 2,000 pixels" in skipped.why for skipped in report.skipped)


@pytest.mark.parametrize(
    ("content", "line", "says"),
    [(b"0\n1\n\n", 3, "nothing on it"), (b"\xef\xbb\xbf0\n1\n", 1, "byte-order"), ("0\n".encode("utf-16"), 1, "UTF-8")],
)
def test_a_split_file_that_the_loader_misreads(check, content, line, says):
    finding = only(check(MMSEG_1 + LISTED, dataset({"train.txt": content})))
    assert (finding.severity, finding.file, finding.line) == ("error", "train.txt", line)
    assert says in finding.message


def test_findings_point_at_the_pixels(check):
    finding = only(check(MMSEG_1, dataset({"masks/train/4.png": mask((1, 258), dtype=np.uint16)})))
    assert [(shown.image, shown.mask, shown.values) for shown in finding.evidence] == [
        ("images/train/4.jpg", "masks/train/4.png", (258,))
    ]


@pytest.mark.parametrize(
    ("config", "why"),
    [
        (
            MMSEG_1 + "train_steps[1]['type'] = 'LoadNpy'; train['seg_map_suffix'] = '.npy'",
            "reads the masks in its own",
        ),
        (MMSEG_1 + "train['indices'] = 2", "only a part"),
        (MMSEG_0 + "train['file_client_args'] = dict(backend='petrel')", "petrel"),
    ],
    ids=["loader", "indices", "backend"],
)
def test_what_can_not_be_followed_is_skipped(check, config, why):
    report = check(config, dataset({"masks/train/1.png": mask((77,))}), ignore=["type-unknown"])
    assert rules_of(report) == []
    assert any(why in skipped.why for skipped in report.skipped)
