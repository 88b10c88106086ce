import re
import shlex
import subprocess

import pytest

from cfglint.cluster import dry_job
from cfglint.cluster.resources import array_indices, asks_for_gpus, minutes, tasks
from cfglint.cluster.slurm import GRAMMARS, Submission


def sbatch(line, script="", **variables):
    return Submission.parse("sbatch", ["sbatch", *shlex.split(line)], variables, script)


def test_the_command_line_outranks_the_environment_and_that_the_script():
    script = """#!/bin/bash
#SBATCH -p script --qos script -Ascript --mem=1G  # -C no

##SBATCH --gres=gpu:8
 #SBATCH --gpus=8
#SBATCH --comment "two words"
echo
#SBATCH --time=5
"""
    submission = sbatch("-Hpgiven --mem-per-cpu 2G job.sh -p no", script, SBATCH_PARTITION="env", SBATCH_QOS="env")
    expected = {"partition": "given", "qos": "env", "account": "script", "comment": "two words", "hold": ""}
    assert submission.options == {**expected, "mem-per-cpu": "2G"}
    assert submission.operands == ["job.sh", "-p", "no"]


@pytest.mark.parametrize(
    ("line", "changed"),
    [
        ("-W job.sh a", "-W X job.sh a"),
        ("--exclusive -- job.sh", "--exclusive X -- job.sh"),
        ("-n1 : -n2 job.sh", "-n1 X : -n2 job.sh"),
    ],
)
def test_an_added_option_comes_last_among_the_first_components(line, changed):
    assert sbatch(line).with_options("X")[1:] == changed.split()
    assert sbatch(line).operands[0] == "job.sh"


@pytest.mark.parametrize(
    ("real", "one"),
    [
        ("--gres=gpu:a100:8,nvme:2", ["--gres=gpu:a100:1,nvme:2"]),
        ("--gres=gpu", ["--gres=gpu:1"]),
        ("--gres=gpu:v100 -C 'big&fast'", ["--constraint=big&fast", "--gres=gpu:v100:1"]),
        ("-G h100:16", ["--gpus=h100:1"]),
        ("--gpus-per-node=4 -p gpu", ["--partition=gpu", "--gpus-per-node=1"]),
        ("-N4", []),
        ("--gpus=2 --gres=gpumem:20g", ["--gres=gpumem:20g", "--gpus=1"]),
        ("--tres-per-task=cpu=4,gres/gpu:a100=2", ["--tres-per-task=gres/gpu:a100=1,cpu=4"]),
        ("--gres=gpu:a100:2,gpu:v100:2", ["--gres=gpu:a100:1"]),
        ("--gres=shard:4", ["--gres=shard:4"]),
        ("--gres=gpu:0", ["--gres=gpu:0"]),
        ("-n8 --ntasks-per-gpu=2", ["--gpus=1"]),
        ("--exclusive --prefer=a100", ["--prefer=a100", "--exclusive"]),
        ("-w gpu[03-05,09],big1 --cluster=far", ["--clusters=far", "--nodelist=gpu03"]),
    ],
)
def test_the_dry_run_asks_for_one_gpu_of_the_same_kind(real, one):
    assert dry_job.hardware_options(sbatch(real).options) == one


def test_the_dry_run_is_short_and_shares_the_account():
    real = sbatch("-A lab -q high -N4 -a 0-9 -t 2-0 --export=NONE --mail-type=ALL -o real.out")
    shared = ["--account=lab", "--qos=high", "--export=NONE"]
    assert dry_job.job_options(real.options, 600, "n") == [
        "--job-name=n",
        "--nodes=1",
        "--ntasks=1",
        "--time=15",
        *shared,
    ]
    assert "--time=3" in dry_job.job_options({"time": "2:30"}, 600)


@pytest.mark.parametrize(
    ("own", "joined"),
    [("", "afterok:9"), ("afterany:1,singleton", "afterany:1,singleton,afterok:9"), ("after:1?after:2", "afterok:9")],
)
def test_the_real_job_waits_for_the_dry_run(own, joined):
    real = sbatch(f"-d '{own}' dir/job.sh")
    assert dry_job.waiting_options(real, "9") == [f"--dependency={joined}", "--kill-on-invalid-dep=yes"]
    assert (f"--dependency={own}" in dry_job.job_options(real.options, 60)) == bool(own)
    assert dry_job.name_beside(real) == ("job.sh" if "singleton" in own else "cfglint-dry-run")


def test_the_dry_run_keeps_what_decides_where_and_when_a_job_runs():
    real = sbatch("--begin=18:00 -L scratch:1 --comment 'project x' --tmp=5G job.sh", SLURM_CLUSTERS="far")
    kept = {"--begin=18:00", "--licenses=scratch:1", "--comment=project x", "--tmp=5G", "--clusters=far"}
    assert kept <= set(dry_job.job_options(real.options, 60))


@pytest.mark.parametrize("flag", ["--stepmgr", "--oom-kill-step", "--resv-ports", "--spread-segments", "--requeue"])
def test_a_flag_of_a_newer_slurm_leaves_the_next_word_alone(flag):
    assert sbatch(f"{flag} job.sh").operands == ["job.sh"]


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("-N2 --tasks-per-node=4", 8),
        ("-N2 --gres=gpu:a100:4 --ntasks-per-gpu=1", 8),
        ("-G3 --ntasks-per-gpu=2", 6),
        ("--ntasks-per-gpu=2", None),
    ],
)
def test_task_counts(line, count):
    assert tasks(sbatch(line).options) == count


def test_the_options_of_a_sites_plugins_go_to_the_dry_run():
    real = sbatch("--quotatype=spot", "#SBATCH --nvmps\n#SBATCH --gres=gpu:2\n#SBATCH --out=log --mail-type=ALL\n")
    assert dry_job.job_options(real.options, 60)[4:] == ["--gres=gpu:1", "--nvmps", "--quotatype=spot"]


def test_which_jobs_ask_for_a_gpu():
    asking = ["--gres=gpu", "-G1", "--gres=mps:50", "--tres-per-task=gres/gpu=1", "-n2 --ntasks-per-gpu=1"]
    others = ["", "--gres=gpu:0", "--gres=gpumem:8g", "--gres=none", "--tres-per-task=cpu=2"]
    assert [line for line in asking + others if asks_for_gpus(sbatch(line).options)] == asking


def test_array_indices():
    arrays = {"3": [3], "0-6:3,2%4": [0, 2, 3, 6], "1-3": [1, 2, 3], "a-b": None}
    assert {text: array_indices(text) for text in arrays} == arrays


def test_time_limits():
    limits = {"90": 90, "1:01": 2, "2:00:00": 120, "1-1": 1500, "1-0:05": 1445, "0": None, "UNLIMITED": None}
    assert {text: minutes(text) for text in limits} == limits


@pytest.mark.parametrize("program", ["sbatch", "srun"])
def test_each_option_takes_the_next_word_only_if_slurms_does(slurm, program):
    described = subprocess.check_output([program, "--help"], text=True)
    options = [*re.findall(r"(?m)^  (-\w)\b", described), *re.findall(r"(?m)^  [-\w, ]{4}(--[\w-]+)", described)]
    assert len(options) > 100
    for option in set(options):
        # Slurm stops at an option that lacks its value, and otherwise at the lack of a job.
        done = subprocess.run([program, option], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        takes_value = "requires an argument" in done.stderr
        assert (GRAMMARS[program].parse([option, "word"])[1] == []) == takes_value, option
