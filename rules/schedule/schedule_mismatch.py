from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Loops, Node, Problem, count, rule

from ..shared.built import has_stock_runner, is_job


@rule("schedule-mismatch", follows=["loop-invalid", "version-mismatch"])
def schedule_mismatch(job: Job) -> Iterator[Problem]:
    """A learning-rate schedule counts in another unit than the training loop, or runs out before it.

    ## Why it matters

    A scheduler counts epochs unless it has `by_epoch=False`. A warm-up of 500 steps then takes 500 epochs, and under
    a loop that counts iterations the rate never changes. mmyolo's hook has its own `max_epochs`, past which a linear
    rate turns negative. Nothing raises.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    param_scheduler = [dict(type='LinearLR', start_factor=0.001, end=500)]
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    param_scheduler = [dict(type='LinearLR', start_factor=0.001, end=500, by_epoch=False)]
    ```
    """
    loop, loops = job.config["train_cfg"], job.framework.description.config.schedule.loops
    if loops is None or not is_job(job) or not job.split("train") or not has_stock_runner(job):
        return
    if loop.type is not None and loop.type not in loops.counts_epochs:
        return
    for scheduler in job.config["param_scheduler"].each():
        yield from _wrong_unit(scheduler, loop, loops)
    hook = job.config["default_hooks"]["param_scheduler"]
    if hook.is_a(*loops.hooks_with_a_length):
        yield from _ends_early(hook["max_epochs"], loop["max_epochs"])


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
    yield Problem("warning", summary, at=unit, otherwise=harm, help=advice)


def _ends_early(own: Node, epochs: Node) -> Iterator[Problem]:
    if 0 < (own.get(int) or 0) < (epochs.get(int) or 0):
        yield Problem(
            "warning",
            f"the learning-rate schedule ends after {count(own.value, 'epoch')}, but training has {epochs.value}",
            at=own,
            otherwise="after that a linear rate turns negative, and a cosine one rises again",
            help=f"set {own.key}={epochs.value}",
            related=[("training's length is here", epochs)],
            fix=Fix({own.path: epochs.value}),
        )
