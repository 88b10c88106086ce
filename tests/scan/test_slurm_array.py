"""`--slurm-jobs`, on the real Slurm."""

import os
import re
import signal
import subprocess
import sys
import time

import pytest
from PIL import Image
from support import drawing

from cfglint.errors import CfglintError
from cfglint.scan.slurm_array import read_share
from cfglint.system.store import ARRAYS

NO_VALIDATION = ["val_dataloader=None", "val_cfg=None", "val_evaluator=None"]
ARGUMENTS = ["sample_configs/segmenter.py", "--no-dry-run", "--format", "json", "--cfg-options", *NO_VALIDATION]


@pytest.fixture
def masks(project, cache):
    """Sixteen training masks, which make four batches. The last has a bad pixel."""
    data = project / "sample_configs/data/masks"
    for number in range(10):
        drawing((64, 48)).save(data / f"images/train/1{number}.jpg")
        (data / f"labels/train/1{number}.png").write_bytes((data / "labels/train/001.png").read_bytes())
    with Image.open(data / "labels/train/19.png") as mask:
        mask.putpixel((0, 0), 77)
        mask.save(data / "labels/train/19.png")


@pytest.fixture
def held_scan(slurm, masks, tmp_path):
    """A running scan whose tasks stay in the queue until they are released."""
    (tmp_path / "sbatch").write_text(f'#!/bin/sh\nPATH={os.environ["PATH"]} exec sbatch --hold "$@"\n')
    (tmp_path / "sbatch").chmod(0o755)
    with subprocess.Popen(
        [sys.executable, "-m", "cfglint", *ARGUMENTS, "--slurm-jobs", "4"],
        env={**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as run:
        yield run
        run.terminate()


def submitted(run):
    """The id of the next job that the scan submits, and its number of tasks."""
    return re.search(r"job (\d+), with (\d+) task", run.stderr.readline()).groups()


def test_the_findings_are_those_of_a_local_run_and_fill_the_cache(slurm, masks, cli, cache):
    local = cli(*ARGUMENTS, "--no-cache")
    assert [finding["rule"] for finding in local.json["findings"]] == ["label-out-of-range"]
    time.sleep(2)  # Younger files are not cached.
    spread = cli(*ARGUMENTS, "--slurm-jobs", "4")
    assert (spread.returncode, spread.json) == (1, local.json)
    assert "with 4 tasks" in spread.stderr
    again = cli(*ARGUMENTS, "--slurm-jobs", "4")
    assert (again.json, again.stderr) == (local.json, "")
    assert os.listdir(cache.parent / ARRAYS) == []


def test_a_task_that_is_cancelled_twice_is_exit_2(held_scan):
    array, tasks = submitted(held_scan)
    subprocess.run(["scancel", f"{array}_3"], check=True)
    subprocess.run(["scontrol", "release", f"{array}_[0-2]"], check=True)
    retry, retried = submitted(held_scan)
    assert (tasks, retried) == ("4", "1")
    subprocess.run(["scancel", retry], check=True)
    assert (held_scan.wait(60), held_scan.stdout.read()) == (2, "")
    assert "the scan is incomplete" in held_scan.stderr.read()


def test_a_task_that_is_cancelled_once_is_retried(held_scan):
    subprocess.run(["scancel", submitted(held_scan)[0]], check=True)
    for line in held_scan.stderr:
        subprocess.run(["scontrol", "release", re.search(r"job (\d+)", line)[1]], check=True)
    assert (held_scan.wait(60), "label 77" in held_scan.stdout.read()) == (1, True)


def test_ctrl_c_cancels_the_array(held_scan):
    array, _ = submitted(held_scan)
    held_scan.send_signal(signal.SIGINT)
    assert held_scan.wait(60) == -signal.SIGINT
    assert subprocess.check_output(["squeue", "--noheader", "--jobs", array], text=True) == ""


def test_a_refused_job_is_exit_2_with_slurms_reason(slurm, masks, cli):
    done = cli(*ARGUMENTS, "--slurm-jobs", "4", env={"SBATCH_PARTITION": "nowhere"})
    assert (done.returncode, "invalid partition" in done.stderr) == (2, True)


def test_without_slurm_it_is_exit_2(masks, cli):
    done = cli(*ARGUMENTS, "--slurm-jobs", "4", env={"PATH": ""})
    assert (done.returncode, "--slurm-jobs needs" in done.stderr) == (2, True)


def test_a_node_that_cant_see_the_data_reports_no_file_as_missing(tmp_path):
    with pytest.raises(CfglintError, match="can't see"):
        read_share([], str(tmp_path / "only on the login node"), 1)
