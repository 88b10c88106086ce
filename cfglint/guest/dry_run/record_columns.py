"""Gathers a dataset's records into columns, and notes those that the framework's loaders couldn't use."""

from __future__ import annotations

import base64
import reprlib
from array import array
from typing import TYPE_CHECKING, Any, Callable, Mapping

import numpy as np

from ..record_messages import Flaw, RecordTable
from .datasets import Record

if TYPE_CHECKING:
    from ..record_messages import FlawKind

EXAMPLES_KEPT = 3
INSTANCE_KEYS = ("bbox", "bbox_label", "ignore_flag")
MASK_KEYS = ("seg_map_path", "reduce_zero_label", "seg_fields")
# How many numbers make an upright box, a rotated one and a quadrilateral.
BOX_WIDTHS = (4, 5, 8)


class Unusable(Exception):
    """What a record has that a loader can't use, in words that follow "has"."""

    def __init__(self, kind: FlawKind, what: str) -> None:
        super().__init__(what)
        self.kind = kind


class Columns:
    """The fields are those of `RecordTable`, but for `first_without_file`: a sample that names a missing file."""

    def __init__(self, task: str, uses_mmengine: bool) -> None:
        adders: Mapping[str, Callable[[Mapping[str, Any]], None]] = {
            "detection": self._add_instances if uses_mmengine else self._add_arrays,
            "segmentation": self._add_mask_settings,
            "classification": self._add_class_numbers if uses_mmengine else self._add_class_vector,
            "other": lambda fields: None,
        }
        self._add_annotations = adders[task]
        self._uses_mmengine = uses_mmengine
        self.images: list[str] = []
        self.masks: list[str] = []
        self.sizes, self.score_width, self.is_labelled = array("i"), array("i"), array("b")
        self.sample, self.label, self.is_ignored, self.boxes = array("i"), array("q"), array("b"), array("f")
        self.flaws: dict[FlawKind, tuple[list[int], list[str]]] = {}
        self.has_more_images = False
        self.first_without_file: int | None = None
        self.doubt: str | None = None
        self._mask_settings: tuple[Any, bool] | None = None

    def add(self, record: Record) -> None:
        self._add_sample(record)
        try:
            self._add_annotations(record.fields)
        except Unusable as flaw:
            self._add_flaw(flaw.kind, str(flaw))

    def add_unreadable(self, record: Record, error: Exception) -> None:
        """`record` is as much of it as could be read."""
        self._add_sample(record)
        self._add_flaw("record-raises", f"a record that raises {type(error).__name__}: {str(error)[:100]}")

    def table(self) -> RecordTable:
        label_map, reduces_zero = self._mask_settings or (None, False)
        has_upright_boxes = len(self.boxes) == 4 * len(self.label)
        return RecordTable(
            images="\0".join(self.images),
            masks="\0".join(self.masks) if any(self.masks) else None,
            sizes=_text(self.sizes),
            is_labelled=_text(self.is_labelled),
            score_width=_text(self.score_width),
            sample=_text(self.sample),
            label=_text(self.label),
            is_ignored=_text(self.is_ignored),
            boxes=_text(self.boxes) if has_upright_boxes else None,
            flaws=[Flaw(kind, samples, examples) for kind, (samples, examples) in self.flaws.items()],
            label_map=[(int(old), int(new)) for old, new in (label_map or {}).items()],
            reduces_zero=reduces_zero,
            has_more_images=self.has_more_images,
            doubt=self.doubt,
        )

    def _add_sample(self, record: Record) -> None:
        self.images.append(record.image or "")
        self.masks.append(record.mask or "")
        self.sizes.extend(record.size)
        self.is_labelled.append(False)
        self.score_width.append(0)
        self.has_more_images |= bool(record.other_images)

    def _add_flaw(self, kind: FlawKind, what: str) -> None:
        samples, examples = self.flaws.setdefault(kind, ([], []))
        sample = len(self.images) - 1
        samples.append(sample)
        if len(examples) < EXAMPLES_KEPT:
            examples.append(f"{self.images[sample] or f'sample {sample}'} has {what}")

    def _add_row(self, label: int, is_ignored: bool = False) -> None:
        self.sample.append(len(self.images) - 1)
        self.label.append(label)
        self.is_ignored.append(is_ignored)

    def _add_instances(self, fields: Mapping[str, Any]) -> None:
        if "instances" not in fields:
            return
        if "text" in fields:
            self.doubt = "its labels may stand for the phrases of each record's text"
        instances = fields["instances"]
        if not isinstance(instances, (list, tuple)):
            raise Unusable("record-boxes", f"{_shown(instances)} as its 'instances', and no list")
        self.is_labelled[-1] = True
        for instance in instances:
            _require(instance, INSTANCE_KEYS, "an instance with ")
            box, label = _box(instance["bbox"]), _whole_number(instance["bbox_label"], "bbox_label")
            self._add_row(label, bool(instance["ignore_flag"]))
            self.boxes.extend(box)

    def _add_arrays(self, fields: Mapping[str, Any]) -> None:
        _require(fields, ("bboxes", "labels"), "annotations with ")
        self.is_labelled[-1] = True
        boxes, labels = _numbers(fields["bboxes"]), _numbers(fields["labels"])
        if boxes is None:
            raise Unusable("record-boxes", f"'bboxes' of {_shown(fields['bboxes'])}, which is no array of numbers")
        if boxes.ndim != 2 or boxes.shape[1] not in BOX_WIDTHS:
            rows = "N" if boxes.size else "0"
            raise Unusable("record-boxes", f"'bboxes' of shape {boxes.shape}, and not ({rows}, 4)")
        if labels is None:
            raise Unusable("record-labels", f"'labels' of {_shown(fields['labels'])}, which are no class numbers")
        if labels.shape != (len(boxes),):
            raise Unusable("record-labels", f"'labels' of shape {labels.shape} for 'bboxes' of shape {boxes.shape}")
        for label in [_whole_number(label, "labels") for label in labels.tolist()]:
            self._add_row(label)
        self.boxes.frombytes(boxes.astype(np.float32).tobytes())
        if len(labels) and labels.dtype != np.int64:
            raise Unusable("record-labels", f"'labels' of {labels.dtype}, and not of int64")

    def _add_mask_settings(self, fields: Mapping[str, Any]) -> None:
        self.is_labelled[-1] = bool(self.masks[-1])
        settings = (fields.get("label_map"), bool(fields.get("reduce_zero_label")))
        self._mask_settings = self._mask_settings or settings
        if settings != self._mask_settings:
            self.doubt = "its records differ in their label_map or reduce_zero_label"
        if self._uses_mmengine:
            _require(fields, MASK_KEYS)

    def _add_class_numbers(self, fields: Mapping[str, Any]) -> None:
        scores = _numbers(fields.get("gt_score"))
        self.score_width[-1] = 0 if scores is None else scores.size
        if "gt_label" in fields:
            self._add_classes(fields["gt_label"])
        elif scores is not None:
            for label in np.flatnonzero(scores > 0).tolist():
                self._add_row(label)

    def _add_class_vector(self, fields: Mapping[str, Any]) -> None:
        """mmcls gives several labels as a vector with a 1 for each."""
        if "gt_label" not in fields:
            return
        vector = _numbers(fields["gt_label"])
        is_vector = vector is not None and vector.size > 1
        self._add_classes(np.flatnonzero(vector == 1) if is_vector else fields["gt_label"])

    def _add_classes(self, given: object) -> None:
        """A dict has the labels of several tasks, and a fraction is a target of regression. Neither names a class."""
        if isinstance(given, dict):
            return
        labels = _numbers(given)
        if labels is None:
            self.is_labelled[-1] = True
            raise Unusable("record-labels", f"a 'gt_label' of {_shown(given)}, which is no class number")
        if labels.size and labels.dtype.kind == "f":
            self.doubt = "some of its labels are floats, which may stand for no class"
            return
        self.is_labelled[-1] = True
        for label in labels.ravel().tolist():
            self._add_row(_whole_number(label, "gt_label"))


def _text(column: array[Any]) -> str:
    return base64.b64encode(column).decode()


def _shown(value: object) -> str:
    return " ".join(reprlib.repr(value).split())


def _require(fields: object, keys: tuple[str, ...], holder: str = "") -> None:
    for key in keys:
        if not isinstance(fields, dict) or key not in fields:
            raise Unusable("record-key", f"{holder}no {key!r}")


def _numbers(value: object) -> Any:
    """The value as an array, or None if it doesn't hold only numbers."""
    try:
        numbers = np.asarray(value)
    except (TypeError, ValueError):
        return None
    return numbers if numbers.dtype.kind in "biuf" else None


def _box(value: Any) -> array[float]:
    try:
        box = array("f", value)
    except (TypeError, ValueError, OverflowError):
        box = array("f")
    if len(box) not in BOX_WIDTHS:
        raise Unusable("record-boxes", f"a 'bbox' of {_shown(value)}, which is not four numbers")
    return box


def _whole_number(value: Any, key: str) -> int:
    """As NumPy converts it, which takes "3" too."""
    try:
        number = int(value)
    except (TypeError, ValueError, OverflowError):
        number = None
    if number is None or abs(number) >= 2**62:
        raise Unusable("record-labels", f"{_shown(value)} under {key!r}, which is no class number")
    return number
