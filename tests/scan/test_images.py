import io
import json
import os
import random
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

from cfglint.model.facts import Facts
from cfglint.model.images import ImageStatus, ImageTrait
from cfglint.readers.images.headers import Header, read_image
from cfglint.system import stamps

OK, MISSING, EMPTY, UNREADABLE, UNKNOWN, TRUNCATED = ImageStatus


def picture(format, mode="RGB", orientation=None, order=">", **options):
    noise = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8)
    if orientation:
        exif = Image.Exif()
        exif.endian, exif[0x010F], exif[0x0112] = order, "a camera", orientation
        options["exif"] = exif.tobytes()
    Image.fromarray(noise).convert(mode).save(encoded := io.BytesIO(), format, **options)
    return encoded.getvalue()


def cut(data):
    return data[: len(data) * 3 // 4]


JPEG, PNG = picture("JPEG"), picture("PNG")


def png_chunk(kind, body):
    return len(body).to_bytes(4, "big") + kind + body + zlib.crc32(kind + body).to_bytes(4, "big")


def in_chunks(lengths, trailer=b""):
    stream = io.BytesIO(PNG[41:-16])
    return PNG[:33] + b"".join(png_chunk(b"IDAT", stream.read(length)) for length in lengths) + trailer + PNG[-12:]


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


EXIF = png_chunk(b"eXIf", b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0")
TURNED_PNG = Header(OK, 64, 48, 3, 6, ImageTrait.EXIF_IN_PNG)
THUMBNAIL = b"\xff\xe3" + (len(JPEG) + 2).to_bytes(2, "big") + JPEG
CASES = {
    "plain.jpg": (JPEG, Header(OK, 64, 48, 3)),
    "grey.jpg": (picture("JPEG", "L"), Header(OK, 64, 48, 1)),
    "cmyk.jpg": (picture("JPEG", "CMYK"), Header(OK, 64, 48, 4)),
    "progressive.jpg": (picture("JPEG", progressive=True), Header(OK, 64, 48, 3)),
    "profile.jpg": (picture("JPEG", icc_profile=bytes(100_000)), Header(OK, 64, 48, 3)),
    "turned.jpg": (picture("JPEG", orientation=6), Header(OK, 64, 48, 3, 6)),
    "turned-little-endian.jpg": (picture("JPEG", orientation=8, order="<"), Header(OK, 64, 48, 3, 8)),
    "no-such-turn.jpg": (picture("JPEG", orientation=9), Header(OK, 64, 48, 3)),
    "appended.jpg": (JPEG + bytes(10_000), Header(OK, 64, 48, 3)),
    "stray-bytes.jpg": (JPEG[:20] + b"\0\0\xff" + JPEG[20:], Header(OK, 64, 48, 3)),
    "cut.jpg": (cut(JPEG), Header(TRUNCATED, 64, 48, 3, trait=ImageTrait.CUT_SHORT)),
    "cut-after-thumbnail.jpg": (
        JPEG[:2] + THUMBNAIL + cut(JPEG[2:]),
        Header(TRUNCATED, 64, 48, 3, 1, ImageTrait.CUT_SHORT),
    ),
    "cut-progressive.jpg": (cut(picture("JPEG", progressive=True)), Header(UNREADABLE, 64, 48, 3)),
    "cut-in-header.jpg": (JPEG[:200], Header(UNREADABLE)),
    "png.jpg": (PNG, Header(OK, 64, 48, 3)),
    "jpeg.png": (JPEG, Header(OK, 64, 48, 3)),
    "webp.jpg": (picture("WEBP"), Header(OK, 64, 48, 3)),
    "gif.jpg": (picture("GIF"), Header(UNKNOWN, 64, 48, 1, trait=ImageTrait.GIF)),
    "page.jpg": (b"<html>Not found</html>", Header(UNREADABLE)),
    "empty.jpg": (b"", Header(EMPTY)),
    "alpha.png": (picture("PNG", "RGBA"), Header(OK, 64, 48, 4)),
    "palette.png": (picture("PNG", "P"), Header(OK, 64, 48, 1)),
    "turned.png": (picture("PNG", orientation=6), TURNED_PNG),
    "turned-after-pixels.png": (in_chunks([9999], EXIF), TURNED_PNG),
    "turned-after-even-chunks.png": (
        in_chunks([1000] * 10, EXIF + png_chunk(b"tEXt", b"a\0" + b"b" * 5000)),
        TURNED_PNG,
    ),
    "turned-after-odd-chunks.png": (in_chunks([100, 3000, 9000], EXIF), TURNED_PNG),
    "even-chunks.png": (in_chunks([1000] * 10), Header(OK, 64, 48, 3)),
    "odd-chunks.png": (in_chunks([100, 3000, 9000]), Header(OK, 64, 48, 3)),
    "header-checksum.png": (flipped(PNG, 32), Header(UNREADABLE)),
    "palette-checksum.png": (flipped(picture("PNG", "P"), 50), Header(UNREADABLE)),
    "cut.png": (cut(PNG), Header(UNREADABLE, 64, 48, 3)),
    "cut-and-too-wide.png": (cut(PNG[:16] + b"\x80" + PNG[17:]), Header(UNREADABLE)),
    "plain.bmp": (picture("BMP"), Header(OK, 64, 48, 3)),
    "cut.bmp": (cut(picture("BMP")), Header(UNREADABLE)),
    "plain.tif": (picture("TIFF"), Header(OK, 64, 48, 3)),
    "turned.tif": (picture("TIFF", orientation=6), Header(OK, 48, 64, 3)),
    "cut.tif": (cut(picture("TIFF")), Header(UNREADABLE)),
    "cut-before-header.tif": (cut(picture("TIFF", compression="tiff_lzw")), Header(UNREADABLE)),
    "cut.webp": (cut(picture("WEBP")), Header(UNREADABLE)),
    "volume.npy": (b"\x93NUMPY\1\0", Header(UNKNOWN)),
}


@pytest.fixture
def folder(tmp_path):
    for name, (data, _) in CASES.items():
        (tmp_path / name).write_bytes(data)
    return tmp_path


def headers(scanner, folder, names):
    (images,) = scanner.compared_images([(Facts(images=list(names)), str(folder))])
    rows = np.column_stack(
        [images.status, images.sizes, images.channels, images.orientation, images.trait, images.is_blank]
    ).tolist()
    return dict(zip(names, map(tuple, rows)))


@pytest.mark.parametrize("kernel", [stamps.kernel, None], ids=["kernel", "python"])
def test_headers_fresh_and_cached(scan, settled, folder, monkeypatch, kernel):
    monkeypatch.setattr(stamps, "kernel", kernel)
    expected = {name: header for name, (_, header) in CASES.items()}
    assert headers(scan(jobs=2), folder, CASES) == expected == headers(scan(), folder, CASES)
    (folder / "plain.jpg").write_bytes(b"")
    assert headers(scan(), folder, CASES) == {**expected, "plain.jpg": Header(EMPTY)}


@pytest.mark.parametrize("name", ["absent.jpg", "plain.jpg/under.jpg", "zero\0byte.jpg", "\ud800.jpg", "dangling.jpg"])
def test_missing(scan, folder, name):
    (folder / "dangling.jpg").symlink_to("nowhere")
    assert [row[0] for row in headers(scan(), folder, [name, "plain.jpg"]).values()] == [MISSING, OK]


def test_what_is_no_file_is_unreadable_and_blocks_nothing(scan, tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    (tmp_path / "loop.jpg").symlink_to("loop.jpg")
    assert set(headers(scan(), tmp_path, ["pipe.jpg", "loop.jpg", "."]).values()) == {Header(UNREADABLE)}


def test_an_absolute_name_needs_no_folder(scan, folder):
    names = [str(folder / "plain.jpg"), "plain.jpg"]
    assert [row[0] for row in headers(scan(), folder / "absent", names).values()] == [OK, MISSING]


@pytest.mark.skipif(stamps.kernel is None, reason="the C kernel is not built")
@pytest.mark.parametrize(
    "hardship",
    [
        "",
        "os.close(held.pop(3))",
        "resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))",
        "os.getuid() or os.setuid(9)",
    ],
    ids=["none", "a gap among the descriptors", "few descriptors", "files of another user"],
)
def test_the_kernel_closes_what_it_opens_and_nothing_else(folder, hardship):
    code = f"""
import os, resource
from cfglint.system.stamps import Survey
held = [os.dup(1) for _ in range(8)]
os.close(held.pop(0))
{hardship}
is_open = lambda: [os.path.exists(number) for number in range(100)]
before = is_open()
channels = Survey("", (["plain.jpg"] * 20 + ["absent.jpg"]) * 5, headers=True).headers[:, 2]
print(channels.tolist() == ([3] * 20 + [0]) * 5, is_open() == before)
"""
    folder.chmod(0o755)
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder) == b"True True\n"


def test_only_decoding_finds_damage_in_the_middle(scan, settled, folder):
    (folder / "holed.png").write_bytes(PNG[:100] + bytes(5000) + PNG[5100:-5000] + PNG[-12:])
    assert headers(scan(), folder, ["holed.png"])["holed.png"][0] == OK
    assert headers(scan(decode_images=True), folder, ["holed.png"])["holed.png"][0] == UNREADABLE
    assert headers(scan(decode_images=True), folder, CASES) == headers(scan(), folder, CASES)


@pytest.mark.parametrize("stack", ["mm3", "mm2"])
def test_headers_say_what_opencv_does(folder, mm3, mm2, stack):
    code = """
import cv2, json, numpy, sys
files = [numpy.fromfile(name, "uint8") for name in sys.argv[1:]]
print(json.dumps([getattr(cv2.imdecode(data, cv2.IMREAD_COLOR), "shape", None) for data in files]))
"""
    names = [name for name, (_, header) in CASES.items() if header.status not in (EMPTY, UNKNOWN)]
    shapes = json.loads(subprocess.check_output([{"mm3": mm3, "mm2": mm2}[stack], "-c", code, *names], cwd=folder))
    for name, shape in zip(names, shapes):
        status, width, height, _, orientation, *_ = CASES[name][1]
        upright = [width, height, 3] if orientation >= 5 else [height, width, 3]
        assert shape == (None if status == UNREADABLE else upright), name


def fuzz(rounds, folder):
    """No damage makes Python raise, or the kernel disagree with it. Returns how many files the kernel served."""
    rng, served, file = random.Random(0), 0, os.path.join(folder, "fuzzed.jpg")
    for _ in range(rounds):
        data = bytearray(rng.choice([JPEG, PNG, rng.choice([data for data, _ in CASES.values() if data])]))
        for _ in range(rng.randrange(4)):
            at = rng.randrange(rng.choice([40, 200, 700]))
            data[at : at + rng.choice([1, 1, 1, 0, 5000])] = [rng.choice([0, 0xFF, 0xC0, 0xDA, rng.randrange(256)])]
        with open(file, "wb") as stream:
            stream.write(data)
        found, survey = read_image(file), stamps.Survey("", [file], headers=True)
        (quick,) = survey.headers.tolist()
        os.unlink(file)
        if quick[2]:
            assert found == (Header(OK, *quick), survey.fingerprints[0]), bytes(data[:700])
            served += 1
    return served
