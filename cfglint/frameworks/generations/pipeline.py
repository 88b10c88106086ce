"""The pipeline conventions of each generation, and of annotations that are checked without a framework."""

from ...model.conventions.pipeline import PipelineConventions

MMENGINE = PipelineConventions()
MMCV = PipelineConventions()
NO_FRAMEWORK = PipelineConventions()
