"""Leaks, copies, conflicting labels and classes that nothing scores, beside the set-ups that only look like them."""

import json
import os
import shutil
from pathlib import Path

import pytest
import segmenters
from frameworks.classification.classifier_jobs import FOLDERS, folders
from frameworks.classification.conftest import MMCLS
from PIL import Image
from segmenters import MMSEG_0, MMSEG_1, encoded, mask
from support import only, rules_of

from cfglint.options import Options
from cfglint.standalone import check_data
from cfglint.standalone.detect import find_source

COCO = Path("sample_configs/data/coco")
IMAGES = COCO / "images"
DETECTOR = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
CLASSIFIER = "_base_ = 'sample_configs/classifier.py'\n"
OLD_DETECTOR = f"""
model = dict(type='RetinaNet', bbox_head=dict(type='RetinaHead', num_classes=3))
shared = dict(type='CocoDataset', classes=('disc', 'square', 'wedge'), img_prefix='{IMAGES}', pipeline=[])
data = dict(train=dict(shared, ann_file='{COCO}/train.json'), val=dict(shared, ann_file='{COCO}/val.json'))
"""
OWN_RULES = ["split-leak", "image-repeated", "image-blank", "labels-conflict", "box-repeated", "class-not-validated"]
detectors = pytest.mark.parametrize("config", [DETECTOR, OLD_DETECTOR], ids=["mmdet 3", "mmdet 2"])
segmenter_configs = pytest.mark.parametrize("config", [MMSEG_1, MMSEG_0], ids=["mmseg 1", "mmseg 0"])


def edit(split, change):
    document = json.loads((COCO / f"{split}.json").read_text())
    change(document)
    (COCO / f"{split}.json").write_text(json.dumps(document))


def repeat(document, number, **fields):
    document["annotations"] += [{**one, "id": 1000 + one["id"], **fields} for one in document["annotations"][:number]]


@pytest.mark.parametrize(
    ("config", "make", "words"),
    [
        (DETECTOR, shutil.copy, "has the same bytes as"),
        (OLD_DETECTOR, os.link, "is the same file as"),
        (CLASSIFIER, lambda file, link: link.symlink_to(file.name), "is the same file as"),
        (MMCLS, shutil.copy, "has the same bytes as"),
    ],
    ids=["mmdet 3", "mmdet 2", "mmpretrain", "mmcls"],
)
def test_a_validation_image_that_is_trained_on(check, config, make, words):
    (IMAGES / "008.jpg").unlink()
    make(IMAGES / "002.jpg", IMAGES / "008.jpg")
    finding = only(check(config, select=OWN_RULES))
    assert (finding.severity, finding.summary) == ("warning", "1 of 2 validation images is also trained on")
    assert finding.details == (f"{IMAGES}/008.jpg {words} {IMAGES}/002.jpg",)
    assert [one.image for one in finding.evidence] == [f"{IMAGES}/008.jpg", f"{IMAGES}/002.jpg"]


@segmenter_configs
def test_validating_and_testing_on_the_training_folder_is_one_finding(check, config):
    test = "data['test'] = dict(val, test_mode=True)"
    if config is MMSEG_1:
        test = "test_dataloader = dict(val_dataloader, dataset=dict(val, test_mode=True))"
    finding = only(check(config.replace("/val'", "/train'") + test, segmenters.dataset(), select=OWN_RULES))
    assert finding.summary == "6 of 6 validation images are also trained on"
    assert finding.details[0] == "both splits read images/train"
    assert finding.details[-1] == "likewise, 6 of 6 test images are also trained on"


def test_remote_images_are_compared_by_name(check):
    config = OLD_DETECTOR.replace(str(IMAGES), "s3://bucket/images").replace("val.json", "train.json")
    assert only(check(config, select=OWN_RULES)).summary == "6 of 6 validation images are also trained on"


@pytest.mark.parametrize(
    ("base", "train", "val", "found"),
    [
        (DETECTOR, "indices=4", "ann_file='train.json', indices=-2", None),
        (DETECTOR, "indices=4", "ann_file='train.json', indices=-3", "1 of 3 validation"),
        (CLASSIFIER, "indices=[0, 1, 2, 3]", "ann_file='lists/train.txt', indices=[4, 5]", None),
    ],
)
def test_one_file_that_is_split_by_indices(check, base, train, val, found):
    config = f"{base}train_dataloader = dict(dataset=dict({train}))\nval_dataloader = dict(dataset=dict({val}))"
    summaries = [finding.summary[:17] for finding in check(config, select=OWN_RULES).findings]
    assert summaries == ([found] if found else [])


def test_an_image_that_training_filters_out_is_no_leak(check):
    shutil.copy(IMAGES / "001.jpg", IMAGES / "008.jpg")
    edit("train", lambda document: document.update(annotations=document["annotations"][3:]))
    assert rules_of(check(OLD_DETECTOR, select=OWN_RULES)) == []


def test_oversampling_is_no_fault_and_a_copy_is(check):
    twice = "first = _base_.train_dataloader.dataset\n"
    twice += "train_dataloader = dict(dataset=dict(_delete_=True, type='ConcatDataset', datasets=[first, first]))"
    assert rules_of(check(DETECTOR + twice)) == []
    for name in ("002.jpg", "005.jpg"):
        shutil.copy(IMAGES / "001.jpg", IMAGES / name)
    finding = only(check(DETECTOR))
    assert (finding.rule, finding.summary) == ("image-repeated", "2 of 6 training images are copies of others")


def test_blank_frames_are_neither_copies_nor_leaks(check):
    black = encoded(Image.new("RGB", (64, 48)), "JPEG")
    report = check(CLASSIFIER, {f"{IMAGES}/00{number}.jpg": black for number in (1, 2, 3, 7)})
    assert [finding.summary.partition(":")[0] for finding in report.findings] == [
        "at least 3 of 6 training images are all one colour",
        "at least 1 of 2 validation images is all one colour",
    ]


@segmenter_configs
def test_one_picture_with_two_masks(check, config):
    files = segmenters.dataset({"masks/train/4.png": mask((0, 2))})
    finding = only(check(config, {**files, "images/train/4.jpg": files["images/train/1.jpg"]}))
    assert finding.summary == "1 of 6 training images is a copy of another, with conflicting labels"
    assert "images/train/4.jpg is the same picture with 512 px of 'background' and 512 px of 'weed'" in finding.message


def test_one_picture_in_two_class_folders(check):
    files = folders()
    files["train/wedge/3.png"] = files["train/disc/1.png"]
    finding = only(check(CLASSIFIER + FOLDERS, files))
    assert finding.details == ("train/disc/1.png has 'disc'; train/wedge/3.png is the same picture with 'wedge'",)
    assert only(check_data(find_source("train"), 3, None, Options())).message == finding.message


def test_an_image_whose_boxes_are_spread_over_two_entries(check):
    def spread(document):
        document["images"].append({**document["images"][0], "id": 99})
        document["annotations"][0]["image_id"] = 99

    edit("train", spread)
    assert only(check(DETECTOR)).summary == "1 of 7 training images is a copy of another, with conflicting labels"
    finding = only(check_data(find_source(f"{COCO}/train.json"), 3, None, Options()))
    assert (finding.rule, finding.details[0].count(" x ")) == ("labels-conflict", 3)


@detectors
def test_boxes_that_are_listed_twice(check, config):
    edit("train", lambda document: repeat(document, 18))
    edit("val", lambda document: repeat(document, 1, bbox=[n + 0.01 for n in document["annotations"][0]["bbox"]]))
    finding = only(check(config, select=OWN_RULES))
    assert finding.summary.endswith(f"18 of 36 annotations in {COCO}/train.json")
    assert f"1 of 7 annotations in {COCO}/val.json" in finding.details[-1]


def test_a_box_with_two_classes(project):
    def second_class(document):
        first = document["annotations"][0]
        repeat(document, 1, category_id=first["category_id"] % 3 + 1)

    edit("val", second_class)
    finding = only(check_data(find_source(f"{COCO}/val.json"), 3, None, Options()))
    assert (finding.severity, finding.rule) == ("warning", "box-repeated")
    assert finding.details == ("id 72 (007.jpg) is 'square' where id 1072 (007.jpg) is 'wedge'",)


def test_a_few_repeats_are_a_note_and_an_ignored_one_is_nothing(check):
    def crowded(document):
        first = document["annotations"][0]
        boxes = [[x, y, 8, 8] for x in range(0, 50, 4) for y in range(0, 40, 4)]
        document["annotations"] += [{**first, "id": 100 + at, "bbox": box} for at, box in enumerate(boxes)]
        repeat(document, 1)

    edit("train", crowded)
    edit("val", lambda document: repeat(document, 3, iscrowd=1))
    finding = only(check(DETECTOR, select=OWN_RULES))
    assert (finding.severity, len(finding.details)) == ("info", 1)


@detectors
def test_a_class_that_validation_has_only_as_a_crowd(check, config):
    edit("val", lambda document: [one.update(iscrowd=int(one["category_id"] == 2)) for one in document["annotations"]])
    finding = only(check(config, select=["class-not-validated"]))
    assert finding.summary == "1 of 3 trained classes has no annotation in the validation split: 'square' (label 1)"
    assert finding.details[0] == "that is 6 of 18 training annotations"


@segmenter_configs
def test_a_class_that_no_validation_mask_has(check, config):
    finding = only(check(config, segmenters.dataset(segmenters.masks((0, 1), under="val"))))
    assert finding.summary == "1 of 3 trained classes has no pixel in the validation split: 'weed' (label 2)"
