"""The Slurm options of a dry run's job, and of the real job that waits for it."""

from __future__ import annotations

import math
import re
from typing import Mapping, Sequence

from . import resources
from .resources import GPU_COUNTS, GPU_LISTS, WHOLE_GPU, minutes
from .slurm import OWN_OPTIONS, Submission

NAME = "cfglint-dry-run"
SPARE_MINUTES = 5  # For reading the data, which comes before the dry run's own time limit starts.
HARDWARE = ("partition", "constraint", "prefer", "clusters", "cluster-constraint", "exclusive")
SWITCHES = ("exclusive", "get-user-env")
SHARED = (
    *("account", "qos", "reservation", "wckey", "mcs-label", "comment", "extra", "uid", "gid"),
    *("begin", "licenses", "exclude", "network", "gres-flags", "export", "export-file", "get-user-env"),
    *("cpus-per-task", "cpus-per-gpu", "mincpus", "mem", "mem-per-cpu", "mem-per-gpu", "tmp"),
)


def hardware_options(real: Mapping[str, str]) -> list[str]:
    """One GPU of the real job's kind, asked for in the real job's way; none if that asks for none."""
    options = _repeated(real, HARDWARE)
    if node := resources.first_node(real):
        options.append(f"--nodelist={node}")
    options += [f"--{name}={_with_one_gpu(real[name])}" for name in GPU_LISTS if real.get(name)]
    counted = next((name for name in GPU_COUNTS if name in real), None)
    if counted and not resources.names_gpus({name: real[name] for name in GPU_LISTS if name in real}):
        options.append(f"--{'gpus' if counted == 'gpus-per-socket' else counted}={_one(real[counted].split(',')[0])}")
    if resources.asks_for_gpus(real) and not resources.names_gpus(real):
        options.append("--gpus=1")
    return options


def _repeated(real: Mapping[str, str], names: Sequence[str]) -> list[str]:
    return [
        f"--{name}" if name in SWITCHES and not real[name] else f"--{name}={real[name]}"
        for name in names
        if name in real
    ]


def _with_one_gpu(requests: str) -> str:
    """`gpu:a100:2,gpu:v100:2,nvme:4` becomes `gpu:a100:1,nvme:4`."""
    entries = requests.split(",")
    gpus = [_one(entry) for entry in entries if WHOLE_GPU.match(entry)]
    return ",".join([*gpus[:1], *(entry for entry in entries if not WHOLE_GPU.match(entry))])


def _one(request: str) -> str:
    """`gpu:a100:8` becomes `gpu:a100:1`. A request for none stays one for none."""
    counted = re.fullmatch(r"(.*[:=])?(\d+)", request)
    return f"{counted[1] or ''}{min(int(counted[2]), 1)}" if counted else f"{request}:1"


def job_options(real: Mapping[str, str], seconds: float, name: str = NAME) -> list[str]:
    """For `sbatch` or `srun`. The real job's time limit is one that the partition is known to allow."""
    limit = math.ceil(seconds / 60) + SPARE_MINUTES
    options = [
        f"--job-name={name}",
        "--nodes=1",
        "--ntasks=1",
        f"--time={min(limit, minutes(real.get('time', '')) or limit)}",
    ]
    if real.get("dependency"):
        # `aftercorr` pairs the tasks of two arrays, and the dry run is no array.
        options.append(f"--dependency={real['dependency'].replace('aftercorr:', 'afterany:')}")
    return [*options, *hardware_options(real), *_repeated(real, SHARED), *_site_options(real)]


def _site_options(real: Mapping[str, str]) -> list[str]:
    """Those of a site's plugins, such as `--quotatype`, which may decide whether and where a job runs."""
    names = [name for name in real if len(name) > 1 and not any(own.startswith(name) for own in OWN_OPTIONS)]
    return [f"--{name}={real[name]}" if real[name] else f"--{name}" for name in names]


def name_beside(real: Submission) -> str:
    """`singleton` waits for jobs of the same name, so the dry run then needs the real job's."""
    return real.name if "singleton" in real.options.get("dependency", "") else NAME


def waiting_options(real: Submission, dry_run_id: str) -> list[str]:
    """A `?` list can't be joined with another, so it is left to the dry run."""
    own = real.options.get("dependency", "")
    kept = [own] if own and "?" not in own else []
    return [f"--dependency={','.join([*kept, f'afterok:{dry_run_id}'])}", "--kill-on-invalid-dep=yes"]
