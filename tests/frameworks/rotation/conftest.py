import subprocess
from pathlib import Path

import pytest
from oracle import Oracle
from support import REPOSITORY


def open_oracle(python, release):
    folder = subprocess.check_output([REPOSITORY / "scripts/stacks.sh", release], text=True).strip()
    with Oracle(python, Path(__file__).with_name("real_mmrotate.py")) as real:
        real.ask("put_on_path", folder=folder)
        yield real


@pytest.fixture(scope="session")
def real_rotate0(mm2):
    yield from open_oracle(mm2, "mmrotate0")


@pytest.fixture(scope="session")
def real_rotate1(mm3):
    yield from open_oracle(mm3, "mmrotate1")
