from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Node, Problem, count, rule

from ..shared.detectors import class_of, parts
from .stages import misplaced_stages

ONE_FOR_EACH_STAGE = ("bbox_head", "bbox_roi_extractor", "mask_head", "mask_roi_extractor")


@rule("stage-count-mismatch")
def stage_count_mismatch(job: Job) -> Iterator[Problem]:
    """A cascade's list of heads, loss weights or training settings doesn't have an entry for each stage.

    ## Why it matters

    A list is replaced whole, so overriding one stage leaves a list of one. The model then fails an assertion when
    it is built, or raises an IndexError at the first batch. The reverse fails too: a cascade's list of heads in a
    model that has one stage.

    In mmseg only a `CascadeEncoderDecoder` takes a list of heads, and `OCRHead` and `PointHead` can't come first.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    model = dict(roi_head=dict(stage_loss_weights=[1.0, 0.5]))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    model = dict(roi_head=dict(stage_loss_weights=[1.0, 0.5, 0.25]))
    ```
    """
    yield from misplaced_stages(job)
    yield from list(_wrong_forms(job))[:1] if job.task == "detection" and job.framework.era > 1 else ()
    for cascade in parts(job, "CascadeRoIHead", "CascadeRCNN") if job.task == "detection" else ():
        stages = cascade["num_stages"].get(int)
        wrong = list(_wrong_lists(job, cascade, stages)) if stages and cascade.is_stock else []
        if wrong and stages:
            yield Problem(
                "error",
                f"{wrong[0].key} has {count(len(wrong[0].value), 'entry')}, but num_stages is {stages}",
                at=wrong[0],
                details=[f"{node.key} has {len(node.value)}" for node in wrong[1:]],
                otherwise="the job stops when it builds the model, or at its first batch",
                help="give one entry for each stage: a list is replaced whole, and never merged with the base's",
                related=[("num_stages is here", cascade["num_stages"])],
            )


def _wrong_forms(job: Job) -> Iterator[Problem]:
    """A list where one stage is meant, or one dict for all the stages."""
    model, stops = job.config["model"], "the job stops when it builds the model, or at its first batch"
    head, settings = model["roi_head"], model["train_cfg"]["rcnn"]
    kind = class_of(head) if model.is_stock else ""
    if kind == "mmdet.StandardRoIHead":
        for node in (head["bbox_head"], head["mask_head"], settings):
            if isinstance(node.value, list):
                summary = f"{node.key} is a list, as in a cascade, but {head.type} has one stage"
                yield Problem("error", summary, node, (), stops, "give one dict, or inherit from a Cascade R-CNN")
    elif kind == "mmdet.CascadeRoIHead" and isinstance(settings.value, dict):
        summary = f"{settings.key} is one dict, but {head.type} takes a list"
        yield Problem("error", summary, settings, (), stops, "give a list, with one entry for each stage")


def _wrong_lists(job: Job, cascade: Node, stages: int) -> Iterator[Node]:
    """Surplus weights and settings are never read, and SCNet has a single mask head."""
    exact = [cascade[key] for key in ONE_FOR_EACH_STAGE[: 2 if cascade.is_a("SCNetRoIHead") else None]]
    yield from (node for node in exact if isinstance(node.value, list) and len(node.value) != stages)
    owners = [owner for owner in (cascade.parent, job.config) if owner is not None and owner["train_cfg"]["rcnn"]]
    settings = [owner["train_cfg"][key] for owner in owners[:1] for key in ("rcnn", "stage_loss_weights")]
    for node in [cascade["stage_loss_weights"], *settings] if job.split("train") else ():
        if isinstance(node.value, (list, tuple)) and len(node.value) < stages:
            yield node
