"""Files on which image decoders differ get the answer of the one that the job will use."""

import io
import json
import struct
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support import only, rules_of

from cfglint.model.facts import Facts
from cfglint.model.images import ImageStatus
from cfglint.readers.images.decoders import Decoder, as_decoded
from cfglint.source.environment import Environment, find_environment

NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8))
EXIF = b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0"
CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
IMAGE = "sample_configs/data/coco/images/003.jpg"


def saved(format, picture=NOISE, **options):
    picture.save(encoded := io.BytesIO(), format, **options)
    return encoded.getvalue()


def with_notes(*bodies):
    jpeg = saved("JPEG")
    return jpeg[:2] + b"".join(b"\xff\xe1" + struct.pack(">H", len(body) + 2) + body for body in bodies) + jpeg[2:]


def tiff(dtype, bands):
    pixels = np.ones((48, 64, bands), dtype).tobytes()
    tags = {256: 64, 257: 48, 258: 8 * np.dtype(dtype).itemsize, 259: 1, 262: 2 if bands == 3 else 1, 273: 8}
    tags.update({277: bands, 278: 48, 279: len(pixels), 339: " uif".index(dtype[0])})
    table = b"".join(struct.pack("<HHII", tag, 4 if tag in (273, 279) else 3, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I", 8 + len(pixels)) + pixels + struct.pack("<H", len(tags)) + table + bytes(4)


XMP = b"http://ns.adobe.com/xap/1.0/\0<x/>"
WIDE, TALL, REFUSED, UNKNOWN = [64, 48], [48, 64], None, "unknown"
RELEASES = ["4.5.4", "4.10.0", "4.11.0", "4.12.0", "4.13.0", None]
# What each of those releases loads, measured on their wheels.
FILES = {
    "cut.jpg": (saved("JPEG")[:1500], [WIDE, WIDE, REFUSED, REFUSED, REFUSED, WIDE]),
    "cut-and-padded.jpg": (saved("JPEG")[:1500] + bytes(5000), [WIDE] * 6),
    "exif-first.jpg": (with_notes(EXIF, XMP), [TALL] * 6),
    "xmp-first.jpg": (with_notes(XMP, EXIF), [WIDE, WIDE, WIDE, WIDE, TALL, UNKNOWN]),
    "turned.png": (saved("PNG", exif=EXIF), [WIDE] + [TALL] * 5),
    "turned.webp": (saved("WEBP", exif=EXIF), [WIDE, WIDE, WIDE, WIDE, TALL, UNKNOWN]),
    "gif.jpg": (saved("GIF"), [REFUSED, REFUSED, UNKNOWN, WIDE, WIDE, UNKNOWN]),
    "uint16.tif": (tiff("u2", 1), [WIDE] * 6),
    "int32.tif": (tiff("i4", 1), [REFUSED] * 6),
    "float32.tif": (tiff("f4", 1), [REFUSED] * 6),
    "float32-rgb.tif": (tiff("f4", 3), [REFUSED] * 6),
    "five-bands.tif": (tiff("u1", 5), [REFUSED] * 6),
}


@pytest.fixture
def loaded(scan, tmp_path):
    """`loaded(decoder)` is what cfglint expects of each file."""
    for name, (data, _) in FILES.items():
        (tmp_path / name).write_bytes(data)
    (stored,) = scan().compared_images([(Facts(images=list(FILES)), str(tmp_path))])

    def expected(decoder):
        images, faults = as_decoded(stored, decoder), {ImageStatus.UNREADABLE: REFUSED, ImageStatus.UNKNOWN: UNKNOWN}
        sizes = images.upright_sizes.tolist()
        return {name: faults.get(status, size) for name, status, size in zip(FILES, images.status.tolist(), sizes)}

    return expected


@pytest.mark.parametrize("release", RELEASES)
def test_each_release_of_opencv(loaded, release):
    expected = {name: sizes[RELEASES.index(release)] for name, (_, sizes) in FILES.items()}
    assert loaded(Decoder("cv2", release, converts=True)) == expected


@pytest.mark.parametrize("backend", ["cv2", "pillow"])
@pytest.mark.parametrize("stack", ["mm3", "mm2"])
def test_the_real_loader_agrees(loaded, tmp_path, mm3, mm2, stack, backend):
    python = {"mm3": mm3, "mm2": mm2}[stack]
    code = """
import json, mmcv, sys
def size(name):
    try:
        return mmcv.imfrombytes(open(name, "rb").read(), backend=sys.argv[1]).shape[1::-1]
    except (OSError, AttributeError):
        return None
print(json.dumps({name: size(name) for name in sys.argv[2:]}))
"""
    version = find_environment(python).opencv_version
    expected = {name: size for name, size in loaded(Decoder(backend, version, True)).items() if size != UNKNOWN}
    assert version
    assert json.loads(subprocess.check_output([python, "-c", code, backend, *expected], cwd=tmp_path)) == expected


@pytest.fixture
def opencv(monkeypatch):
    return lambda version: monkeypatch.setattr(Environment, "opencv_version", version)


@pytest.mark.parametrize(("version", "severity"), [("4.10.0", "warning"), ("4.14.0", "error"), (None, "warning")])
def test_a_jpeg_that_is_cut_short(check, opencv, version, severity):
    opencv(version)
    finding = only(check(CASCADE, {IMAGE: FILES["cut.jpg"][0]}))
    assert (finding.severity, finding.rule) == (severity, "image-unreadable")
    assert ("OpenCV 4.14.0 refuses" in finding.message) == (severity == "error")


def test_a_float_tiff_needs_to_be_loaded_unchanged(check):
    files = {IMAGE: tiff("f4", 3)}
    assert "color_type='unchanged'" in only(check(CASCADE, files)).help
    unchanged = "_base_.train_dataloader.dataset.pipeline[0].color_type = 'unchanged'\n"
    assert rules_of(check(CASCADE + unchanged, files)) == []


@pytest.mark.parametrize(("version", "found"), [("4.12.0", []), ("4.13.0", ["error image-size-mismatch"]), (None, [])])
def test_an_orientation_counts_only_where_it_is_applied(check, opencv, version, found):
    opencv(version)
    report = check(CASCADE, {IMAGE: FILES["xmp-first.jpg"][0]})
    assert rules_of(report) == found
    assert any("EXIF" in gap.why for gap in report.skipped) == (version is None)


def record(name, version):
    return {f"{name}-{version}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"}


def environment_with(folder, files):
    for name, text in {"mmseg/__init__.py": "", "cv2/__init__.py": "", **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return Environment(sys.executable, "", [str(folder)])


TWO_RECORDS = {**record("opencv_python", "4.7.0.72"), **record("opencv_python_headless", "4.14.0.94")}


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({**TWO_RECORDS, "cv2/version.py": 'opencv_version = "4.14.0.94"\n'}, "4.14.0"),
        (record("opencv_contrib_python", "4.7.0"), "4.7.0"),
        (TWO_RECORDS, None),
    ],
)
def test_the_version_of_opencv(tmp_path, files, version):
    assert environment_with(tmp_path, files).opencv_version == version


def test_a_fork_that_takes_its_version_from_the_metadata(tmp_path):
    lookup = "from importlib.metadata import version\n\n__version__ = version('onedl-mmsegmentation')\n"
    files = {
        "mmseg/version.py": lookup,
        **record("onedl_mmsegmentation", "1.4.2"),
        **record("mmsegmentation", "0.30.0"),
    }
    assert environment_with(tmp_path, files).version("mmseg") == "1.4.2"


def test_an_image_that_cfglint_cannot_read_is_listed_as_skipped(check):
    report = check(CASCADE, {IMAGE: b"v/1\x01 an OpenEXR file"})
    assert [gap.what for gap in report.skipped if gap.kind == "partial"] == [
        "the contents of 1 image of train_dataloader.dataset"
    ]
