"""Detection projects in the formats other than COCO's."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from .parts import (
    CLASSES,
    DET_INPUT,
    FPN,
    HEIGHT,
    SIZE,
    WIDTH,
    Box,
    counted,
    link_images,
    scenes,
    write_arguments,
    write_config,
)


def make_voc(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    ids, base = [f"{i:06d}" for i in range(max(1, round(16_551 * scale)))], root / "data/VOC2007"
    link_images(base / "JPEGImages", [f"{i}.jpg" for i in ids], (500, 375))
    (base / "Annotations").mkdir()
    (base / "trainval.txt").write_text("\n".join(ids) + "\n")
    total = 0
    for name in ids:
        rows = rng.integers([0, 1, 1, 260, 190], [20, 240, 170, 500, 375], (rng.geometric(0.35), 5)).tolist()
        total += len(rows)
        objects = "".join(
            f"\t<object>\n\t\t<name>{CLASSES[c]}</name>\n\t\t<pose>Unspecified</pose>\n\t\t<truncated>0</truncated>\n"
            f"\t\t<difficult>0</difficult>\n\t\t<bndbox>\n\t\t\t<xmin>{x1}</xmin>\n\t\t\t<ymin>{y1}</ymin>\n"
            f"\t\t\t<xmax>{x2}</xmax>\n\t\t\t<ymax>{y2}</ymax>\n\t\t</bndbox>\n\t</object>\n"
            for c, x1, y1, x2, y2 in rows
        )
        (base / f"Annotations/{name}.xml").write_text(
            f"<annotation>\n\t<folder>VOC2007</folder>\n\t<filename>{name}.jpg</filename>\n\t<source>\n"
            "\t\t<database>Synthetic</database>\n\t\t<annotation>Synthetic</annotation>\n\t\t<image>blank</image>\n"
            "\t</source>\n\t<size>\n\t\t<width>500</width>\n\t\t<height>375</height>\n\t\t<depth>3</depth>\n\t</size>\n"
            f"\t<segmented>0</segmented>\n{objects}</annotation>\n"
        )
    head = dict(type="FCOSHead", num_classes=20, in_channels=256)
    write_config(
        root,
        "mmdet",
        dict(type="FCOS", data_preprocessor=DET_INPUT, neck=FPN, bbox_head=head),
        [dict(type="LoadAnnotations"), dict(type="PackDetInputs")],
        type="VOCDataset",
        ann_file="VOC2007/trainval.txt",
        data_prefix=dict(sub_data_root="VOC2007/"),
        metainfo=dict(classes=CLASSES[:20]),
    )
    return len(ids), total


def _outline(box: Box) -> list[tuple[int, int]]:
    return [(box.left, box.top), (box.right, box.top), (box.right, box.bottom), (box.left, box.bottom)]


def _write_each(folder: Path, suffix: str, texts: list[str]) -> None:
    folder.mkdir(parents=True)
    for i, text in enumerate(texts):
        (folder / f"{i:06d}{suffix}").write_text(text)


def _yolo_line(box: Box) -> str:
    label, left, top, right, bottom = box
    numbers = (left + right) / 2 / WIDTH, (top + bottom) / 2 / HEIGHT, (right - left) / WIDTH, (bottom - top) / HEIGHT
    return f"{label} " + " ".join(f"{number:.6f}" for number in numbers) + "\n"


def make_yolo(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    images = scenes(rng, 10_000 * scale, len(CLASSES))
    link_images(root / "data/images/train", [f"{i:06d}.jpg" for i in range(len(images))], SIZE)
    _write_each(root / "data/labels/train", ".txt", ["".join(map(_yolo_line, boxes)) for boxes in images])
    (root / "data/data.yaml").write_text(f"train: images/train\nval: images/train\nnames: {list(CLASSES)}\n")
    write_arguments(root, "data/data.yaml", len(CLASSES))
    return counted(images)


def make_labelme(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    images = scenes(rng, 7000 * scale, len(CLASSES))
    documents = [
        dict(
            shapes=[dict(label=CLASSES[box.label], points=_outline(box), shape_type="polygon") for box in boxes],
            imagePath=f"{i:06d}.jpg",
            imageData=None,
            imageHeight=HEIGHT,
            imageWidth=WIDTH,
        )
        for i, boxes in enumerate(images)
    ]
    _write_each(root / "data", ".json", list(map(json.dumps, documents)))
    write_arguments(root, "data", len(CLASSES))
    return counted(images)


def make_cvat(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    images = scenes(rng, 15_000 * scale, len(CLASSES))
    labels = "".join(f"<label><name>{name}</name></label>" for name in CLASSES)
    lines = ["<annotations>", "<version>1.1</version>", f"<meta><task><labels>{labels}</labels></task></meta>"]
    for i, boxes in enumerate(images):
        lines.append(f'<image id="{i}" name="{i:06d}.jpg" width="{WIDTH}" height="{HEIGHT}">')
        lines += [
            f'  <box label="{CLASSES[label]}" occluded="0" xtl="{left}" ytl="{top}" xbr="{right}" ybr="{bottom}"/>'
            for label, left, top, right, bottom in boxes
        ]
        lines.append("</image>")
    (root / "data").mkdir(parents=True)
    (root / "data/annotations.xml").write_text("\n".join([*lines, "</annotations>"]))
    write_arguments(root, "data/annotations.xml", len(CLASSES))
    return counted(images)


def _dota_line(box: Box) -> str:
    return " ".join(f"{x} {y}" for x, y in _outline(box)) + f" {CLASSES[box.label]} 0\n"


def make_dota(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    images = scenes(rng, 8000 * scale, 15, boxes_each=20)
    link_images(root / "data/images", [f"{i:06d}.png" for i in range(len(images))], SIZE)
    _write_each(root / "data/labels", ".txt", ["".join(map(_dota_line, boxes)) for boxes in images])
    head = dict(type="RotatedFCOSHead", num_classes=15, in_channels=256)
    steps = [
        dict(type="mmdet.LoadAnnotations", box_type="qbox"),
        dict(type="ConvertBoxType", box_type_mapping=dict(gt_bboxes="rbox")),
        dict(type="mmdet.PackDetInputs"),
    ]
    model = dict(
        type="mmdet.FCOS",
        data_preprocessor=dict(DET_INPUT, type="mmdet.DetDataPreprocessor", boxtype2tensor=False),
        backbone=dict(type="mmdet.ResNet", depth=18),
        neck=dict(FPN, type="mmdet.FPN"),
        bbox_head=head,
    )
    write_config(
        root,
        "mmrotate",
        model,
        steps,
        type="DOTADataset",
        ann_file="labels/",
        data_prefix=dict(img_path="images/"),
        metainfo=dict(classes=CLASSES[:15]),
    )
    return counted(images)


def make_box_list(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    images = scenes(rng, 80_000 * scale, len(CLASSES))
    lines = [
        f"{i:06d}.jpg {len(boxes)}"
        + "".join(f" {x} {y} {right - x} {bottom - y} {label}" for label, x, y, right, bottom in boxes)
        for i, boxes in enumerate(images)
    ]
    (root / "data").mkdir(parents=True)
    (root / "data/train.txt").write_text("\n".join(lines) + "\n")
    write_arguments(root, "data/train.txt", len(CLASSES))
    return counted(images)
