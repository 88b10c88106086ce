"""Classification projects: a list, class folders, and mmengine's own file."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from .parts import CLASSES, link_images, species, write_config

POOLING = dict(type="GlobalAveragePooling")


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
        dict(type="ImageClassifier", neck=POOLING, head=head),
        [dict(type="PackInputs")],
        type="ImageNet",
        ann_file="train.txt",
        data_prefix="train",
    )
    return len(lines), len(lines)


def make_folders(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    """6,000 class folders, which the config names. It is their number that scales."""
    names, files = species(rng, max(20, round(6000 * scale))), [f"{i}.jpg" for i in range(10)]
    for name in names:
        link_images(root / "data/train" / name, files, (64, 48))
    head = dict(type="LinearClsHead", num_classes=len(names), in_channels=512)
    write_config(
        root,
        "mmpretrain",
        dict(type="ImageClassifier", neck=POOLING, head=head),
        [dict(type="PackInputs")],
        type="CustomDataset",
        data_prefix="train",
        classes=names,
    )
    return len(names) * len(files), len(names) * len(files)


def make_data_list(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    """Each image has three labels."""
    files = [f"{i:06d}.jpg" for i in range(max(80, round(100_000 * scale)))]
    link_images(root / "data/train", files, (64, 48))
    labels = (np.arange(len(files))[:, None] + rng.integers([0, 1, 40], [1, 40, 80], (len(files), 3))) % len(CLASSES)
    entries = [dict(img_path=file, gt_label=own) for file, own in zip(files, labels.tolist())]
    (root / "data/train.json").write_text(json.dumps(dict(metainfo=dict(classes=CLASSES), data_list=entries)))
    head = dict(type="MultiLabelLinearClsHead", num_classes=len(CLASSES), in_channels=512)
    write_config(
        root,
        "mmpretrain",
        dict(type="ImageClassifier", neck=POOLING, head=head),
        [dict(type="PackInputs")],
        type="MultiLabelDataset",
        ann_file="train.json",
        data_prefix="train",
    )
    return len(files), labels.size
