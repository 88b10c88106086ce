"""What mmdet 2's `tools/train.py` changes in a config before the overrides apply."""

from __future__ import annotations

import math
import os
import re
from typing import Mapping

from ...config.loader import ScriptEdits
from ...source.environment import Environment

FIRST_MINOR_WITH_DATA_ROOT = 23
FIRST_MINOR_WITH_REFERENCES = 25


def edits_of_mmdet_2(values: Mapping[str, object], environment: Environment) -> ScriptEdits | None:
    """The edits of the installed release, or of the last one; None if they would leave this config as it is."""
    release = re.match(r"2\.(\d+)", environment.version("mmdet") or "")
    minor = int(release[1]) if release else math.inf
    has_references = "model_wrapper" in values or "${" in repr(values)
    fills_references = has_references and minor >= FIRST_MINOR_WITH_REFERENCES
    data_root = os.environ.get("MMDET_DATASETS") if minor >= FIRST_MINOR_WITH_DATA_ROOT else None
    if not fills_references and data_root is None:
        return None
    return ScriptEdits(fills_references, data_root)
