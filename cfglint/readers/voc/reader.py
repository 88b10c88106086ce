"""Reads Pascal VOC data: a split file of ids, or a folder, and an XML file for each id. Boxes are as written.

A sample whose XML can't be read is left out. One without a <size> is in the defect "no-size".
"""

from __future__ import annotations

import os
import re
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...model.facts import Facts, Flag
from ...model.sources import VocSource
from ...system import in_flight
from ..columns import Keys
from ..defects import Defects
from ..folders import visible_files
from ..formats import VOC, told_apart
from ..limits import Unreadable
from ..lines import read_lines
from ..scanning import Failure, Scanning
from .xml_file import XmlFields, read_xml

# What people leave in a split file's line, and the pattern that removes it.
SLIPS = {
    "white space around the id": r"^\s+|\s+$",
    "a second column": r"\s+-?[01]$",
    "a file extension": r"(?i)\.(jpe?g|png|bmp|xml)$",
    "a folder": r"^.*[/\\]",
}


def read(source: VocSource, scanner: Scanning) -> Facts:
    folder = source.path if source.xml_folder is None else source.xml_folder
    facts = _read(source, folder, scanner)
    return facts if facts.images else told_apart(facts, VOC, source.path, folder)


def _read(source: VocSource, folder: str, scanner: Scanning) -> Facts:
    defects = Defects()
    try:
        ids = _stems(folder) if source.xml_folder is None else _ids(source.path, defects)
    except (OSError, ValueError) as error:
        return Facts.unreadable(source.path, error, getattr(error, "line", None))
    prefix = os.path.join(folder, "")
    named = [f"{name}.xml" if name.startswith("/") else f"{prefix}{name}.xml" for name in ids]
    results = scanner.map_files(read_xml, named, XmlFields)
    missing = [name for name, fields in zip(ids, results) if isinstance(fields, Failure) and fields.defect == "missing"]
    slips = dict(zip(missing, in_flight.each(partial(_slip, folder=folder), missing)))
    images, files, parsed = [], [], []
    for line, (name, file, fields) in enumerate(zip(ids, named, results), 1):
        if not isinstance(fields, Failure):
            images.append(f"{fields.folder}/{name}.jpg" if source.images_by_folder and fields.folder else f"{name}.jpg")
            files.append(file)
            parsed.append(fields)
        elif slip := slips.get(name):
            defects.add("split-line", source.path, f"line {line:,} {slip}", line)
        else:
            defects.add(fields.defect, file, f"{file}: {fields.reason}", fields.line)
    _note_faults(files, parsed, defects)
    names = Keys()
    value = names.of([name for fields in parsed for name in fields.names])
    sample = np.repeat(np.arange(len(parsed), dtype=np.int32), [len(fields.names) for fields in parsed])
    sizes = np.array([fields.size for fields in parsed], np.int32).reshape(-1, 2)
    numbers = np.array([number for fields in parsed for number in fields.numbers], np.int64).reshape(-1, 5)
    flags = _flags(numbers, sizes[sample])
    flags[defects.rows("xml-object")] = 0
    return Facts(
        images=images,
        files=files,
        sizes=sizes,
        values=list(names.index),
        sample=sample,
        value=value,
        flags=flags,
        boxes=numbers[:, :4].astype(np.float32),
        defects=defects.found(),
        complete=len(parsed) == len(ids),
    )


def _ids(split_file: str, defects: Defects) -> list[str]:
    lines = read_lines(split_file, defects)
    if lines and lines[0].lstrip().startswith(("{", "<")):
        raise Unreadable("it holds JSON or XML, where a split file has one image id on each line", 1)
    return lines


def may_nest(folder: str) -> bool:
    """CVAT keeps an image's own folders under `Annotations`. Any other folder's subfolders may hold anything."""
    return os.path.basename(os.path.abspath(folder)).lower() == "annotations"


def _stems(folder: str) -> list[str]:
    if may_nest(folder):
        start = len(os.path.join(folder, ""))
        return [file[start : -len(".xml")] for file in visible_files(folder, (".xml",)) if file.endswith(".xml")]
    return sorted(name[: -len(".xml")] for name in os.listdir(folder) if name.endswith(".xml"))


def _slip(line: str, folder: str) -> str | None:
    """Why a line names no XML file, if the fault is the line's."""
    if not line.strip():
        return "is blank"
    name, slips = line, []
    for slip, pattern in SLIPS.items():
        name, found = re.subn(pattern, "", name)
        if found:
            slips.append(slip)
            if os.path.isfile(os.path.join(folder, f"{name}.xml")):
                return f"is {line!r}, with {' and '.join(slips)}"
    return None


def _note_faults(files: list[str], parsed: list[XmlFields], defects: Defects) -> None:
    first_row = 0
    for sample, (file, fields) in enumerate(zip(files, parsed)):
        for kind, place, words in fields.faults:
            if place is None:
                defects.add(kind, file, f"{file} has {words}", sample=sample)
            else:
                defects.add(kind, file, words, sample=sample, row=first_row + place)
        first_row += len(fields.names)


def _flags(numbers: NDArray[np.int64], sizes: NDArray[np.int32]) -> NDArray[np.uint16]:
    """Each row's `Flag` bits, from its five numbers and the size of its image."""
    starts, ends = numbers[:, :2], numbers[:, 2:4]
    flags = np.zeros(len(numbers), np.uint16)
    flags[numbers[:, 4] != 0] |= Flag.DIFFICULT.value
    flags[(ends - starts < 1).any(axis=1)] |= Flag.TINY.value
    flags[((ends <= 0) | ((starts > sizes) & (sizes > 0))).any(axis=1)] |= Flag.OUTSIDE.value
    return flags
