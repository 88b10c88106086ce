"""`cfglint data` on the exports of labelling tools, and configs that are pointed at them."""

import io
import json
from pathlib import Path

import pytest
from PIL import Image
from support import only, rules_of

from cfglint.errors import CfglintError
from cfglint.options import Options
from cfglint.standalone import check_data
from cfglint.standalone.detect import find_source

BOXES = "0 0.5 0.5 0.25 0.25\n1 0.25 0.25 0.25 0.5\n"


def photo(name):
    stream = io.BytesIO()
    Image.frombytes("RGB", (64, 48), (name.encode() * 9216)[:9216]).save(stream, "JPEG")
    return stream.getvalue()


def write(files):
    """A file whose content is None is a photograph."""
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        content = photo(name) if content is None else content
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(path, num_classes, files=None, layout=None):
        write(files or {})
        return check_data(find_source(path, layout), num_classes, None, Options(jobs=1))

    return run


def pairs(images, labels, names="ab"):
    return {**{f"{images}/{name}.jpg": None for name in names}, **{f"{labels}/{name}.txt": BOXES for name in names}}


def labelme(*shapes):
    shapes = [{"label": label, "shape_type": kind, "points": points} for label, kind, points in shapes]
    return json.dumps({"shapes": shapes, "imagePath": "a.jpg", "imageWidth": 64, "imageHeight": 48})


def cvat(*shapes):
    return "\n".join(['<annotations><image name="a.jpg" width="64" height="48">', *shapes, "</image></annotations>"])


CAT, DOG = ("cat", "rectangle", [[30, 30], [5, 5]]), ("dog", "polygon", [[1, 1], [20, 1], [9, 20]])
CVAT_CAT, CVAT_DOG = (
    '<box label="cat" xtl="5" ytl="5" xbr="30" ybr="30"/>',
    '<polygon label="dog" points="1,1;20,1;9,20"/>',
)
ULTRALYTICS = {
    "d/data.yaml": "path: ../datasets/d\ntrain: images/train\nval: images/val\ntest:\nnames:\n  0: cat\n  1: dog\n",
    **pairs("d/images/train", "d/labels/train"),
    **pairs("d/images/val", "d/labels/val", "c"),
    "d/images/train/background.jpg": None,
}
ROBOFLOW = {
    "d/data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 2\nnames: ['cat', 'dog']\n",
    **pairs("d/train/images", "d/train/labels"),
    **pairs("d/valid/images", "d/valid/labels", "c"),
}
CVAT_YOLO = {
    "d/data.yaml": "path: .\rTrain: Train.txt\rnames: {0: cat, 1: dog}\r",
    "d/Train.txt": "data/images/Train/a.jpg\ndata/images/Train/b.jpg\n",
    **pairs("d/images/Train", "d/labels/Train"),
}
DARKNET = {
    "d/obj.names": "cat\ndog\n",
    "d/train.txt": "data/obj_train_data/a.jpg\n",
    **pairs("d/obj_train_data", "d/obj_train_data"),
}
LABEL_STUDIO = {"d/classes.TXT": "cat\ndog\n", "d/requirements.txt": "torch\n", **pairs("d/images", "d/labels")}
LABELME = {"d/a.jpg": None, "d/a.json": labelme(CAT, DOG, ("__ignore__", *CAT[1:]))}
CVAT = {"d/images/a.jpg": None, "d/annotations.xml": cvat(CVAT_CAT, CVAT_DOG)}
XML = "<annotation><object><name>{}</name><bndbox><xmin>1.5</xmin><xmax>9</xmax><ymin>1</ymin><ymax>9</ymax></bndbox>"
XML += "</object></annotation>"
CVAT_VOC = {"d/Annotations/a.xml": XML.format("cat"), "d/Annotations/night/b.xml": XML.format("dog")}


@pytest.mark.parametrize(
    "path, files, layout, splits",
    [
        ("d/data.yaml", ULTRALYTICS, "YOLO", [("train", 3, 4), ("val", 1, 2)]),
        ("d", ROBOFLOW, "YOLO", [("train", 2, 4), ("val", 1, 2)]),
        ("d", CVAT_YOLO, "YOLO", [("train", 2, 4)]),
        ("d", DARKNET, "YOLO", [("data", 2, 4)]),
        ("d", LABEL_STUDIO, "YOLO", [("data", 2, 4)]),
        ("d/labels", LABEL_STUDIO, "YOLO", [("data", 2, 4)]),
        ("d/images", LABEL_STUDIO, "YOLO", [("data", 2, 4)]),
        ("d", LABELME, "LabelMe", [("data", 1, 2)]),
        ("d/a.json", LABELME, "LabelMe", [("data", 1, 2)]),
        ("d", CVAT, "CVAT", [("data", 1, 2)]),
        ("d", CVAT_VOC, "VOC", [("data", 2, 2)]),
    ],
)
def test_each_export_passes_with_its_count_and_fails_with_one_fewer(data, path, files, layout, splits):
    report = data(path, 2, files)
    assert (report.findings, report.verdict, report.checked[0].framework) == ([], "passed", layout)
    assert [(split.name, split.images, split.annotations) for split in report.checked[0].splits] == splits
    finding = only(data(path, 1))
    assert (finding.rule, finding.severity, finding.help) == ("num-classes-mismatch", "error", "set num_classes=2")


TRAIN, VAL = "d/labels/train/a.txt", "d/labels/val/c.txt"
SHIFTED = dict.fromkeys([TRAIN, VAL, "d/labels/train/b.txt"], "1 0.5 0.5 0.2 0.2\n2 0.2 0.2 0.2 0.2\n")
CORNERS = "0 0.6 0.6 0.9 0.95\n1 0.1 0.1 0.5 0.4\n0 0.7 0.1 0.8 0.5\n"


@pytest.mark.parametrize(
    "changes, found, place, words",
    [
        ({VAL: BOXES + "7 0.5 0.5 0.1 0.1"}, "error label-out-of-range", f"{VAL}:3", "label 7"),
        (SHIFTED, "error labels-start-at-one", f"{TRAIN}:2", "start at 1"),
        ({TRAIN: "0 32 24 10 10"}, "error box-convention", f"{TRAIN}:1", "a number over 1"),
        ({TRAIN: CORNERS, "d/labels/train/b.txt": ""}, "error box-convention", "d/data.yaml", "are [x1, y1, x2, y2]"),
        ({TRAIN: "0 0.5 0.5 0 0.25"}, "error box-degenerate", "d/data.yaml", "centre and size 0.5, 0.5, 0, 0.25"),
        ({VAL: BOXES + "0 0.5 0.5 0.1 0.1 0.9"}, "error annotation-field-invalid", f"{VAL}:3", "four numbers"),
        ({"d/labels/train/z.txt": BOXES}, "error annotations-lost", "d/data.yaml", "their image can't be found"),
        ({TRAIN: BOXES.encode("utf-16")}, "error file-unreadable", "d/data.yaml", "not saved as UTF-8"),
        ({"d/data.yaml": "train: images/trian\nnc: 2"}, "error file-missing", "d/data.yaml", "d/images/trian"),
        ({"d/data.yaml": ""}, "error file-unreadable", "d/data.yaml", "has no keys"),
        ({"d/data.yaml": "train: a\nnames: [cat,\n"}, "error file-unreadable", "d/data.yaml:3", "invalid YAML"),
    ],
)
def test_faults_in_a_yolo_dataset(data, changes, found, place, words):
    report = data("d/data.yaml", 2, {**ULTRALYTICS, **changes})
    assert (rules_of(report), str(report.findings[0].location)) == ([found], place)
    assert words in report.findings[0].message


def test_a_polygon_may_reach_past_the_edge_of_its_image(data):
    turned = "0 0.9 0.4 1.05 0.5 0.9 0.6 0.75 0.5\n1 -0.03 0.5 0.1 0.4 0.2 0.5 0.1 0.6\n"
    assert data("d/data.yaml", 2, {**ULTRALYTICS, TRAIN: turned}).findings == []


def test_labels_where_ultralytics_does_not_look(data):
    files = {"d/data.yaml": "train: images\nnc: 2", **pairs("d/images", "d/images")}
    assert rules_of(data("d", 2, files)) == ["error split-empty"]


def test_a_leak_is_found_by_the_bytes_or_else_by_the_path(data):
    copied = {**ULTRALYTICS, "d/images/val/c.jpg": photo("d/images/train/a.jpg")}
    assert rules_of(data("d", 2, copied)) == ["warning split-leak"]
    lists = {"e/train.txt": "./images/a.jpg\n./images/b.jpg\n", "e/val.txt": "./images/b.jpg\n"}
    files = {"e/data.yaml": "train: train.txt\nval: val.txt\nnc: 2", "e/labels/a.txt": BOXES, "e/labels/b.txt": BOXES}
    assert "e/images/b.jpg is in both" in only(data("e", 2, {**files, **lists})).message


def test_labels_without_their_images_are_checked_and_say_so(data):
    report = data("d", 2, {name: text for name, text in ULTRALYTICS.items() if text is not None})
    assert (report.findings, report.checked[0].splits[0].annotations) == ([], 4)
    assert [skipped.what for skipped in report.skipped] == [f"the images of d/images/{own}" for own in ("train", "val")]


@pytest.mark.parametrize(
    "name, text, rule, words",
    [
        ("a.json", labelme(CAT, ("dog", "polygon", [[1, 1], [9, 9]])), "annotation-field-invalid", "shape 2 of"),
        ("a.json", labelme(CAT, ("dog", "rectangle", [[5, 5], [5, 9]])), "box-degenerate", "shape 2 of"),
        ("a.json", labelme(CAT, ("dog", "rectangle", [[0.1, 0.1], [0.5, 0.9]])), "box-convention", "fractions"),
        ("a.xml", cvat(CVAT_DOG, CVAT_CAT.replace('"5"', '"5,5"')), "annotation-field-invalid", "line 3 of"),
        ("a.xml", cvat(CVAT_DOG, CVAT_CAT.replace('"5"', '"35"')), "box-degenerate", "negative width"),
        ("a.json", labelme(CAT, ("Cat ", *DOG[1:])), "category-repeated", "'cat' and 'Cat '"),
    ],
    ids=range(6),
)
def test_faulty_shapes_are_warnings(data, name, text, rule, words):
    report = data(name, 2, {name: text})
    assert rules_of(report) == [f"warning {rule}"]
    assert words in report.findings[0].message


def in_tasks(form):
    return {"d/a.xml": f"<annotations>{form.format(1, 'cat')}{form.format(2, 'dog')}</annotations>"}


def in_two_files(old, new):
    return {"d/a.json": labelme(CAT).replace(old, new), "d/b.json": labelme(DOG).replace(old, new)}


@pytest.mark.parametrize(
    "files, found",
    [
        (in_tasks('<image task_id="{}" name="a.jpg"><box label="{}" xtl="5" ytl="5" xbr="9" ybr="9"/></image>'), []),
        (in_tasks('<track task_id="{}" label="{}"><box frame="0" xtl="5" ytl="5" xbr="9" ybr="9"/></track>'), []),
        (in_two_files('"a.jpg"', "null"), []),
        (in_two_files('"a.jpg"', '"a.jpg", "imageData": "AAAA"'), []),
        (in_two_files("a.jpg", "c.jpg"), ["warning labels-conflict"]),
    ],
)
def test_labels_conflict_only_where_a_name_means_one_image(data, files, found):
    assert rules_of(data("d", 2, files)) == found


def test_points_and_lines_are_listed_as_skipped(data):
    report = data("a.json", 1, {"a.json": labelme(CAT, ("nose", "point", [[1, 1]]))})
    assert (report.findings, [skipped.what for skipped in report.skipped]) == ([], ["1 point, line or tag"])


@pytest.mark.parametrize(
    "path, files, why",
    [
        ("a.json", {"a.json": '[{"annotations": [{"result": [{"from_name": "a"}]}]}]'}, "Label Studio's own JSON"),
        ("a.json", {"a.json": '{"a.jpg1": {"regions": [{"shape_attributes": {}}]}}'}, "VGG Image Annotator"),
        ("a.json", {"a.json": '{"a.jpg": [1, 2]}'}, "JSON of an unknown kind"),
        ("a.yaml", {"a.yaml": "epochs: 3\nbatch: 2\n"}, "YAML of an unknown kind"),
        ("a.csv", {"a.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,9,9,0,1,1,5,5"}, "CSV table"),
        ("a.zip", {"a.zip": "PK"}, "unpack it"),
        ("d", {"d/a.jpg": None, "d/a.txt": "1 2 9 2 9 8 1 8 ship 0"}, "DOTA labels"),
        ("d", {"d/a.jpg": None, "d/a.txt": "Car" + " 0.5" * 14}, "KITTI labels"),
        (
            "d",
            {"d/a.jpg": None, "d/a.xml": "<annotation><object><polygon><pt/></polygon></object></annotation>"},
            "MIT",
        ),
        ("d", {"d/a.jpg": None, "d/a.json": '{"boxes": []}'}, "annotations of an unknown kind"),
        ("d", {"d/a.json": labelme(("nose", "point", [[1, 1]]))}, "only points, lines or tags"),
        ("d", {"d/train/a.xml": XML.format("cat"), "d/valid/a.xml": XML.format("cat")}, "VOC data in 'train' and"),
    ],
    ids=range(12),
)
def test_a_format_that_is_not_read_is_named(data, path, files, why):
    with pytest.raises(CfglintError, match=why):
        data(path, 2, files)


def with_parent(parent):
    """Gives the samples' COCO files the parent category that Roboflow writes."""
    for file in Path("sample_configs/data/coco").glob("*.json"):
        document = json.loads(file.read_text())
        classes = [{**category, "supercategory": parent} for category in document["categories"]]
        document["categories"] = [{"id": 0, "name": parent, "supercategory": "none"}, *classes]
        file.write_text(json.dumps(document))


def classes(names):
    dataset = f"dict(dataset=dict(metainfo={names and dict(classes=names)}))"
    return f"_base_ = 'sample_configs/cascade_rcnn.py'\nmetainfo = None\ntrain_dataloader = val_dataloader = {dataset}"


@pytest.mark.parametrize("parent", ["shapes", "disc"])
def test_a_parent_category_is_no_class(project, parent):
    with_parent(parent)
    source = find_source("sample_configs/data/coco/train.json")
    assert check_data(source, 3, None, Options()).findings == []
    assert only(check_data(source, 2, None, Options())).help == "set num_classes=3"


@pytest.mark.parametrize("names", [("shapes", "disc", "square", "wedge"), None])
def test_a_parent_category_leads_no_fix_to_a_larger_head(check, names):
    with_parent("shapes")
    assert set(only(check(classes(names))).fix.assign.values()) == {("disc", "square", "wedge")}


def test_a_parent_with_the_name_of_a_class_has_no_fix(check):
    with_parent("disc")
    report = check(classes(("disc", "disc", "square", "wedge")))
    [finding] = [finding for finding in report.findings if finding.rule == "num-classes-mismatch"]
    assert finding.fix is None
    assert finding.help.startswith('take the parent out of "categories"')


@pytest.mark.parametrize(
    "base, settings, files, rule, words",
    [
        ("cascade_rcnn", "ann_file='data.yaml'", ROBOFLOW, "file-unreadable", "holds a YOLO dataset's YAML"),
        ("cascade_rcnn", "ann_file='train/labels'", ROBOFLOW, "file-unreadable", "holds YOLO labels"),
        ("cascade_rcnn", "ann_file='a.json'", LABELME, "file-unreadable", "holds LabelMe JSON"),
        ("cascade_rcnn", "ann_file='annotations/train.json'", CVAT, "file-missing", "holds CVAT XML"),
        ("voc_retinanet", "ann_file='annotations.xml'", CVAT, "file-unreadable", "holds CVAT XML"),
        ("voc_retinanet", "ann_file='train.txt'", DARKNET, "file-missing", "holds YOLO labels"),
    ],
)
def test_a_config_is_told_what_its_files_are(check, base, settings, files, rule, words):
    write(files)
    dataset = f"dict(dataset=dict(data_root='d/', {settings}))"
    finding = only(check(f"_base_ = 'sample_configs/{base}.py'\ntrain_dataloader = {dataset}\n"))
    assert (finding.rule, finding.severity) == (rule, "error")
    assert words in finding.message
    assert "export the data as" in finding.help


@pytest.mark.parametrize("drops_empty, findings", [(True, []), (False, ["error annotation-field-invalid"])])
def test_label_studios_null_size_harms_only_an_image_that_is_trained_on(check, drops_empty, findings):
    for file in Path("sample_configs/data/coco").glob("*.json"):
        document = json.loads(file.read_text())
        document["images"].append({"id": 99, "file_name": f"{file.stem}.jpg", "width": None, "height": None})
        file.write_text(json.dumps(document))
        write({f"{file.parent}/images/{file.stem}.jpg": None})
    dataset = f"dict(dataset=dict(filter_cfg=dict(filter_empty_gt={drops_empty}, min_size=32)))"
    assert rules_of(check(f"_base_ = 'sample_configs/cascade_rcnn.py'\ntrain_dataloader = {dataset}")) == findings


@pytest.mark.parametrize(
    ("images", "lost"), [(["a.jpg", "b.jfif"], 2), (["a.gif", "b.GIF", "c.JPEG"], 4), (["a.gif", "a.png", "b.jpg"], 0)]
)
def test_labels_are_lost_with_an_image_whose_extension_ultralytics_passes_over(data, images, lost):
    files = {f"images/{name}": None for name in images}
    files.update({f"labels/{name[0]}.txt": BOXES for name in images})
    summaries = [finding.summary for finding in data(".", 2, files).findings if finding.severity == "error"]
    reason = "left out: Ultralytics passes over their image for its extension"
    assert summaries == ([f"{lost} of {2 * len(images)} training annotations are {reason}"] if lost else [])


RISING, FALLING = [(8, 36), (16, 36), (56, 12), (48, 12)], [(8, 12), (16, 12), (56, 36), (48, 36)]


@pytest.mark.parametrize(("other", "repeats"), [(FALLING, False), (RISING[1:] + RISING[:1], True)])
def test_different_polygons_with_one_box_are_two_objects(data, other, repeats):
    lines = ["0 " + " ".join(f"{x / 64} {y / 48}" for x, y in points) for points in (RISING, other)]
    texts = [";".join(f"{x},{y}" for x, y in points) for points in (RISING, other)]
    exports = {
        "yolo": {"yolo/images/a.jpg": None, "yolo/labels/a.txt": "\n".join(lines)},
        "a.json": {"a.json": labelme(("rod", "polygon", RISING), ("rod", "polygon", other))},
        "a.xml": {"a.xml": cvat(*(f'<polygon label="rod" points="{text}"/>' for text in texts))},
    }
    for path, files in exports.items():
        assert rules_of(data(path, 1, files)) == ["warning box-repeated"] * repeats, path


def test_a_box_around_a_polygon_repeats_it(data):
    files = {"a.json": labelme(("rod", "polygon", RISING), ("rod", "rectangle", [[8, 12], [56, 36]]))}
    assert rules_of(data("a.json", 1, files)) == ["warning box-repeated"]


def test_a_copy_is_reported_once_where_validation_reads_the_training_images(data):
    files = {**pairs("images", "labels"), "images/b.jpg": photo("images/a.jpg")}
    report = data("data.yaml", 2, {**files, "data.yaml": "train: images\nval: images\nnc: 2"})
    summaries = [finding.summary for finding in report.findings if finding.rule == "image-repeated"]
    assert summaries == ["1 of 2 training images is a copy of another"]
