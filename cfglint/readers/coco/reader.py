"""Reads COCO JSON as pycocotools indexes it. LVIS, Objects365 and panoptic files are dialects."""

from __future__ import annotations

from functools import partial
from typing import Any, Iterable, Tuple

import msgspec
import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from ...model.facts import Facts, Flag, Value
from ...model.sources import CocoSource
from ..columns import (
    LOWEST_PLAIN_ID,
    NO_ID,
    Keys,
    as_value,
    described,
    is_id,
    places_in,
    positions,
    printable,
    shown,
)
from ..defects import Defects
from ..formats import COCO, told_apart
from ..large_json.chunks import LongList, members
from ..limits import JSON_BYTES, Unreadable, open_within
from ..scanning import Scanning
from . import tables
from .annotations import Annotations, Part, SegmentList
from .images import Image, ImageList

LARGEST_SIDE = 2**31 - 1


class Category(msgspec.Struct):
    id: Any = UNSET
    name: Any = UNSET
    isthing: Any = UNSET
    supercategory: Any = UNSET


def read(source: CocoSource, scanner: Scanning) -> Facts:
    try:
        keys, images, annotations, categories = _parse(source, scanner)
    except (OSError, ValueError) as error:
        return told_apart(Facts.unreadable(source.path, error, getattr(error, "line", None)), COCO, source.path)
    file, is_panoptic = source.path, source.has_segments
    defects = Defects(*annotations.defects.found().values(), *images.defects.found().values())

    image_ids = annotations.codes.encode(list(images.sample_of))
    sample = places_in(image_ids, annotations.column("image_id"))
    _check_image_ids(images, annotations, sample, defects)
    # The last entry is for the rows of no image, whose sample is -1.
    sizes = np.append(images.sizes, [np.nan, np.nan]).reshape(-1, 2)
    stated_sizes = np.nan_to_num(sizes[:-1]).clip(0, LARGEST_SIDE).astype(np.int32)
    sizes[defects.samples("image-size")] = np.nan

    flags = annotations.column("flags")
    is_outside = _are_outside(annotations, sizes, sample)
    is_outside[defects.rows("annotation-bbox")] = False
    flags[is_outside] |= Flag.OUTSIDE.value

    _check_categories(categories, file, is_panoptic, defects)
    categories = [category for category in categories if is_id(category.id)]
    declared = [(as_value(category.id), str(as_value(category.name))) for category in categories]
    values, value = _values(declared, annotations)
    is_thing = []
    if is_panoptic:
        is_thing = [category.isthing is UNSET or bool(category.isthing) for category in categories]
        id_is_thing = {category_id: thing for (category_id, _), thing in zip(declared, is_thing)}
        is_stuff = np.array([not id_is_thing.get(category_id, True) for category_id in values], bool)
        flags[is_stuff[value]] |= Flag.STUFF.value

    ids = annotations.column("id")
    are_ids_whole = (ids >= LOWEST_PLAIN_ID).all()
    for earlier, row in _repeated_ids(ids, sample, is_panoptic):
        defects.add("repeated-id", file, images.names[sample[earlier]], row=row)
    _check_rle_sizes(annotations, sizes, sample, defects)
    return Facts(
        images=images.names,
        sizes=stated_sizes,
        values=values,
        categories=declared,
        sample=sample,
        value=value,
        flags=flags,
        boxes=annotations.column("corners").reshape(-1, 4),
        ids=ids if are_ids_whole else None,
        defects=defects.found(),
        top_level_keys=list(map(printable, keys)),
        image_ids=image_ids if (image_ids >= LOWEST_PLAIN_ID).all() else None,
        written_ids=[] if are_ids_whole else _written_ids(annotations),
        empty_parents=_empty_parents(categories, values, value),
        is_thing=is_thing,
    )


def _parse(source: CocoSource, scanner: Scanning) -> tuple[list[str], ImageList, Annotations, list[Category]]:
    """The keys of the file's object, and its three lists."""
    path, naming = source.path, source.naming
    records: dict[str, type[msgspec.Struct]] = {
        "images": Image,
        "annotations": SegmentList if source.has_segments else tables.Annotation,
        "categories": Category,
    }
    is_list, images, annotations, categories = {}, ImageList(path, naming), Annotations(path), []
    with open_within(path, JSON_BYTES) as file:
        for key, batches in members(file, records):
            is_list[key] = batches is not None
            if batches is None:
                continue
            if key == "images":
                images = ImageList(path, naming)
                for batch in batches:
                    images.add(batch)
            elif key == "annotations":
                annotations = _annotations(source, batches, scanner)
            elif key == "categories":
                categories = [category for batch in batches for category in batch]
    for key in records:
        if not is_list.get(key, True):
            raise Unreadable(f'its "{key}" is not a list')
        if key not in is_list and key != "annotations":
            raise Unreadable(f'it is not in COCO format: it has no "{key}", and its keys are {shown(list(is_list))}')
    return list(is_list)[:100], images, annotations, categories


def _annotations(source: CocoSource, batches: Iterable[Any], scanner: Scanning) -> Annotations:
    annotations, is_panoptic = Annotations(source.path), source.has_segments
    if isinstance(batches, LongList) and not is_panoptic:
        batches.decode = tables.decode
        if scanner.jobs > 1:
            for part in batches.spread(Annotations.gather, partial(scanner.map, kind=Tuple[Part, int])):
                annotations.add_part(part)
    add = annotations.add_segments if is_panoptic else annotations.add
    for batch in batches:
        add(batch)
    return annotations


def _check_image_ids(images: ImageList, annotations: Annotations, sample: NDArray[np.int32], defects: Defects) -> None:
    named = annotations.column("image_id")
    orphans = positions((sample < 0) & (named != NO_ID))
    if orphans:
        spelled = {str(as_value(image_id)) for image_id in images.sample_of}
        for row, image_id in zip(orphans, annotations.codes.decode(named[orphans])):
            kind = "mistyped-image-id" if str(as_value(image_id)) in spelled else "unknown-image-id"
            defects.add(kind, images.file, described("image_id", image_id), row=row)
    if set(map(type, images.sample_of)) > {str}:
        for image_id, own in images.sample_of.items():
            if isinstance(image_id, str):
                example = f"{images.names[own]} has {described('id', image_id)}"
                defects.add("mixed-image-ids", images.file, example, sample=own)


def _are_outside(annotations: Annotations, sizes: NDArray[np.float64], sample: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Whether each row's box lies wholly outside its image. The images' `sizes` are NaN where they aren't known."""
    widths, heights = sizes.T.copy()
    is_outside = ~(widths.take(sample) > annotations.column("left"))
    is_outside |= ~(heights.take(sample) > annotations.column("top"))
    is_outside[is_outside] = ~np.isnan(widths[sample[is_outside]])
    return np.asarray(is_outside)


def _check_categories(categories: list[Category], file: str, is_panoptic: bool, defects: Defects) -> None:
    for number, category in enumerate(categories, 1):
        is_usable = {
            "id": is_id(category.id),
            "name": category.name is not UNSET,
            "isthing": not is_panoptic or category.isthing is not UNSET,
        }
        for field, usable in is_usable.items():
            if not usable:
                example = f'entry {number:,} of "categories" has {described(field, getattr(category, field))}'
                defects.add(f"category-{field}", file, example)


def _values(declared: list[tuple[Value, str]], annotations: Annotations) -> tuple[list[Value], NDArray[np.int32]]:
    """The category ids, the declared ones first, and each row's index into them."""
    values = Keys()
    values.of([category_id for category_id, _ in declared])
    codes = annotations.column("category_id")
    ordered = np.sort(codes)
    used = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])  # `np.unique` takes ten times as long.
    index_of_used = values.of([as_value(category_id) for category_id in annotations.codes.decode(used)])
    return list(values.index), index_of_used[places_in(used, codes)]


def _empty_parents(categories: list[Category], values: list[Value], value: NDArray[np.int32]) -> list[str]:
    """Roboflow lists a project's name as a category under "none", and makes it the classes' supercategory."""
    tops = [category for category in categories if category.supercategory == "none"]
    heads = {category.supercategory for category in categories if isinstance(category.supercategory, str)} - {"none"}
    parents = [category for category in tops if isinstance(category.name, str) and category.name in heads]
    if not parents:
        return []
    used = {values[index] for index in np.flatnonzero(np.bincount(value)).tolist()}
    return [printable(category.name) for category in parents if as_value(category.id) not in used]


def _written_ids(annotations: Annotations) -> list[Value | None]:
    ids = annotations.codes.decode(annotations.column("id"))
    return [None if written is UNSET else as_value(written) for written in ids]


def _repeated_ids(ids: NDArray[np.int64], sample: NDArray[np.int32], is_panoptic: bool) -> list[tuple[int, int]]:
    """Each pair of an earlier and a later row with one id, among listed images; in a panoptic file, within an image."""
    ordered = np.sort(ids)
    if (ordered[1:] > ordered[:-1]).all():
        return []
    rows = np.flatnonzero((sample >= 0) & (ids != NO_ID))
    rows = rows[np.lexsort((ids[rows], sample[rows]) if is_panoptic else (ids[rows],))]
    earlier, later = rows[:-1], rows[1:]
    repeats = ids[earlier] == ids[later]
    if is_panoptic:
        repeats &= sample[earlier] == sample[later]
    return list(zip(earlier[repeats].tolist(), later[repeats].tolist()))


def _check_rle_sizes(
    annotations: Annotations, sizes: NDArray[np.float64], sample: NDArray[np.int32], defects: Defects
) -> None:
    rows, own = annotations.column("rle_rows"), annotations.column("rle").reshape(-1, 2)
    expected = sizes.take(sample[rows], axis=0)[:, ::-1]
    differs = (own != expected).any(axis=1) & ~np.isnan(expected[:, 0])
    for row, size, (height, width) in zip(*(column[differs].tolist() for column in (rows, own, expected))):
        example = f'RLE whose "size" is {size}, where the image\'s [height, width] is [{height:g}, {width:g}]'
        defects.add("rle-size", annotations.file, example, row=row)
