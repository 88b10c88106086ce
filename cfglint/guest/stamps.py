"""What tells that a file has changed. The cache and the dry run's record must agree on it, as must the C kernel."""

from __future__ import annotations

import os

# File systems stamp changes with a clock this coarse at worst, so a younger file could change again unnoticed.
SETTLING_NS = 2_000_000_000
INT64_MAX = 2**63 - 1


def stamp_of(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns & INT64_MAX, status.st_ctime_ns, status.st_ino & INT64_MAX]
