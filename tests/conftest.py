import gc
import io
import itertools
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from functools import lru_cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from sample_copies import SampleCopies
from support import REPOSITORY

import cfglint.cluster.checks
import cfglint.linter
from cfglint.cli.main import main
from cfglint.config.loader import Loader
from cfglint.frameworks.recognition import script_edits
from cfglint.source import environment
from cfglint.testing import lint_files

STACKS = {"mm3", "mm2"}
CASE_NUMBERS = defaultdict(itertools.count)

# Without bytecode, each worker and each process that a test starts would compile everything again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
gc.set_threshold(200_000, 20, 20)  # As the command line does.

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would every command that the tests interrupt."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_itemcollected(item):
    if STACKS & set(item.fixturenames):
        item.add_marker("stack")
    if "slurm" in item.fixturenames:
        item.add_marker("slurm")
    if item.get_closest_marker("sweep") and next(CASE_NUMBERS[item.function]) % 4:
        item.add_marker("slow")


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


@pytest.fixture(scope="session")
def sample_copies(tmp_path_factory):
    return SampleCopies(tmp_path_factory.mktemp("spares"))


@pytest.fixture
def project(tmp_path, monkeypatch, sample_copies):
    """The current folder: a new one that holds a copy of `sample_configs/`."""
    monkeypatch.chdir(tmp_path)
    with sample_copies.lent_to(tmp_path):
        yield tmp_path


@pytest.fixture
def file_size_limit(monkeypatch):
    """`with file_size_limit(size)` holds for this process and its children. Python would keep cut-off bytecode."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    @contextmanager
    def limited(size):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return limited


@pytest.fixture
def time_limit():
    """Fails a test that hangs in this process."""
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("it is still running after a minute"))
    signal.alarm(60)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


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


@pytest.fixture(scope="session", autouse=True)
def shared_probes(tmp_path_factory):
    """An interpreter is asked each question once, unless a test has made it or has changed its path."""
    probe, path, scratch = environment._probe, os.environ.get("PYTHONPATH"), str(tmp_path_factory.getbasetemp())
    remembered = lru_cache(maxsize=None)(lambda python, *names: probe(python, list(names)))

    def ask(python, names):
        is_lasting = os.environ.get("PYTHONPATH") == path and not python.startswith(scratch)
        return remembered(python, *names) if is_lasting else probe(python, names)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(environment, "_probe", ask)
        yield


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


def completed(arguments, done):
    assert "this is a bug in cfglint" not in done.stderr, done.stderr
    done.json = json.loads(done.stdout) if "json" in arguments and done.stdout.startswith("{") else None
    return done


@pytest.fixture
def cli_process(project):
    """`cli_process(*arguments)` runs the command in a new process. With `--format json`, the result has `.json`."""

    def run(*arguments, env=None, **keywords):
        command = [sys.executable, "-m", "cfglint", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **(env or {})}, **keywords)
        return completed(arguments, done)

    return run


@pytest.fixture
def cli(cli_process, loader_pool, request):
    """As `cli_process`, but it calls the command's `main` here, in a tenth of the time, where that does the same.

    A command gets a process if it may start a job, has keywords for `subprocess`, or needs a stack or Slurm.
    """

    def run(*arguments, **keywords):
        may_start_job = arguments[:1] in [("launch",), ("run",)] and "--check-only" not in arguments
        if may_start_job or keywords or {*STACKS, "slurm"} & set(request.fixturenames):
            return cli_process(*arguments, **keywords)
        stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(stdout), redirect_stderr(stderr):
            for module in (cfglint.linter, cfglint.cluster.checks):
                patch.setattr(module, "Loader", loader_pool)
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
            try:
                status = main([str(argument) for argument in arguments])
            except SystemExit as ending:
                status = ending.code
        output = [stream.buffer.getvalue().decode() for stream in (stdout, stderr)]
        return completed(arguments, subprocess.CompletedProcess(arguments, status, *output))

    return run
