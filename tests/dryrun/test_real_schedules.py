"""The steps and rates that the dry run reports are those that the real runner logs."""

from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from oracle import FrameworkError, Oracle

SMALL = {"samples": 8, "batch": 2, "drop_last": False, "gpus": 1, "accumulation": 1, "lr_mult": 1, "scales": False}


def oracle_of(python, folder):
    with Oracle(python, Path(__file__).with_name("real_schedules.py")) as real, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield real


@pytest.fixture(scope="module")
def mmengine(mm3, tmp_path_factory):
    yield from oracle_of(mm3, tmp_path_factory.mktemp("mmengine"))


@pytest.fixture(scope="module")
def mmcv(mm2, tmp_path_factory):
    yield from oracle_of(mm2, tmp_path_factory.mktemp("mmcv"))


@st.composite
def loops(draw):
    by_epoch = draw(st.booleans())
    return {
        "by_epoch": by_epoch,
        "length": draw(st.integers(3, 8) if by_epoch else st.integers(8, 60)),
        "samples": draw(st.integers(12, 25)),
        "batch": draw(st.integers(2, 3)),
        "drop_last": draw(st.booleans()),
        "gpus": draw(st.integers(1, 4)),
        "accumulation": draw(st.integers(1, 3)),
        "lr_mult": draw(st.sampled_from([1, 0.1])),
        "scales": draw(st.booleans()),
    }


@st.composite
def mmengine_jobs(draw):
    job = draw(loops())
    by_epoch, length = job["by_epoch"], job["length"]
    some = st.integers(2, length + 2)
    yolo = [
        {"type": "YOLOv5ParamSchedulerHook", "max_epochs": draw(some), "warmup_epochs": 1, "warmup_mim_iter": 4},
        {"type": "PPYOLOEParamSchedulerHook", "total_epochs": 9, "warmup_epochs": 1, "warmup_min_iter": 4},
    ]
    if by_epoch and draw(st.integers(0, 3)) == 0:
        return {**job, "hook": draw(st.sampled_from(yolo))}
    decays = [
        {"type": "MultiStepLR", "milestones": sorted(draw(st.lists(some, min_size=1, max_size=2)))},
        {"type": "StepLR", "step_size": draw(some)},
        {"type": "CosineAnnealingLR", "eta_min": draw(st.sampled_from([0.001, 0.3])), "begin": length // 2},
        {"type": "PolyLR", "power": 0.9, "end": draw(some)},
        {"type": "ExponentialLR", "gamma": 0.9},
        {"type": "CosineRestartLR", "periods": [3, 70], "restart_weights": [1, 0.5], "eta_min": 0},
        {"type": "OneCycleLR", "eta_max": 0.5, "total_steps": length + 5},
    ]
    converts = by_epoch and draw(st.booleans())
    decay = {**draw(st.sampled_from(decays)), "by_epoch": by_epoch, "convert_to_iter_based": converts}
    warm_up = {"type": draw(st.sampled_from(["LinearLR", "ConstantLR", "QuadraticWarmupLR"])), "by_epoch": False}
    schedulers = [{**warm_up, "end": draw(st.integers(2, 20))}, decay][draw(st.integers(0, 1)) :]
    return {**job, "schedulers": schedulers, "halves": draw(st.sampled_from([0, 0, 0, 1]))}


@st.composite
def mmcv_jobs(draw):
    job = draw(loops())
    policies = [
        {"policy": "step", "step": sorted(draw(st.lists(st.integers(1, job["length"] + 2), min_size=1, max_size=2)))},
        {"policy": "poly", "power": 0.9, "min_lr": draw(st.sampled_from([0.001, 0.3])), "by_epoch": False},
        {"policy": "CosineAnnealing", "min_lr_ratio": 0.01},
        {"policy": "exp", "gamma": 0.9},
        {"policy": "fixed"},
        {"policy": "CosineRestart", "periods": [3, 70], "restart_weights": [1, 0.5], "min_lr": 0},
        {"policy": "cyclic", "by_epoch": False},
        {"policy": "OneCycle", "max_lr": 0.5, "by_epoch": False},
        {"policy": "YOLOX", "num_last_epochs": 1, "min_lr_ratio": 0.05, "by_epoch": False, "warmup": "exp"},
    ]
    warm_up = {
        "warmup": draw(st.sampled_from([None, "linear", "constant", "exp"])),
        "warmup_iters": draw(st.integers(1, 9)),
        "warmup_by_epoch": job["by_epoch"] and draw(st.booleans()),
    }
    return {**job, "policy": {**warm_up, **draw(st.sampled_from(policies))}}


def assert_as_logged(real, job):
    try:
        log = real.ask("trained", job=job)
    except FrameworkError as error:
        assume("ZeroDivisionError" not in str(error))
        raise
    rates = log["rates"]
    for options in {}, {"least_visited": 8}:  # The second takes the short cuts of a long job.
        seen = real.ask("observed", job=job, **options)
        assert seen["logged"], seen
        assert (seen["iterations"], seen["steps"]) == (len(rates), log["steps"])
        assert seen["batch_size"] == job["batch"] * job["gpus"]
        curve = dict(map(tuple, seen["logged"]["curve"]))
        assert curve == pytest.approx({iteration: rates[iteration] for iteration in curve}, rel=1e-9, abs=1e-15)
        assert seen["logged"]["final"] == pytest.approx(rates[-1], rel=1e-9, abs=1e-15)
        if not options:
            assert (len(curve), seen["logged"]["peak"]) == (len(rates), pytest.approx(max(rates)))


@settings(max_examples=40)
@given(job=mmengine_jobs())
def test_mmengine_schedulers(mmengine, job):
    assert_as_logged(mmengine, job)


@settings(max_examples=60)
@given(job=mmcv_jobs())
def test_mmcv_policies(mmcv, job):
    assert_as_logged(mmcv, job)


def test_a_long_job_has_its_exact_peak_and_a_short_curve(mmcv):
    policy = {"policy": "poly", "power": 1, "warmup": "linear", "warmup_iters": 1500}
    seen = mmcv.ask("observed", job={**SMALL, "by_epoch": False, "length": 720_000, "lr_mult": 0.1, "policy": policy})
    assert (seen["logged"]["peak_at"], seen["logged"]["peak"]) == (1500, pytest.approx(0.01 * (1 - 1500 / 720_000)))
    assert seen["main"]["final"] == pytest.approx(0.1 / 720_000)
    assert len(seen["logged"]["curve"]) <= 300


def test_a_scheduler_that_fails_leaves_the_steps_and_is_listed(mmengine):
    schedulers = [{"type": "LinearLR", "start_factor": 0, "end": 3, "by_epoch": False}]
    seen = mmengine.ask("observed", job={**SMALL, "by_epoch": True, "length": 3, "schedulers": schedulers})
    assert (seen["steps"], seen["logged"]) == (12, None)
    assert "ZeroDivisionError" in seen["the learning rate over time"]


@pytest.mark.parametrize(
    ("stack", "hook"),
    [
        ("mmengine", {"type": "EMAHook", "momentum": 0.01}),
        ("mmengine", {"type": "EMAHook", "ema_type": "ExpMomentumEMA", "momentum": 0.01, "gamma": 2}),
        ("mmcv", {"type": "EMAHook", "momentum": 0.01}),
        ("mmcv", {"type": "LinearMomentumEMAHook", "momentum": 0.01}),
    ],
)
def test_the_share_of_the_start_in_a_moving_average(mmengine, mmcv, stack, hook):
    job = {**SMALL, "by_epoch": False, "length": 100, "policy": {"policy": "fixed"}, "hooks": [hook]}
    predicted, real = {"mmengine": mmengine, "mmcv": mmcv}[stack].ask("averaged", job=job)
    assert predicted == pytest.approx(real, rel=0.02)


UNFREEZING = """
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

@HOOKS.register_module()
class Unfreeze(Hook):
    def __init__(self):
        from mmengine.runner import Runner
        build = Runner.build_optim_wrapper

        def freeze_first(runner, settings):
            runner.model.local.requires_grad_(runner.epoch > 5)
            return build(runner, settings)

        Runner.build_optim_wrapper = freeze_first

    def before_train_epoch(self, runner):
        if runner.epoch == 5:
            runner.model.local.requires_grad_(True)
"""
FLAWED = """_base_ = 'sample_configs/torch_only.py'
custom_imports = dict(imports=['sample_configs.torch_only_parts', 'own'])
custom_hooks = [dict(type='Unfreeze'), dict(type='EMAHook')]
train_cfg = dict(max_epochs=40)
find_unused_parameters = True
param_scheduler = [dict(type='LinearLR', start_factor=0.001, end=500, by_epoch=False)]
optim_wrapper = dict(accumulative_counts=4, paramwise_cfg=dict(custom_keys={'haed': dict(lr_mult=10)}))
"""


def test_a_whole_check_finds_what_only_the_real_objects_show(dry_run):
    report = dry_run(FLAWED, {"own.py": UNFREEZING}, static=True)
    assert {finding.summary for finding in report.findings} == {
        "the warm-up takes 500 iterations, and the whole job 120",
        "the EMA is too slow for 120 iterations",
        "custom_keys has 'haed', which no parameter's name contains",
        "the optimizer lacks 2 parameters that the loss depends on",
    }
    assert [plan.steps for plan in report.plans] == [30]
