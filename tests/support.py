"""What many tests share, apart from fixtures."""

import hashlib
import itertools
import os
import subprocess
from pathlib import Path

from PIL import Image

REPOSITORY = Path(__file__).resolve().parents[1]
DRAWINGS = itertools.count()


def drawing(size, mode="RGB"):
    """A picture that is neither blank nor equal to any other that this returns."""
    noise = hashlib.shake_128(str(next(DRAWINGS)).encode()).digest(4 * 4 * 3)
    return Image.frombytes("RGB", (4, 4), noise).resize(size, Image.NEAREST).convert(mode)


def stock(python, package):
    """The folder that holds an installed framework's `configs/` and `tools/`."""
    return next(Path(python).parents[1].glob(f"lib/python3*/site-packages/{package}/.mim"))


def train(python, package, config="config.py", *arguments):
    """Run the framework's own `tools/train.py` from the current folder. Both streams are in `.stdout`."""
    command = [python, stock(python, package) / "tools/train.py", config, "--work-dir", "work", *arguments]
    environment = {**os.environ, "PYTHONPATH": "."}
    return subprocess.run(command, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def rules_of(report):
    """Each finding's severity and rule, as in "error num-classes-mismatch"."""
    return [f"{finding.severity} {finding.rule}" for finding in report.findings]


def only(report):
    """The report's one finding."""
    assert len(report.findings) == 1, [(finding.rule, finding.message) for finding in report.findings]
    return report.findings[0]
