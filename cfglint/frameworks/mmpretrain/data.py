"""The data conventions of mmpretrain and mmcls."""

from dataclasses import replace

from ..generations.data import MMCV, MMENGINE

MMPRETRAIN_1 = replace(
    MMENGINE,
    may_omit_labels=True,
    data_list_datasets="type='BaseDataset', or MultiLabelDataset",
    wrappers=replace(MMENGINE.wrappers, k_fold=("KFoldDataset",), compare_metainfo=("mmengine.ConcatDataset",)),
)
MMCLS_0 = replace(
    MMCV,
    wrappers=replace(
        MMCV.wrappers, k_fold=("KFoldDataset",), not_evaluable=("mmcls.RepeatDataset", "mmcls.ClassBalancedDataset")
    ),
)
