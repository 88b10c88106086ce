"""Settings that name one of the validation scores. It serves every task."""

from __future__ import annotations

import re
from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, near_match, quoted, rule

from ..shared.detectors import as_list, scorers, scoring_class

COCO_ITEMS = ("mAP", "mAP_50", "mAP_75", "mAP_s", "mAP_m", "mAP_l")
SEGMENTATION_KEYS = {
    "mIoU": ("mIoU", "mAcc"),
    "mDice": ("mDice", "mAcc"),
    "mFscore": ("mFscore", "mPrecision", "mRecall"),
}
PANOPTIC_KEYS = [score + part for score in ("PQ", "SQ", "RQ") for part in ("", "_th", "_st")]
# Scores whose names depend on the class names or on thresholds.
OPEN_ENDED = re.compile(r"_precision$|_copypaste$|^(IoU|Acc|Dice|Fscore|Precision|Recall)\.|(^|/)AP\d+$")
RANKED_WORDS = ("acc", "top", "ar@", "auc", "precision", "map", "mdice", "miou", "loss")


@rule("metric-key-unknown", follows=["metric-unavailable", "cls-metric-unknown"])
def metric_key_unknown(job: Job) -> Iterator[Problem]:
    """`save_best` or a `monitor` names a score that validation doesn't report, or doesn't say which way is better.

    ## Why it matters

    The job stops with a KeyError after its first validation, and early stopping never happens. In mmengine a score's
    name starts with its metric's prefix, as in `coco/bbox_mAP` and `accuracy/top1`.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    default_hooks = dict(checkpoint=dict(type='CheckpointHook', save_best='bbox_mAP'))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    default_hooks = dict(checkpoint=dict(type='CheckpointHook', save_best='coco/bbox_mAP'))
    ```
    """
    reported = _reported(job)
    for setting, is_fatal in _settings(job):
        for key in (key for key in as_list(setting.value) if isinstance(key, str) and key != "auto"):
            if reported and key not in reported and not OPEN_ENDED.search(key):
                yield _unknown(setting, key, reported, is_fatal)
            elif setting.path[-1] == "save_best" and setting.parent is not None and job.task != "other":
                yield from _unranked(setting, setting.parent, key)


def _settings(job: Job) -> Iterator[tuple[Node, bool]]:
    """Each key that names a score, and whether a wrong name stops the job."""
    config = job.config
    if job.framework.era < 3:
        yield config["evaluation"]["save_best"], True
        return
    for hook in [*config["default_hooks"], *config["custom_hooks"].each()]:
        if hook.type == "CheckpointHook" or (hook.path[-1] == "checkpoint" and hook.type is None):
            yield hook["save_best"], True
        elif hook.type == "EarlyStoppingHook":
            yield hook["monitor"], bool(hook["strict"])
    for scheduler in config["param_scheduler"].each():
        if (scheduler.type or "").startswith("ReduceOnPlateau") and scheduler.is_stock:
            yield scheduler["monitor"], True


def _reported(job: Job) -> list[str] | None:
    """The names of the validation scores, if all are known."""
    split, loop = job.split("val"), job.config["val_cfg"].type
    if split is None or loop not in (None, "ValLoop") or (job.framework.era < 3 and len(split.datasets) > 1):
        return None
    reported = []
    for settings, scorer in scorers(job, split):
        keys = _keys(scoring_class(job, scorer), settings)
        if keys is None or settings["format_only"] or "metrics" in settings.path:
            return None
        prefix = settings["prefix"].get(str) or (scorer.definition and scorer.definition.attribute("default_prefix"))
        reported += [f"{prefix}/{key}" if prefix and job.framework.era == 3 else key for key in keys]
    return reported


def _keys(scorer: str | None, settings: Node) -> list[str] | None:
    asked = [str(name) for name in as_list(settings["metric"].value)]
    if scorer in ("mmdet.CocoMetric", "mmdet.CocoDataset") and set(asked) <= {"bbox", "segm"}:
        items = as_list(settings["metric_items"].value) or COCO_ITEMS
        return [f"{metric}_{item}" for metric in asked or ["bbox"] for item in items]
    if scorer in ("mmdet.VOCMetric", "mmdet.VOCDataset") and asked in ([], ["mAP"]):
        return ["mAP"]
    if scorer == "mmdet.CocoPanopticMetric":
        return PANOPTIC_KEYS
    if scorer in ("mmseg.IoUMetric", "mmseg.CustomDataset"):
        asked = asked or [str(name) for name in as_list(settings["iou_metrics"].value)] or ["mIoU"]
        return [*dict.fromkeys(key for name in asked for key in SEGMENTATION_KEYS.get(name, ())), "aAcc"]
    if scorer == "mmpretrain.Accuracy" and len(as_list(settings["thrs"].value)) <= 1:
        return [f"top{k}" for k in as_list(settings["topk"].value)]
    if scorer == "mmpretrain.SingleLabelMetric" and len(as_list(settings["thrs"].value)) <= 1:
        items, average = as_list(settings["items"].value), settings["average"].value
        return [str(item) for item in items] if average == "macro" else None
    if scorer == "mmcls.BaseDataset" and settings["metric_options"]["thrs"].value is None:
        topk = settings["metric_options"]["topk"].value or (1, 5)
        accuracies = [f"accuracy_top-{k}" for k in topk] if isinstance(topk, (list, tuple)) else ["accuracy"]
        return [key for name in asked or ["accuracy"] for key in (accuracies if name == "accuracy" else [name])]
    return None


def _unknown(setting: Node, key: str, reported: list[str], is_fatal: bool) -> Problem:
    same = [name for name in reported if name.rpartition("/")[2].lower() == key.rpartition("/")[2].lower()]
    meant = same[0] if len(same) == 1 else near_match(key, reported)
    is_single = isinstance(setting.value, str)
    return Problem(
        "error" if is_fatal else "warning",
        f"{setting.path[-1]} names the score {key!r}, which validation doesn't report",
        at=setting,
        details=[f"it reports {quoted(reported, limit=6)}"],
        otherwise="the job stops after its first validation" if is_fatal else "training never stops early",
        help=f"did you mean {meant!r}?" if meant else "name one of those",
        fix=Fix({setting.path: meant}, safe=len(same) == 1) if meant and is_single else None,
    )


def _unranked(setting: Node, hook: Node, key: str) -> Iterator[Problem]:
    is_told = any(hook[name].written and hook[name] for name in ("rule", "greater_keys", "less_keys"))
    if not is_told and not any(word in key.lower() for word in RANKED_WORDS):
        yield Problem(
            "error",
            f"save_best={key!r} needs a `rule`, since its name doesn't tell whether more is better",
            at=setting,
            otherwise='the job stops when it starts, with "Cannot infer the rule"',
            help="add rule='greater', or rule='less'",
            fix=Fix({hook["rule"].path: "greater"}),
        )
