import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import only, rules_of

from cfglint.errors import CfglintError
from cfglint.options import Options
from cfglint.standalone import check_data
from cfglint.standalone.detect import find_source

SAMPLES = "sample_configs/data/"


@pytest.fixture
def data(project):
    """`data(path, n, files)` is the report of `cfglint data`. An array is saved as a picture."""

    def run(path, num_classes, files=None, ignore_index=None):
        for name, content in (files or {}).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, np.ndarray):
                Image.fromarray(content.astype(np.uint8)).save(name)
            else:
                Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return check_data(find_source(path), num_classes, ignore_index, Options())

    return run


def coco(declared, used, **fields):
    boxes = [{"id": n, "image_id": 1, "category_id": value, "bbox": [n, 0, 5, 5]} for n, value in enumerate(used, 1)]
    boxes = [{**box, "area": 25, "iscrowd": 0, **fields} for box in boxes]
    images = [{"id": 1, "file_name": "a.jpg", "width": 9, "height": 9}]
    categories = [{"id": value, "name": f"class {value}"} for value in declared]
    return {"a.json": json.dumps({"images": images, "categories": categories, "annotations": boxes})}


@pytest.mark.parametrize(
    ("path", "layout", "classes"),
    [
        ("coco/train.json", "COCO", 3),
        ("voc/VOC2007", "VOC", 3),
        ("voc/VOC2007/Annotations", "VOC", 3),
        ("voc/VOC2007/ImageSets/Main/train.txt", "VOC", 3),
        ("masks/labels", "masks", 4),
        ("masks/labels/train", "masks", 4),
        ("lists/train.txt", "label list", 3),
    ],
)
def test_each_format_passes_with_its_count_and_fails_with_one_fewer(data, path, layout, classes):
    report = data(SAMPLES + path, classes, ignore_index=255)
    assert (report.findings, report.checked[0].framework) == ([], layout)
    finding = only(data(SAMPLES + path, classes - 1, ignore_index=255))
    assert finding.severity == "error"
    assert f"set num_classes={classes}" in finding.help
    assert (finding.config, finding.key) == (None, None)


@pytest.mark.parametrize("num_classes", [3, 4, 91])
def test_category_ids_may_have_gaps_and_the_count_a_background(data, num_classes):
    assert data("a.json", num_classes, coco([1, 7, 90], [90, 7, 1])).findings == []


def test_a_category_that_is_never_used_may_be_left_out(data):
    assert rules_of(data("a.json", 2, coco([0, 1, 2], [1, 2]))) == ["warning num-classes-mismatch"]


def test_a_field_that_only_some_loaders_need_is_a_warning(data):
    assert rules_of(data("a.json", 2, coco([1, 2], [1, 2], area=None))) == ["warning annotation-field-invalid"]


def test_an_annotation_of_an_undeclared_category(data):
    finding = only(data("a.json", 2, coco([1, 2], [1, 2, 7])))
    assert finding.severity == "error"
    assert "7" in finding.message


@pytest.mark.parametrize("shape", [(16, 16, 3), (16, 16)], ids=["colour", "grey"])
def test_class_folders_of_pngs_are_not_taken_for_masks(data, shape):
    photo = np.arange(np.prod(shape)).reshape(shape)
    files = {f"pets/{name}/1.png": photo + at for at, name in enumerate(("cat", "dog", "eel"))}
    assert data("pets", 3, files).findings == []
    assert rules_of(data("pets", 2)) == ["error num-classes-mismatch"]
    assert "'.ipynb_checkpoints' (label 0)" in only(data("pets", 3, {"pets/.ipynb_checkpoints/a": ""})).message


def test_cityscapes_masks_are_picked_from_among_their_companions(data):
    kinds = {"color": np.zeros((1, 2, 3)), "labelIds": np.array([[7, 33]]), "labelTrainIds": np.array([[0, 18]])}
    files = {f"gt/{city}/1_gtFine_{kind}.png": mask for city in "ab" for kind, mask in kinds.items()}
    report = data("gt", 19, files)
    assert (report.findings, report.checked[0].splits[0].images) == ([], 2)


@pytest.mark.parametrize(
    ("values", "ignore_index", "findings"),
    [
        ([0, 1, 255], 255, []),
        ([0, 1, 250], 250, []),
        ([0, 1, 255], None, ["warning label-out-of-range"]),
        ([0, 1, 255], -100, ["error label-out-of-range"]),
        ([0, 255], None, ["error label-out-of-range"]),
        ([0, 255], 255, ["error foreground-ignored"]),
        ([1, 2], None, ["error labels-start-at-one"]),
    ],
)
def test_the_values_of_two_class_masks(data, values, ignore_index, findings):
    assert rules_of(data("masks", 2, {"masks/a.png": np.array([values])}, ignore_index)) == findings


@pytest.mark.parametrize(
    "text",
    [
        "a.jpg\t0\nb c.jpg\t1\n",
        "image,label\r\na.jpg,0\r\nb.jpg,1\r\n",
        '\ufeff"a.jpg";0.0\n\n"b.jpg";1.0\n\n',
        "a.jpg 0\n猫.jpg 1\n".encode("utf-16"),
        "a.jpg 0\né.jpg 1\n".encode("cp1252"),
        "a.jpg 0\nb.jpg 0 1\n",
        "clips/a 0\nclips/b 1\n",
    ],
)
def test_lists_as_people_save_them(data, text):
    report = data("list.txt", 2, {"list.txt": text})
    assert (report.findings, report.checked[0].splits[0].images) == ([], 2)
    assert data("list.txt", 1).exit_code == 1


def test_an_ignored_label_in_a_list(data):
    assert data("list.txt", 2, {"list.txt": "a.jpg 0\nb.jpg 1\nc.jpg -1\n"}, ignore_index=-1).findings == []
    assert only(data("list.txt", 2)).line == 3


@pytest.mark.parametrize("text", ["a.jpg 0\nb.jpg 1\nc.jpg cat\n", "a.jpg 1 1 2 3 4 1\nb.jpg 0\nc.jpg 2 1 2 3 4 1\n"])
def test_a_line_that_no_script_could_read(data, text):
    finding = only(data("list.txt", 2, {"list.txt": text}))
    assert (finding.rule, finding.line) == ("list-malformed", 3)


@pytest.mark.parametrize(
    ("path", "files", "why"),
    [
        ("absent", {}, "does not exist"),
        ("a.txt", {"a.txt": "a.jpg\nb.jpg\n"}, "no line is `path label`"),
        ("a.txt", {"a.txt": "a.jpg 10,20,30,40,1\nb.jpg 1,2,3,4,0 5,6,7,8,1\n"}, "holds Keras YOLO lines"),
        ("a.txt", {"a.txt": "a.jpg 1 640 480\nb.jpg 0 640 480\n"}, "need not all be labels"),
        (SAMPLES + "masks", {}, "'images' and 'labels'"),
        (SAMPLES + "lists", {}, "name the file"),
        (SAMPLES + "voc", {}, "VOC data in 'VOC2007'"),
        (SAMPLES + "coco", {}, "name the annotation file"),
        ("coco", {"coco/train2017/a.jpg": "", "coco/val2017/a.jpg": ""}, "'train2017' and 'val2017'"),
    ],
)
def test_what_is_ambiguous_is_refused(data, path, files, why):
    with pytest.raises(CfglintError, match=why):
        data(path, 2, files)


def test_the_command(cli):
    assert "wedge" in cli("data", SAMPLES + "coco/train.json", "--num-classes", 2, "--format", "html").stdout
    assert cli("data", SAMPLES + "masks/images/val", "--num-classes", 3).returncode == 1
    assert (
        cli("data", SAMPLES + "masks/images", "--num-classes", 2, "--layout", "folders", "--ignore", "stray").returncode
        == 0
    )
    assert cli("data", SAMPLES + "lists/train.txt", "--num-classes", 0).returncode == 2


def test_a_mask_past_a_limit_is_listed_as_skipped(data):
    Path("masks").mkdir()
    with open("masks/huge.png", "wb") as file:
        file.truncate((1 << 30) + 1)
    report = data("masks", 3, {"masks/small.png": np.eye(4)})
    Path("masks/huge.png").unlink()
    assert rules_of(report) == []
    assert ["huge.png" in skipped.why and "over the limit" in skipped.why for skipped in report.skipped] == [True]
