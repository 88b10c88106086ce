"""The settings that name an angle convention, and which of them can't take the boxes of another.

A box means the same region in every convention, and most parts convert or accept any. Some, given "oc", rely on its
angles lying between 0 and 90 degrees.
"""

from __future__ import annotations

from typing import Iterator

from ...config.node import Node
from ...model.conventions.network import AngleConventions, AngleSetting
from ...model.job import Job
from .datasets import DOTA, HRSC

VERSIONS = ("oc", "le90", "le135")
WRONG_HULL = "learns from a wrong upright box around each object whose angle is outside 0 to 90 degrees"
QUARTER_TURN = "learns each angle outside 0 to 90 degrees a quarter turn off"
# The 0.3 heads that take the upright box around each object, by the class that defines the method which does so.
ENCLOSING = {
    "_get_targets_single": ("RotatedRPNHead", "OrientedRPNHead"),
    "forward_train": ("RotatedStandardRoIHead", "RoITransRoIHead"),
    "_get_target_single": ("GVBBoxHead",),
}
CIRCUMSCRIBING = ("RotatedAnchorHead", "RotatedATSSHead", "CSLRRetinaHead")


def _settings_of_0(job: Job) -> Iterator[AngleSetting]:
    """Scoring goes by the regions alone, so only the training data's convention matters."""
    for dataset in job.datasets:
        if dataset.split != "train" or not dataset.node.is_a(DOTA, HRSC):
            continue
        converters = [dataset.node, *(step for step in dataset.pipeline if step.is_a("PolyRandomRotate"))]
        is_known = all(node.is_upstream for node in (dataset.node, *dataset.pipeline))
        for node in converters:
            yield AngleSetting(node["version"], gives_boxes=is_known and node == converters[-1])
        yield from (AngleSetting(step["version"]) for step in dataset.pipeline if step.is_a("RRandomFlip"))
    for part in _parts(job):
        yield from _of_part_of_0(part)


def _of_part_of_0(part: Node) -> Iterator[AngleSetting]:
    if any(_runs(part, method, owners) for method, owners in ENCLOSING.items()):
        yield AngleSetting(part["version"], when_out_of_range=WRONG_HULL)
    elif _runs(part, "_get_targets_single", CIRCUMSCRIBING):
        yield AngleSetting(part["assign_by_circumhbbox"], when_out_of_range=WRONG_HULL)
    elif part.is_a("CSLCoder"):
        takes_offsets = part.parent is not None and part.parent["use_encoded_angle"]
        yield AngleSetting(part["angle_version"], when_out_of_range=None if takes_offsets else QUARTER_TURN)
    elif part.is_a("BaseBBoxCoder"):
        yield from (AngleSetting(part["angle_range"]), AngleSetting(part["angle_version"]))


def _settings_of_1(job: Job) -> Iterator[AngleSetting]:
    """The data has no convention. Each part converts the boxes for itself, and a head does so for its angle coder."""
    for part in _parts(job):
        head = part.parent
        if part.is_a("CSLCoder") and head is not None and head.is_a("RotatedFCOSHead") and head["loss_angle"]:
            yield AngleSetting(part["angle_version"], when_out_of_range=QUARTER_TURN)
        else:
            yield AngleSetting(part["angle_version"], gives_boxes=part.is_a("RotatedFCOSHead"))


def _parts(job: Job) -> list[Node]:
    return [node for node in job.config["model"].walk() if node.is_upstream]


def _runs(part: Node, method: str, owners: tuple[str, ...]) -> bool:
    """Whether the part's method of this name is that of one of these classes."""
    owner = part.definition.owner(method) if part.definition else None
    return owner is not None and owner.name in owners


MMROTATE_0 = AngleConventions(VERSIONS, quarter_range="oc", settings=_settings_of_0)
MMROTATE_1 = AngleConventions(VERSIONS, quarter_range="oc", settings=_settings_of_1)
