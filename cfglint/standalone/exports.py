"""Finds a labelling tool's export under a folder."""

from __future__ import annotations

import os
from typing import Sequence

from ..errors import CfglintError
from ..readers.formats import COCO, CVAT, LABELME, VOC, YOLO_LABELS, YOLO_YAML, Found
from ..wording import quoted

READ = "COCO JSON, VOC XML, YOLO, LabelMe JSON, CVAT XML, masks, class folders and lists"


def refusal(path: str, why: str) -> CfglintError:
    return CfglintError(f"can't tell the format of {path}: {why}")


def unread(path: str, what: str) -> CfglintError:
    return CfglintError(f"{path} holds {what}, which cfglint data doesn't read. It reads {READ}")


def export_in(folder: str, found: Sequence[Found]) -> tuple[str, str] | None:
    """The layout and the path of the export that the folder holds; None if it holds none. Raises if it has several."""
    files = {kind: [own.file for own in found if own.format == kind] for kind, _ in found}
    if YOLO_YAML in files:
        outermost = os.path.dirname(files[YOLO_YAML][0])
        return "yolo", only(folder, [file for file in files[YOLO_YAML] if os.path.dirname(file) == outermost])
    kind = next((kind for kind in files if kind in (COCO, CVAT, LABELME, VOC, YOLO_LABELS)), None)
    if kind is None or kind.layout is None:
        return None
    if kind == VOC:
        folders = dict.fromkeys(os.path.relpath(os.path.dirname(file), folder) for file in files[VOC])
        raise refusal(folder, f"it holds VOC data in {quoted(folders)}; name one such folder")
    return kind.layout, only(folder, files[kind]) if kind in (COCO, CVAT) else folder


def only(folder: str, files: Sequence[str]) -> str:
    if len(files) > 1:
        names = [os.path.relpath(file, folder) for file in files]
        raise refusal(folder, f"it holds {quoted(names)}; name the annotation file")
    return files[0]
