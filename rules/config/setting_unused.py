from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Node, Problem, listing, near_match, rule

from ..common import moved_inward
from ..shared.built import ignored_wrappers, is_job

SHARED_KEYS = (
    *("model", "custom_hooks", "custom_imports", "load_from", "work_dir", "log_level", "auto_scale_lr"),
    *("train_cfg", "test_cfg"),
)
# What each setting of the mmcv 1.x generation became.
SUCCESSORS = {
    "data": "train_dataloader",
    "optimizer": "optim_wrapper.optimizer",
    "optimizer_config": "optim_wrapper",
    "fp16": "optim_wrapper.type",
    "lr_config": "param_scheduler",
    "runner": "train_cfg",
    "total_epochs": "train_cfg.max_epochs",
    "evaluation": "val_evaluator",
    "checkpoint_config": "default_hooks.checkpoint",
    "log_config": "default_hooks.logger",
    "resume_from": "resume",
    "seed": "randomness",
}
MMENGINE_KEYS = (
    *("train_dataloader", "val_dataloader", "test_dataloader", "val_evaluator", "test_evaluator", "val_cfg"),
    *("optim_wrapper", "param_scheduler", "default_hooks", "default_scope", "data_preprocessor", "visualizer"),
    *("log_processor", "env_cfg", "randomness", "resume"),
)
WRAPPER_KEYS = ("type", "_delete_", "dataset", "datasets", "times", "oversample_thr", "separate_eval")
SEEN_ELSEWHERE = ["classes-not-applied", "file-missing", "image-missing", "num-classes-mismatch", "version-mismatch"]


@rule("setting-unused", follows=SEEN_ELSEWHERE)
def setting_unused(job: Job) -> Iterator[Problem]:
    """A setting has no effect: nothing reads it under that name, on that level, or in this generation.

    ## Why it matters

    A top-level name that the framework doesn't read is only a Python variable. A base has already used its own by
    the time a child, or `--cfg-options`, sets it again. The job runs with the old value and says nothing.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    width = 32
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    model = dict(rpn_head=dict(feat_channels=32))
    ```
    """
    if not is_job(job):
        return
    read = (*SHARED_KEYS, *(MMENGINE_KEYS if job.framework.era == 3 else SUCCESSORS))
    for variable in job.config.unread_variables():
        if variable.key not in read and variable.value is not None:
            yield from _top_level(job, variable, read)
    for wrapper in ignored_wrappers(job):
        inner = [*wrapper["dataset"].each(), *wrapper["datasets"].each()]
        keys = [key for key in wrapper.value if key not in WRAPPER_KEYS]
        keys = [key for key in keys if all(wrapper[key].inheritance_depth < i[key].inheritance_depth for i in inner)]
        keys = [key for key in keys if all(wrapper[key].value != dataset[key].value for dataset in inner)]
        if keys:
            summary = f"{wrapper.type} ignores {listing(keys, limit=6)}"
            advice = f"move {'it' if len(keys) == 1 else 'them'} into {inner[0].key}"
            is_movable = len(inner) == 1 and inner[0] in [dataset.node for dataset in job.datasets]
            fix = moved_inward(wrapper, keys, inner[0]) if is_movable else None
            yield Problem("warning", summary, wrapper[keys[0]], help=advice, about=[wrapper], fix=fix)


def _top_level(job: Job, variable: Node, read: tuple[str, ...]) -> Iterator[Problem]:
    name, era = variable.key, job.framework.era
    uses = [use for use in variable.uses() if use.path[0] in read]
    predecessors = {new.partition(".")[0]: old for old, new in reversed(SUCCESSORS.items())}
    if uses:
        if not any(_agrees(use, variable) for use in uses):
            yield Problem(
                "warning",
                f"setting `{name}` here changes nothing, because its base has already used its own",
                at=variable,
                otherwise="the job runs with the old value",
                help=f"set {listing([use.key for use in uses])} too",
                about=uses,
            )
        return
    if name in (SUCCESSORS if era == 3 else predecessors):
        reason = "is the other generation's setting"
        meant = SUCCESSORS[name] if era == 3 else predecessors[name]
    else:
        reason, meant = "is no setting", _misspelled(name, read)
    if meant:
        summary = f"`{name}` {reason}, so {job.framework} never reads it"
        yield Problem("warning", summary, variable, otherwise="the job runs without it", help=f"set `{meant}`")


def _agrees(use: Node, variable: Node) -> bool:
    if isinstance(use.value, str) and isinstance(variable.value, str):
        return variable.value in use.value
    return bool(use.value == variable.value)


def _misspelled(name: str, read: tuple[str, ...]) -> str:
    meant = near_match(name, read) or ""
    same_start = name[:3].casefold() == meant[:3]
    return (
        meant if same_start and abs(len(name) - len(meant)) <= 2 and len(set(name.casefold()) ^ set(meant)) <= 1 else ""
    )
