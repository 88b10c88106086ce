"""mmdet3d 1.1 and later."""

from ..package import Package

PACKAGES = (Package("mmdet3d", log_marks=("default_scope = 'mmdet3d'", "mmdet3d/models")),)
