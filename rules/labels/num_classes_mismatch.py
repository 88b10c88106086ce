from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Dataset, Fix, Head, Job, Problem, count, listing, quoted, rule

from ..common import found_in, grouped, in_each, is_left_over
from .head_counts import (
    classes_due,
    classes_in,
    doubt_about_count,
    original,
    reference_dataset,
    reference_names,
    relabelling_doubt,
    rows_outside,
)
from .parent_categories import blaming_parents

NOUNS = {"things": "thing class", "stuff": "stuff class"}
AGAINST_THE_NAMES = [
    *("background-listed", "class-name-malformed", "classes-not-subset", "classes-string", "masks-renumbered"),
    *("single-class", "splits-disagree", "stray-class-folder", "class-folders-mismatch", "label-out-of-range"),
    *("reduce-zero-label-mismatch", "background-dropped", "foreground-ignored", "labels-start-at-one"),
]


@rule("num-classes-mismatch", contested_by=AGAINST_THE_NAMES)
def num_classes_mismatch(job: Job) -> Iterator[Problem]:
    """A head's `num_classes`, or a copy of it in a loss or assigner, disagrees with the dataset's classes.

    ## Why it matters

    A head that is too small trains the last class as background, or stops on a device-side assert. One that is too
    large predicts labels that the evaluator has no category for. Where the difference only wastes channels, no
    label reaches past the head, or your own code may merge classes on the way, this is a warning.

    mmdet 2 and 3 add the background themselves. mmdet 1 counts it, and mmseg lists it as a class. In mmpose the
    count is that of the keypoints in the dataset's metainfo, under the head's own key, such as `out_channels`.

    Roboflow's COCO files start with a parent category that has no annotation. Where the classes list it and the head
    is too small, the advice is to take it out, and not to enlarge the head.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.model.roi_head.bbox_head[2].num_classes = 80
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.model.roi_head.bbox_head[2].num_classes = 3
    ```
    """
    wrong = [head for head in job.heads if classes_in(head) is not None and _due(job, head) != classes_in(head)]
    for heads in grouped(wrong, lambda head: (classes_in(head), _due(job, head))).values():
        yield blaming_parents(job, heads[0], _problem(job, heads))


def _due(job: Job, head: Head) -> int | None:
    """How many classes the count should stand for: the dataset's, or where those aren't known, its original's."""
    due = classes_due(job, head)
    if due is None:
        due = classes_in(original(head))
    return classes_in(head) if due is None else due


def _problem(job: Job, heads: list[Head]) -> Problem:
    heads = sorted(heads, key=lambda head: (not _harm(job, head), head.copy_of is not None))
    first, harm = heads[0], _harm(job, heads[0])
    given, due = classes_in(first) or 0, _due(job, first) or 0
    name, right = first.count.path[-1], due + first.background
    dataset = reference_dataset(job) if classes_due(job, first) is not None else None
    stated = f"{name}={first.count.value}" + ("" if first.count.written else " by default")
    noun = job.framework.description.labels.noun
    if dataset:
        against = f"the dataset has {count(due, NOUNS.get(original(first).covers or '', noun))}"
    else:
        against = f"{original(first).count.key} is {original(first).count.value}"
    details = list(_about_classes(job, dataset, first)) if dataset else []
    if len(heads) > 1:
        details.append(f"the same count is in {listing([head.count.key for head in heads[1:]], limit=8)}")
    covers_all = original(first).covers == "classes"
    if covers_all and (reached := next(rows_outside(job, given + first.background), None)):
        details.append(f"labels past it are in {found_in(*reached)}")
    outgrown = given > due and covers_all and any(rows_outside(job, right))
    doubt = _doubt(job, heads)
    if outgrown:
        advice = f"the data has labels past {right - 1}, so a class name seems to be missing: check the list's commas"
    else:
        advice = f"set {name}={right}{in_each(len(heads), 'places')}" + (f"; or, {doubt}" if doubt else "")
    about = [head.node for head in heads]
    assign = {head.count.path: due + head.background for head in heads}
    return Problem(
        "error" if harm else "warning",
        f"{first.node.type or first.node.key} has {stated}, but {against}",
        at=first.count,
        details=details,
        otherwise=harm or ("its extra channels are never trained" if given > due else None),
        help=advice,
        about=[*about, dataset.node] if dataset else about,
        related=[(head.count.key, head.count) for head in heads[1:] if head.count.location != first.count.location],
        fix=None if outgrown else Fix(assign, safe=doubt is None),
        doubt=relabelling_doubt(job, [dataset]) if dataset and given < due and not _is_bound(job, first) else None,
    )


def _harm(job: Job, head: Head) -> str | None:
    """What the wrong count does, against the head's copies or against the labels. None if it does no harm."""
    pairs = [(other, other.copy_of) for other in job.heads if other.copy_of and head in (other, other.copy_of)]
    for copy, source in pairs:
        copied, real = classes_in(copy), classes_in(source)
        if copied is not None and real is not None and copied != real:
            harm = copy.when_different or (copy.when_larger if copied > real else copy.when_smaller)
            if harm:
                return harm
    if head.copy_of:
        return None
    if head.when_different or (classes_in(head) or 0) > (_due(job, head) or 0):
        return head.when_different or head.when_larger
    if any(_may_be_relabelled(data) for data in job.datasets[:1]):
        return None
    all_seen = all(data.labels and data.labels.exact and data.labels.facts.complete for data in job.datasets)
    is_unreached = head.covers == "classes" and all_seen and not any(rows_outside(job, head.count.value))
    return None if is_unreached else head.when_smaller


def _is_bound(job: Job, head: Head) -> bool:
    """Whether a hook or another part of the model insists on the count, whatever the labels are."""
    copies = [other for other in job.heads if other.copy_of is head]
    return bool(head.when_different or head.copy_of) or any(classes_in(copy) != classes_in(head) for copy in copies)


def _may_be_relabelled(dataset: Dataset) -> bool:
    """Whether the project's code may merge classes on the way to the head."""
    is_own = not all(node.is_upstream for node in (dataset.node, *dataset.pipeline))
    return is_own and dataset.labels is not None and not dataset.labels.exact


def _about_classes(job: Job, dataset: Dataset, head: Head) -> Iterator[str]:
    classes, names = dataset.classes, reference_names(job) or ()
    source = f", built into {classes.owner.name}" if classes.owner and classes.names else ""
    yield f"the {job.framework.description.labels.plural} are {quoted(names, limit=5)}{source}"
    surplus = (classes_in(head) or 0) - (_due(job, head) or 0)
    if head.background:
        yield f"{job.framework} counts the background too"
    elif surplus == 1 and job.framework.description.labels.background == "added":
        yield f"{job.framework} adds the background itself, so it isn't counted"
    elif surplus == -1 and job.framework.description.labels.background == "listed":
        yield "a background is a class like any other here, and is counted"


def _doubt(job: Job, heads: list[Head]) -> str | None:
    """Why these counts may be the right side. A head that already agrees with the class list settles its copies."""
    if classes_due(job, heads[0]) is None:
        is_stale = all(head.copy_of and is_left_over(head.count, original(head).count) for head in heads)
        return None if is_stale else f"if {heads[0].count.value} is right, change {original(heads[0]).count.key}"
    if all(head.copy_of and classes_in(original(head)) == classes_due(job, head) for head in heads):
        return None
    doubt = doubt_about_count(job, heads[0])
    return doubt and f"if {heads[0].count.value} is right, correct the class list: {doubt}"
