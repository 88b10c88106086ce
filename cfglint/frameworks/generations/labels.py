"""The labels conventions of each generation, and of annotations that are checked without a framework."""

from ...model.conventions.labels import LabelsConventions

MMENGINE = LabelsConventions()
MMCV = LabelsConventions()
NO_FRAMEWORK = LabelsConventions()
