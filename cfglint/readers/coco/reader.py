"""Reads COCO JSON as pycocotools indexes it. LVIS, Objects365 and panoptic files are dialects.

Options:
    names: how images are named, if not by `file_name`: a key of `coco_images.NAMINGS`.
    segments: the file is panoptic, and a row is a segment.

Extra:
    keys: those of the file's outer object.
    ids: the annotation ids, in place of `Facts.ids`, unless all are whole numbers.
    image_ids: of each sample, if all are whole numbers.
    isthing: of each category, in a panoptic file.
"""

from __future__ import annotations

from typing import Any, Iterable

import msgspec
import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from ...model.facts import Facts, Flag, Source
from ..columns import LOWEST_PLAIN_ID, NO_ID, Keys, as_value, described, is_id, numbers, places_in, positions, shown
from ..large_json.chunks import LongList, members
from ..limits import JSON_BYTES, Unreadable, open_within
from ..scanning import Scanning
from .annotations import Annotation, Annotations, SegmentList
from .images import Image, ImageList

LARGEST_SIDE = 2**31 - 1
# Of a long list, for each job after the first. Spare parts let a quick core take over from a slow one.
PARTS_PER_JOB = 8


class Category(msgspec.Struct):
    id: Any = UNSET
    name: Any = UNSET
    isthing: Any = UNSET


def read(source: Source, scanner: Scanning) -> Facts:
    try:
        keys, images, annotations, categories = _parse(source, scanner)
    except (OSError, ValueError) as error:
        return Facts.unreadable(source.path, error, getattr(error, "line", None))
    facts = annotations.facts
    facts.extra["keys"] = list(map(as_value, keys))
    facts.flags = annotations.column("flags")
    sizes = _add_images(facts, images, annotations)
    _add_boxes(facts, annotations, sizes)
    _add_categories(facts, source, categories, annotations)
    _add_ids(facts, annotations, is_panoptic=bool(source.options.get("segments")))
    _check_rle_sizes(facts, annotations, sizes)
    return facts


def _parse(source: Source, scanner: Scanning) -> tuple[list[str], ImageList, Annotations, list[Category]]:
    path, naming, is_panoptic = source.path, source.options.get("names"), source.options.get("segments")
    records: dict[str, type[msgspec.Struct]] = {
        "images": Image,
        "annotations": SegmentList if is_panoptic else Annotation,
        "categories": Category,
    }
    is_list, images, annotations, categories = {}, ImageList(path, naming), Annotations(path), []
    with open_within(path, JSON_BYTES) as file:
        for key, batches in members(file, records):
            is_list[key] = batches is not None
            if key == "images":
                images = ImageList(path, naming)
                for batch in batches or ():
                    images.add(batch)
            elif key == "annotations":
                annotations = _annotations(source, batches or (), scanner)
            elif key == "categories":
                categories = [category for batch in batches or () for category in batch]
    for key in records:
        if not is_list.get(key, True):
            raise Unreadable(f'its "{key}" is not a list')
        if key not in is_list and key != "annotations":
            raise Unreadable(f'it is not in COCO format: it has no "{key}", and its keys are {shown(list(is_list))}')
    return list(is_list)[:100], images, annotations, categories


def _annotations(source: Source, batches: Iterable[list[Any]], scanner: Scanning) -> Annotations:
    annotations, is_panoptic = Annotations(source.path), source.options.get("segments")
    if isinstance(batches, LongList) and not is_panoptic:
        for part in batches.spread(Annotations.gather, scanner.map, (scanner.jobs - 1) * PARTS_PER_JOB):
            annotations.add_part(part)
    add = annotations.add_segments if is_panoptic else annotations.add
    for batch in batches:
        add(batch)
    return annotations


def _add_images(facts: Facts, images: ImageList, annotations: Annotations) -> NDArray[np.float64]:
    """Returns the width and height of each row's image; NaN where they aren't known."""
    facts.images = images.facts.images
    facts.defects.update(images.facts.defects)
    sizes = numbers([*images.sizes, np.nan, np.nan])[0].reshape(-1, 2)
    facts.sizes = np.nan_to_num(sizes[:-1]).clip(0, LARGEST_SIDE).astype(np.int32)
    image_ids = annotations.codes.encode(list(images.sample_of))
    facts.sample = places_in(image_ids, annotations.column("image_id"))
    if (image_ids >= LOWEST_PLAIN_ID).all():
        facts.extra["image_ids"] = image_ids
    _check_image_ids(facts, list(images.sample_of), annotations)
    if "image-size" in facts.defects:
        sizes[facts.defects["image-size"].samples] = np.nan
    return np.asarray(sizes.take(facts.sample, axis=0))


def _check_image_ids(facts: Facts, image_ids: list[Any], annotations: Annotations) -> None:
    named = annotations.column("image_id")
    orphans = positions((facts.sample < 0) & (named != NO_ID))
    spelled = {str(as_value(image_id)) for image_id in image_ids} if orphans else set()
    for row, image_id in zip(orphans, annotations.codes.decode(named[orphans])):
        kind = "mistyped-image-id" if str(as_value(image_id)) in spelled else "unknown-image-id"
        facts.add_defect(kind, annotations.file, described("image_id", image_id), row=row)
    if set(map(type, image_ids)) > {str}:
        for sample, image_id in enumerate(image_ids):
            if isinstance(image_id, str):
                example = f"{facts.images[sample]} has {described('id', image_id)}"
                facts.add_defect("mixed-image-ids", annotations.file, example, sample=sample)


def _add_boxes(facts: Facts, annotations: Annotations, sizes: NDArray[np.float64]) -> None:
    assert facts.flags is not None
    boxes = annotations.column("bbox").reshape(-1, 4)
    inside = np.ones(len(boxes), bool)
    with np.errstate(all="ignore"):
        boxes[:, 2:] += boxes[:, :2]
        for axis in (0, 1):
            inside &= np.minimum(boxes[:, axis + 2], sizes[:, axis]) > np.maximum(boxes[:, axis], 0)
        facts.boxes = boxes.astype(np.float32)
    inside |= np.isnan(sizes[:, 0])
    if "annotation-bbox" in facts.defects:
        inside[facts.defects["annotation-bbox"].rows] = True
    facts.flags[~inside] |= Flag.OUTSIDE.value


def _add_categories(facts: Facts, source: Source, categories: list[Category], annotations: Annotations) -> None:
    is_panoptic = source.options.get("segments")
    for number, category in enumerate(categories, 1):
        fits = {"id": is_id(category.id), "name": category.name is not UNSET}
        for field, fit in {**fits, "isthing": not is_panoptic or category.isthing is not UNSET}.items():
            if not fit:
                example = f'entry {number:,} of "categories" has {described(field, getattr(category, field))}'
                facts.add_defect(f"category-{field}", source.path, example)
    categories = [category for category in categories if is_id(category.id)]
    facts.categories = [(as_value(category.id), str(as_value(category.name))) for category in categories]
    values = Keys()
    values.of([value for value, _ in facts.categories])
    codes = annotations.column("category_id")
    used = np.unique(codes)
    value_of = values.of([as_value(value) for value in annotations.codes.decode(used)])
    facts.values, facts.value = list(values.index), value_of[places_in(used, codes)]
    if is_panoptic:
        assert facts.flags is not None
        facts.extra["isthing"] = [category.isthing is UNSET or bool(category.isthing) for category in categories]
        is_thing = {value: thing for (value, _), thing in zip(facts.categories, facts.extra["isthing"])}
        is_stuff = np.array([not is_thing.get(value, True) for value in facts.values], bool)
        facts.flags[is_stuff[facts.value]] |= Flag.STUFF.value


def _add_ids(facts: Facts, annotations: Annotations, is_panoptic: bool) -> None:
    """Ids must differ among the annotations of listed images; in a panoptic file, only within each image."""
    ids = annotations.column("id")
    if (ids < LOWEST_PLAIN_ID).any():
        facts.extra["ids"] = [None if value is UNSET else as_value(value) for value in annotations.codes.decode(ids)]
    else:
        facts.ids = ids
    ordered = np.sort(ids)
    if (ordered[1:] > ordered[:-1]).all():
        return
    rows = np.flatnonzero((facts.sample >= 0) & (ids != NO_ID))
    rows = rows[np.lexsort((ids[rows], facts.sample[rows]) if is_panoptic else (ids[rows],))]
    earlier, later = rows[:-1], rows[1:]
    repeats = (ids[earlier] == ids[later]) & (not is_panoptic or facts.sample[earlier] == facts.sample[later])
    for first, row in zip(earlier[repeats].tolist(), later[repeats].tolist()):
        facts.add_defect("repeated-id", annotations.file, facts.images[facts.sample[first]], row=row)


def _check_rle_sizes(facts: Facts, annotations: Annotations, sizes: NDArray[np.float64]) -> None:
    rows, own = annotations.column("rle_rows"), annotations.column("rle").reshape(-1, 2)
    expected = sizes[rows, ::-1]
    differs = (own != expected).any(axis=1) & ~np.isnan(expected[:, 0])
    for row, size, (height, width) in zip(*(column[differs].tolist() for column in (rows, own, expected))):
        example = f'RLE whose "size" is {size}, where the image\'s [height, width] is [{height:g}, {width:g}]'
        facts.add_defect("rle-size", annotations.file, example, row=row)
