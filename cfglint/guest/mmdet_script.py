"""What `tools/train.py` of mmdet 2 does to a config before it applies `--cfg-options`, on plain values."""

from __future__ import annotations

import re
from functools import reduce
from operator import getitem
from typing import Any

REFERENCE = re.compile(r"\$\{([a-zA-Z\d_.]*)\}")


def with_references_filled(values: Any) -> Any:
    """As `replace_cfg_vals`: "${a.b}" stands for the value of that key, and `model_wrapper` takes the model's place."""

    def value_of(key: str) -> Any:
        try:
            return reduce(getitem, key.split("."), values)
        except (KeyError, TypeError):
            raise KeyError(f"${{{key}}} names no key of the config") from None

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return (list if isinstance(value, list) else tuple)(map(filled, value))
        if not isinstance(value, str):
            return value
        whole = REFERENCE.fullmatch(value)
        return value_of(whole[1]) if whole else REFERENCE.sub(lambda found: str(value_of(found[1])), value)

    result = filled(values)
    if result.get("model_wrapper") is not None:
        result["model"] = result.pop("model_wrapper")
    return result


def move_data_root(config: Any, root: str) -> None:
    """As `update_data_root`, which swaps the text of `data_root` in the strings under `data`, but enters no list."""
    if not isinstance(config.get("data_root"), str):
        raise AttributeError("MMDET_DATASETS is set, so tools/train.py needs a top-level data_root to replace")

    def move(settings: Any) -> None:
        for key, value in settings.items():
            if isinstance(value, dict):
                move(value)
            elif isinstance(value, str):
                settings[key] = value.replace(config["data_root"], root)

    move(config["data"])
    config["data_root"] = root
