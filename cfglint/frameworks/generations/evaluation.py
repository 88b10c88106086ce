"""The evaluation conventions of each generation, and of annotations that are checked without a framework."""

from __future__ import annotations

from typing import Iterator

from ...config.node import Node
from ...model.conventions.evaluation import EvaluationConventions, ScoreSetting

RANKED_WORDS = ("acc", "top", "ar@", "auc", "precision", "map", "mdice", "miou", "loss")


def entries(setting: Node) -> list[str]:
    """What a key that takes one value or a list holds, as text."""
    if isinstance(setting.value, (list, tuple)):
        return [str(entry) for entry in setting.value]
    return [] if setting.value is None else [str(setting.value)]


def _hook_settings(config: Node) -> Iterator[ScoreSetting]:
    for hook in [*config["default_hooks"], *config["custom_hooks"].each()]:
        if hook.type == "CheckpointHook" or (hook.path[-1] == "checkpoint" and hook.type is None):
            yield ScoreSetting(hook["save_best"])
        elif hook.type == "EarlyStoppingHook":
            yield ScoreSetting(hook["monitor"], is_fatal=bool(hook["strict"]))
    for scheduler in config["param_scheduler"].each():
        if (scheduler.type or "").startswith("ReduceOnPlateau") and scheduler.is_upstream:
            yield ScoreSetting(scheduler["monitor"])


def _evaluation_settings(config: Node) -> Iterator[ScoreSetting]:
    yield ScoreSetting(config["evaluation"]["save_best"])


MMENGINE = EvaluationConventions(scoring_method="compute_metrics", score_settings=_hook_settings)
MMCV = EvaluationConventions(scoring_method="evaluate", datasets_score=True, score_settings=_evaluation_settings)
NO_FRAMEWORK = EvaluationConventions()
