"""Keys that no constructor's signature asks for, and without which the job stops all the same."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, near_match

from ..shared.built import as_the_framework_trains, has_stock_runner, optimizer_of
from .untyped import no_type, untyped_dicts


def absent_parts(job: Job) -> Iterator[Problem]:
    """The problems that `argument-missing` reports for these keys."""
    if not has_stock_runner(job):
        return
    yield from untyped_dicts(job)
    yield from (as_the_framework_trains(job, problem) for problem in _schedule(job))
    yield from _datasets(job)
    yield from _annotation_files(job)
    yield from _model_part(job)
    yield from _optimizer(job)
    yield from _preprocessor(job)


def absent_model(job: Job) -> Iterator[Problem]:
    """A problem if a config only looks like a fragment, because its model lacks its name or its `type`."""
    config, model = job.config, job.config["model"]
    if not job.splits or not optimizer_of(job).written or not has_stock_runner(job):
        return
    if model.get(dict) and "type" not in model.value and model["backbone"].type:
        yield no_type([model])
    elif not model.written and _misspelling(config, "model")["backbone"].type:
        yield _unset(config, "model")


def _schedule(job: Job) -> Iterator[Problem]:
    """The problems of a config that has most of the settings that the training script reads, and so is no fragment."""
    config, schedule = job.config, job.framework.description.config.schedule
    unset = [keys[0] for keys in schedule.needed if not any(config[key].written for key in keys)]
    if not job.split("train") or len(unset) > 1:
        return
    yield from (_unset(config, key) for key in unset)
    if schedule.policy is None:
        return
    settings = config.at(schedule.policy)
    if isinstance(settings.value, dict) and "policy" not in settings.value:
        yield _unset(settings, "policy")


def _misspelling(holder: Node, key: str) -> Node:
    """The entry that was likely meant to be `key`, or else the absent entry itself."""
    return holder[near_match(key, [str(name) for name in holder.value if abs(len(str(name)) - len(key)) < 2]) or key]


def _unset(holder: Node, key: str) -> Problem:
    meant = _misspelling(holder, key)
    return Problem(
        "error",
        f"{holder.key or 'the config'} has no `{key}`",
        at=meant,
        otherwise="the job stops before its first step",
        help=f"did you mean {key!r} for {meant.path[-1]!r}?" if meant.written else f"set {holder[key].key}",
        about=[holder[key]],
        fix=Fix({holder[key].path: meant.value}, (meant.path,)) if meant.written else None,
    )


def _datasets(job: Job) -> Iterator[Problem]:
    for key in job.framework.description.config.dataloaders.needed:
        loader = job.config[key]
        if loader.get(dict) and "dataset" not in loader.value:
            yield Problem(
                "error",
                f"{loader.key} has no dataset",
                at=loader,
                otherwise="the job stops when it builds the dataloader",
                help="add dataset=dict(type=...)",
            )


def _annotation_files(job: Job) -> Iterator[Problem]:
    """mmengine's datasets have an empty `ann_file` by default, which those that parse one then try to open."""
    detection = job.framework.description.data.detection
    for node in (dataset.node for dataset in job.datasets):
        if not node.is_upstream or node.type not in (*detection.need_image_prefix, *detection.voc_datasets):
            continue
        if not node["ann_file"].written and node["ann_file"].value == "":
            yield Problem(
                "error",
                f"{node.type} needs 'ann_file'",
                at=node,
                otherwise="building the dataset raises",
                help=f"add ann_file to {node.key}",
            )


def _model_part(job: Job) -> Iterator[Problem]:
    model = job.config["model"]
    key = job.framework.description.config.builders.needed_parts.get(model.class_name)
    if key and not model[key].written and job.split("train") and optimizer_of(job).written:
        yield Problem(
            "error",
            f"{model.type} can't train without a {key}",
            at=model,
            otherwise="training stops at its first batch",
            help=f"add {key}=dict(type=...) to the model",
        )


def _optimizer(job: Job) -> Iterator[Problem]:
    wrapper = optimizer_of(job).parent
    if wrapper is None or wrapper.type not in job.framework.description.config.schedule.optimizer_wrappers:
        return
    if "optimizer" not in wrapper.value and "constructor" not in wrapper.value:
        yield Problem(
            "error",
            f"{wrapper.key} has no optimizer",
            at=wrapper,
            otherwise="the job stops before its first step",
            help="add optimizer=dict(type=...)",
        )


def _preprocessor(job: Job) -> Iterator[Problem]:
    """A problem if the model falls back on a preprocessor that leaves the images in a list."""
    model, is_collated = job.config["model"], any(split.node["collate_fn"] for split in job.splits)
    if job.preprocessor.value is not None or is_collated or not model.is_upstream:
        return
    for name, bases in job.framework.description.config.builders.preprocessors.items():
        if model.is_a(*bases):
            yield Problem(
                "error",
                f"{model.type} has no data_preprocessor, so nothing stacks the images of a batch",
                at=model,
                otherwise='the first batch stops with "conv2d() received an invalid combination of arguments"',
                help=f"add data_preprocessor=dict(type='{name}', ...) to the model",
            )
