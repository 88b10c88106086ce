"""The C kernel against Pillow."""

import io
import random
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from cfglint.readers.masks import png

CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
SERVED = [(0, 1), (0, 2), (0, 4), (0, 8), (0, 16), (3, 1), (3, 2), (3, 4), (3, 8)]
LEFT_TO_PILLOW = [(colour_type, depth) for colour_type in (2, 4, 6) for depth in (8, 16)]
FILTERS = [[0], [1], [2], [3], [4], [0, 1, 2, 3, 4]]


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def packed_rows(samples, depth):
    bits = (samples[:, :, None] >> np.arange(depth)[::-1]) & 1
    bits = bits.reshape(len(samples), -1)
    padding = np.ones((len(samples), -bits.shape[1] % 8), int)  # The standard leaves these bits unspecified.
    return np.packbits(np.hstack([bits, padding]), axis=1).astype(int)


def filtered(rows, step, filters):
    padded = np.pad(rows, ((1, 0), (step, 0)))
    left, above, corner = padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]
    neighbours = np.stack([left, above, corner])
    nearest = np.choose(abs(left + above - corner - neighbours).argmin(axis=0), neighbours)
    predictions = [0 * rows, left, above, (left + above) // 2, nearest]
    lines = [[kind, *(rows[y] - predictions[kind][y]) % 256] for y, kind in enumerate(filters)]
    return np.array(lines, np.uint8).tobytes()


def container(width, height, colour_type, depth, stream, interlace=0, extra=b""):
    header = chunk(b"IHDR", struct.pack(">II5B", width, height, depth, colour_type, 0, 0, interlace))
    palette = chunk(b"PLTE", bytes(range(256)) * 3) if colour_type == 3 else b""
    pixels = chunk(b"IDAT", stream[:7]) + chunk(b"IDAT", stream[7:])
    return png.SIGNATURE + header + palette + extra + pixels + chunk(b"IEND", b"")


def random_png(seed, colour_type, depth, filters, **keywords):
    """Noise under rectangles, so that there are both runs and edges. Also returns the samples."""
    rng = np.random.default_rng(seed)
    width, height = rng.integers(1, [rng.choice([10, 300]), 9]).tolist()
    samples = rng.integers(2**depth, size=(height, width * CHANNELS[colour_type]))
    for _ in range(rng.integers(8)):
        (top, bottom), (start, end) = (sorted(rng.integers(-2, size + 3, 2).clip(0)) for size in samples.shape)
        samples[top:bottom, start:end] = rng.choice([0, rng.integers(2**depth)])
    step = max(1, depth * CHANNELS[colour_type] // 8)
    stream = zlib.compress(filtered(packed_rows(samples, depth), step, rng.choice(filters, height)))
    return container(width, height, colour_type, depth, stream, **keywords), samples


def counted(samples):
    return dict(zip(*(column.tolist() for column in np.unique(samples, return_counts=True))))


def by_pillow(data, colour_type, depth):
    scale = 255 // (2**depth - 1) if colour_type == 0 and depth in (2, 4) else 1
    return counted(np.array(Image.open(io.BytesIO(data))).astype(int) // scale)


@pytest.mark.parametrize(("colour_type", "depth"), SERVED)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32))
def test_agrees_with_pillow_under_every_filter(colour_type, depth, seed):
    for filters in FILTERS:
        data, samples = random_png(seed, colour_type, depth, filters)
        result = png.count_png(data)
        assert result[:4] == (*samples.shape[::-1], depth, colour_type)
        assert result.counts == counted(samples) == by_pillow(data, colour_type, depth)


@pytest.mark.parametrize(("colour_type", "depth"), LEFT_TO_PILLOW)
def test_leaves_several_channels_to_pillow(colour_type, depth):
    data, _ = random_png(0, colour_type, depth, FILTERS[-1])
    Image.open(io.BytesIO(data)).load()
    assert png.count_png(data) is None


@pytest.mark.parametrize(
    "oddity",
    [{"interlace": 1}, {"extra": chunk(b"tRNS", b"\0\0")}, {"extra": chunk(b"acTL", bytes(8))}],
    ids=["interlaced", "transparent", "animated"],
)
def test_leaves_unusual_files_to_pillow(oddity):
    assert png.count_png(random_png(0, 0, 8, [0], **oddity)[0]) is None


@pytest.mark.parametrize("rows", [b"\0ab", b"\0ab\0cd\0", b"\0ab\5cd"], ids=["short", "long", "unknown filter"])
def test_leaves_bad_rows_to_pillow(rows):
    assert png.count_png(container(2, 2, 0, 8, zlib.compress(rows))) is None


def test_any_cut_or_changed_byte_is_noticed():
    data = container(2, 2, 0, 8, zlib.compress(b"\0ab\0cc"), extra=chunk(b"tEXt", b"a\0b"))
    assert png.count_png(data).counts == {97: 1, 98: 1, 99: 2}
    for at in range(len(data)):
        assert png.count_png(data[:at]) is None
        assert png.count_png(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]) is None


def test_without_the_kernel_everything_is_left_to_pillow(monkeypatch):
    monkeypatch.setattr(png, "kernel", None)
    assert (png.count_png(random_png(0, 0, 8, [0])[0]), png.decoder()) == (None, "Pillow")


def fuzz(rounds):
    """Random rows under valid checksums, which reach the kernel. Returns how many it served."""
    rng, served = random.Random(0), 0
    for _ in range(rounds):
        (colour_type, depth), width, height = rng.choice(SERVED), rng.randint(1, 300), rng.randint(1, 5)
        size, rows = (width * depth + 7) // 8, b""
        for _ in range(height):
            runs = b""
            while len(runs) < size:
                runs += bytes([rng.choice([0, 0, 1, rng.randrange(256)])]) * rng.choice([1, 2, 8, 33, 200])
            rows += bytes([rng.randrange(5)]) + runs[:size]
        if rng.random() < 0.3:
            at = rng.randrange(len(rows))
            rows = rows[:at] + bytes([rng.randrange(256)]) * rng.randrange(3) + rows[at + 1 :]
        if rng.random() < 0.1:
            width, height = rng.sample([width, height, 0, 1, 2**31 - 1, 2**32 - 1], 2)
        data = container(width, height, colour_type, depth, zlib.compress(rows))
        result = png.count_png(data)
        if result:
            assert result.counts == by_pillow(data, colour_type, depth)
            served += 1
    return served
