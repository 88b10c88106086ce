"""What Slurm's options ask for: GPUs, tasks, nodes, array indices and time. None means that they don't say."""

from __future__ import annotations

import re
from typing import Mapping

from .shell.files import read_script

GPU_COUNTS = ("gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket")
GPU_LISTS = ("gres", "tres-per-task")
WHOLE_GPU = re.compile(r"(?:gres[:/])?gpu(?:[:=]|$)")  # Not `gpumem`, which some sites count as well.
PART_OF_A_GPU = re.compile(r"(?:gres[:/])?(?:shard|mps)(?:[:=]|$)")


def _entries(options: Mapping[str, str], name: str, kind: re.Pattern[str]) -> list[str]:
    return [entry for entry in options.get(name, "").split(",") if kind.match(entry)]


def _count(request: str) -> int | None:
    """The 8 of `gpu:a100:8`. A request that ends in a name is for one."""
    last = re.split("[:=]", request)[-1]
    if last.isdecimal():
        return int(last)
    return 1 if re.fullmatch(r"[\w./-]+", last) else None


def _number(options: Mapping[str, str], name: str, default: str = "") -> int | None:
    text = options.get(name, default)
    return int(text) if text.isdecimal() else None


def _product(one: int | None, other: int | None) -> int | None:
    return None if one is None or other is None else one * other


def names_gpus(options: Mapping[str, str]) -> bool:
    requests = [options[name] for name in GPU_COUNTS if name in options]
    requests += [
        entry for name in GPU_LISTS for kind in (WHOLE_GPU, PART_OF_A_GPU) for entry in _entries(options, name, kind)
    ]
    return any(_count(request) != 0 for request in requests)


def asks_for_gpus(options: Mapping[str, str]) -> bool:
    """`--ntasks-per-gpu` with `--ntasks` asks for as many as those tasks need."""
    return names_gpus(options) or {"ntasks-per-gpu", "ntasks"} <= options.keys()


def gpus_per_node(options: Mapping[str, str]) -> int | None:
    requests = options["gpus-per-node"].split(",") if "gpus-per-node" in options else []
    requests = requests or _entries(options, "gres", WHOLE_GPU)
    if not requests and "gpus" in options and options.get("nodes") == "1":
        requests = options["gpus"].split(",")
    counts = [_count(request) for request in requests]
    return sum(filter(None, counts)) if counts and None not in counts else None


def tasks(options: Mapping[str, str]) -> int | None:
    if "ntasks" in options:
        return _number(options, "ntasks")
    nodes = _number(options, "nodes", "1")
    if "ntasks-per-gpu" in options:
        gpus = _count(options["gpus"]) if "gpus" in options else _product(gpus_per_node(options), nodes)
        return _product(_number(options, "ntasks-per-gpu"), gpus)
    return _product(_number(options, "ntasks-per-node"), nodes)


def first_node(options: Mapping[str, str]) -> str | None:
    """The first of the nodes that the job insists on: `gpu01` of `gpu[01-04],big1`."""
    listed = options.get("nodelist", "")
    if "nodefile" in options or "/" in listed:
        listed = re.sub(r"#.*", "", read_script(options.get("nodefile", listed)) or "")
    first = re.search(r"[^,\s*]+", re.sub(r"\[(\d+)[^]]*\]", r"\1", listed))
    return first[0] if first else None


def array_indices(array: str) -> list[int] | None:
    """The indices of `--array=0-6:2,9%4`."""
    indices: list[int] = []
    for part in array.partition("%")[0].strip("[]").split(","):
        span = re.fullmatch(r"(\d{1,7})(?:-(\d{1,7})(?::([1-9]\d*))?)?", part)
        if span is None:
            return None
        indices += range(int(span[1]), int(span[2] or span[1]) + 1, int(span[3] or 1))
    return sorted(set(indices)) or None


def minutes(limit: str) -> int | None:
    """A time limit in whole minutes, or None if there is no limit."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", limit)
    if match is None:
        return None
    parts = [int(part) for part in match[2].split(":")]
    hours, whole, seconds = [*parts, 0, 0][:3] if match[1] or len(parts) == 3 else [0, *parts, 0][:3]
    return (int(match[1] or 0) * 24 + hours) * 60 + whole + bool(seconds) or None
