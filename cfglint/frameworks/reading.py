"""Reads the data of a planned job: its annotations, the labels that they become, and its images."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Sequence

from ..model.facts import Facts
from ..model.images import Images, ImageStatus
from ..model.job import Dataset, Evaluator, Gap, Job, Split
from ..readers.defects import Defects
from ..readers.images.decoders import as_decoded
from ..readers.masks.reader import read_masks
from ..wording import count
from .datasets import decoder_of, is_url, remote_backend
from .extended import relabelled

if TYPE_CHECKING:
    from ..scan.scanner import Scanner
    from ..source.environment import Environment


class _Scanned(NamedTuple):
    facts: Facts | None = None
    gaps: Sequence[Gap] = ()
    started: tuple[Facts, str] | None = None  # The images that are being read, and their folder.


def read(job: Job, scanner: Scanner, environment: Environment) -> Job:
    """The job with the facts, labels and images of each dataset and evaluator that can be read."""
    # Images are read in the background, so all are started before the first is waited for.
    scanned: dict[Dataset | Evaluator, _Scanned] = {}
    with scanner.saving_later():
        for split in job.splits:
            for dataset in split.datasets:
                scanned[dataset] = _scan_dataset(job, split, dataset, scanner)
            backend = next(filter(None, map(remote_backend, split.datasets)), None)
            for evaluator in split.evaluators:
                scanned[evaluator] = _scan(job, split, evaluator, backend, scanner)
    gaps = [*job.gaps, *(gap for result in scanned.values() for gap in result.gaps)]

    datasets: dict[Dataset, Dataset] = {}
    for planned in job.datasets:
        datasets[planned], label_gaps = _with_labels(job, planned, scanned[planned].facts)
        gaps += label_gaps
    evaluators = {planned: _evaluator_with_labels(planned, scanned[planned].facts) for planned in job.evaluators}
    lists = {planned: started for planned in job.datasets if (started := scanned[planned].started)}
    for planned, images in zip(lists, scanner.compared_images(list(lists.values()))):
        datasets[planned], image_gaps = _with_images(job, datasets[planned], images, environment)
        gaps += image_gaps
        datasets[planned], map_gaps = _with_semantic_maps(datasets[planned], scanner)
        gaps += map_gaps

    splits = tuple(
        replace(
            split,
            datasets=tuple(datasets[planned] for planned in split.datasets),
            evaluators=tuple(evaluators[planned] for planned in split.evaluators),
        )
        for split in job.splits
    )
    return replace(job, splits=splits, gaps=tuple(gaps))


def _scan(job: Job, split: Split, part: Dataset | Evaluator, backend: str | None, scanner: Scanner) -> _Scanned:
    if part.source is None:
        return _Scanned()
    path, what = part.source.path, f"the data of {part.node.key}"
    has_local_copy = bool(job.path_map) and os.path.exists(path)
    if is_url(path) or (backend and not has_local_copy):
        return _Scanned(gaps=[Gap(what, f"it is on {backend or path}, and cfglint reads only local files")])
    if not split.needed and not os.path.exists(path):
        return _Scanned(gaps=[Gap(what, f"{path} is absent, which doesn't stop training", "needless")])
    return _Scanned(scanner.facts(part.source))


def _scan_dataset(job: Job, split: Split, dataset: Dataset, scanner: Scanner) -> _Scanned:
    """The dataset's facts. Its images are started, if they are local."""
    scanned = _Scanned(dataset.facts)
    if dataset.records is None:
        scanned = _scan(job, split, dataset, remote_backend(dataset), scanner)
    facts, folder = scanned.facts, dataset.image_folder
    if facts is None or folder is None:
        return scanned
    if is_url(folder) or any(map(is_url, facts.images[:1])):
        gap = Gap(f"the images of {dataset.node.key}", "they are remote, and cfglint reads only local files")
        return _Scanned(facts, [gap])
    scanner.start_images(facts, folder)
    return _Scanned(facts, started=(facts, folder))


def _can_be_labelled(facts: Facts) -> bool:
    return facts.complete or bool(facts.images)


def _with_labels(job: Job, dataset: Dataset, facts: Facts | None) -> tuple[Dataset, Sequence[Gap]]:
    if facts is None or dataset.labeller is None or not _can_be_labelled(facts):
        return replace(dataset, facts=facts), ()
    labels, gaps, things = dataset.labeller(job, dataset, facts)
    classes = dataset.classes if things is None else replace(dataset.classes, things=things)
    return replace(dataset, classes=classes, facts=facts, labels=relabelled(dataset, labels)), gaps


def _evaluator_with_labels(evaluator: Evaluator, facts: Facts | None) -> Evaluator:
    if facts is None or evaluator.labeller is None or not _can_be_labelled(facts):
        return replace(evaluator, facts=facts)
    return replace(evaluator, facts=facts, labels=evaluator.labeller(facts))


def _with_images(job: Job, dataset: Dataset, images: Images, environment: Environment) -> tuple[Dataset, list[Gap]]:
    """The dataset with its images as the job's decoder sees them, and a gap if that isn't known for some."""
    decoded = images
    if images.trait.any():
        decoded = as_decoded(images, decoder_of(job, dataset, environment.opencv_version))
    dataset = replace(dataset, images=decoded)
    unknown = (decoded.status == ImageStatus.UNKNOWN).nonzero()[0]
    if not len(unknown):
        return dataset, []
    first = dataset.image_path(unknown[0])
    if images.status[unknown[0]] == ImageStatus.OK:
        why = f"the EXIF orientation of {first} depends on the job's OpenCV, whose version isn't known"
    else:
        why = f"cfglint can't tell how a file such as {first} is decoded"
    return dataset, [Gap(f"the contents of {count(len(unknown), 'image')} of {dataset.node.key}", why)]


def _with_semantic_maps(dataset: Dataset, scanner: Scanner) -> tuple[Dataset, list[Gap]]:
    """The dataset with the facts of every semantic map, and a gap for those that cfglint can't decode."""
    maps, what = dataset.semantic_maps, f"semantic maps of {dataset.node.key}"
    if maps is None or dataset.facts is None or dataset.labels is None:
        return dataset, []
    if is_url(maps.folder):
        return dataset, [Gap(f"the {what}", "they are remote, and cfglint reads only local files")]
    images = list(dataset.facts.images)
    facts = read_masks(images, list(map(maps.file_of, images)), Defects(), scanner, maps.decoder)
    gaps = [Gap(f"some {what}", facts.defects["undecoded"].examples[0])] if "undecoded" in facts.defects else []
    return replace(dataset, semantic_maps=replace(maps, facts=facts)), gaps
