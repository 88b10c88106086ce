"""Projects in COCO's JSON: instances, panoptic segments, and very many classes."""

from __future__ import annotations

import json
import os
from pathlib import Path

import numpy as np
from PIL import Image

from .parts import CLASSES, DET_INPUT, FPN, HEIGHT, SIZE, WIDTH, counted, link_images, scenes, species, write_config

SIZES = [(640, 480), (640, 427), (480, 640), (500, 375)]
DETECTION_STEPS = [dict(type="LoadAnnotations"), dict(type="PackDetInputs")]


def coco_shape(rng: np.random.Generator, w: int, h: int) -> str:
    """Return the JSON members of one object: 1% crowd RLE, 10% with two polygons."""
    bw, bh = np.clip(rng.lognormal(4.1, 0.9, 2), 4, [w - 2, h - 2])
    x, y, parts = rng.uniform(0, w - bw), rng.uniform(0, h - bh), []
    for _ in range(1 + int(rng.random() < 0.1)):
        angle = np.sort(rng.uniform(0, 2 * np.pi, 4 + int(rng.gamma(2, 10.5))))
        ring = np.stack([np.cos(angle), np.sin(angle)], 1) * rng.uniform(0.3, 0.5, (len(angle), 1))
        parts.append(((ring + 0.5) * [bw, bh] + [x, y]).round(2).ravel().tolist())
    runs = [int(x) * h + int(y)] + [int(bh), h - int(bh)] * (int(bw) - 1) + [int(bh)]
    crowd = int(rng.random() < 0.01)
    mask = dict(counts=[*runs, w * h - sum(runs)], size=[h, w]) if crowd else parts
    shape = dict(segmentation=mask, area=bw * bh / 2, iscrowd=crowd, bbox=np.round([x, y, bw, bh], 2).tolist())
    return json.dumps(shape, separators=(",", ":"))[1:-1]


def make_coco(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    n = max(200, round(118_287 * scale))
    for k, size in enumerate(SIZES):
        link_images(root / "data/train", [f"{i:012d}.jpg" for i in range(k, n, 4)], size)
    url = "http://example.org/images/train/{:012d}.jpg".format
    images = [
        dict(
            license=1,
            file_name=f"{i:012d}.jpg",
            coco_url=url(i),
            width=SIZES[i % 4][0],
            id=i + 1,
            height=SIZES[i % 4][1],
            date_captured="2013-11-14 11:18:45",
            flickr_url=url(i),
        )
        for i in range(n)
    ]
    shapes = [[coco_shape(rng, *size) for _ in range(min(n, 4000))] for size in SIZES]
    m, weights = round(n * 860_001 / 118_287), 1 / np.arange(1, 81)
    rows = zip(
        rng.integers(n, size=m).tolist(),
        rng.integers(len(shapes[0]), size=m).tolist(),
        rng.choice(80, m, p=weights / weights.sum()).tolist(),
    )
    with open(root / "data/train.json", "w") as out:
        out.write('{"info":{},"licenses":[],"images":' + json.dumps(images) + ',"annotations":[')
        out.writelines(
            f'{"," * (j > 0)}{{{shapes[i % 4][s]},"image_id":{i + 1},"category_id":{c + 1},"id":{j + 1}}}'
            for j, (i, s, c) in enumerate(rows)
        )
        out.write('],"categories":' + json.dumps([dict(id=i + 1, name=c) for i, c in enumerate(CLASSES)]) + "}")
    head = dict(
        type="SOLOHead",
        num_classes=80,
        in_channels=256,
        loss_mask=dict(type="DiceLoss"),
        loss_cls=dict(type="FocalLoss"),
        strides=[8, 8, 16, 32, 32],
    )
    write_config(
        root,
        "mmdet",
        dict(type="SOLO", data_preprocessor=dict(DET_INPUT, pad_mask=True), neck=FPN, mask_head=head),
        [dict(type="LoadAnnotations", with_mask=True), dict(type="PackDetInputs")],
        type="CocoDataset",
        ann_file="train.json",
        data_prefix=dict(img="train/"),
        metainfo=dict(classes=CLASSES),
        filter_cfg=dict(filter_empty_gt=True, min_size=32),
    )
    return n, m


def make_classes(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    """20,000 classes, which the config names. Each has one image's worth of boxes."""
    names = species(rng, max(20, round(20_000 * scale)))
    images = scenes(rng, len(names), len(names))
    files = [f"{i:012d}.jpg" for i in range(len(images))]
    link_images(root / "data/train", files, SIZE)
    boxes = [(image, box) for image, own in enumerate(images) for box in own]
    document = dict(
        images=[dict(id=i, file_name=file, width=WIDTH, height=HEIGHT) for i, file in enumerate(files)],
        annotations=[
            dict(id=i, image_id=image, category_id=label + 1, bbox=[x, y, right - x, bottom - y], area=900, iscrowd=0)
            for i, (image, (label, x, y, right, bottom)) in enumerate(boxes, 1)
        ],
        categories=[dict(id=i, name=name) for i, name in enumerate(names, 1)],
    )
    (root / "data/train.json").write_text(json.dumps(document))
    head = dict(type="FCOSHead", num_classes=len(names), in_channels=256)
    write_config(
        root,
        "mmdet",
        dict(type="FCOS", data_preprocessor=DET_INPUT, neck=FPN, bbox_head=head),
        DETECTION_STEPS,
        type="CocoDataset",
        ann_file="train.json",
        data_prefix=dict(img="train/"),
        metainfo=dict(classes=names),
    )
    return counted(images)


def make_panoptic(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    """Each image is eight upright stripes. Its PNG is a hard link, which cfglint still decodes."""
    n, stripes, (width, height) = max(20, round(4000 * scale)), 8, (160, 120)
    things, stuff, step = CLASSES[:8], CLASSES[8:12], width // stripes
    link_images(root / "data/train", [f"{i:012d}.jpg" for i in range(n)], (width, height))
    painted, folder = np.zeros((height, width, 3), np.uint8), root / "data/panoptic"
    painted[..., 0] = 1 + np.arange(width) // step
    folder.mkdir()
    for i in range(n):
        if i % 1000:
            os.link(folder / f"{i - i % 1000:012d}.png", folder / f"{i:012d}.png")
        else:
            Image.fromarray(painted).save(folder / f"{i:012d}.png")
    annotations = [
        dict(
            image_id=i,
            file_name=f"{i:012d}.png",
            segments_info=[
                dict(id=at + 1, category_id=category, bbox=[at * step, 0, step, height], area=step * height, iscrowd=0)
                for at, category in enumerate((1 + rng.permutation(len(things + stuff))[:stripes]).tolist())
            ],
        )
        for i in range(n)
    ]
    document = dict(
        images=[dict(id=i, file_name=f"{i:012d}.jpg", width=width, height=height) for i in range(n)],
        annotations=annotations,
        categories=[dict(id=i, name=name, isthing=int(name in things)) for i, name in enumerate(things + stuff, 1)],
    )
    (root / "data/train.json").write_text(json.dumps(document))
    counts = dict(num_things_classes=len(things), num_stuff_classes=len(stuff))
    model = dict(
        type="PanopticFPN",
        data_preprocessor=dict(DET_INPUT, pad_mask=True, pad_seg=True),
        neck=FPN,
        semantic_head=dict(type="PanopticFPNHead", loss_seg=dict(type="CrossEntropyLoss", ignore_index=255), **counts),
        panoptic_fusion_head=dict(type="HeuristicFusionHead", **counts),
    )
    write_config(
        root,
        "mmdet",
        model,
        [dict(type="LoadPanopticAnnotations"), dict(type="PackDetInputs")],
        type="CocoPanopticDataset",
        ann_file="train.json",
        data_prefix=dict(img="train/", seg="panoptic/"),
        metainfo=dict(classes=things + stuff, thing_classes=things, stuff_classes=stuff),
    )
    return n, n * stripes
