"""The pipeline conventions of each generation, and of annotations that are checked without a framework."""

from ...model.conventions.pipeline import PipelineConventions
from . import transforms

MMENGINE = PipelineConventions(transforms=transforms.MMENGINE, has_preprocessor=True, packs_every_target=True)
MMCV = PipelineConventions(
    transforms=transforms.MMCV,
    packer="Collect",
    reads_top_level_test_cfg=True,
    suppliers={"flip": "RandomFlip", "flip_direction": "RandomFlip", "img_norm_cfg": "Normalize", "pad_shape": "Pad"},
)
NO_FRAMEWORK = PipelineConventions(is_required=False)
