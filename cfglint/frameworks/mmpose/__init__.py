"""mmpose 1. mmpose 0 is recognised only so that its configs aren't taken for mmdet's."""

from ..package import MmcvConfig, Package, Sign


def _is_pose_estimator(config: MmcvConfig) -> bool:
    return "keypoint_head" in config.model or config.data_mentions("data_cfg")


PACKAGES = (
    Package("mmpose", signs=(Sign(2, _is_pose_estimator),), log_marks=("default_scope = 'mmpose'", "mmpose/models")),
)
