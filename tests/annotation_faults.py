"""Small detection projects, and a table of faults to put into them, for each way that mmdet uses a file."""

import io
import json
from pathlib import Path

from PIL import Image
from support import drawing

WIDTH, HEIGHT = 160, 120
ABSENT = object()
# In each use the file is read by a training dataset, or by a validation dataset and its evaluator.
LOADERS = {
    "boxes": {},
    "bitmaps": {"with_mask": True},
    "polygons": {"with_mask": True, "poly2mask": False},
}
# The rules that mind a pipeline that stops after loading.
INCOMPLETE = ["pipeline-incomplete", "pipeline-for-other-split"]
USES = [*LOADERS, "bbox", "segm"]


def picture(size=(WIDTH, HEIGHT), mode="RGB", kind="JPEG", orientation=None):
    exif, encoded = Image.Exif(), io.BytesIO()
    if orientation:
        exif[0x0112] = orientation
    drawing(size, mode).save(encoded, kind, exif=exif)
    return encoded.getvalue()


def corners():
    return [(4 + 19 * column, 4 + 23 * row, 14, 16 + row) for row in range(5) for column in range(8)]


def coco():
    """Four images with 40 annotations each, so that one annotation is under 1%."""
    return {
        "info": {},
        "images": [{"id": n, "file_name": f"{n}.jpg", "width": WIDTH, "height": HEIGHT} for n in range(1, 5)],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [
            {
                "id": 100 * image + place,
                "image_id": image,
                "category_id": 1 + place % 2,
                "bbox": [x, y, w, h],
                "area": w * h,
                "iscrowd": 0,
                "segmentation": [[x, y, x + w, y, x + w, y + h, x, y + h]],
            }
            for image in range(1, 5)
            for place, (x, y, w, h) in enumerate(corners())
        ],
    }


def edited(section, *places, **fields):
    """The COCO document with these fields set in the first entry of a section, or in those at `places`."""
    document = coco()
    for place in places or [0]:
        entry = document[section][place]
        entry.update({key: value(entry) if callable(value) else value for key, value in fields.items()})
        document[section][place] = {key: value for key, value in entry.items() if value is not ABSENT}
    return document


def one(**fields):
    return edited("annotations", **fields)


def every(**fields):
    return edited("annotations", *range(160), **fields)


def with_ids(section, field, convert):
    """Every id of a section is converted, and so is the field of the annotations that refers to it."""
    document = every(**{field: lambda entry: convert(entry[field])})
    for entry in document[section]:
        entry["id"] = convert(entry["id"])
    return document


TRIANGLE = [4, 4, 18, 4, 18, 20]
SIZE = [HEIGHT, WIDTH]
COCO_FAULTS = {
    "none": coco(),
    "no-annotation-id": one(id=ABSENT),
    "no-image_id": one(image_id=ABSENT),
    "no-category_id": one(category_id=ABSENT),
    "null-category_id": one(category_id=None),
    "list-category_id": one(category_id=[1]),
    "text-category_id": one(category_id="1"),
    "float-category_id": one(category_id=1.0),
    "undeclared-category_id": one(category_id=9),
    "text-image_id": one(image_id="1"),
    "unknown-image_id": one(image_id=9),
    "no-bbox": one(bbox=ABSENT),
    "no-bbox-but-ignore": one(bbox=ABSENT, ignore=1),
    "no-bbox-and-undeclared": one(bbox=ABSENT, category_id=9),
    "no-bbox-and-no-image": one(bbox=ABSENT, image_id=9),
    "empty-bbox": one(bbox=[]),
    "text-bbox": one(bbox=["4", "4", "14", "16"]),
    "five-numbers": one(bbox=[4, 4, 14, 16, 0]),
    "nan-bbox": one(bbox=[float("nan"), 4, 14, 16]),
    "negative-bbox": one(bbox=[18, 4, -14, 16]),
    "no-area": one(area=ABSENT),
    "null-area": one(area=None),
    "text-area": one(area="224"),
    "no-area-outside": one(area=ABSENT, bbox=[400, 4, 14, 16]),
    "zero-area": one(area=0),
    "no-iscrowd": one(iscrowd=ABSENT),
    "null-iscrowd": one(iscrowd=None),
    "false-iscrowd": one(iscrowd=False),
    "text-iscrowd": one(iscrowd="0"),
    "repeated-id": one(id=101),
    "zero-id": one(id=0),
    "float-id": one(id=100.0),
    "digits-as-ids": every(id=lambda entry: str(entry["id"])),
    "words-as-ids": every(id=lambda entry: f"a{entry['id']}"),
    "text-image-ids": with_ids("images", "image_id", str),
    "float-image-ids": with_ids("images", "image_id", float),
    "mixed-image-ids": with_ids("images", "image_id", lambda value: str(value) if value == 1 else value),
    "text-category-ids": with_ids("categories", "category_id", str),
    "no-segmentation": one(segmentation=ABSENT),
    "empty-segmentation": one(segmentation=[]),
    "crowd-without-segmentation": one(segmentation=[], iscrowd=1),
    "empty-polygon": one(segmentation=[[]]),
    "two-points": one(segmentation=[[4, 4, 18, 20]]),
    "two-points-first": one(segmentation=[[4, 4, 18, 20], TRIANGLE]),
    "two-points-second": one(segmentation=[TRIANGLE, [4, 4, 18, 20]]),
    "odd-polygon": one(segmentation=[[*TRIANGLE, 4]]),
    "normalised-polygon": one(segmentation=[[0.1, 0.1, 0.5, 0.1, 1, 0.5]]),
    "flat-polygon": one(segmentation=TRIANGLE),
    "point-pairs": one(segmentation=[[4, 4], [18, 4], [18, 20]]),
    "three-nested-points": one(segmentation=[[[4, 4], [18, 4], [18, 20]]]),
    "six-nested-points": one(segmentation=[[[4, 4], [9, 4], [18, 4], [18, 9], [18, 20], [4, 20]]]),
    "text-polygon": one(segmentation=[list(map(str, TRIANGLE))]),
    "text-segmentation": one(segmentation="4,4,18,4,18,20"),
    "rle": one(segmentation={"size": SIZE, "counts": [484, 16, WIDTH * HEIGHT - 500]}),
    "crowd-rle": one(segmentation={"size": SIZE, "counts": [484, 16, WIDTH * HEIGHT - 500]}, iscrowd=1),
    "rle-in-list": one(segmentation=[{"size": SIZE, "counts": [484, 16, WIDTH * HEIGHT - 500]}]),
    "rle-without-size": one(segmentation={"counts": [484, 16, WIDTH * HEIGHT - 500]}),
    "rle-of-other-size": one(segmentation={"size": [10, 10], "counts": [40, 20, 40]}),
    "rle-size-swapped": one(segmentation={"size": SIZE[::-1], "counts": [484, 16, WIDTH * HEIGHT - 500]}),
    "no-image-id": edited("images", id=ABSENT),
    "no-file_name": edited("images", file_name=ABSENT),
    "no-width": edited("images", width=ABSENT),
    "text-width": edited("images", width=str(WIDTH)),
    "float-width": edited("images", width=float(WIDTH)),
    "no-category-id": edited("categories", id=ABSENT),
    "no-category-name": edited("categories", name=ABSENT),
    "no-info": {key: value for key, value in coco().items() if key != "info"},
    "no-categories": {key: value for key, value in coco().items() if key != "categories"},
}


def xml(size=f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>", first=None):
    """`first` is the text of the first object."""
    objects = [
        f"<name>{('cat', 'dog')[place % 2]}</name>{bndbox(x, y, x + w, y + h)}"
        for place, (x, y, w, h) in enumerate(corners())
    ]
    objects[0] = objects[0] if first is None else first
    return f"<annotation>\n{size}\n" + "".join(f"<object>{text}</object>\n" for text in objects) + "</annotation>\n"


def bndbox(xmin=4, ymin=4, xmax=18, ymax=20):
    return f"<bndbox><xmin>{xmin}</xmin><ymin>{ymin}</ymin><xmax>{xmax}</xmax><ymax>{ymax}</ymax></bndbox>"


FIRST_XML, SPLIT = "VOC2007/Annotations/1.xml", "VOC2007/split.txt"
CAT = "<name>cat</name>"
VOC_FAULTS = {
    "none": {},
    "no-size": {FIRST_XML: xml(size="")},
    "float-size": {FIRST_XML: xml(size="<size><width>160.0</width><height>120</height></size>")},
    "no-height": {FIRST_XML: xml(size="<size><width>160</width></size>")},
    "no-name": {FIRST_XML: xml(first=bndbox())},
    "empty-name": {FIRST_XML: xml(first="<name/>" + bndbox())},
    "no-bndbox": {FIRST_XML: xml(first=CAT)},
    "no-bndbox-of-other-class": {FIRST_XML: xml(first="<name>tree</name>")},
    "float-corner": {FIRST_XML: xml(first=CAT + bndbox(xmin=" 4.5 "))},
    "decimal-comma": {FIRST_XML: xml(first=CAT + bndbox(xmin="4,5"))},
    "empty-corner": {FIRST_XML: xml(first=CAT + bndbox(xmin=""))},
    "nan-corner": {FIRST_XML: xml(first=CAT + bndbox(xmin="nan"))},
    "word-difficult": {FIRST_XML: xml(first=CAT + bndbox() + "<difficult>Unspecified</difficult>")},
    "empty-difficult": {FIRST_XML: xml(first=CAT + bndbox() + "<difficult/>")},
    "byte-order-mark": {FIRST_XML: "\ufeff" + xml()},
    "utf-16": {FIRST_XML: xml().encode("utf-16")},
    "latin-1": {FIRST_XML: xml().replace("<size>", "<path>café</path><size>").encode("latin-1")},
    "gbk": {FIRST_XML: '<?xml version="1.0" encoding="GBK"?>' + xml()},
    "entity": {FIRST_XML: '<!DOCTYPE a [<!ENTITY c "cat">]>' + xml(first="<name>&c;</name>" + bndbox())},
    "cut-off": {FIRST_XML: xml()[:300]},
    "split-crlf": {SPLIT: "1\r\n2\r\n3\r\n4"},
    "split-blank-line": {SPLIT: "1\n2\n3\n4\n\n"},
    "split-byte-order-mark": {SPLIT: "\ufeff1\n2\n3\n4\n"},
    "split-trailing-space": {SPLIT: "1 \n2\n3\n4\n"},
    "split-extension": {SPLIT: "1.jpg\n2\n3\n4\n"},
    "split-of-one-class": {SPLIT: "1 -1\n2  1\n3 -1\n4 -1\n"},
    "split-utf-16": {SPLIT: "1\n2\n3\n4\n".encode("utf-16")},
}


def coco_files(document):
    return {"data.json": json.dumps(document), **{f"images/{n}.jpg": picture() for n in range(1, 5)}}


def voc_files(changes):
    files = {SPLIT: "1\n2\n3\n4\n"}
    for n in range(1, 5):
        files.update({f"VOC2007/Annotations/{n}.xml": xml(), f"VOC2007/JPEGImages/{n}.jpg": picture()})
    return {**files, **changes}


def write(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def config(use, era=3, kind="coco", loader=None, **settings):
    """The text of a config with one split. `loader` has arguments for LoadImageFromFile, `settings` for the dataset."""
    is_train = use in LOADERS
    steps = [{"type": "LoadImageFromFile", **(loader or {})}]
    steps += [{"type": "LoadAnnotations", **LOADERS[use]}] if is_train else []
    dataset = {"type": "CocoDataset", "ann_file": "data.json", "pipeline": steps, "test_mode": not is_train}
    if kind == "voc":
        dataset.update(type="VOCDataset", ann_file=SPLIT)
    folder, split = "images/" if kind == "coco" else "VOC2007/", "train" if is_train else "val"
    if era == 2:
        dataset.update({"classes": ("cat", "dog"), "img_prefix": folder, **settings})
        values = {"data": {"samples_per_gpu": 1, split: dataset}, "evaluation": {"metric": "bbox" if is_train else use}}
    else:
        prefix = {"img" if kind == "coco" else "sub_data_root": folder}
        dataset.update({"metainfo": {"classes": ("cat", "dog")}, "data_prefix": prefix, **settings})
        values = {"default_scope": "mmdet", f"{split}_dataloader": {"batch_size": 1, "dataset": dataset}}
        if not is_train:
            values["val_evaluator"] = {"type": "CocoMetric", "ann_file": "data.json", "metric": use}
    return "".join(f"{name} = {value!r}\n" for name, value in values.items())
