from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, Split, count, near_match, rule

from ..common import is_left_over
from ..shared.built import has_stock_runner, is_job

TORCH_1_PREFETCH_FACTOR = 2  # torch 1.x allows its own default without workers.


@rule("dataloader-invalid", follows=["version-mismatch", "classes-not-applied"])
def dataloader_invalid(job: Job) -> Iterator[Problem]:
    """A dataloader has settings that torch rejects, or that leave it without a batch.

    ## Why it matters

    The job stops in its first minute. The usual cause is `num_workers=0`, set for debugging, under an inherited
    `persistent_workers=True`. mmpretrain's `tools/train.py`, mmcls and mmseg 0 make that the default.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(num_workers=0, persistent_workers=True)
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(num_workers=0, persistent_workers=False)
    ```
    """
    if not is_job(job) or not has_stock_runner(job):
        return
    conventions = job.framework.description.config.dataloaders
    if conventions.own_keys:
        for split in job.splits:
            yield from _unknown_keys(job, split.node, conventions.own_keys)
            yield from _worker_settings(job, split)
            yield from _sampling(job, split)
    if conventions.shared:
        yield from _shared_settings(job, job.config.at(conventions.shared))


def _rejected(summary: str, at: Node, advice: str, fix: Fix | None = None) -> Problem:
    otherwise = "the job stops when it builds the dataloader"
    return Problem("error", summary, at=at, otherwise=otherwise, help=advice, fix=fix)


def _unknown_keys(job: Job, owner: Node, known: tuple[str, ...]) -> Iterator[Problem]:
    for key in owner.value:
        if key not in known:
            meant = job.framework.description.config.dataloaders.renamed.get(key) or near_match(str(key), known)
            advice = f"did you mean {meant!r}?" if meant else "take it out, or move it into the dataset"
            yield _rejected(f"a dataloader takes no {key!r}", owner[key], advice)


def _without_workers(workers: Node, persistent: Node) -> Problem:
    default = "" if persistent.written else ", the default,"
    summary = f"persistent_workers=True{default} needs workers, but {workers.key} is 0"
    is_new_wish = persistent.written and is_left_over(workers, persistent)
    advice = "set persistent_workers=False" + (f", or raise {workers.path[-1]}" if is_new_wish else "")
    return _rejected(summary, persistent, advice, Fix({persistent.path: False}, safe=not is_new_wish))


def _worker_settings(job: Job, split: Split) -> Iterator[Problem]:
    workers, persistent, prefetch = (
        split.node[key] for key in ("num_workers", "persistent_workers", "prefetch_factor")
    )
    if workers.value not in (0, None):
        return
    if persistent or (not persistent.written and _script_persists_workers(job, split)):
        yield _without_workers(workers, persistent)
    if prefetch.value not in (None, TORCH_1_PREFETCH_FACTOR):
        yield _rejected("prefetch_factor needs workers, but there are none", prefetch, "remove it")


def _script_persists_workers(job: Job, split: Split) -> bool:
    is_trained = job.split("train") is not None and split.needed
    return is_trained and "persistent_workers=True" in job.config.installation.train_script(job.framework.name)


def _sampling(job: Job, split: Split) -> Iterator[Problem]:
    loader, sampler = split.node, job.framework.description.config.dataloaders.finite_sampler
    for key, least in ("batch_size", 1), ("num_workers", 0):
        if loader[key].get(int) is not None and loader[key].value < least:
            yield _rejected(f"{key} is {loader[key].value}", loader[key], f"make it at least {least}")
    if not loader["sampler"].written:
        yield _no_sampler(loader, sampler)
    if loader["batch_sampler"] and not loader["batch_size"].written:
        yield _rejected(f"{loader.key} has a batch_sampler, but no batch_size", loader, "add batch_size")
    for key, rival in ("shuffle", "sampler"), ("drop_last", "batch_sampler"):
        if loader[key] and loader[rival]:
            yield _rejected(f"{key}=True can't go beside a {rival}", loader[key], f"move it into the {rival}")
    if split.name == "train" and loader["drop_last"] and loader["sampler"].is_a(sampler):
        yield from _no_whole_batch(split)


def _no_sampler(loader: Node, sampler: str) -> Problem:
    """mmengine leaves a dataloader without a sampler to torch. A batch sampler always needs one."""
    problem = _rejected(f"{loader.key} has no sampler", loader, f"add sampler=dict(type={sampler!r})")
    if loader["batch_sampler"]:
        return problem
    otherwise = "each GPU reads all the data, in its order on disk; an older mmengine stops"
    return replace(problem, severity="warning", otherwise=otherwise)


def _no_whole_batch(split: Split) -> Iterator[Problem]:
    sizes = [int(data.labels.kept_samples.sum()) for data in split.datasets if data.labels and not data.wrappers]
    batch = split.batch_size.get(int) or 1
    if len(sizes) == len(split.datasets) and 0 < sum(sizes) < batch:
        yield Problem(
            "error",
            f"drop_last leaves no batch: batch_size is {batch}, and training has {count(sum(sizes), 'image')}",
            at=split.batch_size,
            otherwise="no training step ever runs",
            help="lower batch_size, or set drop_last=False",
            silent=True,
        )


def _shared_settings(job: Job, shared: Node) -> Iterator[Problem]:
    conventions = job.framework.description.config.dataloaders
    if conventions.shared_keys:
        yield from _unknown_keys(job, shared, conventions.shared_keys)
    workers, persistent = _for_training(shared, "workers_per_gpu"), _for_training(shared, "persistent_workers")
    persists = persistent.value if persistent.written else conventions.workers_persist and job.framework.installed
    if workers.value == 0 and persists:
        yield _without_workers(workers, persistent)


def _for_training(shared: Node, key: str) -> Node:
    """The setting that the training dataloader gets: its own, or else that of all splits."""
    own = shared["train_dataloader"][key]
    return own if own.written else shared[key]
