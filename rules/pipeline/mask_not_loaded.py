from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Dataset, Job, Node, Problem, rule

from ..common import split_word
from ..shared.masks import is_scored, is_scored_apart, replaces, segmentation_sets
from ..shared.segmenters import pixel_heads, stock_segmenter

FIRST_STEP = "the job stops at the first sample"
PAIRING_METHODS = ("get_data_info", "prepare_data", "get_ann_info", "pre_pipeline", "prepare_train_img", "__getitem__")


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
    for dataset in segmentation_sets(job) if stock_segmenter(job) else ():
        is_known = dataset.node.is_a("mmseg.BaseSegDataset", "mmseg.CustomDataset") and all(
            step.is_stock for step in dataset.pipeline
        )
        needs_masks = dataset.split == "train" or is_scored(job, dataset) or is_scored_apart(job, dataset)
        if is_known and dataset.pipeline and needs_masks:
            for at, fault, advice in list(_faults(job, dataset))[:1]:
                summary = f"the {split_word(dataset)} {fault}"
                yield Problem("error", summary, at, otherwise=FIRST_STEP, help=advice, about=[dataset.node])


def _pairs_by_folder(job: Job, node: Node) -> bool:
    method = "load_data_list" if job.framework.era == 3 else "load_annotations"
    lister = node.definition.owner(method) if node.definition else None
    is_plain = lister is not None and lister.name in ("BaseSegDataset", "CustomDataset")
    return is_plain and not replaces(node, *PAIRING_METHODS, "pre_eval", "get_gt_seg_map_by_idx")


def _faults(job: Job, dataset: Dataset) -> Iterator[tuple[Node, str, str]]:
    steps, pipeline = {step.type or "": step for step in dataset.pipeline}, dataset.node["pipeline"]
    folder = dataset.node["data_prefix"]["seg_map_path"] if job.framework.era == 3 else dataset.node["ann_dir"]
    if folder.value is None and dataset.split != "test" and _pairs_by_folder(job, dataset.node):
        yield folder, f"dataset has no {folder.path[-1]}, so it has no masks", "name the folder of the masks there"
    if is_scored_apart(job, dataset):
        if "LoadAnnotations" in steps:
            yield steps["LoadAnnotations"], "pipeline has LoadAnnotations, but gets no mask in test mode", "take it out"
        if "MultiScaleFlipAug" not in steps:
            yield pipeline, "pipeline has no MultiScaleFlipAug", "wrap the steps after the loader in one"
        return
    if not any(name.startswith("Load") and name.endswith(("Annotations", "Annotation", "Data")) for name in steps):
        yield pipeline, "pipeline has no LoadAnnotations, so it has no masks", "add dict(type='LoadAnnotations')"
    if "Collect" in steps and "gt_semantic_seg" not in [key.value for key in steps["Collect"]["keys"]]:
        yield steps["Collect"]["keys"], "pipeline doesn't collect gt_semantic_seg", "add it to those keys"
    for head in pixel_heads(job) if dataset.split == "train" and "GenerateEdge" not in steps else ():
        if head.node.is_a("PIDHead"):
            fault = f"pipeline has no GenerateEdge, whose gt_edge_map {head.node.type} needs"
            yield pipeline, fault, "add dict(type='GenerateEdge', edge_width=4) just before PackSegInputs"
