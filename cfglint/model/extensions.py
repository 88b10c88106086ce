"""What a plugin can tell cfglint about a project's own datasets, transforms and heads."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Iterable, Mapping, NamedTuple, Optional, Sequence, Union

from ..source.extension import Extension

if TYPE_CHECKING:
    from ..config.node import Node
    from .effect import Effect


class Annotation(NamedTuple):
    """One thing that a reader finds.

    Attributes:
        image: its image, as the dataset names it.
        label: a whole number, or a name in the dataset's classes. None lists an image that has no annotation.
        line: where it stands in the file, counted from 1.
        box: x1, y1, x2, y2 in pixels.
        mask: in place of a label, the file whose pixels are the labels.
    """

    image: str
    label: int | str | None = None
    line: int | None = None
    box: Sequence[float] | None = None
    mask: str | None = None


Read = Callable[..., Iterable[Annotation]]
Describe = Callable[["Node"], Union["Effect", Mapping[int, int]]]
FindCount = Callable[["Node"], Optional["Node"]]


def reader(
    *types: str, file: str = "ann_file", arguments: Sequence[str] = (), images: bool = True, cache: bool = True
) -> Callable[[Read], Extension]:
    """Make a function that takes a path and yields `Annotation`s the reader of these dataset types.

    Args:
        file: the dataset's key that holds the path. It is joined to `data_root`.
        arguments: other keys of the dataset, which the function gets as keywords.
        images: whether the images are under `data_root` and the dataset's image prefix, and so can be checked.
        cache: False if the function opens any file but the one that it is given.
    """
    return _decorator("reader", types, file=file, arguments=tuple(arguments), images=images, cache=cache)


def transform(*types: str) -> Callable[[Describe], Extension]:
    """Describe these transforms with a function that takes one's `Node` and returns its `Effect`.

    A function that returns {old label: new label} instead describes only the labels.
    """
    return _decorator("transform", types)


def head(*types: str) -> Callable[[FindCount], Extension]:
    """Describe these heads with a function that takes one's `Node` and returns that of its class count, or None."""
    return _decorator("head", types)


def _decorator(kind: str, types: tuple[str, ...], **settings: Any) -> Callable[[Callable[..., Any]], Extension]:
    if not types or not all(isinstance(name, str) for name in types):
        raise ValueError(f"name the class that it is for, as in @{kind}('MyClass')")
    return lambda function: Extension(kind, types, function, **settings)


def extension_for(kind: str, node: Node) -> Extension | None:
    """The one for the node's own class, or else for its nearest ancestor."""
    extensions = [extension for extension in node._registry.extensions if extension.kind == kind]
    lineage = node.definition.lineage if extensions and node.definition else ()
    names = [node.type, *(ancestor.name for ancestor in lineage)]
    return next((extension for name in names for extension in extensions if name in extension.types), None)
