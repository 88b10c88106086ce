"""Arranges the chosen samples into batches that the job's own sampler could have made, and loads them."""

from __future__ import annotations

import itertools
import math
import re
from typing import Any, NamedTuple

import numpy as np

from .choosing import Chosen
from .datasets import labels_in, parts_of, record_at

MOST_CHOSEN = 8
BATCHES_DRAWN = 20
TRIES_TO_KEEP_A_LABEL = 20
RANDOM_GEOMETRY = re.compile(r"Random(?!Flip)|Albu")
BATCH_SIZE = re.compile(r"batch|_per_gpu")
BLOCK_PIXELS = 4


class Loaded(NamedTuple):
    """A sample after the pipeline. `file` is its mask if it has one, else its image."""

    data: Any
    file: str
    labels: list[int]


def batch_size(loader: Any) -> int:
    return int(loader.batch_size or getattr(loader.batch_sampler, "batch_size", 1))


def smallest_size(model: Any, size: int, samples: int) -> int:
    """Of a batch that holds the samples and can stand in for one of `size`.

    It is even and divides `size`, since a model may pair its samples or fill a queue with them. A model that has been
    told the size gets no other.
    """
    attributes = (item for module in model.modules() for item in vars(module).items())
    if any(type(value) is int and value == size and BATCH_SIZE.search(name) for name, value in attributes):
        return size
    return next((smaller for smaller in range(2, size, 2) if smaller >= samples and size % smaller == 0), size)


def _sampler(loader: Any) -> Any:
    return getattr(loader.batch_sampler, "sampler", loader.batch_sampler)


def draw(loader: Any) -> list[list[Chosen]]:
    """The sampler's own first batches. Once only: an infinite sampler is spent when its iterator is dropped."""
    return [list(map(Chosen, batch)) for batch in itertools.islice(loader.batch_sampler, BATCHES_DRAWN)]


def is_free_to_arrange(loader: Any, drawn: list[list[Chosen]]) -> bool:
    """False for a sampler that gives each source its share of a batch, or that yields more than an index."""
    are_indices = all(isinstance(chosen.position, (int, np.integer)) for batch in drawn for chosen in batch)
    return are_indices and not re.search("MultiSource|MultiData|Track", type(_sampler(loader)).__name__)


def _group(loader: Any, position: int) -> int:
    """Detectors batch portrait and landscape images apart. Mixing them would pad both, and overstate the memory."""
    if "GroupSampler" in type(_sampler(loader)).__name__ + type(loader.batch_sampler).__name__:
        return int(loader.dataset.flag[position])
    if "AspectRatio" in type(loader.batch_sampler).__name__:
        width, height = record_at(loader.dataset, position).size
        return int(width < height)
    return 0


def training_batches(loader: Any, chosen: list[Chosen], drawn: list[list[Chosen]], size: int) -> list[list[Chosen]]:
    groups: dict[int, list[Chosen]] = {}
    for one in chosen[: max(MOST_CHOSEN, size, len(parts_of(loader.dataset)))]:
        groups.setdefault(_group(loader, one.position), []).append(one)
    taken = {one.position for one in chosen}
    batches = []
    for group, members in groups.items():
        others = (one for one in itertools.chain(*drawn) if one.position not in taken)
        fillers = itertools.chain(
            (one for one in others if _group(loader, one.position) == group), itertools.cycle(members)
        )
        filled = [*members, *itertools.islice(fillers, -len(members) % size)]
        batches += [filled[start : start + size] for start in range(0, len(filled), size)]
    return batches


def shape_of(loader: Any) -> tuple[int, int]:
    """How many samples it has, and how many make a batch."""
    return len(loader.dataset), batch_size(loader)


def for_later_stage(loader: Any, first_shape: tuple[int, int], first: list[Chosen]) -> list[Chosen]:
    """The job's first batch again, unless a hook has given the loader other samples or another batch size."""
    if shape_of(loader) == first_shape:
        return first
    if len(loader.dataset) == first_shape[0] and is_free_to_arrange(loader, [first]):
        return list(itertools.islice(itertools.cycle(first), batch_size(loader)))
    fitting = [one for one in itertools.chain(*draw(loader)) if one.position in range(len(loader.dataset))]
    return fitting[: batch_size(loader)] or [Chosen(0)] * batch_size(loader)


def ends_with_batch_of_one(loader: Any, gpus: int) -> bool:
    sampler, size = _sampler(loader), batch_size(loader)
    is_padded = re.search("Infinite|Group", type(sampler).__name__ + type(loader.batch_sampler).__name__)
    if is_padded or getattr(loader.batch_sampler, "drop_last", True) or not hasattr(sampler, "__len__"):
        return False
    return math.ceil(len(sampler) / gpus) % size == 1


def validation_batches(loader: Any, chosen: list[Chosen], fill: bool) -> list[list[Chosen]]:
    """Samples keep the company that they have in the job, since mmyolo gives each batch a shape of its own.

    The first batch is whole if `fill` is set, and otherwise takes one neighbour.
    """
    size, total = batch_size(loader), len(loader.dataset)
    batches: dict[int, list[int]] = {}
    for one in chosen[:MOST_CHOSEN]:
        batches.setdefault(one.position // size, []).append(one.position)
    for number, first in list(batches.items())[:1]:
        others = [at for at in range(number * size, min((number + 1) * size, total)) if at not in first]
        first += others if fill else others[:1]
    return [[Chosen(position) for position in batch] for batch in batches.values()]


def file_at(dataset: Any, position: Any) -> str:
    record = record_at(dataset, int(position)) if isinstance(position, (int, np.integer)) else None
    return (record and (record.mask or record.image)) or f"sample {position}"


def load(dataset: Any, chosen: Chosen) -> Loaded:
    """A random crop may cut off the instance that a sample was chosen for, so it gets several tries."""
    has_mask = chosen.label is not None and record_at(dataset, chosen.position).mask
    for _ in range(TRIES_TO_KEEP_A_LABEL):
        data = dataset[chosen.position]
        labels = labels_in(data)
        if chosen.label is None or chosen.label in labels or (has_mask and labels):
            break
    return Loaded(data, file_at(dataset, chosen.position), labels)


def spread_mask_values(results: Any) -> Any:
    """Repeat a mask's own extreme and rarest values all over it, in small blocks, so that every crop holds them."""
    for key in ("gt_seg_map", "gt_semantic_seg"):
        mask = results.get(key) if isinstance(results, dict) else None
        if isinstance(mask, np.ndarray) and mask.ndim == 2 and mask.size:
            values, counts = np.unique(mask, return_counts=True)
            wanted = np.unique([values[0], *values[-3:], values[counts.argmin()]])
            rows, columns = np.ogrid[: mask.shape[0], : mask.shape[1]]
            turn = (3 * (rows // BLOCK_PIXELS) + columns // BLOCK_PIXELS) % (len(wanted) + 2)
            results[key] = np.where(turn < len(wanted), wanted[turn % len(wanted)], mask).astype(mask.dtype)
    return results


def keep_mask_values_in_view(dataset: Any) -> None:
    """Spread them just before the first transform that could lose one by chance. The rest still maps them."""
    for part in parts_of(dataset):
        transforms = getattr(getattr(part.dataset, "pipeline", None), "transforms", None)
        if isinstance(transforms, list):
            is_random = [RANDOM_GEOMETRY.search(type(step).__name__) or _has_range(step) for step in transforms]
            transforms.insert(
                next((at for at, found in enumerate(is_random) if found), len(transforms)), spread_mask_values
            )


def _has_range(transform: Any) -> bool:
    return getattr(transform, "ratio_range", None) is not None
