"""The size at which objects reach the model: by arithmetic, and against the real pipelines of the stock configs."""

import json
import statistics
from pathlib import Path

import numpy as np
import pytest
from frameworks.detection.bases import CASCADE, MMDET2_TEXT, TRAIN_STEPS, YOLO
from oracle import job_of
from PIL import Image
from support import stock

from cfglint.plugin import objects_of

pytestmark = pytest.mark.usefixtures("project", "warm_loader")


def magnification(config, **options):
    """The least, usual and most by which training widens the objects of its first size of image."""
    Path("config.py").write_text(config)
    found = objects_of(job_of("config.py", **options))[0].magnification
    return found and [float(np.sqrt(factors[0].prod())) for factors in found]


def with_steps(base, *steps):
    return f"{base}{TRAIN_STEPS}[2:3] = [{', '.join(f'dict({step})' for step in steps)}]\n"


HALF = "type='Resize', scale=(32, 32), keep_ratio=True"
MOSAIC = "type='CachedMosaic', img_scale=(16, 16)"


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (with_steps(CASCADE, HALF, "type='Pad', size=(640, 640)"), [0.5, 0.5, 0.5]),
        (with_steps(CASCADE, "type='RandomCrop', crop_size=(16, 16)", HALF), [2, 2, 2]),
        (with_steps(CASCADE, MOSAIC, "type='RandomResize', scale=(32, 32), ratio_range=(1, 3)"), [0.25, 0.5, 0.75]),
        (with_steps(CASCADE, f"type='RandomChoice', transforms=[[dict({HALF})], [], []]"), [0.5, 1, 1]),
        (with_steps(CASCADE, "type='Albu', transforms=[dict(type='RandomSizedCrop')]"), None),
        (with_steps(YOLO, "type='LetterResize', scale=(128, 128), allow_scale_up=False"), [1, 1, 1]),
        (MMDET2_TEXT.replace("img_scale=(64, 64))", "img_scale=[(32, 32), (96, 96)])"), [0.5, 1, 1.5]),
    ],
    ids=["padding", "crop", "mosaic", "choice", "unknown", "letterbox", "mmdet 2"],
)
def test_magnification(config, expected):
    assert magnification(config) == (expected and pytest.approx(expected, rel=0.03))


def test_the_report_gets_the_sizes_of_each_split_and_stage(check):
    hook = "dict(type='PipelineSwitchHook', switch_epoch=1, switch_pipeline=[dict(type='Mine')])"
    config = f"{CASCADE}_base_.val_dataloader.dataset.pipeline[1].scale = (16, 16)\ncustom_hooks = [{hook}]"
    train, val, switched = check(config, label_tables=True).object_sizes
    assert (train.split, train.stage, train.resized) == ("train", None, train.stored)
    assert val.stored.counts[4:6] == (4, 2)  # Sides of 14, 14, 15, 15, 16 and 18.
    assert (val.resized.counts[2:4], val.resized.median) == ((4, 2), 3.75)
    assert {name: sizes.median for name, sizes in val.by_class.items()} == {"disc": 4.12, "square": 3.5, "wedge": 3.88}
    assert (switched.stage, switched.resized) == ("PipelineSwitchHook", None)
    assert switched.unknown == "cfglint can't follow their size through Mine"


def write_coco():
    """One wide image that is covered in boxes of 40 px, where the stock configs look for COCO."""
    corners = [(x, y) for x in range(0, 900, 60) for y in range(0, 500, 60)]
    boxes = [
        dict(id=at, image_id=1, category_id=1, bbox=[*xy, 40, 40], area=1, iscrowd=0) for at, xy in enumerate(corners)
    ]
    images = [dict(id=1, file_name="a.jpg", width=900, height=540)]
    for folder in ("train2017", "annotations"):
        Path("data/coco", folder).mkdir(parents=True)
    Image.new("RGB", (900, 540)).save("data/coco/train2017/a.jpg")
    document = dict(images=images, annotations=boxes, categories=[dict(id=1, name="person")])
    Path("data/coco/annotations/instances_train2017.json").write_text(json.dumps(document))


@pytest.mark.parametrize(
    ("stack", "package", "name"),
    [
        ("3", "mmdet", "rtmdet/rtmdet_l_8xb32-300e_coco.py"),
        ("3", "mmdet", "detr/detr_r50_8xb2-150e_coco.py"),
        ("3", "mmyolo", "rtmdet/rtmdet_s_syncbn_fast_8xb32-300e_coco.py"),
        ("2", "mmdet", "ssd/ssd300_coco.py"),
        ("2", "mmdet", "yolox/yolox_tiny_8x8_300e_coco.py"),
    ],
)
@pytest.mark.stack
def test_real_pipelines_stay_within_the_magnification(stack, package, name, request):
    python, real = request.getfixturevalue(f"mm{stack}"), request.getfixturevalue(f"real{stack}")
    write_coco()
    least, usual, most = magnification(f"_base_ = '{stock(python, package)}/configs/{name}'", python=python)
    drawn = real.ask("magnifications", config="config.py", draws=12)
    assert least * 0.9 < min(drawn) and max(drawn) < most * 1.25, drawn  # A turn or a shear widens a box.
    assert usual / 1.5 < statistics.median(drawn) < usual * 1.5, drawn
