"""Reads one Pascal VOC XML file, field by field as ElementTree users do."""

from __future__ import annotations

import re
from typing import Callable, Iterator, List, Optional, Tuple
from xml.etree import ElementTree
from xml.parsers import expat

from ...system.optional import kernel
from ..limits import XML_BYTES, XML_DEPTH, Unreadable, megabytes
from ..scanning import Failure, File, FileResult

CORNERS = ("xmin", "ymin", "xmax", "ymax")
LARGEST_NUMBER = 2**31 - 1
UTF8_DECLARATION = re.compile(rb"""\A<\?xml version=(["'])1\.0\1( encoding=\1(utf|UTF)-8\1)? ?\?>""")


class _BadField(Exception):
    pass


class XmlFields(FileResult):
    """
    Attributes:
        names: each object's class.
        numbers: five for each object: its corners, and whether it is difficult.
        size: the image's width and height; 0 where they can't be read.
        faults: each a defect's kind, the index of its object if it has one, and what is there in words.
    """

    names: List[str]
    numbers: List[int]
    size: Tuple[int, int]
    folder: Optional[str]
    faults: List[Tuple[str, Optional[int], str]]


def read_xml(file: File) -> XmlFields | Failure:
    try:
        content = file.read(XML_BYTES)
        if plain := _by_kernel(content):
            return plain
        if b"<!ENTITY" in content or b"\0" in content or content.count(b"<") > XML_DEPTH:
            _check_limits(content)
        root = ElementTree.fromstring(content)
        fields = _fields(root)
        # Each object that was found accounts for two tags. Searching the bytes is quicker than walking the tree.
        object_tags = content.count(b"bject") + content.count(b"BJECT")
        if not fields.names or object_tags > 2 * len(fields.names):
            fields.faults += [("xml-hidden", None, words) for words in _hidden_objects(root)]
        return fields
    except OSError as error:
        return Failure.of(error)
    except ElementTree.ParseError as error:
        return Failure("unreadable", _why_invalid(content, error), line=error.position[0])
    except (ValueError, LookupError) as error:
        return Failure("unreadable", str(error), line=getattr(error, "line", None))


def _by_kernel(content: bytes) -> XmlFields | None:
    """None unless the file is plain UTF-8, and has no fault."""
    if kernel is None:
        return None
    try:
        fields = kernel.read_voc(UTF8_DECLARATION.sub(b"", content, count=1).decode())
    except UnicodeDecodeError:
        return None
    return XmlFields(fields[0], fields[1], fields[2], fields[3], faults=[]) if fields else None


def _why_invalid(content: bytes, error: ElementTree.ParseError) -> str:
    if not content.strip():
        return "it is empty"
    try:
        content.decode()
    except UnicodeDecodeError:
        return f"invalid XML: {error}; it is not saved as UTF-8, and must then declare its encoding"
    return f"invalid XML: {error}"


def _check_limits(content: bytes) -> None:
    """Refuse deep nesting, and entities that could expand past the limit on a file's size, before any is expanded."""
    parser, depth, references = expat.ParserCreate(), 0, content.count(b"&")

    def step(by: int) -> None:
        nonlocal depth
        depth += by
        if depth > XML_DEPTH:
            reason = f"its XML is nested deeper than the limit of {XML_DEPTH:,} levels"
            raise Unreadable(reason, parser.CurrentLineNumber)

    def declare(name: str, is_parameter: bool, value: str | None, *rest: object) -> None:
        if value and ("&" in value or len(value) * references > XML_BYTES):
            reason = f"its XML entity {name!r} refers to another, or could expand past {megabytes(XML_BYTES)}"
            raise Unreadable(reason, parser.CurrentLineNumber)

    parser.StartElementHandler = lambda name, attributes: step(1)
    parser.EndElementHandler = lambda name: step(-1)
    parser.EntityDeclHandler = declare
    try:
        parser.Parse(content, True)
    except expat.ExpatError:
        return  # ElementTree stops at the same place, and says why.


def _fields(root: ElementTree.Element) -> XmlFields:
    names, numbers = [], []
    faults: list[tuple[str, int | None, str]] = []
    for place, element in enumerate(root.findall("object")):
        name = element.findtext("name")
        names.append(name or "")
        if name is None:
            faults.append(("xml-name", place, "no <name>"))
        try:
            numbers += _object(element)
        except _BadField as fault:
            numbers += [0] * 5
            faults.append(("xml-object", place, str(fault)))
    size, sides = root.find("size"), (0, 0)
    try:
        if size is None:
            faults.append(("no-size", None, "no <size>"))
        else:
            sides = _whole(size, "width", int), _whole(size, "height", int)
    except _BadField as fault:
        faults.append(("xml-size", None, str(fault)))
    return XmlFields(names, numbers, sides, root.findtext("folder"), faults)


def _hidden_objects(root: ElementTree.Element) -> Iterator[str]:
    """What keeps `findall("object")` from each object that it doesn't find."""
    for parent in root.iter():
        for element in parent:
            namespace, _, tag = element.tag.lstrip("{").rpartition("}")
            if tag.lower() != "object" or not len(element):
                continue
            if namespace:
                yield f'an <object> in the namespace xmlns="{namespace}"'
            elif tag != "object":
                yield f"<{tag}> for <object>"
            elif parent is not root:
                yield f"an <object> inside <{parent.tag}>"


def _object(element: ElementTree.Element) -> list[int]:
    box = element.find("bndbox")
    if box is None:
        raise _BadField("no <bndbox>")
    corners = [_whole(box, corner, float) for corner in CORNERS]
    corners.append(0 if element.findtext("difficult") in (None, "0") else _whole(element, "difficult", int))
    return corners


def _whole(parent: ElementTree.Element, tag: str, convert: Callable[[str], float]) -> int:
    text = parent.findtext(tag)
    if text is None:
        raise _BadField(f"no <{tag}>")
    try:
        number = int(convert(text))
    except (ValueError, OverflowError):
        wanted = "whole number" if convert is int else "number"
        raise _BadField(f"<{tag}>{text.strip()[:30]}</{tag}>, which is no {wanted}") from None
    return number if -LARGEST_NUMBER < number < LARGEST_NUMBER else LARGEST_NUMBER
