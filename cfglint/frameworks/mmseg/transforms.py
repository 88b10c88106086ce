"""What each step of a pipeline does to the labels in a mask."""

from __future__ import annotations

from typing import Mapping, Sequence

from ...config.node import Node
from .. import effects

VOID = 255
Relabelling = Mapping[int, int]
REDUCE_ZERO_LABEL: Relabelling = {0: VOID, **{label: label - 1 for label in range(1, VOID)}}
# The stock transforms that may put other labels, or other masks, in a mask's place.
RELABELLING_TRANSFORMS = ("KeyMapper", "LoadBiomedicalAnnotation", "LoadBiomedicalData", "LoadDepthAnnotation")
MASK_KEYS = ("gt_seg_map", "gt_semantic_seg", "seg_fields", "gt_sem_seg", "seg_map_path", "label_map")


def may_relabel(step: Node) -> bool:
    """A class of the project's leaves the masks alone only if it is plainly about the image. Padding doesn't count."""
    definition = step.definition
    if definition is None or step.is_a(*RELABELLING_TRANSFORMS):
        return True
    if definition.is_upstream:
        return False
    own_classes = [ancestor for ancestor in definition.lineage if not ancestor.is_upstream]
    is_for_images = any(ancestor.mentions("img") for ancestor in own_classes) and not step.is_a("LoadAnnotations")
    touches_masks = any(ancestor.mentions(*MASK_KEYS) for ancestor in own_classes)
    return touches_masks or not (is_for_images and definition.is_complete)


def relabelling(step: Node) -> Relabelling | None:
    """Returns the labels that a transform changes, and into what; None if cfglint can't tell."""
    return effects.relabelling(step, may_relabel)


def subset_of(built_in: Sequence[str], chosen: Sequence[str]) -> Relabelling:
    """A dataset's `label_map`."""
    first_place = {name: place for place, name in reversed(list(enumerate(chosen)))}
    return {label: first_place.get(name, VOID) for label, name in enumerate(built_in)}


def label_of(value: int, steps: Sequence[Relabelling]) -> int:
    """The loader keeps a value's lowest 8 bits."""
    label = value % 256
    for step in steps:
        label = step.get(label, label)
    return label
