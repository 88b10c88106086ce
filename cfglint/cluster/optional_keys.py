"""The config's keys that a check can do without, when only the job knows their values."""

from __future__ import annotations

import re

# Jobs commonly set these from their own id, and they change nothing that is checked.
INCIDENTAL = re.compile(
    r"(?:work_dir|experiment_name|seed|randomness\.seed|(?:visualizer|log_config|env_cfg\.dist_cfg|dist_params)\..*)="
)
# With the config's own value in place of one of these, the rest of the checks hold.
OPTIONAL = re.compile(
    r"(?:load_from|resume_from|(?:.*\.)?(?:num_workers|workers_per_gpu|prefetch_factor|opencv_num_threads"
    r"|batch_size|samples_per_gpu|base_batch_size|accumulative_counts|cumulative_iters|lr))="
)


def is_incidental(override: str) -> bool:
    return bool(INCIDENTAL.match(override))


def is_optional(override: str) -> bool:
    return bool(OPTIONAL.match(override))
