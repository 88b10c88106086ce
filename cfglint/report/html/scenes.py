"""A sample of the sheet as pixels: read from the dry run's message or from its files, with its masks painted on."""

from __future__ import annotations

import colorsys
import os
import struct
import warnings
from dataclasses import dataclass, replace
from typing import Any, Tuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ...guest.grids import unpacked
from ...guest.shown import UNLABELLED, ShownSample
from .pictures import DAMAGED, Box, in_colour

Colour = Tuple[int, int, int]
LARGEST_FILE_PIXELS = 64_000_000
LARGEST_MAP = 1024
GOLDEN_TURN = 0.618034
VOID: Colour = (215, 218, 224)
TINT = 0.33
STRIPE = 4


@dataclass(frozen=True)
class Scene:
    """Places are given in a frame of `size`. The image, the label map and each label's mask are stretched over it."""

    image: Image.Image
    size: tuple[int, int]
    label_map: NDArray[Any] | None = None
    masks: tuple[tuple[int, NDArray[np.bool_]], ...] = ()

    def within(self, region: Box, size: tuple[int, int]) -> Scene:
        """A part of it, with every layer at a new size. The part must lie inside the frame."""

        def resized(layer: Image.Image, resampling: Image.Resampling) -> Image.Image:
            x, y = layer.width / self.size[0], layer.height / self.size[1]
            right, bottom = min(region[2] * x, layer.width), min(region[3] * y, layer.height)
            return layer.resize(size, resampling, (region[0] * x, region[1] * y, right, bottom))

        def sampled(values: NDArray[Any]) -> NDArray[Any]:
            return np.asarray(resized(Image.fromarray(values), Image.Resampling.NEAREST))

        label_map = None if self.label_map is None else sampled(self.label_map)
        masks = tuple((label, sampled(mask)) for label, mask in self.masks)
        return Scene(resized(self.image, Image.Resampling.BICUBIC), size, label_map, masks)


def colour_of(label: int) -> Colour:
    """Neighbouring labels differ in hue, and dark text can be read on all."""
    red, green, blue = colorsys.hls_to_rgb((0.58 + label * GOLDEN_TURN) % 1, (0.66, 0.6, 0.72)[label % 3], 0.95)
    return round(255 * red), round(255 * green), round(255 * blue)


def scene_of(sample: ShownSample, detail: int, across: float | None = None) -> Scene | None:
    """None if its image can't be read. A file keeps at least `detail` pixels `across` so many, or else its width."""
    if sample.pixels and sample.size:
        masks = tuple((target.label, unpacked(target.mask)) for target in sample.targets if target.mask)
        label_map = unpacked(sample.label_map) if sample.label_map else None
        return Scene(Image.fromarray(unpacked(sample.pixels)), (sample.size[0], sample.size[1]), label_map, masks)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            scene = _photo(sample.file, detail, across)
            return replace(scene, label_map=_label_map(sample)) if sample.mask_file else scene
    except (*DAMAGED, TypeError, struct.error, MemoryError, Image.DecompressionBombError):
        return None


def _opened(file: str) -> Image.Image:
    if not os.path.isfile(file):
        raise FileNotFoundError(file)
    image = Image.open(file)
    if image.width * image.height > LARGEST_FILE_PIXELS:
        image.close()
        raise Image.DecompressionBombError(file)
    return image


def _photo(file: str, detail: int, across: float | None) -> Scene:
    """Turned as its EXIF tag says, like the frameworks' loaders."""
    with _opened(file) as image:
        (width, height), reduction = image.size, max(int((across or image.width) // detail), 1)
        image.draft(None, (max(width // reduction, 1), max(height // reduction, 1)))
        stored, upright = image.size, ImageOps.exif_transpose(image) or image
        return Scene(in_colour(upright), (width, height) if upright.size == stored else (height, width))


def _label_map(sample: ShownSample) -> NDArray[np.int32]:
    with _opened(sample.mask_file or "") as mask:
        step = -(-max(mask.size) // LARGEST_MAP)
        values = np.atleast_3d(np.asarray(mask))[::step, ::step, 0]
    labels = np.full(values.shape, UNLABELLED, np.int32)
    for value, label in sample.mask_labels:
        labels[values == (value != 0 if values.dtype == bool else value)] = label
    return labels


def painted(scene: Scene, void: int | None) -> Image.Image:
    """Each region is tinted and edged in its label's colour, and ignored pixels are striped. It needs `within`."""
    pixels = np.array(scene.image, np.float32)
    regions = list(scene.masks)
    if scene.label_map is not None:
        rows, columns = np.indices(scene.label_map.shape)
        ignored = scene.label_map == void
        pixels[ignored] = np.where(((rows + columns) // STRIPE % 2 == 0)[ignored, None], VOID, pixels[ignored] / 2)
        labels = [label for label in np.unique(scene.label_map).tolist() if label not in (void, UNLABELLED)]
        regions[:0] = [(label, scene.label_map == label) for label in labels]
    for label, region in regions:
        pixels[region] += TINT * (colour_of(label) - pixels[region])
        pixels[edge_of(region)] = colour_of(label)
    return Image.fromarray(pixels.round().astype(np.uint8))


def edge_of(region: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Its pixels that touch one outside it."""
    around = np.pad(region, 1, "edge")
    return region & ~(around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:])
