"""`cfglint launch` as a command, where no Slurm is involved."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support import only

from cfglint.cluster import node
from cfglint.results import DryRun, Evidence, Finding, Location, Report, Skipped

GOOD, BROKEN = "sample_configs/segmenter.py", "sample_configs/broken/segmenter.py"
STATIC = ("launch", "--no-dry-run")


@pytest.fixture
def train(write):
    """A train.py that shows how it was started."""
    write("tools/train.py", "import sys\nprint(sys.argv[1:], sys.stdin.read())\nsys.exit(7)\n")
    return [sys.executable, "tools/train.py"]


def test_a_good_config_runs_with_its_own_streams_and_status(cli, train):
    arguments = [GOOD, "--work-dir", "a 'b'\n$(touch x)", "--cfg-options", "default_scope=mmseg"]
    done = cli(*STATIC, "--", *train, *arguments, input="typed")
    assert (done.returncode, done.stdout) == (7, f"{arguments} typed\n")
    assert f"checked {GOOD}" in done.stderr
    assert not os.path.exists("x")


def test_a_fault_that_the_command_adds_starts_nothing(cli, train, write, project):
    script = f"cd sample_configs/.. && {' '.join(train)} {GOOD} --cfg-options model.decode_head.num_classes=$1"
    done = cli(*STATIC, "--format", "json", "--output", "report.json", "--", "sh", write("job.sh", script), "3")
    assert (done.returncode, done.stdout) == (1, "")
    [finding] = json.loads((project / "report.json").read_text())["findings"]
    assert (finding["rule"], finding["override"]) == ("num-classes-mismatch", "model.decode_head.num_classes=3")


def test_paths_start_at_the_jobs_folder_and_findings_at_the_users(cli, train, project, monkeypatch):
    (project / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    done = cli(*STATIC, "--check-only", "--", "sh", "-c", f"cd .. && {' '.join(train)} {BROKEN}")
    assert done.returncode == 1
    assert "model = dict(decode_head=dict(num_classes=3))" in done.stderr
    assert "6 images" in done.stderr


def test_no_validate_needs_no_validation_data(cli, train):
    arguments = [*train, GOOD, "--cfg-options", "val_dataloader.dataset.data_root=absent"]
    assert cli(*STATIC, "--check-only", "--", *arguments).returncode == 1
    assert cli(*STATIC, "--check-only", "--", *arguments, "--no-validate").returncode == 0


def test_the_command_gets_signals_as_it_would_alone(write, project):
    write("job.sh", "grep SigIgn /proc/$$/status; exec sleep 60")
    command = [sys.executable, "-m", "cfglint", *STATIC, "--config", GOOD, "--", "sh", "job.sh"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        ignored = process.stdout.readline()
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert ignored == subprocess.check_output(["grep", "SigIgn", "/proc/self/status"])


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--", "touch", "started"], "--config FILE"),
        (["--config", "absent.py", "--", "touch", "started"], "absent.py"),
        (["--dry-run-in-job", "--config", GOOD, "--", "touch", "started"], "needs an sbatch command"),
        (["touch", "started"], "put the command after --"),
    ],
)
def test_what_cant_be_checked_is_not_started(cli, arguments, message):
    done = cli("launch", *arguments)
    assert (done.returncode, message in done.stderr, os.path.exists("started")) == (2, True, False)


def test_a_config_that_holds_no_job_is_not_started(cli, train, write):
    done = cli(*STATIC, "--config", write("seed.py", "seed = 1"), "--", *train)
    assert (done.returncode, done.stdout) == (2, "")
    assert "the config has no model and no dataset" in done.stderr


@pytest.mark.slow
def test_a_job_whose_dry_run_cant_be_made_starts_only_when_that_is_allowed(cli, train):
    command = ["--", *train, GOOD]
    for options in ([], ["--check-only"]):
        done = cli("launch", *options, *command)
        assert (done.returncode, done.stdout) == (2, "")
        assert "incomplete: found nothing in the static checks; skipped dry run" in done.stderr
    assert cli("launch", "--allow-unchecked", *command, input="").returncode == 7
    assert cli("launch", "--allow-unchecked", "--check-only", *command).returncode == 0
    assert cli("launch", "--allow-unchecked", "--", *train, BROKEN).returncode == 1


def test_a_command_with_no_training_starts_only_when_that_is_allowed(cli):
    done = cli("launch", "--allow-unchecked", "--", "touch", "started")
    assert (done.returncode, os.path.exists("started"), "incomplete" in done.stderr) == (0, True, True)


def test_the_text_of_a_flag_reaches_the_config_unchanged(check):
    root = "my data, (2)/"
    report = check(
        "_base_ = 'sample_configs/segmenter.py'",
        cfg_options=[f"train_dataloader.dataset.data_root=json:{json.dumps(root)}"],
    )
    assert root in only(report).message


def test_a_project_module_must_be_on_the_commands_own_path(cli, write, mmseg_checkout):
    write("my_parts.py")
    write("config.py", f"_base_ = '{GOOD}'\ncustom_imports = dict(imports=['my_parts'])")
    command = ["python", "tools/train.py", "config.py"]
    assert "my_parts" in subprocess.run(command, capture_output=True, text=True).stderr
    done = cli(*STATIC, "--", *command)
    assert (done.returncode, "error[import-missing]" in done.stderr) == (1, True)
    assert cli(*STATIC, "--check-only", "--", "PYTHONPATH=.", *command).returncode == 0


def test_what_the_script_imports_is_registered(cli, write, mm3):
    write("lab/parts.py", "from mmseg.registry import HOOKS\n@HOOKS.register_module()\nclass Mine: pass\n")
    write("config.py", f"_base_ = '{GOOD}'\ncustom_hooks = [dict(type='Mine')]")
    for first_line, status in (("", 1), ("import lab.parts", 0)):
        write("train.py", f"{first_line}\nimport mmseg")
        assert cli(*STATIC, "--check-only", "--", mm3, "train.py", "config.py").returncode == status


def test_the_dry_run_is_made_here_and_then_the_job_trains(cli, mmseg_checkout, project):
    done = cli("launch", "--device", "cpu", "--", "python", "tools/train.py", GOOD, "--work-dir", "my work")
    assert done.returncode == 0, done.stderr
    assert "passed" in done.stderr
    assert "mIoU" in done.stdout
    assert (project / "my work/segmenter.py").exists()


def test_a_checkpoint_that_the_job_looks_for_or_makes_need_not_exist_yet(cli, train, write):
    start = f"{' '.join(train)} {GOOD}"
    for first, status in (("true", 1), ("[ -f w/1.pth ] || exit", 0), (f"{start} --work-dir w", 0)):
        write("job.sh", f"{first}\n{start} --load-from w/1.pth")
        done = cli(*STATIC, "--check-only", "--", "sh", "job.sh")
        assert (done.returncode, "skipped w/1.pth: it isn't there yet" in done.stderr) == (status, not status)


def test_a_job_that_unpacks_its_data_is_unchecked_and_not_failed(cli, train, write):
    staged = "--cfg-options train_dataloader.dataset.data_root=staged/masks"
    write("job.sh", f"tar -xf masks.tar -C staged\n{' '.join(train)} {GOOD} {staged}")
    done = cli(*STATIC, "--check-only", "--", "sh", "job.sh")
    assert (done.returncode, "the job itself writes staged/masks" in done.stderr) == (2, True)
    mapped = cli(*STATIC, "--check-only", "--path-map", "staged=sample_configs/data", "--", "sh", "job.sh")
    assert mapped.returncode == 0


def test_a_script_must_take_the_rank_as_the_installed_torch_spells_it(cli, write, mm3):
    parser = "import argparse\nimport mmseg\np = argparse.ArgumentParser()\np.add_argument('config')\n"
    write("train.py", parser + "p.add_argument('--local_rank')\np.parse_args()")
    command = [mm3, "-m", "torch.distributed.launch", "train.py", GOOD]
    assert "unrecognized arguments: --local-rank" in subprocess.run(command, capture_output=True, text=True).stderr
    done = cli(*STATIC, "--check-only", "--", *command)
    assert (done.returncode, "passes --local-rank, which train.py doesn't take" in done.stderr) == (1, True)


def test_a_report_comes_back_from_a_node_whole():
    place = Location("caf\udce9.py", 3)
    shown = Evidence("a.jpg", box=(1.0, 2.0, 3.0, 4.0))
    finding = Finding("dry-run-crash", "error", "it\ncrashes", related=(("here", place),), evidence=(shown,))
    report = Report([finding], [Skipped("a.py", "x", "y", "unfinished")], [DryRun("a.py", "failed", "cuda:0")])
    assert node.read_reply(f"a prolog\n{node.reply(report)}an epilog\n") == report
