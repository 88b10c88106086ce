import base64
import io
import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from oracle import job_of
from PIL import Image

import cfglint
from cfglint.analysis.sheet import sheet_of
from cfglint.cluster.node import read_reply, reply
from cfglint.guest.grids import packed
from cfglint.guest.observations.clock import StageChange, Timeline
from cfglint.guest.observations.samples import SeenSamples
from cfglint.guest.protocol import Adapted
from cfglint.guest.shown import ShownSample, Target
from cfglint.report import render
from cfglint.report.html.scenes import TINT, colour_of
from cfglint.report.html.sizes import histogram
from cfglint.report.html.tiles import Naming, example_of, tile_of
from cfglint.results import Finding, Plan, PlannedStage, Report
from cfglint.sheets import MOST_SHEETS, ClassExamples, Sheet, Strip
from cfglint.size_counts import ObjectSizes, SizeCounts

DETECTOR = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
SHAPES = {"disc": (209, 73, 91), "square": (0, 121, 140), "wedge": (237, 174, 73)}
NAMING = Naming("class {}".format, "class {}".format, 255)

pytestmark = pytest.mark.usefixtures("project", "warm_loader")


def black(width=64, height=48, **fields):
    """A sample that the model got at ten times this size."""
    pixels = packed(np.zeros((height, width, 3), np.uint8))
    return ShownSample("a.jpg", size=(10 * width, 10 * height), pixels=pixels, **fields)


def decoded(jpeg):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(jpeg))), int)


def shape_in(jpeg):
    pixels = decoded(jpeg)
    centre = pixels[len(pixels) // 2, pixels.shape[1] // 2]
    return min(SHAPES, key=lambda name: np.abs(centre - SHAPES[name]).sum())


def test_without_a_dry_run_the_files_are_shown_and_the_page_says_so(check):
    report = check(DETECTOR, sheets=True)
    train, val = report.sheets[0].strips
    rows = json.loads(Path("sample_configs/data/coco/val.json").read_text())["annotations"]
    assert [(target.label, target.outline) for sample in val.samples for target in sample.targets] == [
        (row["category_id"] - 1, [x, y, x + width, y + height]) for row in rows for x, y, width, height in [row["bbox"]]
    ]
    assert (len(train.samples), train.names) == (6, list(SHAPES))
    page = render(report, "html")
    assert (page.count("the files as they are"), page.count("since there was no dry run")) == (2, 2)
    assert "as the model gets them" not in page
    assert read_reply(reply(report)).sheets == report.sheets
    assert check(DETECTOR).sheets == []


@pytest.mark.parametrize("sample", ["cascade_rcnn", "voc_retinanet", "segmenter", "oriented_rcnn"])
def test_every_class_has_examples_of_its_own_shape(check, sample):
    [sheet] = check(f"_base_ = 'sample_configs/{sample}.py'", sheets=True).sheets
    shown = {one.name: {shape_in(example_of(it, one.label, 64)) for it in one.samples} for one in sheet.classes[-3:]}
    assert shown == {name: {name} for name in SHAPES}
    assert all(len({sample.file for sample in one.samples}) == len(one.samples) > 1 for one in sheet.classes)


def test_examples_go_by_the_configs_names_so_that_a_swap_shows(check):
    swapped = "train_dataloader = dict(dataset=dict(metainfo=dict(classes=('square', 'disc', 'wedge', 'star'))))"
    report = check(DETECTOR + swapped, sheets=True)
    first, _, third, fourth = report.sheets[0].classes
    assert (first.name, first.name_in_files, shape_in(example_of(first.samples[0], 0, 64))) == (
        "square",
        "disc",
        "disc",
    )
    assert (third.name_in_files, fourth.name, fourth.samples) == (None, "star", [])
    assert "the files call it disc" in render(report, "html")


def test_a_classifiers_examples_are_the_images_of_each_label(check):
    [sheet] = check("_base_ = 'sample_configs/classifier.py'", sheets=True).sheets
    lines = Path("sample_configs/data/lists/train.txt").read_text().splitlines()
    assert sorted(f"{Path(it.file).name} {one.label}" for one in sheet.classes for it in one.samples) == lines


def test_the_page_says_what_the_dry_run_did_differently_or_could_not_do():
    stages = [StageChange(6, ["the pipeline"], "Switch", ()), StageChange(9, ["the pipeline"], "Late", (), "no")]
    seen = (
        Adapted(shrunk="images at 1/4 of their size"),
        *(SeenSamples("train", time, [black()]) for time in (0, 3, 6)),
        SeenSamples("val", 0, [], "KeyError: 'x'"),
        Timeline(12, 3, stages, (), (), 0, None, None, True),
    )
    sheet = sheet_of(replace(job_of("sample_configs/cascade_rcnn.py"), observations=seen))
    assert [(strip.split, strip.start, len(strip.samples)) for strip in sheet.strips] == [
        ("train", 0, 1),
        ("train", 6, 1),
        ("train", 9, 0),
        ("val", 0, 2),
    ]
    planned = tuple(PlannedStage(one.time, ("the pipeline",), one.hook, one.unheeded) for one in stages)
    page = render(Report(plans=[Plan(sheet.config, epoch_length=3, stages=planned)], sheets=[sheet]), "html")
    samples = page[page.index('id="samples"') : page.index('id="plan"')]
    assert re.findall("<h3>([^<]*?) ?<", samples)[:4] == [*(f"Training, stage {n}" for n in (1, 2, 3)), "Validation"]
    assert "the dry run used images at 1/4 of their size" in samples
    assert "after epoch 2, Switch changes the pipeline" in samples
    assert "after epoch 3, Late changes the pipeline, to no effect" in samples
    assert "could not collect the model&#39;s (KeyError: &#39;x&#39;)" in samples


def test_masks_are_painted_and_named_where_they_are():
    labels, mask = np.zeros((48, 64), np.int32), np.zeros((48, 64), bool)
    labels[:, 32:], labels[:12] = 1, 255
    mask[12:36, 8:24] = True
    regions = tile_of(black(label_map=packed(labels)), NAMING)
    instance = tile_of(black(targets=[Target(2, [80, 120, 240, 360], packed(mask))]), NAMING)
    for tile, label, expected in ((regions, 0, labels == 0), (regions, 1, labels == 1), (instance, 2, mask)):
        centres = decoded(tile.jpeg)[3::6, 3::6]
        is_tinted = np.abs(centres - TINT * np.array(colour_of(label))).max(axis=2) < 28
        assert (is_tinted != expected).mean() < 0.02
    assert [key.text for key in regions.keys] == ["class 0: 38%", "class 1: 38%", "ignored: 25%"]
    assert [(tag.text, tag.x > 0.5, tag.y > 0.25) for tag in regions.tags] == [
        ("class 0", False, True),
        ("class 1", True, True),
    ]
    assert instance.outlines[0].points == "80,120 240,120 240,360 80,360"


@pytest.mark.parametrize("box", [[float("nan"), 0, 9, 9], [-1e30, 0, float("inf"), 9], [900, 900, 999, 999], [5] * 4])
def test_any_box_leaves_the_sample_drawn(box):
    sample = ShownSample("sample_configs/data/coco/images/001.jpg", [Target(-1, box)])
    assert [key.text for key in tile_of(sample, NAMING).keys] == ["class -1"]
    assert decoded(example_of(sample, -1, 64)).shape[1] == 64


def test_a_file_is_turned_as_the_loader_turns_it_and_a_damaged_one_is_left_out():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (1600, 1200)).save("turned.jpg", exif=exif)
    Path("cut.jpg").write_bytes(Path("turned.jpg").read_bytes()[:900])
    assert tile_of(ShownSample("turned.jpg"), NAMING).size == (1200, 1600)
    damaged = [ShownSample("cut.jpg"), ShownSample("."), ShownSample("turned.jpg", mask_file="absent.png")]
    assert [(tile_of(sample, NAMING), example_of(sample, 0, 64)) for sample in damaged] == [(None, None)] * 3
    assert render(Report(sheets=[Sheet("a.py", [Strip("train", damaged)])]), "html").count("can't be read") == 3


def test_sizes_are_drawn_to_one_scale():
    stored, resized = SizeCounts((0, 0, 0, 0, 10, *[0] * 7), 9.5), SizeCounts((4, 6, *[0] * 10), 1.2)
    by_class = {"b": resized, "a": replace(resized, median=0.8)}
    chart = histogram(ObjectSizes("a.py", "train", None, stored, resized, by_class))
    assert [(one.start, one.stored, one.resized) for one in chart.bins if one.stored or one.resized] == [
        ("0", 0, 0.4),
        ("1", 0, 0.6),
        ("8", 1, 0),
    ]
    assert chart.summary == "10 objects; the median is 9.5 px in the files, and 1.2 px after resizing"
    assert chart.smallest == [("a", "0.8 px"), ("b", "1.2 px")]
    assert histogram(ObjectSizes("a.py", "train", None, stored, unknown="who knows")).summary.endswith("; who knows")


def test_the_sheets_take_only_the_room_that_is_left():
    noise = packed(np.random.default_rng(0).integers(0, 256, (112, 112, 3), np.uint8))
    sample, name = ShownSample("é" * 3000, [Target(0, [0, 0, 112, 112])], (112, 112), noise), "<é>" * 5000
    strips = [Strip("train", [sample] * 4, [name], start=start) for start in range(30)]
    classes = [ClassExamples(label, name, name, [sample] * 4) for label in range(200)]
    sheets = [Sheet(f"{number}.py", strips, classes=classes, more_classes=9000) for number in range(2)]
    findings = [Finding("a-rule", "error", "é" * 2000, ("é" * 2000,) * 60)] * 9
    page = render(Report(findings, sheets=sheets), "html")
    assert 4_500_000 < len(page.encode()) < 5_000_000
    assert len(re.findall(r"no room here for 9,\d+ more classes", page)) == page.count("18 more stages") == 2


def test_only_the_first_configs_of_many_get_a_sheet():
    files = [Path(f"job_{number}.py") for number in range(MOST_SHEETS + 1)]
    for file in files:
        file.write_text("_base_ = 'sample_configs/classifier.py'")
    report = cfglint.lint(files, python=sys.executable, dry_run=False, sheets=True)
    assert [sheet.config for sheet in report.sheets] == list(map(str, files[:-1]))
    report.sheets[1:] = report.sheets[:1] * (MOST_SHEETS - 1)  # As when `launch` has checked a config again.
    page = render(report, "html")
    assert page.count("<h2>Samples") == 1
    assert "no room here for the samples of the other configs" in page
