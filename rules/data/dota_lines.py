from __future__ import annotations

from typing import Iterator, NamedTuple

from cfglint.plugin import Dataset, Defect, Job, Location, Problem, Severity, count, listing, rule

from ..common import grouped, is_needed, severity_of_loss, source_of, split_word
from ..shared.classifiers import key_of
from .detection_files import LOSSES


class Fault(NamedTuple):
    what: str
    advice: str


FORMAT = "write x1 y1 x2 y2 x3 y3 x4 y4 class difficulty, with spaces between them and points in decimals"
FAULTS = {
    "dota-header": Fault("a header", "delete the headers, as mmrotate's img_split.py does when it cuts the images"),
    "dota-byte-order-mark": Fault("a byte-order mark", "save the files as UTF-8 without a byte-order mark"),
    "dota-coordinates": Fault("something other than a number among the first eight fields", FORMAT),
    "dota-short-line": Fault("fewer than eight numbers", FORMAT),
    "dota-blank-line": Fault("nothing on it", "delete blank lines"),
    "dota-class": Fault("no class", FORMAT),
    "dota-difficulty": Fault(
        "no whole number after the class", "end each line with its difficulty, such as 0, and put no space in a class"
    ),
}
ABOUT_NAMES = ["categories-left-out", "class-not-in-annotations", "classes-left-at-default"]


@rule("dota-line-malformed", explains=[*LOSSES, *ABOUT_NAMES], needs_data=True)
def dota_line_malformed(job: Job) -> Iterator[Problem]:
    """A line of a DOTA label file isn't eight coordinates, a class and a difficulty.

    ## Why it matters

    The dataset raises as it reads the file, and names neither the file nor the line. That includes the two header
    lines of DOTA's own files. mmrotate 0.3 passes over a line with fewer than eight numbers, so a blank line does no
    harm there, and a label in another format is silently lost.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/oriented_rcnn.py'
    ```

    ## Wrong

    ```text sample_configs/data/dota/labels/001.txt
    imagesource:GoogleEarth
    gsd:0.146
    3 6 20 6 20 23 3 23 disc 0
    ```

    ## Right

    ```text sample_configs/data/dota/labels/001.txt
    3 6 20 6 20 23 3 23 disc 0
    ```
    """
    found = [
        (dataset, defect)
        for dataset in job.datasets
        if dataset.facts
        for defect in dataset.facts.defects.values()
        if defect.kind in FAULTS and _does_harm(job, dataset, defect)
    ]
    for group in grouped(found, lambda item: item[1].kind).values():
        yield _problem(job, group)


def _is_passed_over(job: Job, defect: Defect) -> bool:
    is_boxless = defect.kind in ("dota-blank-line", "dota-short-line")
    return is_boxless and job.framework.description.data.detection.skips_boxless_lines


def _does_harm(job: Job, dataset: Dataset, defect: Defect) -> bool:
    """Returns False for lines that the dataset leaves before it gets to their fault, and that hold nothing more."""
    if defect.kind == "dota-blank-line":
        return not _is_passed_over(job, defect)
    if not defect.rows or dataset.labels is None:
        return True
    return not any(dropped[defect.rows].all() for dropped in dataset.labels.dropped.values())


def _problem(job: Job, group: list[tuple[Dataset, Defect]]) -> Problem:
    (dataset, defect), *others = {source_of(data): (data, own) for data, own in group}.values()
    assert dataset.facts
    fault, lines = FAULTS[defect.kind], f"{count(defect.count, 'line')} in {source_of(dataset)}"
    severity: Severity = "error"
    otherwise = f"the {split_word(dataset)} dataset raises as it reads the file"
    if _is_passed_over(job, defect):
        severity = severity_of_loss(defect.count, defect.count + dataset.facts.total())
        otherwise = "the dataset silently passes over them"
    return Problem(
        severity if is_needed(job, dataset) else "warning",
        f"{lines} has {fault.what}" if defect.count == 1 else f"{lines} each have {fault.what}",
        at=Location(defect.file, defect.line),
        details=[
            listing(defect.examples, defect.count),
            *(f"likewise {listing(own.examples, own.count, 1)}" for _, own in others),
        ],
        otherwise=otherwise,
        help=fault.advice,
        about=[data.node for data, _ in group],
        related=[(key_of(dataset).key, key_of(dataset))],
    )
