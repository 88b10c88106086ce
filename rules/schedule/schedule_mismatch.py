from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Loops, Node, Problem, listing, rule

from ..shared.built import optimizer_of
from .misfits import decay_misfit, event_misfits, high_floor, last_stages, switches
from .rescaling import rescaled
from .timing import SMOKE_TEST, Length, last_decay, length_of, number, policy_settings, schedulers_of

LONGEST_SMOKE_TEST = {"epoch": 2, "iteration": SMOKE_TEST - 1}


@rule("schedule-mismatch", follows=["loop-invalid", "version-mismatch"])
def schedule_mismatch(job: Job) -> Iterator[Problem]:
    """The schedule was written for another length, unit or learning rate than the job has.

    ## Why it matters

    Milestones, `end`, `T_max`, mmyolo's own `max_epochs` and the epoch of a pipeline switch don't follow the loop's
    length. A shorter job then never decays, switches or validates, and a longer one idles at its lowest rate.
    `eta_min` and `min_lr` don't follow the rate, so a lower rate climbs to them. A scheduler counts epochs unless it
    has `by_epoch=False`, so a warm-up of 500 steps may take 500 epochs. Nothing raises.

    `--fix --unsafe-fixes` rescales all that depends on the length.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_cfg = dict(max_epochs=60)
    param_scheduler = [dict(type='MultiStepLR', end=12, milestones=[8, 11])]
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_cfg = dict(max_epochs=60)
    param_scheduler = [dict(type='MultiStepLR', end=60, milestones=[40, 55])]
    ```
    """
    length, loops = length_of(job), job.framework.description.config.schedule.loops
    if length is None:
        return
    problems: list[Problem] = []
    if loops:
        for scheduler in schedulers_of(job):
            problems += _wrong_unit(scheduler, job.config["train_cfg"], loops)
    problems += _policy_by_epoch(job, length)
    problems += _switch_by_epoch(job, length)
    rate = number(optimizer_of(job)["lr"])
    if rate and not job.config["auto_scale_lr"]["enable"]:
        problems += filter(None, [high_floor(job, rate, has_fix=True)])
    if length.value <= LONGEST_SMOKE_TEST[length.unit]:
        yield from problems[:1]
    else:
        yield from [*problems, *_changed_length(job, length)]


def _changed_length(job: Job, length: Length) -> Iterator[Problem]:
    """One problem for all that doesn't fit the length."""
    decay = last_decay(job, length)
    stale = decay and decay_misfit(job, decay, length)
    misfits = [*filter(None, [stale]), *event_misfits(job, length)]
    if not misfits:
        return
    first, *others = misfits
    fix = rescaled(job, length, decay if stale else None)
    settings = [f"{'.'.join(map(str, path))}={value}" for path, value in fix.assign.items()]
    yield Problem(
        "warning",
        first.summary,
        at=first.node,
        details=[other.summary for other in others],
        otherwise=", and ".join(dict.fromkeys(misfit.harm for misfit in misfits)),
        help=f"set {listing(settings, limit=len(settings))}",
        about=[length.node, *(misfit.node for misfit in misfits)],
        related=[("training's length is here", length.node), *((other.harm, other.node) for other in others)],
        fix=fix,
    )


def _wrong_unit(scheduler: Node, loop: Node, loops: Loops) -> Iterator[Problem]:
    unit, epochs = scheduler["by_epoch"], loop["max_epochs"].get(int)
    end = scheduler["end"].get(int) if scheduler["end"].written else None
    if unit.value is not True or scheduler["convert_to_iter_based"] or scheduler.is_a(*loops.driven_by_metrics):
        return
    if loop["max_iters"].get(int):
        summary, harm = f"{scheduler.type} counts epochs, but training counts iterations", "it never takes a step"
    elif scheduler.type == loops.warm_up and not unit.written and end and epochs and end > epochs:
        summary = f"{scheduler.type} lasts {end} epochs, but training ends after {epochs}"
        harm = "the warm-up never ends"
    else:
        return
    advice = "set by_epoch=False, with `begin` and `end` in iterations"
    yield Problem("warning", summary, at=unit, otherwise=harm, help=advice, about=[scheduler, loop])


def _policy_by_epoch(job: Job, length: Length) -> Iterator[Problem]:
    """mmcv sets such a rate as an epoch begins, and a runner that counts iterations never begins one."""
    policy = policy_settings(job)
    if policy is None or length.by_epoch or policy["policy"].value.lower() == "fixed":
        return
    unit = policy["by_epoch"]
    if unit.written and unit.value is True:
        yield Problem(
            "warning",
            f"the {policy['policy'].value} policy counts epochs, but training counts iterations",
            at=unit,
            otherwise="the rate never changes",
            help="set by_epoch=False, with any `step` in iterations; for a constant rate, use policy='fixed'",
            fix=None if policy["step"].written else Fix({unit.path: False}),
        )


def _switch_by_epoch(job: Job, length: Length) -> Iterator[Problem]:
    """A loop that counts iterations never begins a second epoch."""
    if length.by_epoch:
        return
    for switch in [*(switch for switch in switches(job) if switch.value > 1), *last_stages(job)[:1]]:
        yield Problem(
            "warning",
            f"{switch.path[-1]} counts epochs, but training counts iterations",
            at=switch,
            otherwise="the whole job runs as one stage",
            help="train by epochs, or remove the hook",
            related=[("training's length is here", length.node)],
        )
