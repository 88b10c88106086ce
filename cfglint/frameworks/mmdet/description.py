"""The descriptions of mmdet and mmyolo."""

from dataclasses import replace

from ...model.description import Description
from . import config, data, evaluation, labels, network, pipeline, planner

MMDET_3 = Description(
    planner=planner.MMDET_3,
    config=config.MMDET_3,
    data=data.MMDET_3,
    labels=labels.MMDET_3,
    pipeline=pipeline.MMDET_3,
    network=network.MMDET_3,
    evaluation=evaluation.MMDET_3,
)
MMDET_2 = Description(
    planner=planner.MMDET_2,
    config=config.MMDET_2,
    data=data.MMDET_2,
    labels=labels.MMDET_2,
    pipeline=pipeline.MMDET_2,
    network=network.MMDET_2,
    evaluation=evaluation.MMDET_2,
)
MMDET_1 = Description(
    planner=planner.MMDET_1,
    config=config.MMDET_1,
    data=data.MMDET_1,
    labels=labels.MMDET_1,
    pipeline=pipeline.MMDET_1,
    network=network.MMDET_1,
    evaluation=evaluation.MMDET_1,
)
DESCRIPTIONS = {("mmdet", 3): MMDET_3, ("mmyolo", 3): MMDET_3, ("mmdet", 2): MMDET_2, ("mmdet", 1): MMDET_1}
BEFORE_RELEASE = {("mmdet", 2): {(2, 13): replace(MMDET_2, network=network.EARLY_MMDET_2)}}
