"""Sound configs that a release of mmdet fails on."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import Iterator

from cfglint.plugin import Job, Problem, Split, rule

from ..shared.detectors import as_list, class_of, scorers, scoring_class
from .metric_unavailable import RECALLS

STRICT_NUMPY = (1, 24)
UNGUARDED_LOSS = re.compile(r"^\s*if getattr\(self\.loss_cls, 'custom_cls_channels'", re.MULTILINE)
RAGGED_ARRAY = re.compile(r"^\s*all_ious = np\.array\(all_ious\)", re.MULTILINE)
RECALL_FILES = {3: "evaluation/functional/recall.py", 2: "core/evaluation/recall.py"}


@rule("evaluation-bug", follows=["metric-unavailable"], needs_data=True)
def evaluation_bug(job: Job) -> Iterator[Problem]:
    """Validation reaches a known bug of the installed mmdet.

    ## Why it matters

    In mmdet 3.2 and 3.3, `SSDHead` trains and can't predict. The metrics `proposal_fast` and `recall` raise under
    NumPy 1.24 and later, unless all images have the same number of objects. The installed source is read, so a copy
    that you have patched gets no finding. With no mmdet installed, `SSDHead` gets a warning.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(
        bbox_head=dict(_delete_=True, type='SSDHead', num_classes=3, in_channels=(16, 16), anchor_generator=dict(
            type='SSDAnchorGenerator', strides=[8, 16], ratios=[[2], [2]], min_sizes=[8, 16], max_sizes=[16, 32])),
        train_cfg=dict(neg_pos_ratio=3, smoothl1_beta=1.0))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    ```
    """
    scored = [split for split in job.splits if split.needed and split.name != "train"]
    if job.task == "detection" and scored:
        yield from _ssd(job)
        yield from [problem for split in scored for problem in _ragged_recall(job, split)][:1]


def _file_with(job: Job, name: str, pattern: re.Pattern[str]) -> Path | None:
    """A file of the installed mmdet, if it has this line."""
    landmark = job.config.installation.find("FPN", "mmdet")
    if landmark is None or landmark.package != "mmdet" or not landmark.location.file:
        return None
    try:
        file = Path(landmark.location.file).parents[landmark.module.count(".") - 1] / name
        return file if pattern.search(file.read_text(encoding="utf-8")) else None
    except (OSError, ValueError):
        return None


def _ssd(job: Job) -> Iterator[Problem]:
    head = job.config["model"]["bbox_head"]
    ssd = head.definition if class_of(head) == "mmdet.SSDHead" and job.framework.era == 3 else None
    if ssd is None or ssd.assigns("loss_cls") or ssd.owner("loss_cls") or head.installation.is_patched("loss_cls"):
        return
    file = _file_with(job, "models/dense_heads/base_dense_head.py", UNGUARDED_LOSS)
    if file or not ssd.location.file:
        yield Problem(
            "error" if file else "warning",
            f"SSDHead can't predict in {'the installed mmdet' if file else 'mmdet 3.2 and 3.3'}",
            at=head["type"],
            details=[f"{file or 'BaseDenseHead'} reads self.loss_cls, which SSDHead never sets"],
            otherwise="the first validation stops with \"'SSDHead' object has no attribute 'loss_cls'\"",
            help="set self.loss_cls = None in SSDHead.__init__, or install mmdet 3.1",
        )


def _ragged_recall(job: Job, split: Split) -> Iterator[Problem]:
    labels = split.datasets[0].labels
    for settings, scorer in scorers(job, split) if labels else ():
        asked = [name for name in as_list(settings["metric"].value) if name in RECALLS]
        if not asked or not labels or not scoring_class(job, scorer) or settings["format_only"]:
            continue
        numpy = job.config.installation.distribution_version("numpy") or ""
        is_strict = tuple(map(int, re.findall(r"\d+", numpy)[:2])) >= STRICT_NUMPY
        objects = Counter(labels.facts.sample[labels.targets].tolist())
        is_ragged = len({objects[sample] for sample in labels.kept_samples.nonzero()[0].tolist()}) > 1
        file = _file_with(job, RECALL_FILES.get(job.framework.era, ""), RAGGED_ARRAY)
        if is_strict and is_ragged and file:
            yield Problem(
                "error",
                f"the installed mmdet can't compute {asked[0]!r} with NumPy {numpy}",
                at=settings["metric"],
                details=[f"{file} makes one array of images that have different numbers of objects"],
                otherwise='the first validation stops with "inhomogeneous shape"',
                help=f"use {'mAP' if asked[0] == 'recall' else 'proposal'!r}, or install numpy<1.24",
            )
