"""A dry run that has passed is remembered with what it saw, for as long as nothing that it depends on changes."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from dryrun.jobs import statuses, with_hook

import cfglint
from cfglint.cluster import dry_runs, gate
from cfglint.cluster.training import Training
from cfglint.config.loader import Loader
from cfglint.dryrun import runner, surroundings
from cfglint.dryrun.worker import Outcome
from cfglint.guest.observations.samples import SeenSamples
from cfglint.guest.protocol import Adapted, Device, Finished, SeenConfig, Stage, Step, Stopped
from cfglint.guest.used import Used
from cfglint.options import Options
from cfglint.report import render
from cfglint.results import DryRun, Report
from cfglint.system.store import Store

SEGMENTER = "sample_configs/segmenter.py"
SECRET = "the-password-of-the-tracker"
HOOK = "assert os.environ.get('BREAKS') is None and not os.path.exists('broken')"
PLUGIN = """
from cfglint.plugin import Problem, rule

@rule("lab-observed", observes=True)
def observed(job):
    'The job was observed.'
    if job.observations:
        yield Problem("warning", "it was observed")
"""
STEPS = [Device("cuda:0"), Stage("train", "train"), Step(0.5)]


class RunsAgain(Exception):
    pass


def refuse(*args):
    raise RunsAgain


def test_a_pass_is_remembered_until_something_changes(dry_run, mm3, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("CFGLINT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("PASSWORD", SECRET)
    monkeypatch.setattr(cfglint.linter, "Loader", Loader)  # The shared one keeps the variables that it started with.
    config, files = with_hook(HOOK)
    first = dry_run(config + "import os\npassword = os.environ['PASSWORD']\ndel os\n", files, static=True, plans=True)
    assert [(run.status, run.remembered) for run in first.dry_runs] == [("passed", False)]
    assert not any(SECRET.encode() in Path(file).read_bytes() for file, _ in Store().entries())

    def again(variables=(), **options):
        """The report, or None if it isn't remembered."""
        with monkeypatch.context() as patch:
            for name, value in dict(variables).items():
                patch.setenv(name, value)
            patch.setattr(runner.DryRunner, "_try", refuse)
            patch.setattr(runner, "Worker", lambda *args: None)
            try:
                return cfglint.lint("config.py", python=mm3, plans=True, try_fixes=False, **options)
            except RunsAgain:
                return None

    Path("work_dirs/config").mkdir(parents=True)  # As the real job does.
    Path("slurm-1.out").touch()
    second = again({"TERM": "another", "COLUMNS": "50", "SLURM_JOB_ID": "7", "UNREAD": "1"})
    assert second == replace(first, dry_runs=[replace(first.dry_runs[0], remembered=True)])
    assert (second.plans[0].steps, second.findings) == (6, [])
    Path("lab.py").write_text(PLUGIN)
    assert [finding.summary for finding in again(plugins=["lab.py"]).findings] == ["it was observed"]

    for options in [{"cache": False}, {"sheets": True}, {"gpus": 2}, {"device": "cuda"}, {"cfg_options": ["seed=1"]}]:
        assert not again(**options), options
    for name in ("BREAKS", "PASSWORD", "CUDA_VISIBLE_DEVICES"):
        assert not again({name: "1"}), name
    for name, other in [("gpu_devices", ["/dev/nvidia7"]), ("machine", ["another"]), ("_own_code", ["edited"])]:
        with monkeypatch.context() as patch:
            patch.setattr(surroundings, name, lambda other=other: other)
            assert not again(), name
    Path("broken").touch()
    assert not again()
    Path("broken").unlink()
    (entry,) = Path(Store().folder).glob("pass-*")
    whole = entry.read_bytes()
    entry.write_bytes(whole[:-1])
    assert not again()
    entry.write_bytes(whole)
    assert again()
    os.utime("sample_configs/data/masks/labels/train/006.png")
    assert not again()


def test_a_failure_whose_finding_is_turned_off_is_not_remembered(dry_run, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("CFGLINT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    report = dry_run(*with_hook("1 / 0"), ignore=["dry-run-crash"])
    assert (report.exit_code, statuses(report)) == (0, ["failed"])
    assert "the rest of the dry run" in [skipped.what for skipped in report.skipped]
    assert list(Path(Store().folder).glob("pass*")) == []


@pytest.fixture
def worker_says(project, warm_loader, monkeypatch, tmp_path_factory):
    """The messages with which every dry run answers, in place of a worker's."""
    messages = [*STEPS, Finished(), Used()]
    monkeypatch.setenv("CFGLINT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr(runner, "Worker", lambda *args: None)
    monkeypatch.setattr(runner.DryRunner, "_try", lambda *args: Outcome(list(messages)))
    return messages


def is_remembered(**options):
    report = cfglint.lint(SEGMENTER, python=sys.executable, dry_run_prefix="env", try_fixes=False, **options)
    return any(run.remembered for run in report.dry_runs)


def test_every_image_and_mask_counts_though_the_dry_run_did_not_load_it(worker_says):
    assert [is_remembered(), is_remembered()] == [False, True]
    for file in ("images/val/008.jpg", "labels/train/004.png"):
        os.utime(f"sample_configs/data/masks/{file}")
        assert [is_remembered(), is_remembered()] == [False, True], file


def test_a_run_that_did_not_pass_ends_the_pass_even_without_the_cache(worker_says):
    is_remembered()
    worker_says[:] = [*STEPS, Stopped("it needs the network", "unavailable"), Used()]
    assert [is_remembered(), is_remembered(cache=False), is_remembered(), is_remembered()] == [True, *[False] * 3]


def test_a_run_that_may_have_used_more_than_it_says_is_not_remembered(worker_says):
    worker_says[-1] = Used(is_whole=False)
    assert [is_remembered(), is_remembered()] == [False, False]


@pytest.mark.parametrize("reason", [None, "resumes", "asks"])
def test_what_the_real_job_writes_counts_only_if_the_job_would_look_at_it(worker_says, project, reason):
    work_dir = project.resolve() / "runs"
    absent = [str(work_dir), str(work_dir / "epoch_1.pth")]
    worker_says[-1] = Used(absent=absent, probed=absent[:1] if reason == "asks" else [])
    worker_says += [Adapted(str(work_dir)), SeenConfig({"resume": reason == "resumes"})]
    is_remembered()
    work_dir.mkdir()
    (work_dir / "epoch_1.pth").touch()
    assert is_remembered() == (reason is None)


@pytest.mark.parametrize("obstacle", [Path.touch, lambda path: path.symlink_to("purged")], ids=["file", "dead link"])
def test_a_pass_ends_when_the_work_directory_can_no_longer_be_made(worker_says, project, obstacle):
    runs = project.resolve() / "runs"
    worker_says[-1] = Used(absent=[str(runs), str(runs / "first")])
    worker_says.append(Adapted(str(runs / "first")))
    assert [is_remembered(), is_remembered()] == [False, True]
    obstacle(runs)
    assert not is_remembered()


def test_samples_are_remembered_once_they_have_been_collected(worker_says):
    is_remembered()
    worker_says.append(SeenSamples("train", 0, []))
    assert [is_remembered(sheets=True), is_remembered(sheets=True), is_remembered()] == [False, True, True]


@pytest.mark.parametrize("resumes", [False, True])
def test_a_queued_pass_comes_back_with_its_observations_on_another_machine(worker_says, project, monkeypatch, resumes):
    worker_says.append(SeenConfig({"resume": resumes}))
    options = Options(python=sys.executable, dry_run_prefix="env", try_fixes=False)
    job = Training(
        str(project), config=SEGMENTER, overrides=["work_dir=a"], allocation={"gpus": "a100:8", "time": "60"}
    )
    on_the_node = dry_runs.dry_run(job, options)
    monkeypatch.setattr(surroundings, "machine", lambda: ["the login node"])
    report, is_queued = gate.check_here(job, options)
    assert (is_queued, report.dry_runs) == (False, [replace(on_the_node.dry_runs[0], remembered=True)])
    assert (report.plans, report.skipped) == (on_the_node.plans, on_the_node.skipped)
    assert gate.check_here(replace(job, overrides=["work_dir=b"]), options)[1] == resumes
    assert gate.check_here(replace(job, allocation={"gpus": "v100:8"}), options)[1]


@pytest.mark.parametrize("form", ["text", "concise", "github", "sarif", "junit", "html"])
def test_every_format_says_that_a_pass_was_remembered(form):
    for remembered in (True, False):
        report = Report(dry_runs=[DryRun("config.py", "passed", "cpu", remembered=remembered)])
        assert ("remembered from an earlier check (--no-cache runs" in render(report, form)) == remembered
        assert json.loads(render(report, "json"))["dry_runs"][0]["remembered"] == remembered
