"""What all frameworks of a generation share, and all that is assumed of a package that has no folder."""

from ..package import MmcvConfig, Package, Sign


def _is_rotated_detector(config: MmcvConfig) -> bool:
    return str(config.model.get("type")).startswith(("Rotated", "Oriented")) or config.data_mentions("DOTADataset")


def _is_pose_estimator(config: MmcvConfig) -> bool:
    return "keypoint_head" in config.model or config.data_mentions("data_cfg")


# These are recognised only so that their configs aren't taken for mmdet's.
PACKAGES = (
    Package("mmrotate", signs=(Sign(2, _is_rotated_detector),)),
    Package("mmpose", signs=(Sign(2, _is_pose_estimator),)),
)
