"""Sees what resuming would meet, while the runner takes only the checkpoint's weights."""

from __future__ import annotations

import os
from typing import Any, Iterator, Sequence

from ..observations.weights import Resumed, ResumeTurnedOff
from .weights import Loading, Reading
from .weights_files import group_sizes, initial_rates

# Each switch, and the file by which its framework finds the latest checkpoint in the work directory.
SWITCHES = {"resume": "last_checkpoint", "auto_resume": "latest.pth"}


def switches_on(config: Any, overrides: Sequence[str]) -> list[str]:
    """Those that the config or the job's `--cfg-options` turn on."""
    given = {override.lower() for override in overrides}
    return [key for key in SWITCHES if config.get(key) is True or f"{key}=true" in given]


def turned_off(were_on: Sequence[str], config: Any) -> Iterator[ResumeTurnedOff]:
    """The switches that are off in the config as the script has left it."""
    for key in were_on:
        if not config.get(key) and not config.get("resume_from"):
            latest = os.path.join(os.path.expanduser(str(config.get("work_dir"))), SWITCHES[key])
            yield ResumeTurnedOff(key, latest if os.path.exists(latest) else None)


def buffer_names(model: Any) -> set[str]:
    """Those of a wrapped model are named as in its checkpoint."""
    return {name for name, _ in getattr(model, "module", model).named_buffers()}


def resumed(runner: Any, reading: Reading, buffers: set[str], loading: Loading, model: Any) -> Resumed:
    """For a runner that is set up to train. `buffers` are those that the model had as it resumed."""
    contents, uses_mmengine = reading.contents, hasattr(runner, "optim_wrapper")
    loop = runner.train_loop if uses_mmengine else runner
    by_epoch = not any("IterBased" in kind.__name__ for kind in type(loop).__mro__)
    optimiser = getattr(runner.optim_wrapper, "optimizer", None) if uses_mmengine else runner.optimizer
    is_present = {
        "meta['epoch']": contents.epoch is not None,
        "meta['iter']": contents.iteration is not None,
        "message_hub": "message_hub" in contents.entries or not uses_mmengine,
    }
    return Resumed(
        loading.load_of(reading, model),
        lacks=[entry for entry in is_present if not is_present[entry]],
        done=contents.epoch if by_epoch else contents.iteration,
        length=getattr(loop, "max_epochs" if by_epoch else "max_iters", None),
        by_epoch=by_epoch,
        saved_groups=contents.groups,
        groups=group_sizes(getattr(optimiser, "param_groups", ())),
        has_schedulers=bool(uses_mmengine and runner.param_schedulers),
        saved_rates=contents.rates,
        rates=initial_rates(getattr(optimiser, "param_groups", ())),
        saved_schedulers=contents.schedulers,
        added_later=sorted((buffer_names(model) - buffers).intersection(contents.stored.get("state_dict", ()))),
    )
