from __future__ import annotations

import re
from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Optimiser, Problem, count, listing, near_match, rule

from ..shared.built import is_job, optimizer_of

DEFAULT_CONSTRUCTORS = (None, "DefaultOptimWrapperConstructor", "DefaultOptimizerConstructor")
MULTIPLIERS = ("lr_mult", "decay_mult")

# Stock configs name these for a whole family of models, of which only some have them.
OPTIONAL_PARTS = re.compile(
    r"pos_|_pos|position|token|embed|query|norm|\b(ln|bn|grn)\d*\b|bias|gamma|reference_points|sampling_offsets"
)


@rule("optimizer-groups", follows=["version-mismatch"])
def optimizer_groups(job: Job) -> Iterator[Problem]:
    """A `paramwise_cfg` setting has no effect, or the optimizer lacks a parameter that is trained.

    ## Why it matters

    The default constructor passes over an option that it doesn't know, and a key of `custom_keys` that is part of no
    parameter's name. A backbone that was to get a tenth of the rate then gets all of it. A parameter in no group never
    changes, as when a hook unfreezes a part after the optimizer was built. Nothing raises. The parameters' names come
    from the dry run.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    optim_wrapper = dict(paramwise_cfg=dict(custom_keys={'backbone': dict(lr_multi=0.1)}))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    optim_wrapper = dict(paramwise_cfg=dict(custom_keys={'backbone': dict(lr_mult=0.1)}))
    ```
    """
    if not is_job(job) or not job.split("train"):
        return
    schedule = job.framework.description.config.schedule
    constructor = job.config.at(schedule.constructor)
    assert constructor.parent is not None
    paramwise = constructor.parent["paramwise_cfg"]
    is_default = not constructor.written or constructor.value in DEFAULT_CONSTRUCTORS
    if is_default and schedule.paramwise_options:
        yield from _unread_options(paramwise, schedule.paramwise_options)
    for optimiser in job.observed(Optimiser)[-1:]:
        if is_default:
            yield from _unmatched_keys(paramwise["custom_keys"], optimiser)
        yield from _left_out(constructor if constructor.written else optimizer_of(job), optimiser)


def _unread_options(paramwise: Node, options: tuple[str, ...]) -> Iterator[Problem]:
    unread = [option for option in paramwise if option.path[-1] not in (*options, "_delete", "_delete_")]
    if unread:
        yield _unread(unread, options, "remove it, or name the `constructor` that reads it")
    entries = [option for entry in paramwise["custom_keys"] for option in entry]
    unread = [option for option in entries if option.path[-1] not in MULTIPLIERS and "mul" in str(option.path[-1])]
    if unread:
        yield _unread(unread, MULTIPLIERS, f"use {' or '.join(MULTIPLIERS)}")


def _unread(unread: list[Node], known: tuple[str, ...], advice: str) -> Problem:
    first, names = unread[0], list(dict.fromkeys(f"`{option.path[-1]}`" for option in unread))
    meant = near_match(str(first.path[-1]), known)
    is_free = first.parent is not None and meant is not None and not first.parent[meant].written
    return Problem(
        "warning",
        f"the optimizer's default constructor doesn't read {listing(names)}",
        at=first,
        otherwise="the setting has no effect",
        help=f"did you mean {meant!r}?" if is_free else advice,
        fix=Fix({(*first.path[:-1], str(meant)): first.value}, remove=(first.path,)) if is_free else None,
    )


def _unmatched_keys(custom_keys: Node, optimiser: Optimiser) -> Iterator[Problem]:
    trained = [name for group in optimiser.groups for name in group.names]
    names = [*trained, *optimiser.frozen, *optimiser.left_out, *optimiser.idle]
    searched = "\n".join(name if "." in name else f".{name}" for name in names)  # As the constructor spells them.
    unmatched = [entry for entry in custom_keys if str(entry.path[-1]) not in searched and _matters(entry)]
    if not unmatched or not trained:
        return
    keys = [str(entry.path[-1]) for entry in unmatched]
    steps = [name.split(".") for name in names]
    parts = dict.fromkeys(".".join(path[:depth]) for depth in range(1, keys[0].count(".") + 2) for path in steps)
    meant = near_match(keys[0], [*parts, *{step for path in steps for step in path}])
    tops = listing(list(dict.fromkeys(path[0] for path in steps)), limit=6)
    yield Problem(
        "warning",
        f"custom_keys has {listing([repr(key) for key in keys])}, which no parameter's name contains",
        at=unmatched[0],
        otherwise="the parameters that were meant get the optimizer's own rate and weight decay",
        help=f"did you mean {meant!r}?" if meant else f"the names begin with {tops}",
    )


def _matters(entry: Node) -> bool:
    """Whether the key asks for a change, and is more than a precaution for a part that a model may have."""
    rate, decay = (entry[name].value not in (None, 1) for name in MULTIPLIERS)
    is_precaution = OPTIONAL_PARTS.search(str(entry.path[-1]))
    return (rate or decay) and not is_precaution


def _left_out(at: Node, optimiser: Optimiser) -> Iterator[Problem]:
    if optimiser.left_out:
        yield Problem(
            "warning",
            f"the optimizer lacks {count(len(optimiser.left_out), 'parameter')} that the loss depends on",
            at=at,
            details=[listing(optimiser.left_out)],
            otherwise="they get gradients, and never change",
            help="give them a group when the optimizer is built, or freeze them",
        )
