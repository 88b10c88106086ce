"""The rules about the schedule and the optimiser. What they judge of a dry run is made by hand here."""

import re
from dataclasses import replace

import pytest
from oracle import job_of
from support import only

from cfglint.engine.plugins import load_plugins
from cfglint.engine.runner import check_job
from cfglint.engine.selection import Selection
from cfglint.options import Options
from cfglint.plugin import MovingAverage, Optimiser, ParameterGroup, Rates, Schedule

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
WARM_UP = "dict(type='LinearLR', start_factor=0.001, by_epoch=False, end=500)"
ONE_X = CASCADE + f"param_scheduler = [{WARM_UP}, dict(type='MultiStepLR', end=12, milestones=[8, 11])]\n"
RTMDET = CASCADE + (
    f"param_scheduler = [{WARM_UP}, dict(type='CosineAnnealingLR', eta_min=2e-4, begin=150, end=300, T_max=150)]\n"
    "custom_hooks = [dict(type='PipelineSwitchHook', switch_epoch=280, switch_pipeline=[])]\n"
    "train_cfg = dict(max_epochs=300, val_interval=10, dynamic_intervals=[(280, 1)])\n"
)
MMCV = (
    "model = dict(type='RetinaNet')\ndata = dict(train=dict(type='CocoDataset'), val=dict(type='CocoDataset'))\n"
    "optimizer = dict(type='SGD', lr=0.01)\nrunner = dict(type='EpochBasedRunner', max_epochs=12)\n"
    "lr_config = dict(policy='step', warmup='linear', warmup_iters=500, step=[8, 11])\n"
)
RULES = {name: rule for name, rule in load_plugins().rules.items() if re.match("schedule-|optimizer-groups", name)}


def epochs(number):
    return f"train_cfg = dict(max_epochs={number})\n"


@pytest.fixture
def judge(project, warm_loader):
    """The findings of these rules for a config that inherits from `base`, after a dry run that saw these things."""

    def run(base, own, *observations):
        (project / "base.py").write_text(base)
        (project / "config.py").write_text(f"_base_ = 'base.py'\n{own}")
        job = replace(job_of("config.py"), observations=observations)
        return check_job(job, RULES, Selection(RULES, Options()))

    return run


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("base", "own", "summary", "fix"),
    [
        (
            ONE_X,
            epochs(60),
            "the last milestone is at epoch 11, but training has 60 epochs",
            {"1.end": 60, "1.milestones": [40, 55]},
        ),
        (
            ONE_X,
            "train_cfg = dict(max_epochs=60, val_begin=61)",
            "the last milestone is at epoch 11, but training has 60 epochs",
            {"1.end": 60, "1.milestones": [40, 55]},
        ),
        (
            ONE_X,
            epochs(4),
            "the rate is cut at epoch 8 and 11, but training ends after 4 epochs",
            {"0.end": 167, "1.end": 4, "1.milestones": [2, 3]},
        ),
        (
            ONE_X,
            epochs(60) + "_base_.param_scheduler[1].milestones = [40, 55]",
            "the rate is cut at epoch 40 and 55, but MultiStepLR has end=12",
            {"1.end": 60},
        ),
        (
            RTMDET,
            epochs(30),
            "the rate decays from epoch 150 to 300, but training ends after 30 epochs",
            {
                "0.end": 50,
                "1.begin": 15,
                "1.end": 30,
                "1.T_max": 15,
                "0.switch_epoch": 28,
                "dynamic_intervals": [(28, 1)],
            },
        ),
        (
            RTMDET,
            epochs(30) + "_base_.param_scheduler[1].update(begin=10, end=30, T_max=20)",
            "switch_epoch is 280, but training ends after 30 epochs",
            {"0.switch_epoch": 28, "dynamic_intervals": [(28, 1)]},
        ),
        (
            RTMDET,
            "optim_wrapper = dict(optimizer=dict(lr=1e-5))",
            "eta_min is 0.0002, which is above the learning rate of 1e-05",
            {"1.eta_min": 1e-7},
        ),
        (
            MMCV,
            "runner = dict(max_epochs=36)",
            "the last milestone is at epoch 11, but training has 36 epochs",
            {"step": [24, 33]},
        ),
        (
            MMCV,
            "evaluation = dict(interval=20)",
            "the first validation is at epoch 20, but training ends after 12 epochs",
            {"interval": 12},
        ),
        (
            MMCV,
            "runner = dict(_delete_=True, type='IterBasedRunner', max_iters=900)\n"
            "lr_config = dict(_delete_=True, policy='poly', by_epoch=True)",
            "the poly policy counts epochs, but training counts iterations",
            {"by_epoch": False},
        ),
    ],
)
def test_a_stale_schedule_gets_one_finding_with_its_fix(judge, base, own, summary, fix):
    [finding] = judge(base, own)
    assert (finding.summary, finding.fix.safe) == (summary, False)
    assert {".".join(map(str, path[1:])): value for path, value in finding.fix.assign.items()} == fix


@pytest.mark.parametrize(
    ("base", "own"),
    [
        (ONE_X, epochs(1)),
        (ONE_X, epochs(11)),
        (CASCADE, epochs(40) + "param_scheduler = dict(type='CosineAnnealingLR', T_max=5)"),
        (CASCADE, epochs(40) + "param_scheduler = dict(type='CosineRestartLR', periods=[5], eta_min=1)"),
        (
            CASCADE,
            epochs(20) + "param_scheduler = [dict(type='CosineAnnealingLR', T_max=8, end=8, eta_min=0.01),"
            "dict(type='CosineAnnealingLR', T_max=12, begin=8, end=20, eta_min=1e-7)]",
        ),
        (MMCV, "lr_config = dict(_delete_=True, policy='cyclic')\nrunner = dict(max_epochs=90)"),
    ],
)
def test_smoke_tests_and_cycles_are_no_faults(judge, base, own):
    assert judge(base, own) == []


def test_a_switch_by_epoch_under_a_loop_of_iterations(judge):
    own = "train_cfg = dict(_delete_=True, type='IterBasedTrainLoop', max_iters=9000)\nparam_scheduler = []"
    [finding] = judge(RTMDET, own)
    assert finding.summary == "switch_epoch counts epochs, but training counts iterations"


def schedule(iterations, initial=0.01, peak=0.0004):
    rates = Rates(initial, peak, peak, iterations - 1, iterations - 1, [(0, 1e-5), (iterations - 1, peak)])
    return Schedule(1, iterations, max(iterations // 12, 1), 1, iterations, 2, logged=rates)


@pytest.mark.parametrize(
    ("base", "key"), [(ONE_X + epochs(12), "param_scheduler.0.end"), (MMCV, "lr_config.warmup_iters")]
)
def test_a_warm_up_against_the_steps_that_were_counted(judge, base, key):
    [finding] = judge(base, "", schedule(240))
    assert (finding.key, finding.summary) == (key, "the warm-up takes 500 iterations, and the whole job 240")
    assert f"{key}=24" in finding.help
    assert judge(base, "", schedule(1200)) == judge(base, "", schedule(4)) == []


def test_a_short_job_gets_one_finding_and_a_longer_one_each(judge):
    own, average = epochs(60) + "custom_hooks = [dict(type='EMAHook')]", MovingAverage(["custom_hooks", 0], 0.9)
    assert [finding.rule for finding in judge(ONE_X, own, schedule(60), average)] == ["schedule-mismatch"]
    keys = {finding.key for finding in judge(ONE_X, own, schedule(600), average)}
    assert keys == {"param_scheduler.1.milestones", "param_scheduler.0.end", "custom_hooks.0.momentum"}


def test_a_rate_that_is_scaled_below_its_floor(judge):
    [finding] = judge(RTMDET, "auto_scale_lr = dict(enable=True, base_batch_size=256)", schedule(9000, initial=3e-5))
    assert finding.summary == "eta_min is 0.0002, which is above the learning rate of 3e-05"


def test_milestones_in_iterations_under_a_loop_of_epochs(judge):
    own = epochs(12) + "param_scheduler = dict(type='MultiStepLR', by_epoch=False, milestones=[60000])"
    [finding] = judge(CASCADE, own, schedule(1200))
    assert finding.summary == "the rate is cut at iteration 60000, but training ends after 1,200 iterations"


def test_a_scheduler_of_the_project_is_judged_by_its_rates(judge):
    [finding] = judge(CASCADE, epochs(12) + "param_scheduler = dict(type='OwnLR')", schedule(1200))
    assert finding.summary == "the rate rises until iteration 1,200 of 1,200"


def test_keys_that_match_nothing_and_parameters_in_no_group(judge):
    keys = "{'.backbone': dict(lr_mult=0.1), 'neck': dict(lr_mult=0.1), 'absolute_pos_embed': dict(decay_mult=0)}"
    seen = Optimiser([ParameterGroup(0.01, 0, ["backbone.conv.weight"], 9)], ["neck.weight"], ["head.scale"])
    unmatched, left_out = judge(MMCV, f"optimizer = dict(paramwise_cfg=dict(custom_keys={keys}))", seen)
    assert unmatched.summary == "custom_keys has '.backbone', which no parameter's name contains"
    assert unmatched.help == "did you mean 'backbone'?"
    assert left_out.details == ("head.scale",)


def test_an_option_of_another_constructor(check):
    finding = only(check(CASCADE + "optim_wrapper = dict(paramwise_cfg=dict(layer_decay_rate=0.9))"))
    assert finding.summary == "the optimizer's default constructor doesn't read `layer_decay_rate`"
