from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Dataset, Job, Node, Problem, count, quoted, rule

from ..common import grouped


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
    for datasets in grouped(wrong, lambda data: (data.classes.names, _colours(job, data))).values():
        yield _problem(job, datasets)


def _key(job: Job, dataset: Dataset) -> Node:
    metainfo = job.framework.description.labels.metainfo
    return dataset.node[metainfo]["palette"] if metainfo else dataset.node["palette"]


def _palette(job: Job, dataset: Dataset) -> object:
    """The config's palette, or else the one in the class's `METAINFO`. None if there is neither."""
    given, definition = _key(job, dataset), dataset.node.definition
    if given.written or definition is None or job.framework.description.labels.metainfo is None:
        return given.value
    built_in = definition.attribute("METAINFO")
    return built_in.get("palette") if isinstance(built_in, dict) else None


def _colours(job: Job, dataset: Dataset) -> int:
    palette = _palette(job, dataset)
    return len(palette) if isinstance(palette, (list, tuple)) else 0


def _is_wrong(job: Job, dataset: Dataset) -> bool:
    conventions, classes, colours = job.framework.description.labels, dataset.classes, _colours(job, dataset)
    if not conventions.palette or not classes.names or not colours or dataset.node.definition is None:
        return False
    if conventions.palette == "cover":  # A tuple is one colour for every class.
        return dataset.split != "train" and isinstance(_palette(job, dataset), list) and colours < len(classes.names)
    if colours == len(classes.names):
        return False
    if not classes.built_in or classes.built_in == classes.names:
        return True
    # A subset picks its colours by their positions among the built-in classes.
    chosen = set(classes.names)
    positions = [position for position, name in enumerate(classes.built_in) if name in chosen]
    return conventions.checks_palette and colours <= max([*positions, len(classes.names)])


def _problem(job: Job, datasets: list[Dataset]) -> Problem:
    first = datasets[0]
    names, colours, key = first.classes.names or (), _colours(job, first), _key(job, first)
    is_refused = job.framework.description.labels.checks_palette
    is_drawn = job.config.at("default_hooks.visualization.draw") and any(data.split != "train" for data in datasets)
    details = [f"the classes are {quoted(names, limit=5)}"]
    if not key.written:
        details.append(f"the palette is {first.node.type}'s")
    advice = f"give it {count(len(names), 'colour')}"
    return Problem(
        "error" if is_refused or is_drawn else "warning",
        f"the palette has {count(colours, 'colour')}, but there are {count(len(names), 'class')}",
        at=key,
        details=details,
        otherwise="building the dataset raises a ValueError" if is_refused else "drawing a prediction raises",
        help=f"look for a missing comma between the names, or {advice}" if colours > len(names) else advice,
        about=[dataset.node for dataset in datasets] if colours > len(names) or not is_refused else [key],
    )
