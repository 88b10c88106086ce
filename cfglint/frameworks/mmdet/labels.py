"""The labels conventions of mmdet and mmyolo."""

from dataclasses import replace

from ..generations.labels import MMCV, MMENGINE

MMDET_2 = replace(
    MMCV,
    background="added",
    selects_by_name=True,
    keep_every_category=("LVISV05Dataset", "CocoPanopticDataset"),
    need_names=("XMLDataset",),
    semantic_loss="loss_seg",
    semantic_entropy="CrossEntropyLoss",
)
MMDET_3 = replace(
    MMDET_2,
    metainfo=MMENGINE.metainfo,
    keep_every_category=("LVISV05Dataset",),
    refuse_unlisted_names=("CocoPanopticDataset",),
    match_substrings=("CocoDataset",),
    palette="cover",
)
MMDET_1 = replace(MMDET_2, takes_classes=False, refuse_unlisted_names=("XMLDataset",))
