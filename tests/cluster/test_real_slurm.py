"""`cfglint launch` and the filter, on a real cluster. Its GPUs are fake, so dry runs use the CPU."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import stock

GOOD, BROKEN = "sample_configs/segmenter.py", "sample_configs/broken/segmenter.py"
LAUNCH = ("launch", "--device", "cpu")
ENDED = ("COMPLETED", "FAILED", "CANCELLED")
HOSTILE = 'it\'s "$(touch hacked)" `touch hacked`'

# A transform of the project's own, which fails in a way that no static check can see.
FAULTY = """
from mmseg.registry import TRANSFORMS

@TRANSFORMS.register_module()
class Faulty:
    def __call__(self, results):
        raise RuntimeError('seen only by running')
"""


@pytest.fixture
def jobs(slurm):
    """`jobs()` describes those submitted since the test began, oldest first."""

    def every():
        lines = subprocess.check_output(["scontrol", "-o", "show", "job"], text=True).splitlines()
        found = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines if line.startswith("JobId")]
        return sorted(found, key=lambda job: int(job["JobId"]))

    earlier = {job["JobId"] for job in every()}
    return lambda: [job for job in every() if job["JobId"] not in earlier]


def wait_for(jobs):
    deadline = time.monotonic() + 300
    while not all(job["JobState"] in ENDED for job in jobs()):
        assert time.monotonic() < deadline, jobs()
        time.sleep(0.3)
    return jobs()


def held_job():
    return subprocess.check_output(["sbatch", "--parsable", "--hold", "--wrap", "true"], text=True).strip()


def script(config, *directives, arguments=""):
    top = "".join(f"#SBATCH {directive}\n" for directive in ("--gres=gpu:2", *directives))
    return f"#!/bin/bash\n{top}touch started\npython tools/train.py {config} --work-dir work {arguments}\n"


@pytest.fixture
def faulty(write):
    write("faulty.py", FAULTY)
    pipeline = "[dict(type=name) for name in ('LoadImageFromFile', 'LoadAnnotations', 'Faulty', 'PackSegInputs')]"
    changes = f"custom_imports = dict(imports=['faulty'])\ntrain_dataloader = dict(dataset=dict(pipeline={pipeline}))"
    write("faulty_config.py", f"_base_ = '{GOOD}'\n{changes}\n")
    return "faulty_config.py"


@pytest.mark.parametrize(
    "text", [script(BROKEN), script(GOOD, arguments="\\\n  --cfg-options model.decode_head.num_classes=3")]
)
def test_a_broken_config_submits_nothing(cli, write, mmseg_checkout, jobs, text):
    done = cli(*LAUNCH, "--", "sbatch", write("job.sh", text))
    assert (done.returncode, done.stdout, jobs()) == (1, "", [])
    assert "num-classes-mismatch" in done.stderr


def test_a_good_job_waits_for_its_dependency_and_its_dry_run_and_then_trains(cli, write, mmseg_checkout, jobs, project):
    first = held_job()
    mended = '--cfg-options model.decode_head.num_classes=4 "note=$1"'
    write("job.sh", script(BROKEN, f"--dependency=afterok:{first}", "-p debug -A lab", arguments=mended))
    done = cli(*LAUNCH, "--", "sbatch", "--parsable", "job.sh", HOSTILE)
    _, dry, real = jobs()
    assert (done.returncode, done.stdout) == (0, real["JobId"] + "\n")
    assert dry["Dependency"] == f"afterok:{first}(unfulfilled)"
    assert real["Dependency"] == f"afterok:{first}(unfulfilled),afterok:{dry['JobId']}(unfulfilled)"
    assert (dry["TresPerNode"], dry["Account"], real["TresPerNode"]) == ("gres:gpu:1", "lab", "gres:gpu:2")
    assert dry["StdOut"] in done.stderr

    subprocess.check_call(["scontrol", "release", first])
    assert [job["JobState"] for job in wait_for(jobs)] == ["COMPLETED"] * 3
    assert "passed" in (project / dry["StdOut"]).read_text()
    assert "mIoU" in (project / real["StdOut"]).read_text()
    assert not (project / "hacked").exists()

    again = (*LAUNCH, "--", "sbatch", "-H", "-d", "singleton", "job.sh", HOSTILE)
    assert "remembered from an earlier check" in cli(*again).stderr
    assert len(jobs()) == 4
    os.utime("sample_configs/data/masks/labels/train/003.png")
    assert "the dry run is job" in cli(*again).stderr


def test_a_fault_that_only_the_dry_run_sees_cancels_the_job(cli, write, mmseg_checkout, jobs, faulty, project):
    write("job.sh", script(faulty))
    done = cli(*LAUNCH, "--", "sbatch", "job.sh", env={"PYTHONPATH": "."})
    dry, real = wait_for(jobs)
    assert (done.returncode, dry["JobState"], real["JobState"]) == (0, "FAILED", "CANCELLED")
    assert "seen only by running" in (project / dry["StdOut"]).read_text()
    assert not (project / "started").exists()


def test_the_dry_run_can_come_at_the_start_of_the_job(cli, write, mmseg_checkout, jobs, faulty, project):
    write("job.sh", script(faulty, arguments='--work-dir "$1"'))
    done = cli(*LAUNCH, "--dry-run-in-job", "--", "sbatch", "--wait", "job.sh", HOSTILE, env={"PYTHONPATH": "."})
    [job] = jobs()
    assert (done.returncode, job["JobName"], job["TresPerNode"]) == (1, "job.sh", "gres:gpu:2")
    assert "seen only by running" in (project / job["StdOut"]).read_text()
    assert not (project / "started").exists()
    assert not (project / "hacked").exists()


def test_the_dry_run_has_the_jobs_modules_and_its_place(cli, write, mm3, jobs, project):
    (project / "tools").symlink_to(stock(mm3, "mmseg") / "tools")
    only_on_a_node = f'() {{ [ -n "$SLURM_JOB_ID" ] && export PATH={os.path.dirname(mm3)}:$PATH; }}'
    directives = (f"--nodelist={socket.gethostname().partition('.')[0]}", "--comment='a b'", "--exclusive", "--hold")
    write("job.sh", script(GOOD, *directives).replace("touch started", "set -e\ntouch started\nmodule load mm"))
    assert cli(*LAUNCH, "--", "sbatch", "job.sh", env={"BASH_FUNC_module%%": only_on_a_node}).returncode == 0
    [dry] = wait_for(lambda: jobs()[:1])
    assert (dry["JobState"], dry["OverSubscribe"], dry["Comment"]) == ("COMPLETED", "NO", "a")
    assert dry["ReqNodeList"] == dry["NodeList"]
    assert "dry run passed" in (project / dry["StdOut"]).read_text()
    assert not (project / "started").exists()

    cli(*LAUNCH, "--", "sbatch", "job.sh", env={"BASH_FUNC_module%%": "() { echo unknown module; false; }"})
    dry, real = wait_for(lambda: jobs()[2:])
    assert (dry["JobState"], real["JobState"]) == ("FAILED", "CANCELLED")
    assert "`module load mm` fails: unknown module" in (project / dry["StdOut"]).read_text()


@pytest.mark.parametrize(("options", "state"), [([], "FAILED"), (["--allow-unchecked"], "COMPLETED")])
def test_a_dry_run_that_doesnt_finish_stops_the_job_unless_allowed(cli, write, mmseg_checkout, jobs, options, state):
    cli(*LAUNCH, "--dry-run-timeout", "0.1", *options, "--", "sbatch", "--hold", write("job.sh", script(GOOD)))
    [dry] = wait_for(lambda: jobs()[:1])
    assert (dry["JobState"], "incomplete" in Path(dry["StdOut"]).read_text()) == (state, True)


def test_a_list_of_alternatives_goes_on_the_dry_run_alone(cli, mmseg_checkout, jobs):
    one, other = held_job(), held_job()
    done = cli(*LAUNCH, "--", "sbatch", f"-dafterok:{one}?afterok:{other}", input=script(GOOD))
    *_, dry, real = jobs()
    assert done.stdout == f"Submitted batch job {real['JobId']}\n"
    assert dry["Dependency"] == f"afterok:{one}(unfulfilled)?afterok:{other}(unfulfilled)"
    assert real["Dependency"] == f"afterok:{dry['JobId']}(unfulfilled)"
    assert subprocess.check_output(["scontrol", "write", "batch_script", real["JobId"], "-"], text=True) == script(GOOD)


def test_a_job_that_slurm_refuses_takes_its_dry_run_with_it(cli, mmseg_checkout, jobs):
    waiting = f"--dependency=afterok:{held_job()}"
    done = cli(*LAUNCH, "--", "sbatch", waiting, "--gres=gpu:64", "--wrap", f"python tools/train.py {GOOD}")
    [dry] = [job for job in jobs() if job["JobName"] == "cfglint-dry-run"]
    assert (done.returncode, dry["JobState"]) == (1, "CANCELLED")


def test_a_prefix_and_a_path_map_reach_the_queued_dry_run(cli, write, mm3, jobs, project):
    write("in_container", f'#!/bin/sh\nPATH={os.path.dirname(mm3)}:$PATH exec "$@"\n')
    staged = "train_dataloader.dataset.data_root=$SLURM_TMPDIR/masks"
    job = [
        "sbatch",
        "--hold",
        "--wrap",
        f"apptainer exec mm.sif python /mm/tools/train.py {GOOD} --cfg-options {staged}",
    ]
    options = ["--path-map", "$SLURM_TMPDIR=sample_configs/data", "--dry-run-prefix", "./in_container"]
    assert cli(*LAUNCH, *options, "--", *job).returncode == 0
    [dry] = wait_for(lambda: jobs()[:1])
    assert (dry["JobState"], "passed" in (project / dry["StdOut"]).read_text()) == ("COMPLETED", True)


def test_the_stock_slurm_train_script_is_gated(cli, mmseg_checkout, jobs, faulty):
    size = {"GPUS": "1", "GPUS_PER_NODE": "1", "CPUS_PER_TASK": "1", "PYTHONPATH": "."}
    start = (*LAUNCH, "--", "bash", "tools/slurm_train.sh", "debug", "real")
    assert (cli(*start, BROKEN, env=size).returncode, jobs()) == (1, [])

    done = cli(*start, faulty, env=size)
    assert (done.returncode, [job["JobName"] for job in jobs()]) == (1, ["cfglint-dry-run"])
    assert "seen only by running" in done.stderr

    # The script asks for `--launcher slurm`, which needs CUDA.
    done = cli(*start, GOOD, "--launcher", "none", "--work-dir", "work", env=size)
    assert (done.returncode, [job["JobName"] for job in jobs()][1:]) == (0, ["cfglint-dry-run", "real"])
    assert "mIoU" in done.stdout


def test_inside_an_allocation_the_dry_run_is_direct(mmseg_checkout, jobs, faulty):
    launch = [
        sys.executable,
        "-m",
        "cfglint",
        *LAUNCH,
        "--",
        "PYTHONPATH=.",
        "srun",
        "python",
        "tools/train.py",
        faulty,
    ]
    done = subprocess.run(["salloc", *launch], capture_output=True, text=True)
    assert (done.returncode, len(jobs())) == (1, 1)
    assert "seen only by running" in done.stderr
    assert "waiting for srun" not in done.stderr


@pytest.fixture
def filtered(slurm, cli, write, cfglint_program):
    """`filtered(*arguments, **settings)` runs `sbatch` under the filter, with settings changed at its top."""
    lua = cli("template", "cli_filter.lua").stdout
    conf = write("etc/slurm.conf", (slurm / "slurm.conf").read_text() + "CliFilterPlugins=lua\n")
    shutil.copy(slurm / "gres.conf", conf.parent)

    def run(*arguments, env=None, **settings):
        text = lua
        for name, value in {"CFGLINT": f'"{cfglint_program}"', **settings}.items():
            text = re.sub(f"(?m)^local {name} = .*", f"local {name} = {value}", text)
        write("etc/cli_filter.lua", text)
        variables = {**os.environ, "SLURM_CONF": str(conf), **(env or {})}
        return subprocess.run(["sbatch", "--hold", *arguments], env=variables, capture_output=True, text=True)

    return run


def test_the_filter_rejects_a_broken_job_and_lets_others_through(filtered, mmseg_checkout, write, jobs, project):
    done = filtered("--comment", HOSTILE + "\n", write("broken.sh", script(BROKEN)), "")
    assert (done.returncode, jobs()) == (1, [])
    assert "num-classes-mismatch" in done.stderr
    assert not (project / "hacked").exists()
    for arguments in (
        ["--wrap", "hostname"],
        [write("good.sh", script(GOOD))],
    ):
        done = filtered(*arguments)
        assert (done.returncode, done.stderr) == (0, "")
    done = filtered(write("unknown.sh", script("$SLURM_JOB_ID")))
    [line] = done.stderr.splitlines()
    assert (done.returncode, line.startswith("cfglint could not check"), "$SLURM_JOB_ID" in line) == (0, True, True)
    assert len(jobs()) == 3


def test_the_filter_can_warn_be_skipped_fail_and_run_out_of_time(filtered, mmseg_checkout, write, jobs):
    broken = write("broken.sh", script(BROKEN))
    assert "num-classes-mismatch" in filtered(broken, WARN_ONLY="true").stderr
    filtered(broken, env={"CFGLINT_SKIP": "1"})
    filtered(broken, CFGLINT='"/bin/false"')
    filtered(broken, CFGLINT='"/absent"')
    write("slow.py", f"_base_ = '{BROKEN}'\nx = __import__('time').sleep(20)")
    assert "it took over 1 s" in filtered(write("slow.sh", script("slow.py")), SECONDS=1).stderr
    assert len(jobs()) == 5
