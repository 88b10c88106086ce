"""Reads every record of the datasets that cfglint has no reader for, from the objects that the job has built."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from ..protocol import Progress
from ..record_messages import BuiltDataset, Records
from ..request import Choice, Request, Scan, Wanted
from ..sandbox.inputs import Inputs
from ..stack import INSTALLED
from ..used import is_the_systems
from .datasets import Record, parts_of, read_record, record_of
from .record_columns import Columns
from .reporter import Reporter
from .risk import Risk, count_risks, label_risks, riskiest, size_risks
from .trainer import Trainer

SHARE_OF_TIME = 0.5
PROGRESS_SECONDS = 0.25
# Where a dataset of either generation keeps its own records.
RECORD_LISTS = ("data_list", "data_bytes", "data_infos", "img_infos")
PATH_ATTRIBUTES = ("ann_file", "data_prefix", "img_prefix", "img_dir", "ann_dir", "split")
MOST_HELD = 1000


def send_records(trainer: Trainer, request: Request, reporter: Reporter, inputs: Inputs) -> Request:
    """Sends the records that the request wants. Returns the request, with the risky samples that they show."""
    loaders = {"train": trainer.train_loader, trainer.scoring_split: trainer.scoring_loader}
    deadline = time.monotonic() + SHARE_OF_TIME * request.seconds
    scans = dict(request.scans)
    for wanted in request.wanted:
        dataset = getattr(loaders.get(wanted.split), "dataset", None)
        if dataset is None:
            continue
        reporter.enter("load", split=wanted.split)
        built, read = [], {}
        for inner in datasets_in(dataset):
            columns = _read(inner, wanted, deadline, reporter)
            built.append(_described(inner, columns))
            if columns:
                read[id(inner)] = columns
        _watch_folders(inputs, list(read.values()))
        reporter.send(Records(wanted.split, built, inputs.read_so_far()))
        scans[wanted.split] = _scans(dataset, read, scans.get(wanted.split, ()))
    return replace(request, scans=scans)


def datasets_in(dataset: Any) -> list[Any]:
    """The datasets that have records of their own, inside any wrappers, each once."""
    attributes = getattr(dataset, "__dict__", {})
    if any(_has_items(attributes.get(name)) for name in RECORD_LISTS):
        return [dataset]
    inner = [found for child in _held(attributes) if child is not dataset for found in datasets_in(child)]
    return list({id(found): found for found in inner}.values()) or [dataset]


def _has_items(value: Any) -> bool:
    return hasattr(value, "__len__") and len(value) > 0


def _held(attributes: Mapping[str, Any]) -> Iterator[Any]:
    """The datasets among the attributes, or in a list or dict that is one."""
    for value in attributes.values():
        items = [value]
        if isinstance(value, (dict, list, tuple)) and len(value) <= MOST_HELD:
            items = list(value.values() if isinstance(value, dict) else value)
        yield from filter(_is_dataset, items)


def _is_dataset(value: object) -> bool:
    kind = type(value)
    return hasattr(kind, "__getitem__") and any(base.__name__.endswith("Dataset") for base in kind.__mro__)


def _read(dataset: Any, wanted: Wanted, deadline: float, reporter: Reporter) -> Columns | None:
    """As many records as there is time for. None if cfglint has its files, or doesn't know the form of its records."""
    if type(dataset).__name__ in wanted.known or not hasattr(dataset, "__len__"):
        return None
    total = len(dataset)
    if total and not record_of(dataset, 0).image and not record_of(dataset, total - 1).image:
        return None
    columns, next_report = Columns(wanted.task, hasattr(dataset, "get_data_info")), 0.0
    for index in range(total):
        try:
            record = read_record(dataset, index, with_annotations=wanted.task != "other")
        except Exception as error:
            columns.add_unreadable(record_of(dataset, index), error)
        else:
            columns.add(record)
            if wanted.has_own_loader and columns.first_without_file is None and _lacks_a_file(record):
                columns.first_without_file = index
        now = time.monotonic()
        if now > deadline:
            break
        if now > next_report:
            reporter.send(Progress(f"reading the records of {type(dataset).__name__}", index, total))
            next_report = now + PROGRESS_SECONDS
    return columns


def _lacks_a_file(record: Record) -> bool:
    """Whether an image or the mask is missing or empty."""
    try:
        return not all(map(os.path.getsize, filter(None, [record.image, record.mask, *record.other_images])))
    except (OSError, TypeError, ValueError):
        return True


def _described(dataset: Any, columns: Columns | None) -> BuiltDataset:
    built = BuiltDataset(type(dataset).__name__, _paths(dataset), _class_names(dataset))
    return replace(built, total=len(dataset), table=columns.table()) if columns else built


def _paths(dataset: Any) -> list[str]:
    values = [getattr(dataset, name, None) for name in PATH_ATTRIBUTES]
    values += [item for value in values if isinstance(value, dict) for item in value.values()]
    return [os.fspath(value) for value in values if isinstance(value, (str, os.PathLike))]


def _class_names(dataset: Any) -> list[str] | None:
    metainfo = getattr(dataset, "metainfo", None)
    names: Any = metainfo.get("classes") if isinstance(metainfo, dict) else getattr(dataset, "CLASSES", None)
    if isinstance(names, (str, dict)) or not hasattr(names, "__iter__") or not _has_items(names):
        return None
    return [str(name) for name in names]


def _watch_folders(inputs: Inputs, read: list[Columns]) -> None:
    """A parser may only ask whether a file is there, so the folders of those that it opened or named count too."""
    data = [path for path in inputs.opened() if not path.endswith(".py") and not INSTALLED.match(path)]
    folders = {os.path.dirname(path) for path in data if not is_the_systems(path)}
    for columns in read:
        folders.update(path.rpartition(os.sep)[0] for path in (*columns.images, *columns.masks))
    for folder in folders:
        inputs.saw_folder(folder)


def _scans(dataset: Any, read: Mapping[int, Columns], static: Sequence[Scan]) -> Sequence[Scan]:
    """A scan for each part of the dataset: that of its records if they were read, and else the static one."""
    parts = parts_of(dataset)
    if len(static) != len(parts):
        static = [Scan([choice for scan in static for choice in scan.choices])] * len(parts)
    return [_scan(read[id(part.dataset)]) if id(part.dataset) in read else scan for part, scan in zip(parts, static)]


def _scan(columns: Columns) -> Scan:
    """It has no total where the labels are in masks, so that those are still surveyed."""
    total = len(columns.images)
    if not total:
        return Scan()
    every = np.ones(total, bool)
    risks = [Risk(kind, np.arange(total) == samples[0]) for kind, (samples, _) in columns.flaws.items()]
    risks.append(Risk("a missing file", np.arange(total) == columns.first_without_file))
    is_target = np.array(columns.is_ignored) == 0
    sample, label = np.array(columns.sample)[is_target], np.array(columns.label)[is_target]
    risks += label_risks(sample, label, total)
    risks += count_risks(np.bincount(sample, minlength=total), every)
    if len(columns.boxes) == 4 * len(is_target):
        boxes = np.array(columns.boxes).reshape(-1, 4)[is_target]
        has_area = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        risks.append(Risk("a box with no area", np.bincount(sample[~has_area], minlength=total) > 0))
    risks += size_risks(np.array(columns.sizes).reshape(-1, 2), every)
    choices = [Choice(columns.images[index], index, risk.label) for index, risk in riskiest(risks, every)]
    return Scan(choices, total if len(label) else None)
