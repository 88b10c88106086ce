"""Collects ordinary samples for the HTML report. The trial's own are the riskiest, and their masks are altered."""

from __future__ import annotations

import copy
import random
import time
from typing import Any, Iterator

import numpy as np
import torch

from ..observations.samples import SeenSamples
from ..shown import ShownSample
from . import batches
from .apart import Unfinished, yielded_apart
from .choosing import Chosen
from .excuses import first_line
from .reporter import Reporter
from .scales import parts_below
from .sheet_batches import inputs_in
from .sheet_views import shown

SAMPLES_OF_FIRST_STAGE = 8
SAMPLES_OF_OTHERS = 4
LARGEST_BATCH = 4
SAMPLES_TO_FILL_A_CACHE = 5  # Until then, a cached Mosaic or MixUp passes its sample on unchanged.


class SampleCollector:
    """It has `seconds` for all its work, and does nothing if that is 0. No failure here is the job's."""

    def __init__(self, model: Any, seconds: float, reporter: Reporter) -> None:
        self._model, self._seconds, self._reporter = model, seconds, reporter

    def send(self, loader: Any, split: str, start: int = 0) -> None:
        """`start` is the iteration with which the stage begins."""
        if self._seconds <= 0 or loader is None:
            return
        wanted = SAMPLES_OF_FIRST_STAGE if split == "train" and not start else SAMPLES_OF_OTHERS
        samples: list[ShownSample] = []
        started, failure = time.monotonic(), None
        try:
            preprocessor = _preprocessor_on_cpu(self._model)
            for sample in yielded_apart(lambda: self._samples(loader, split, preprocessor, wanted), self._seconds / 2):
                samples.append(sample)
        except Exception as error:
            failure = str(error) if isinstance(error, Unfinished) else first_line(error)
        self._seconds -= time.monotonic() - started
        self._reporter.send(SeenSamples(split, start, samples, failure))

    def _samples(self, loader: Any, split: str, preprocessor: Any, wanted: int) -> Iterator[ShownSample]:
        """Runs in a copy of the process, so it may change anything."""
        dataset, is_training = loader.dataset, split == "train"
        torch.set_num_threads(1)  # The other threads weren't copied.
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(0)
        _restore_pipelines(dataset)
        planned = _batches(loader, is_training, wanted)
        if any(hasattr(part, "results_cache") for part in parts_below(dataset)):
            for _ in range(SAMPLES_TO_FILL_A_CACHE):
                dataset[random.randrange(len(dataset))]
        seen: list[Any] = []
        for positions in planned:
            batch = loader.collate_fn([dataset[position] for position in positions])
            if preprocessor is not None:
                batch = preprocessor(batch, is_training)
            for position, given in zip(positions, inputs_in(batch, preprocessor)):
                if position not in seen:
                    seen.append(position)
                    yield shown(given, dataset, position, is_training, getattr(self._model, "with_mask", False))
                if len(seen) == wanted:
                    return


def _preprocessor_on_cpu(model: Any) -> Any:
    """None for a model of mmcv 1.x, which gets what the pipeline gives."""
    preprocessor = getattr(model, "data_preprocessor", None)
    return copy.deepcopy(preprocessor).cpu() if isinstance(preprocessor, torch.nn.Module) else None


def _restore_pipelines(dataset: Any) -> None:
    for part in parts_below(dataset):
        transforms = vars(part).get("transforms")
        if isinstance(transforms, list):
            transforms[:] = [step for step in transforms if step is not batches.spread_mask_values]


def _batches(loader: Any, is_training: bool, wanted: int) -> list[list[Any]]:
    """Samples from all over the dataset, and the same ones in every stage, unless only the sampler can pick them."""
    drawn, total = batches.draw(loader), len(loader.dataset)
    if not batches.is_free_to_arrange(loader, drawn):
        planned = drawn
    elif is_training:
        chosen = list(map(Chosen, random.Random(0).sample(range(total), min(total, SAMPLES_OF_FIRST_STAGE))))
        planned = batches.training_batches(loader, chosen, [], min(batches.batch_size(loader), LARGEST_BATCH))
    else:
        spaced = sorted({total * number // wanted for number in range(wanted)})
        planned = batches.validation_batches(loader, list(map(Chosen, spaced)), fill=False)
    return [[one.position for one in batch] for batch in planned]
