"""What a detector's heads read from its `train_cfg` and `test_cfg`, with no default."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from cfglint.plugin import Job, Needs, Node, Problem, near_match, quoted, rule

from ..shared.detectors import has_stock_heads

FIRST_BATCH = "training stops at its first batch"


class Demand(NamedTuple):
    """The keys that a head reads from one dict, and what happens if one is absent."""

    head: Node
    settings: Node
    keys: tuple[str, ...]
    otherwise: str


@rule("head-setting-missing", follows=["version-mismatch", "stage-count-mismatch", "argument-unknown"])
def head_setting_missing(job: Job) -> Iterator[Problem]:
    """A detector's `train_cfg` or `test_cfg` is absent, or lacks a key that one of its heads reads.

    ## Why it matters

    The detector hands these two dicts to its heads, in place of any that the heads were given. No constructor checks
    them, so a gap in `test_cfg` shows only at the first validation. A head that is added or replaced may need keys
    that the base doesn't have: a mask head reads `mask_size` and `mask_thr_binary`.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(test_cfg=dict(_delete_=True, score_thr=0.3))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    model = dict(test_cfg=dict(score_thr=0.3))
    ```
    """
    if not has_stock_heads(job):
        return
    for name, demands in (("train_cfg", _training_demands(job)), ("test_cfg", _prediction_demands(job))):
        problems = [problem for demand in demands for problem in _unmet(job, demand, name)]
        yield from problems[:1]


def _settings(job: Job, name: str) -> Node:
    """The `train_cfg` or `test_cfg` that the model gets."""
    may_be_outside = job.framework.description.network.heads.settings_at_top_level
    return job.config[name] if may_be_outside and job.config[name].value is not None else job.config["model"][name]


def _heads(job: Job, settings: Node) -> Iterator[tuple[Node, Needs | None, Node]]:
    """Each head, what it reads if that is known, and its part of the settings."""
    model, conventions = job.config["model"], job.framework.description.network.heads
    keys = next((keys for kind, keys in conventions.settings_keys.items() if model.is_a(kind)), {})
    for key, part in keys.items():
        if model[key].type:
            yield model[key], _needs(job, model[key]), settings if part is None else settings[part]


def _needs(job: Job, head: Node) -> Needs | None:
    """What the head reads, for itself and for its mask heads; None if that isn't known."""
    conventions = job.framework.description.network.heads
    needs = conventions.needs.get(head.class_name)
    kinds = {part.class_name for part in head["mask_head"].each()}
    masks = conventions.mask_needs.get(kinds.pop()) if len(kinds) == 1 else None
    if needs is None or masks is None:
        return needs
    return Needs((*(needs.training or ()), *(masks.training or ())), (*needs.prediction, *masks.prediction))


def _training_demands(job: Job) -> Iterator[Demand]:
    if not any(split.needed and split.name == "train" for split in job.splits):
        return
    settings = _settings(job, "train_cfg")
    for head, needs, own in _heads(job, settings):
        if needs is None or needs.training is None:
            continue
        for stage in own.each() or [own]:
            yield Demand(head, stage, needs.training, FIRST_BATCH)
        if needs.proposes and settings["rpn_proposal"]:
            yield Demand(head, settings["rpn_proposal"], needs.prediction, FIRST_BATCH)


def _prediction_demands(job: Job) -> Iterator[Demand]:
    settings = _settings(job, "test_cfg")
    is_evaluated = any(split.needed and split.name != "train" for split in job.splits)
    for head, needs, own in _heads(job, settings):
        if own != settings and job.splits and not own.written:
            yield Demand(head, own, (), "the job stops when it builds the model")
        if needs is None or not is_evaluated:
            continue
        for stage in own.each() or [own]:
            keys = tuple(key for key in needs.prediction if key != "max_per_img" or not stage["yolox_style"])
            yield Demand(head, stage, keys, "evaluation stops at its first detection")


def _unmet(job: Job, demand: Demand, name: str) -> Iterator[Problem]:
    head, settings, keys, otherwise = demand
    if settings.value is None:
        at = settings.parent if settings.parent is not None and settings.parent.value is None else settings
        advice = "add it to the model"
        if head[name].written:
            advice = f"move {head[name].key} there: the detector overwrites a head's own"
        elif keys and at == settings:
            advice += f", with {quoted(keys, limit=6)}"
        yield Problem("error", f"{head.type} needs {at.key}, which isn't set", at=at, otherwise=otherwise, help=advice)
    elif isinstance(settings.value, dict):
        absent = [key for key in keys if key not in settings.value]
        if absent:
            summary = f"{head.type} needs {quoted(absent, limit=6)} in {settings.key}"
            yield Problem("error", summary, at=settings, otherwise=otherwise, help=_advice(job, demand, absent[0]))


def _advice(job: Job, demand: Demand, key: str) -> str:
    others = [str(other) for other in demand.settings.value if other not in demand.keys]
    older_names = job.framework.description.network.heads.renamed_settings.get(key, ())
    older = next((other for other in older_names if other in others), None)
    if older:
        return f"{older!r} is an older release's spelling; write {key!r}"
    meant = near_match(key, others)
    return f"did you mean {key!r} for {meant!r}?" if meant else "add what is missing, as in a stock config of this head"
