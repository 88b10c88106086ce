"""Generate seeded benchmark projects that get no error: coco/, masks/, voc/ and list/.

Scale 1 has the size of COCO train2017, Cityscapes train, VOC07+12 trainval and ImageNet-1k.
Images are hard links to blank files. Each config.py is relative to its own folder,
and the counts.json beside it has the number of images and of annotations, pixels or labels that were written.
"""

from __future__ import annotations

import argparse
import io
import json
import os
import pprint
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

SIZES = [(640, 480), (640, 427), (480, 640), (500, 375)]
DET_INPUT = dict(type="DetDataPreprocessor", mean=[128] * 3, std=[64] * 3, pad_size_divisor=32)
CLASSES = tuple(f"class_{i:02d}" for i in range(80))
FPN = dict(type="FPN", in_channels=[64, 128, 256, 512], out_channels=256, num_outs=5)


def link_images(folder: Path, names: list[str], size: tuple[int, int]) -> None:
    """Create blank images, starting a new inode before any file system's link limit."""
    folder.mkdir(parents=True, exist_ok=True)
    for i, name in enumerate(names):
        if i % 1000:
            os.link(f"{folder}/{names[i - i % 1000]}", f"{folder}/{name}")
        else:
            Image.new("RGB", size, "gray").save(folder / name)


def write_config(root: Path, scope: str, model: dict[str, Any], steps: list[dict[str, Any]], **dataset: Any) -> None:
    dataset.update(data_root="data/", pipeline=[dict(type="LoadImageFromFile"), *steps])
    loader = dict(batch_size=2, num_workers=2, sampler=dict(type="DefaultSampler"), dataset=dataset)
    items = dict(
        default_scope=scope,
        model=dict(model, backbone=dict(type="ResNet", depth=18)),
        train_dataloader=loader,
        train_cfg=dict(by_epoch=True, max_epochs=1),
        optim_wrapper=dict(optimizer=dict(type="SGD", lr=1e-3)),
    )
    (root / "config.py").write_text("".join(f"{k} = {pprint.pformat(v, compact=True)}\n" for k, v in items.items()))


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
    n = max(4, round(118_287 * scale))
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


def png_chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def make_masks(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    n, w, h = max(1, round(2975 * scale)), 2048, 1024
    link_images(root / "data/images", [f"{i:06d}_leftImg8bit.png" for i in range(n)], (w, h))
    (root / "data/labels").mkdir()
    circle = np.exp(2j * np.pi * np.arange(24) / 24).view(float).reshape(24, 2)
    for first in range(min(n, 48)):
        scene, encoded = Image.new("L", (w, h - 2)), io.BytesIO()
        for radius in np.sort(rng.lognormal(4.2, 0.75, rng.integers(26, 40)))[::-1]:
            ring = circle * rng.uniform(0.6, 1, (24, 1)) * rng.uniform(0.4, 1.6, 2)
            points = ring * radius + [rng.uniform(0, w), rng.normal(450, 220)]
            ImageDraw.Draw(scene).polygon(points.ravel().tolist(), fill=int(rng.choice([*range(19), 255, 255])))
        scene.save(encoded, "PNG", compress_level=0)  # Keep Pillow's row filters; deflate each scene only once.
        png, at, stream = encoded.getvalue(), 33, b""
        while png[at + 4 : at + 8] == b"IDAT":
            end = at + 12 + int.from_bytes(png[at : at + 4], "big")
            stream, at = stream + png[at + 8 : end - 4], end
        packer = zlib.compressobj()
        shared = packer.compress(zlib.decompress(stream))
        header = png[:8] + png_chunk(b"IHDR", struct.pack(">IIBBBBB", w, h, 8, 0, 0, 0, 0))
        for i in range(first, n, 48):  # The last two rows spell the file's index, so no two masks are equal.
            tail = b"".join(b"\0" + (b"\xff" * k).ljust(w, b"\0") for k in divmod(i, w))
            rest = packer.copy()
            body = png_chunk(b"IDAT", shared + rest.compress(tail) + rest.flush()) + png_chunk(b"IEND", b"")
            (root / f"data/labels/{i:06d}_gtFine_labelTrainIds.png").write_bytes(header + body)
    model = dict(
        type="EncoderDecoder",
        data_preprocessor=dict(type="SegDataPreProcessor", size_divisor=32),
        decode_head=dict(type="FCNHead", in_channels=512, channels=128, num_classes=19),
    )
    write_config(
        root,
        "mmseg",
        model,
        [dict(type="LoadAnnotations"), dict(type="PackSegInputs")],
        type="CityscapesDataset",
        data_prefix=dict(img_path="images", seg_map_path="labels"),
    )
    return n, n * w * h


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


def make_list(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    lines: list[str] = []
    for c, count in enumerate(1 + rng.multinomial(max(0, round(1_281_167 * scale) - 1000), [0.001] * 1000)):
        names = [f"n{c:08d}_{i}.JPEG" for i in range(count)]
        link_images(root / f"data/train/n{c:08d}", names, (64, 48))
        lines += [f"n{c:08d}/{name} {c}\n" for name in names]
    (root / "data/train.txt").write_text("".join(lines))
    head = dict(type="LinearClsHead", num_classes=1000, in_channels=512)
    write_config(
        root,
        "mmpretrain",
        dict(type="ImageClassifier", neck=dict(type="GlobalAveragePooling"), head=head),
        [dict(type="PackInputs")],
        type="ImageNet",
        ann_file="train.txt",
        data_prefix="train",
    )
    return len(lines), len(lines)


MAKERS = {"coco": make_coco, "masks": make_masks, "voc": make_voc, "list": make_list}


def make(name: str, root: Path, scale: float) -> None:
    counts = MAKERS[name](root, scale, np.random.default_rng(list(MAKERS).index(name)))
    (root / "counts.json").write_text(json.dumps(counts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path, help="a new or empty folder")
    parser.add_argument("--scale", type=float, default=1.0, help="fraction of the full size (default: 1)")
    parser.add_argument("--only", nargs="+", choices=MAKERS, default=MAKERS, help="the projects (default: all)")
    args = parser.parse_args()
    if args.out_dir.exists() and any(args.out_dir.iterdir()):
        parser.error(f"{args.out_dir} is not empty")
    for name in args.only:
        make(name, args.out_dir / name, args.scale)
