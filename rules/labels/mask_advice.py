"""What labels past the last class usually mean in a mask."""

from __future__ import annotations

from cfglint.plugin import Labels, listing

COMMON_SHARE = 0.5


def _is_in_most_masks(labels: Labels, classes: int) -> bool:
    facts, rows = labels.facts, labels.targets & ((labels.label >= classes) | (labels.label < 0))
    return facts.unit == "pixel" and len(facts.samples_of(rows)) > COMMON_SHARE * len(facts.images)


def advice_on_bare_masks(labels: Labels, classes: int, strays: list[int]) -> str | None:
    """The advice of `cfglint data` for one stray value in most masks, which is likely their void label; else None."""
    if len(strays) > 1 or labels.void in labels.facts.values or not _is_in_most_masks(labels, classes):
        return None
    (stray,) = strays
    advice = f"if {stray} means unlabelled, give the loss ignore_index={stray}, and pass --ignore-index {stray}"
    return advice + (f"; if it is a class, pass --num-classes {classes + 1}" if stray == classes else "")


def advice_on_masks(labels: Labels, classes: int, strays: list[int]) -> str | None:
    """The advice for masks that are numbered in another way. None where the strays look like slips in a few files."""
    facts, present = labels.facts, sorted(labels.counts(labels.loaded))
    if not _is_in_most_masks(labels, classes):
        return None
    if strays == [classes] and all(value in (label, 0) for value, label in zip(facts.values, labels.of_value)):
        if 0 not in present:
            return "the masks number the classes from 1: set reduce_zero_label=True in every split"
        return (
            f"if 0 means unlabelled, set reduce_zero_label=True; if {classes} does, set ignore_index={classes} in the"
            " heads and the metric, and seg_pad_val too; if 0 is a background that the classes lack, list it and set"
            f" num_classes={classes + 1}"
        )
    if 1 < len(present) <= classes and strays[0] > classes:
        return f"the masks seem to hold grey levels or ids: map {listing(present, limit=8)} to the labels from 0 up"
    return None
