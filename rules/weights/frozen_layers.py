"""Layers that a part freezes while they are random, though most of that part trains or has loaded."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Load, PartWeights, Problem, Schedule, Weights, listing

from ..schedule.timing import SMOKE_TEST
from ..shared.built import node_at
from .causes import cause_of
from .loads import full_name, is_plain, names_within, source_node

STAGES = "frozen_stages"


def left_by_load(job: Job, load: Load, part: PartWeights) -> Iterator[Problem]:
    """A class of the project's may fill a layer in a way that the dry run doesn't see, or mean it to be random."""
    names, node = names_within(load, part.name), node_at(job, part.key)
    left = [name for name in names if full_name(load, name) in part.frozen_random_kernels]
    if not left or not _freezes_stages(job, part) or set(load.taken).isdisjoint(names):
        return
    cause = cause_of(load, left)
    yield Problem(
        "error" if is_plain(job, part) else "warning",
        f"{STAGES}={node[STAGES].value} freezes {_layers(part)}, which {load.source} doesn't fill",
        at=source_node(job, load),
        details=[cause.detail],
        otherwise="the pretrained layers get their input from random ones that never train",
        help=f"set {node[STAGES].key}=-1; or {cause.help}",
        related=[("it is frozen here", node[STAGES])],
        fix=_thawing(job, part),
    )


def from_scratch(job: Job, weights: Weights) -> Iterator[Problem]:
    """A smoke test is not meant to learn, and often does without its checkpoint."""
    if weights.unread or any(schedule.iterations < SMOKE_TEST for schedule in job.observed(Schedule)):
        return
    for part in weights.parts:
        has_file = bool(part.loaded) or any(names_within(load, part.name) for load in weights.loads)
        if has_file or not part.frozen_random_kernels or not _freezes_stages(job, part) or not is_plain(job, part):
            continue
        stages, fix = node_at(job, part.key)[STAGES], _thawing(job, part)
        settings = listing([f"{path[-1]}={value}" for path, value in fix.assign.items()])
        yield Problem(
            "warning",
            f"{STAGES}={stages.value} freezes {_layers(part)}, and no checkpoint is loaded there",
            at=stages,
            otherwise="those layers keep their random weights from start to end",
            help=f"to train from scratch, set {settings}; or give model.{part.name} a checkpoint",
            fix=fix,
        )


def _freezes_stages(job: Job, part: PartWeights) -> bool:
    """False also where a download may yet fill them."""
    stages = node_at(job, part.key)[STAGES].get(int) if part.key and not part.download else None
    return stages is not None and stages >= 0


def _layers(part: PartWeights) -> str:
    return listing([name.rpartition(".")[0] for name in part.frozen_random_kernels])


def _thawing(job: Job, part: PartWeights) -> Fix:
    """`norm_eval` keeps the statistics of a checkpoint, so a part without one must give that up too."""
    node = node_at(job, part.key)
    changes: dict[tuple[str | int, ...], object] = {node[STAGES].path: -1}
    if not part.loaded and node["norm_eval"].value is True:
        changes[node["norm_eval"].path] = False
    return Fix(changes)
