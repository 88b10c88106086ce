"""The keys of mmcv 1.x's `evaluation`. Its hook takes some, and hands the rest to the dataset's own method."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Problem

from ..shared.built import as_the_framework_trains
from .library_calls import not_taken

ALWAYS_TAKEN = ("interval", "metric")


def unknown_evaluation_arguments(job: Job) -> Iterator[Problem]:
    """The problem that `argument-unknown` reports for a key that neither takes."""
    description, settings, split = job.framework.description, job.config["evaluation"], job.split("val")
    names = description.config.schedule.evaluation_hooks
    if not names or not settings.get(dict) or set(settings.value) <= set(ALWAYS_TAKEN):
        return
    if split is None or not split.needed or len(split.datasets) != 1 or split.datasets[0].wrappers:
        return
    dataset, method = split.datasets[0].node.definition, description.evaluation.scoring_method
    parameters = dataset.parameters(method) if dataset else None
    hooks = [job.config.installation.find(name.format(job.framework.name), settings.scope) for name in names]
    if dataset is None or parameters is None or not all(hook and hook.is_stock for hook in hooks):
        return
    accepted = ("by_epoch", *parameters, *(key for hook in hooks if hook for key in hook.signature.accepted))
    keys = tuple(str(key) for key in settings.value if key not in accepted)
    if keys and "type" not in keys:
        yield as_the_framework_trains(job, not_taken([settings], f"{dataset.name}.{method}()", keys, accepted))
