from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from cfglint.plugin import Dataset, Head, Job, Problem, count, listing, rule

from ..common import evidence_of, found_in, is_needed, severity_of_loss
from ..shared.classifiers import classifier_head, indexes_by_label
from .head_counts import relabelling_doubt, rows_outside
from .mask_advice import advice_on_bare_masks, advice_on_masks

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@rule("label-out-of-range", follows=["num-classes-mismatch"], needs_data=True)
def label_out_of_range(job: Job) -> Iterator[Problem]:
    """A label in the data is past the last class of a head, or is negative.

    ## Why it matters

    Training stops at the first such sample with ``Assertion `t >= 0 && t < n_classes` failed``, which may be hours
    in. In validation usually nothing stops: the label can never be predicted, and the scores are wrong.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    ```

    ```image sample_configs/data/masks/images/train/007.jpg
    4 x 2
    ```

    ## Wrong

    ```mask sample_configs/data/masks/labels/train/007.png
    0 1 2 3
    0 1 2 9
    ```

    ## Right

    ```mask sample_configs/data/masks/labels/train/007.png
    0 1 2 3
    0 1 2 255
    ```
    """
    heads = [head for head in job.heads if head.covers == "classes" and not head.copy_of]
    heads = [head for head in heads if head.when_smaller or _may_be_harmed(job, head)]
    smallest = min((head for head in heads if head.count.get(int)), key=lambda head: head.count.value, default=None)
    if smallest is None:
        return
    found = list(rows_outside(job, smallest.count.value))
    if found:
        yield _problem(job, smallest, sorted(found, key=lambda item: not _is_certain(job, *item)))


def _may_be_harmed(job: Job, head: Head) -> bool:
    """Whether the head is a classifier's with several outputs, which likely has one for each label under any loss."""
    return classifier_head(job) is not None and head.count.value != 1


def _stops_evaluation(job: Job, dataset: Dataset) -> bool:
    return classifier_head(job) is not None and indexes_by_label(job, dataset)


def _is_certain(job: Job, dataset: Dataset, rows: NDArray[np.bool_]) -> bool:
    labels = dataset.labels
    if not labels or not labels.exact or not is_needed(job, dataset):
        return False
    share = len(labels.facts.samples_of(rows)), len(labels.facts.images)
    return dataset.split == "train" or _stops_evaluation(job, dataset) or severity_of_loss(*share) == "error"


def _problem(job: Job, head: Head, found: list[tuple[Dataset, NDArray[np.bool_]]]) -> Problem:
    first, rows = found[0]
    limit = head.count.value
    strays = sorted({label for data, own in found if data.labels for label in data.labels.counts(own)})
    subject = f"label {strays[0]} reaches" if len(strays) == 1 else f"labels {listing(strays, limit=6)} reach"
    details = [f"found in {found_in(data, own)}" for data, own in found]
    if first.labels and not first.labels.exact:
        details.append("unless a step that cfglint can't follow changes them on the way")
    elif not head.when_smaller:
        details.append("unless the project's own head or loss expects them")
    in_evaluation = "those labels can never be predicted, so the scores are wrong"
    if _stops_evaluation(job, first):
        in_evaluation = "evaluation raises when it makes those labels one-hot"
    advise = advice_on_bare_masks if job.framework.description.labels.set_by_flags else advice_on_masks
    for_masks = advise(first.labels, limit, strays) if first.labels else None
    return Problem(
        "error" if head.when_smaller and _is_certain(job, first, rows) else "warning",
        f"{subject} a head that has {count(limit, 'class')} (0 to {limit - 1})",
        at=head.count,
        details=details,
        otherwise=head.when_smaller if first.split == "train" else in_evaluation,
        help=for_masks or _advice(first, head, strays),
        about=[head.node, *(data.node for data, _ in found)],
        evidence=list(evidence_of(first, rows)),
        doubt=relabelling_doubt(job, [data for data, _ in found]),
    )


def _advice(dataset: Dataset, head: Head, strays: list[int]) -> str:
    assert dataset.labels
    void = dataset.labels.void
    mend = "correct those labels" if void is None else f"repaint those pixels as {void} (ignored)"
    if strays != list(range(head.count.value, head.count.value + len(strays))):
        return mend
    return f"{mend}, or add the {'class' if len(strays) == 1 else 'classes'} and set num_classes={strays[-1] + 1}"
