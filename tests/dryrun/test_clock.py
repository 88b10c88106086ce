"""The clock, on toy jobs in both generations' runners."""

import textwrap
from pathlib import Path

import pytest
from oracle import Oracle

from cfglint.dryrun.wording import stage_of
from cfglint.dryrun.worker import Outcome
from cfglint.guest.observations.clock import Timeline
from cfglint.guest.protocol import Crash, Skip, Step
from cfglint.guest.wire import decode

pytestmark = pytest.mark.stack


@pytest.fixture(scope="module")
def new(mm3):
    with Oracle(mm3, Path(__file__).with_name("real_clock.py")) as oracle:
        yield oracle


@pytest.fixture(scope="module")
def old(mm2):
    with Oracle(mm2, Path(__file__).with_name("real_clock.py")) as oracle:
        yield oracle


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["new", "old"])
def real(request):
    return request.getfixturevalue(request.param)


def run(real, hook="", **job):
    body = textwrap.indent(textwrap.dedent(hook), "    ")
    return Outcome(decode(real.ask("messages_of", hook=body, **job).encode()))


def on(event, *lines):
    return f"def {event}(self, runner, **given):\n" + "".join(f"    {line}\n" for line in lines)


def crash_in(outcome):
    crash = outcome.last(Crash)
    return crash and f"{stage_of(crash.stage)}: {crash.exception}"


def skips(outcome):
    return [f"{skip.what}: {skip.why}" for skip in outcome.every(Skip)]


@pytest.mark.parametrize(
    "job",
    [
        dict(epochs=7, validation=dict(interval=2), checkpoint=dict(interval=3)),
        dict(epochs=8, validation=dict(interval=3, start=4), checkpoint=dict(interval=1, max_keep_ckpts=2)),
        dict(epochs=3, validation=dict(interval=5), checkpoint=dict(interval=5, save_last=False)),
        dict(iterations=23, validation=dict(interval=5, start=7), checkpoint=dict(interval=10)),
    ],
)
def test_the_timeline_is_the_real_jobs(real, job):
    outcome = run(real, **job)
    seen = outcome.last(Timeline)
    assert [seen.iterations, seen.validations, seen.checkpoints, seen.kept] == real.ask("real_times", **job)
    assert bool(seen.checkpoint_bytes) == bool(seen.checkpoints)
    assert (crash_in(outcome), skips(outcome), len(outcome.every(Step))) == (
        None,
        [],
        len(run(real, epochs=1).every(Step)),
    )


def test_dynamic_intervals_are_followed(new):
    job = dict(epochs=12, validation=dict(interval=5, dynamic_intervals=[(9, 1)]))
    assert run(new, **job).last(Timeline).validations == new.ask("real_times", **job)[1]


def test_the_length_is_that_on_the_jobs_gpus(real):
    hook = on("before_train_iter", "assert runner.iter < 10 or runner.iter < runner.max_iters == 30")
    outcome = run(real, hook, epochs=10, samples=18, gpus=4)
    assert (outcome.last(Timeline).iterations, outcome.last(Timeline).epoch_length) == (30, 3)


LATE_CRASHES = {
    "in Own at epoch 90 of 300: AttributeError": (
        on("after_train_epoch", "if runner.epoch == 89: runner.nothing"),
        dict(epochs=300),
    ),
    "in Own at iteration 700,000 of 720,000: IndexError": (
        on("before_train_iter", "if runner.iter + 1 == 700_000: [].pop()"),
        dict(iterations=720_000, checkpoint=dict(interval=80_000)),
    ),
    "in Own at iteration 300 of 400: KeyError": (  # It counts for itself, and has marked its work as done.
        "calls = 0\n" + on("after_train_iter", "self.calls += 1", "if self.calls == 300: {}['late']"),
        dict(iterations=400),
    ),
    "in Own after its last step: FileNotFoundError": (
        on("after_run", "open(runner.work_dir + '/epoch_5.pth')", "open(runner.work_dir + '/epoch_6.pth')"),
        dict(epochs=5, checkpoint=dict(interval=1)),
    ),
    "in CheckpointHook at iteration 20 of 40: KeyError": (
        "",
        dict(iterations=40, checkpoint=dict(interval=20, filename_tmpl="{iter}.pth")),
    ),
    "in a training step at epoch 7 of 9: TypeError": (
        on("before_train_epoch", "if runner.epoch == 6: runner.model.power = 'three'"),
        dict(epochs=9),
    ),
    "in a training step at epoch 50 of 50: TypeError": (  # Only the last of a changing setting's values is tried.
        on("before_train_epoch", "runner.model.power = runner.epoch if runner.epoch < 45 else 'x' * runner.epoch"),
        dict(epochs=50),
    ),
}


@pytest.mark.parametrize("crash", LATE_CRASHES)
def test_a_late_crash_is_found_with_its_time(real, crash):
    hook, job = LATE_CRASHES[crash]
    outcome = run(real, hook, **job)
    assert crash_in(outcome) == crash
    assert not outcome.last(Crash).stage.moment.doubt


def test_a_model_that_follows_a_schedule_may_lack_what_an_earlier_step_makes(new):
    hook = on("before_train_epoch", "runner.model.power = runner.epoch if runner.epoch < 9 else None")
    crash = run(new, hook, epochs=10).last(Crash)
    assert "may prepare for this step" in crash.stage.moment.doubt


def test_each_stage_gets_one_step(real):
    hook = on(
        "before_train_epoch",
        "loader = getattr(runner, 'data_loader', None) or runner.train_dataloader",
        "if runner.epoch == 3: loader.dataset.pipeline = [lambda at: 1.0]",
        "if runner.epoch == 5: runner.model.layer.bias.requires_grad = False",
        "if runner.epoch == 8: runner.model.power = 4",
    )
    outcome = run(real, hook, epochs=10)
    stages = [(stage.time, stage.changes, stage.hook) for stage in outcome.last(Timeline).stages]
    assert stages == [(12, ["the pipeline"], "Own"), (20, ["the frozen parts"], "Own"), (32, ["model.power"], "Own")]
    assert len(outcome.every(Step)) == len(run(real, epochs=10).every(Step)) + 3


@pytest.mark.parametrize("restart", ["pass", "loader._iterator._shutdown_workers()", "loader._iterator = None"])
def test_workers_that_are_kept_miss_a_new_pipeline(new, restart):
    hook = on(
        "before_train_epoch",
        "loader = runner.train_dataloader",
        f"if runner.epoch == 3: loader.dataset.pipeline = [lambda at: 1.0]; {restart}",
    )
    (stage,) = run(new, hook, epochs=5, persistent=True).last(Timeline).stages
    assert bool(stage.unheeded) == (restart == "pass")


WATCHERS = {
    "the loss": "losses = []\n"
    + on(
        "after_train_iter",
        "self.losses.append(float((given['outputs'] if given else runner.outputs)['loss']))",
        "assert len(self.losses) < 30 or self.losses[-1] < self.losses[-20] / 2",
    ),
    "a step since the last call": "seen = -1\n"
    + on("after_train_epoch", "if self.seen == runner.model.steps: runner.nothing", "self.seen = runner.model.steps"),
    "the log": on(
        "after_run",
        "import glob",
        "files = glob.glob(runner.work_dir + '/*.log.json') + glob.glob(runner.work_dir + '/*/vis_data/scalars.json')",
        "[line for file in files for line in open(file) if 'loss' in line][-10]",
    ),
    "many steps": on("after_train_epoch", "if runner.epoch == 15: assert runner.model.steps > 50"),
}


@pytest.mark.parametrize("watched", WATCHERS)
def test_a_hook_that_needs_real_training_is_listed_and_not_blamed(real, watched):
    outcome = run(real, WATCHERS[watched], epochs=20)
    assert crash_in(outcome) is None
    assert ["real training" in skip for skip in skips(outcome)] == [True]
    assert not outcome.last(Timeline).is_complete


def test_a_hook_finds_nothing_of_the_dry_runs_in_the_model_or_the_loaders(new):
    hook = on(
        "after_train_epoch",
        "import copy",
        "assert not copy.deepcopy(runner.model).norm._forward_pre_hooks",
        "assert isinstance(runner.val_dataloader, torch.utils.data.DataLoader)",
    )
    outcome = run(new, hook, epochs=2)
    assert (crash_in(outcome), skips(outcome)) == (None, [])


def test_early_stopping_hides_no_later_stage_but_a_fixed_end_does(new):
    late = on("before_train_epoch", "if runner.epoch == 8: runner.nothing")
    stop = "if runner.epoch == 3{}: runner.train_loop.stop_training = True"
    watching = "def after_val_epoch(self, runner, metrics):\n    " + stop.format(" and metrics['acc'] < 1")
    job = dict(epochs=10, validation=dict(interval=1))
    assert crash_in(run(new, late + watching, **job)) == "in Own at epoch 9 of 10: AttributeError"
    assert run(new, late + on("after_train_epoch", stop.format("")), **job).last(Timeline).iterations == 16


def test_only_a_hook_that_comes_after_mmcvs_evaluation_gets_its_scores(old):
    hook = on("after_train_epoch", "if runner.epoch == 3: runner.log_buffer.output['acc']")
    job = dict(epochs=4, validation=dict(interval=2))
    assert crash_in(run(old, hook, **job)) == "in Own at epoch 4 of 4: KeyError"
    later = run(old, "rank = 75\n" + hook, **job)
    assert (crash_in(later), skips(later)) == (None, [])


def test_a_slow_hook_is_called_around_the_times_that_it_names(new):
    hook = on("after_train_iter", "time.sleep(0.01)", "if runner.iter == 40_000: runner.nothing")
    outcome = run(new, hook, iterations=80_000)
    assert crash_in(outcome) == "in Own at iteration 40,001 of 80,000: AttributeError"
    assert skips(outcome) == [
        "Own at some iterations: it is slow, so it was called only around the times that it names"
    ]


def test_a_call_that_goes_on_is_cut_short(new):
    outcome = run(new, on("after_train_epoch", "time.sleep(600)"), epochs=3)
    assert skips(outcome) == ["Own at some epochs: at epoch 1 of 3, one call of it takes too long"]


def test_the_checkpoint_is_resumed_from(new):
    hook = "def after_load_checkpoint(self, runner, checkpoint):\n    checkpoint['never_saved']"
    outcome = run(new, hook, epochs=2)
    assert crash_in(outcome) == "while resuming from its own checkpoint: KeyError"
    assert outcome.last(Timeline).is_complete
