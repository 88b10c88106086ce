from __future__ import annotations

import unicodedata
from collections import Counter
from typing import Iterator

from cfglint.plugin import Job, Labels, Problem, count, listing, quoted, rule

from ..common import EXAMPLES_SHOWN, grouped
from .detection_files import DetectionFile, Found, detection_files, merged

EFFECTS = ["label-out-of-range", "class-empty", "splits-disagree", "class-order"]


@rule("category-repeated", explains=EFFECTS, needs_data=True)
def category_repeated(job: Job) -> Iterator[Problem]:
    """Two categories of a COCO file have the same name, or the same id.

    ## Why it matters

    Each entry takes a label, so a name that is listed twice pushes the later classes up by one, and the last onto the
    background. Roboflow adds an unused parent category, often under the name of the only class. Of two entries with
    one id, the later gets all the annotations.

    In LabelMe and CVAT files, `cfglint data` warns of labels that differ only in case, spacing or Unicode form.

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
    yield from merged(found for file in detection_files(job, "labelme", "cvat") for found in _spellings(file))
    yield from merged(
        found
        for file in detection_files(job, "coco", "coco_panoptic")
        if file.part.labels and file.part.labels.names
        for check in (_names, _ids)
        for found in check(file, file.part.labels)
    )


def _spellings(file: DetectionFile) -> Iterator[Found]:
    """Labels that differ only in case, in spacing or in how accents are stored. 'A' and 'a' may be two classes."""
    names = [name for name in map(str, file.facts.values) if len(name) > 1]
    by_letters = grouped(names, lambda name: "".join(unicodedata.normalize("NFKC", name).casefold().split()))
    alike = [listing(list(map(_spelled, own))) for own in by_letters.values() if len(own) > 1]
    if alike:
        problem = file.problem(
            "warning",
            f"{file.path} spells {count(len(alike), 'label')} in more than one way",
            details=alike[:EXAMPLES_SHOWN],
            otherwise="each spelling becomes a class of its own",
            help="give the shapes of one class exactly the same label",
        )
        yield file, "spelling", problem


def _spelled(name: str) -> str:
    """With escapes, where it would look like another name."""
    return repr(name) if unicodedata.is_normalized("NFC", name) else ascii(name)


def _names(file: DetectionFile, labels: Labels) -> Iterator[Found]:
    """The names that the file lists more often than the classes do."""
    names = labels.names or ()
    split = file.job.split(file.part.split)
    configured = (file.dataset or split.datasets[0]).classes.names if split else None
    allowed, surplus = Counter(configured or ()), []
    seen: Counter[str] = Counter()
    for label, name in enumerate(names):
        seen[name] += 1
        if allowed[name] and seen[name] > allowed[name]:
            surplus.append(label)
    if not surplus:
        return
    repeated = list(dict.fromkeys(names[label] for label in surplus))
    by_name = grouped(file.facts.categories, lambda category: category[1])
    ids = {name: [value for value, _ in by_name.get(name, ())] for name in repeated}
    shifted = file.selected & (labels.label >= surplus[0])
    is_harmful = shifted.any() or surplus != list(range(len(names) - len(surplus), len(names)))
    details = [
        listing([f"{name!r} has the ids {listing(ids[name])}" for name in repeated]),
        f"that makes {len(names):,} labels for {count(len(names) - len(surplus), 'class')}",
    ]
    if shifted.any():
        details.append(f"the label is too high in {file.share(shifted)}")
    advice = "remove the surplus entry or rename it, and point any of its annotations at the other"
    if set(repeated) <= set(file.facts.empty_parents):
        advice = 'remove or rename the entry whose "supercategory" is "none": it is only the parent of the classes'
    problem = file.problem(
        "error" if is_harmful else "warning",
        f"{file.path} lists the category {quoted(repeated)} more than once, and each entry takes a label",
        details=details,
        otherwise="they count as the next class, or as background" if is_harmful else None,
        help=advice,
    )
    yield file, "name", problem


def _ids(file: DetectionFile, labels: Labels) -> Iterator[Found]:
    by_id = grouped(dict.fromkeys(file.facts.categories), lambda category: category[0])
    wanted = set(labels.names or ())
    shared = {
        value: [name for _, name in entries]
        for value, entries in by_id.items()
        if len(entries) > 1 and any(name in wanted for _, name in entries)
    }
    if shared:
        problem = file.problem(
            "error",
            f"categories in {file.path} share the id {quoted(shared)}",
            details=[listing([f"{value!r} is {quoted(names)}" for value, names in shared.items()])],
            otherwise="their annotations all get one label",
            help="give each category an id of its own, and update the annotations' category_id",
        )
        yield file, "id", problem
