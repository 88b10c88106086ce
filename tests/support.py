"""What many tests share, apart from fixtures."""

import hashlib
import itertools
import os
import resource
import subprocess
from functools import lru_cache
from pathlib import Path

from PIL import Image

REPOSITORY = Path(__file__).resolve().parents[1]
DRAWINGS = itertools.count()


@lru_cache(maxsize=None)
def _samples():
    """Each folder and file of `sample_configs/`, outermost first. A file has its content."""
    root = REPOSITORY / "sample_configs"
    paths = [path for path in [root, *sorted(root.rglob("*"))] if "__pycache__" not in path.parts]
    return {str(path.relative_to(REPOSITORY)): path.read_bytes() if path.is_file() else None for path in paths}


def copy_samples(folder):
    """Give a folder its own `sample_configs/`, in a quarter of `copytree`'s time."""
    os.makedirs(folder, exist_ok=True)
    for name, content in _samples().items():
        if content is None:
            os.mkdir(f"{folder}/{name}")
        else:
            with open(f"{folder}/{name}", "wb", buffering=0) as file:
                file.write(content)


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


def with_file_size_limit(size):
    """Keywords for `cli`. Python must write no bytecode then, since it would keep a file that was cut short."""
    return {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        "env": {"PYTHONDONTWRITEBYTECODE": "1"},
    }
