import subprocess
from pathlib import Path

import pytest
from oracle import Oracle


def open_oracle(python):
    """The stacks lack the small package that LVIS's datasets need, so it is kept beside them."""
    lvis = Path(python).parents[2] / "lvis"
    if not (lvis / "lvis").exists():
        subprocess.run([python, "-m", "pip", "install", "-q", "--no-deps", "--target", lvis, "lvis==0.5.3"], check=True)
    with Oracle(python, Path(__file__).with_name("real_mmdet.py")) as real:
        real.ask("add_to_path", folder=str(lvis))
        yield real


@pytest.fixture(scope="session")
def real3(mm3):
    yield from open_oracle(mm3)


@pytest.fixture(scope="session")
def real2(mm2):
    yield from open_oracle(mm2)
