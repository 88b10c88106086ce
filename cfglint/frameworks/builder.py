"""Builds the `Job` of a config, and then reads its data."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any, Sequence

from ..config.identify import identify
from ..config.imports import imported_modules
from ..config.loader import Config
from ..config.node import Node
from ..model.description import Description
from ..model.images import Images, ImageStatus
from ..model.job import Dataset, Evaluator, Framework, Job, Split
from ..options import Options
from ..readers.images.decoders import as_decoded
from ..source.environment import Environment
from ..source.extension import Extension
from ..source.index import Index
from ..source.registry import Registry
from ..system.store import Store
from ..wording import count
from .datasets import configured_classes, decoder_of, is_url, project_computes, remote_backend
from .extended import extend
from .generations.description import MMCV, MMENGINE
from .layout import find_splits

if TYPE_CHECKING:
    from ..scan.scanner import Scanner

# The module of this package whose `describe(job)` fills in each framework's task, heads, sources and labellers.
DESCRIBERS = {
    "mmdet": "mmdet",
    "mmyolo": "mmdet",
    "mmseg": "mmseg",
    "mmpretrain": "mmpretrain",
    "mmcls": "mmpretrain",
}
PATH_ARGUMENTS = ("data_root", "ann_file", "data_prefix", "img_prefix", "img_dir", "ann_dir", "split")


class JobBuilder:
    def __init__(
        self, environment: Environment, options: Options, store: Store, extensions: Sequence[Extension]
    ) -> None:
        self._extensions = extensions
        self._environment = environment
        self._options = options
        self._store = store
        self._indexes: dict[tuple[int, tuple[str, ...]], Index] = {}

    def build(self, config: Config) -> Job:
        name, era = identify(config.values)
        index = self._index(era, config.module_path)
        package = index.package(name)
        registry = Registry(index, name, custom_imports(config.values), self._extensions, [*imported_modules(config)])
        root = Node(config, registry)
        version, is_installed = package.version if package else None, bool(package and package.folder)
        framework = Framework(name, era, description_of(name, era), version, is_installed)
        job = Job(config.file, root, framework, gpus=self._options.gpus, reads_data=self._options.data)
        job.path_map = self._options.path_map
        job.splits = find_splits(root, era)
        for dataset in job.datasets:
            dataset.classes = configured_classes(job, dataset.node)
        if name in DESCRIBERS:
            import_module(f"{__package__}.{DESCRIBERS[name]}").describe(job)
        elif job.splits:
            job.skip("annotations and class counts", f"cfglint doesn't know how {name} turns files into labels")
        for dataset in job.datasets:
            if dataset.source and project_computes(dataset.node, *PATH_ARGUMENTS):
                dataset.source = dataset.source_node = dataset.labeller = None
                job.skip(f"the data of {dataset.node.key}", "the project's code works out its paths")
        if self._extensions:
            extend(job)
        return job

    def _index(self, era: int, module_path: tuple[str, ...]) -> Index:
        if (era, module_path) not in self._indexes:
            environment = self._environment.extended(module_path)
            self._indexes[era, module_path] = Index(environment, era, self._store, self._options.jobs)
        return self._indexes[era, module_path]

    def read_data(self, job: Job, scanner: Scanner) -> None:
        """Images are read in the background, while labels are worked out and the next annotations are read."""
        with_images = []
        for split in job.splits:
            for dataset in split.datasets:
                self._read(job, split, dataset, scanner, remote_backend(dataset))
                if self._start_images(job, dataset, scanner):
                    with_images.append(dataset)
            backend = next(filter(None, map(remote_backend, split.datasets)), None)
            for evaluator in split.evaluators:
                self._read(job, split, evaluator, scanner, backend)
        parts: list[Dataset | Evaluator] = [*job.datasets, *job.evaluators]
        for part in parts:
            if part.labeller and part.facts and (part.facts.complete or part.facts.images):
                part.labels = part.labeller(part.facts)
        for dataset in with_images:
            assert dataset.facts and dataset.image_folder is not None
            dataset.images = self._as_loaded(job, dataset, scanner.images(dataset.facts, dataset.image_folder))

    def _as_loaded(self, job: Job, dataset: Dataset, images: Images) -> Images:
        decoded = images
        if images.trait.any():
            decoded = as_decoded(images, decoder_of(job, dataset, self._environment.opencv_version))
        unknown = (decoded.status == ImageStatus.UNKNOWN).nonzero()[0]
        if len(unknown):
            first = dataset.image_path(unknown[0])
            why = f"cfglint can't tell how a file such as {first} is decoded"
            if images.status[unknown[0]] == ImageStatus.OK:
                why = f"the EXIF orientation of {first} depends on the job's OpenCV, whose version isn't known"
            job.skip(f"the contents of {count(len(unknown), 'image')} of {dataset.node.key}", why)
        return decoded

    def _read(self, job: Job, split: Split, part: Dataset | Evaluator, scanner: Scanner, backend: str | None) -> None:
        if part.source is None:
            return
        source = part.source.moved(job.local_path)
        part.source, what = source, f"the data of {part.node.key}"
        was_mapped = bool(self._options.path_map) and os.path.exists(source.path)
        if is_url(source.path) or (backend and not was_mapped):
            job.skip(what, f"it is on {backend or source.path}, and cfglint reads only local files")
        elif not split.needed and not os.path.exists(source.path):
            job.skip(what, f"{source.path} is absent, which doesn't stop training", "needless")
        else:
            part.facts = scanner.facts(source)

    def _start_images(self, job: Job, dataset: Dataset, scanner: Scanner) -> bool:
        if dataset.facts is None or dataset.image_folder is None:
            return False
        dataset.image_folder = job.local_path(dataset.image_folder)
        if is_url(dataset.image_folder) or any(map(is_url, dataset.facts.images[:1])):
            job.skip(f"the images of {dataset.node.key}", "they are remote, and cfglint reads only local files")
            return False
        scanner.start_images(dataset.facts, dataset.image_folder)
        return True


def description_of(name: str, era: int) -> Description:
    fallback = MMENGINE if era == 3 else MMCV
    if name not in DESCRIBERS:
        return fallback
    module = import_module(f"{__package__}.{DESCRIBERS[name]}.description")
    described: dict[tuple[str, int], Description] = module.DESCRIPTIONS
    return described.get((name, era), fallback)


def custom_imports(values: dict[str, Any]) -> list[str]:
    setting = values.get("custom_imports")
    names = setting.get("imports") if isinstance(setting, dict) else None
    return [name for name in (names if isinstance(names, (list, tuple)) else [names]) if isinstance(name, str)]
