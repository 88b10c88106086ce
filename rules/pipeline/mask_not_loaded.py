from __future__ import annotations

from itertools import islice
from typing import Iterator

from cfglint.plugin import Job, Node, Problem, Trace, rule, traces

from ..common import split_word
from ..shared.masks import is_scored, is_scored_apart, replaces
from ..shared.segmenters import pixel_heads, stock_segmenter
from .pipelines import conventions_of, mask_folder, values_of

PAIRING_METHODS = (
    *("get_data_info", "prepare_data", "get_ann_info", "pre_pipeline", "prepare_train_img", "__getitem__"),
    *("pre_eval", "get_gt_seg_map_by_idx"),
)


@rule("mask-not-loaded")
def mask_not_loaded(job: Job) -> Iterator[Problem]:
    """A segmenter's pipeline doesn't deliver the masks or edge maps that a head or the metric needs.

    ## Why it matters

    The job stops with a missing attribute or key: at once in training, and at the first validation otherwise. mmseg 1
    needs `LoadAnnotations` in every pipeline that is scored. mmseg 0 loads those masks itself, and refuses it there.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    val_dataloader = dict(dataset=dict(pipeline=[dict(type='LoadImageFromFile'), dict(type='PackSegInputs')]))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    val_dataloader = dict(dataset=dict(
        pipeline=[dict(type='LoadImageFromFile'), dict(type='LoadAnnotations'), dict(type='PackSegInputs')]))
    ```
    """
    if stock_segmenter(job) is None:
        return
    for trace in traces(job):
        dataset = trace.dataset
        is_known = dataset.node.is_a(*conventions_of(job).path_datasets) and all(step.is_known for step in trace.steps)
        needs_masks = trace.is_training or is_scored(job, dataset) or is_scored_apart(job, dataset)
        if not (trace.steps and is_known and needs_masks):
            continue
        for at, fault, advice in islice(_faults(job, trace), 1):
            yield Problem(
                "error",
                f"the {split_word(dataset)} {fault}",
                at=at,
                otherwise="the job stops at the first sample",
                help=advice,
                about=[dataset.node],
            )


def _pairs_by_folder(job: Job, dataset: Node) -> bool:
    """Returns whether the dataset finds its masks as the stock base class does."""
    conventions = conventions_of(job)
    lister = dataset.definition.owner(conventions.listing_method) if dataset.definition else None
    return lister is not None and lister.name in conventions.path_datasets and not replaces(dataset, *PAIRING_METHODS)


def _faults(job: Job, trace: Trace) -> Iterator[tuple[Node, str, str]]:
    """Yields the key at fault, what is wrong, and the advice."""
    conventions, folder = conventions_of(job), mask_folder(job, trace)
    if folder.value is None and trace.dataset.split != "test" and _pairs_by_folder(job, trace.dataset.node):
        yield folder, f"dataset has no {folder.path[-1]}, so it has no masks", "name the folder of the masks there"

    if is_scored_apart(job, trace.dataset):
        for loader in trace.with_role("load annotations"):
            yield loader.node, f"pipeline has {loader.name}, but gets no mask in test mode", "take it out"
        if trace.first("test-time copies") is None:
            yield trace.node, f"pipeline has no {conventions.test_wrapper}", "wrap the steps after the loader in one"
        return

    if not _may_set(trace, conventions.mask_key):
        yield trace.node, "pipeline has no LoadAnnotations, so it has no masks", "add dict(type='LoadAnnotations')"
    for collect in trace.with_role("collect"):
        if conventions.mask_key not in values_of(collect.node["keys"]):
            yield collect.node["keys"], f"pipeline doesn't collect {conventions.mask_key}", "add it to those keys"
    if not trace.is_training or _may_set(trace, "gt_edge_map"):
        return
    for head in pixel_heads(job):
        if head.node.is_a(*conventions.inputs.edge_heads):
            fault = f"pipeline has no GenerateEdge, whose gt_edge_map {head.node.type} needs"
            yield trace.node, fault, "add dict(type='GenerateEdge', edge_width=4) just before PackSegInputs"


def _may_set(trace: Trace, key: str | None) -> bool:
    """Returns whether any step may set the key. Even a project's dataset leaves the masks to its pipeline."""
    return any(
        key in (*step.effect.sets, *step.effect.may_set) or "keys" in step.effect.unknown for step in trace.steps
    )
