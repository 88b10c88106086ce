"""Scores that a detector's evaluation can't give."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, Scorer, Split, count, doubt_about, quoted, rule, scorers_of

from ..data.dataset_settings import voc_folder
from ..shared.detectors import as_list, has_stock_heads, parts
from .settings import one_or_many

VOC_CLASSES = 20
SUMMARY_DETECTIONS = 100


@rule("metric-unavailable")
def metric_unavailable(job: Job) -> Iterator[Problem]:
    """A detector's evaluation asks for a score that the metric, the dataset or the model can't give.

    ## Why it matters

    Most of these stop the job only at its first validation: `segm` from a model without masks, COCO's `bbox` from a
    VOC dataset, or a table of more than 20 classes under a VOC year's names. With `proposal_nums` that lack 100,
    pycocotools reports an mAP of -1.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_evaluator = dict(metric=['bbox', 'segm'])
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_evaluator = dict(metric='bbox')
    ```
    """
    for scorer in scorers_of(job):
        metric, settings = scorer.metric, scorer.settings
        if metric.compares != "objects" or not metric.names:
            continue
        yield from _names(scorer)
        if "segm" in metric.names and not settings["format_only"]:
            yield from _masks(job, settings["metric"])
        if metric.coco_items:
            yield from _detection_limits(settings)
            yield from _items(settings, metric.coco_items)
            yield from _thresholds(settings)
        yield from _recall_of_classes(job, scorer)
        if metric.voc_years:
            yield from _voc_table(job, scorer)
    for split in job.splits:
        if split.needed and split.datasets:
            yield from _joint_scores(job, split)


def _names(scorer: Scorer) -> Iterator[Problem]:
    metric, kind = scorer.settings["metric"], scorer.part.node.type
    allowed, takes_one = scorer.metric.names, scorer.metric.takes_one
    asked = as_list(metric.value) if metric.written else []
    unknown = [name for name in asked if name not in allowed]
    if unknown or (takes_one and len(asked) > 1):
        only = f"only one of {quoted(allowed)}" if takes_one else f"only {quoted(allowed, limit=6)}"
        kept = [name for name in asked if name in allowed][: 1 if takes_one else None] or [allowed[0]]
        yield Problem(
            "error",
            f"{kind} can't give metric={metric.value!r}: it has {only}",
            at=metric,
            otherwise="the job stops when it builds the evaluator, or at its first validation",
            help=f"set metric={kept[0] if len(kept) == 1 else kept!r}",
            fix=Fix({metric.path: kept[0] if len(kept) == 1 else kept}),
        )
    elif isinstance(metric.value, tuple) and not takes_one:
        yield Problem(
            "error",
            f"{kind} takes several metrics as a list, and reads the tuple {metric.value!r} as one name",
            at=metric,
            otherwise="the job stops when it builds the evaluator, or at its first validation",
            help=f"set metric={asked!r}",
            fix=Fix({metric.path: asked}, safe=True),
        )


def _masks(job: Job, metric: Node) -> Iterator[Problem]:
    asked = as_list(metric.value)
    if (
        "segm" in asked
        and has_stock_heads(job)
        and not parts(job, *job.framework.description.network.heads.predict_masks)
    ):
        kept = [name for name in asked if name != "segm"] or ["bbox"]
        yield Problem(
            "error",
            f"the metric 'segm' scores masks, but this {job.config['model'].type} predicts only boxes",
            at=metric,
            otherwise='the first validation stops with "segm is not in results"',
            help=f"set metric={kept!r}, or give the model a mask head",
            fix=Fix({metric.path: kept}),
            doubt=doubt_about(job, [job.config["model"]], "evaluation"),
        )


def _runs_cocoeval(settings: Node) -> bool:
    return not settings["format_only"] and as_list(settings["metric"].value) != ["proposal_fast"]


def _detection_limits(settings: Node) -> Iterator[Problem]:
    limits = settings["proposal_nums"]
    given, asked = as_list(limits.value), as_list(settings["metric"].value) or ["bbox"]
    if not limits.written or not _runs_cocoeval(settings) or settings["use_mp_eval"]:
        return
    if len(given) < 3 or (SUMMARY_DETECTIONS not in given and {"bbox", "segm"}.intersection(map(str, asked))):
        yield Problem(
            "error" if len(given) < 3 else "warning",
            f"pycocotools needs three proposal_nums, one of them {SUMMARY_DETECTIONS}, but they are {limits.value!r}",
            at=limits,
            otherwise="the first validation raises an IndexError" if len(given) < 3 else "mAP is reported as -1",
            help="set proposal_nums=(100, 300, 1000), with the largest that you need in the last place",
        )


def _items(settings: Node, known: tuple[str, ...]) -> Iterator[Problem]:
    items = settings["metric_items"]
    unknown = [item for item in as_list(items.value) if item not in known] if items.written else []
    if unknown and _runs_cocoeval(settings):
        yield Problem(
            "error",
            f"COCO's scores have no {quoted(unknown)}",
            at=items,
            otherwise="the first validation stops with a KeyError",
            help=f"choose from {quoted(known, limit=len(known))}",
        )


def _thresholds(settings: Node) -> Iterator[Problem]:
    thresholds = settings["iou_thrs"]
    if thresholds.get(float) and _runs_cocoeval(settings):
        yield Problem(
            "error",
            f"pycocotools takes iou_thrs as a list, and not the number {thresholds.value}",
            at=thresholds,
            otherwise="the first validation stops with a TypeError",
            help=f"set iou_thrs={[thresholds.value]}",
            fix=Fix({thresholds.path: [thresholds.value]}, safe=True),
        )


def _recall_of_classes(job: Job, scorer: Scorer) -> Iterator[Problem]:
    """The metric takes one array of proposals for each image, and these detectors give one for each class."""
    metric, recalls, model = scorer.settings["metric"], scorer.metric.recalls, job.config["model"]
    asked = [name.value for name in one_or_many(metric) if name.get(str) in recalls]
    if asked and has_stock_heads(job) and model.is_a(*job.framework.description.evaluation.classifying_detectors):
        yield Problem(
            "error",
            f"in mmdet 2 the metric {asked[0]!r} scores only proposals, and this {model.type} predicts classes",
            at=metric,
            otherwise="the first validation stops with \"'list' object has no attribute 'ndim'\"",
            help=f"use {recalls[asked[0]]!r}, which reports recall too",
            doubt=doubt_about(job, [job.config["model"]], "evaluation"),
        )


def _joint_scores(job: Job, split: Split) -> Iterator[Problem]:
    joint, first = split.node["separate_eval"], split.datasets[0]
    is_joined = isinstance(first.node["ann_file"].value, (list, tuple)) or split.node.type == "ConcatDataset"
    unjoinable = job.framework.description.evaluation.unjoinable_datasets
    if joint.value is False and is_joined and any(dataset.node.is_a(*unjoinable) for dataset in split.datasets):
        yield Problem(
            "error",
            "mmdet 2 can't score several COCO files as one, which separate_eval=False asks for",
            at=joint,
            otherwise="building the dataset raises NotImplementedError",
            help="set separate_eval=True, or merge the files into one",
            fix=Fix({joint.path: True}),
        )


def _voc_table(job: Job, scorer: Scorer) -> Iterator[Problem]:
    dataset, settings = scorer.split.datasets[0], scorer.settings
    folder, names = voc_folder(job, dataset) or "", dataset.classes.names or ()
    years = [year for year in scorer.metric.voc_years if year in folder]
    if years and len(names) > VOC_CLASSES and as_list(settings["metric"].value) != ["recall"]:
        yield Problem(
            "error",
            f"under a folder named {years[0]}, the scores are listed by VOC's {VOC_CLASSES} names, "
            f"but the dataset has {count(len(names), 'class')}",
            at=dataset.image_node,
            otherwise="the first validation stops with an IndexError",
            help="use type='XMLDataset', which lists them by the dataset's own names",
            about=[dataset.node],
        )
