from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, Split, count, near_match, rule

from ..common import is_left_over
from ..shared.built import has_stock_runner, is_job

TORCH_KEYS = (
    *("batch_size", "shuffle", "num_workers", "pin_memory", "drop_last", "timeout", "multiprocessing_context"),
    *("generator", "prefetch_factor", "persistent_workers", "pin_memory_device", "in_order"),
)
MMENGINE_KEYS = (
    *("dataset", "sampler", "batch_sampler", "collate_fn", "worker_init_fn", "num_batch_per_epoch"),
    "disable_subprocess_warning",
)
MMCV_KEYS = (
    *("train", "val", "test", "train_dataloader", "val_dataloader", "test_dataloader"),
    *("samples_per_gpu", "workers_per_gpu", "num_gpus", "dist", "seed", "round_up", "sampler_cfg"),
)
RENAMED = {"samples_per_gpu": "batch_size", "workers_per_gpu": "num_workers"}
PASS_DATA_KEYS_ON = ("mmseg", "mmcls")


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
    if job.framework.era == 3:
        for split in job.splits:
            yield from _mmengine_loader(job, split)
    elif job.framework.era == 2 and job.framework.name in ("mmdet", *PASS_DATA_KEYS_ON):
        yield from _mmcv_loaders(job)


def _rejected(summary: str, at: Node, advice: str, fix: Fix | None = None) -> Problem:
    return Problem("error", summary, at, otherwise="the job stops when it builds the dataloader", help=advice, fix=fix)


def _unknown_keys(owner: Node, known: tuple[str, ...]) -> Iterator[Problem]:
    for key in owner.value:
        if key not in known:
            meant = RENAMED.get(key) or near_match(str(key), known)
            advice = f"did you mean {meant!r}?" if meant else "take it out, or move it into the dataset"
            yield _rejected(f"a dataloader takes no {key!r}", owner[key], advice)


def _without_workers(workers: Node, persistent: Node) -> Problem:
    default = "" if persistent.written else ", the default,"
    summary = f"persistent_workers=True{default} needs workers, but {workers.key} is 0"
    is_new_wish = persistent.written and is_left_over(workers, persistent)
    advice = "set persistent_workers=False" + (f", or raise {workers.path[-1]}" if is_new_wish else "")
    return _rejected(summary, persistent, advice, Fix({persistent.path: False}, safe=not is_new_wish))


def _mmengine_loader(job: Job, split: Split) -> Iterator[Problem]:
    loader = split.node
    yield from _unknown_keys(loader, TORCH_KEYS + MMENGINE_KEYS)
    if loader["num_workers"].value in (0, None):
        persistent = loader["persistent_workers"]
        if persistent or (not persistent.written and _persists_by_default(job, split)):
            yield _without_workers(loader["num_workers"], persistent)
        if loader["prefetch_factor"].value not in (None, 2):  # torch 1.x allows its own default.
            yield _rejected("prefetch_factor needs workers, but there are none", loader["prefetch_factor"], "remove it")
    for key, least in ("batch_size", 1), ("num_workers", 0):
        if loader[key].get(int) is not None and loader[key].value < least:
            yield _rejected(f"{key} is {loader[key].value}", loader[key], f"make it at least {least}")
    if not loader["sampler"].written:
        yield _rejected(f"{loader.key} has no sampler", loader, "add sampler=dict(type='DefaultSampler')")
    for key, rival in ("shuffle", "sampler"), ("drop_last", "batch_sampler"):
        if loader[key] and loader[rival]:
            yield _rejected(f"{key}=True can't go beside a {rival}", loader[key], f"move it into the {rival}")
    if split.name == "train" and loader["drop_last"] and loader["sampler"].is_a("DefaultSampler"):
        yield from _no_whole_batch(split)


def _persists_by_default(job: Job, split: Split) -> bool:
    is_trained = job.split("train") is not None and split.needed
    return is_trained and "persistent_workers=True" in job.config.installation.train_script(job.framework.name)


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
        )


def _mmcv_loaders(job: Job) -> Iterator[Problem]:
    data, passes_keys_on = job.config["data"], job.framework.name in PASS_DATA_KEYS_ON
    if passes_keys_on:
        yield from _unknown_keys(data, MMCV_KEYS + TORCH_KEYS[1:2] + TORCH_KEYS[3:])
    workers, persistent = (
        data["train_dataloader"][key] if data["train_dataloader"][key].written else data[key]
        for key in ("workers_per_gpu", "persistent_workers")
    )
    if workers.value == 0 and (persistent.value if persistent.written else passes_keys_on and job.framework.installed):
        yield _without_workers(workers, persistent)
