"""Whether each part of a model is built for the features that it gets."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice
from typing import Iterator

from cfglint.plugin import Features, Fix, Job, Joint, Network, Problem, count, listing, network_of, rule

from ..common import grouped
from .head_sizes import anchor_faults, query_faults, roi_size_faults
from .mismatch import giver_name, mismatch, or_change


@rule("feature-shape-mismatch")
def feature_shape_mismatch(job: Job) -> Iterator[Problem]:
    """A part of the model expects other channels, levels or sizes than the part before it gives.

    ## Why it matters

    These numbers are repeated by hand: a ResNet's depth decides the neck's `in_channels`, the neck's outputs decide
    the heads' channels and strides, and the RoI layer decides what the box and mask heads get. In mmyolo the
    backbone, the neck and the head each have a `widen_factor`. Changing one alone stops the job with a shape error from
    deep inside torch.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(backbone=dict(depth=50))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(backbone=dict(depth=50), neck=dict(in_channels=[64, 128]))
    ```
    """
    network = network_of(job)
    joints = [joint for joint in network.joints if not joint.taken.needs_vectors]
    scaled = [joint for joint in joints if joint.taken.widths.rounding]
    misfits = [joint for joint in joints if not joint.taken.widths.rounding and not joint.fits()]
    for same_cause in grouped(misfits, lambda joint: (joint.given.widths.part, joint.taken.levels_key)).values():
        yield _misfit(same_cause[0])
    checks = (
        _scaling_faults(scaled),
        _level_faults(network),
        anchor_faults(job),
        roi_size_faults(job),
        query_faults(job),
    )
    for faults in checks:
        yield from islice(faults, 1)


def _misfit(joint: Joint) -> Problem:
    given, taken, index = joint.given, joint.taken.widths, joint.taken.levels_key
    if index is not None and not joint.has_levels:
        return mismatch(index, None, _levels_given(given), given.levels_key)
    arriving, right = joint.arriving(), _fitting(joint)
    giver = "the neck" if giver_name(given) == "neck" else f"this {given.widths.part.type}"
    reason = f"{giver} gives {right or arriving} channels"
    if index is not None:
        reason += f" at {index.path[-1]}={index.value}"
    return or_change(mismatch(taken.key, right, reason, given.widths.key), given.set_by)


def _fitting(joint: Joint) -> list[int] | int | None:
    """The value that would make the taker's key fit; None if there is none."""
    taken, arriving = joint.taken.widths, joint.arriving()
    factor = taken.factor.value if taken.rounding else None
    channels = [round(number / (factor or 1)) for number in arriving]
    if replace(taken, unscaled=tuple(channels)).channels() != arriving:
        return None
    if taken.key.get(int) is None:
        return channels
    return channels[0] if len(set(channels)) == 1 else None


def _scaling_faults(joints: list[Joint]) -> Iterator[Problem]:
    """The faults of the parts that a `widen_factor` scales."""
    for joint in joints:
        if not joint.fits():
            given, taken = joint.given.widths, joint.taken.widths
            reason = (
                f"{given.part.type} gives {given.channels()} channels and {taken.part.type} takes {taken.channels()}"
            )
            misfit = or_change(mismatch(taken.key, _fitting(joint), reason, given.key), joint.given.set_by)
            yield _other_factor(joints, reason) or misfit
    for joint in joints:
        taken = joint.taken.widths
        if _is_rounded_apart(joint):
            reason = f"{taken.part.type} can't join maps rounded to {taken.channels()}"
            problem = mismatch(taken.factor, None, reason, taken.key)
            yield replace(problem, help="use a factor that scales each of in_channels to a multiple of 8")


def _other_factor(joints: list[Joint], reason: str) -> Problem | None:
    """The problem, if one `widen_factor` for all parts mends it. That set last is meant, or else the commonest."""
    sides = [widths for joint in joints for widths in (joint.given.widths, joint.taken.widths)]
    factors = list(dict.fromkeys(widths.factor for widths in sides if widths.rounding and widths.factor))
    values = [factor.value for factor in factors]
    for meant in sorted(factors, key=lambda factor: (factor.inheritance_depth, -values.count(factor.value))):
        if all(joint.fits(meant.value) for joint in joints):
            wrong = [factor for factor in factors if factor.value != meant.value]
            return replace(
                mismatch(wrong[0], meant.value, f"{meant.key} is {meant.value}", meant),
                details=[reason],
                help=f"set {listing([f'{factor.key}={meant.value}' for factor in wrong])}",
                fix=Fix({factor.path: meant.value for factor in wrong}),
            )
    return None


def _is_rounded_apart(joint: Joint) -> bool:
    """Whether two maps that were each rounded alone don't add up to the rounded sum that their next layer takes."""
    widths, joins = joint.taken.widths, joint.taken.joins
    each = widths.channels()
    sums = replace(widths, unscaled=tuple(widths.unscaled[one] + widths.unscaled[other] for one, other in joins))
    return sums.channels() != [each[one] + each[other] for one, other in joins]


def _level_faults(network: Network) -> Iterator[Problem]:
    given = network.features
    for strides in network.stride_lists:
        wanted = len(list(strides.key))
        if not wanted:
            continue
        if given is not None:
            is_short = given.levels < wanted and strides.needs_each_level
            is_surplus = given.levels > wanted and strides.needs_each_stride
            if is_short or is_surplus:
                yield mismatch(strides.key, None, _levels_given(given), given.levels_key)
        other = strides.companion
        if other is not None and isinstance(other.value, (list, tuple)) and len(other.value) != wanted:
            yield mismatch(strides.key, None, f"{other.path[-1]} has {count(len(other.value), 'entry')}", other)


def _levels_given(given: Features) -> str:
    return f"the {giver_name(given)} gives {count(given.levels, 'level')}"
