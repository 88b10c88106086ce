import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, nullcontext
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import REPOSITORY

import cfglint.linter
from cfglint.config.loader import Loader
from cfglint.frameworks.recognition import script_edits
from cfglint.testing import lint_files

BYTECODE = shutil.ignore_patterns("__pycache__")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would every command that the tests interrupt."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_itemcollected(item):
    if {"mm3", "mm2"} & set(item.fixturenames):
        item.add_marker("stack")
    if "slurm" in item.fixturenames:
        item.add_marker("slurm")


def build_stack(name):
    return subprocess.check_output([REPOSITORY / "scripts/stacks.sh", name], text=True).strip()


@pytest.fixture(scope="session")
def mm3():
    """The interpreter of the mmengine generation. A test that asks for it is marked `stack`."""
    return build_stack("mm3")


@pytest.fixture(scope="session")
def mm2():
    """The interpreter of the mmcv 1.x generation."""
    return build_stack("mm2")


@pytest.fixture
def mmrotate0(mm2, monkeypatch):
    """The interpreter of mm2, with mmrotate 0.3 on PYTHONPATH."""
    monkeypatch.setenv("PYTHONPATH", build_stack("mmrotate0"))
    return mm2


@pytest.fixture
def mmrotate1(mm3, monkeypatch):
    """The interpreter of mm3, with mmrotate 1 and the mmdet that it needs on PYTHONPATH."""
    monkeypatch.setenv("PYTHONPATH", build_stack("mmrotate1"))
    return mm3


@pytest.fixture(scope="session")
def slurm_cluster():
    """A real one-node cluster for the session: its folder. It listens on SLURM_TEST_PORT and the port after it."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    port = int(os.environ.get("SLURM_TEST_PORT", "16817")) + 2 * worker
    script = REPOSITORY / "scripts/slurm.sh"
    with tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp") as folder:  # A short path: it holds a socket.
        subprocess.check_output([script, "start", folder], env={**os.environ, "SLURM_TEST_PORT": str(port)})
        yield Path(folder)
        subprocess.check_call([script, "stop", folder])


@pytest.fixture
def slurm(slurm_cluster, monkeypatch):
    """Points Slurm's commands at the cluster, whose folder it is. A test that asks for it is marked `slurm`."""
    monkeypatch.setenv("SLURM_CONF", str(slurm_cluster / "slurm.conf"))
    yield slurm_cluster
    subprocess.check_call(["scancel", "--partition=debug"])


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CFGLINT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder: a new one that holds a copy of `sample_configs/`."""
    shutil.copytree(REPOSITORY / "sample_configs", tmp_path / "sample_configs", ignore=BYTECODE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def loader_pool():
    loaders = {}
    with ExitStack() as resources:

        def borrow(environment, timeout, script_edits=script_edits):
            key = (environment.python, timeout)
            if key not in loaders:
                loaders[key] = resources.enter_context(Loader(environment, timeout, script_edits))
            loaders[key]._environment, loaders[key]._script_edits = environment, script_edits
            return nullcontext(loaders[key])

        yield borrow


@pytest.fixture
def warm_loader(loader_pool, monkeypatch):
    """Tests share the process that evaluates configs, since starting one is most of a small run's time."""
    monkeypatch.setattr(cfglint.linter, "Loader", loader_pool)


@pytest.fixture
def check(project, warm_loader):
    """`check(config_text, files, **options)` is the `Report` of the static checks, with the catalogue by default."""

    def run(config, files=None, **options):
        return lint_files(project, {"config.py": config, **(files or {})}, **{"python": sys.executable, **options})

    return run


@pytest.fixture
def cli(project):
    """`cli(*arguments)` runs the real command in the project. With `--format json`, the result has `.json`."""

    def run(*arguments, env=None, **keywords):
        command = [sys.executable, "-m", "cfglint", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **(env or {})}, **keywords)
        assert "this is a bug in cfglint" not in done.stderr, done.stderr
        done.json = json.loads(done.stdout) if "json" in arguments and done.stdout.startswith("{") else None
        return done

    return run
