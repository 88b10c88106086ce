"""The evaluation conventions of mmpretrain and mmcls."""

from __future__ import annotations

from dataclasses import replace

from ...config.node import Node
from ...model.conventions.evaluation import Metric, TopK
from ..generations.evaluation import MMCV, MMENGINE, RANKED_WORDS, entries

ITEMS = ("precision", "recall", "f1-score", "support")
MMCLS_OPTIONS = ("topk", "thrs", "thr", "average_mode")
MMCLS_TOPK = (1, 5)


def _accuracy_scores(settings: Node) -> list[str] | None:
    return [f"top{k}" for k in entries(settings["topk"])] if len(entries(settings["thrs"])) <= 1 else None


def _accuracy_topk(settings: Node) -> TopK | None:
    return TopK(settings["topk"], (int, tuple, list)) if settings["topk"] else None


def _single_label_scores(settings: Node) -> list[str] | None:
    has_plain_names = len(entries(settings["thrs"])) <= 1 and settings["average"].value == "macro"
    return entries(settings["items"]) if has_plain_names else None


def _multi_label_topk(settings: Node) -> TopK | None:
    return TopK(settings["topk"], (int,)) if settings["thr"].value is None and settings["topk"] else None


def _always(settings: Node) -> bool:
    return True


def _mmcls_asked(settings: Node) -> list[str]:
    return entries(settings["metric"]) or ["accuracy"]


def _mmcls_scores(settings: Node) -> list[str] | None:
    options = settings["metric_options"]
    if options["thrs"].value is not None:
        return None
    topk = options["topk"].value or MMCLS_TOPK
    accuracies = [f"accuracy_top-{k}" for k in topk] if isinstance(topk, (list, tuple)) else ["accuracy"]
    scores = []
    for name in _mmcls_asked(settings):
        scores += accuracies if name == "accuracy" else [name]
    return scores


def _mmcls_topk(settings: Node) -> TopK | None:
    if "accuracy" not in _mmcls_asked(settings):
        return None
    return TopK(settings["metric_options"]["topk"], (int, tuple), default=MMCLS_TOPK)


def _mmcls_makes_one_hot(settings: Node) -> bool:
    return any(name in ("precision", "recall", "f1_score") for name in _mmcls_asked(settings))


BY_CLASS = Metric("labels", ITEMS, names_key="items", makes_one_hot=_always)

MMPRETRAIN_1 = replace(
    MMENGINE,
    metrics={
        "mmpretrain.Accuracy": Metric("labels", reports=_accuracy_scores, topk=_accuracy_topk),
        "mmpretrain.SingleLabelMetric": replace(BY_CLASS, reports=_single_label_scores),
        "mmpretrain.MultiLabelMetric": replace(BY_CLASS, topk=_multi_label_topk),
        "mmpretrain.AveragePrecision": Metric("labels", makes_one_hot=_always),
    },
    ranked_words=RANKED_WORDS,
    unpredicting_models=("BaseSelfSupervisor",),
    accuracy_topk_types=(tuple, list),
    multi_label_topk_types=(int,),
)
MMCLS_0 = replace(
    MMCV,
    metrics={
        "mmcls.BaseDataset": Metric(
            "labels",
            ("accuracy", "precision", "recall", "f1_score", "support"),
            reports=_mmcls_scores,
            nested_options=MMCLS_OPTIONS,
            topk=_mmcls_topk,
            makes_one_hot=_mmcls_makes_one_hot,
        ),
        "mmcls.MultiLabelDataset": Metric(
            "labels", ("mAP", "CP", "CR", "CF1", "OP", "OR", "OF1"), nested_options=MMCLS_OPTIONS
        ),
    },
    ranked_words=RANKED_WORDS,
    accuracy_topk_types=(int, tuple),
)
