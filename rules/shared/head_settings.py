"""The keys that a detector's heads read from its `train_cfg` and `test_cfg`."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from cfglint.plugin import Job, Needs, Node

from .detectors import has_stock_heads

FIRST_BATCH = "training stops at its first batch"


class Demand(NamedTuple):
    """The keys that a head reads from one dict, and what happens if one is absent. It can do without others."""

    head: Node
    settings: Node
    keys: tuple[str, ...]
    otherwise: str
    optional_keys: tuple[str, ...] = ()


def _settings(job: Job, name: str) -> Node:
    """The `train_cfg` or `test_cfg` that the model gets."""
    may_be_outside = job.framework.description.network.heads.settings_at_top_level
    return job.config[name] if may_be_outside and job.config[name].value is not None else job.config["model"][name]


def _heads(job: Job, settings: Node) -> Iterator[tuple[Node, Needs | None, Node]]:
    """Each head, what it reads if that is known, and its part of the settings."""
    model, conventions = job.config["model"], job.framework.description.network.heads
    keys = next((keys for kind, keys in conventions.settings_keys.items() if model.is_a(kind)), {})
    for key, part in keys.items():
        if model[key].type:
            yield model[key], _needs(job, model[key]), settings if part is None else settings[part]


def _needs(job: Job, head: Node) -> Needs | None:
    """What the head reads, for itself and for its mask heads; None if that isn't known."""
    conventions = job.framework.description.network.heads
    needs = conventions.needs.get(head.class_name)
    kinds = {part.class_name for part in head["mask_head"].each()}
    masks = conventions.mask_needs.get(kinds.pop()) if len(kinds) == 1 else None
    if needs is None or masks is None:
        return needs
    return Needs((*(needs.training or ()), *(masks.training or ())), (*needs.prediction, *masks.prediction))


def training_demands(job: Job) -> Iterator[Demand]:
    """What the heads read while they train; nothing unless all are the framework's."""
    if not has_stock_heads(job) or not any(split.needed and split.name == "train" for split in job.splits):
        return
    settings = _settings(job, "train_cfg")
    for head, needs, own in _heads(job, settings):
        if needs is None or needs.training is None:
            continue
        for stage in own.each() or [own]:
            yield Demand(head, stage, needs.training, FIRST_BATCH, needs.optional)
        if needs.proposes and settings["rpn_proposal"]:
            yield Demand(head, settings["rpn_proposal"], needs.prediction, FIRST_BATCH)


def prediction_demands(job: Job) -> Iterator[Demand]:
    """What the heads read while they predict; nothing unless all are the framework's."""
    if not has_stock_heads(job):
        return
    settings = _settings(job, "test_cfg")
    is_evaluated = any(split.needed and split.name != "train" for split in job.splits)
    for head, needs, own in _heads(job, settings):
        if own != settings and job.splits and not own.written:
            yield Demand(head, own, (), "the job stops when it builds the model")
        if needs is None or not is_evaluated:
            continue
        for stage in own.each() or [own]:
            keys = tuple(key for key in needs.prediction if key != "max_per_img" or not stage["yolox_style"])
            yield Demand(head, stage, keys, "evaluation stops at its first detection")
