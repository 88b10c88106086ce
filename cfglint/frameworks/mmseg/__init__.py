"""mmsegmentation 1 and 0, and the onedl fork."""

from ..package import MmcvConfig, Package, Sign


def _is_segmenter(config: MmcvConfig) -> bool:
    return "decode_head" in config.model or config.data_mentions("img_dir")


PACKAGES = (
    Package(
        "mmseg",
        "segmentation",
        signs=(Sign(2, _is_segmenter),),
        log_marks=("default_scope = 'mmseg'", "mmseg/models", "mmseg/apis", "- mmseg -", "/mmsegmentation/"),
    ),
)
