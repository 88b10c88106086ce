"""Reads one split of a YOLO dataset.

An image without a label file is a sample with no object. The label files give no sizes, so the boxes are fractions
until `in_pixels` has the images' headers.
"""

from __future__ import annotations

import os
from dataclasses import replace

import numpy as np

from ...model.facts import Facts, Flag
from ...model.images import Images, ImageStatus
from ...model.sources import YoloSource
from ..defects import Defects
from ..scanning import Failure, Scanning
from ..shapes import Shapes, facts_of
from .label_file import read_labels, read_pose_labels
from .layout import Pair, names_near, pairs_of

# The width and height that boxes are scaled to where their image can't be read.
NOMINAL_SIDE = 1000


def read(source: YoloSource, scanner: Scanning) -> Facts:
    scanner.skip_cache()  # A list of images is one file, but its facts rest on others.
    pairs: list[Pair] = []
    for path in (source.path, *source.more):
        try:
            pairs += pairs_of(os.path.normpath(path), source.is_described)
        except (OSError, ValueError) as error:
            return Facts.unreadable(path, error)
    try:
        names = source.names or names_near(os.path.normpath(source.path))
    except (OSError, ValueError) as error:
        return Facts.unreadable(source.path, error)
    read_one = read_pose_labels if source.has_keypoints else read_labels
    defects, files, samples = Defects(), [], []
    for (image, file), shapes in zip(pairs, scanner.map_files(read_one, [pair.labels for pair in pairs], Shapes)):
        if isinstance(shapes, Failure):
            if shapes.defect != "missing":
                defects.add(shapes.defect, file, f"{file}: {shapes.reason}", shapes.line)
                continue
            shapes = Shapes()
        shapes.image = image
        files.append(file)
        samples.append(shapes)
    facts = facts_of(samples, files, defects, "line")
    assert facts.boxes is not None
    has_extent = (facts.boxes[:, 2:] > facts.boxes[:, :2]).all(axis=1)
    flags = np.where(has_extent, 0, Flag.TINY.value).astype(np.uint16)
    return replace(facts, categories=list(enumerate(names)), flags=flags)


def in_pixels(facts: Facts, images: Images) -> Facts:
    """The facts with boxes in the pixels of each upright image."""
    assert facts.boxes is not None
    is_read = (images.status == ImageStatus.OK)[:, None]
    sizes = np.where(is_read, images.upright_sizes, NOMINAL_SIDE).astype(np.int32)
    return replace(facts, sizes=sizes, boxes=(facts.boxes * np.tile(sizes[facts.sample], 2)).astype(np.float32))
