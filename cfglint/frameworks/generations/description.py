"""The descriptions of an unknown package of each generation, and of no framework at all."""

from ...model.description import Description
from . import config, data, evaluation, labels, network, pipeline, planner

MMENGINE = Description(
    planner=planner.MMENGINE,
    config=config.MMENGINE,
    data=data.MMENGINE,
    labels=labels.MMENGINE,
    pipeline=pipeline.MMENGINE,
    network=network.MMENGINE,
    evaluation=evaluation.MMENGINE,
)
MMCV = Description(
    planner=planner.MMCV,
    config=config.MMCV,
    data=data.MMCV,
    labels=labels.MMCV,
    pipeline=pipeline.MMCV,
    network=network.MMCV,
    evaluation=evaluation.MMCV,
)
NO_FRAMEWORK = Description(
    planner=planner.NO_FRAMEWORK,
    config=config.NO_FRAMEWORK,
    data=data.NO_FRAMEWORK,
    labels=labels.NO_FRAMEWORK,
    pipeline=pipeline.NO_FRAMEWORK,
    network=network.NO_FRAMEWORK,
    evaluation=evaluation.NO_FRAMEWORK,
)
DESCRIPTIONS = {("mmengine", 3): MMENGINE, ("mmcv", 2): MMCV}
