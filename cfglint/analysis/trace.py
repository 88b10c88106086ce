"""The one fold over a pipeline: from each step's `Effect` to the `State` after it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Mapping, Sequence
from weakref import WeakKeyDictionary

from ..config.node import Node
from ..frameworks.effects import effect_of, is_known, keys_from
from ..frameworks.layout import transforms_in
from ..model.conventions.pipeline import PipelineConventions
from ..model.effect import Aspect, Effect
from ..model.job import Dataset, Job
from ..model.trace import State, Step, Trace
from .shapes import loaded_shapes, shapes_after, size_after

SIDE_PIPELINE = "pre_transform"
RUN_EVERY_NESTED_STEP = ("compose", "test-time copies")
_traces: WeakKeyDictionary[Job, tuple[Trace, ...]] = WeakKeyDictionary()


def traces(job: Job) -> tuple[Trace, ...]:
    """Returns the trace of each dataset's pipeline, and then of each that a hook switches to."""
    if job in _traces:
        return _traces[job]
    found = [_trace(job, dataset, dataset.node["pipeline"], dataset.pipeline) for dataset in job.datasets]
    trained = next((dataset for dataset in job.datasets if dataset.split == "train" and not dataset.wrappers), None)
    for hook, pipeline, _ in job.framework.description.pipeline.switches(job.config):
        if trained is not None and pipeline is not None and pipeline.each():
            found.append(replace(_trace(job, trained, pipeline, tuple(transforms_in(pipeline))), hook=hook))
    _traces[job] = tuple(found)
    return _traces[job]


def trace_of(job: Job, dataset: Dataset) -> Trace:
    """Returns the trace of this dataset's own pipeline."""
    return next(trace for trace in traces(job) if trace.dataset is dataset)


def _trace(job: Job, dataset: Dataset, pipeline: Node, nodes: Sequence[Node]) -> Trace:
    conventions = job.framework.description.pipeline
    effects = {node: effect_of(conventions, node) for node in nodes}
    applies_exif = any(effect.applies_exif for node, effect in effects.items() if SIDE_PIPELINE not in node.path)
    start = State(partial(loaded_shapes, dataset, applies_exif), possible_keys=keys_from(conventions, dataset))
    steps = _fold(conventions, start, effects)

    end = steps[-1].after if steps else start
    node = job.preprocessor
    effect = conventions.preprocessing(node, dataset.split == "train")
    at_model = _apply(conventions, end, node, effect)
    preprocessor = Step(node, effect, end, at_model, at_model, is_known=node.is_upstream)
    return Trace(dataset, pipeline, steps, start, preprocessor)


def _fold(conventions: PipelineConventions, start: State, effects: Mapping[Node, Effect]) -> tuple[Step, ...]:
    """Returns the steps, each with the state before and after it. A parent comes before the steps that it holds."""
    state = start
    steps: list[Step] = []
    for node, effect in effects.items():
        parents = [step for step in steps if node.is_within(step.node)]
        if any(node.is_within(side.node) for parent in parents for side in parent.side_steps):
            continue
        side_steps: tuple[Step, ...] = ()
        if SIDE_PIPELINE in node.value:
            side = {inner: effects[inner] for inner in effects if inner.is_within(node[SIDE_PIPELINE])}
            side_steps = _fold(conventions, start, side)
        is_optional = any(parent.effect.role not in RUN_EVERY_NESTED_STEP for parent in parents)
        after_running = _apply(conventions, state, node, effect)
        after = _apply(conventions, state, node, _uncertain(effect)) if is_optional else after_running
        steps.append(Step(node, effect, state, after, after_running, is_known(node), bool(parents), side_steps))
        state = after
    return tuple(steps)


def _uncertain(effect: Effect) -> Effect:
    """Returns the effect of a step that runs for only some samples: whatever it would change is unknown."""
    changes: dict[Aspect, bool] = {
        "size": not effect.keeps_size,
        "channels": effect.channels is not None or effect.keeps_file_channels,
        "dtype": effect.dtype is not None,
        "labels": bool(effect.labels),
    }
    unknown = (*effect.unknown, *(aspect for aspect, is_changed in changes.items() if is_changed))
    return Effect(unknown=unknown, removes=effect.removes, may_set=effect.may_set.union(effect.sets, effect.removes))


def _apply(conventions: PipelineConventions, state: State, node: Node, effect: Effect) -> State:
    """Returns the state after one step."""
    keys = {key: setter for key, setter in state.keys.items() if key not in effect.removes}
    keys.update(dict.fromkeys(effect.sets, node))
    possible_keys = None
    if state.possible_keys is not None and "keys" not in effect.unknown:
        possible_keys = state.possible_keys.difference(effect.removes) | effect.may_set

    channels, has_file_channels = state.channels, state.has_file_channels
    if "channels" in effect.unknown:
        channels, has_file_channels = None, False
    elif effect.channels is not None or effect.keeps_file_channels:
        channels, has_file_channels = effect.channels, effect.keeps_file_channels

    size = size_after(state, effect)
    size_key = state.size_key
    if effect.size is not None and effect.size == size:
        size_key = node if effect.size_key is None else effect.size_key

    tensor_by, packed_by = state.tensor_by, state.packed_by
    if tensor_by is None and effect.role == "to tensor":
        tensor_by = node
    if packed_by is None and effect.role in ("pack", "collect"):
        packed_by = node

    return State(
        find_shapes=partial(shapes_after, state, effect, conventions.mask_key in state.keys),
        keys=keys,
        possible_keys=possible_keys,
        size=size,
        size_key=None if size is None else size_key,
        channels=channels,
        has_file_channels=has_file_channels,
        dtype=None if "dtype" in effect.unknown else effect.dtype or state.dtype,
        masks=None if "keys" in effect.unknown else effect.masks or state.masks,
        labels=None if "labels" in effect.unknown else _relabelled(state.labels, effect.labels),
        tensor_by=tensor_by,
        packed_by=packed_by,
    )


def _relabelled(earlier: Mapping[int, int] | None, change: Mapping[int, int]) -> Mapping[int, int] | None:
    """Returns the two changes as one; None if the earlier is unknown."""
    if earlier is None or not change:
        return earlier
    return {**change, **{loaded: change.get(label, label) for loaded, label in earlier.items()}}
