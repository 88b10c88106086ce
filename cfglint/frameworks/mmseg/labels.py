"""The labels conventions of mmseg."""

from dataclasses import replace

from ...model.conventions.labels import IgnoreKey
from ..generations.labels import MMCV, MMENGINE

MMSEG_0 = replace(
    MMCV,
    background="listed",
    scores_each_name=True,
    palette="match",
    plain_dataset="CustomDataset",
    loader_reduces_zero=True,
    ignoring_losses={
        "TverskyLoss": IgnoreKey(),
        "DiceLoss": IgnoreKey(unless=("exponent", None)),  # In later releases it has no exponent, and masks no pixel.
        "OhemCrossEntropy": IgnoreKey("ignore_label"),
    },
    ignoring_transforms={"RandomCrop": IgnoreKey(unless=("cat_max_ratio", 1)), "GenerateEdge": IgnoreKey()},
)
MMSEG_1 = replace(
    MMSEG_0,
    metainfo=MMENGINE.metainfo,
    checks_palette=True,
    plain_dataset="BaseSegDataset",
    loader_reduces_zero=False,
    ignoring_metrics={"IoUMetric": IgnoreKey()},
    open_vocabulary_heads=("SideAdapterCLIPHead",),
)
