"""Tells whether an error means that memory ran out, where, and whether the job itself would run out too."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..guest.protocol import Device, Sharing
from .worker import Outcome

ON_HOST = re.compile(r"can't allocate memory|not enough memory|Unable to allocate|^MemoryError|Cannot allocate memory")
ON_GPU = re.compile(
    r"out of memory|OutOfMemory|_ALLOC(?:ATION)?_FAILED|miopenStatusAllocFailed|Unable to find a valid cuDNN algorithm"
)
# A full GPU gives these too, and so does a broken installation.
PERHAPS_ON_GPU = re.compile(r"_STATUS_NOT_INITIALIZED|CUDNN_STATUS_INTERNAL_ERROR|was unable to find an engine")
BEYOND_ANY_MACHINE_BYTES = 1 << 40


class Shortage(NamedTuple):
    """`doubt` is why the job may have enough, and None if it certainly has too little."""

    device: str
    doubt: str | None


def shortage(error: str, outcome: Outcome) -> Shortage | None:
    """None if the error, given as its type and text, is about something else."""
    device = (outcome.last(Device) or Device("cpu")).name
    if ON_HOST.search(error) or (device == "cpu" and ON_GPU.search(error)):
        wanted = re.search(r"allocate (\d+) bytes", error)
        is_hopeless = wanted is not None and int(wanted[1]) > BEYOND_ANY_MACHINE_BYTES
        return Shortage("the CPU", None if is_hopeless else "the job's own machine may have more")
    if device == "cpu":
        return None
    looks = [look.is_shared for look in outcome.every(Sharing)]
    if True in looks and (ON_GPU.search(error) or PERHAPS_ON_GPU.search(error)):
        return Shortage(device, "other programs were using that GPU")
    if outcome.adapted.sharded and ON_GPU.search(error):
        return Shortage(
            device, f"the job shards {outcome.adapted.sharded} over its GPUs, and the dry run held it whole"
        )
    if ON_GPU.search(error):
        return Shortage(device, None if False in looks else "this torch can't tell whether others were using that GPU")
    return None
