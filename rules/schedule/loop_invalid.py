from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Node, Problem, listing, rule

from ..shared.built import has_stock_runner, is_job

ALL_OR_NONE = (
    ("train_dataloader", "train_cfg", "optim_wrapper"),
    ("val_dataloader", "val_cfg", "val_evaluator"),
    ("test_dataloader", "test_cfg", "test_evaluator"),
)
LIMITS = {True: "max_epochs", False: "max_iters"}
READS_INNER_DATASET = "'pipeline', cfg.data.train.dataset.get('pipeline')"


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
    if job.framework.era == 2:
        yield from _mmcv_runner(job.config)
        yield from _validation_workflow(job)
    elif job.framework.era == 3:
        yield from _incomplete_loops(job)
        if job.split("train") and job.config["train_cfg"].get(dict):
            yield from _mmengine_loop(job.config)
        if job.config["val_dataloader"]["sampler"].is_a("InfiniteSampler") and job.config["val_cfg"].value is not None:
            yield _endless(job.config["val_dataloader"]["sampler"], "validation")


def _stops(summary: str, at: Node, advice: str) -> Problem:
    return Problem("error", summary, at, otherwise="the job stops before its first step", help=advice, about=[at])


def _endless(sampler: Node, what: str) -> Problem:
    return Problem("error", f"{what} never ends under {sampler.type}", sampler["type"], help="use DefaultSampler")


def _incomplete_loops(job: Job) -> Iterator[Problem]:
    is_fragment = not any(job.config[keys[1]].written for keys in ALL_OR_NONE)
    for keys in () if is_fragment else ALL_OR_NONE:
        unset = [job.config[key] for key in keys if job.config[key].value is None]
        if 0 < len(unset) < len(keys):
            given = [key for key in keys if job.config[key].value is not None]
            at = next((node for node in unset if node.written), job.config[given[0]])
            missing = listing([node.key for node in unset])
            yield _stops(f"{listing(given)} can't go without {missing}", at, "set all three, or make all three None")


def _mmengine_loop(config: Node) -> Iterator[Problem]:
    loop, sampler = config["train_cfg"], config["train_dataloader"]["sampler"]
    if loop.type and "by_epoch" in loop.value:
        yield _stops("train_cfg has both `type` and `by_epoch`", loop["by_epoch"], "add _delete_=True, and keep one")
        return
    by_epoch = loop["by_epoch"].get(bool) if loop.type is None else _counts_epochs(loop)
    if loop.type is None and by_epoch is not None and LIMITS[not by_epoch] in loop.value:
        stray = LIMITS[not by_epoch]
        yield _stops(f"a loop with by_epoch={by_epoch} takes no {stray}", loop[stray], "add _delete_=True to train_cfg")
    if by_epoch and sampler.is_a("InfiniteSampler") and not config["train_dataloader"]["num_batch_per_epoch"]:
        yield _endless(sampler, "the first epoch")
    is_stock_loop = loop.type is None or _counts_epochs(loop) is not None
    if is_stock_loop and loop["val_interval"].get(int) == 0 and config["val_cfg"].value is not None:
        otherwise = "the job stops with a ZeroDivisionError after its first epoch or step"
        advice = "to train without validation, set val_dataloader, val_cfg and val_evaluator to None"
        yield Problem("error", "val_interval is 0", loop["val_interval"], (), otherwise, advice)
    for scheduler in config["param_scheduler"].each():
        begin, end = scheduler["begin"].get(int), scheduler["end"].get(int)
        if begin is not None and end is not None and end <= begin:
            summary = f"{scheduler.type} has end={end}, which isn't after begin={begin}"
            yield _stops(summary, scheduler["end"], "shorten the earlier phase, or lengthen the schedule")


def _counts_epochs(loop: Node) -> bool | None:
    return {"EpochBasedTrainLoop": True, "IterBasedTrainLoop": False}.get(loop.type or "")


def _mmcv_runner(config: Node) -> Iterator[Problem]:
    runner = config["runner"]
    if runner["max_epochs"].get(int) and runner["max_iters"].get(int):
        yield _stops("runner has both max_epochs and max_iters", runner, "add _delete_=True, and keep one")
    total, epochs = config["total_epochs"].get(int), runner["max_epochs"].get(int)
    if config.scope == "mmdet" and total and epochs and total != epochs:
        summary = f"total_epochs is {total}, but runner.max_epochs is {epochs}"
        yield _stops(summary, config["total_epochs"], "set runner.max_epochs alone")


def _validation_workflow(job: Job) -> Iterator[Problem]:
    """The last releases of mmdet 2 look for the pipeline inside a wrapper, even where there is none."""
    workflow, train = job.config["workflow"], job.config["data"]["train"]
    is_affected = len(list(workflow)) == 2 and isinstance(train.value, dict) and "dataset" not in train.value
    if is_affected and READS_INNER_DATASET in job.config.installation.train_script(job.framework.name):
        summary = f"the tools/train.py of {job.framework} takes a 'val' workflow only if data.train is a wrapper"
        yield _stops(summary, workflow, "wrap it in a RepeatDataset with times=1, or set workflow=[('train', 1)]")
