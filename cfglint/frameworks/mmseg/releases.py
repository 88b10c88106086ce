"""How the installed mmseg 0 applies a class subset's `label_map`. People patch this by hand, so its source is read."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from ...model.job import Job
from .transforms import Relabelling


def label_maps(job: Job, label_map: Relabelling, is_scored: bool) -> tuple[Relabelling, Relabelling]:
    """What the mask loader does with the map, and then what the metric does.

    Before 0.24 both overwrite the mask that they are reading, and from 0.18 to 0.23 evaluation goes through both.
    """
    folder = job.config.installation.folder("mmseg")
    if not label_map or not job.framework.installed or folder is None:
        return label_map, {}
    loader, dataset, metric = (
        _code(os.path.join(folder, file))
        for file in ("datasets/pipelines/loading.py", "datasets/custom.py", "core/evaluation/metrics.py")
    )
    by_loader = _in_place(label_map) if "gt_semantic_seg[gt_semantic_seg==old_id]" in loader else label_map
    metric_gets_map = "label_map=self.label_map," in dataset or "self.ignore_index,self.label_map," in dataset
    if not is_scored or not metric_gets_map:
        return by_loader, {}
    by_metric = _in_place(label_map) if "label[label==old_id]" in metric else label_map
    return by_loader if "self.gt_seg_map_loader(" in dataset else {}, by_metric


def _in_place(label_map: Relabelling) -> Relabelling:
    """What the map does if applied in place: a label that is moved up is moved again at its new value's turn."""
    final: dict[int, int] = {}
    for old in sorted(label_map, reverse=True):
        new = label_map[old]
        final[old] = final.get(new, new)
    return final


def _code(file: str) -> str:
    """Without comments or white space. Empty if it can't be read."""
    with suppress(OSError):
        lines = Path(file).read_text("utf-8", "replace").splitlines()
        return "".join("".join(line.partition("#")[0] for line in lines).split())
    return ""
