"""The kernel reads a VOC file as ElementTree does, or leaves it to that."""

import random
import re
from unittest.mock import patch

import pytest

from cfglint.readers.scanning import File
from cfglint.readers.voc import xml_file

OBJECT = """
  <object><name>{}</name><pose/><difficult>{}</difficult>
    <part><name>hand</name><bndbox><xmin>9</xmin></bndbox></part>
    <bndbox><xmin>-1.5</xmin><ymin>2</ymin><xmax>30.75</xmax><ymax>040</ymax></bndbox>
  </object>"""
PLAIN = f"""<annotation verified="yes"><folder>照片</folder><size><width>64</width><height>48</height></size>
{OBJECT.format("café", 0)}{OBJECT.format("dog", 1)}</annotation>\r\n""".encode()
DECLARATIONS = [b"", b'<?xml version="1.0" ?>\n', b"<?xml version='1.0' encoding='utf-8'?>"]
PIECES = [
    *(b"", b" ", b"\r", b"\0", b"\x0b", b"<", b">", b"/", b"&", b"&amp;", b"]]>", b'"', b"=", b":", b"-", b".", b"e3"),
    *(b"9" * 9, b".99999999999999999", b"\xff", b"\xef\xbf\xbf", b"\xef\xbb\xbf", b"\xed\xa0\x80", b"<!-- a -->"),
    *(b' xmlns="a"', b' a="1"', b' a="1" a="2"', b"<a>", b"<a/>", b"<a>" * 20 + b"</a>" * 20, b"<a/>" * 3000),
    *(b"<object/>", b"<Object><a/></Object>", b"<name/>", b"<size/>", b"<folder/>", b"<difficult/>", b"<xmin>7</xmin>"),
    *(OBJECT.format("cat", 0).encode(), b'<?xml version="1.0" encoding="latin-1"?>', *DECLARATIONS),
]


def by_python(content):
    with patch.object(xml_file, "kernel", None):
        return xml_file.read_xml(File("a.xml", content))


@pytest.mark.parametrize("declaration", DECLARATIONS)
def test_the_kernel_reads_what_labelling_tools_write(declaration):
    numbers = [-1, 2, 30, 40, 0, -1, 2, 30, 40, 1]
    expected = xml_file.XmlFields(["café", "dog"], numbers, (64, 48), "照片", [])
    assert xml_file._by_kernel(declaration + PLAIN) == by_python(declaration + PLAIN) == expected


def fuzz(rounds):
    """Returns how many of the damaged files the kernel served."""
    rng, served = random.Random(0), 0
    for _ in range(rounds):
        content = rng.choice(DECLARATIONS) + PLAIN
        for _ in range(rng.choice([1, 1, 2])):
            edges = [match.start() + rng.randrange(2) for match in re.finditer(b"[<>]", content)]
            at = rng.choice([*edges, 0]) if rng.random() < 0.7 else rng.randrange(len(content) + 1)
            content = content[:at] + rng.choice(PIECES) + content[at + rng.choice([0, 0, 0, 1, 2, 9999]) :]
        if fields := xml_file._by_kernel(content):
            assert fields == by_python(content), content
            served += 1
    return served


def test_the_kernel_agrees_with_python_on_damaged_files():
    assert 100 < fuzz(3000) < 2000
