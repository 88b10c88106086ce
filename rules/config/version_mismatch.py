from __future__ import annotations

import re
from typing import Iterator

from cfglint.plugin import Job, Problem, rule

from ..shared.built import is_job

GENERATIONS = {1: "mmdet 1.x or older", 2: "the mmcv 1.x generation", 3: "the mmengine generation"}
AFTER_EVERY_CANDIDATE = 1 << 30


@rule("version-mismatch")
def version_mismatch(job: Job) -> Iterator[Problem]:
    """The config is for another generation than the installed framework, or the installed packages reject each other.

    ## Why it matters

    mmdet 3 can't run a config of mmdet 2, nor the other way round. Each framework also asserts the versions of mmcv
    and mmengine when it is imported.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    ```

    ```python mmseg/__init__.py
    ```

    ## Wrong

    ```python mmseg/version.py
    __version__ = '0.30.0'
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```
    """
    installation, framework = job.config.installation, job.framework
    names = [framework.name, *framework.description.config.package_names]
    package = next(filter(installation.has, names), framework.name)
    era = installation.era(package)
    if is_job(job) and era is not None and era != framework.era:
        yield Problem(
            "error",
            f"the config is for {GENERATIONS[framework.era]}, but {installation.python} has {package} "
            f"{installation.version(package)}, of {GENERATIONS[era]}",
            at=job.splits[0].node,
            otherwise="the job stops on the first key that the framework doesn't know",
            help="name the right environment with --python, or port the config",
            about=[job.config],
        )
    elif framework.installed:
        yield from _conflicts(job, framework.name)


def _conflicts(job: Job, package: str) -> Iterator[Problem]:
    installation = job.config.installation
    for need in installation.requirements(package):
        version = installation.version(need.package)
        if version is None:
            continue
        found, lowest, below = _ordered(version), _ordered(need.lowest), _ordered(need.below)
        is_too_new = found > below if job.framework.description.config.allows_upper_bound else found >= below
        if found < lowest or is_too_new:
            yield Problem(
                "error",
                f"{package} {installation.version(package)} rejects the installed {need.package} {version}",
                details=[f"it needs {need.package} >= {need.lowest} and < {need.below}, in {installation.python}"],
                otherwise=f"`import {package}` raises an AssertionError",
                help=f"install '{need.package}>={need.lowest},<{need.below}' there",
                about=[job.config],
            )
        yield from _conflicts(job, need.package)


def _ordered(version: str) -> tuple[int, ...]:
    """A key by which versions sort, with a release after its candidates."""
    numbers, _, candidate = version.partition("+")[0].partition("rc")
    release = [*map(int, re.findall(r"\d+", numbers)), 0, 0, 0][:3]
    return (*release, int(candidate) if candidate.isdigit() else AFTER_EVERY_CANDIDATE)
