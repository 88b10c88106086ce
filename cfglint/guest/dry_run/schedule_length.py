"""How long an epoch is on the job's own GPUs. The dry run has one process, so its samplers give it every sample."""

from __future__ import annotations

import math
from typing import Any

from .batches import batch_size


def epoch_length(loader: Any, gpus: int) -> int:
    """The batches that each of that many processes takes in an epoch."""
    if gpus == 1:
        return len(loader)
    sampler, size = getattr(loader.batch_sampler, "sampler", loader.sampler), batch_size(loader)
    if hasattr(sampler, "group_sizes") and hasattr(sampler, "num_samples"):  # mmdet 2 pads each aspect ratio apart.
        return sum(math.ceil(samples / size / gpus) for samples in sampler.group_sizes)
    if type(loader.dataset).__name__ == "_SlicedDataset":  # The config has `num_batch_per_epoch`.
        return len(loader)
    if "Infinite" in type(sampler).__name__ + type(loader.batch_sampler).__name__:  # Its length is the dataset's.
        return len(loader)
    if not hasattr(sampler, "__len__"):
        return math.ceil(len(loader) / gpus)
    samples = math.ceil(len(sampler) / gpus)
    return samples // size if getattr(loader.batch_sampler, "drop_last", False) else math.ceil(samples / size)
