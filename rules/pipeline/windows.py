from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

import numpy as np

from cfglint.plugin import Job, Node, Problem, rule

from ..shared.segmenters import stock_segmenter
from ..shared.shapes import input_shapes
from .pipelines import conventions_of

if TYPE_CHECKING:
    from ..shared.shapes import Sizes

AT_VALIDATION = "the first evaluation stops"


def _sides(key: Node) -> Sizes | None:
    """Returns a height and a width in the config as width and height; None if it holds no such pair."""
    sides = [side.get(int) or 0 for side in key]
    return np.array(sides[::-1]) if len(sides) == 2 and min(sides) > 0 else None


def window_of(job: Job) -> Sizes | None:
    """Returns the width and height of the sliding window; None if whole images are predicted."""
    settings = job.config["model"]["test_cfg"]
    return _sides(settings["crop_size"]) if settings["mode"].value == "slide" else None


@rule("inference-mode-invalid")
def inference_mode_invalid(job: Job) -> Iterator[Problem]:
    """A segmenter's `test_cfg` has no usable mode, or sliding windows that don't cover the image.

    ## Why it matters

    Training never reads it, so the job stops at the first validation. Lowering `crop_size` and leaving the inherited
    `stride` is the usual way to get gaps between the windows.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(test_cfg=dict(mode='slide', crop_size=(16, 16), stride=(32, 32)))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(test_cfg=dict(mode='slide', crop_size=(16, 16), stride=(12, 12)))
    ```
    """
    model, evaluated = stock_segmenter(job), [split for split in job.splits if split.name != "train"]
    if model is None or not evaluated:
        return
    settings = model["test_cfg"]
    if settings.value is None and conventions_of(job).reads_top_level_test_cfg:
        settings = job.config["test_cfg"]
    mode, window, stride = settings["mode"], _sides(settings["crop_size"]), _sides(settings["stride"])
    if mode.value == "whole":
        return
    if mode.value != "slide":
        key, summary = mode, f"{mode.key} is {mode.value!r}, and not 'whole' or 'slide'"
        advice = "set test_cfg=dict(mode='whole')"
    elif window is None or stride is None:
        key = settings["crop_size" if window is None else "stride"]
        summary = f"mode='slide' needs a height and a width in {key.key}, which is {key.value!r}"
        advice = "give it two positive integers"
    else:
        yield from _gaps(job, settings, window, stride)
        return
    about = [split.node for split in evaluated]
    yield Problem("error", summary, at=key, otherwise=AT_VALIDATION, help=advice, about=about)


def _gaps(job: Job, settings: Node, window: Sizes, stride: Sizes) -> Iterator[Problem]:
    """The last window is moved back to the edge, so two windows cover any side of up to twice their own."""
    skips_pixels = stride > window
    if not skips_pixels.any():
        return
    uncovered, is_unsure = [], False
    for dataset in job.datasets:
        if dataset.split == "train":
            continue
        shapes = input_shapes(job, dataset)
        if shapes is None:
            is_unsure = True
        elif ((shapes.image > 2 * window) & skips_pixels).any():
            uncovered.append(dataset.node)
    if uncovered or is_unsure:
        yield Problem(
            "error" if uncovered else "warning",
            f"the windows' stride={settings['stride'].value} exceeds their crop_size={settings['crop_size'].value}",
            at=settings["stride"],
            otherwise="some pixels lie in no window, and evaluation stops on an assertion",
            help="keep the stride at or below the crop; the stock configs use about two thirds of it",
            about=uncovered,
        )
