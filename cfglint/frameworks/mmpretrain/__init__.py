"""mmpretrain, and mmcls before it."""

from ..package import MmcvConfig, Package, Sign


def _is_classifier(config: MmcvConfig) -> bool:
    if not config.model:
        return config.data_mentions("data_prefix")
    return config.model.get("type") == "ImageClassifier"


PACKAGES = (
    Package("mmpretrain", "classification", log_marks=("default_scope = 'mmpretrain'", "mmpretrain/models")),
    Package(
        "mmcls",
        "classification",
        signs=(Sign(2, _is_classifier),),
        log_marks=("mmcls/models", "mmcls/apis", "- mmcls -"),
    ),
)
