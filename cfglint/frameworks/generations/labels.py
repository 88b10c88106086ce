"""The labels conventions of each generation, and of annotations that are checked without a framework."""

from ...model.conventions.labels import LabelsConventions

MMENGINE = LabelsConventions(metainfo="metainfo")
MMCV = LabelsConventions()
NO_FRAMEWORK = LabelsConventions(set_by_flags=True, numbered_formats=("label_list", "box_list", "masks", "yolo"))
