"""Unused parameters, judged against real DDP on two CPU ranks, and what the peak memory takes in."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from dryrun.jobs import TORCH_ONLY, statuses
from oracle import Oracle, job_of
from support import only

from cfglint.dryrun import causes, memory
from cfglint.dryrun.attempts import next_request
from cfglint.dryrun.worker import Outcome
from cfglint.engine.plugins import load_plugins
from cfglint.guest.dry_run.scales import at_largest_scale
from cfglint.guest.protocol import Adapted, Built, Crash, Device, Sharing, Stack, Stage
from cfglint.guest.request import Program, Request
from cfglint.plugin import PartWeights, Schedule, StageChange, Timeline, UnusedParameters, Weights

EXTRA = ["extra.weight"]
ALWAYS = [["all", EXTRA, [], 1]]
JOBS = {
    "used": ({"habit": "used"}, []),
    "never called": ({"habit": "never called"}, ALWAYS),
    "dropped": ({"habit": "dropped"}, ALWAYS),
    "times zero": ({"habit": "times zero"}, []),
    "given None": ({"habit": "given None"}, []),
    "recomputed": ({"habit": "recomputed"}, []),
    "frozen when built": ({"habit": "frozen when built"}, []),
    "frozen by train": ({"habit": "frozen by train"}, [["all", EXTRA, EXTRA, 1]]),
    "allowed": ({"habit": "never called", "find_unused_parameters": True}, []),
    "static": ({"habit": "never called", "static_graph": True}, []),
    "now and then": ({"habit": "every other step"}, [["some", EXTRA, [], 1]]),
    "static, now and then": ({"habit": "every other step", "static_graph": True}, [["some", EXTRA, [], 1]]),
    "no empty image": ({"habit": "for objects"}, []),
    "too few empty images for a batch": ({"habit": "for objects", "empty": 1}, []),
    "empty images": ({"habit": "for objects", "empty": 4}, [["empty", EXTRA, [], 4 / 16 * 3 / 15]]),
    "empty images, unheeded": ({"habit": "used", "empty": 4}, []),
    "only in our reduced batch": ({"habit": "for the common class", "batch": 8, "is_slow": True}, []),
}
SPARE = """
import torch
from mmengine.registry import MODELS
from sample_configs.torch_only_parts import PixelHead

@MODELS.register_module()
class Spare(PixelHead):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.spare = torch.nn.Linear(2, 2)
"""
WITH_SPARE = TORCH_ONLY + "custom_imports = dict(imports=['spare'])\nmodel = dict(head=dict(type='Spare'))\n"
UNUSED = UnusedParameters(["head.spare.bias"], [], [Built(("model", "head"))], "all", is_wrapped=True)


@pytest.fixture(scope="module")
def torch2(mm3):
    with Oracle(mm3, Path(__file__).with_name("real_ranks.py")) as real:
        yield real


@pytest.fixture(scope="module")
def torch1(mm2):
    with Oracle(mm2, Path(__file__).with_name("real_ranks.py")) as real:
        yield real


@pytest.fixture(params=["torch2", "torch1"])
def real(request, mm3, mm2, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("name", JOBS)
def test_the_trial_agrees_with_ddp_on_two_ranks(real, name):
    job, unused = JOBS[name]
    tried = real.ask("tried", **job)
    assert isinstance(tried, dict), tried
    assert (tried["unused"], tried["skipped"]) == ([[*one[:3], round(one[3], 3)] for one in unused], [])
    errors = real.ask("errors_on_two_ranks", **{key: job[key] for key in job if key != "is_slow"})
    assert any("Expected to have finished reduction" in error for error in errors) if unused else errors == [], errors


def test_ddp_refuses_the_flag_with_recomputed_activations(real):
    errors = real.ask("errors_on_two_ranks", habit="recomputed", find_unused_parameters=True)
    assert any("ready only once" in error for error in errors), errors


@pytest.mark.parametrize(("flag", "key"), [(True, "find_unused_parameters"), (False, "model.head.with_cp")])
def test_that_refusal_names_the_keys(project, warm_loader, flag, key):
    config = f"model = dict(head=dict(with_cp=True))\nfind_unused_parameters = {flag}\n"
    Path("config.py").write_text(TORCH_ONLY + config)
    crash = Crash(Stage("train"), Stack(), "RuntimeError", "Expected to mark a variable ready only once.")
    cause = causes.of_crash(job_of("config.py"), crash)
    assert (cause.at.key, cause.help.endswith("turn off model.head.with_cp")) == (key, True)


def test_a_launched_job_gets_one_finding_and_is_validated(dry_run):
    report = dry_run(WITH_SPARE, {"spare.py": SPARE}, gpus=2)
    finding = only(report)
    assert (finding.rule, finding.severity, finding.key) == ("unused-parameters", "error", "model.head")
    assert "head.spare.weight and head.spare.bias" in finding.message
    assert "saw the labels of 2 of 2 val samples through the dataset object" in report.dry_runs[0].notes


def test_a_job_that_may_be_launched_gets_a_warning(dry_run):
    config = WITH_SPARE + "find_unused_parameters = True\nmodel_wrapper_cfg = dict(broadcast_buffers=False)\n"
    report = dry_run(config, {"spare.py": SPARE})
    finding = only(report)
    assert (finding.severity, statuses(report)) == ("warning", ["passed"])
    assert finding.fix.assign == {("model_wrapper_cfg", "find_unused_parameters"): True}


@pytest.fixture
def judged(project, warm_loader):
    def judge(*observations, config=""):
        Path("config.py").write_text(TORCH_ONLY + config)
        job = replace(job_of("config.py"), observations=observations)
        return list(load_plugins().rules["unused-parameters"].check(job))

    return judge


@pytest.mark.parametrize(("chance", "severities"), [(0.01, ["error"]), (0.001, ["warning"]), (0.00001, [])])
def test_an_empty_batch_is_judged_by_how_often_its_stage_has_one(judged, chance, severities):
    schedule = Schedule(gpus=2, iterations=10_000, epoch_length=None, accumulation=1, steps=10_000, batch_size=2)
    timeline = Timeline(10_000, None, [StageChange(500, [], "", ())], [], [], 0, None, None, True)
    problems = judged(schedule, timeline, replace(UNUSED, batches="empty", chance=chance))
    assert [problem.severity for problem in problems] == severities


def test_what_the_dry_run_changed_makes_no_error(judged):
    random_head = Weights(parts=[PartWeights("head", (), 1, {}, download="https://example.org/whole.pth")], loads=[])
    assert [problem.severity for problem in judged(UNUSED, random_head)] == ["warning"]
    assert [problem.severity for problem in judged(replace(UNUSED, batches="reduced"))] == ["warning"]
    assert judged(UNUSED, config="model_wrapper_cfg = dict(type='MMFullyShardedDataParallel')\n") == []


def test_the_flag_is_not_offered_where_it_would_crash_the_job(judged):
    assert judged(UNUSED)[0].fix.assign == {("find_unused_parameters",): True}
    for setting in "with_cp=True", "num_cp=6":
        assert judged(UNUSED, config=f"model = dict(head=dict({setting}))\n")[0].fix is None


def test_a_head_that_may_lack_matches_is_tried_at_the_true_size():
    request = Request("", "", True, Program(), (), {}, None, None, {})
    shrunk, in_backbone = Adapted(shrunk="images at 1/4 of their size"), replace(UNUSED, names=["backbone.bias"])
    assert next_request(request, Outcome([shrunk, UNUSED])).largest_divisor == 1
    assert next_request(request, Outcome([shrunk, in_backbone])) == request


def test_a_sharded_job_may_have_enough_memory():
    outcome = Outcome([Device("cuda:0"), Sharing(False), Adapted(sharded="the model")])
    assert "shards the model" in memory.shortage("CUDA out of memory", outcome).doubt


@pytest.mark.parametrize(("skipped_updates", "skipped"), [(20, []), (99, ["the memory of the optimiser's state"])])
def test_on_a_gpu_a_step_follows_the_first_update(real, skipped_updates, skipped):
    tried = real.ask("tried", habit="used", as_on_gpu=True, skipped_updates=skipped_updates)
    assert (tried["steps_with_state"] > 0, tried["skipped"]) == (not skipped, skipped)


def assert_held_at_40(real, *steps):
    for step in steps:
        held, free = real.ask("sizes_at_largest_scale", step=dict(step, keep_ratio=True))
        assert (held, min(free) < 40, max(free) <= 40) == ([40], True, True), step


def test_the_resizes_of_mmcv_2_are_held_at_their_largest(torch2):
    assert_held_at_40(
        torch2,
        {"type": "RandomResize", "scale": [[60, 20], [60, 40]]},
        {"type": "RandomResize", "scale": [60, 20], "ratio_range": [0.5, 2.0]},
        {"type": "RandomChoiceResize", "scales": [[60, 20], [60, 40], [60, 30]]},
    )


def test_the_resize_of_mmdet_2_is_held_at_its_largest(torch1):
    assert_held_at_40(
        torch1,
        {"type": "Resize", "img_scale": [[60, 20], [60, 40]]},
        {"type": "Resize", "img_scale": [60, 20], "ratio_range": [0.5, 2.0]},
        {"type": "Resize", "img_scale": [[60, 20], [60, 40], [60, 30]], "multiscale_mode": "value"},
    )


def test_a_model_that_resizes_its_batches_is_held_and_let_go():
    resize = SimpleNamespace(_random_size_range=(15, 25), _interval=10, _input_size=None)
    with at_largest_scale(None, SimpleNamespace(modules=lambda: [resize])):
        assert (resize._random_size_range, resize._interval) == ((25, 25), 1)
        resize._input_size = (800, 800)
    assert vars(resize) == {"_random_size_range": (15, 25), "_interval": 10, "_input_size": None}
