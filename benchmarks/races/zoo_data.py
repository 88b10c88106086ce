"""A tiny, faultless COCO and Cityscapes, at the paths that the stock configs name."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Sequence

import numpy as np
from PIL import Image

COCO_IMAGES = {"train2017": 160, "val2017": 24}
BOXES_EACH = 4
STREET_SCENES = {"train": 16, "val": 3}
STREET_CLASSES = 19
STREET_SIZE = (2048, 1024)


def make_zoo_data(root: Path, coco_classes: Sequence[str]) -> None:
    rng = np.random.default_rng(0)
    for split, count in COCO_IMAGES.items():
        _make_coco(root / "data/coco", split, count, coco_classes, rng)
    for split, count in STREET_SCENES.items():
        for number in range(count):
            _make_street(root / "data/cityscapes", f"{split}/city/{number}", rng)


def _save(image: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def _make_coco(root: Path, split: str, count: int, classes: Sequence[str], rng: np.random.Generator) -> None:
    """Every fourth image is upright, and the classes take turns."""
    images: list[object] = []
    annotations: list[object] = []
    for number in range(count):
        width, height = (480, 640) if number % 4 == 3 else (640, 480)
        picture = Image.fromarray(rng.integers(64, 192, (height, width, 3), np.uint8))
        for left, top, across, down in rng.integers([16, 16, 64, 64], [240, 240, 224, 224], (BOXES_EACH, 4)).tolist():
            right, bottom = left + across, top + down
            picture.paste(tuple(rng.integers(0, 256, 3).tolist()), (left, top, right, bottom))
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": len(annotations) % len(classes) + 1,
                    "bbox": [left, top, across, down],
                    "area": across * down,
                    "segmentation": [[left, top, right, top, right, bottom, left, bottom]],
                    "iscrowd": 0,
                }
            )
        _save(picture, root / split / f"{number}.jpg")
        images.append({"id": number, "file_name": f"{number}.jpg", "width": width, "height": height})
    categories = [{"id": label + 1, "name": name} for label, name in enumerate(classes)]
    document = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    (root / "annotations").mkdir(exist_ok=True)
    (root / f"annotations/instances_{split}.json").write_text(json.dumps(document))


def _make_street(root: Path, stem: str, rng: np.random.Generator) -> None:
    """Squares of one colour and one label each, some of them ignored."""
    labels = rng.choice(np.array([*range(STREET_CLASSES), 255], np.uint8), (8, 16))
    colours = rng.integers(0, 256, (8, 16, 3), np.uint8)
    files = {f"gtFine/{stem}_gtFine_labelTrainIds.png": labels, f"leftImg8bit/{stem}_leftImg8bit.png": colours}
    for name, squares in files.items():
        _save(Image.fromarray(squares).resize(STREET_SIZE, Image.Resampling.NEAREST), root / name)
