"""What mmdet 2's `tools/train.py` changes in a config before the overrides apply."""

from __future__ import annotations

import os
import re
from typing import Mapping

from ...config.loader import ScriptEdits
from ...source.environment import Environment

FIRST_MINOR_THAT_CALLS = {"update_data_root": 23, "replace_cfg_vals": 25}


def edits_of_mmdet_2(values: Mapping[str, object], environment: Environment, script: str) -> ScriptEdits | None:
    """The edits of a project's `script`, or else of the installed release; None if they leave this config as it is."""
    has_references = "model_wrapper" in values or "${" in repr(values)
    fills_references = has_references and _calls("replace_cfg_vals", script, environment)
    data_root = os.environ.get("MMDET_DATASETS") if _calls("update_data_root", script, environment) else None
    if not fills_references and data_root is None:
        return None
    return ScriptEdits(fills_references, data_root)


def _calls(function: str, script: str, environment: Environment) -> bool:
    if script:
        return bool(re.search(rf"(?m)^[^#\n]*\b{function}\(", script))
    release = re.match(r"2\.(\d+)", environment.version("mmdet") or "")
    return release is None or int(release[1]) >= FIRST_MINOR_THAT_CALLS[function]
