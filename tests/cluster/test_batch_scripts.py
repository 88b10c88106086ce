"""Batch scripts written after public ones. Each says in its header how it is launched, and how that must end."""

import os
import re
import shlex
from pathlib import Path

import pytest
from support import stock

SCRIPTS = sorted(Path(__file__).with_name("batch_scripts").glob("*.sh"))


@pytest.fixture
def login_node(project, write, mm3):
    """The variables of a shell that has `module`, and conda with an environment `mm` that isn't active."""
    conda = write("home/miniconda3/bin/conda", "#!/bin/sh\n").parents[1]
    for file in ("home/miniconda3/etc/profile.d/conda.sh", "home/miniconda3/bin/activate", "home/.bashrc"):
        write(file)
    (conda / "envs").mkdir()
    (conda / "envs/mm").symlink_to(Path(mm3).parents[1])
    (project / "tools").symlink_to(stock(mm3, "mmseg") / "tools")
    write("configs/good.py", "_base_ = '../sample_configs/segmenter.py'")
    write("configs/broken.py", "_base_ = '../sample_configs/broken/segmenter.py'")
    write("configs/experiments.tsv", "id\tconfig\tlr\n1\tgood\t0.01\n2\tgood\t0.02\n3\tbroken\t0.01\n")
    return {"HOME": str(project / "home"), "PATH": f"{conda}/bin:{os.defpath}", "BASH_FUNC_module%%": "() { :; }"}


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_the_outcome_is_the_one_that_the_job_deserves(script, cli, write, login_node):
    text = script.read_text()
    command = shlex.split(re.search(r"# launch: (.*)", text)[1])
    status, words = re.search(r"# exits: (\d) ?(.*)", text).groups()
    write("job.sh", text)
    done = cli("launch", "--check-only", "--", *command, env=login_node)
    assert done.returncode == int(status), done.stderr
    assert (words or "a launch would leave it to Slurm") in done.stderr
