import signal
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def gpu_python():
    """This interpreter, which must have torch, if it sees a GPU. scripts/gpu_check.sh makes sure that it does."""
    asked = [sys.executable, "-c", "import torch; assert torch.cuda.is_available()"]
    if subprocess.run(asked, capture_output=True).returncode:
        pytest.skip("there is no CUDA device")
    return sys.executable


@pytest.fixture
def dry_run(check, mm3):
    """`dry_run(config_text, files, **options)` is the `Report` of the dry run alone, on the CPU of mm3 by default."""

    def run(config, files=None, **options):
        return check(config, files, **{"python": mm3, "dry_run": True, "static": False, **options})

    return run


@pytest.fixture
def interruptible():
    """A background job inherits an ignored SIGINT, and would pass that on. A handler is reset in each child."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
