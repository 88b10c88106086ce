"""The messages between the config loader and its child. They are plain dicts, so that neither starts more slowly.

Import this only for type checking: Python 3.7 has no TypedDict.
"""

from __future__ import annotations

from typing import Any, Literal, TypedDict

LoadStage = Literal["config", "override"]


class LoadRequest(TypedDict):
    """
    Attributes:
        draft: text to load in place of the file's own.
        stand_in: this is cfglint's own mmengine, and not the job's.
        legacy: act as mmcv 1.x does.
        fills_references, data_root: the edits that mmdet 2's script makes before the overrides apply.
    """

    file: str
    draft: str | None
    overrides: list[str]
    folder: str
    path: list[str]
    scratch: str
    stand_in: bool
    legacy: bool
    depth_limit: int
    fills_references: bool
    data_root: str | None


class LoadError(TypedDict):
    """`types` is the exception's class and then its ancestors. `chain` goes from the config to the file that failed."""

    stage: LoadStage
    types: list[str]
    text: str
    module: str | None
    chain: list[str]
    frames: list[tuple[str, int | None, str]]


class LoadReply(TypedDict, total=False):
    """Either `error`, or all the rest. `values` are as `values.encode` gives them, and `path` is what was added."""

    error: LoadError
    values: Any
    bases: dict[str, list[str]]
    lazy: bool
    path: list[str]
