"""What every framework's dataset classes share: where their class names come from, and how they join paths."""

from __future__ import annotations

import io
import os
from typing import Any

from ..config.node import Node
from ..guest.paths import is_url as is_url
from ..guest.values import UNKNOWN
from ..model.job import Classes, Dataset, Job
from ..model.planner import Files
from ..readers.images.decoders import Decoder
from ..readers.limits import open_within
from ..readers.lines import LIST_BYTES
from ..source.changes import changes_in_class
from ..source.definition import Definition

LOCAL_BACKENDS = (None, "local", "disk")
BACKEND_KEYS = ("backend_args", "file_client_args")


def metainfo(node: Node, key: str) -> Any:
    """One entry of an mmengine dataset's metainfo: the config's, else its class's. None if neither has it."""
    given = node["metainfo"].value
    if isinstance(given, dict) and key in given:
        return given[key]
    built_in = node.definition.attribute("METAINFO") if node.definition else UNKNOWN
    return built_in.get(key) if isinstance(built_in, dict) else built_in


def computes_classes(dataset: Node, attribute: str) -> bool:
    """Whether the project's code sets a dataset's class names, which its class keeps in `attribute`."""
    lineage = dataset.definition.lineage if dataset.definition else ()
    is_assigned = any(not cls.is_upstream and cls.assigns(attribute, "_metainfo") for cls in lineage)
    return is_assigned or project_computes(dataset, "metainfo", "classes")


def built_in_classes(dataset: Node, given: Node, attribute: str, names: object) -> Classes:
    """The `names` that a dataset's class keeps in `attribute`, unless the project patches that."""
    if dataset.definition is None or dataset.installation.is_patched(attribute):
        return Classes(None, given)
    return Classes(as_names(names), given, dataset.definition.owner(attribute))


def names_at(job: Job, given: Node) -> tuple[str, ...] | None:
    """The class names that a key lists, or that are in the file that it names. None if they can't be read."""
    if isinstance(given.value, str) and job.reads_data:
        return names_in_file(job.local_path(given.value))
    return as_names(given.value)


def as_names(value: Any) -> tuple[str, ...] | None:
    is_known = isinstance(value, (list, tuple)) and all(isinstance(name, (str, int, float)) for name in value)
    return tuple(map(str, value)) if is_known else None


def names_in_file(path: str) -> tuple[str, ...] | None:
    """The file's lines, or None. As in the frameworks, blank lines and a byte-order mark stay."""
    try:
        with io.TextIOWrapper(open_within(path, LIST_BYTES), encoding="utf-8") as file:
            return tuple(line.rstrip("\r\n") for line in file)
    except (OSError, ValueError):
        return None


def project_changes(node: Node, methods: tuple[str, ...], attributes: tuple[str, ...] = ()) -> bool:
    """Whether a class of the project replaces any of these methods, or sets any of these attributes."""
    definition, own = node.definition, _own_classes(node)
    if definition is None:
        return False
    return any(definition.owner(name) in own for name in methods) or any(cls.assigns(*attributes) for cls in own)


def fork_changes(node: Node, methods: tuple[str, ...]) -> bool:
    """Whether a fork has changed what any of these methods does, in a release's class."""
    changes = changes_in_class(node.definition) if node.definition and not node.is_stock else []
    return any(change.is_fork and change.method in methods for change in changes)


def project_computes(dataset: Node, *arguments: str) -> bool:
    """Whether the project's class, or a wrapper of the project's, works out one of the dataset's arguments."""
    if any(cls.computes(*arguments) for cls in _own_classes(dataset)):
        return True
    wrapper = dataset.parent
    while wrapper is not None:
        if any(cls.passes(argument) for cls in _own_classes(wrapper) for argument in arguments):
            return True
        wrapper = wrapper.parent
    return False


def _own_classes(node: Node) -> list[Definition]:
    return [cls for cls in node.definition.lineage if cls.readable and not cls.is_upstream] if node.definition else []


def unread_files(job: Job, dataset: Dataset) -> list[Files]:
    """The answer of a framework for none of whose datasets cfglint has a reader."""
    return [Files.unknown(dataset.node, f"cfglint can't read a {dataset.node.type}")]


def by_entry(keys: list[Node], entries: int) -> list[list[Node]]:
    """The keys for each of the datasets that mmcv 1.x builds from lists of paths. One that is no list serves all."""
    return [
        [key[entry] if isinstance(key.value, (list, tuple)) else key for key in keys] for entry in range(entries or 1)
    ]


def under_root(node: Node, path: str) -> str:
    """A dataset's path joined to its `data_root`, unless it is absolute."""
    root = node["data_root"].get(str)
    return os.path.join(root, path) if root and not is_url(path) else path


def decoder_of(job: Job, dataset: Dataset, opencv: str | None) -> Decoder:
    """The decoder of a dataset's images. A loader that has no setting for it, as mmdet 2's, uses OpenCV."""
    loader = next(iter(dataset.pipeline), None)
    if loader is None and job.framework.description.planner.datasets_load_images:
        return Decoder("cv2", opencv, converts=True)
    if loader is None or loader.type != "LoadImageFromFile" or not loader.is_upstream:
        return Decoder(None, opencv, converts=False)
    flag = loader["color_type"].get(str) or ""
    return Decoder(loader["imdecode_backend"].get(str) or "cv2", opencv, flag.startswith(("color", "grayscale")))


def remote_backend(dataset: Dataset) -> str | None:
    """The file backend that a dataset or its loaders name, if that isn't the local disk."""
    for owner in (dataset.node, *dataset.pipeline):
        for key in BACKEND_KEYS:
            arguments = owner.value.get(key)
            if isinstance(arguments, dict):
                backend = arguments.get("backend") or arguments.get("prefix") or None
                if backend not in LOCAL_BACKENDS:
                    return str(backend)
    return None
