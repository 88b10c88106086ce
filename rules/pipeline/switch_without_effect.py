"""Hooks that switch the training pipeline, where the loader never comes to use the new one."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Node, Problem, Timeline, rule

from ..shared.built import node_at
from .pipelines import conventions_of

OUTCOME = "the first pipeline runs to the end, whatever the log says of a switch"


@rule("switch-without-effect", subject="data")
def switch_without_effect(job: Job) -> Iterator[Problem]:
    """A hook switches the training pipeline, and the old one stays in use.

    ## Why it matters

    `PipelineSwitchHook` sets the pipeline of the outermost dataset. A `RepeatDataset`, `ConcatDataset` or
    `ClassBalancedDataset` never reads that, so a mosaic stays on through the last epochs, where RTMDet gains much of
    its accuracy. The dry run finds the same of a project's own hook, and also one that changes the pipeline and
    leaves the loader's `persistent_workers` running with the old one.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    images = _base_.train_dataloader.dataset
    train_dataloader = dict(dataset=dict(_delete_=True, type='RepeatDataset', times=2, dataset=images))
    custom_hooks = [dict(type='PipelineSwitchHook', switch_epoch=1, switch_pipeline=images.pipeline)]
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    images = _base_.train_dataloader.dataset
    custom_hooks = [dict(type='PipelineSwitchHook', switch_epoch=1, switch_pipeline=images.pipeline)]
    ```
    """
    predicted = list(_under_wrapper(job))
    for hook, wrapper in predicted:
        yield Problem(
            "warning",
            f"{hook.type} has no effect: it sets the pipeline of the {wrapper.type}, which never reads it",
            at=hook,
            otherwise=OUTCOME,
            help="train on the dataset without the wrapper, for more epochs if it was repeated",
            related=[("the wrapper", wrapper)],
        )
    reported = {hook.path for hook, _ in predicted}
    for stage in (stage for timeline in job.observed(Timeline) for stage in timeline.stages):
        if stage.unheeded and tuple(stage.key) not in reported:
            reported.add(tuple(stage.key))
            yield Problem(
                "warning",
                f"the pipeline that {stage.hook or 'a hook'} switches to has no effect: {stage.unheeded}",
                at=node_at(job, stage.key or ["custom_hooks"]),
                otherwise=OUTCOME,
                help="have the hook change the dataset inside any wrapper, and turn persistent_workers off",
            )


def _under_wrapper(job: Job) -> Iterator[tuple[Node, Node]]:
    """Returns each stock hook that sets the pipeline of a stock wrapper that has none, with that wrapper."""
    train = job.split("train")
    if train is None or not train.datasets or not train.datasets[0].wrappers:
        return
    wrapper = train.datasets[0].wrappers[0]
    if not wrapper.is_stock or wrapper["pipeline"].written:
        return
    for switch in conventions_of(job).switches(job.config):
        if switch.hook.is_stock and switch.hook.is_a("PipelineSwitchHook"):
            yield switch.hook, wrapper
