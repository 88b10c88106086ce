"""The samples that a dry run collects for the HTML report, against the tensors with which the real model is called."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from oracle import Oracle
from PIL import Image
from support import REPOSITORY, only, stock

from cfglint.cluster.node import read_reply, reply
from cfglint.guest.grids import unpacked
from cfglint.guest.observations.samples import SeenSamples
from cfglint.guest.shown import UNLABELLED
from cfglint.guest.wire import decode
from cfglint.report import render

SCRIPT = Path(__file__).with_name("real_samples.py")
COCO = Path("sample_configs/data/coco")
# Each pipeline doubles the samples' size, and in training mirrors them.
DETECTOR = """
_base_ = 'sample_configs/cascade_rcnn.py'
model = dict(data_preprocessor=dict(bgr_to_rgb=True, pad_size_divisor=64, pad_mask=True))
load, labels = dict(type='LoadImageFromFile'), dict(type='LoadAnnotations', with_mask=True)
resize, pack = dict(type='Resize', scale=(128, 96)), dict(type='PackDetInputs')
train_dataloader = dict(dataset=dict(pipeline=[load, labels, resize, dict(type='RandomFlip', prob=1.0), pack]))
val_dataloader = dict(dataset=dict(pipeline=[load, resize, labels, pack]))
"""
YOLO = """
_base_ = 'bases/yolov5.py'
load, resize = dict(type='LoadImageFromFile'), dict(type='LetterResize', scale=(128, 128), allow_scale_up=True)
flip = dict(type='mmdet.RandomFlip', prob=1.0)
train_dataloader = dict(dataset=dict(pipeline=[load, _base_.train_pipeline[1], resize, flip, _base_.train_pipeline[3]]))
val_dataloader = dict(dataset=dict(pipeline=[load, resize, _base_.test_pipeline[2]]))
"""
SEGMENTER = """
_base_ = 'sample_configs/segmenter.py'
model = dict(data_preprocessor=dict(size=(128, 128), bgr_to_rgb=True))
load, labels = dict(type='LoadImageFromFile'), dict(type='LoadAnnotations')
resize, pack = dict(type='Resize', scale=(128, 96)), dict(type='PackSegInputs')
train_dataloader = dict(dataset=dict(pipeline=[load, labels, resize, dict(type='RandomFlip', prob=1.0), pack]))
val_dataloader = dict(dataset=dict(pipeline=[load, resize, labels, pack]))
"""
CLASSIFIER = """
_base_ = 'sample_configs/classifier.py'
data_preprocessor = dict(to_rgb=True)
load, resize, pack = dict(type='LoadImageFromFile'), dict(type='Resize', scale=(128, 96)), dict(type='PackInputs')
train_dataloader = dict(dataset=dict(pipeline=[load, resize, dict(type='RandomFlip', prob=1.0), pack]))
val_dataloader = dict(dataset=dict(pipeline=[load, resize, pack]))
"""
OLD_STEPS = """
load, normalize = dict(type='LoadImageFromFile'), dict(type='Normalize', mean=[128] * 3, std=[64] * 3)
to_tensor, collect = dict(type='ImageToTensor', keys=['img']), dict(type='Collect', keys=['img'])
steps = [dict(type='Resize'), dict(type='RandomFlip'), normalize, to_tensor, collect]
views = [load, dict(type='MultiScaleFlipAug', img_scale=(128, 96), transforms=steps)]
resize, bundle = dict(type='Resize', img_scale=(128, 96)), dict(type='DefaultFormatBundle')
"""
OLD_DETECTOR = f"""
_base_ = 'configs/mask_rcnn/mask_rcnn_r50_fpn_1x_coco.py'{OLD_STEPS}
model = dict(
    backbone=dict(depth=18, base_channels=8, stem_channels=8), neck=dict(in_channels=[8, 16, 32, 64]),
    roi_head=dict(bbox_head=dict(fc_out_channels=8), mask_head=dict(num_convs=0)))
labels, flip = dict(type='LoadAnnotations', with_mask=True), dict(type='RandomFlip', flip_ratio=1.0)
keys = dict(type='Collect', keys=['img', 'gt_bboxes', 'gt_labels', 'gt_masks'])
pipeline = [load, labels, resize, flip, normalize, dict(type='Pad', size_divisor=64), bundle, keys]
split = dict(classes=('disc', 'square', 'wedge'), img_prefix='{COCO}/images')
data = dict(
    train=dict(split, ann_file='{COCO}/train.json', pipeline=pipeline),
    val=dict(split, ann_file='{COCO}/val.json', pipeline=views))
"""
OLD_SEGMENTER = f"""
_base_ = 'bases/segmenter_v0.py'{OLD_STEPS}
pipeline = [
    load, dict(type='LoadAnnotations'), resize, dict(type='RandomFlip', prob=1.0), normalize,
    dict(type='Pad', size=(128, 128)), bundle, dict(type='Collect', keys=['img', 'gt_semantic_seg'])]
data = dict(train=dict(pipeline=pipeline), val=dict(pipeline=views))
"""
OLD_CLASSIFIER = f"""{OLD_STEPS}
model = dict(
    type='ImageClassifier', backbone=dict(type='ResNet', depth=18, stem_channels=8, base_channels=8),
    head=dict(type='LinearClsHead', num_classes=3, in_channels=64))
start = [load, dict(type='Resize', size=(96, 128))]
end = [normalize, to_tensor, dict(type='ToTensor', keys=['gt_label']), dict(type='Collect', keys=['img', 'gt_label'])]
split, lists = dict(type='CustomDataset', data_prefix='{COCO}/images'), 'sample_configs/data/lists/'
data = dict(
    train=dict(split, ann_file=lists + 'train.txt', pipeline=[*start, dict(type='RandomFlip', flip_prob=1.0), *end]),
    val=dict(split, ann_file=lists + 'val.txt', pipeline=[*start, normalize, to_tensor, collect]))
"""
JOBS = [
    ("mm3", "mmdet", DETECTOR, {"boxes", "labels", "masks"}),
    ("mm3", "mmyolo", YOLO, {"boxes", "labels"}),
    ("mm3", "mmseg", SEGMENTER, {"map"}),
    ("mm3", "mmpretrain", CLASSIFIER, {"labels"}),
    ("mm2", "mmdet", OLD_DETECTOR, {"boxes", "labels", "masks"}),
    ("mm2", "mmseg", OLD_SEGMENTER, {"map"}),
    ("mm2", "mmcls", OLD_CLASSIFIER, {"labels"}),
]
SHAPE_COLOURS = np.array([(209, 73, 91), (0, 121, 140), (237, 174, 73)])


@pytest.fixture(scope="module")
def real(mm3, mm2):
    with Oracle(mm3, SCRIPT) as new, Oracle(mm2, SCRIPT) as old:
        yield {"mm3": new, "mm2": old}


def seen_in(line):
    [seen] = decode(line.encode())
    assert isinstance(seen, SeenSamples)
    return seen


def as_tensors(sample):
    """What the sample shows, in the form in which a model gets it."""
    targets = sample.targets
    return {
        "boxes": [target.outline for target in targets],
        "labels": np.squeeze([target.label for target in targets]).tolist(),
        "masks": [unpacked(target.mask).tolist() for target in targets if target.mask],
        "map": sample.label_map and unpacked(sample.label_map).tolist(),
    }


def assert_labels_lie_on_their_shapes(sample):
    pixels = unpacked(sample.pixels).astype(int)
    regions = [(target.label, unpacked(target.mask)) for target in sample.targets if target.mask]
    if sample.label_map:
        regions += [(label, unpacked(sample.label_map) == label + 1) for label in range(3)]
    for target in (target for target in sample.targets if target.outline):
        x1, y1, x2, y2 = map(round, target.outline)
        assert pixels[(y1 + y2) // 2, (x1 + x2) // 2] == pytest.approx(SHAPE_COLOURS[target.label], abs=25)
    for label, region in regions:
        assert np.median(pixels[region], axis=0) == pytest.approx(SHAPE_COLOURS[label], abs=25)


def labels_that_score(file, kinds, top):
    """Those of the files at twice their size, and `top` pixels down."""
    if "map" in kinds:
        mask = np.array(Image.open(f"sample_configs/data/masks/labels/val/{file}.png"))
        return {"map": mask.repeat(2, 0).repeat(2, 1).tolist()}
    if "boxes" not in kinds:
        lines = Path("sample_configs/data/lists/val.txt").read_text().splitlines()
        return {"labels": int(dict(map(str.split, lines))[f"{file}.jpg"])}
    own = [row for row in json.loads((COCO / "val.json").read_text())["annotations"] if row["image_id"] == int(file)]
    boxes = [[2 * x, 2 * y + top, 2 * (x + w), 2 * (y + h) + top] for x, y, w, h in (row["bbox"] for row in own)]
    return {"boxes": boxes, "labels": [row["category_id"] - 1 for row in own]}


@pytest.mark.parametrize(("stack", "package", "config", "kinds"), JOBS, ids=[f"{job[0]}-{job[1]}" for job in JOBS])
def test_the_samples_are_the_tensors_that_the_model_gets(project, request, real, stack, package, config, kinds):
    (project / "configs").symlink_to(stock(request.getfixturevalue(stack), package) / "configs")
    shutil.copytree(REPOSITORY / "tests/field/bases", project / "bases")
    (project / "config.py").write_text(config)
    mean, std = (0, 255) if package == "mmyolo" else (128, 64)
    for split, (line, tensors) in real[stack].ask("compared", config="config.py", package=package).items():
        seen = seen_in(line)
        assert seen.failure is None
        assert sorted(Path(sample.file).stem for sample in seen.samples) == sorted(tensors)
        for sample in seen.samples:
            file, shown = Path(sample.file).stem, as_tensors(sample)
            got = tensors[file]
            image = np.array(got.pop("image")).transpose(1, 2, 0) * std + mean
            assert np.array_equal(unpacked(sample.pixels), image.round())
            assert sample.size == [image.shape[1], image.shape[0]]
            assert_labels_lie_on_their_shapes(sample)
            if split == "train":
                assert {kind: shown[kind] for kind in kinds} == got
                continue
            scored = labels_that_score(file, kinds, top=16 if package == "mmyolo" else 0)
            assert {kind: shown[kind] for kind in scored} == scored
            assert len(shown["masks"]) == 3 * ("masks" in kinds)
            for mask, own in zip(shown["masks"], got.get("masks", ())):  # The model gets these at the file's size.
                assert np.array_equal(np.array(mask)[:96], np.array(own).repeat(2, 0).repeat(2, 1))


def test_a_large_input_is_sent_small_with_its_labels_in_place(project, real):
    (project / "config.py").write_text(SEGMENTER.replace("128, 96", "640, 480").replace("128, 128", "640, 640"))
    sample = seen_in(real["mm3"].ask("trained_on", config="config.py", package="mmseg")).samples[0]
    labels = unpacked(sample.label_map)
    assert (sample.size, labels.shape) == ([640, 640], (320, 320))
    assert (labels[240:] == 255).all()
    assert UNLABELLED not in labels
    assert_labels_lie_on_their_shapes(sample)


def test_mixed_images_have_both_labels(project, real):
    mixing = "to_rgb=True, num_classes=3, batch_augments=dict(augments=[dict(type='Mixup', alpha=9.0)])"
    (project / "config.py").write_text(CLASSIFIER.replace("to_rgb=True", mixing))
    samples = seen_in(real["mm3"].ask("trained_on", config="config.py", package="mmpretrain")).samples
    assert [sum(target.share for target in sample.targets) for sample in samples] == pytest.approx([1] * 6)
    assert max(len(sample.targets) for sample in samples) == 2


@pytest.mark.parametrize(
    ("trouble", "seconds", "failure"),
    [
        ("1 / 0", 60, "ZeroDivisionError: division by zero"),
        ("sys.exit(3)", 60, "SystemExit: 3"),
        ("os.kill(os.getpid(), signal.SIGKILL)", 60, "the process that loaded them died"),
        ("time.sleep(600)", 4, "loading them took over 2 s"),
    ],
)
def test_no_trouble_in_collecting_them_reaches_the_job(project, real, trouble, seconds, failure):
    line, is_unchanged = real["mm2"].ask("troubled", trouble=trouble, seconds=seconds)
    seen = seen_in(line)
    assert (seen.failure, is_unchanged) == (failure, True)
    assert len(seen.samples) == 2 or (seconds < 60 and len(seen.samples) < 2)


def test_none_are_collected_unless_they_are_wanted(project, real):
    assert real["mm2"].ask("troubled", trouble="", seconds=0) == ["[]\n", True]


def test_each_stage_has_its_samples_even_if_the_job_then_crashes(dry_run):
    config = """
_base_ = 'sample_configs/cascade_rcnn.py'
load, labels, pack = dict(type='LoadImageFromFile'), dict(type='LoadAnnotations'), dict(type='PackDetInputs')
mosaic = dict(type='CachedMosaic', img_scale=(64, 64))
train_dataloader = dict(dataset=dict(pipeline=[load, labels, mosaic, dict(type='Resize', scale=(96, 96)), pack]))
second = [load, labels, dict(type='Resize', scale=(128, 64)), pack]
third = [load, dict(type='LoadAnnotations', with_bbox=False), pack]
custom_hooks = [
    dict(type='PipelineSwitchHook', switch_epoch=1, switch_pipeline=second),
    dict(type='PipelineSwitchHook', switch_epoch=2, switch_pipeline=third)]
train_cfg = dict(max_epochs=3)
"""
    report = dry_run(config, sheets=True)
    assert only(report).rule == "dry-run-crash"
    first, second, third, val = report.sheets[0].strips
    assert [(strip.start, len(strip.samples), strip.why_files) for strip in (first, second, val)] == [
        (0, 6, None),
        (3, 4, None),
        (0, 2, None),
    ]
    assert [strip.samples[0].size for strip in (first, second, val)] == [[96, 96], [128, 64], [64, 64]]
    assert min(len(sample.targets) for sample in first.samples) > 3
    assert (third.start, third.samples[0].targets) == (6, [])
    page = render(read_reply(reply(report)), "html")
    assert (page.count("as the model gets them"), page.count("Training, stage 2")) == (4, 1)
