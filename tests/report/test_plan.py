import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from oracle import job_of
from report.plans import SCHEDULE, TIMELINE, WEIGHTS, observed

from cfglint.analysis.plan import plan_of
from cfglint.cli.main import main
from cfglint.cluster import checks, node
from cfglint.cluster.training import Training
from cfglint.guest.observations.weights import Load, Resumed
from cfglint.guest.protocol import Adapted
from cfglint.linter import Linter
from cfglint.model.job import Gap
from cfglint.options import Options
from cfglint.report import plan_words, render
from cfglint.results import CheckedSplit, DryRun, Plan, PlannedPart, PlannedStage, Report

SEGMENTER = "sample_configs/segmenter.py"
SPLITS = (CheckedSplit("train", 800, 5000, "box", left_out=12), CheckedSplit("val", 200, 900, "box"))
ON_GPU = DryRun("config.py", "passed", "cuda:0", seconds_per_step=0.6, peak_memory_mb=9000.0)
ON_CPU = replace(ON_GPU, device="cpu")
SCREEN = """\
plan of sample_configs/segmenter.py

images       800 train (12 more filtered out), 200 val
length       300 epochs of 50 iterations: 7,500 optimiser steps
batch        32 a step: 8 on each of 2 GPUs, over 2 iterations
             the rate was set for 256, which is 8 times as many, and is not scaled
             to scale it in proportion, set the optimiser's lr=0.000125
rate         starts at 4e-06, peaks at 0.004 in epoch 21, ends at 0.0002
             0.004 |   ::::::::::::::::::::::::::::::::...
                   |  .::::::::::::::::::::::::::::::::::::::..
                   |  :::::::::::::::::::::::::::::::::::::::::::..
                   | ::::::::::::::::::::::::::::::::::::::::::::::::..
                   |::::::::::::::::::::::::::::::::::::::::::::::::::::::......
                 0 +--------------------------------------------------------2--- epoch 300
weights      part       values  frozen  starts from
             backbone    20.0M     25%  100% from coco.pth
             neck         3.0M       -  a download, not checked: torchvision://resnet50
             bbox_head    2.0M       -  >99% from coco.pth, <1% random
             aux_head     1.5k       -  random
stages       [2] after epoch 280, PipelineSwitchHook changes the pipeline
validation   every 10 epochs to epoch 280, then every epoch (48 times)
checkpoints  every 10 epochs (30 times)
disk         1.3 GB: the last 3 checkpoints of 400 MB, and the best one of 100 MB
GPU memory   9,000 MB at its peak
duration     about 2.5 h, OVER Slurm's time limit of 2 h
             from 0.6 s an iteration, timed under the guard and CUDA_LAUNCH_BLOCKING, which slow it;
               data loading, validation and traffic between GPUs come on top

no problems found
"""


@pytest.fixture
def job(project, warm_loader, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    jobs = []
    with Linter(Options(python=sys.executable, data=False, select=["type-unknown"])) as linter:
        linter.check([SEGMENTER], jobs.append)
    return replace(jobs[0], reads_data=True, gaps=(), _later_gaps=[])


def shown(plan, name="text"):
    return render(Report(plans=[plan], wants_plans=True), name)


def lines_of(plan, label):
    return next(row.lines for row in plan_words.rows(plan) if row.label == label)


def test_a_whole_plan_in_text_json_and_back_from_a_node(job):
    plan = replace(plan_of(observed(job), SPLITS, ON_GPU), time_limit_seconds=7200)
    assert shown(plan) == SCREEN
    [found] = json.loads(shown(plan, "json"))["plans"]
    figures = [found[name] for name in ("config", "steps", "peak_lr", "final_lr", "disk_bytes", "estimated_seconds")]
    assert figures == [SEGMENTER, 7500, 0.004, 0.0002, 1_300_000_000, 9000]
    partial = plan_of(observed(job, SCHEDULE), SPLITS, ON_CPU)
    assert node.read_reply(node.reply(Report(plans=[plan, partial]))).plans == [plan, partial]


def test_what_is_not_known_has_its_reason(job):
    gaps = (Gap("the job after its first steps", "its loop is its own"),)
    plan = plan_of(replace(observed(job, SCHEDULE, WEIGHTS), gaps=gaps), SPLITS, ON_CPU)
    assert lines_of(plan, "not known") == [
        "stages, validations, checkpoints and disk: its loop is its own",
        "memory and duration: the dry run had no GPU",
    ]
    crashed = plan_of(observed(job, SCHEDULE), SPLITS, replace(ON_GPU, status="failed"))
    assert (crashed.steps, crashed.peak_memory_mb, set(crashed.unknown.values())) == (
        7500,
        None,
        {"the dry run failed"},
    )
    unsaved = plan_of(observed(job, replace(TIMELINE, checkpoint_bytes=None)), SPLITS, ON_CPU)
    assert (unsaved.disk_bytes, "disk" in unsaved.unknown, unsaved.epochs) == (None, True, 300)
    diverged = replace(SCHEDULE, logged=replace(SCHEDULE.logged, peak=float("inf"), curve=[(0, float("inf"))]))
    assert "Infinity" not in shown(plan_of(observed(job, diverged), SPLITS, ON_CPU), "json")


def test_a_job_that_resumes_is_timed_from_there(job):
    resumed = Resumed(Load("epoch_200.pth", [], "", {}, {}), [], 200, 300, True, [], [], True)
    plan = plan_of(observed(job, SCHEDULE, resumed), SPLITS, ON_GPU)
    assert lines_of(plan, "length")[1] == "it resumes after epoch 200 from epoch_200.pth"
    assert lines_of(plan, "duration")[0] == "about 50 min"


def test_a_job_that_only_tests_lacks_no_schedule(job):
    plan = plan_of(replace(observed(job, WEIGHTS), only_tests=True), SPLITS, ON_GPU)
    assert [row.label for row in plan_words.rows(plan)] == ["images", "length", "weights", "GPU memory"]
    assert lines_of(plan, "length") == ["one pass over the test split, with no training"]


def test_a_sharded_job_needs_less_than_the_dry_run(job):
    plan = plan_of(observed(job, Adapted(sharded="the model")), SPLITS, ON_GPU)
    assert lines_of(plan, "GPU memory") == ["9,000 MB at its peak; the job needs less, since it shards the model"]


def test_a_launch_sets_the_estimate_against_the_time_limit(job, monkeypatch):
    plan = plan_of(observed(job), SPLITS, ON_GPU)
    monkeypatch.setattr(Linter, "check", lambda *_: Report(plans=[plan]))
    options = Options(python=sys.executable, dry_run=False)

    def launched(limit):
        training = Training(str(Path.cwd()), config=SEGMENTER, allocation={"time": limit})
        return checks.check(training, checks.environment_of(training, options), options, print)

    assert "will train for about 2.5 h, OVER Slurm's time limit of 2 h 1 min (" in render(launched("120:01"), "text")
    within = launched("1-1")
    assert "about 2.5 h, 10% of Slurm's time limit of 1 day 1 h (" in render(within, "text")
    assert json.loads(render(within, "json"))["plans"][0]["time_limit_seconds"] == 90_000
    assert "plans" not in json.loads(render(launched("0"), "json"))


@pytest.mark.parametrize(
    ("times", "epoch_length", "words"),
    [
        ([], 10, "never"),
        ([120], 10, "after epoch 12"),
        ([50, 100], 10, "after epochs 5 and 10"),
        (range(10, 121, 10), 10, "every epoch (12 times)"),
        ([50, 100, 120], 10, "every 5 epochs to epoch 10, then at the end (3 times)"),
        ([60, 80, 100, 120], 10, "after epoch 6, then every 2 epochs (4 times)"),
        (range(15, 121, 15), 10, "every 15 iterations (8 times)"),
        ([1, 3, 7, 15, 31], None, "5 times, from iteration 1 to 31"),
    ],
)
def test_times_in_words(times, epoch_length, words):
    plan = Plan("config.py", epoch_length=epoch_length, iterations=120, validations=tuple(times))
    assert lines_of(plan, "validation") == [words]


@pytest.mark.parametrize(
    ("base", "scales", "accumulation", "words"),
    [
        (16, False, 2, "that is the batch that the rate was set for"),
        (16, True, 2, "the rate was set for 16, and auto_scale_lr multiplies it by 0.5"),
        (2, False, 1, "the rate was set for 2, which is 1/4 of that, and is not scaled"),
    ],
)
def test_the_batch_against_the_one_that_the_rate_was_set_for(base, scales, accumulation, words):
    plan = Plan("config.py", batch_size=8, base_batch_size=base, scales_lr=scales, accumulation=accumulation)
    assert lines_of(plan, "batch")[1] == words


@pytest.mark.parametrize(
    ("own", "words"),
    [
        ("", "to scale it in proportion, set the optimiser's lr=0.005"),
        ("optim_wrapper = dict(optimizer=dict(lr=0.005))", "this config sets its own rate; the inherited one was"),
    ],
)
def test_the_rate_to_set_is_given_until_the_config_has_its_own(project, warm_loader, own, words):
    base = f"_base_ = {SEGMENTER!r}\ntrain_dataloader = dict(batch_size=4)\nauto_scale_lr = dict(base_batch_size=16)\n"
    (project / "base.py").write_text(base + "optim_wrapper = dict(optimizer=dict(lr=0.02))\n")
    (project / "config.py").write_text(f"_base_ = 'base.py'\n{own}")
    assert lines_of(plan_of(job_of("config.py"), SPLITS, None), "batch")[-1].startswith(words)


@pytest.mark.parametrize("columns", [60, 80, 100])
def test_users_text_stays_inert_and_within_the_screen(job, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    text = "\x1b[2J\n<script>" + "long" * 40
    parts, stages = (PlannedPart(text, 5, {text: 2}, 1, text),) * 99, (PlannedStage(7, (text,), text, text),) * 99
    plan = plan_of(observed(job), SPLITS, ON_GPU)
    plan = replace(plan, config=text, parts=parts, stages=stages, resumes_from=text, unknown={"disk": text})
    screen = shown(plan)
    assert max(map(len, screen.splitlines())) <= columns
    assert "\x1b" not in screen
    assert "<script" not in shown(plan, "html")


def test_the_command_without_a_dry_run_shows_what_it_knows_and_exits_as_a_check(project, warm_loader, capsys):
    assert main(["plan", "sample_configs/broken/cascade_rcnn.py", "--gpus", "4", "--python", sys.executable]) == 1
    screen = capsys.readouterr().out
    assert "length       2 epochs\nbatch        8 a step: 2 on each of 4 GPUs\n" in screen
    assert "there was no dry run (the static checks found errors)" in " ".join(screen.split())
    assert "error[num-classes-mismatch]" in screen


@pytest.mark.stack
def test_a_real_job_has_its_plan(check, mm3):
    config = "_base_ = 'sample_configs/torch_only.py'\nparam_scheduler = [dict(type='MultiStepLR', milestones=[1])]"
    [plan] = check(config, python=mm3, dry_run=True).plans
    assert (plan.steps, plan.peak_lr, plan.final_lr) == (6, 0.01, pytest.approx(0.001))
    assert (plan.validations, plan.checkpoints, plan.stages, plan.checkpoints_kept) == ((3, 6), (3, 6), (), 2)
