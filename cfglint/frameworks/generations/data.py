"""The data conventions of each generation, and of annotations that are checked without a framework."""

from ...model.conventions.data import DataConventions

MMENGINE = DataConventions()
MMCV = DataConventions()
NO_FRAMEWORK = DataConventions()
