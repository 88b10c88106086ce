from __future__ import annotations

from typing import Any, Iterator

from cfglint.plugin import Dataset, Job, Problem, count, quoted, rule

from ..common import grouped

WHEN_DRAWN = "drawing a prediction raises"


@rule("palette-mismatch", follows=["classes-string"], explains=["num-classes-mismatch"])
def palette_mismatch(job: Job) -> Iterator[Problem]:
    """A dataset's palette doesn't have a colour for each class.

    ## Why it matters

    mmseg 1 refuses to build the dataset. mmdet and mmseg 0 fail only when they draw, so there it is a warning unless
    the visualization hook is on. A missing comma between two class names shows up this way too.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    train_dataloader = dict(dataset=dict(metainfo=dict(palette=[[0, 0, 0], [255, 0, 0]])))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    train_dataloader = dict(dataset=dict(metainfo=dict(palette=[[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]])))
    ```
    """
    wrong = [dataset for dataset in job.datasets if _is_wrong(job, dataset)]
    for datasets in grouped(wrong, lambda data: (data.classes.names, len(_palette(job, data)))).values():
        first = datasets[0]
        names, colours = first.classes.names or (), len(_palette(job, first))
        is_refused = job.task == "segmentation" and job.framework.era == 3
        is_drawn = job.config["default_hooks"]["visualization"]["draw"] and any(d.split != "train" for d in datasets)
        key = first.node["metainfo"]["palette"] if job.framework.era == 3 else first.node["palette"]
        advice = f"give it {count(len(names), 'colour')}"
        yield Problem(
            "error" if is_refused or is_drawn else "warning",
            f"the palette has {count(colours, 'colour')}, but there are {count(len(names), 'class')}",
            at=key,
            details=[
                f"the classes are {quoted(names, limit=5)}",
                *([] if key.written else [f"the palette is {first.node.type}'s"]),
            ],
            otherwise="building the dataset raises a ValueError" if is_refused else WHEN_DRAWN,
            help=f"look for a missing comma between the names, or {advice}" if colours > len(names) else advice,
            about=[dataset.node for dataset in datasets] if colours > len(names) or not is_refused else [key],
        )


def _palette(job: Job, dataset: Dataset) -> Any:
    node = dataset.node
    given = node["metainfo"]["palette"] if job.framework.era == 3 else node["palette"]
    if given.written or job.framework.era < 3 or node.definition is None:
        return given.value
    built_in = node.definition.attribute("METAINFO")
    return built_in.get("palette") if isinstance(built_in, dict) else None


def _is_wrong(job: Job, dataset: Dataset) -> bool:
    palette, classes = _palette(job, dataset), dataset.classes
    if not classes.names or not isinstance(palette, (list, tuple)) or not palette or dataset.node.definition is None:
        return False
    if job.task == "detection":
        is_drawable = job.framework.era == 3 and dataset.split != "train"
        return is_drawable and isinstance(palette, list) and len(palette) < len(classes.names)
    if job.task != "segmentation" or len(palette) == len(classes.names):
        return False
    if not classes.built_in or classes.built_in == classes.names:
        return True
    # A subset picks its colours by their positions among the built-in classes.
    positions = [position for position, name in enumerate(classes.built_in) if name in classes.names]
    return job.framework.era == 3 and len(palette) <= max([*positions, len(classes.names)])
