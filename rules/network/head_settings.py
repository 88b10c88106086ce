"""What a detector's heads read from its `train_cfg` and `test_cfg`, with no default."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Problem, near_match, quoted, rule

from ..shared.head_settings import Demand, prediction_demands, training_demands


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
    for name, demands in (("train_cfg", training_demands(job)), ("test_cfg", prediction_demands(job))):
        problems = [problem for demand in demands for problem in _unmet(job, demand, name)]
        yield from problems[:1]


def _unmet(job: Job, demand: Demand, name: str) -> Iterator[Problem]:
    head, settings, keys, otherwise, _ = demand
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
