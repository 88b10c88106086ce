"""The batches of mmyolo, between the pipeline and the data preprocessor."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Problem, Split, Trace, rule

from ..common import is_left_over
from .pipelines import conventions_of, known_traces, mask_heads, name_of

DEFAULT_COLLATE = "pseudo_collate"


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
    train = job.split("train")
    if train is None:
        return
    problem = _against_preprocessor(job, train)
    if problem is not None:
        yield problem
        return
    function = train.node["collate_fn"].type
    if not any(collate.stacks and collate.function == function for collate in conventions_of(job).inputs.collates):
        return
    for trace in known_traces(job):
        if trace.is_training:
            yield from _raw_masks(job, trace, function)
            yield from _unstackable(trace, train)


def _against_preprocessor(job: Job, train: Split) -> Problem | None:
    preprocessor, given = job.config["model"]["data_preprocessor"], train.node["collate_fn"]
    collates = conventions_of(job).inputs.collates
    wanted = next((collate for collate in collates if preprocessor.is_a(collate.preprocessor)), None)
    function = DEFAULT_COLLATE if given.value is None else given.type
    if wanted is None or not preprocessor.is_upstream or all(collate.function != function for collate in collates):
        return None
    flag = next((collate.flag for collate in collates if collate.flag and given[collate.flag].value is True), None)
    if (function, flag) == (wanted.function, wanted.flag):
        return None
    right: dict[str, object] = {"type": wanted.function}
    if wanted.flag is not None:
        right[wanted.flag] = True
    spelled = ", ".join(f"{key}={value!r}" for key, value in right.items())
    is_stale = is_left_over(given, preprocessor["type"])
    return Problem(
        "error",
        f"{preprocessor.type} can't take the training batches that {function} makes here",
        at=given,
        otherwise="training stops at its first batch",
        help=f"set collate_fn=dict({spelled})" + ("" if is_stale else ", or use a preprocessor that suits it"),
        fix=Fix({given.path: right}, safe=is_stale),
    )


def _raw_masks(job: Job, trace: Trace, function: str | None) -> Iterator[Problem]:
    loader = trace.end.keys.get("gt_masks")
    if loader is None or any(step.effect.masks == "tensor" for step in trace.steps):
        return
    step = "type='Polygon2Mask'" if mask_heads(job) else "type='RemoveDataElement', keys=['gt_masks']"
    yield Problem(
        "error",
        f"{name_of(trace)} passes its masks on as they were loaded, which {function} can't join",
        at=loader["with_mask"],
        otherwise="the first batch stops with a TypeError",
        help=f"add dict({step}) after the last step that uses them",
        about=[trace.node],
    )


def _unstackable(trace: Trace, train: Split) -> Iterator[Problem]:
    """A batch sampler may group the images by size."""
    collate = train.node["collate_fn"]
    if (train.batch_size.get(int) or 1) == 1 or collate["use_ms_training"] or train.node["batch_sampler"]:
        return
    sizing = [step for step in trace.steps if step.effect.role == "load image" or not step.effect.keeps_size]
    if not sizing or trace.end.size is not None:
        return
    last = sizing[-1]
    is_random = last.effect.role == "resize" and len(last.effect.resize) > 1 and bool(last.node["ratio_range"])
    if (is_random and not last.is_nested) or _has_several_sizes(trace):
        yield Problem(
            "error",
            f"{last.name} leaves the images of {name_of(trace)} in different sizes, which {collate.type} can't stack",
            at=last.node,
            otherwise='training stops with "stack expects each tensor to be equal size"',
            help="add a LetterResize after it",
            about=[trace.node],
        )


def _has_several_sizes(trace: Trace) -> bool:
    shapes, labels = trace.end.shapes, trace.dataset.labels
    if shapes is None or labels is None:
        return False
    sizes = shapes.image[shapes.rows(labels.kept_samples)]
    return bool((sizes != sizes[:1]).any())
