"""The evaluation conventions of each generation, and of annotations that are checked without a framework."""

from ...model.conventions.evaluation import EvaluationConventions

MMENGINE = EvaluationConventions()
MMCV = EvaluationConventions()
NO_FRAMEWORK = EvaluationConventions()
