"""Makes an untrained model predict what a trained one may: some detections, and every label that its head can give."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import numpy as np
import torch

BOX = (1.0, 1.0, 9.0, 9.0)
SCORE = 0.9
EVERY_LABEL = 2**31


class Insertion:
    """Replaces one prediction by one that holds the head's first labels, up to `most` of them."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.is_made = False

    def into_sample(self, sample: Any, model: Any) -> None:
        """For a data sample of the mmengine generation."""
        if not self._most or self.is_made:
            return
        self.is_made = True
        if "pred_instances" in getattr(sample, "keys", list)():
            count = _instance_labels(model)
            if count > 1 or not len(sample.pred_instances):  # Otherwise it holds the only label already.
                _insert_instances(sample, min(self._most, count))
        elif hasattr(sample, "pred_sem_seg") and hasattr(sample, "seg_logits"):
            count = max(2, len(sample.seg_logits.data))
            sample.pred_sem_seg.data = _paint(sample.pred_sem_seg.data, min(self._most, count))
        elif isinstance(getattr(sample, "pred_label", None), torch.Tensor) and hasattr(sample, "pred_score"):
            sample.pred_label = torch.full_like(sample.pred_label[:1], min(self._most, len(sample.pred_score)) - 1)

    def into_result(self, result: Any, model: Any, shape: Any) -> Any:
        """Returns an image's result in the mmcv 1.x generation: a label map, or boxes, and maybe masks, by class."""
        if not self._most or self.is_made:
            return result
        self.is_made = True
        if hasattr(model, "decode_head") and isinstance(result, np.ndarray) and result.ndim == 2:
            return _paint(result, min(self._most, getattr(model, "num_classes", 0)))
        boxes, masks = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        if not isinstance(boxes, list) or not isinstance(masks, (list, type(None))):
            return result
        for label, found in enumerate(boxes[: self._most]):
            if isinstance(found, np.ndarray) and found.ndim == 2 and found.shape[1] >= 5 and not len(found):
                boxes[label] = np.array([[*_box(found.shape[1] - 1), SCORE]], np.float32)
                if masks is not None:
                    masks[label] = [np.broadcast_to(np.zeros(1, bool), shape[:2])]
        return result


def _box(width: int) -> list[float]:
    """As four corners if there are eight numbers. Otherwise any that follow the first four, as an angle, are 0."""
    left, top, right, bottom = BOX
    return [left, top, right, top, right, bottom, left, bottom] if width == 8 else [*BOX, *[0.0] * (width - 4)]


def _instance_labels(model: Any) -> int:
    """How many labels a detector gives; 0 where a prompt or a tracker decides."""
    if hasattr(model, "language_model"):
        return 0
    for head in (getattr(getattr(model, "roi_head", model), "bbox_head", None), getattr(model, "mask_head", None)):
        last: Any = head[-1] if isinstance(head, torch.nn.ModuleList) else head
        if isinstance(getattr(last, "num_classes", None), int):
            return int(last.num_classes)
    return int(getattr(getattr(model, "panoptic_head", None), "num_things_classes", 0))


def _paint(label_map: Any, count: int) -> Any:
    """A copy of a tensor or array whose first pixels count up from 0."""
    flat = label_map.reshape(-1).clone() if isinstance(label_map, torch.Tensor) else label_map.flatten()
    labels = np.arange(min(count, len(flat)))
    flat[: len(labels)] = torch.from_numpy(labels).to(flat) if isinstance(flat, torch.Tensor) else labels
    return flat.reshape(label_map.shape)


def _insert_instances(sample: Any, count: int) -> None:
    """Labels are integers and masks are booleans, whatever types the head gives to an empty result."""
    fields = dict(sample.pred_instances.items())
    if not count or "labels" not in fields or not all(type(value) is torch.Tensor for value in fields.values()):
        return
    made = {}
    for name, field in fields.items():
        value = torch.zeros(field.shape[1:], dtype=torch.bool if name == "masks" else field.dtype)
        if name == "bboxes":
            value[:] = torch.tensor(_box(len(value)))
        elif name == "masks":
            value[1:9, 1:9] = True
        elif name.endswith("scores"):
            value.fill_(SCORE)
        # Masks share their memory, and stay on the CPU: there may be thousands.
        repeated = value.expand(count, *value.shape)
        made[name] = repeated if name == "masks" else repeated.to(field.device).clone()
    made["labels"] = torch.arange(count, device=fields["labels"].device)
    sample.pred_instances = type(sample.pred_instances)(metainfo=sample.pred_instances.metainfo, **made)


def keep_weak_detections(model: Any) -> None:
    """Drop the score threshold before each box NMS. A mask head's is kept, since a mask for each cell wouldn't fit."""
    for module in model.modules():
        settings = vars(module).get("test_cfg")
        if isinstance(settings, dict) and "nms" in settings and "score_thr" in settings:
            settings["score_thr"] = 0.0


@contextlib.contextmanager
def calmed(model: Any) -> Iterator[None]:
    """Each convolution and linear layer gives only its bias. So every shape stays, and each box stays by its prior."""

    def silence(layer: Any, inputs: Any) -> Any:
        return tuple(torch.zeros_like(one) if isinstance(one, torch.Tensor) else one for one in inputs)

    kinds = (torch.nn.Linear, torch.nn.modules.conv._ConvNd)
    hooks = [layer.register_forward_pre_hook(silence) for layer in model.modules() if isinstance(layer, kinds)]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
