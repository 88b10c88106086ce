"""The network conventions of each generation, and of annotations that are checked without a framework."""

from ...model.conventions.network import NetworkConventions

MMENGINE = NetworkConventions()
MMCV = NetworkConventions()
NO_FRAMEWORK = NetworkConventions()
