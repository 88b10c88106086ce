"""mmocr 1."""

from ..package import Package

PACKAGES = (Package("mmocr", log_marks=("default_scope = 'mmocr'", "mmocr/models")),)
