"""Draws a finding's evidence: the whole image, and a close-up where the fault is too small to see in it."""

from __future__ import annotations

import base64
import contextlib
import io
import math
import os
import struct
import warnings
from dataclasses import dataclass, replace
from typing import Tuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from ...results import Evidence
from ...wording import count, listing

Box = Tuple[float, float, float, float]
MARK = (255, 0, 200)
OUTSIDE = (225, 228, 234)
LARGEST_VIEW = (420, 260)
SMALL = 14  # A mark that is drawn smaller than this gets a ring and a close-up.
CLOSE_UP_PIXELS = 24
LARGEST_BACKDROP = 4096
BAND_HEIGHT = 256
ORIENTATION = 0x0112
SIDEWAYS = (5, 6, 7, 8)
DAMAGED = (OSError, ValueError, SyntaxError, EOFError)


@dataclass(frozen=True)
class Picture:
    """`views` are base64 JPEGs."""

    file: str
    legend: str
    views: list[str]


@dataclass(frozen=True)
class _Scene:
    """An image with the pixels or the box to mark on it. `focus` surrounds the mark, or one of its pixels.

    Places are given in a frame of `size`, and `image` is stretched over that frame.
    """

    image: Image.Image
    size: tuple[int, int]
    pixels: NDArray[np.bool_] | None = None
    box: Box | None = None
    focus: Box | None = None


def draw(evidence: Evidence) -> Picture | None:
    """None if neither the image nor the mask can be read. One that is too large to draw has no views."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _drawn(evidence)
    except (MemoryError, Image.DecompressionBombError):
        return Picture(str(evidence.mask or evidence.image), "not drawn, since it would take too much memory", [])


def _drawn(evidence: Evidence) -> Picture | None:
    backdrop = _backdrop(_open(evidence.image))
    mask = _open(evidence.mask)
    if mask is not None:
        scene, legend = _mask_scene(backdrop, mask, evidence.values)
    elif backdrop is not None:
        scene, legend = _box_scene(backdrop, evidence.box)
    else:
        return None
    views = [_view(scene, _whole(scene), ring=_is_small(scene))]
    if scene.focus and _is_small(scene):
        views.append(_view(scene, _around(scene.focus), ring=False))
    file = str(evidence.image if mask is None else evidence.mask)
    caption = "" if evidence.caption == file else evidence.caption
    return Picture(file, ": ".join(filter(None, [caption, legend])), list(map(_encoded, views)))


def _open(file: str | None) -> Image.Image | None:
    if not file or not os.path.isfile(file):
        return None
    try:
        with open(file, "rb") as stream:
            image = Image.open(stream)
            image.load()
    except DAMAGED:
        return None
    return image


def _backdrop(image: Image.Image | None) -> _Scene | None:
    """The image alone, turned as its EXIF tag says, like the frameworks' loaders. A large one is shrunk first."""
    if image is None:
        return None
    (width, height), shrinking = image.size, math.ceil(max(image.size) / LARGEST_BACKDROP)
    small = image.resize((math.ceil(width / shrinking), math.ceil(height / shrinking)), Image.Resampling.NEAREST)
    with contextlib.suppress(*DAMAGED, TypeError, struct.error):
        is_sideways = small.getexif().get(ORIENTATION) in SIDEWAYS
        small = ImageOps.exif_transpose(small) or small
        width, height = (height, width) if is_sideways else (width, height)
    return _Scene(in_colour(small), (width, height))


def in_colour(image: Image.Image) -> Image.Image:
    """As RGB, with any wide range of values made visible."""
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32))
        image = Image.fromarray(((values - values.min()) * (255 / (np.ptp(values) or 1))).astype(np.uint8))
    return (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")


def _pixels_with(mask: Image.Image, values: tuple[int, ...]) -> NDArray[np.bool_]:
    """A band at a time, since the comparison takes several times the memory of what it compares."""
    wanted = [min(value, 1) for value in values] if mask.mode == "1" else values
    pixels = np.zeros((mask.height, mask.width), bool)
    for top in range(0, mask.height, BAND_HEIGHT):
        band = mask.crop((0, top, mask.width, min(top + BAND_HEIGHT, mask.height)))
        pixels[top : top + BAND_HEIGHT] = np.isin(np.atleast_3d(np.asarray(band))[..., :3], wanted).any(axis=2)
    return pixels


def _mask_scene(photo: _Scene | None, mask: Image.Image, values: tuple[int, ...]) -> tuple[_Scene, str]:
    pixels, backdrop = _pixels_with(mask, values), photo or _backdrop(mask)
    assert backdrop
    image = backdrop.image if photo else ImageOps.autocontrast(backdrop.image)
    if not pixels.any():
        return _Scene(image, mask.size), ""
    muted = ImageEnhance.Color(image).enhance(0.4)  # No colour of the image's own is then as vivid as the mark.
    y, x = divmod(int(pixels.argmax()), mask.width)
    total = int(np.count_nonzero(pixels))
    legend = (
        f"{count(total, 'pixel')} of value {listing(values)}, " + ("at" if total == 1 else "from") + f" x {x}, y {y}"
    )
    return _Scene(muted, mask.size, pixels, focus=(x, y, x + 1, y + 1)), legend


def _box_scene(photo: _Scene, box: Box | None) -> tuple[_Scene, str]:
    size = "{} x {} image".format(*photo.size)
    if box is None or not all(map(math.isfinite, box)):
        return photo, f"a {size}"
    (x1, x2), (y1, y2) = sorted(box[::2]), sorted(box[1::2])
    legend = "box from ({:g}, {:g}) to ({:g}, {:g})".format(*(round(number, 2) for number in box))
    return replace(photo, box=(x1, y1, x2, y2), focus=(x1, y1, x2, y2)), f"{legend} in a {size}"


def _whole(scene: _Scene) -> Box:
    """The image, widened to take in a box that lies outside it, with a margin if the mark is at an edge."""
    width, height = scene.size
    x1, y1, x2, y2 = scene.focus or (0, 0, width, height)
    margin = max(width, height, x2, y2) / 14 if scene.focus else 0
    return min(0, x1 - margin), min(0, y1 - margin), max(width, x2 + margin), max(height, y2 + margin)


def _around(focus: Box) -> Box:
    x1, y1, x2, y2 = focus
    half = max(CLOSE_UP_PIXELS / 2, x2 - x1, y2 - y1)
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    return x - half, y - half, x + half, y + half


def _scale(region: Box) -> float:
    return min(LARGEST_VIEW[0] / (region[2] - region[0]), LARGEST_VIEW[1] / (region[3] - region[1]))


def _is_small(scene: _Scene) -> bool:
    if scene.pixels is not None:
        side = math.sqrt(np.count_nonzero(scene.pixels))
    elif scene.box is not None:
        side = max(scene.box[2] - scene.box[0], scene.box[3] - scene.box[1])
    else:
        return False
    return side * _scale(_whole(scene)) < SMALL


def _view(scene: _Scene, region: Box, ring: bool) -> Image.Image:
    scale = _scale(region)

    def placed(box: Box) -> tuple[int, int, int, int]:
        x1, y1, x2, y2 = (round((number - origin) * scale) for number, origin in zip(box, region[:2] * 2))
        return x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)

    view = Image.new("RGB", placed(region)[2:], OUTSIDE)
    x1, y1 = max(0, math.floor(region[0])), max(0, math.floor(region[1]))
    (width, height), image = scene.size, scene.image
    x2, y2 = min(width, math.ceil(region[2])), min(height, math.ceil(region[3]))
    if x1 < x2 and y1 < y2:
        left, top, right, bottom = placed((x1, y1, x2, y2))
        size = right - left, bottom - top
        resampling = Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.BILINEAR
        part = (
            x1 * image.width / width,
            y1 * image.height / height,
            x2 * image.width / width,
            y2 * image.height / height,
        )
        view.paste(image.resize(size, resampling, part), (left, top))
        if scene.pixels is not None:
            view.paste(MARK, (left, top, right, bottom), _stencil(scene.pixels[y1:y2, x1:x2], size))
    pen = ImageDraw.Draw(view)
    if scene.box:
        left, top, right, bottom = placed(scene.box)
        pen.rectangle((left - 3, top - 3, right + 2, bottom + 2), outline="white", width=4)
        pen.rectangle((left - 2, top - 2, right + 1, bottom + 1), outline=MARK, width=2)
    if ring and scene.focus:
        left, top, right, bottom = placed(scene.focus)
        pen.ellipse((left - SMALL, top - SMALL, right + SMALL, bottom + SMALL), outline=MARK, width=2)
    return view


def _stencil(pixels: NDArray[np.bool_], size: tuple[int, int]) -> Image.Image:
    """The pixels at another size. Shrinking loses none: each marks the cell that it falls in, and those around."""
    shrinks = size[0] < pixels.shape[1] or size[1] < pixels.shape[0]
    for axis, cells in enumerate(size[::-1]):
        pixels = np.logical_or.reduceat(pixels, np.arange(cells) * pixels.shape[axis] // cells, axis)
    stencil = Image.fromarray(pixels.astype(np.uint8) * 255)
    return stencil.filter(ImageFilter.MaxFilter(3)) if shrinks else stencil


def _encoded(view: Image.Image) -> str:
    stream = io.BytesIO()
    view.save(stream, "JPEG", quality=85, subsampling=0)
    return base64.b64encode(stream.getvalue()).decode()
