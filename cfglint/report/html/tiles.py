"""The sheet's pictures. Masks are in the JPEG, and boxes and names lie over it as markup, so that they stay sharp."""

from __future__ import annotations

import base64
import io
import math
from collections import Counter
from dataclasses import dataclass
from typing import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from ...guest.shown import UNLABELLED, ShownSample, Target
from .pictures import Box
from .scenes import VOID, Scene, colour_of, edge_of, painted, scene_of

TILE_SIDE, WIDE_TILE_SIDE = 384, 576
SHOWN_SIDE, WIDE_SHOWN_SIDE = 236, 476  # In CSS pixels, at a laptop's width.
WIDE = 1.7  # A sample whose width is this many times its height takes two columns.
TAG_HEIGHT, LETTER_WIDTH = 15, 7
MOST_OUTLINES = 300
MOST_TAGS = 24
MOST_KEYS = 6
SMALLEST_TAGGED_SHARE = 0.01
HEART_DETAIL = 40
CONTEXT = 1.3  # An example shows this many times its object's longer side.
SMALLEST_CROP = 24


@dataclass(frozen=True)
class Outline:
    """`points` are in the tile's frame, as SVG writes them."""

    colour: str
    points: str


@dataclass(frozen=True)
class Tag:
    """A name, with its top left corner as shares of the tile's width and height."""

    colour: str
    text: str
    x: float = 0.0
    y: float = 0.0


@dataclass(frozen=True)
class Tile:
    """`keys` name what the sample holds, the commonest first."""

    file: str
    jpeg: str
    size: tuple[int, int]
    outlines: list[Outline]
    tags: list[Tag]
    keys: list[Tag]
    more_keys: int

    @property
    def is_wide(self) -> bool:
        return _is_wide(self.size)

    @property
    def shown_width(self) -> int:
        return _shown_size(self.size)[0]


@dataclass(frozen=True)
class Naming:
    """The name of a target's label and of a label map's, and the label of the pixels to ignore."""

    of_target: Callable[[int], str]
    of_pixel: Callable[[int], str]
    void: int | None


def css_colour(label: int) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour_of(label))


def tile_of(sample: ShownSample, naming: Naming) -> Tile | None:
    """None if its files can't be read."""
    scene = scene_of(sample, WIDE_TILE_SIDE)
    if scene is None:
        return None
    view = scene.within((0, 0, *scene.size), _fitted(scene.size, WIDE_TILE_SIDE if _is_wide(scene.size) else TILE_SIDE))
    objects = [(target, corners) for target in sample.targets if len(corners := _corners(target, scene.size))]
    outlines = [
        Outline(css_colour(target.label), " ".join(f"{x:.5g},{y:.5g}" for x, y in corners.round(2).tolist()))
        for target, corners in objects[:MOST_OUTLINES]
    ]
    tags = _tags_of_image(sample.targets, scene.size, naming)
    keys = [*tags, *_keys_of_objects(sample.targets, naming)]
    tags += _tags_of_objects(objects, scene.size, naming)
    if view.label_map is not None:
        shares = _shares(view.label_map)
        tags += _tags_of_regions(view.label_map, shares, naming)
        keys += [_key_of_region(label, share, naming) for label, share in shares]
    jpeg, apart = _jpeg(painted(view, naming.void), 80), _apart(tags, _shown_size(scene.size))
    return Tile(sample.file, jpeg, scene.size, outlines, apart, keys[:MOST_KEYS], len(keys[MOST_KEYS:]))


def example_of(sample: ShownSample, label: int, side: int) -> str | None:
    """A JPEG of the sample's one object or region, or of its whole image. None if its files can't be read."""
    outline = [number for target in sample.targets for number in target.outline]
    across = max(np.ptp(outline[::2]), np.ptp(outline[1::2]), 1) if outline and np.isfinite(outline).all() else None
    scene = scene_of(sample, TILE_SIDE if sample.mask_file else side, across)
    if scene is None:
        return None
    corners = np.concatenate([np.zeros((0, 2)), *(_corners(target, scene.size) for target in sample.targets)])
    left, top, right, bottom = region = _around(corners if len(corners) else _densest_part(scene), scene.size)
    view = scene.within(region, _fitted((right - left, bottom - top), side))
    pixels = np.array(view.image)
    if view.label_map is not None:
        pixels[view.label_map != label] //= 3
        pixels[edge_of(view.label_map == label)] = colour_of(label)
    image = Image.fromarray(pixels)
    if len(corners):
        points = ((corners - (left, top)) * image.width / (right - left)).ravel().tolist()
        ImageDraw.Draw(image).line([*points, *points[:2]], colour_of(label), 2)
    return _jpeg(image, 70)


def _is_wide(size: tuple[int, int]) -> bool:
    return size[0] >= WIDE * size[1]


def _shown_size(size: tuple[int, int]) -> tuple[int, int]:
    return _fitted(size, WIDE_SHOWN_SIDE if _is_wide(size) else SHOWN_SIDE)


def _fitted(size: tuple[float, float], side: int) -> tuple[int, int]:
    return max(round(size[0] * side / max(size)), 1), max(round(size[1] * side / max(size)), 1)


def _corners(target: Target, size: tuple[int, int]) -> NDArray[np.float64]:
    """Empty for a label of the whole image, and for a box that can't be drawn. A far corner is brought nearer."""
    numbers = target.outline if all(map(math.isfinite, target.outline)) else []
    if len(numbers) == 4:
        x1, y1, x2, y2 = numbers
        numbers = [x1, y1, x2, y1, x2, y2, x1, y2]
    return np.array(numbers, np.float64).reshape(-1, 2).clip(-max(size), 2 * max(size))


def _around(points: NDArray[np.float64], size: tuple[int, int]) -> Box:
    """As much of a square around the points as the image has room for. With no points, the whole image."""
    if not len(points):
        return 0, 0, size[0], size[1]
    sides = np.minimum(max(CONTEXT * np.ptp(points, axis=0).max(), SMALLEST_CROP), size)
    left, top = np.clip((points.min(axis=0) + points.max(axis=0) - sides) / 2, 0, size - sides).tolist()
    return left, top, left + float(sides[0]), top + float(sides[1])


def _densest_part(scene: Scene) -> NDArray[np.float64]:
    """Two corners of a square around the heart of the labelled pixels, a little larger than they are in all."""
    if scene.label_map is None or (scene.label_map == UNLABELLED).all():
        return np.zeros((0, 2))
    region = scene.label_map != UNLABELLED
    half = 0.7 * math.sqrt(region.mean() * scene.size[0] * scene.size[1])
    centre = np.multiply(_heart_of(region), scene.size)
    return np.array([centre - half, centre + half])


def _heart_of(region: NDArray[np.bool_]) -> tuple[float, float]:
    """A pixel of it that is far from its edge, as shares of the width and height."""
    step = max(int(math.sqrt(np.count_nonzero(region)) / HEART_DETAIL), 1)
    y, x = (place % step for place in divmod(int(region.argmax()), region.shape[1]))
    inner = np.pad(region[y::step, x::step], 1)
    while (deeper := inner & ~edge_of(inner)).any():
        inner = deeper
    rows, columns = inner.nonzero()
    row, column = int(rows[len(rows) // 2]) - 1, int(columns[len(rows) // 2]) - 1
    return (x + step * column + 0.5) / region.shape[1], (y + step * row + 0.5) / region.shape[0]


def _shares(label_map: NDArray[np.int32]) -> list[tuple[int, float]]:
    labels, counts = np.unique(label_map[label_map != UNLABELLED], return_counts=True)
    return sorted(zip(labels.tolist(), (counts / label_map.size).tolist()), key=lambda pair: -pair[1])


def _tags_of_image(targets: Sequence[Target], size: tuple[int, int], naming: Naming) -> list[Tag]:
    """Down from the top left corner, the heaviest first."""
    line = (TAG_HEIGHT + 1) / _shown_size(size)[1]
    tags: list[Tag] = []
    for target in sorted((target for target in targets if not target.outline), key=lambda target: -target.share):
        share = "" if target.share >= 1 else f": {target.share:.0%}"
        tags.append(Tag(css_colour(target.label), naming.of_target(target.label) + share, 0, line * len(tags)))
    return tags


def _tags_of_objects(
    objects: Sequence[tuple[Target, NDArray[np.float64]]], size: tuple[int, int], naming: Naming
) -> list[Tag]:
    """Above each box, the largest first."""
    rise = TAG_HEIGHT / _shown_size(size)[1]
    tags = []
    for target, corners in sorted(objects, key=lambda pair: -np.ptp(pair[1], axis=0).prod()):
        x, y = (corners[corners[:, 1].argmin()] / size).tolist()
        tags.append(Tag(css_colour(target.label), naming.of_target(target.label), x, y - rise))
    return tags


def _tags_of_regions(label_map: NDArray[np.int32], shares: list[tuple[int, float]], naming: Naming) -> Iterator[Tag]:
    width, height = _shown_size((label_map.shape[1], label_map.shape[0]))
    for label, share in shares[:MOST_TAGS]:
        if label != naming.void and share >= SMALLEST_TAGGED_SHARE:
            (x, y), name = _heart_of(label_map == label), naming.of_pixel(label)
            yield Tag(css_colour(label), name, x - _width_of(name) / width / 2, y - TAG_HEIGHT / height / 2)


def _width_of(text: str) -> float:
    return LETTER_WIDTH * (len(text) + 1)


def _apart(tags: list[Tag], shown: tuple[int, int]) -> list[Tag]:
    """The tags, moved into the picture, without those that would cover an earlier one."""
    kept: list[Tag] = []
    height = TAG_HEIGHT / shown[1]
    for tag in tags:
        width = _width_of(tag.text) / shown[0]
        x, y = max(min(tag.x, 1 - width), 0), max(min(tag.y, 1 - height), 0)
        is_free = all(abs(y - it.y) >= height or not -width < x - it.x < _width_of(it.text) / shown[0] for it in kept)
        if is_free and len(kept) < MOST_TAGS:
            kept.append(Tag(tag.colour, tag.text, x, y))
    return kept


def _keys_of_objects(targets: Sequence[Target], naming: Naming) -> list[Tag]:
    keys = []
    for label, number in Counter(target.label for target in targets if target.outline).most_common():
        keys.append(Tag(css_colour(label), naming.of_target(label) + (f" ×{number:,}" if number > 1 else "")))
    return keys


def _key_of_region(label: int, share: float, naming: Naming) -> Tag:
    amount = f"{share:.0%}" if share >= 0.01 else "<1%"
    if label == naming.void:
        return Tag("#{:02x}{:02x}{:02x}".format(*VOID), f"ignored: {amount}")
    return Tag(css_colour(label), f"{naming.of_pixel(label)}: {amount}")


def _jpeg(image: Image.Image, quality: int) -> str:
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=quality, optimize=True)
    return base64.b64encode(stream.getvalue()).decode()
