"""The config conventions of each generation, and of annotations that are checked without a framework."""

from ...model.conventions.config import ConfigConventions

MMENGINE = ConfigConventions()
MMCV = ConfigConventions()
NO_FRAMEWORK = ConfigConventions()
