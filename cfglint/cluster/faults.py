"""What is certain to stop a job before it reads its config."""

from __future__ import annotations

import glob
import os
import re
from typing import Iterable, Iterator

from ..engine.core_rules import COMMAND_FAILS
from ..results import Finding, Location, Report
from ..source.environment import Environment
from ..source.releases import FRAMEWORKS
from . import resources
from .training import Training

PACKAGES = (*FRAMEWORKS, "mmengine", "mmcv")


def report_of(faults: Iterable[str], config: str | None = None) -> Report:
    """A fault that begins with a script's file and line gets that as its location."""
    findings = []
    for fault in dict.fromkeys(faults):
        placed = re.fullmatch(r"(\S+?):(\d+)(?::\d+)*: (.*)", fault, re.DOTALL)
        is_in_a_file = placed is not None and os.path.isfile(placed[1])
        location = Location(placed[1], int(placed[2])) if placed and is_in_a_file else Location()
        summary = placed[3] if placed else fault
        findings.append(Finding(COMMAND_FAILS.name, "error", summary, config=config, location=location))
    return Report(findings, rule_pages={COMMAND_FAILS.name: COMMAND_FAILS.page})


def of_command(training: Training) -> Iterator[str]:
    """Those that need no look at the interpreter."""
    if training.lacks:
        yield training.lacks
    yield from map(training.placed, training.faults)
    visible = _visible_gpus(training)
    if visible and training.gpu_id >= visible:
        yield training.placed(f"--gpu-id {training.gpu_id} counts from 0, and the job sees only {visible}")


def _visible_gpus(training: Training) -> int | None:
    listed = training.environment.get("CUDA_VISIBLE_DEVICES")
    if training.allocation is None:
        listed = listed or os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed:
        return len(listed.split(",")) if re.fullmatch(r"[\d,]+", listed) else None
    return None if "exclusive" in (training.allocation or {}) else resources.gpus_per_node(training.allocation or {})


def of_interpreter(training: Training, environment: Environment) -> Iterator[str]:
    """Those of an interpreter that is certain to be the job's."""
    if not training.python or training.hidden_by:
        return
    script = os.path.basename(training.script) or "the script"
    imported = dict.fromkeys(name.partition(".")[0] for name in training.imports)
    absent = [name for name in imported if name in (*PACKAGES, "torch") and not environment.has(name)]
    if absent and not training.changes.installs:
        yield training.placed(f"{script} imports {absent[0]}, which {training.python} doesn't have")
    torch = environment.version("torch") if training.passes_rank else None
    flag = "--local_rank" if torch and torch.startswith(("0.", "1.")) else "--local-rank"
    if torch and flag in training.refused_ranks:
        yield training.placed(f"torch.distributed.launch of torch {torch} passes {flag}, which {script} doesn't take")


def not_yet_installed(training: Training, environment: Environment) -> list[str]:
    """The packages that the job installs for itself, and that a dry run would go without."""
    named = list(filter(None, training.changes.installs))
    if not named:
        return []
    records = (path for folder in environment.path for path in glob.glob(os.path.join(glob.escape(folder), "*")))
    installed = {_normalised(re.split(r"-|\.egg", os.path.basename(path))[0]) for path in records}
    return [name for name in named if _normalised(name) not in installed]


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()
