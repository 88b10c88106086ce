"""The descriptions of mmpretrain and mmcls."""

from ...model.description import Description
from . import config, data, evaluation, labels, network, pipeline, planner

MMPRETRAIN_1 = Description(
    planner=planner.MMPRETRAIN_1,
    config=config.MMPRETRAIN_1,
    data=data.MMPRETRAIN_1,
    labels=labels.MMPRETRAIN_1,
    pipeline=pipeline.MMPRETRAIN_1,
    network=network.MMPRETRAIN_1,
    evaluation=evaluation.MMPRETRAIN_1,
)
MMCLS_0 = Description(
    planner=planner.MMCLS_0,
    config=config.MMCLS_0,
    data=data.MMCLS_0,
    labels=labels.MMCLS_0,
    pipeline=pipeline.MMCLS_0,
    network=network.MMCLS_0,
    evaluation=evaluation.MMCLS_0,
)
DESCRIPTIONS = {("mmpretrain", 3): MMPRETRAIN_1, ("mmcls", 3): MMPRETRAIN_1, ("mmcls", 2): MMCLS_0}
