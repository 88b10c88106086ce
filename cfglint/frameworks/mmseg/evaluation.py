"""The evaluation conventions of mmseg."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ...config.node import Node
from ...model.conventions.evaluation import Metric
from ..generations.evaluation import MMCV, MMENGINE, RANKED_WORDS, entries

SCORES = {"mIoU": ("mIoU", "mAcc"), "mDice": ("mDice", "mAcc"), "mFscore": ("mFscore", "mPrecision", "mRecall")}


def _scores(names_key: str, settings: Node) -> list[str]:
    asked = entries(settings[names_key]) or ["mIoU"]
    return [*dict.fromkeys(score for name in asked for score in SCORES.get(name, ())), "aAcc"]


def _overlaps(names_key: str) -> Metric:
    return Metric("pixels", tuple(SCORES), names_key, reports=partial(_scores, names_key))


MMSEG_1 = replace(
    MMENGINE,
    metrics={"mmseg.IoUMetric": _overlaps("iou_metrics")},
    ranked_words=RANKED_WORDS,
    classless_datasets=("BaseSegDataset",),
)
MMSEG_0 = replace(
    MMCV,
    metrics={
        "mmseg.CustomDataset": _overlaps("metric"),
        "mmseg.CityscapesDataset": Metric("pixels", (*SCORES, "cityscapes")),
    },
    ranked_words=RANKED_WORDS,
    classless_datasets=("CustomDataset",),
)
