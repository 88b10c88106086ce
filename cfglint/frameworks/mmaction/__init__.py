"""mmaction2 1."""

from ..package import Package

PACKAGES = (Package("mmaction", log_marks=("default_scope = 'mmaction'", "mmaction/models")),)
