"""The pages of the findings that come from running a job. Their examples need a framework, or the `torch` extra."""

from __future__ import annotations

import inspect

from .rules import Rule


def _rule(name: str, page: str, follows: tuple[str, ...] = ()) -> Rule:
    return Rule(name, inspect.cleandoc(page), follows=follows)


CRASH = _rule(
    "dry-run-crash",
    """The job raised an exception, or its process died, in a dry run or under `cfglint run`.

    ## Why it matters

    The dry run uses the real dataset, pipeline, model, optimiser, evaluator and hooks, so the job will meet the same
    crash, though perhaps only hours in, at that sample or at the first validation. An import or a GPU that doesn't
    work counts too. What fails only for want of a GPU, the network or the right to write leaves the check incomplete
    instead. A collective call is an error if the job has no launcher, and a warning if that isn't known.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/torch_only.py'
    default_hooks = dict(checkpoint=dict(type='CheckpointHook', save_best='mIoU'))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/torch_only.py'
    default_hooks = dict(checkpoint=dict(type='CheckpointHook', save_best='pixel_accuracy'))
    ```
    """,
)
BAD_INDEX = _rule(
    "dry-run-bad-index",
    """A label or an index is out of range for the operation that it reaches.

    ## Why it matters

    On a GPU this is a device-side assert such as `t >= 0 && t < n_classes`, which names neither the value nor the
    sample, and is often followed by an unrelated cuDNN or cuBLAS error. The guard checks before the kernel runs.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/torch_only.py'
    model = dict(head=dict(ignore_index=0))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/torch_only.py'
    model = dict(head=dict(ignore_index=255))
    ```
    """,
)
NON_FINITE_LOSS = _rule(
    "dry-run-non-finite-loss",
    """A loss term is nan or infinite with the initial weights.

    ## Why it matters

    One such batch turns every weight to nan, and most jobs then train on to the end. It is a warning under mixed
    precision, or when pretrained weights could not be downloaded. Gradients that overflow are not reported, since
    the loss scaler expects them. `cfglint run` reports any loss or gradient that the optimiser steps on.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/torch_only.py'
    model = dict(head=dict(class_weight=[0.0, 0.0, 0.0, 0.0]))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/torch_only.py'
    model = dict(head=dict(class_weight=[0.1, 1.0, 1.0, 1.0]))
    ```
    """,
)
OUT_OF_MEMORY = _rule(
    "dry-run-out-of-memory",
    """A batch of the largest and fullest samples doesn't fit in memory.

    ## Why it matters

    A job that fits on average stops when those samples meet. It is an error on a GPU that nothing else was using. On
    a shared GPU or the CPU it is a warning, unless no device could hold the tensor. If the job's GPUs are larger than
    this one, ignore the rule, or send the dry run there with `--dry-run-prefix`.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/torch_only.py'
    model = dict(head=dict(in_channels=16, num_classes=4 * 10**13))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/torch_only.py'
    model = dict(head=dict(in_channels=16, num_classes=4))
    ```
    """,
)
BATCH_OF_ONE = _rule(
    "dry-run-batch-of-one",
    """A BatchNorm gets one value for each channel, as it does after global pooling in a batch of one.

    ## Why it matters

    torch refuses to train on that. The batch may be every batch, or only the last of each epoch. Where that depends
    on the number of GPUs, as it does for a last batch and for SyncBN, this is a warning unless `--gpus` is given.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/torch_only.py'
    train_dataloader = dict(batch_size=5)
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/torch_only.py'
    train_dataloader = dict(batch_size=5, drop_last=True)
    ```
    """,
    follows=("batch-of-one",),
)
TIMEOUT = _rule(
    "dry-run-timeout",
    """The dry run was stopped at its time limit, so the job is not known to work.

    ## Why it matters

    A job that hangs holds its GPUs until the scheduler ends it. The finding shows where the process was. Since it may
    only have been slow, this is a warning, but the check is incomplete and the exit status is 2. `--dry-run-timeout`
    raises the limit.
    """,
)
RULES = (CRASH, BAD_INDEX, NON_FINITE_LOSS, OUT_OF_MEMORY, BATCH_OF_ONE, TIMEOUT)
