"""Follows the size of a detector's objects through each pipeline and the data preprocessor.

Only the distinct sizes of image are followed, each along a few of the ways that the random steps can take.
"""

from __future__ import annotations

from typing import Iterable, NamedTuple, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from ..config.node import Node
from ..frameworks.effects import effect_of
from ..frameworks.zooms import zoom_of
from ..model.conventions.pipeline import PipelineConventions
from ..model.effect import BAD_ARGUMENT
from ..model.facts import Flag
from ..model.job import Job
from ..model.objects import Magnification, Objects, Pairs, Zooming
from ..model.trace import Trace
from .trace import traces

MOST_WAYS = 9
_objects: WeakKeyDictionary[Job, tuple[Objects, ...]] = WeakKeyDictionary()


class _Way(NamedTuple):
    """The images' sizes after one draw of each random step so far, and how much their objects have grown."""

    sizes: Pairs
    factors: Pairs


class _Hidden(Exception):
    def __init__(self, step: Node) -> None:
        self.step = step


def objects_of(job: Job) -> tuple[Objects, ...]:
    """Returns the objects of each pipeline whose boxes, labels and image sizes were read, in the order of `traces`."""
    if job not in _objects:
        found = [_objects_in(job, trace) for trace in traces(job)] if job.task == "detection" else []
        _objects[job] = tuple(filter(None, found))
    return _objects[job]


def _objects_in(job: Job, trace: Trace) -> Objects | None:
    facts, labels = trace.dataset.facts, trace.dataset.labels
    if facts is None or facts.boxes is None or labels is None or trace.start.shapes is None:
        return None
    if any(step.node["denorm_bbox"] for step in trace.with_role("load annotations")):
        return None
    shapes = trace.start.shapes
    group = np.append(shapes.group, -1).take(facts.sample)
    with np.errstate(invalid="ignore", over="ignore"):
        widths, heights = facts.boxes[:, 2] - facts.boxes[:, 0], facts.boxes[:, 3] - facts.boxes[:, 1]
        has_size = (widths > 0) & (heights > 0) & np.isfinite(widths * heights)
    counted = labels.targets & (group >= 0) & has_size & ~facts.flagged(Flag.STUFF)
    widths[~has_size] = heights[~has_size] = 0
    try:
        return Objects(trace, counted, widths, heights, group, _magnification(job, trace, shapes.loaded.astype(float)))
    except _Hidden as hidden:
        return Objects(trace, counted, widths, heights, group, None, hidden.step)


def _magnification(job: Job, trace: Trace, sizes: Pairs) -> Magnification:
    preprocessor = trace.preprocessor.node
    if preprocessor.type and not preprocessor.is_upstream:
        raise _Hidden(preprocessor)
    steps = [step.node for step in trace.steps if not step.is_nested]
    if trace.is_training:
        steps += preprocessor["batch_augments"].each()
    ways = _after_steps(job.framework.description.pipeline, steps, [_Way(sizes, np.ones_like(sizes))])
    factors = np.stack([way.factors for way in ways])
    return Magnification(factors.min(axis=0), _in_order(ways)[len(ways) // 2].factors, factors.max(axis=0))


def _after_steps(conventions: PipelineConventions, steps: Iterable[Node], ways: list[_Way]) -> list[_Way]:
    for step in steps:
        try:
            with np.errstate(all="raise"):
                ways = _thinned(_after_step(conventions, step, ways))
        except BAD_ARGUMENT:
            raise _Hidden(step) from None
    return ways


def _after_step(conventions: PipelineConventions, step: Node, ways: list[_Way]) -> list[_Way]:
    effect = effect_of(conventions, step)
    if not effect.is_on:
        return ways
    zoom = zoom_of(conventions, step, effect)
    if zoom is None:
        raise _Hidden(step)
    if zoom.branches:
        after = [way for branch in zoom.branches for way in _after_steps(conventions, branch, ways)]
    elif zoom.outcomes:
        after = [drawn for way in ways for drawn in _drawn(zoom.outcomes, way)]
    else:
        return ways
    may_be_skipped = (step["prob"].get(float) or 1) < 1
    return [*after, *ways] if may_be_skipped else after


def _drawn(outcomes: Sequence[Zooming], way: _Way) -> list[_Way]:
    """Returns the way after a step's one outcome, or after its two extremes and midway between them."""
    results = [outcome(way.sizes) for outcome in outcomes]
    if not all((sizes > 0).all() and (factors > 0).all() for sizes, factors in results):
        raise ValueError("it leaves nothing of an image")
    ways = _in_order([_Way(sizes, way.factors * factors) for sizes, factors in results])
    if len(ways) == 1:
        return ways
    low, high = ways[0], ways[-1]
    return [low, _Way((low.sizes + high.sizes) / 2, (low.factors + high.factors) / 2), high]


def _in_order(ways: list[_Way]) -> list[_Way]:
    """Returns them by how large their objects are, and where that is equal, by how much of the image those fill."""
    return sorted(ways, key=lambda way: (way.factors.sum(), -way.sizes.sum()))


def _thinned(ways: list[_Way]) -> list[_Way]:
    if len(ways) <= MOST_WAYS:
        return ways
    ordered = _in_order(ways)
    return [ordered[round(place)] for place in np.linspace(0, len(ways) - 1, MOST_WAYS)]
