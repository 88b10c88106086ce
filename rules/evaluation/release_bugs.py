"""Sound configs that a release of mmdet fails on."""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Iterator

from cfglint.plugin import Definition, FaultyLine, Job, Problem, Scorer, rule, scorers_of

from .settings import one_or_many

STRICT_NUMPY = (1, 24)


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
    if not scored:
        return
    yield from _missing_loss_cls(job)
    ragged = (problem for scorer in scorers_of(job, *scored) for problem in _ragged_recall(job, scorer))
    yield from islice(ragged, 1)


def _file_with(line: FaultyLine, landmark: Definition) -> Path | None:
    """The file of the landmark's installed package, if it has this line."""
    if not landmark.location.file:
        return None
    try:
        file = Path(landmark.location.file).parents[landmark.module.count(".") - 1] / line.file
        return file if re.search(rf"^\s*{line.pattern}", file.read_text(encoding="utf-8"), re.MULTILINE) else None
    except (OSError, ValueError):
        return None


def _missing_loss_cls(job: Job) -> Iterator[Problem]:
    head, conventions = job.config["model"]["bbox_head"], job.framework.description.evaluation
    known, line = head.definition, conventions.reads_loss_cls
    if known is None or line is None or head.class_name not in conventions.heads_without_loss_cls:
        return
    if known.assigns("loss_cls") or known.owner("loss_cls") or head.installation.is_patched("loss_cls"):
        return
    file = _file_with(line, known)
    if file or not known.location.file:
        yield Problem(
            "error" if file else "warning",
            f"{known.name} can't predict in {'the installed mmdet' if file else 'mmdet 3.2 and 3.3'}",
            at=head["type"],
            details=[f"{file or 'BaseDenseHead'} reads self.loss_cls, which {known.name} never sets"],
            otherwise=f"the first validation stops with \"'{known.name}' object has no attribute 'loss_cls'\"",
            help=f"set self.loss_cls = None in {known.name}.__init__, or install mmdet 3.1",
        )


def _ragged_recall(job: Job, scorer: Scorer) -> Iterator[Problem]:
    line, recalls = job.framework.description.evaluation.ragged_recall, scorer.metric.recalls
    asked = [name.value for name in one_or_many(scorer.settings["metric"]) if name.get(str) in recalls]
    if line is None or not asked or scorer.settings["format_only"]:
        return
    labels, numpy = scorer.split.datasets[0].labels, job.config.installation.distribution_version("numpy") or ""
    if labels is None or tuple(map(int, re.findall(r"\d+", numpy)[:2])) < STRICT_NUMPY:
        return
    objects = Counter(labels.facts.sample[labels.targets].tolist())
    is_ragged = len({objects[sample] for sample in labels.kept_samples.nonzero()[0].tolist()}) > 1
    file = _file_with(line, scorer.owner)
    if is_ragged and file:
        yield Problem(
            "error",
            f"the installed mmdet can't compute {asked[0]!r} with NumPy {numpy}",
            at=scorer.settings["metric"],
            details=[f"{file} makes one array of images that have different numbers of objects"],
            otherwise='the first validation stops with "inhomogeneous shape"',
            help=f"use {recalls[asked[0]]!r}, or install numpy<1.24",
        )
