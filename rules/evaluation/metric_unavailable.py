from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, Split, count, quoted, rule

from ..data.dataset_settings import VOC_YEARS, voc_folder
from ..shared.detectors import MASK_HEADS, as_list, has_stock_heads, parts, scorers, scoring_class

COCO_METRICS = ("bbox", "segm", "proposal", "proposal_fast")
VOC_METRICS = ("mAP", "recall")
METRICS = {
    **dict.fromkeys(
        ["mmdet.CocoMetric", "mmdet.LVISMetric", "mmdet.CocoDataset", "mmdet.LVISV05Dataset"], COCO_METRICS
    ),
    **dict.fromkeys(["mmdet.VOCMetric", "mmdet.VOCDataset", "mmdet.CustomDataset"], VOC_METRICS),
    "mmdet.CityscapesDataset": (*COCO_METRICS, "cityscapes"),
    "mmdet.CocoPanopticDataset": ("PQ", "pq", "bbox", "segm", "proposal"),
}
COCO_ITEMS = (
    *("mAP", "mAP_50", "mAP_75", "mAP_s", "mAP_m", "mAP_l"),
    *("AR@100", "AR@300", "AR@1000", "AR_s@1000", "AR_m@1000", "AR_l@1000"),
)
RECALLS = ("proposal_fast", "recall")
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
    for split in job.splits if job.task == "detection" else ():
        for settings, scorer in scorers(job, split):
            allowed = METRICS.get(scoring_class(job, scorer) or "")
            if allowed:
                yield from _names(settings["metric"], scorer, allowed)
            if allowed and "segm" in allowed and not settings["format_only"]:
                yield from _masks(job, settings["metric"])
            if scoring_class(job, scorer) in ("mmdet.CocoMetric", "mmdet.CocoDataset"):
                yield from _detection_limits(settings)
                yield from _items(settings)
                yield from _thresholds(settings)
            if allowed and job.framework.era == 2:
                yield from _recall_of_classes(job, settings["metric"], allowed)
            if scoring_class(job, scorer) in ("mmdet.VOCMetric", "mmdet.VOCDataset"):
                yield from _voc_table(job, split, settings)
        if job.framework.era == 2 and split.needed:
            yield from _joint_scores(split)


def _names(metric: Node, scorer: Node, allowed: tuple[str, ...]) -> Iterator[Problem]:
    asked = as_list(metric.value) if metric.written else []
    unknown = [name for name in asked if name not in allowed]
    takes_one = allowed == VOC_METRICS
    if unknown or (takes_one and len(asked) > 1):
        only = f"only one of {quoted(allowed)}" if takes_one else f"only {quoted(allowed, limit=6)}"
        kept = [name for name in asked if name in allowed][: 1 if takes_one else None] or [allowed[0]]
        yield Problem(
            "error",
            f"{scorer.type} can't give metric={metric.value!r}: it has {only}",
            at=metric,
            otherwise="the job stops when it builds the evaluator, or at its first validation",
            help=f"set metric={kept[0] if len(kept) == 1 else kept!r}",
            fix=Fix({metric.path: kept[0] if len(kept) == 1 else kept}),
        )
    elif isinstance(metric.value, tuple) and not takes_one:
        yield Problem(
            "error",
            f"{scorer.type} takes several metrics as a list, and reads the tuple {metric.value!r} as one name",
            at=metric,
            otherwise="the job stops when it builds the evaluator, or at its first validation",
            help=f"set metric={asked!r}",
            fix=Fix({metric.path: asked}, safe=True),
        )


def _masks(job: Job, metric: Node) -> Iterator[Problem]:
    asked = as_list(metric.value)
    if "segm" in asked and has_stock_heads(job) and not parts(job, *MASK_HEADS):
        kept = [name for name in asked if name != "segm"] or ["bbox"]
        yield Problem(
            "error",
            f"the metric 'segm' scores masks, but this {job.config['model'].type} predicts only boxes",
            at=metric,
            otherwise='the first validation stops with "segm is not in results"',
            help=f"set metric={kept!r}, or give the model a mask head",
            fix=Fix({metric.path: kept}),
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


def _items(settings: Node) -> Iterator[Problem]:
    items = settings["metric_items"]
    unknown = [item for item in as_list(items.value) if item not in COCO_ITEMS] if items.written else []
    if unknown and _runs_cocoeval(settings):
        yield Problem(
            "error",
            f"COCO's scores have no {quoted(unknown)}",
            at=items,
            otherwise="the first validation stops with a KeyError",
            help=f"choose from {quoted(COCO_ITEMS, limit=len(COCO_ITEMS))}",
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


def _recall_of_classes(job: Job, metric: Node, allowed: tuple[str, ...]) -> Iterator[Problem]:
    """mmdet 2 takes one array of proposals for each image, and these detectors give one for each class."""
    asked, model = [name for name in as_list(metric.value) if name in RECALLS and name in allowed], job.config["model"]
    if asked and has_stock_heads(job) and model.is_a("SingleStageDetector", "TwoStageDetector"):
        yield Problem(
            "error",
            f"in mmdet 2 the metric {asked[0]!r} scores only proposals, and this {model.type} predicts classes",
            at=metric,
            otherwise="the first validation stops with \"'list' object has no attribute 'ndim'\"",
            help=f"use {'mAP' if asked[0] == 'recall' else 'proposal'!r}, which reports recall too",
        )


def _joint_scores(split: Split) -> Iterator[Problem]:
    joint, first = split.node["separate_eval"], split.datasets[0]
    is_joined = isinstance(first.node["ann_file"].value, (list, tuple)) or split.node.type == "ConcatDataset"
    if joint.value is False and is_joined and any(dataset.node.is_a("CocoDataset") for dataset in split.datasets):
        yield Problem(
            "error",
            "mmdet 2 can't score several COCO files as one, which separate_eval=False asks for",
            at=joint,
            otherwise="building the dataset raises NotImplementedError",
            help="set separate_eval=True, or merge the files into one",
            fix=Fix({joint.path: True}),
        )


def _voc_table(job: Job, split: Split, settings: Node) -> Iterator[Problem]:
    dataset = split.datasets[0]
    folder, names = voc_folder(job, dataset) or "", dataset.classes.names or ()
    years = [year for year in (VOC_YEARS if job.framework.era == 3 else VOC_YEARS[:1]) if year in folder]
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
