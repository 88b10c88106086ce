"""What the projects are made of: images, class names, boxes and configs."""

from __future__ import annotations

import json
import os
import pprint
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

DET_INPUT = dict(type="DetDataPreprocessor", mean=[128] * 3, std=[64] * 3, pad_size_divisor=32)
CLASSES = tuple(f"class_{i:02d}" for i in range(80))
FPN = dict(type="FPN", in_channels=[64, 128, 256, 512], out_channels=256, num_outs=5)
RESNET = dict(type="ResNet", depth=18)
SIZE = WIDTH, HEIGHT = 640, 480


class Box(NamedTuple):
    label: int
    left: int
    top: int
    right: int
    bottom: int


def scenes(rng: np.random.Generator, images: float, classes: int, boxes_each: int = 7) -> list[list[Box]]:
    """The boxes of at least 20 images of SIZE. The classes take turns, so that each has some."""
    shape = (max(20, round(images)), boxes_each, 4)
    corners = rng.integers([1, 1, 340, 260], [300, 220, WIDTH, HEIGHT], shape).tolist()
    return [
        [Box((image * boxes_each + at) % classes, *box) for at, box in enumerate(boxes)]
        for image, boxes in enumerate(corners)
    ]


def counted(images: list[list[Box]]) -> tuple[int, int]:
    return len(images), sum(map(len, images))


def species(rng: np.random.Generator, number: int) -> tuple[str, ...]:
    """Different names of two made-up words each, in order."""
    syllables = [consonant + vowel for consonant in "bcdfglmnprstv" for vowel in "aeiou"]
    names: set[str] = set()
    while len(names) < number:
        for row in rng.integers(len(syllables), size=(number - len(names), 7)).tolist():
            parts = [syllables[at] for at in row]
            names.add(f"{''.join(parts[:3])}_{''.join(parts[3:])}")
    return tuple(sorted(names))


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
        model=dict(model, backbone=model.get("backbone", RESNET)),
        train_dataloader=loader,
        train_cfg=dict(by_epoch=True, max_epochs=1),
        optim_wrapper=dict(optimizer=dict(type="SGD", lr=1e-3)),
    )
    (root / "config.py").write_text("".join(f"{k} = {pprint.pformat(v, compact=True)}\n" for k, v in items.items()))


def write_arguments(root: Path, path: str, classes: int) -> None:
    """A project without a config is checked by `cfglint data`."""
    (root / "arguments.json").write_text(json.dumps(["data", path, "--num-classes", str(classes)]))
