"""What resuming puts back in place of the config's settings, and what it leaves in the file."""

from __future__ import annotations

import math
from typing import Iterator, Mapping, Sequence

from cfglint.plugin import Fix, Job, Node, Problem, Resumed, listing

from ..schedule.timing import CURVES, STEPS, WARM_UPS, bound, counts_epochs, length_of, number, schedulers_of
from ..shared.built import optimizer_of
from .loads import source_node

TIMES = ("begin", "end", "milestones", "step_size", "T_max")
FACTORS = ("gamma", "eta_min", "power", "factor", "start_factor", "end_factor")


def ignored_settings(job: Job, resumed: Resumed, fine_tune: str) -> Iterator[Problem]:
    """One problem for all that the config has changed since the checkpoint. `fine_tune` is the other way to start."""
    changes = [*_changed_rate(job, resumed), *_changed_schedule(job, resumed)]
    if changes:
        yield Problem(
            "warning",
            f"resuming from {resumed.load.source} undoes the change to {listing([node.key for node, _ in changes])}",
            at=changes[0][0],
            details=[words for _, words in changes],
            otherwise="the job keeps the checkpoint's rate and schedule, and not the config's, which the plan shows",
            help=f"go back to the old settings; or, {fine_tune}",
            related=[("the job resumes here", source_node(job, resumed.load))],
        )


def _changed_rate(job: Job, resumed: Resumed) -> Iterator[tuple[Node, str]]:
    """The dry run has one process, so a rate that follows the number of GPUs is a multiple of its own."""
    is_scaled = bool(job.config["auto_scale_lr"]["enable"])
    if len(resumed.saved_rates) != len(resumed.rates) or (is_scaled and not job.gpus):
        return
    gpus, optimiser = job.gpus or 1, optimizer_of(job)
    pairs = zip(resumed.saved_rates, resumed.rates)
    changed = [(old, new) for old, new in pairs if not math.isclose(old, new) and not math.isclose(old, new * gpus)]
    if changed:
        old, new = changed[0]
        words = f"the initial rate is {old:g} in the checkpoint, and {new * (gpus if is_scaled else 1):g} in the config"
        yield optimiser["lr"], words


def _changed_schedule(job: Job, resumed: Resumed) -> Iterator[tuple[Node, str]]:
    """mmengine gives each scheduler the state of the saved one in the same position."""
    for scheduler, saved in zip(schedulers_of(job), resumed.saved_schedulers):
        if scheduler.type in (*STEPS, *CURVES, *WARM_UPS) and scheduler.is_upstream:
            yield from _changed_scheduler(job, resumed, scheduler, saved)


def _changed_scheduler(
    job: Job, resumed: Resumed, scheduler: Node, saved: Mapping[str, Sequence[float]]
) -> Iterator[tuple[Node, str]]:
    """One that was converted to iterations has its times saved in those, rounded down."""
    epoch, iteration = resumed.load.epoch or 0, resumed.load.iteration or 0
    is_converted = bool(scheduler["convert_to_iter_based"])
    if is_converted and (not epoch or not iteration or iteration % epoch):
        return
    unit = iteration // epoch if is_converted else 1
    own = _settings(job, scheduler)
    old = {key: [value / (unit if key in TIMES else 1) for value in saved[key]] for key in own if key in saved}
    if max([*own.get("end", [math.inf]), *old.get("end", [])]) <= (epoch if counts_epochs(scheduler) else iteration):
        return
    for key in old:
        slack = 1 / unit if is_converted and key in TIMES else 0
        pairs = zip(old[key], own[key])
        is_same = len(old[key]) == len(own[key]) and all(a == b or 0 < b - a < slack for a, b in pairs)
        if not is_same and not (key == "end" and scheduler.type == "MultiStepLR"):
            words = f"{key} is {_in_words(old[key])} in the checkpoint, and {_in_words(own[key])} in the config"
            yield scheduler[key], words


def _settings(job: Job, scheduler: Node) -> dict[str, list[float]]:
    """The numbers that the config gives it. Without an `end`, it ends with the job."""
    settings = {}
    for key in (*TIMES, *FACTORS):
        numbers = [bound(scheduler, key), *map(number, scheduler[key])]
        if known := sorted(value for value in numbers if value is not None):
            settings[key] = known
    length = length_of(job)
    if length and length.by_epoch == counts_epochs(scheduler):
        settings.setdefault("end", [length.value])
    return settings


def _in_words(values: Sequence[float]) -> str:
    return listing([f"{value:,g}" for value in values])


def dropped_average(job: Job, resumed: Resumed) -> Iterator[Problem]:
    """On mmcv 1.x, the hook adds its buffers to the model only after the script has resumed."""
    hooks = [hook for hook in job.config["custom_hooks"].each() if "EMA" in str(hook.type)]
    if not hooks or not any(name.startswith("ema_") for name in resumed.added_later):
        return
    setting, source = hooks[0]["resume_from"], resumed.load.source
    yield Problem(
        "warning",
        f"{hooks[0].type} doesn't resume with the job from {source}",
        at=hooks[0],
        details=["the checkpoint holds the trained weights in the hook's ema_ buffers, and their average in the model"],
        otherwise="the job loses the trained weights, and goes on from their average",
        help=f"set {setting.key}={source!r} too",
        fix=Fix({setting.path: source}) if resumed.load.key else None,
    )
