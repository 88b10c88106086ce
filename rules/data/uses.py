"""How a job uses each detection file: which rows a loader parses, and which an evaluator scores."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Hashable, Iterable, Iterator, Sequence, Tuple

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import Dataset, Evaluator, Evidence, Facts, Job, Node, Problem, Severity, count, listing

from ..common import EXAMPLES_SHOWN, grouped, is_needed, severity_of_loss, source_of, split_word

Rows = NDArray[np.bool_]
READERS = ("coco", "coco_panoptic", "voc")
LOSSES = ["annotations-lost", "class-empty", "split-empty"]
METRICS_OF_COCOEVAL = {"bbox", "segm", "proposal"}


@dataclass(eq=False)
class Use:
    """One dataset's or evaluator's reading of one file.

    Attributes:
        metrics: what it computes with COCOeval. Before mmengine, the validation dataset does that itself.
        converts: the evaluator has no file, and scores what this dataset loaded.
    """

    job: Job
    part: Dataset | Evaluator
    facts: Facts
    reader: str
    metrics: frozenset[str] = frozenset()
    converts: bool = False

    @property
    def file(self) -> str:
        return source_of(self.part)

    @property
    def era(self) -> int:
        return self.job.framework.era

    @property
    def dataset(self) -> Dataset | None:
        return self.part if isinstance(self.part, Dataset) else None

    @property
    def is_lvis(self) -> bool:
        return self.part.node.is_a("LVISV05Dataset", "LVISMetric")

    @property
    def listed(self) -> Rows:
        """The rows of the images that the file lists."""
        return self.facts.sample >= 0

    @property
    def selected(self) -> Rows:
        """The listed rows that are known to have a label."""
        return self.listed & (self.part.labels.selected if self.part.labels else False)

    @property
    def parsed(self) -> Rows:
        """The rows whose fields a loader reads. Before mmengine, it does so only when it draws their image."""
        if self.dataset is None or (self.era < 3 and self.part.split != "train" and self.reader != "voc"):
            return self.rows(())
        labels = self.part.labels
        return np.append(labels.kept_samples, False)[self.facts.sample] if labels and self.era < 3 else self.listed

    def scored(self, *metrics: str) -> Rows:
        """The rows that COCOeval reads from the file for one of these metrics, or for any."""
        is_scored = bool(self.metrics.intersection(metrics or self.metrics)) and not self.converts
        return self.selected if is_scored else self.rows(())

    def step(self, name: str) -> Node | None:
        return next((step for step in self.dataset.pipeline if step.is_a(name)), None) if self.dataset else None

    def rows(self, positions: Sequence[int]) -> Rows:
        found = np.zeros(len(self.facts.value), bool)
        found[list(positions)] = True
        return found

    def with_defect(self, *kinds: str) -> Rows:
        return self.rows([row for kind in kinds if kind in self.facts.defects for row in self.facts.defects[kind].rows])

    def loss(self, rows: Rows) -> Severity:
        """The severity of losing or misreading these rows."""
        return severity_of_loss(self.facts.total(rows), self.facts.total())

    def share(self, rows: Rows) -> str:
        """As in "2 of 40 annotations in train.json"."""
        noun = {"coco": "annotation", "coco_panoptic": "segment", "voc": "object"}[self.reader]
        return f"{self.facts.total(rows):,} of {count(self.facts.total(), noun)} in {self.file}"

    def name(self, row: int) -> str:
        facts, sample = self.facts, int(self.facts.sample[row])
        if facts.files:
            return f"object {row - np.searchsorted(facts.sample, sample) + 1} of {facts.files[sample]}"
        own_id = facts.written_ids[row] if facts.ids is None else int(facts.ids[row])
        which = f"entry {row + 1:,}" if own_id is None else f"id {own_id!r}"
        return f"{which} ({facts.images[sample]})" if sample >= 0 and facts.images[sample] else which

    def examples(self, rows: Rows, *kinds: str) -> str:
        """The first of these rows by name, each with what the reader noted about it."""
        defects = [self.facts.defects[kind] for kind in kinds if kind in self.facts.defects]
        noted = {row: f" has {words}" for defect in defects for row, words in zip(defect.rows, defect.examples)}
        return listing([self.name(row) + noted.get(row, "") for row in first(rows)], self.facts.total(rows))

    def evidence(self, rows: Rows) -> list[Evidence]:
        dataset, boxes = self.dataset, self.facts.boxes
        if dataset is None or boxes is None:
            return []
        drawable = first(rows & self.listed & np.isfinite(boxes).all(axis=1))
        return [
            Evidence(dataset.image_path(self.facts.sample[row]), self.name(row), box=tuple(boxes[row].tolist()))
            for row in drawable
        ]

    def stops(self, is_loader: bool = True) -> str:
        """When the job meets a fault that raises."""
        if is_loader and self.dataset and (self.era == 3 or self.part.split == "train"):
            return f"the {split_word(self.part)} dataset raises"
        return f"training runs until the first {'test' if self.part.split == 'test' else 'validation'}, which raises"

    def problem(
        self, severity: Severity, summary: str, details: Sequence[str], otherwise: str | None, advice: str
    ) -> Problem:
        key = self.part.node if self.part.source_node is None else self.part.source_node
        severity = severity if is_needed(self.job, self.part) else "warning"
        return Problem(severity, summary, key, details, otherwise, advice)


Found = Tuple[Use, Hashable, Problem]


def first(rows: Rows) -> list[int]:
    positions: list[int] = np.flatnonzero(rows)[:EXAMPLES_SHOWN].tolist()
    return positions


def uses(job: Job, *readers: str) -> Iterator[Use]:
    for split in job.splits:
        parts: list[Dataset | Evaluator] = [*split.datasets, *split.evaluators]
        without_file = [item for item in split.evaluators if item.node["ann_file"].value is None]
        for part in parts:
            reader, facts = part.source.reader if part.source else "", part.facts
            if reader in (readers or READERS) and facts and facts.boxes is not None:
                scorers = without_file if isinstance(part, Dataset) else [part]
                metrics = frozenset(name for item in scorers if reader == "coco" for name in _metrics(job, item))
                yield Use(job, part, facts, reader, metrics, isinstance(part, Dataset) and job.framework.era == 3)


def _metrics(job: Job, evaluator: Evaluator) -> set[str]:
    node = evaluator.node
    if job.framework.era == 3 and (not node.is_a("CocoMetric") or node["format_only"]):
        return set()
    metric = node["metric"].value or "bbox"
    return METRICS_OF_COCOEVAL.intersection(map(str, metric if isinstance(metric, (list, tuple)) else [metric]))


def merged(found: Iterable[Found]) -> Iterator[Problem]:
    """One problem for each kind of fault, however many files have it and however many parts of the job read them."""
    for group in grouped(found, lambda item: item[1]).values():
        group.sort(key=lambda item: item[2].severity != "error")
        worst, *others = (of_file[0][2] for of_file in grouped(group, lambda item: item[0].file).values())
        details = [*worst.details, *(f"likewise, {'; '.join([item.summary, *item.details[:1]])}" for item in others)]
        yield replace(worst, details=details, about=[use.part.node for use, _, _ in group])
