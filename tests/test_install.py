"""The wheel and the git install, with and without a compiler, each used from outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from support import REPOSITORY

pytestmark = pytest.mark.install
NO_COMPILER = {"CC": "/nonexistent/cc"}


def run(*command, **keywords):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the working tree as it is now, without build products."""
    folder = tmp_path_factory.mktemp("clone")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY).split("\0"):
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in ["init"], ["add", "."], [*identity, "commit", "-m", "Snapshot"]:
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """A new environment's `bin/`. Each test removes cfglint from it, and leaves the dependencies for the next."""
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "build")
    return folder / "bin"


@pytest.mark.parametrize(("variables", "decoder"), [(NO_COMPILER, "Pillow"), ({}, "C kernel")], ids=["no cc", "cc"])
@pytest.mark.parametrize("route", ["git", "wheel"])
def test_an_install_works(clone, programs, project, route, variables, decoder):
    environment, target = {**os.environ, **variables}, f"git+{clone.as_uri()}"
    if route == "wheel":  # `build` makes it from the source distribution, so that is tested too.
        run(programs / "python", "-m", "build", "--outdir", project / "dist", clone, env=environment)
        (target,) = (project / "dist").glob("*.whl")
    run(programs / "pip", "uninstall", "--yes", "cfglint-mm")
    run(programs / "pip", "install", target, env=environment)
    cfglint = programs / "cfglint"
    assert run(cfglint, "--version").endswith(f"(mask decoder: {decoder})\n")
    output = run(cfglint, "sample_configs/cascade_rcnn.py", "sample_configs/segmenter.py")
    assert "incomplete: found nothing in the static checks; skipped dry run" in output
    override = ["--cfg-options", "model.roi_head.bbox_head.1.num_classes=1"]
    broken = subprocess.run([cfglint, "sample_configs/cascade_rcnn.py", *override], capture_output=True, text=True)
    assert (broken.returncode, "error[num-classes-mismatch]" in broken.stdout) == (1, True)
