"""Reads Pascal VOC data: a split file of ids, or a folder, and an XML file for each id. Boxes are as written.

A sample whose XML can't be read is left out. One without a <size> is in the defect "no-size".

Options:
    folder: that of the XML files, for a split file.
    by_folder: an image is in the folder that its XML names, as in WIDER FACE.
"""

from __future__ import annotations

import os
import re
from typing import Any

import numpy as np

from ...model.facts import Facts, Flag, Source
from ..columns import Keys
from ..limits import Unreadable
from ..lines import read_lines
from ..scanning import Scanning
from .xml_file import read_xml

# What people leave in a split file's line, and the pattern that removes it.
SLIPS = {
    "white space around the id": r"^\s+|\s+$",
    "a second column": r"\s+-?[01]$",
    "a file extension": r"(?i)\.(jpe?g|png|bmp|xml)$",
    "a folder": r"^.*[/\\]",
}


def read(source: Source, scanner: Scanning) -> Facts:
    is_split_file = "folder" in source.options
    folder = source.options["folder"] if is_split_file else source.path
    images: list[str] = []
    facts, parsed = Facts(images=images, files=[]), []
    try:
        ids = _ids(source.path, facts) if is_split_file else _stems(folder)
    except (OSError, ValueError) as error:
        return Facts.unreadable(source.path, error, getattr(error, "line", None))
    assert facts.files is not None
    prefix = os.path.join(folder, "")
    files = [f"{name}.xml" if name.startswith("/") else f"{prefix}{name}.xml" for name in ids]
    for line, (name, file, fields) in enumerate(zip(ids, files, scanner.map_files(read_xml, files)), 1):
        if "defect" not in fields:
            subfolder = (fields["folder"] or "") if source.options.get("by_folder") else ""
            images.append(f"{subfolder}/{name}.jpg" if subfolder else f"{name}.jpg")
            facts.files.append(file)
            parsed.append(fields)
            continue
        facts.complete = False
        slip = _slip(name, folder) if fields["defect"] == "missing" else None
        if slip:
            facts.add_defect("split-line", source.path, f"line {line:,} {slip}", line)
        else:
            facts.add_defect(fields["defect"], file, f"{file}: {fields['reason']}", fields.get("line"))
    _add_objects(facts, facts.files, parsed)
    return facts


def _ids(split_file: str, facts: Facts) -> list[str]:
    lines = read_lines(split_file, facts)
    if lines and lines[0].lstrip().startswith(("{", "<")):
        raise Unreadable("it holds JSON or XML, where a split file has one image id on each line", 1)
    return lines


def _stems(folder: str) -> list[str]:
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


def _add_objects(facts: Facts, files: list[str], parsed: list[dict[str, Any]]) -> None:
    names = Keys()
    facts.value = names.of([name for fields in parsed for name in fields["names"]])
    facts.values = list(names.index)
    counts = [len(fields["names"]) for fields in parsed]
    facts.sample = np.repeat(np.arange(len(parsed), dtype=np.int32), counts)
    facts.sizes = np.array([fields["size"] for fields in parsed], np.int32).reshape(-1, 2)
    numbers = np.array([number for fields in parsed for number in fields["numbers"]], np.int64).reshape(-1, 5)
    facts.boxes = numbers[:, :4].astype(np.float32)
    first_row = 0
    for sample, fields in enumerate(parsed):
        for kind, place, words in fields["faults"]:
            if place is None:
                facts.add_defect(kind, files[sample], f"{files[sample]} has {words}", sample=sample)
            else:
                facts.add_defect(kind, files[sample], words, sample=sample, row=first_row + place)
        first_row += counts[sample]
    starts, ends, sizes = numbers[:, :2], numbers[:, 2:4], facts.sizes[facts.sample]
    is_tiny = (ends - starts < 1).any(axis=1)
    is_outside = ((ends <= 0) | ((starts > sizes) & (sizes > 0))).any(axis=1)
    flags = (numbers[:, 4] != 0) * Flag.DIFFICULT.value + is_tiny * Flag.TINY.value + is_outside * Flag.OUTSIDE.value
    facts.flags = flags.astype(np.uint16)
    if "xml-object" in facts.defects:
        facts.flags[facts.defects["xml-object"].rows] = 0
