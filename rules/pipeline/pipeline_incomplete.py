"""The steps that every pipeline needs. It serves every task."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Dataset, Fix, Job, Node, Problem, quoted, rule

from ..common import split_word
from ..shared.detectors import BOX_HEADS, class_of, has_stock_heads, parts, scoring_class
from .pipelines import Pipeline, pipelines

# The stock datasets that give a pipeline only the path of an image.
PATH_DATASETS = ("BaseDetDataset", "BaseSegDataset", "CustomDataset", "mmcls.ImageNet", "mmpretrain.ImageNet")
PACKERS = {"detection": "PackDetInputs", "segmentation": "PackSegInputs", "classification": "PackInputs"}
TENSOR_MAKERS = ("DefaultFormatBundle", "ImageToTensor", "ToTensor", "Transpose")
READ_IMG_SHAPE = ("mmdet.RPNHead", "mmdet.RetinaHead", "mmdet.ATSSHead", "mmdet.GFLHead", "mmdet.RTMDetSepBNHead")
PUTS_BOXES_BACK = "the model needs to put its boxes back on the image"
SUPPLIERS = {"flip": "RandomFlip", "flip_direction": "RandomFlip", "img_norm_cfg": "Normalize", "pad_shape": "Pad"}


@rule("pipeline-incomplete", follows=["targets-not-loaded", "pipeline-for-other-split", "argument-missing"])
def pipeline_incomplete(job: Job) -> Iterator[Problem]:
    """A pipeline lacks a step or a meta key that a later step, or the model, depends on.

    ## Why it matters

    A list is replaced whole, so a pipeline that is overridden must be complete: it loads the image first and packs
    the sample last. A dataset with `_delete_=True` inherits no pipeline at all. A detector also needs the
    `scale_factor` of a `Resize` to put its boxes back on the image, and mmyolo needs `pad_param`. In the older
    generation, `Collect` raises on any key that no step has set.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = dict(dataset=dict(pipeline=[dict(type='LoadImageFromFile'), dict(type='PackDetInputs')]))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = dict(dataset=dict(pipeline=[
        dict(type='LoadImageFromFile'), dict(type='Resize', scale=(64, 64)), dict(type='PackDetInputs')]))
    ```
    """
    for pipeline in pipelines(job) if job.task in PACKERS else ():
        if pipeline.is_stock and pipeline.dataset.node.is_a(*PATH_DATASETS):
            is_old = job.framework.era < 3
            checks = (_ends, _collected, _tensor, _flips) if is_old else (_ends, _rescaling, _letterbox, _meta_keys)
            yield from [problem for check in checks for problem in check(job, pipeline)][:1]
    needs_steps = job.task in PACKERS and job.framework.era > 1 and job.config["model"].is_stock
    for dataset in job.datasets if needs_steps else ():
        if _has_no_steps(dataset):
            empty = Pipeline(dataset, dataset.node["pipeline"], (), f"the {split_word(dataset)} dataset")
            yield _lacking(empty, "has no pipeline, so no image is loaded", f"set {empty.node.key}")


def _has_no_steps(dataset: Dataset) -> bool:
    is_known = dataset.node.is_a(*PATH_DATASETS) and all(node.is_stock for node in (dataset.node, *dataset.wrappers))
    return is_known and not dataset.pipeline and dataset.node["pipeline"].value in (None, [], ())


def _ends(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    packer = PACKERS[job.task] if job.framework.era == 3 else "Collect"
    if not any(
        (step.type or "").startswith("Load") and "Annotation" not in (step.type or "") for step in pipeline.steps
    ):
        yield _lacking(pipeline, "never loads the image", "begin it with dict(type='LoadImageFromFile')")
    elif not any((step.type or "").startswith(("Pack", "Collect")) for step in pipeline.steps):
        yield _lacking(pipeline, "never packs the sample for the model", f"end it with a {packer} step")


def _lacking(pipeline: Pipeline, what: str, advice: str) -> Problem:
    stops = "training stops at its first batch" if pipeline.is_training else "evaluation stops at its first batch"
    return Problem("error", f"{pipeline.name} {what}", at=pipeline.node, otherwise=stops, help=advice)


def _sets(node: Node, key: str) -> bool:
    return any(cls.mentions(key) for cls in node.definition.lineage) if node.definition else True


def _collected(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    """A key is taken to be set if any earlier class so much as names it."""
    collect = pipeline.first("mmdet.Collect", "mmseg.Collect") if job.framework.era == 2 else None
    if collect is None:
        return
    earlier = [pipeline.dataset.node, *pipeline.before(collect)]
    keys = [key.value for name in ("keys", "meta_keys") for key in collect[name] if key.get(str)]
    unset = [key for key in keys if not any(_sets(node, key) for node in earlier)]
    if unset:
        step = f"add a {SUPPLIERS[unset[0]]} step, or " if unset[0] in SUPPLIERS else ""
        what = f"collects {quoted(unset)}, which none of its steps sets"
        yield _lacking(pipeline, what, f"{step}give Collect `keys` and `meta_keys` without them")


def _tensor(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    if job.framework.era == 2 and pipeline.first("mmdet.Collect") and not pipeline.first(*TENSOR_MAKERS):
        step = "type='DefaultFormatBundle'" if pipeline.is_training else "type='ImageToTensor', keys=['img']"
        yield _lacking(pipeline, "never turns the image into a tensor", f"add dict({step}) before Collect")


def _flips(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    """MultiScaleFlipAug only marks a copy as flipped, and the detector then mirrors what it finds in that copy."""
    copies = pipeline.first("mmdet.MultiScaleFlipAug")
    if copies is not None and copies["flip"] and not any(step.is_a("RandomFlip") for step in copies.walk()):
        yield Problem(
            "error",
            f"{pipeline.name} has flip=True, and no RandomFlip that flips the image",
            at=copies["flip"],
            otherwise="every detection is scored together with its mirror image",
            help="add dict(type='RandomFlip') to its transforms, or set flip=False",
        )


def _rescaling(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    packer = pipeline.first("PackDetInputs")
    heads = [head for head in parts(job, *BOX_HEADS) if not head.is_a("RPNHead")]
    if packer is None or pipeline.is_training or not heads or not has_stock_heads(job):
        return
    if not any(_sets(step, "scale_factor") or step.is_a("RandomResize") for step in pipeline.before(packer)):
        yield _lacking(pipeline, "has no Resize, so there is no scale_factor for the boxes", "add a Resize step")
    elif packer["meta_keys"].written and "scale_factor" not in [key.value for key in packer["meta_keys"]]:
        yield _dropped_key(pipeline, packer, "scale_factor", "evaluation stops at its first box")


def _letterbox(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    packer, letterbox = pipeline.first("PackDetInputs"), pipeline.first("LetterResize")
    if packer is None or letterbox is None or pipeline.is_training or not parts(job, "YOLOv5Head"):
        return
    sizes, scale = pipeline.dataset.facts.sizes if pipeline.dataset.facts else None, letterbox["scale"].value
    if "pad_param" in [key.value for key in packer["meta_keys"]] or not isinstance(scale, (list, tuple)):
        return
    if letterbox["stretch_only"] and not letterbox["use_mini_pad"]:
        return
    if sizes is None or (sizes[:, 0] * scale[1] != sizes[:, 1] * scale[0]).any():
        yield _dropped_key(pipeline, packer, "pad_param", "every box is off by the padding, and the scores collapse")


def _meta_keys(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    packer = pipeline.first("PackDetInputs")
    if packer is None or not packer["meta_keys"].written or not has_stock_heads(job):
        return
    heads = [head for head in parts(job, "AnchorHead") if class_of(head) in READ_IMG_SHAPE]
    users = {"img_shape": heads[0]} if heads else {}
    for evaluator in (part for part in job.evaluators if part.split == pipeline.dataset.split):
        if scoring_class(job, evaluator.node) == "mmdet.CocoMetric":
            users.update(img_id=evaluator.node, ori_shape=evaluator.node)
    for key, user in users.items():
        if key not in [item.value for item in packer["meta_keys"]]:
            yield _dropped_key(pipeline, packer, key, "its first batch stops with a KeyError", f"{user.type} reads")


def _dropped_key(pipeline: Pipeline, packer: Node, key: str, harm: str, use: str = PUTS_BOXES_BACK) -> Problem:
    keys = packer["meta_keys"]
    return Problem(
        "error",
        f"{pipeline.name} doesn't pack {key!r}, which {use}",
        at=keys,
        otherwise=harm,
        help=f"add {key!r} to meta_keys",
        fix=Fix({keys.path: (*(item.value for item in keys), key)}, safe=True),
    )
