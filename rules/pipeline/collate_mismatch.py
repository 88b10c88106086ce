"""The batches of mmyolo, between the pipeline and the data preprocessor."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, rule

from ..common import is_left_over
from ..shared.detectors import MASK_HEADS, as_list, class_of, parts
from .pipelines import Pipeline, pipelines

PLAIN_RESIZES = ("mmdet.Resize", "mmyolo.Resize", "mmyolo.YOLOv5KeepRatioResize")
ASPECT_SLACK = 1.1


@rule("collate-mismatch", follows=["augmentation-unsupported", "pipeline-incomplete", "pipeline-order"])
def collate_mismatch(job: Job) -> Iterator[Problem]:
    """mmyolo's data preprocessor is given batches in another form than it takes, or its `collate_fn` other samples.

    ## Why it matters

    In training, `YOLOv5DetDataPreprocessor` and `PPYOLOEDetDataPreprocessor` take only what `yolov5_collate` makes,
    and mmdet's `DetDataPreprocessor` takes only what the default makes. `yolov5_collate` in turn stacks the
    images without padding them, and takes masks only as tensors. The first batch raises.

    ## Given

    ```python base.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(data_preprocessor=dict(type='mmyolo.YOLOv5DetDataPreprocessor'))
    ```

    ## Wrong

    ```python config.py
    _base_ = 'base.py'
    ```

    ## Right

    ```python config.py
    _base_ = 'base.py'
    train_dataloader = dict(collate_fn=dict(type='mmyolo.yolov5_collate'))
    ```
    """
    problems = list(_against_preprocessor(job))
    loader = job.config["train_dataloader"]
    for pipeline in pipelines(job) if loader["collate_fn"].type == "yolov5_collate" and not problems else ():
        if pipeline.is_training and pipeline.is_stock and pipeline.top_steps:
            problems += [*_raw_masks(job, pipeline), *_unstackable(pipeline, loader)]
    yield from problems


def _against_preprocessor(job: Job) -> Iterator[Problem]:
    preprocessor, collate = job.config["model"]["data_preprocessor"], job.config["train_dataloader"]["collate_fn"]
    is_known = collate.value is None or collate.type in ("yolov5_collate", "pseudo_collate")
    if (
        not job.split("train")
        or not preprocessor.is_stock
        or not preprocessor.is_a("DetDataPreprocessor")
        or not is_known
    ):
        return
    right: dict[str, object] = {"type": "pseudo_collate"}
    if preprocessor.is_a("YOLOv5DetDataPreprocessor"):
        right = {"type": "yolov5_collate"}
    elif preprocessor.is_a("PPYOLOEDetDataPreprocessor"):
        right = {"type": "yolov5_collate", "use_ms_training": True}
    given = (collate.type or "pseudo_collate", collate["use_ms_training"].value is True)
    if given != (right["type"], "use_ms_training" in right):
        spelled = ", ".join(f"{key}={value!r}" for key, value in right.items())
        is_stale = is_left_over(collate, preprocessor["type"])
        yield Problem(
            "error",
            f"{preprocessor.type} can't take the training batches that {given[0]} makes here",
            at=collate,
            otherwise="training stops at its first batch",
            help=f"set collate_fn=dict({spelled})" + ("" if is_stale else ", or use a preprocessor that suits it"),
            fix=Fix({collate.path: right}, safe=is_stale),
        )


def _raw_masks(job: Job, pipeline: Pipeline) -> Iterator[Problem]:
    loader = pipeline.mask_loader(pipeline.top_steps[-1])
    if loader is not None and pipeline.first("Polygon2Mask") is None:
        step = "type='Polygon2Mask'" if parts(job, *MASK_HEADS) else "type='RemoveDataElement', keys=['gt_masks']"
        yield Problem(
            "error",
            f"{pipeline.name} passes its masks on as they were loaded, which yolov5_collate can't join",
            at=loader["with_mask"],
            otherwise="the first batch stops with a TypeError",
            help=f"add dict({step}) after the last step that uses them",
            about=[pipeline.node],
        )


def _unstackable(pipeline: Pipeline, loader: Node) -> Iterator[Problem]:
    """A batch sampler may group the images by size."""
    stacks = (loader["batch_size"].get(int) or 1) > 1 and not loader["collate_fn"]["use_ms_training"]
    if stacks and not loader["batch_sampler"] and _leaves_several_sizes(pipeline):
        last = pipeline.sizing_steps[-1]
        yield Problem(
            "error",
            f"{last.type} leaves the images of {pipeline.name} in different sizes, which yolov5_collate can't stack",
            at=last,
            otherwise='training stops with "stack expects each tensor to be equal size"',
            help="add a LetterResize after it",
            about=[pipeline.node],
        )


def _leaves_several_sizes(pipeline: Pipeline) -> bool:
    steps, dataset = pipeline.sizing_steps, pipeline.dataset
    if steps and steps[-1].is_a("RandomResize"):
        return len(set(as_list(steps[-1]["ratio_range"].get(tuple)))) > 1
    if not steps or not steps[0].is_a("LoadImageFromFile") or dataset.images is None or dataset.labels is None:
        return False
    sizes = dataset.images.upright_sizes[dataset.labels.kept_samples]
    sizes = sizes[sizes.all(axis=1)]
    if len(steps) == 1 or not len(sizes):
        return bool((sizes != sizes[:1]).any())
    aspects = sizes[:, 0] / sizes[:, 1]
    keeps_ratio = all(class_of(step) in PLAIN_RESIZES and step["keep_ratio"] for step in steps[1:])
    return keeps_ratio and bool(aspects.max() > ASPECT_SLACK * aspects.min())
