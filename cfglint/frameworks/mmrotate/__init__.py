"""mmrotate 1 and 0.3. Each builds on the mmdet of its generation."""

from ..package import MmcvConfig, Package, Sign

MODELS = ("Rotated", "Oriented", "RoITransformer", "ReDet", "R3Det", "S2ANet", "GlidingVertex")


def _is_rotated_detector(config: MmcvConfig) -> bool:
    has_own_model = str(config.model.get("type")).startswith(MODELS)
    return has_own_model or config.data_mentions("DOTADataset", "HRSCDataset", "SARDataset", "RResize")


PACKAGES = (
    Package(
        "mmrotate",
        "detection",
        signs=(Sign(2, _is_rotated_detector),),
        log_marks=("default_scope = 'mmrotate'", "mmrotate/models", "mmrotate/apis", "- mmrotate -"),
    ),
)
