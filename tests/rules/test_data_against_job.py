"""Boxes, object sizes, object counts and semantic maps that don't suit the job, and data that only looks so."""

import io
import json

import numpy as np
import pytest
from frameworks.detection.bases import CASCADE, MMDET2_TEXT, TRAIN_STEPS, YOLO
from PIL import Image
from support import only

COCO = "sample_configs/data/coco/"
NAMES = ("disc", "square", "wedge")


def coco(boxes, size=(1280, 960), each=4, split="train", classes=None):
    """A file of these x, y, width and height, `each` to an image. The images are absent, so the stated size counts."""
    images = [dict(id=at, file_name=f"{at}.jpg", width=size[0], height=size[1]) for at in range(-(-len(boxes) // each))]
    classes = classes or [at % 3 for at in range(len(boxes))]
    annotations = [
        dict(id=at + 1, image_id=at // each, category_id=classes[at], bbox=list(map(float, box)), area=1, iscrowd=0)
        for at, box in enumerate(boxes)
    ]
    categories = [dict(id=at, name=name) for at, name in enumerate(NAMES)]
    return {f"{COCO}{split}.json": json.dumps(dict(images=images, annotations=annotations, categories=categories))}


def spread(canvas, number=60):
    """Boxes all over a canvas of this size."""
    draws = np.random.default_rng(0).random((number, 4))
    extent = 0.1 + 0.2 * draws[:, 2:]
    return np.hstack([draws[:, :2] * (1 - extent), extent]) * np.tile(canvas, 2)


def squares(*sides):
    return [(100 + at, 100, side, side) for at, side in enumerate(sides)]


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        (spread((100, 100)), "error the box is in percent of the image, not in pixels, in 60 of 60"),
        (spread((100, 100)).round(), "warning the box looks to be in percent"),
        ([*spread((100, 100), 28), *spread((1280, 960), 32)], "in percent of the image, not in pixels, in 28 of 60"),
        (spread((640, 640)), "warning the box looks to be drawn on a smaller copy of its image in 60 of 60"),
        (spread((1920, 1440)), "as if drawn on a larger copy"),
        (np.add(spread((640, 480)), (320, 240, 0, 0)), None),  # Objects in the middle.
        (spread((1500, 1200)) - (110, 120, 0, 0), None),  # The whole boxes of objects that are cut off.
        ([(8.5, 8.5, 85, 80)] * 60, None),  # A logo in the corner.
    ],
)
def test_boxes_at_another_scale(check, boxes, expected):
    found = [f"{one.severity} {one.summary}" for one in check(CASCADE, coco(boxes), select=["box-convention"]).findings]
    assert [expected in words for words in found] == [True] if expected else not found, found


def test_objects_that_resizing_shrinks_away(check):
    def found(*sides, classes=None):
        return check(CASCADE, coco(squares(*sides), classes=classes), select=["objects-too-small"]).findings

    (finding,) = found(*[20] * 5, *[200] * 15)
    assert finding.summary == "the pipeline resizes 5 of 20 training objects to under 3 px"
    assert finding.details == (
        "they are in 0.jpg (20 x 20, resized to 1 x 1 px) and 1.jpg (20 x 20, resized to 1 x 1 px)",
    )
    assert finding.key == "train_dataloader.dataset.pipeline.2"
    assert found(*[20] * 12, *[200] * 188) == []
    (finding,) = found(*[20] * 12, *[200] * 188, classes=[2] * 12 + [0] * 188)
    assert "12 of 200 training objects (most of 'wedge')" in finding.summary


def test_a_step_that_hides_the_sizes_is_a_gap(check):
    report = check(f"{CASCADE}{TRAIN_STEPS}[2] = dict(type='Mine')", select=["objects-too-small"])
    assert "cfglint can't follow them through Mine" in [skipped.why for skipped in report.skipped]


STRICT_RPN = CASCADE + "_base_.model.train_cfg.rpn.assigner.min_pos_iou = 0.3\n"


@pytest.mark.parametrize(
    ("config", "side", "expected"),
    [
        (STRICT_RPN, 120, "20 of 20 training objects match no anchor of RPNHead"),  # 6 px overlaps 12 px by 0.25.
        (STRICT_RPN, 140, None),
        (CASCADE, 120, None),
        (f"{STRICT_RPN}{TRAIN_STEPS}[2].update(type='RandomResize', ratio_range=(1, 2))", 120, None),
        (YOLO, 80, "20 of 20 training objects usually fall between the points of YOLOv8Head"),
        (YOLO, 160, None),
    ],
)
def test_objects_without_an_anchor_or_a_point(check, config, side, expected):
    report = check(config, coco(squares(*[side] * 20)), select=["objects-unmatched"])
    assert [finding.summary for finding in report.findings] == ([expected] if expected else [])


def test_mmdet_2_anchors_and_limit(check):
    config = MMDET2_TEXT.replace("scales=[2]", "scales=[8]").replace("pos_iou_thr", "min_pos_iou=0.3, pos_iou_thr")
    report = check(
        config.replace("max_per_img=100", "max_per_img=2"), select=["objects-unmatched", "objects-over-limit"]
    )
    keys = {finding.key for finding in report.findings}
    assert keys == {"model.bbox_head.anchor_generator", "model.test_cfg.max_per_img"}


def test_more_objects_than_the_model_returns(check):
    finding = only(check(CASCADE, coco(squares(*[200] * 25), each=20, split="val"), select=["objects-over-limit"]))
    assert finding.message == (
        "1 of 2 validation images holds more objects than max_per_img=10; "
        "10 of 25 objects are past that, in 0.jpg (20 objects)"
    )
    assert finding.otherwise == "recall can't pass 60%"
    assert finding.fix.assign == {("model", "test_cfg", stage, "max_per_img"): 100 for stage in ("rcnn", "rpn")}


DETR = "model = dict(_delete_=True, type='DETR', num_queries=10, bbox_head=dict(type='DETRHead', num_classes=3))"
UNLIMITED = "model = dict(test_cfg=dict(yolox_style=True))"


@pytest.mark.parametrize(
    ("config", "split", "classes", "expected"),
    [
        (CASCADE, "train", None, None),
        (CASCADE + DETR, "train", None, "1 of 1 training image holds more objects than num_queries=10"),
        (YOLO + UNLIMITED, "val", None, None),
        (YOLO + UNLIMITED, "val", [0] * 150, "more objects of one class than the 100 that COCO's mAP counts"),
    ],
)
def test_other_limits(check, config, split, classes, expected):
    files = coco(squares(*[200] * 150), each=150, split=split, classes=classes)
    found = [finding.summary for finding in check(config, files, select=["objects-over-limit"]).findings]
    assert [expected in summary for summary in found] == [True] if expected else not found, found


SEMANTIC = f"""{CASCADE}
_base_.train_dataloader.dataset.data_prefix.seg = 'maps/'
{TRAIN_STEPS}[1].with_seg = True
model = dict(roi_head=dict(semantic_head=dict(type='FusedSemanticHead', num_ins=3, fusion_level=1, num_classes=4)))
"""


def png(value=3, size=(64, 48), mode="L", stray=None):
    image, stream = Image.new(mode, size, value), io.BytesIO()
    if stray:
        image.putpixel((1, 1), stray)
    image.save(stream, "PNG")
    return stream.getvalue()


def semantic_findings(check, *maps, edit=""):
    files = {f"{COCO}maps/00{number}.png": content for number, content in enumerate(maps, 1) if content}
    report = check(SEMANTIC + edit, files, select=["semantic-map-invalid"])
    return [f"{one.severity} {one.message}".replace(f"{COCO}maps/", "") for one in report.findings]


def test_faulty_semantic_maps(check):
    share = "error 1 of 6 training semantic maps"
    assert semantic_findings(check, None, b"junk", png(mode="P"), png(size=(48, 64)), png(4), png(255)) == [
        f"{share} is missing; 001.png",
        f"{share} is unreadable; 002.png",
        f"{share} is loaded as colours, and not as one label for each pixel; 003.png",
        f"{share} differs in size from the image; 004.png is 48 x 64, and its image 64 x 48",
        f"{share} holds 4, past the 4 classes of FusedSemanticHead; 005.png (3,072 px)",
    ]


def test_semantic_maps_that_the_pipeline_mends(check):
    maps = png(mode="P"), png(size=(32, 24)), png(4), png(stray=9), png(), png()
    edit = f"{TRAIN_STEPS}[1].update(imdecode_backend='pillow', reduce_zero_label=True)\n"
    stray = "warning 1 of 6 training semantic maps holds 9, past the 4 classes of FusedSemanticHead; 004.png (1 px)"
    assert semantic_findings(check, *maps, edit=edit) == [stray]
    unresized, _ = semantic_findings(check, *maps, edit=f"{edit}del {TRAIN_STEPS}[2]")
    assert unresized.startswith("error 1 of 6 training semantic maps differs in size from the image; 002.png")


def test_maps_that_no_head_reads_are_no_error(check):
    (finding,) = semantic_findings(check, *[png(mode="RGB")] * 6, edit="del model")
    assert finding.startswith("warning 6 of 6 training semantic maps are loaded as colours")
