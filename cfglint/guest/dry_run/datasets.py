"""Looks into real dataset objects of either generation: their wrappers, their records and what they yield."""

from __future__ import annotations

import os
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np

LABEL_KEYS = ("gt_labels", "gt_label", "gt_semantic_seg", "labels", "label", "target", "bbox_label")
HOLDER_KEYS = ("data_samples", "gt_instances", "gt_sem_seg", "instances")


class Record(NamedTuple):
    """What a dataset knows of a sample before it loads it. `fields` are those that its loader of annotations reads."""

    image: str | None = None
    mask: str | None = None
    size: tuple[int, int] = (0, 0)
    fields: Mapping[str, Any] = {}
    other_images: Sequence[str] = ()


class Part(NamedTuple):
    """A dataset that reads files, and how its index becomes that of the outermost wrapper, if it is used at all."""

    dataset: Any
    outer_index: Callable[[int], int | None]


def parts_of(dataset: Any) -> list[Part]:
    children = getattr(dataset, "datasets", None)
    if isinstance(children, (list, tuple)):
        starts = np.cumsum([0, *map(len, children)]).tolist()
        return [_inside(part, start.__add__) for start, child in zip(starts, children) for part in parts_of(child)]
    child: Any = getattr(dataset, "dataset", None)
    if not (hasattr(child, "__getitem__") and hasattr(child, "__len__")) or isinstance(child, (dict, list, str)):
        return [Part(dataset, lambda index: index)]
    order = getattr(dataset, "repeat_indices", getattr(dataset, "indices", None))
    if order is None and len(dataset) < len(child):
        return [Part(dataset, lambda index: index)]
    if order is None:
        return parts_of(child)
    positions = {int(inner): outer for outer, inner in enumerate(order)}
    return [_inside(part, positions.get) for part in parts_of(child)]


def _inside(part: Part, outward: Callable[[int], int | None]) -> Part:
    def outer_index(index: int) -> int | None:
        inner = part.outer_index(index)
        return None if inner is None else outward(inner)

    return Part(part.dataset, outer_index)


def record_at(dataset: Any, index: int, with_annotations: bool = False) -> Record:
    """The record behind an index of any wrapper."""
    children = getattr(dataset, "datasets", None)
    if isinstance(children, (list, tuple)):
        for child in children:
            if index < len(child):
                return record_at(child, index, with_annotations)
            index -= len(child)
    if parts_of(dataset)[0].dataset is dataset:
        return record_of(dataset, index, with_annotations)
    order = getattr(dataset, "repeat_indices", getattr(dataset, "indices", None))
    inner = index % len(dataset.dataset) if order is None else int(order[index])
    return record_at(dataset.dataset, inner, with_annotations)


def record_of(dataset: Any, index: int, with_annotations: bool = False) -> Record:
    """Whatever a project's own class does differently costs only the record, and is no fault of the job."""
    try:
        return read_record(dataset, index, with_annotations)
    except Exception:
        return Record()


def read_record(dataset: Any, index: int, with_annotations: bool) -> Record:
    """Raises whatever the dataset does. Without `with_annotations`, a detector's of mmcv 1.x aren't parsed."""
    if hasattr(dataset, "get_data_info"):
        info = dataset.get_data_info(index)
        images = info.get("img_path")
        first, *others = images if isinstance(images, (list, tuple)) else [images]
        return Record(_path("", first), _path("", info.get("seg_map_path")), _size(info), info, others)
    has_masks = hasattr(dataset, "img_infos") and hasattr(dataset, "ann_dir")
    info = dataset.img_infos[index] if has_masks else dataset.data_infos[index]
    if "img_info" in info:
        return Record(_path(info["img_prefix"], info["img_info"]["filename"]), fields=info)
    is_parsed = "ann" in info if has_masks else with_annotations
    annotations = dataset.get_ann_info(index) if is_parsed else {}
    results = {"img_info": info, "ann_info": annotations}
    dataset.pre_pipeline(results)
    image = _path(results.get("img_prefix"), info["filename"])
    if has_masks:
        return Record(image, _path(results.get("seg_prefix"), annotations.get("seg_map")), fields=results)
    return Record(image, None, _size(info), annotations)


def _path(folder: Any, name: Any) -> str | None:
    return os.path.join(folder or "", name) if isinstance(name, (str, os.PathLike)) else None


def _size(info: dict[str, Any]) -> tuple[int, int]:
    """The stated width and height, or zeros."""
    try:
        width, height = int(info["width"]), int(info["height"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return 0, 0
    return (width, height) if 0 < width < 2**31 and 0 < height < 2**31 else (0, 0)


def labels_in(item: Any, is_label: bool = False) -> list[int]:
    """The labels in a record or a loaded sample: one for each instance, and a mask's distinct values."""
    if _is_tensor(item) or isinstance(item, (np.ndarray, int, np.integer)):
        values = item.detach().cpu().numpy() if is_label and _is_tensor(item) else item
        if not is_label or np.asarray(values).dtype.kind not in "iu":
            return []
        return list((np.unique(values) if np.ndim(values) > 1 else np.ravel(values)).tolist())
    if isinstance(item, (list, tuple)):
        is_pair = len(item) == 2 and _is_tensor(item[0]) and not is_label
        return labels_in(item[1], True) if is_pair else [label for one in item for label in labels_in(one, is_label)]
    if type(item).__name__ in ("DataContainer", "PixelData", "LabelData"):
        return labels_in(getattr(item, "data", None), True)
    if not isinstance(item, dict) and not hasattr(item, "metainfo"):
        return []
    return [label for key in (*LABEL_KEYS, *HOLDER_KEYS) for label in _labels_under(item, key)]


def _is_tensor(item: Any) -> bool:
    return any(kind.__name__ == "Tensor" for kind in type(item).__mro__)


def _labels_under(item: Any, key: str) -> list[int]:
    return labels_in(item.get(key), key in LABEL_KEYS) if key in item else []
