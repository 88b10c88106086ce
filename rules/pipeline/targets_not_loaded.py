from __future__ import annotations

from typing import Iterator, NamedTuple

from cfglint.plugin import Fix, Job, Node, Problem, rule

from ..shared.detectors import BOX_HEADS, MASK_HEADS, has_stock_heads, parts, scoring_class
from .pipelines import Pipeline, pipelines


class Target(NamedTuple):
    noun: str
    switch: str
    collected_as: str


BOXES = Target("boxes", "with_bbox", "gt_bboxes")
LABELS = Target("labels", "with_label", "gt_labels")
MASKS = Target("masks", "with_mask", "gt_masks")
SEMANTIC_MAPS = Target("semantic maps", "with_seg", "gt_semantic_seg")
WITHOUT_MASK_LOSS = ("BoxInstMaskHead", "mmyolo.RTMDetInsSepBNHead")


@rule(
    "targets-not-loaded",
    contested_by=["segmentation-missing", "metric-unavailable"],
    follows=["pipeline-for-other-split"],
)
def targets_not_loaded(job: Job) -> Iterator[Problem]:
    """A head or a metric needs boxes, masks or semantic maps that its pipeline doesn't deliver.

    ## Why it matters

    The model and the pipeline usually come from different base files, and nothing compares them. A mask head on a
    box pipeline stops at the first batch, `VOCMetric` without annotations at the first validation, and the pipeline
    that a hook switches to only in the last epochs.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    del _base_.val_dataloader.dataset.pipeline[2]
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    ```
    """
    for pipeline in pipelines(job) if job.task == "detection" else ():
        if not pipeline.is_stock or not pipeline.dataset.source or pipeline.first("LoadEmptyAnnotations"):
            continue
        needs = _training_needs(job) if pipeline.is_training else _scoring_needs(job, pipeline)
        yield from [problem for target, user in needs for problem in _check(job, pipeline, target, user)][:1]
        yield from _surplus_masks(job, pipeline) if pipeline.is_training else _instances(job, pipeline)


def _training_needs(job: Job) -> Iterator[tuple[Target, Node]]:
    if not has_stock_heads(job):
        return
    for head in parts(job, *BOX_HEADS)[-1:]:
        yield from [(BOXES, head), (LABELS, head)]
    yield from ((MASKS, head) for head in parts(job, *MASK_HEADS) if not head.is_a(*WITHOUT_MASK_LOSS))
    yield from ((SEMANTIC_MAPS, head) for head in parts(job, "FusedSemanticHead", "PanopticFPNHead"))


def _scoring_needs(job: Job, pipeline: Pipeline) -> Iterator[tuple[Target, Node]]:
    for evaluator in job.evaluators:
        if evaluator.split == pipeline.dataset.split and scoring_class(job, evaluator.node) == "mmdet.VOCMetric":
            yield from [(BOXES, evaluator.node), (LABELS, evaluator.node)]


def _check(job: Job, pipeline: Pipeline, target: Target, user: Node) -> Iterator[Problem]:
    loaders = [step for step in pipeline.steps if step.is_a("LoadAnnotations") and "pre_transform" not in step.path]
    collect, dataset = pipeline.first("Collect"), pipeline.dataset.node
    folder = dataset["data_prefix"]["seg"] if job.framework.era == 3 else dataset["seg_prefix"]
    is_derived = target is BOXES and any(loader["mask2bbox"] or loader["with_keypoints"] for loader in loaders)
    fix = None
    if not loaders:
        at, fault, advice = pipeline.node, "has no LoadAnnotations", "add that step"
    elif not is_derived and all(loader[target.switch].value is False for loader in loaders):
        at, fault, advice = loaders[0][target.switch], "doesn't load them", f"set {target.switch}=True"
        fix = Fix({at.path: True})
    elif not folder and (target is SEMANTIC_MAPS or (target is MASKS and loaders[0].is_a("LoadPanopticAnnotations"))):
        at, fault, advice = folder, "is given no folder to load them from", f"set {folder.key}"
    elif collect is not None and target.collected_as not in [key.value for key in collect["keys"]]:
        at, fault, advice = collect["keys"], "doesn't collect them", f"add {target.collected_as!r} to Collect's keys"
        fix = Fix({at.path: [*(key.value for key in at), target.collected_as]}, safe=True)
    else:
        return
    yield Problem(
        "error",
        f"{user.type} needs {target.noun}, but {pipeline.name} {fault}",
        at=at,
        otherwise="training stops at its first batch"
        if pipeline.is_training
        else "evaluation stops at its first batch",
        help=advice,
        about=[pipeline.node],
        related=[(f"{user.type} is here", user)],
        fix=fix,
    )


def _surplus_masks(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    """mmdet 2 passes every collected key to the model by name."""
    model, collect = job.config["model"], pipeline.first("Collect")
    trainer = model.definition.owner("forward_train") if model.definition and model.is_stock else None
    keys = [key.value for key in collect["keys"]] if collect is not None else []
    if collect is not None and trainer and trainer.name == "SingleStageDetector" and MASKS.collected_as in keys:
        yield Problem(
            "error",
            f"{pipeline.name} collects 'gt_masks', which {model.type} doesn't take",
            at=collect["keys"],
            otherwise="training stops at its first batch with a TypeError",
            help="take it out of Collect's keys, or use a model that predicts masks",
            fix=Fix({collect["keys"].path: [key for key in keys if key != MASKS.collected_as]}, safe=True),
        )


def _instances(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    packer = pipeline.first("PackDetInputs")
    keys = [key.value for key in packer["meta_keys"]] if packer is not None else []
    for evaluator in job.evaluators if packer is not None and "instances" not in keys else ():
        is_ours = evaluator.split == pipeline.dataset.split and scoring_class(job, evaluator.node) == "mmdet.CocoMetric"
        if is_ours and evaluator.node["ann_file"].value is None:
            yield Problem(
                "error",
                f"{evaluator.node.type} has no ann_file, and {pipeline.name} doesn't pack 'instances' in its place",
                at=evaluator.node["ann_file"],
                otherwise="evaluation stops at its first batch",
                help="give the evaluator an ann_file, or add 'instances' to the meta_keys of PackDetInputs",
            )
