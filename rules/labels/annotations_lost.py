from __future__ import annotations

from functools import lru_cache, partial
from typing import TYPE_CHECKING, Iterator

from cfglint.plugin import Dataset, Evidence, Flag, Job, Labels, Problem, Severity, count, quoted, rule

from ..common import EXAMPLES_SHOWN, found_in, severity_of_loss, split_word
from ..shared.classifiers import key_of

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MARKED_ON_PURPOSE = Flag.CROWD | Flag.IGNORE | Flag.DIFFICULT
SUSPECT_SHARE_IGNORED = 0.5


@rule("annotations-lost", needs_data=True)
def annotations_lost(job: Job) -> Iterator[Problem]:
    """The loader silently drops annotations, ignores them, or filters out their images.

    ## Why it matters

    The job runs, and learns or scores less than you labelled. A loss is an error once it takes a whole class or over
    1% of a split. What a file or a setting marks as "ignore", such as a crowd, counts only when it is most of a split
    or all of a training class.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(filter_cfg=dict(min_size=50)))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(filter_cfg=dict(min_size=32)))
    ```
    """
    targets_of = lru_cache(None)(partial(_labels_with_targets, job))
    for dataset, facts, labels in job.labelled():
        if facts.unit == "pixel":
            continue
        left = labels.selected & (facts.sample >= 0) & ~labels.targets
        if not left.any():
            continue
        is_object = ~facts.flagged(Flag.STUFF)  # An image of stuff alone is filtered out on purpose.
        filtered = {reason: samples[facts.sample] & is_object for reason, samples in labels.filtered.items()}
        for fate, reasons in ("dropped", labels.dropped), ("left out", filtered), ("ignored", labels.ignored):
            for reason, matching in reasons.items():
                rows, left = left & matching, left & ~matching
                if rows.any():
                    yield from _problem(dataset, labels, rows, fate, reason, targets_of(dataset.split))


def _labels_with_targets(job: Job, split: str) -> set[int]:
    return {label for dataset, _, labels in job.labelled() if dataset.split == split for label in labels.counts()}


def _problem(
    dataset: Dataset, labels: Labels, rows: NDArray[np.bool_], fate: str, reason: str, surviving: set[int]
) -> Iterator[Problem]:
    facts = labels.facts
    lost, total = facts.total(rows), facts.total(labels.selected)
    wiped = sorted(label for label in labels.counts(rows) if label not in surviving)
    severity: Severity = severity_of_loss(lost, total, bool(wiped))
    if fate == "ignored" or facts.flagged(MARKED_ON_PURPOSE)[rows].all():
        is_fatal = bool(wiped) if dataset.split == "train" else lost == total
        if not is_fatal and lost <= SUSPECT_SHARE_IGNORED * total:
            return
        severity = "error" if is_fatal else "warning"
    names = [labels.names[label] if labels.names and 0 <= label < len(labels.names) else label for label in wiped]
    verb = "is" if lost == 1 else "are"
    details = [f"found in {found_in(dataset, rows)}"]
    if names:
        details.append(f"nothing is left of {quoted(names)}")
    yield Problem(
        severity if labels.exact else "warning",
        f"{lost:,} of {count(total, f'{split_word(dataset)} {facts.unit}')} {verb} {fate}: {reason}",
        at=key_of(dataset),
        details=details,
        otherwise="they are never learned" if dataset.split == "train" else "the dataset doesn't hold them as targets",
        help="correct those annotations, or change the setting that excludes them",
        about=[dataset.node],
        evidence=[
            Evidence(dataset.image_path(facts.sample[row]), reason, box=tuple(facts.boxes[row].tolist()))
            for row in rows.nonzero()[0][:EXAMPLES_SHOWN]
            if facts.boxes is not None
        ],
    )
