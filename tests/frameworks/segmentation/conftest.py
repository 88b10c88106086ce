from pathlib import Path

import pytest
from oracle import Oracle


@pytest.fixture(scope="package")
def real(mm2, mm3):
    """The real mmseg 0 and mmseg 1, by their numbers."""
    script = Path(__file__).with_name("real_mmseg.py")
    with Oracle(mm2, script) as old, Oracle(mm3, script) as new:
        yield old, new
