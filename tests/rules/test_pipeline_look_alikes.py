"""Pipelines that look like faults, and train."""

from pathlib import Path

import pytest
from PIL import Image
from support import rules_of, train

SMALL_PAD = """
_base_ = 'sample_configs/voc_retinanet.py'
model = dict(
    data_preprocessor=dict(pad_size_divisor=1),
    backbone=dict(out_indices=(1, 2, 3)),
    neck=dict(_delete_=True, type='YOLOXPAFPN', in_channels=[16, 32, 64], out_channels=16),
    bbox_head=dict(anchor_generator=dict(strides=[8, 16, 32])))
steps = [dict(type='Resize', scale=(128, 128), keep_ratio=True), dict(type='Pad', size=(20, 20))]
_base_.train_dataloader.dataset.pipeline[-1:-1] = steps
_base_.val_dataloader.dataset.pipeline[-2:-2] = steps
"""
WITH_ALPHA = """
_base_ = 'sample_configs/cascade_rcnn.py'
_base_.train_dataloader.dataset.pipeline[0].color_type = 'unchanged'
model = dict(data_preprocessor=dict(bgr_to_rgb={swaps}))
"""
LONE_STEP = """
_base_ = 'sample_configs/cascade_rcnn.py'
_base_.val_dataloader.dataset.pipeline[1] = dict(
    type='RandomApply', prob=1.0, transforms=dict(type='Resize', scale=(64, 64), keep_ratio=True))
"""
LOOK_ALIKES = {
    "a pad below every image's size": SMALL_PAD,
    "a swap that drops alpha": WITH_ALPHA.format(swaps=True),
    "a wrapper around one step with no list": LONE_STEP,
}


@pytest.fixture(autouse=True)
def images_with_alpha(project):
    annotations = Path("sample_configs/data/coco/train.json")
    annotations.write_text(annotations.read_text().replace("001.jpg", "001.png"))
    Image.open("sample_configs/data/coco/images/001.jpg").convert("RGBA").save(
        "sample_configs/data/coco/images/001.png"
    )


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_it_gets_no_error(check, name):
    assert check(LOOK_ALIKES[name]).exit_code == 0


def test_alpha_that_reaches_the_backbone_is_an_error(check):
    assert rules_of(check(WITH_ALPHA.format(swaps=False))) == ["error image-channels-mismatch"]


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_it_trains(mm3, name):
    Path("config.py").write_text(LOOK_ALIKES[name])
    done = train(mm3, "mmdet")
    assert done.returncode == 0, done.stdout
