"""Redraws `sample_configs/data/`: eight pictures of three shapes, annotated in each format."""

from __future__ import annotations

import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as rle

DATA = Path(__file__).resolve().parents[1] / "sample_configs" / "data"
WIDTH, HEIGHT = 64, 48
COLOURS = {"disc": "#d1495b", "square": "#00798c", "wedge": "#edae49"}
SPLITS = {"train": range(1, 7), "val": range(7, 9)}
OUTLINE = 255


@dataclass
class Shape:
    name: str
    left: int
    top: int
    side: int

    @property
    def label(self) -> int:
        return list(COLOURS).index(self.name) + 1

    @property
    def corners(self) -> list[int]:
        left, top, right, bottom = self.left, self.top, self.left + self.side, self.top + self.side
        if self.name == "wedge":
            return [left, bottom, right, bottom, (left + right) // 2, top]
        return [left, top, right, top, right, bottom, left, bottom]

    def draw(self, picture: Image.Image, fill: int | str, outline: int | None = None) -> Image.Image:
        if self.name == "disc":
            box = (self.left, self.top, self.left + self.side, self.top + self.side)
            ImageDraw.Draw(picture).ellipse(box, fill, outline)
        else:
            ImageDraw.Draw(picture).polygon(self.corners, fill, outline)
        return picture


def scene(number: int) -> list[Shape]:
    chance = random.Random(number)
    names = chance.sample(list(COLOURS), len(COLOURS))
    return [Shape(name, 2 + 20 * at, chance.randint(2, 26), chance.randint(14, 18)) for at, name in enumerate(names)]


def place(path: str) -> Path:
    (DATA / path).parent.mkdir(parents=True, exist_ok=True)
    return DATA / path


def coco_annotation(shape: Shape, image: int) -> dict[str, Any]:
    pixels = np.asfortranarray(shape.draw(Image.new("L", (WIDTH, HEIGHT)), 1))
    encoded = {"size": [HEIGHT, WIDTH], "counts": rle.encode(pixels)["counts"].decode()}
    return {
        "id": 10 * image + shape.label,
        "image_id": image,
        "category_id": shape.label,
        "bbox": [shape.left, shape.top, shape.side, shape.side],
        "area": int(pixels.sum()),
        "iscrowd": 0,
        "segmentation": encoded if shape.name == "disc" else [shape.corners],
    }


def write_coco(split: str) -> None:
    tables = {
        "categories": [{"id": label, "name": name} for label, name in enumerate(COLOURS, 1)],
        "images": [{"id": n, "file_name": f"{n:03}.jpg", "width": WIDTH, "height": HEIGHT} for n in SPLITS[split]],
        "annotations": [coco_annotation(shape, n) for n in SPLITS[split] for shape in scene(n)],
    }
    rows = {key: ",\n".join(f"  {json.dumps(row)}" for row in table) for key, table in tables.items()}
    body = ",\n".join(f' "{key}": [\n{text}\n ]' for key, text in rows.items())
    place(f"coco/{split}.json").write_text(f'{{\n "info": {{}},\n{body}\n}}\n')


def write_voc(number: int) -> None:
    lines = ["<annotation>", f"  <size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"]
    for shape in scene(number):
        edges = {"xmin": shape.left, "ymin": shape.top, "xmax": shape.left + shape.side, "ymax": shape.top + shape.side}
        box = "".join(f"<{edge}>{at + 1}</{edge}>" for edge, at in edges.items())
        lines.append(f"  <object><name>{shape.name}</name><bndbox>{box}</bndbox></object>")
    place(f"voc/VOC2007/Annotations/{number:03}.xml").write_text("\n".join([*lines, "</annotation>\n"]))


def write_dota(folder: str, number: int) -> None:
    photo, lines = Image.new("RGB", (WIDTH, HEIGHT), "#e8e4da"), []
    for shape in scene(number):
        shape.draw(photo, COLOURS[shape.name])
        left, top, right, bottom = shape.left, shape.top, shape.left + shape.side, shape.top + shape.side
        lines.append(f"{left} {top} {right} {top} {right} {bottom} {left} {bottom} {shape.name} 0\n")
    photo.save(place(f"{folder}/images/{number:03}.png"), optimize=True)
    place(f"{folder}/labels/{number:03}.txt").write_text("".join(lines))


def write_list(split: str) -> None:
    """An image's class is its rightmost shape."""
    place(f"lists/{split}.txt").write_text("".join(f"{n:03}.jpg {scene(n)[-1].label - 1}\n" for n in SPLITS[split]))


def write_pictures(split: str, number: int) -> None:
    photo, mask = Image.new("RGB", (WIDTH, HEIGHT), "#e8e4da"), Image.new("L", (WIDTH, HEIGHT))
    for shape in scene(number):
        shape.draw(photo, COLOURS[shape.name])
        shape.draw(mask, shape.label, OUTLINE)
    for folder in ("coco/images", "voc/VOC2007/JPEGImages", f"masks/images/{split}"):
        photo.save(place(f"{folder}/{number:03}.jpg"), optimize=True)
    mask.save(place(f"masks/labels/{split}/{number:03}.png"))


if __name__ == "__main__":
    for split, numbers in SPLITS.items():
        write_coco(split)
        write_list(split)
        place(f"voc/VOC2007/ImageSets/Main/{split}.txt").write_text("".join(f"{n:03}\n" for n in numbers))
        for number in numbers:
            write_voc(number)
            write_pictures(split, number)
    for folder, number in ("dota", 1), ("dota", 2), ("dota/val", 7), ("dota/val", 8):
        write_dota(folder, number)
