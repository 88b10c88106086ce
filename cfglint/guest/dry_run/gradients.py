"""Finds the parameters that get no gradient, and tells those that the job leaves out from those that chance did."""

from __future__ import annotations

import contextlib
import random
from typing import TYPE_CHECKING, Any, Iterator

import torch

from ..observations.gradients import UnusedParameters
from ..protocol import Built
from ..request import Request
from . import batches, provenance
from .choosing import Chosen
from .datasets import labels_in
from .excuses import first_line
from .gradients_empty import EmptyImages
from .gradients_wrapping import Wrapping, gradients_set_aside, reached_among
from .reporter import Reporter
from .trainer import Trainer

if TYPE_CHECKING:
    from ..observations.gradients import Batches

FURTHER_BATCHES = 3


class Gradients:
    """Parameters are known by their `id`. It does nothing for a job that no unused parameter can stop."""

    def __init__(self, trainer: Trainer, wrappings: list[Wrapping], request: Request, reporter: Reporter) -> None:
        self._trainer, self._reporter = trainer, reporter
        may_be_launched = request.distributed is not False and request.gpus != 1
        self._wrappings = [one for one in wrappings if one.is_strict and (one.is_wrapped or may_be_launched)]
        self._weights = {identity: weight for one in self._wrappings for identity, weight in one.weights.items()}
        self._steps: list[set[int]] = []
        self._has_labels = self._is_settled = False
        self._empty_images: EmptyImages | None = None
        self._missed_if_empty: set[int] | None = None

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Around each of the trial's steps, once its batch is loaded."""
        stage = self._reporter.stage
        with self._missing() as missed:
            yield
        has_labels = any(sample.labels for sample in stage.samples)
        if has_labels and not self._has_labels:
            self._has_labels, self._steps = True, []
        if has_labels == self._has_labels and not stage.is_last_batch:
            self._steps.append(missed)

    @contextlib.contextmanager
    def _missing(self) -> Iterator[set[int]]:
        """Gives a set that holds, afterwards, the parameters that a wrapper would still wait for."""
        missed: set[int] = set()
        with reached_among(list(self._weights.values())) as reached:
            yield missed
        for wrapping in self._wrappings:
            own = wrapping.missed(reached)
            wrapping.stop_waiting(own)
            missed |= own

    def report(self, loader: Any, batch: list[Chosen], chosen: list[Chosen]) -> None:
        """On the steps since the last call, of which `batch` was one. No failure here is the job's."""
        steps, self._steps = self._steps, []
        if not self._wrappings or self._is_settled:
            return
        try:
            if any(steps):
                self._report_steps(steps, loader, batch)
            if self._has_labels and not self._is_settled:
                self._report_empty_batch(loader, len(batch), chosen)
        except Exception as error:
            self._is_settled = True
            self._reporter.skip("unused parameters", f"a batch that was made to find them failed: {first_line(error)}")

    def _report_steps(self, steps: list[set[int]], loader: Any, batch: list[Chosen]) -> None:
        """The chosen batches are unusual ones, and may be smaller than the job's, so it takes others to be sure."""
        frozen = {identity for identity in steps[-1] if not self._weights[identity].requires_grad}
        if frozen:
            self._send(frozen, "all")
            return
        further = list(self._further_steps(loader, batch))
        always = set.intersection(*steps, *further)
        is_constant = all(missed == always for missed in [*steps, *further])
        is_reduced = len(batch) < batches.batch_size(loader)
        if always and (is_constant or not is_reduced):
            self._send(always, "all")
        elif any(further) and not is_reduced:
            self._send(set.union(*further), "some")
        elif further and all(further):
            self._send(always or set.union(*further), "reduced")

    def _further_steps(self, loader: Any, batch: list[Chosen]) -> Iterator[set[int]]:
        """What each of a few random batches misses, unless it has no objects."""
        if not self._trainer.can_backpropagate:
            return
        total, draw = len(loader.dataset), random.Random(0)
        for _ in range(FURTHER_BATCHES):
            positions = [one.position for one in batch]
            if batches.is_free_to_arrange(loader, [batch]) and total >= len(batch):
                positions = draw.sample(range(total), len(batch))
            samples = [loader.dataset[position] for position in positions]
            if not self._has_labels or any(map(labels_in, samples)):
                yield self._missed_by(loader.collate_fn(samples))

    def _report_empty_batch(self, loader: Any, size: int, chosen: list[Chosen]) -> None:
        """Each stage has its own chance of one, but the model is asked only once whether it minds."""
        if self._missed_if_empty == set() or not self._trainer.can_backpropagate:
            return
        self._empty_images = self._empty_images or EmptyImages(loader.dataset, chosen)
        empty = self._empty_images.batch(loader.dataset, batches.batch_size(loader), size)
        if empty is None:
            return
        if self._missed_if_empty is None:
            self._missed_if_empty = self._missed_by(loader.collate_fn(empty.samples))
        if self._missed_if_empty:
            self._send(self._missed_if_empty, "empty", empty.chance)

    def _missed_by(self, batch: Any) -> set[int]:
        """It leaves the model as it was."""
        model = self._trainer.model
        buffers = [(buffer, buffer.to("cpu", copy=True)) for buffer in model.buffers()]
        try:
            with gradients_set_aside(list(model.parameters())), self._missing() as missed:
                self._trainer.backpropagate(batch)
        finally:
            with torch.no_grad():
                for buffer, saved in buffers:
                    buffer.copy_(saved)
        return missed

    def _send(self, missed: set[int], kind: Batches, chance: float = 1.0) -> None:
        model, loop, moment = self._trainer.model, self._trainer.loop, self._reporter.moment
        weights = {name: weight for name, weight in model.named_parameters() if id(weight) in missed}
        if not weights:
            return
        self._is_settled = kind in ("all", "some")
        unused = UnusedParameters(
            names=list(weights),
            frozen=[name for name, weight in weights.items() if not weight.requires_grad],
            parts=_parts_holding(model, list(weights)),
            batches=kind,
            is_wrapped=any(one.is_wrapped for one in self._wrappings),
            has_static_graph=any(one.has_static_graph for one in self._wrappings),
            chance=chance,
            time=loop.runner.iter if moment and loop else 0,
            moment=moment.when if moment else "",
        )
        self._reporter.send(unused)


def _parts_holding(model: Any, names: list[str]) -> list[Built]:
    """For each parameter the innermost, passing over a `norm_cfg` and the like, which many layers share."""
    built = {name: provenance.built_as(module) for name, module in model.named_modules()}
    parts = {}
    for name in names:
        steps = name.split(".")
        for depth in reversed(range(len(steps))):
            part = built.get(".".join(steps[:depth]))
            if part and not str(part.key[-1]).endswith("_cfg"):
                parts[tuple(part.key)] = part
                break
    return list(parts.values())
