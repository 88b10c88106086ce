from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Node, Problem, listing, near_match, rule

from ..common import moved_inward
from ..schedule.timing import length_of
from ..shared.built import ignored_wrappers, is_job

KEYS_LISTED = 8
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
    settings = job.framework.description.config.settings
    for variable in job.config.unread_variables():
        if variable.key in settings or variable.value is None:
            continue
        uses = [use for use in variable.uses() if use.path[0] in settings]
        if _is_passed_to_loop(job, variable) and uses:
            continue
        if uses:
            yield from _set_too_late(variable, uses)
        else:
            yield from _never_read(job, variable)
    for wrapper in ignored_wrappers(job):
        yield from _ignored_by(job, wrapper)


def _is_passed_to_loop(job: Job, variable: Node) -> bool:
    """Whether it is a length that the loop has been given too. `schedule-mismatch` then judges its other uses."""
    length = length_of(job)
    return bool(length and length.node.path[1:] == variable.path and length.value == variable.value)


def _set_too_late(variable: Node, uses: list[Node]) -> Iterator[Problem]:
    if not any(_agrees(use, variable) for use in uses):
        yield Problem(
            "warning",
            f"setting `{variable.key}` here changes nothing, because its base has already used its own",
            at=variable,
            otherwise="the job runs with the old value",
            help=f"set {listing([use.key for use in uses], limit=KEYS_LISTED)} too",
            about=uses,
        )


def _agrees(use: Node, variable: Node) -> bool:
    if isinstance(use.value, str) and isinstance(variable.value, str):
        return variable.value in use.value
    return bool(use.value == variable.value)


def _never_read(job: Job, variable: Node) -> Iterator[Problem]:
    name, conventions = variable.key, job.framework.description.config
    if name in conventions.foreign_settings:
        reason, meant = "is the other generation's setting", conventions.foreign_settings[name]
    elif misspelled := _misspelled(name, conventions.settings):
        reason, meant = "is no setting", misspelled
    else:
        return
    summary = f"`{name}` {reason}, so {job.framework} never reads it"
    yield Problem("warning", summary, at=variable, otherwise="the job runs without it", help=f"set `{meant}`")


def _misspelled(name: str, settings: tuple[str, ...]) -> str | None:
    """The setting that the name is a slip for. None if it differs more, as a variable of the user's own would."""
    meant = near_match(name, settings)
    if meant is None or name[:3].casefold() != meant[:3]:
        return None
    unshared_letters = set(name.casefold()) ^ set(meant)
    return meant if abs(len(name) - len(meant)) <= 2 and len(unshared_letters) <= 1 else None


def _ignored_by(job: Job, wrapper: Node) -> Iterator[Problem]:
    inner = [*wrapper["dataset"].each(), *wrapper["datasets"].each()]
    keys = [key for key in wrapper.value if key not in job.framework.description.config.builders.hand_built_keys]
    keys = [key for key in keys if all(_was_meant_to_replace(wrapper[key], dataset[key]) for dataset in inner)]
    if not keys:
        return
    is_movable = len(inner) == 1 and inner[0] in [dataset.node for dataset in job.datasets]
    yield Problem(
        "warning",
        f"{wrapper.type} ignores {listing(keys, limit=6)}",
        at=wrapper[keys[0]],
        help=f"move {'it' if len(keys) == 1 else 'them'} into {inner[0].key}",
        about=[wrapper],
        fix=moved_inward(wrapper, keys, inner[0]) if is_movable else None,
    )


def _was_meant_to_replace(new: Node, old: Node) -> bool:
    return new.inheritance_depth < old.inheritance_depth and bool(new.value != old.value)
