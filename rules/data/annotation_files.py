from __future__ import annotations

import os
from dataclasses import replace
from typing import Iterator

from cfglint.plugin import Dataset, Defect, Evaluator, Job, Location, Node, Problem, count, listing, rule

from ..common import grouped, shown_sample, source_of, split_word
from .hints import advice_for, first_missing


def _with_defect(job: Job, kind: str) -> list[tuple[Dataset | Evaluator, Defect]]:
    parts: list[Dataset | Evaluator] = [*job.datasets, *job.evaluators]
    return [(part, part.facts.defects[kind]) for part in parts if part.facts and kind in part.facts.defects]


def _is_whole_source(part: Dataset | Evaluator, defect: Defect) -> bool:
    return defect.file == source_of(part) or not (part.facts and part.facts.images)


def _key_at_fault(job: Job, part: Dataset | Evaluator) -> Node:
    root = part.node["data_root"]
    if root.get(str) and not os.path.exists(job.local_path(root.value)) and not os.path.exists(source_of(part)):
        return root
    return part.source_node if part.source_node is not None else part.node


def _doubted(problem: Problem, part: Dataset | Evaluator, defect: Defect) -> Problem:
    """The problem with a doubt, if it is about masks that records name, and the project's code may not need them."""
    if isinstance(part, Dataset) and part.records and part.labels and not part.labels.exact:
        evidence = [shown_sample(part, defect.samples[0])]
        return replace(problem, doubt="the project's code may read its masks in its own way", evidence=evidence)
    return problem


def _with_other_format(problem: Problem, part: Dataset | Evaluator) -> Problem:
    """The problem with what the files are, if they have another format than the one that is read."""
    other = part.facts.defects.get("other-format") if part.facts else None
    if other is None or part.source is None:
        return problem
    wanted = "VOC XML" if part.source.reader == "voc" else "COCO JSON"
    advice = f"export the data as {wanted}, or convert it"
    if other.file == part.source.path:
        return replace(problem, help=advice)
    detail = f"{other.file} holds {other.examples[0]}, and {_role(part)} reads {wanted}"
    return replace(
        problem, details=[*problem.details, detail], help=f"if that is the data, {advice}; else {problem.help}"
    )


def _advice_on_unreadable(part: Dataset | Evaluator, defect: Defect) -> str:
    if part.source and part.source.reader == "voc" and defect.file == part.source.path and os.path.isdir(defect.file):
        return "name a text file that has each XML file's stem on a line; Roboflow and Label Studio export none"
    return "correct the file, or export or copy it again"


def _role(part: Dataset | Evaluator) -> str:
    return f"the {split_word(part)} {'evaluator' if isinstance(part, Evaluator) else 'dataset'}"


def _members(part: Dataset | Evaluator, defect: Defect) -> str:
    noun = "mask" if part.facts and part.facts.unit == "pixel" else "annotation file"
    return count(defect.count, f"{split_word(part)} {noun}")


@rule("file-missing", needs_data=True)
def file_missing(job: Job) -> Iterator[Problem]:
    """An annotation file, split file, mask or data folder doesn't exist.

    ## Why it matters

    The job stops when it first opens the file, which for a mask may be hours in. Relative paths start at the current
    folder. An evaluator's `ann_file` isn't joined to any `data_root`.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(ann_file='annotations/train.json'))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(ann_file='train.json'))
    ```
    """
    for group in grouped(_with_defect(job, "missing"), lambda item: first_missing(item[1].file)).values():
        part, defect = group[0]
        details = [f"{_role(other)} also needs {its.file}" for other, its in group[1:]]
        advice = advice_for(defect.file, job.file, can_map=not job.framework.description.labels.set_by_flags)
        variable = job.framework.description.data.data_root_variable
        root = os.environ.get(variable) if variable else None
        if root and job.config["data_root"].value == root and root in defect.file:
            details.append(f"{variable} replaces the config's data_root with {root}")
        if not defect.file:
            summary, advice = f"{_role(part)} opens an empty path", "name the file, or write None if there is none"
        elif _is_whole_source(part, defect):
            summary = f"{_role(part)} reads {defect.file}, which does not exist"
        else:
            summary = f"{_members(part, defect)} can't be found, starting with {defect.file}"
            if defect.examples != [defect.file]:
                details.insert(0, listing(defect.examples, defect.count))
        problem = Problem(
            "error",
            summary,
            at=_key_at_fault(job, part),
            details=details,
            otherwise="the job stops with FileNotFoundError",
            help=advice,
            about=[other.node for other, _ in group],
        )
        yield _doubted(_with_other_format(problem, part), part, defect)


@rule("file-unreadable", needs_data=True)
def file_unreadable(job: Job) -> Iterator[Problem]:
    """An annotation file or mask is cut short, isn't in its format, or can't be opened.

    ## Why it matters

    The loader raises on it, often without naming the file. Where a COCO or VOC dataset is given another format, such
    as YOLO, LabelMe or CVAT's own XML, the finding names that format.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(ann_file='export.json'))
    ```

    ## Wrong

    ```json sample_configs/data/coco/export.json
    {"categories": [{"id": 1, "name": "disc"}, {"id": 2, "na
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```
    """
    for group in grouped(_with_defect(job, "unreadable"), lambda item: item[1].file).values():
        part, defect = group[0]
        key = part.source_node if part.source_node is not None else part.node
        if defect.count == 1:
            reason = "".join(defect.examples[:1])
            summary = f"can't read {reason}" if defect.file in reason else f"can't read {defect.file}: {reason}"
            details = []
        else:
            summary = f"{_members(part, defect)} can't be read, starting with {defect.file}"
            details = [listing(defect.examples, defect.count)]
        problem = Problem(
            "error",
            summary,
            at=Location(defect.file, defect.line) if defect.line else key,
            details=details,
            otherwise=f"{_role(part)} raises when it reads the file",
            help=_advice_on_unreadable(part, defect),
            about=[other.node for other, _ in group],
            related=[(key.key, key)] if defect.line else [],
        )
        yield _doubted(_with_other_format(problem, part), part, defect)
