"""Which images have the same bytes, and how few are read whole to find that out."""

import os

import numpy as np
import pytest
from PIL import Image
from segmenters import encoded, write
from support import drawing

from cfglint.model.facts import Facts
from cfglint.scan import copies, scanner
from cfglint.system import stamps


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read_whole(monkeypatch):
    """The files that were hashed, in runs of one process."""
    files, digest_of, read_each = [], scanner.digest_of, scanner.read_each

    def recording(read_one, folder, names):
        files.extend(names if read_one is digest_of else ())
        return read_each(read_one, folder, names)

    monkeypatch.setattr(scanner, "read_each", recording)
    return files


def twins(run, *lists, by="content"):
    found, groups = run.compared_images([(Facts(images=list(names)), "") for names in lists]), {}
    for names, images in zip(lists, found):
        for name, number in zip(names, getattr(images, by).tolist()):
            groups.setdefault(number, []).append(name)
    groups.pop(-1, None)
    return sorted(groups.values())


def bitmap(row, value):
    """A black picture of 120 KB, but for one pixel."""
    pixels = np.zeros((200, 200, 3), np.uint8)
    pixels[row, 100, 0] = value
    return encoded(Image.fromarray(pixels), "BMP")


@pytest.mark.parametrize("kernel", [stamps.kernel, None], ids=["kernel", "python"])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "TIFF", "WEBP"])
def test_copies_and_links_are_told_apart(scan, read_whole, monkeypatch, kernel, kind):
    monkeypatch.setattr(stamps, "kernel", kernel)
    first, second, third = (encoded(drawing((40, 30)), kind) for _ in range(3))
    write({"a": first, "copy": first, "b": second, "c": third, "empty": b"", "empty too": b""})
    os.link("b", "hard")
    os.symlink("b", "soft")
    lists = ["a", "b", "c", "empty", "absent"], ["copy", "hard", "soft", "empty too", "absent"]
    assert twins(scan(), *lists) == [["a", "copy"], ["b", "hard", "soft"]]
    assert read_whole == ["a", "copy"]
    assert twins(scan(), *lists, by="file") == [["a"], ["b", "hard", "soft"], ["copy"]]


def test_files_of_one_size_are_read_once_at_most(scan, read_whole):
    differ_in_the_middle = {f"middle {value}": bitmap(100, value) for value in range(1, 30)}
    differ_elsewhere = {f"edge {value}": bitmap(20, value) for value in range(1, 30)}
    write({**differ_in_the_middle, **differ_elsewhere, "copy": bitmap(20, 7)})
    assert twins(scan(), [*differ_in_the_middle, *differ_elsewhere], ["copy"]) == [["edge 7", "copy"]]
    assert read_whole == [*differ_elsewhere, "copy"]


def test_a_cached_run_reads_nothing_and_sees_every_change(scan, settled, read_whole):
    write({"a": bitmap(20, 1), "b": bitmap(20, 1), "c": bitmap(20, 2)})
    assert twins(scan(), "ab", "c") == twins(scan(), "ab", "c") == [["a", "b"]]
    assert read_whole == ["a", "b", "c"]
    before = os.stat("b")
    while os.stat("b").st_ctime_ns == before.st_ctime_ns:
        write({"b": bitmap(20, 2)})
    os.utime("b", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert twins(scan(jobs=2), "ab", "c") == [["b", "c"]]
    os.unlink("c")
    os.symlink("a", "c")
    assert twins(scan(), "ab", "c") == [["a", "c"]]


def test_blank_images_among_those_that_are_decoded(scan, monkeypatch):
    black, dot = Image.new("RGB", (64, 48)), Image.new("L", (64, 48))
    dot.putpixel((5, 5), 1)
    files = {
        "black.png": encoded(black),
        "copy.png": encoded(black),
        "red.jpg": encoded(Image.new("RGB", (640, 480), "red"), "JPEG", subsampling=0),
        "deep.png": encoded(Image.fromarray(np.full((48, 64), 900, np.uint16))),
        "raw.bmp": encoded(black, "BMP"),
        "dot.png": encoded(dot),
        "photo.jpg": encoded(drawing((64, 48)), "JPEG"),
    }
    write(files)

    def blank(**options):
        (images,) = scan(**options).compared_images([(Facts(images=list(files)), "")])
        return [name for name, is_blank in zip(files, images.is_blank) if is_blank]

    assert blank(decode_images=True) == list(files)[:5]
    assert blank() == list(files)[:4]
    monkeypatch.setattr(copies, "MOST_DECODED", 0)
    assert blank() == []
