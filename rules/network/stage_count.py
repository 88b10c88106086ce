"""The lists of a model that has several stages."""

from __future__ import annotations

from itertools import islice
from typing import Iterator

from cfglint.plugin import Job, Node, Problem, count, rule

from ..shared.detectors import parts
from ..shared.segmenters import stock_segmenter
from .mismatch import STOPS_EARLY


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
    yield from islice(_misplaced_decode_heads(job), 1)
    yield from islice(_wrong_forms(job), 1)
    for cascade in parts(job, *job.framework.description.network.stages.cascades):
        stages = cascade["num_stages"].get(int)
        if not stages or not cascade.is_upstream:
            continue
        wrong = [*_inexact_lists(job, cascade, stages), *_short_lists(job, cascade, stages)]
        if wrong:
            yield Problem(
                "error",
                f"{wrong[0].key} has {count(len(wrong[0].value), 'entry')}, but num_stages is {stages}",
                at=wrong[0],
                details=[f"{node.key} has {len(node.value)}" for node in wrong[1:]],
                otherwise=STOPS_EARLY,
                help="give one entry for each stage: a list is replaced whole, and never merged with the base's",
                related=[("num_stages is here", cascade["num_stages"])],
            )


def _error(summary: str, at: Node, advice: str) -> Problem:
    return Problem("error", summary, at=at, otherwise=STOPS_EARLY, help=advice)


def _misplaced_decode_heads(job: Job) -> Iterator[Problem]:
    model, conventions = stock_segmenter(job), job.framework.description.network.stages
    if model is None:
        return
    heads, stages, staged = model["decode_head"], model["num_stages"].get(int), conventions.staged_segmenter
    is_list = isinstance(heads.value, (list, tuple))
    if is_list and not model.is_a(staged):
        advice = f"give it one, and put the others in auxiliary_head; stages need type={staged!r}"
        yield _error(f"{model.type} takes one decode_head, and not a list", heads, advice)
    elif stages and model.is_a(staged) and (not is_list or len(heads.each()) != stages):
        given = f"has {count(len(heads.each()), 'entry')}" if is_list else "is no list"
        advice = "give a list with one head for each stage"
        yield _error(f"{heads.key} {given}, but num_stages is {stages}", heads, advice)
    for head in [*heads.each()[:1], *model["auxiliary_head"].each()]:
        if head.is_upstream and head.is_a(*conventions.refining_heads):
            summary = f"{head.type} refines the output of an earlier stage, and {head.key} has none"
            yield _error(summary, head["type"], f"make it a later stage of a {staged}, after a head such as FCNHead")


def _wrong_forms(job: Job) -> Iterator[Problem]:
    """A list where one stage is meant, or one dict for all the stages."""
    model, conventions = job.config["model"], job.framework.description.network.stages
    if not model.is_upstream:
        return
    head, settings = model["roi_head"], model["train_cfg"]["rcnn"]
    if head.class_name in conventions.one_stage_roi_heads:
        for node in (head["bbox_head"], head["mask_head"], settings):
            if isinstance(node.value, list):
                summary = f"{node.key} is a list, as in a cascade, but {head.type} has one stage"
                yield _error(summary, node, "give one dict, or inherit from a Cascade R-CNN")
    elif head.class_name in conventions.staged_roi_heads and isinstance(settings.value, dict):
        summary = f"{settings.key} is one dict, but {head.type} takes a list"
        yield _error(summary, settings, "give a list, with one entry for each stage")


def _inexact_lists(job: Job, cascade: Node, stages: int) -> list[Node]:
    """The lists of heads and extractors that are of another length."""
    keys = next(keys for kind, keys in job.framework.description.network.stages.cascades.items() if cascade.is_a(kind))
    return [cascade[key] for key in keys if isinstance(cascade[key].value, list) and len(cascade[key].value) != stages]


def _short_lists(job: Job, cascade: Node, stages: int) -> list[Node]:
    """The lists of loss weights and training settings that are too short. A surplus is never read."""
    if not job.split("train"):
        return []
    lists = [cascade["stage_loss_weights"]]
    for owner in (cascade.parent, job.config):
        if owner is not None and owner["train_cfg"]["rcnn"]:
            lists += [owner["train_cfg"]["rcnn"], owner["train_cfg"]["stage_loss_weights"]]
            break
    return [node for node in lists if isinstance(node.value, (list, tuple)) and len(node.value) < stages]
