"""A batch too small for a normalisation."""

from __future__ import annotations

import math
from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, Split, count, rule

CRASH = 'training stops with "Expected more than 1 value per channel when training"'


@rule("batch-of-one")
def batch_of_one(job: Job) -> Iterator[Problem]:
    """A training batch of one image reaches a BatchNorm that follows global pooling.

    ## Why it matters

    The layer sees a single value for each channel, and raises. PSPNet, DeepLabV3, UPerNet and others have one. The
    batch may be the last of an epoch, left over from the others.

    `SyncBN` is safe on several GPUs, and the size of the last batch depends on their number, so both are warnings
    unless `--gpus` gives it.

    ## Given

    ```python pspnet.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(decode_head=dict(type='PSPHead', norm_cfg=dict(type='BN')))
    ```

    ## Wrong

    ```python config.py
    _base_ = 'pspnet.py'
    train_dataloader = dict(batch_size=1)
    ```

    ## Right

    ```python config.py
    _base_ = 'pspnet.py'
    train_dataloader = dict(batch_size=2)
    ```
    """
    split = job.split("train")
    modules = [node for node in job.config["model"].walk() if _needs_two_samples(job, node)]
    modules = [node for node in modules if not (_is_synced(node) and (job.gpus or 1) > 1)]
    if not split or not modules:
        return
    module = min(modules, key=_is_synced)
    reason = f"{module.type} has {module['norm_cfg'].type} after global pooling"
    on_one_gpu = ["this holds on one GPU; pass --gpus to say how many the job will use"]
    if split.batch_size.value == 1:
        is_certain = job.gpus is not None or not _is_synced(module)
        yield Problem(
            "error" if is_certain else "warning",
            f"{split.batch_size.path[-1]} is 1, but {reason}",
            at=split.batch_size,
            details=[] if is_certain else on_one_gpu,
            otherwise=CRASH,
            help="use a batch size of 2 or more, or norm_cfg=dict(type='GN', num_groups=...)",
            fix=Fix({split.batch_size.path: 2}),
        )
    elif _leaves_one(job, split):
        yield Problem(
            "error" if job.gpus else "warning",
            f"{count(_length(split), 'image')} with batch_size={split.batch_size.value} leave a last batch of one",
            at=split.batch_size,
            details=[reason] if job.gpus else [reason, *on_one_gpu],
            otherwise=f"at the end of the first epoch, {CRASH}",
            help=f"set drop_last=True in {split.node.key}",
            fix=Fix({split.node["drop_last"].path: True}, safe=job.gpus is not None),
            silent=True,
        )


def _needs_two_samples(job: Job, node: Node) -> bool:
    """Whether this part has a training BatchNorm that sees one value of each channel for each sample."""
    if not job.framework.description.network.normalises_one_pixel(node) or not node.is_upstream:
        return False
    return node["norm_cfg"].type in ("BN", "BN2d", "SyncBN") and not node["norm_eval"]


def _is_synced(module: Node) -> bool:
    return module["norm_cfg"].type == "SyncBN"


def _length(split: Split) -> int:
    """How many samples an epoch has; 0 if that isn't known."""
    total = 0
    for dataset in split.datasets:
        length = len(dataset.facts.images) if dataset.facts else 0
        for wrapper in dataset.wrappers:
            if wrapper.type not in ("ConcatDataset", "MultiImageMixDataset"):
                length *= wrapper["times"].get(int) or 0
        if not length:
            return 0
        total += length
    return total


def _leaves_one(job: Job, split: Split) -> bool:
    """Whether training reaches a last batch of one. mmseg 0 drops it by default, and an InfiniteSampler has none."""
    loader, size = split.node, split.batch_size.get(int)
    if not size or loader["sampler"].type != "DefaultSampler" or loader["drop_last"] or loader["batch_sampler"]:
        return False
    each_gpu = math.ceil(_length(split) / (job.gpus or 1))
    steps = job.config["train_cfg"]["max_iters"].get(int)
    return each_gpu % size == 1 and (steps is None or steps > each_gpu // size)
