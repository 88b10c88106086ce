"""Settings that name one of the validation scores. It serves every task."""

from __future__ import annotations

import re
from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, Scorer, near_match, quoted, rule, scorers_of

from .settings import one_or_many

# Scores whose names depend on the class names or on thresholds.
OPEN_ENDED = re.compile(r"_precision$|_copypaste$|^(IoU|Acc|Dice|Fscore|Precision|Recall)\.|(^|/)AP\d+$")


@rule("metric-key-unknown", follows=["metric-unavailable", "cls-metric-unknown"])
def metric_key_unknown(job: Job) -> Iterator[Problem]:
    """`save_best` or a `monitor` names a score that validation doesn't report, or doesn't say which way is better.

    ## Why it matters

    The job stops with a KeyError after its first validation, and early stopping never happens. In mmengine a score's
    name starts with its metric's prefix, as in `coco/bbox_mAP` and `accuracy/top1`.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    default_hooks = dict(checkpoint=dict(type='CheckpointHook', save_best='bbox_mAP'))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    default_hooks = dict(checkpoint=dict(type='CheckpointHook', save_best='coco/bbox_mAP'))
    ```
    """
    conventions, reported = job.framework.description.evaluation, _reported(job)
    for setting in conventions.score_settings(job.config):
        for name in one_or_many(setting.key):
            if not isinstance(name.value, str) or name.value == "auto":
                continue
            if reported and name.value not in reported and not OPEN_ENDED.search(name.value):
                yield _unknown(setting.key, name.value, reported, setting.is_fatal)
            elif setting.key.path[-1] == "save_best" and conventions.ranked_words:
                yield from _unranked(setting.key, name.value, conventions.ranked_words)


def _reported(job: Job) -> list[str] | None:
    """The names of the validation scores, if all are known."""
    split = job.split("val")
    if split is None or job.config["val_cfg"].type not in (None, "ValLoop"):
        return None
    if job.framework.description.evaluation.datasets_score and len(split.datasets) > 1:
        return None
    scorers = scorers_of(job, split)
    if len(scorers) != len(split.evaluators):
        return None
    reported = []
    for scorer in scorers:
        keys = scorer.metric.reports(scorer.settings)
        if keys is None or scorer.settings["format_only"] or "metrics" in scorer.settings.path:
            return None
        reported += [_prefix(job, scorer) + key for key in keys]
    return reported


def _prefix(job: Job, scorer: Scorer) -> str:
    """What stands before each of the scorer's keys, with its slash; empty if nothing does."""
    definition = scorer.settings.definition
    if job.framework.description.evaluation.datasets_score or definition is None:
        return ""
    prefix = scorer.settings["prefix"].get(str) or definition.attribute("default_prefix")
    return f"{prefix}/" if prefix else ""


def _unknown(setting: Node, key: str, reported: list[str], is_fatal: bool) -> Problem:
    same = [name for name in reported if name.rpartition("/")[2].lower() == key.rpartition("/")[2].lower()]
    meant = same[0] if len(same) == 1 else near_match(key, reported)
    is_single = isinstance(setting.value, str)
    return Problem(
        "error" if is_fatal else "warning",
        f"{setting.path[-1]} names the score {key!r}, which validation doesn't report",
        at=setting,
        details=[f"it reports {quoted(reported, limit=6)}"],
        otherwise="the job stops after its first validation" if is_fatal else "training never stops early",
        help=f"did you mean {meant!r}?" if meant else "name one of those",
        fix=Fix({setting.path: meant}, safe=len(same) == 1) if meant and is_single else None,
    )


def _unranked(setting: Node, key: str, ranked_words: tuple[str, ...]) -> Iterator[Problem]:
    hook = setting.parent
    assert hook is not None
    is_told = any(hook[name].written and hook[name] for name in ("rule", "greater_keys", "less_keys"))
    if not is_told and not any(word in key.lower() for word in ranked_words):
        yield Problem(
            "error",
            f"save_best={key!r} needs a `rule`, since its name doesn't tell whether more is better",
            at=setting,
            otherwise='the job stops when it starts, with "Cannot infer the rule"',
            help="add rule='greater', or rule='less'",
            fix=Fix({hook["rule"].path: "greater"}),
        )
