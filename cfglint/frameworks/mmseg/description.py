"""The descriptions of mmseg."""

from ...model.description import Description
from . import config, data, evaluation, labels, network, pipeline, planner

MMSEG_1 = Description(
    planner=planner.MMSEG_1,
    config=config.MMSEG_1,
    data=data.MMSEG_1,
    labels=labels.MMSEG_1,
    pipeline=pipeline.MMSEG_1,
    network=network.MMSEG_1,
    evaluation=evaluation.MMSEG_1,
)
MMSEG_0 = Description(
    planner=planner.MMSEG_0,
    config=config.MMSEG_0,
    data=data.MMSEG_0,
    labels=labels.MMSEG_0,
    pipeline=pipeline.MMSEG_0,
    network=network.MMSEG_0,
    evaluation=evaluation.MMSEG_0,
)
DESCRIPTIONS = {("mmseg", 3): MMSEG_1, ("mmseg", 2): MMSEG_0}
