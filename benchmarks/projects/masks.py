"""Segmentation projects, laid out as Cityscapes is."""

from __future__ import annotations

import io
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from .parts import link_images, write_config


def png_chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def make_masks(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    return _write(root, max(1, round(2975 * scale)), 2048, 1024, rng)


def make_tiles(root: Path, scale: float, rng: np.random.Generator) -> tuple[int, int]:
    """Many small masks, so that reaching the files takes longer than decoding them."""
    return _write(root, max(1, round(20_000 * scale)), 160, 160, rng)


def _write(root: Path, n: int, w: int, h: int, rng: np.random.Generator) -> tuple[int, int]:
    zoom = h / 1024
    link_images(root / "data/images", [f"{i:06d}_leftImg8bit.png" for i in range(n)], (w, h))
    (root / "data/labels").mkdir()
    circle = np.exp(2j * np.pi * np.arange(24) / 24).view(float).reshape(24, 2)
    for first in range(min(n, 48)):
        scene, encoded = Image.new("L", (w, h - 2)), io.BytesIO()
        for radius in np.sort(rng.lognormal(4.2, 0.75, rng.integers(26, 40)))[::-1]:
            ring = circle * rng.uniform(0.6, 1, (24, 1)) * rng.uniform(0.4, 1.6, 2)
            points = ring * radius * zoom + [rng.uniform(0, w), rng.normal(450, 220) * zoom]
            ImageDraw.Draw(scene).polygon(points.ravel().tolist(), fill=int(rng.choice([*range(19), 255, 255])))
        scene.save(encoded, "PNG", compress_level=0)  # Keep Pillow's row filters; deflate each scene only once.
        png, at, stream = encoded.getvalue(), 33, b""
        while png[at + 4 : at + 8] == b"IDAT":
            end = at + 12 + int.from_bytes(png[at : at + 4], "big")
            stream, at = stream + png[at + 8 : end - 4], end
        packer = zlib.compressobj()
        shared = packer.compress(zlib.decompress(stream))
        header = png[:8] + png_chunk(b"IHDR", struct.pack(">IIBBBBB", w, h, 8, 0, 0, 0, 0))
        for i in range(first, n, 48):  # The last two rows spell the file's index, so no two masks are equal.
            tail = b"".join(b"\0" + (b"\xff" * k).ljust(w, b"\0") for k in divmod(i, w))
            rest = packer.copy()
            body = png_chunk(b"IDAT", shared + rest.compress(tail) + rest.flush()) + png_chunk(b"IEND", b"")
            (root / f"data/labels/{i:06d}_gtFine_labelTrainIds.png").write_bytes(header + body)
    model = dict(
        type="EncoderDecoder",
        data_preprocessor=dict(type="SegDataPreProcessor", size_divisor=32),
        decode_head=dict(type="FCNHead", in_channels=512, channels=128, num_classes=19),
    )
    write_config(
        root,
        "mmseg",
        model,
        [dict(type="LoadAnnotations"), dict(type="PackSegInputs")],
        type="CityscapesDataset",
        data_prefix=dict(img_path="images", seg_map_path="labels"),
    )
    return n, n * w * h
