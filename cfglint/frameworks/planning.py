"""Plans a job from its config: asks the framework's planner, or a plugin where one describes the class."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable, Iterator, Sequence

from ..model.extensions import extension_for
from ..model.job import Dataset, Evaluator, Gap, Head, Job, Split
from ..model.planner import Files, Planner
from ..model.sources import Source
from .datasets import project_computes
from .extended import described_files, described_heads
from .layout import find_splits

PATH_ARGUMENTS = ("data_root", "ann_file", "data_prefix", "img_prefix", "img_dir", "ann_dir", "split")


def plan(job: Job) -> Job:
    """The job with its task, splits and heads, and with what each dataset and evaluator is to read."""
    planner = job.framework.description.planner
    job = replace(job, splits=find_splits(job))
    obstacle = planner.obstacle(job)
    if obstacle:
        job = replace(job, gaps=(Gap("annotations and class counts", obstacle),))
        planner = Planner(planner.split, planner.classes)
    job = replace(job, task=planner.task(job))
    job = _with_heads(job, planner)
    planned = [_planned_split(job, split, planner) for split in job.splits]
    gaps = [gap for _, own_gaps in planned for gap in own_gaps]
    return replace(job, splits=tuple(split for split, _ in planned), gaps=(*job.gaps, *gaps))


def _with_heads(job: Job, planner: Planner) -> Job:
    found = list(planner.heads(job))
    heads = described_heads(job, [head for head in found if isinstance(head, Head)])
    gaps = [gap for gap in found if isinstance(gap, Gap)]
    return replace(job, heads=tuple(planner.link_heads(job, heads)), gaps=(*job.gaps, *gaps))


def _planned_split(job: Job, split: Split, planner: Planner) -> tuple[Split, list[Gap]]:
    """The split with the sources of its datasets and evaluators, and the gaps among them."""
    answers = [(dataset, files) for dataset in split.datasets for files in _files(job, dataset, planner)]
    split = replace(split, datasets=tuple(_with_files(job, dataset, files) for dataset, files in answers))
    gaps = [gap for _, files in answers for gap in files.gaps]
    evaluators: list[Evaluator] = []
    for evaluator in split.evaluators:
        answer = planner.evaluator(job, split, evaluator)
        if isinstance(answer, Gap):
            gaps.append(answer)
            evaluators.append(evaluator)
        else:
            evaluators.append(replace(answer, source=_local_source(job, answer.source)))
    return replace(split, evaluators=tuple(evaluators)), gaps


def planned_datasets(job: Job, dataset: Dataset) -> Iterator[tuple[Dataset, Sequence[Gap]]]:
    """The dataset with what it reads and the gaps in that: once, or for each entry of its lists of paths."""
    for files in _files(job, dataset, job.framework.description.planner):
        yield _with_files(job, dataset, files), files.gaps


def _files(job: Job, dataset: Dataset, planner: Planner) -> Iterable[Files]:
    reader = extension_for("reader", dataset.node)
    if reader:
        return [described_files(dataset.node, reader)]
    return [_unless_computed(dataset, files) for files in planner.files(job, dataset)]


def _unless_computed(dataset: Dataset, files: Files) -> Files:
    """The config's paths prove nothing where the project's code replaces them."""
    if files.source is None or not project_computes(dataset.node, *PATH_ARGUMENTS):
        return files
    gap = Gap(f"the data of {dataset.node.key}", "the project's code works out its paths")
    return files._replace(source=None, source_node=None, gaps=[*files.gaps, gap])


def _with_files(job: Job, dataset: Dataset, files: Files) -> Dataset:
    maps = files.semantic_maps
    return replace(
        dataset,
        source=_local_source(job, files.source),
        source_node=files.source_node,
        image_folder=None if files.image_folder is None else job.local_path(files.image_folder),
        image_node=files.image_node,
        labeller=files.labeller,
        semantic_maps=maps and replace(maps, folder=job.local_path(maps.folder)),
    )


def _local_source(job: Job, source: Source | None) -> Source | None:
    return None if source is None else source.moved(job.local_path)
