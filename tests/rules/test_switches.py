"""The pipelines that hooks switch to."""

from dataclasses import replace
from pathlib import Path

import pytest
from oracle import job_of
from support import only

from cfglint.engine.plugins import load_plugins
from cfglint.plugin import StageChange, Timeline

DETECTOR = """
_base_ = 'sample_configs/cascade_rcnn.py'
later = [dict(step) for step in _base_.train_dataloader.dataset.pipeline]
later.insert(2, {step})
custom_hooks = [dict(type='PipelineSwitchHook', switch_epoch=1, switch_pipeline=later)]
"""
CLASSIFIER = """
_base_ = 'sample_configs/classifier.py'
later = [dict(step) for step in _base_.train_dataloader.dataset.pipeline]
later.insert(1, {step})
custom_hooks = [dict(type='SwitchRecipeHook', schedule=[dict(action_epoch=1, train_pipeline=later)])]
"""


@pytest.mark.parametrize(
    ("config", "step", "rule", "key"),
    [
        (DETECTOR, "dict(type='RandomFlip', prob=0.5, directon='vertical')", "argument-unknown", "pipeline.2.directon"),
        (DETECTOR, "dict(type='RandomFlipp', prob=0.5)", "type-unknown", "switch_pipeline.2.type"),
        (CLASSIFIER, "dict(type='RandomFlip', prob=0.5, directon='vertical')", "argument-unknown", "1.directon"),
    ],
)
def test_a_slip_in_a_later_pipeline_is_found_statically(check, config, step, rule, key):
    finding = only(check(config.format(step=step)))
    assert finding.rule == rule
    assert finding.key.startswith("custom_hooks.0.") and finding.key.endswith(key)


def test_a_switch_that_the_dry_run_saw_go_unheeded_is_placed_at_its_hook(project, warm_loader):
    Path("config.py").write_text(DETECTOR.format(step="dict(type='RandomFlip', prob=0.5)"))
    heeded = StageChange(3, ["model.power"], "Other", ["custom_hooks", 1])
    unheeded = StageChange(6, ["the pipeline"], "Own", ["custom_hooks", 0], "its workers stay")
    timeline = Timeline(12, 3, [heeded, unheeded], [], [], 0, None, None, is_complete=True)
    rule = load_plugins().rules["switch-without-effect"]
    (problem,) = rule.check(replace(job_of("config.py"), observations=(timeline,)))
    assert problem.summary == "the pipeline that Own switches to has no effect: its workers stay"
    assert problem.at.key == "custom_hooks.0"
