from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Loops, Node, Problem, listing, near_match, rule

from ..shared.built import has_stock_runner, is_job

LIMITS = {True: "max_epochs", False: "max_iters"}
RUNNER_LIMITS = {"EpochBasedRunner": "max_epochs", "IterBasedRunner": "max_iters"}


@rule("loop-invalid", follows=["version-mismatch"])
def loop_invalid(job: Job) -> Iterator[Problem]:
    """A training, validation or test loop lacks a part, contradicts itself, or never ends.

    ## Why it matters

    mmengine wants a loop's dataloader, settings and evaluator or optimiser all set or all None, even for a test loop
    that training never runs. An endless sampler under a loop that counts epochs keeps the job in its first epoch.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = None
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = val_cfg = val_evaluator = None
    ```
    """
    if not is_job(job) or not has_stock_runner(job):
        return
    schedule = job.framework.description.config.schedule
    if schedule.runner:
        yield from _two_lengths(job, job.config.at(schedule.runner))
        yield from _no_length(job.config.at(schedule.runner))
    if schedule.val_workflow_fault:
        yield from _validation_workflow(job, schedule.val_workflow_fault)
    if schedule.loops:
        yield from _incomplete_loops(job.config, schedule.loops)
        yield from _training_loop(job, schedule.loops)
        if job.config["val_cfg"].value is not None:
            yield from _endless(job, job.config["val_dataloader"]["sampler"], "validation")


def _stops(summary: str, at: Node, advice: str) -> Problem:
    return Problem("error", summary, at=at, otherwise="the job stops before its first step", help=advice, about=[at])


def _endless(job: Job, sampler: Node, what: str) -> Iterator[Problem]:
    conventions = job.framework.description.config.dataloaders
    if sampler.is_a(conventions.endless_sampler):
        summary = f"{what} never ends under {sampler.type}"
        yield Problem("error", summary, at=sampler["type"], help=f"use {conventions.finite_sampler}")


def _incomplete_loops(config: Node, loops: Loops) -> Iterator[Problem]:
    is_fragment = not any(config[settings].written for _, settings, _ in loops.all_or_none)
    if is_fragment:
        return
    for keys in loops.all_or_none:
        given = [key for key in keys if config[key].value is not None]
        unset = [key for key in keys if key not in given]
        if given and unset:
            at = config[next((key for key in unset if config[key].written), given[0])]
            summary = f"{listing(given)} can't go without {listing(unset)}"
            yield _stops(summary, at, "set all three, or make all three None")


def _training_loop(job: Job, loops: Loops) -> Iterator[Problem]:
    config = job.config
    loop, loader = config["train_cfg"], config["train_dataloader"]
    if not job.split("train") or not loop.get(dict):
        return
    if loop.type and "by_epoch" in loop.value:
        yield _stops("train_cfg has both `type` and `by_epoch`", loop["by_epoch"], "add _delete_=True, and keep one")
        return
    by_epoch = loop["by_epoch"].get(bool) if loop.type is None else loops.counts_epochs.get(loop.type)
    if "type" not in loop.value and loop["by_epoch"].value is None and "max_iters" not in loop.value:
        yield _stops("train_cfg has no `type` or `by_epoch`", loop, _loop_advice(loop, loops))
    if loop.type is None and by_epoch is not None and LIMITS[not by_epoch] in loop.value:
        stray = LIMITS[not by_epoch]
        yield _stops(f"a loop with by_epoch={by_epoch} takes no {stray}", loop[stray], "add _delete_=True to train_cfg")
    if by_epoch and not loader["num_batch_per_epoch"]:
        yield from _endless(job, loader["sampler"], "the first epoch")
    is_stock_loop = loop.type is None or loop.type in loops.counts_epochs
    if is_stock_loop and loop["val_interval"].get(int) == 0 and config["val_cfg"].value is not None:
        yield Problem(
            "error",
            "val_interval is 0",
            at=loop["val_interval"],
            otherwise="the job stops with a ZeroDivisionError after its first epoch or step",
            help="to train without validation, set val_dataloader, val_cfg and val_evaluator to None",
        )
    yield from _empty_phases(config["param_scheduler"])


def _loop_advice(loop: Node, loops: Loops) -> str:
    """What to write in a training loop that doesn't say what it counts."""
    for key in "type", "by_epoch":
        if misspelt := near_match(key, [str(name) for name in loop.value if name not in LIMITS.values()]):
            return f"did you mean {key!r} for {misspelt!r}?"
    return f"add type={next(name for name, by_epoch in loops.counts_epochs.items() if by_epoch)!r}"


def _empty_phases(schedulers: Node) -> Iterator[Problem]:
    for scheduler in schedulers.each():
        begin, end = scheduler["begin"].get(int), scheduler["end"].get(int)
        if begin is not None and end is not None and end <= begin:
            summary = f"{scheduler.type} has end={end}, which isn't after begin={begin}"
            yield _stops(summary, scheduler["end"], "shorten the earlier phase, or lengthen the schedule")


def _two_lengths(job: Job, runner: Node) -> Iterator[Problem]:
    epochs, copy = runner["max_epochs"].get(int), job.framework.description.config.schedule.repeats_epochs
    if not epochs:
        return
    if runner["max_iters"].get(int):
        yield _stops(f"{runner.key} has both max_epochs and max_iters", runner, "add _delete_=True, and keep one")
    if copy and (total := job.config[copy].get(int)) and total != epochs:
        summary = f"{copy} is {total}, but {runner.key}.max_epochs is {epochs}"
        yield _stops(summary, job.config[copy], f"set {runner.key}.max_epochs alone")


def _no_length(runner: Node) -> Iterator[Problem]:
    """A problem if a stock runner lacks the limit that it counts up to. A misspelt one is an unknown argument."""
    if runner.definition is None or not runner.is_upstream or runner.type not in RUNNER_LIMITS:
        return
    key = RUNNER_LIMITS[runner.type]
    if runner[key].value is None and set(runner.value) <= {"type", *runner.definition.signature.accepted}:
        yield _stops(f"{runner.type} has no {key}", runner, f"set {runner[key].key}")


def _validation_workflow(job: Job, faulty_code: str) -> Iterator[Problem]:
    """A problem if the training script looks for the pipeline inside a wrapper, and there is none."""
    workflow, train = job.config["workflow"], job.config["data"]["train"]
    is_affected = len(list(workflow)) == 2 and isinstance(train.value, dict) and "dataset" not in train.value
    if is_affected and faulty_code in job.config.installation.train_script(job.framework.name):
        summary = f"the tools/train.py of {job.framework} takes a 'val' workflow only if data.train is a wrapper"
        yield _stops(summary, workflow, "wrap it in a RepeatDataset with times=1, or set workflow=[('train', 1)]")
