"""What `launch` takes from a command that tests a checkpoint."""

import pytest
from launch_outcomes import JobFails

from cfglint.cluster.command import command_of
from cfglint.guest.paths import AWAITED

TEST_SCRIPT = """
import argparse
from mmengine.runner import Runner
parser = argparse.ArgumentParser()
parser.add_argument('config')
parser.add_argument('checkpoint')
parser.add_argument('--out')
parser.add_argument('--launcher', default='none')
parser.add_argument('--local-rank', '--local_rank')
args = parser.parse_args()
runner = Runner(args.launcher)
runner.test()
"""
TRAIN = "python tools/train.py a.py"


@pytest.fixture
def job(plan, write):
    write("tools/test.py", TEST_SCRIPT)
    write("tools/dist_test.sh", "python -m torch.distributed.launch --nproc_per_node=$3 $(dirname $0)/test.py $1 $2\n")
    write("last.pth")

    def run(body):
        write("job.sh", f"#!/bin/bash\n{body}\n")
        return plan("sbatch job.sh")

    return run


@pytest.mark.parametrize(
    ("body", "checkpoints"),
    [
        ("bash tools/dist_test.sh a.py last.pth 2", ["last.pth"]),
        ("python tools/test.py a.py absent.pth", ["absent.pth"]),
        ("for c in last absent; do python tools/test.py a.py $c.pth; done", ["last.pth", "absent.pth"]),
        (f"{TRAIN}\npython tools/test.py a.py work_dirs/a/latest.pth", [None, AWAITED]),
        ("python tools/test.py a.py runs/$SLURM_JOB_ID.pth", [AWAITED]),
        (f"{TRAIN}\npython tools/test.py work_dirs/a/a.py work_dirs/a/latest.pth", [None]),
    ],
)
def test_the_checkpoint_is_checked_unless_it_is_yet_to_come(job, body, checkpoints):
    assert [training.checkpoint for training in job(body)] == checkpoints


def test_the_dry_run_keeps_an_output_that_only_the_job_can_name(job):
    (test,) = job("python tools/test.py a.py last.pth --out $SLURM_JOB_ID.pkl")
    assert command_of(test) == ["a.py", "last.pth", "--out", "results.pkl"]


def test_a_test_without_its_checkpoint_fails(job):
    with pytest.raises(JobFails, match="required: checkpoint"):
        job("python tools/test.py a.py")


def test_mim_test_runs_the_frameworks_script(plan, write, mm3):
    write("bin/mim", f"#!{mm3}\n")
    write("last.pth")
    (test,) = plan("mim test mmdet a.py -C last.pth -G 2 -l pytorch")
    assert (test.checkpoint, test.gpus) == ("last.pth", 2)
    assert test.script.endswith("mmdet/.mim/tools/test.py")
