"""How a job uses each detection file: which rows a loader parses, and which an evaluator scores."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Hashable, Iterable, Iterator, Sequence, Tuple

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import (
    DataConventions,
    Dataset,
    Evaluator,
    Evidence,
    Facts,
    Job,
    MaskLoading,
    Node,
    Problem,
    Severity,
    count,
    listing,
)

from ..common import EXAMPLES_SHOWN, is_needed, severity_of_loss, source_of, split_word

Rows = NDArray[np.bool_]
# The formats of labelling tools, which only `cfglint data` reads. A shape that is at fault has a box of NaN.
EXPORTS = ("yolo", "labelme", "cvat")
READERS = ("coco", "coco_panoptic", "voc", *EXPORTS)
# The readers of a project's own parser, which gives each box by its corners.
PARSED = ("records", "plugged")
NOUNS = {"coco": "annotation", "coco_panoptic": "segment", "voc": "object", **dict.fromkeys(EXPORTS, "shape")}
LOSSES = ["annotations-lost", "class-empty", "split-empty"]
BOX_KEYS = ("gt_bboxes", "bbox_fields", "bboxes", "bbox", "instances", "ann_info")
METRICS_OF_COCOEVAL = {"bbox", "segm", "proposal"}


@dataclass(eq=False)
class DetectionFile:
    """An annotation file, as one dataset or evaluator reads it.

    Attributes:
        metrics: what it computes with COCOeval, or what an evaluator without a file of its own does.
        converts: the evaluator has no file, and scores what this dataset loaded.
    """

    job: Job
    part: Dataset | Evaluator
    facts: Facts
    reader: str
    metrics: frozenset[str] = frozenset()
    converts: bool = False

    @property
    def path(self) -> str:
        return source_of(self.part)

    @property
    def conventions(self) -> DataConventions:
        return self.job.framework.description.data

    @property
    def dataset(self) -> Dataset | None:
        return self.part if isinstance(self.part, Dataset) else None

    @property
    def has_corners(self) -> bool:
        """Whether it gives a box as x1, y1, x2, y2, and the loader hands on any box as it is."""
        return self.reader in ("voc", "dota", *EXPORTS, *PARSED)

    @property
    def is_lvis(self) -> bool:
        return self.part.node.is_a(*self.conventions.detection.lvis)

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
        """The rows whose fields a loader reads."""
        if self.dataset is None:
            return self.rows(())
        if not self.conventions.detection.parses_on_demand:
            return self.listed
        if self.part.split != "train" and self.reader != "voc":
            return self.rows(())
        return self.facts.rows_of(self.part.labels.kept_samples) if self.part.labels else self.listed

    @cached_property
    def mask_loader(self) -> Node | None:
        """The stock step that reads `segmentation`, or the dataset where it does so itself. None if nothing does."""
        if self.dataset is None:
            return None
        loader = self.step(*self.conventions.annotation_loaders)
        if self.conventions.detection.has_no_pipeline:
            loader = self.dataset.node if loader is None else loader
        elif loader is None or not loader.is_upstream:
            return None
        return loader if loader["with_mask"] else None

    @property
    def mask_loading(self) -> MaskLoading:
        """How `mask_loader` behaves."""
        detection, loader = self.conventions.detection, self.mask_loader
        for name, loading in detection.mask_loading_of.items():
            if loader is not None and loader.is_a(name):
                return loading
        return detection.mask_loading

    @property
    def makes_bitmaps(self) -> bool:
        """Whether masks are loaded, and drawn rather than kept as polygons."""
        return self.mask_loader is not None and self.mask_loader["poly2mask"].value is not False

    def scored(self, *metrics: str) -> Rows:
        """The rows that COCOeval reads from the file for one of these metrics, or for any."""
        is_scored = bool(self.metrics.intersection(metrics or self.metrics)) and not self.converts
        return self.selected if is_scored else self.rows(())

    def step(self, *names: str) -> Node | None:
        """The dataset's first transform of any of these classes."""
        if self.dataset is None:
            return None
        return next((step for step in self.dataset.pipeline if step.is_a(*names)), None)

    def rows(self, positions: Sequence[int]) -> Rows:
        """A mask that is true at these positions."""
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
        noun = NOUNS.get(self.reader, "box")
        return f"{self.facts.total(rows):,} of {count(self.facts.total(), noun)} in {self.path}"

    def name(self, row: int) -> str:
        """What a reader of the file would find the row by."""
        facts, sample = self.facts, int(self.facts.sample[row])
        if self.reader in EXPORTS:
            place = f"shape {facts.written_ids[row]}" if facts.ids is None else f"line {facts.ids[row]}"
            return f"{place} of {facts.files[sample]}" if facts.files else f"{place} ({facts.images[sample]})"
        if facts.files:
            return f"object {row - np.searchsorted(facts.sample, sample) + 1} of {facts.files[sample]}"
        if self.reader in PARSED:
            place = f"box {(facts.sample[: row + 1] == sample).sum()} of {facts.images[sample]}"
            return place if facts.ids is None else f"line {facts.ids[row]} ({facts.images[sample]})"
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
        drawable = rows & self.listed
        drawable[drawable] = np.isfinite(boxes[drawable]).all(axis=1)
        return [
            Evidence(dataset.image_path(self.facts.sample[row]), self.name(row), box=tuple(boxes[row].tolist()))
            for row in first(drawable)
        ]

    def stops(self, is_loader: bool = True) -> str:
        """When the job meets a fault that raises in a loader, or else in an evaluator, in words."""
        is_read_early = self.part.split == "train" or not self.conventions.detection.parses_on_demand
        if is_loader and self.dataset and is_read_early:
            return f"the {split_word(self.part)} dataset raises"
        return f"training runs until the first {'test' if self.part.split == 'test' else 'validation'}, which raises"

    def problem(
        self, severity: Severity, summary: str, *, details: Sequence[str] = (), otherwise: str | None, help: str
    ) -> Problem:
        """A problem at the key that names the file. It is only a warning in a split that the job can do without."""
        key = self.part.node if self.part.source_node is None else self.part.source_node
        if self.reader == "records":
            key = self.part.node["type"]
        severity = severity if is_needed(self.job, self.part) else "warning"
        return Problem(severity, summary, at=key, details=details, otherwise=otherwise, help=help, doubt=self._doubt())

    def _doubt(self) -> str | None:
        """The code that may convert the boxes of a project's own parser before the framework's code gets them."""
        if self.dataset is None or self.reader not in PARSED:
            return None
        if self.dataset.records and self.dataset.records.doubt:
            return self.dataset.records.doubt
        changer = next((step for step in self.dataset.pipeline if _may_convert_boxes(step)), None)
        return None if changer is None else f"{changer.type} may convert the boxes"


def _may_convert_boxes(step: Node) -> bool:
    if step.definition is None:
        return True
    return any(cls.readable and not cls.is_stock and cls.mentions(*BOX_KEYS) for cls in step.definition.lineage)


# A file, the kind of its fault, and the problem.
Found = Tuple[DetectionFile, Hashable, Problem]


def first(rows: Rows) -> list[int]:
    """The positions of the few rows that a finding shows."""
    positions: list[int] = np.flatnonzero(rows)[:EXAMPLES_SHOWN].tolist()
    return positions


def detection_files(job: Job, *readers: str) -> Iterator[DetectionFile]:
    """Each file that one of these readers has read, or any of `READERS`, once for each part of the job that uses it."""
    for split in job.splits:
        parts: list[Dataset | Evaluator] = [*split.datasets, *split.evaluators]
        without_file = [evaluator for evaluator in split.evaluators if evaluator.node["ann_file"].value is None]
        for part in parts:
            reader = part.reader if isinstance(part, Dataset) else part.source and part.source.reader
            if not reader or reader not in (readers or READERS):
                continue
            if part.facts is None or part.facts.boxes is None:
                continue
            metrics: set[str] = set()
            if reader == "coco":
                scored_by = without_file if isinstance(part, Dataset) else [part]
                for evaluator in scored_by:
                    metrics |= _metrics(job, evaluator)
            converts = isinstance(part, Dataset) and not job.framework.description.data.dataset_scores_itself
            yield DetectionFile(job, part, part.facts, reader, frozenset(metrics), converts)


def _metrics(job: Job, evaluator: Evaluator) -> set[str]:
    """What it computes with COCOeval."""
    node, data = evaluator.node, job.framework.description.data
    is_coco_metric = node.is_a(*data.detection.coco_metrics) and not node["format_only"]
    if not is_coco_metric and not data.dataset_scores_itself:
        return set()
    metric = node["metric"].value or "bbox"
    return METRICS_OF_COCOEVAL.intersection(map(str, metric if isinstance(metric, (list, tuple)) else [metric]))


def merged(found: Iterable[Found]) -> Iterator[Problem]:
    """One problem for each kind of fault, however many files have it and however many parts of the job read them."""
    by_kind: dict[Hashable, list[tuple[DetectionFile, Problem]]] = {}
    for file, kind, problem in found:
        by_kind.setdefault(kind, []).append((file, problem))
    for group in by_kind.values():
        errors = [(file, problem) for file, problem in group if problem.severity == "error"]
        errors_first = errors + [(file, problem) for file, problem in group if problem.severity != "error"]
        of_path: dict[str, Problem] = {}
        for file, problem in errors_first:
            of_path.setdefault(file.path, problem)
        worst, *others = of_path.values()
        likewise = [f"likewise, {'; '.join([other.summary, *other.details[:1]])}" for other in others]
        yield replace(worst, details=[*worst.details, *likewise], about=[file.part.node for file, _ in errors_first])
