from __future__ import annotations

from collections import Counter
from typing import Iterator

from cfglint.plugin import Job, Labels, Problem, listing, quoted, rule

from ..common import grouped
from .uses import Found, Use, merged, uses

EFFECTS = ["label-out-of-range", "class-empty", "splits-disagree", "class-order"]


@rule("category-repeated", explains=EFFECTS, needs_data=True)
def category_repeated(job: Job) -> Iterator[Problem]:
    """Two categories of a COCO file have the same name, or the same id.

    ## Why it matters

    Each entry takes a label, so a name that is listed twice pushes the later classes up by one, and the last onto the
    background. Some exports add an unused parent category under the name of the only class. Of two entries with one
    id, the later gets all the annotations.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```

    ## Wrong

    ```json sample_configs/data/coco/val.json
    {"images": [{"id": 7, "file_name": "007.jpg", "width": 64, "height": 48}],
     "categories": [{"id": 0, "name": "disc"}, {"id": 1, "name": "disc"},
                    {"id": 2, "name": "square"}, {"id": 3, "name": "wedge"}],
     "annotations": [{"id": 1, "image_id": 7, "category_id": 1, "bbox": [22, 4, 18, 18], "area": 277, "iscrowd": 0}]}
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```
    """
    return merged(
        found
        for use in uses(job, "coco", "coco_panoptic")
        if use.part.labels and use.part.labels.names
        for check in (_names, _ids)
        for found in check(use, use.part.labels)
    )


def _names(use: Use, labels: Labels) -> Iterator[Found]:
    """A name may be in the file as often as it is in the classes."""
    names = labels.names or ()
    split = use.job.split(use.part.split)
    configured = (use.dataset or split.datasets[0]).classes.names if split else None
    allowed, surplus = Counter(configured or ()), []
    seen: Counter[str] = Counter()
    for label, name in enumerate(names):
        seen[name] += 1
        if allowed[name] and seen[name] > allowed[name]:
            surplus.append(label)
    if not surplus:
        return
    repeated = list(dict.fromkeys(names[label] for label in surplus))
    ids = {name: [value for value, own in use.facts.categories if own == name] for name in repeated}
    shifted = use.selected & (labels.label >= surplus[0])
    is_harmful = shifted.any() or surplus != list(range(len(names) - len(surplus), len(names)))
    problem = use.problem(
        "error" if is_harmful else "warning",
        f"{use.file} lists the category {quoted(repeated)} more than once, and each entry takes a label",
        [
            listing([f"{name!r} has the ids {listing(ids[name])}" for name in repeated]),
            f"that makes {len(names):,} labels for {len(names) - len(surplus):,} classes",
            *([f"the label is too high in {use.share(shifted)}"] if shifted.any() else []),
        ],
        "they count as the next class, or as background" if is_harmful else None,
        "remove the surplus entry or rename it, and point any of its annotations at the other",
    )
    yield use, "name", problem


def _ids(use: Use, labels: Labels) -> Iterator[Found]:
    by_id = grouped(dict.fromkeys(use.facts.categories), lambda category: category[0])
    wanted = set(labels.names or ())
    shared = {
        value: [name for _, name in entries]
        for value, entries in by_id.items()
        if len(entries) > 1 and any(name in wanted for _, name in entries)
    }
    if shared:
        problem = use.problem(
            "error",
            f"categories in {use.file} share the id {quoted(shared)}",
            [listing([f"{value!r} is {quoted(names)}" for value, names in shared.items()])],
            "their annotations all get one label",
            "give each category an id of its own, and update the annotations' category_id",
        )
        yield use, "id", problem
