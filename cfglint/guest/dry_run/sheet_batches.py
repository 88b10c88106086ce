"""Takes a batch apart, in any of the forms in which the frameworks give one to a model."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

import numpy as np
import torch

from .apart import Unfinished
from .datasets import LABEL_KEYS

SWAPS_CHANNELS = ("_channel_conversion", "channel_conversion", "to_rgb")


@dataclass
class Truth:
    """A sample's labels as arrays. `labels` are those of its `boxes`, and `shares` those of the whole image."""

    boxes: Any = None
    labels: Any = ()
    masks: Any = None
    label_map: Any = None
    shares: Mapping[int, float] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return self.boxes is None and self.label_map is None and not self.shares


@dataclass
class Given:
    """One sample of a batch. `image` has its channels first, with the normalisation undone."""

    image: Any
    is_bgr: bool
    meta: Mapping[str, Any]
    truth: Truth


def inputs_in(batch: Any, preprocessor: Any) -> list[Given]:
    """`batch` has been through the `preprocessor`, if there is one."""
    fields = _unwrapped(batch if isinstance(batch, Mapping) else dict(zip(("inputs", "labels"), batch)))
    images, samples = _images_in(fields), fields.get("data_samples")
    given = []
    for at, image in enumerate(images):
        if isinstance(samples, Mapping):
            meta, truth = {}, _of_yolo_batch(samples, at, len(images))
        elif samples is not None:
            meta, truth = samples[at].metainfo, _of_data_sample(samples[at])
        else:
            meta, truth = _meta_in(fields, at), _of_fields(fields, at)
        normalising = meta.get("img_norm_cfg") or {}
        is_swapped = normalising.get("to_rgb") or any(getattr(preprocessor, name, False) for name in SWAPS_CHANNELS)
        image = _restored(image.float(), getattr(preprocessor, "mean", None), getattr(preprocessor, "std", None))
        image = _restored(image, normalising.get("mean"), normalising.get("std"))
        is_from_opencv = samples is not None or bool(meta)
        given.append(Given(image, is_from_opencv and not is_swapped, meta, truth))
    return given


def _unwrapped(value: Any) -> Any:
    """What mmcv 1.x's wrapper of the model hands to it, on one device."""
    if type(value).__name__ == "DataContainer":
        return value.data[0]
    if isinstance(value, Mapping):
        return {key: _unwrapped(item) for key, item in value.items()}
    return list(map(_unwrapped, value)) if isinstance(value, (list, tuple)) else value


def _images_in(fields: Mapping[str, Any]) -> Sequence[Any]:
    """Where there is a list of batches, each is another view of the same images."""
    named = [fields[key] for key in ("inputs", "img") if key in fields]
    for value in named or fields.values():
        first = value[0] if isinstance(value, list) and value else value
        if torch.is_tensor(first) and first.dim() == 4:
            return list(first)
        if torch.is_tensor(first) and first.dim() == 3 and isinstance(value, list):
            return list(value)
    raise Unfinished("the model's input is not a batch of images")


def _meta_in(fields: Mapping[str, Any], at: int) -> Any:
    metas = fields.get("img_metas")
    if not metas:
        return {}
    return metas[0][at] if isinstance(metas[0], list) else metas[at]


def _restored(image: Any, mean: Any, std: Any) -> Any:
    if mean is None or std is None:
        return image
    return image * torch.as_tensor(std).float().reshape(-1, 1, 1) + torch.as_tensor(mean).float().reshape(-1, 1, 1)


def _array(value: Any) -> Any:
    """Of a tensor, or of one of the frameworks' holders of boxes and masks."""
    if value is None:
        return None
    if hasattr(value, "to_ndarray"):
        return value.to_ndarray()
    return np.asarray(getattr(value, "tensor", value))


def _of_data_sample(sample: Any) -> Truth:
    truth, instances = Truth(), sample.get("gt_instances", {})
    if "bboxes" in instances and "labels" in instances:
        truth = Truth(_array(instances.bboxes), _array(instances.labels), _array(instances.get("masks")))
    if "gt_sem_seg" in sample:
        truth.label_map = _array(sample.gt_sem_seg.values()[0])
    label, score = sample.get("gt_label"), sample.get("gt_score")
    if hasattr(label, "metainfo"):  # mmcls 1 keeps both in one holder.
        label, score = label.get("label"), label.get("score")
    if score is not None:
        truth.shares = _shares(_array(score))
    elif label is not None:
        truth.shares = dict.fromkeys(_array(label).ravel().tolist(), 1.0)
    return truth


def _shares(scores: Any) -> dict[int, float]:
    return {label: score for label, score in enumerate(scores.ravel().tolist()) if score > 0}


def _of_yolo_batch(samples: Mapping[str, Any], at: int, total: int) -> Truth:
    """mmyolo has a row for each box of the batch. Its masks are one for each box, or a map of them for each image."""
    rows, masks = _array(samples["bboxes_labels"]), _array(samples.get("masks"))
    is_own = rows[:, 0] == at
    if masks is not None and len(masks) == len(rows) and masks.max(initial=0) <= 1:
        masks = masks[is_own]
    elif masks is not None:
        masks = masks[at] == np.arange(1, is_own.sum() + 1)[:, None, None] if len(masks) == total else None
    return Truth(rows[is_own, 2:], rows[is_own, 1], masks)


def _of_fields(fields: Mapping[str, Any], at: int) -> Truth:
    """The batch has a key for each kind of label, as in mmcv 1.x and most plain datasets."""

    def own(key: str) -> Any:
        return _array(fields[key][at]) if key in fields else None

    if isinstance(fields.get("img"), list):  # A test pipeline's views, whose labels no model reads.
        return Truth()
    if "gt_bboxes" in fields and "gt_labels" in fields:
        return Truth(own("gt_bboxes"), own("gt_labels"), own("gt_masks"), own("gt_semantic_seg"))
    return truth_of_label(next((own(key) for key in LABEL_KEYS if key in fields), None))


def truth_of_label(label: Any) -> Truth:
    """Of one class, a score for each class, or a map."""
    if label is None:
        return Truth()
    label = np.asarray(label)
    if label.ndim == 1 and label.size > 1:
        return Truth(shares=_shares(label)) if label.max() <= 1 else Truth()
    if label.dtype.kind not in "iub":
        return Truth()
    return Truth(shares={int(label.item()): 1.0}) if label.size == 1 else Truth(label_map=label)
