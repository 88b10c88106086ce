from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

import numpy as np

from cfglint.plugin import Job, Node, Problem, rule

from ..shared.segmenters import input_sizes, stock_segmenter

if TYPE_CHECKING:
    from ..shared.shapes import Sizes

AT_VALIDATION = "the first evaluation stops"


def _sides(key: Node) -> Sizes | None:
    """A height and width in the config, as width and height."""
    sides = [side.get(int) or 0 for side in key]
    return np.array(sides[::-1]) if len(sides) == 2 and min(sides) > 0 else None


def window_of(job: Job) -> Sizes | None:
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
    settings = (
        model["test_cfg"] if model["test_cfg"].value is not None or job.framework.era == 3 else job.config["test_cfg"]
    )
    mode, about = settings["mode"], [split.node for split in evaluated]
    if mode.value not in ("whole", "slide"):
        summary = f"{mode.key} is {mode.value!r}, and not 'whole' or 'slide'"
        yield Problem(
            "error", summary, mode, otherwise=AT_VALIDATION, help="set test_cfg=dict(mode='whole')", about=about
        )
    elif mode.value == "slide":
        window, stride = _sides(settings["crop_size"]), _sides(settings["stride"])
        if window is None or stride is None:
            key = settings["crop_size" if window is None else "stride"]
            summary = f"mode='slide' needs a height and a width in {key.key}, which is {key.value!r}"
            yield Problem(
                "error", summary, key, otherwise=AT_VALIDATION, help="give it two positive integers", about=about
            )
        elif (stride > window).any():
            yield from _gaps(job, settings, window, stride)


def _gaps(job: Job, settings: Node, window: Sizes, stride: Sizes) -> Iterator[Problem]:
    """The last window is moved back to the edge, so two windows cover any side of up to twice their own."""
    datasets = [dataset for dataset in job.datasets if dataset.split != "train"]
    sizes = [input_sizes(job, dataset) for dataset in datasets]
    torn = [
        data for data, sized in zip(datasets, sizes) if sized and ((sized[1] > 2 * window) & (stride > window)).any()
    ]
    if torn or not all(sizes):
        yield Problem(
            "error" if torn else "warning",
            f"the windows' stride={settings['stride'].value} exceeds their crop_size={settings['crop_size'].value}",
            at=settings["stride"],
            otherwise="some pixels lie in no window, and evaluation stops on an assertion",
            help="keep the stride at or below the crop; the stock configs use about two thirds of it",
            about=[dataset.node for dataset in torn],
        )
