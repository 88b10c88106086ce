"""Sizes that a detector's config gives twice: of anchors, of RoIs, and of the list of predictions."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from cfglint.plugin import Job, Problem, count

from .mismatch import mismatch


def anchor_faults(job: Job) -> Iterator[Problem]:
    """The faults of a generator that lists each level's anchors."""
    model, heads = job.config["model"], job.framework.description.network.heads
    head = model["bbox_head"]
    generator = head["prior_generator"] if head["prior_generator"].type else head["anchor_generator"]
    if not model.is_upstream or not head.is_upstream or generator.type not in heads.listing_anchor_generators:
        return
    sizes, strides = generator["base_sizes"], generator["strides"]
    if not list(sizes) or not list(strides):
        return
    if len(sizes.value) != len(strides.value):
        yield mismatch(strides, None, f"there are anchors for {count(len(sizes.value), 'level')}", sizes)
    priors, each = head["head_module"]["num_base_priors"], {len(list(level)) for level in sizes}
    if priors.get(int) and each != {priors.value}:
        right = min(each) if len(each) == 1 else None
        yield mismatch(priors, right, f"a level has {count(max(each - {priors.value}), 'anchor')}", sizes)


def roi_size_faults(job: Job) -> Iterator[Problem]:
    """The faults of box and mask heads that are built for another size than their RoI layer gives."""
    model = job.config["model"]
    if model.is_upstream and model["roi_head"].is_upstream and not model["roi_head"]["shared_head"]:
        yield from _box_size_faults(job)
        yield from _mask_size_faults(job)


def _box_size_faults(job: Job) -> Iterator[Problem]:
    roi_head, flattening = job.config["model"]["roi_head"], job.framework.description.network.heads.flattening
    size = roi_head["bbox_roi_extractor"]["roi_layer"]["output_size"]
    if not size.get(int):
        return
    for head in roi_head["bbox_head"].each():
        is_flattened = head.is_upstream and head.is_a(*flattening) and not head["with_avg_pool"]
        if is_flattened and head["roi_feat_size"].get(int) not in (None, size.value):
            yield mismatch(head["roi_feat_size"], size.value, f"the RoI layer gives {size.value} pixels a side", size)


def _mask_size_faults(job: Job) -> Iterator[Problem]:
    model, upsampling = job.config["model"], job.framework.description.network.heads.upsampling
    size = model["roi_head"]["mask_roi_extractor"]["roi_layer"]["output_size"]
    heads = [head for head in model["roi_head"]["mask_head"].each() if head.class_name in upsampling]
    if not size.get(int) or not heads or not heads[0]["upsample_cfg"].type:
        return
    factor = heads[0]["upsample_cfg"]["scale_factor"].get(int)
    if not factor:
        return
    side = size.value * factor
    for settings in model["train_cfg"]["rcnn"].each():
        if settings["mask_size"].get(int) not in (None, side):
            yield mismatch(settings["mask_size"], side, f"the mask head predicts {side} pixels a side", size)


def query_faults(job: Job) -> Iterator[Problem]:
    """A query-based head takes its best predictions with `topk`, which raises if there are too few."""
    model = job.config["model"]
    queries = job.framework.description.network.heads.queries(model) if model.is_upstream else None
    if queries is None:
        return
    most = (queries.number.get(int) or 0) * queries.predictions_each
    if 0 < most < (queries.limit.get(int) or 0):
        reason = f"{queries.number.value} queries give only {most} predictions"
        problem = mismatch(queries.limit, most, reason, queries.number)
        yield replace(problem, otherwise='the first validation stops with "selected index k out of range"')
