"""What every framework's dataset classes share: where their class names come from, and how they join paths."""

from __future__ import annotations

import io
import os
from typing import Any

from ..config.node import Node
from ..guest.paths import is_url as is_url
from ..guest.values import UNKNOWN
from ..model.extensions import extension_for
from ..model.job import Classes, Dataset, Job
from ..readers.images.decoders import Decoder
from ..readers.limits import open_within
from ..readers.lines import LIST_BYTES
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


def configured_classes(job: Job, node: Node) -> Classes:
    """A dataset's classes as the config and the class's source give them.

    A string is the path of a names file. If there is none, `names` is None and `node.value` is still the string.
    """
    era, definition = job.framework.era, node.definition
    given = node["metainfo"]["classes"] if era == 3 else node["classes"]
    attribute = "METAINFO" if era == 3 else "CLASSES"
    if definition is None:
        return Classes(as_names(given.value), given)
    is_assigned = any(not cls.is_stock and cls.assigns(attribute, "_metainfo") for cls in definition.lineage)
    if is_assigned or project_computes(node, "metainfo", "classes"):
        return Classes(None, given)
    if era > 1 and (given.written if era == 3 else given.value is not None):
        is_file = isinstance(given.value, str) and job.reads_data
        return Classes(names_in_file(job.local_path(given.value)) if is_file else as_names(given.value), given)
    if node.installation.is_patched(attribute):
        return Classes(None, given)
    built_in = metainfo(node, "classes") if era == 3 else definition.attribute(attribute)
    return Classes(as_names(built_in), given, definition.owner(attribute))


def as_names(value: Any) -> tuple[str, ...] | None:
    is_known = isinstance(value, (list, tuple)) and all(isinstance(name, (str, int, float)) for name in value)
    return tuple(map(str, value)) if is_known else None


def names_in_file(path: str) -> tuple[str, ...] | None:
    """As the frameworks read one: only line ends are stripped, so blank lines and a byte-order mark stay."""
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
    return [cls for cls in node.definition.lineage if cls.readable and not cls.is_stock] if node.definition else []


def may_relabel(step: Node, label_keys: tuple[str, ...]) -> bool:
    """Whether a transform is unknown, or is the project's and touches these keys, with no plugin to describe it."""
    if extension_for("transform", step):
        return False
    lineage = step.definition.lineage if step.definition else None
    return lineage is None or any(not cls.is_stock and cls.mentions(*label_keys) for cls in lineage)


def under_root(node: Node, path: str) -> str:
    """A dataset's path joined to its `data_root`, unless it is absolute."""
    root = node["data_root"].get(str)
    return os.path.join(root, path) if root and not is_url(path) else path


def decoder_of(job: Job, dataset: Dataset, opencv: str | None) -> Decoder:
    """The decoder of a dataset's images. A loader that has no setting for it, as mmdet 2's, uses OpenCV."""
    loader = next(iter(dataset.pipeline), None)
    if job.framework.era == 1 and loader is None:
        return Decoder("cv2", opencv, converts=True)
    if loader is None or loader.type != "LoadImageFromFile" or not loader.is_stock:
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
