"""Class lists that are no proper list of names, in the config or in a names file."""

from __future__ import annotations

import os
from collections import Counter
from typing import Iterator

from cfglint.plugin import Dataset, Fix, Job, Location, Problem, Severity, listing, quoted, rule

from ..common import AGAINST_A_LIST, grouped
from ..data.hints import advice_for
from ..shared.masks import segmentation_sets

COUNT_EFFECTS = ["num-classes-mismatch", "class-empty", "split-empty", "splits-disagree"]
NAMES_FILES = (".txt", ".names", ".csv", ".lst", ".json")


@rule("classes-string", explains=COUNT_EFFECTS, contested_by=AGAINST_A_LIST)
def classes_string(job: Job) -> Iterator[Problem]:
    """`classes` is a string that is no readable file of names, usually because one name lacks its comma.

    ## Why it matters

    `('disc')` is a string, and the frameworks take a string for the path of a names file. Older ones stop when there
    is none. mmengine keeps the string: a COCO dataset then selects every category whose name is part of it, and
    other datasets take each letter for a class.

    ## Given

    ```python base.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(bbox_head=dict(num_classes=3))
    ```

    ## Wrong

    ```python config.py
    _base_ = 'base.py'
    train_dataloader = dict(dataset=dict(metainfo=dict(classes=('disc, square, wedge'))))
    ```

    ## Right

    ```python config.py
    _base_ = 'base.py'
    train_dataloader = dict(dataset=dict(metainfo=dict(classes=('disc', 'square', 'wedge'))))
    ```
    """
    strings = [dataset for dataset in job.datasets if dataset.classes.node.get(str)]
    for text, datasets in grouped(strings, lambda dataset: str(dataset.classes.node.value)).items():
        path, is_path = job.local_path(text), "/" in text or text.endswith(NAMES_FILES)
        if (is_path and not job.reads_data) or "://" in text:
            continue
        node, about = datasets[0].classes.node, [dataset.node for dataset in datasets]
        if os.path.isfile(path):
            yield from _unusable_file(job, text, datasets)
        elif job.reads_data and os.path.exists(path) and (is_path or not os.path.isdir(text)):
            summary = f"classes names {text}, which is a folder, a pipe or a device, and no ordinary file"
            otherwise = "the dataset raises on it, or waits for ever"
            yield Problem("error", summary, at=node, otherwise=otherwise, help="name a text file", about=about)
        elif is_path:
            summary = f"classes names the file {text}, which does not exist"
            yield Problem("error", summary, at=node, help=advice_for(text, job.file), about=about)
        else:
            yield _bare_string(job, text, datasets)


def _unusable_file(job: Job, file: str, datasets: list[Dataset]) -> Iterator[Problem]:
    node, about = datasets[0].classes.node, [dataset.node for dataset in datasets]
    if job.reads_data and not _is_utf_8(job.local_path(file)):
        yield Problem("error", f"the names file {file} is not UTF-8", at=node, help="save it as UTF-8", about=about)
    elif datasets[0].classes.names == ():
        is_fatal = any(dataset.node.is_a(*job.framework.description.labels.need_names) for dataset in datasets)
        summary, advice = f"the names file {file} is empty", "write one class name on each line"
        yield Problem("error" if is_fatal else "warning", summary, at=node, help=advice, about=about)


def _is_utf_8(path: str) -> bool:
    try:
        with open(path, encoding="utf-8") as file:
            file.read()
    except UnicodeDecodeError:
        return False
    except OSError:
        pass
    return True


def _bare_string(job: Job, text: str, datasets: list[Dataset]) -> Problem:
    node, names = datasets[0].classes.node, tuple(name.strip() for name in text.split(",") if name.strip())
    conventions = job.framework.description.labels
    severity: Severity = "error"
    if conventions.metainfo is None:
        harm = f"the dataset tries to open a file named {text!r}"
    elif all(dataset.node.is_a(*conventions.match_substrings) for dataset in datasets):
        read = {name for dataset in datasets if dataset.labels for name in dataset.labels.names or ()}
        extra = sorted(read - set(names))
        harm = f"it also selects {quoted(extra)}" if extra else "drawn labels and class-wise names are single letters"
        severity = "error" if extra else "warning"
    else:
        harm = "each letter is taken for a class"
        severity = "error" if conventions.selects_by_name or segmentation_sets(job) else "warning"
    return Problem(
        severity,
        f"classes is the string {text!r}, where a tuple was meant",
        at=node,
        otherwise=harm,
        help=f"write {names!r}" + (", with the comma" if len(names) == 1 else ""),
        about=[dataset.node for dataset in datasets],
        fix=Fix({dataset.classes.node.path: names for dataset in datasets}, safe=True),
    )


@rule("class-name-malformed", explains=COUNT_EFFECTS)
def class_name_malformed(job: Job) -> Iterator[Problem]:
    """The config's class list has a blank or repeated name, or its names file starts with a byte-order mark.

    ## Why it matters

    The frameworks strip only line ends from a names file. A blank line is a class, and so counts against
    `num_classes`. A byte-order mark becomes part of the first name, which then matches nothing.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(metainfo=dict(classes='names.txt')))
    ```

    ## Wrong

    ```text names.txt
    disc
    square
    wedge

    ```

    ## Right

    ```text names.txt
    disc
    square
    wedge
    ```
    """
    own = [dataset for dataset in job.datasets if dataset.classes.owner is None and dataset.classes.names]
    for names, datasets in grouped(own, lambda dataset: dataset.classes.names or ()).items():
        flaws = list(_flaws(names))
        if not flaws:
            continue
        node = datasets[0].classes.node
        file = node.get(str)
        usable = len({name.strip("\ufeff \t") for name in names} - {""})
        miscounted = [head for head in job.heads if head.covers == "classes" and usable < len(names)]
        is_fatal = any(head.when_different and head.count.value != len(names) for head in miscounted)
        is_lost = job.framework.description.labels.selects_by_name and names[0].startswith("\ufeff")
        yield Problem(
            "error" if is_fatal or is_lost else "warning",
            f"in {file or 'the class list'}, {listing([flaw for _, flaw in flaws])}",
            at=Location(job.local_path(file), flaws[0][0] + 1) if file else node,
            otherwise="the first class matches no annotation" if is_lost else f"it counts {len(names)} classes",
            help="list each name once, with no blank one" + (", in UTF-8 without a mark" if file else ""),
            about=[dataset.node for dataset in datasets],
            related=[(node.key, node)] if file else [],
        )


def _flaws(names: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    """The position of each faulty name, and what is wrong with it."""
    seen: Counter[str] = Counter()
    for position, name in enumerate(names):
        seen[name] += 1
        if name.startswith("\ufeff"):
            yield position, "the first name starts with a byte-order mark"
        elif not name.strip():
            yield position, f"name {position + 1} is blank"
        elif seen[name] == 2:
            yield position, f"{name!r} is repeated"
