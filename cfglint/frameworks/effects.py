"""Finds the `Effect` of a step: a plugin's word, else its framework's declaration, else what its source may touch."""

from __future__ import annotations

import operator
from dataclasses import replace
from typing import Callable, Mapping, get_args

from ..config.node import Node
from ..model.conventions.pipeline import Declaration, PipelineConventions
from ..model.effect import ASPECTS, BAD_ARGUMENT, Aspect, Dtype, Effect, Role
from ..model.extensions import extension_for
from ..model.job import Dataset
from ..system.blame import blaming
from .generations.transforms import fill_from

IMAGE_KEYS = frozenset({"img", "img_fields"})
ANNOTATION_KEYS = frozenset(
    {"gt_bboxes", "gt_bboxes_labels", "gt_labels", "gt_label", "gt_masks", "gt_seg_map", "gt_semantic_seg"}
)
# A stock transform names these to change them where they are present. Only a declaration can say that it sets one.
LOADED_KEYS = ANNOTATION_KEYS | {"img", "gt_edge_map"}
IMAGE_ASPECTS: tuple[Aspect, ...] = ("size", "channels", "dtype")
CHANCE_KEYS = ("flip_ratio", "flip_prob", "prob")


def effect_of(conventions: PipelineConventions, step: Node) -> Effect:
    """Returns what a step needs and does."""
    described = described_by_plugin(step)
    if isinstance(described, Effect):
        return replace(described, may_set=described.may_set | _meta_keys(step))
    effect = _of_stock_step(conventions, step) if step.is_upstream else _of_own_step(conventions, step)
    if effect.fill is None and conventions.fill_argument:
        effect = replace(effect, fill=fill_from(step[conventions.fill_argument]))
    labels = relabelling(step, conventions.may_relabel)
    if labels is None:
        return replace(effect, unknown=(*effect.unknown, "labels"))
    return replace(effect, labels=labels) if labels else effect


def relabelling(step: Node, may_relabel: Callable[[Node], bool]) -> Mapping[int, int] | None:
    """Returns the labels that a step changes, and into what; None if that can't be told."""
    described = described_by_plugin(step)
    if isinstance(described, Effect):
        return None if "labels" in described.unknown else described.labels
    if described is not None:
        return described
    return None if may_relabel(step) else {}


def names_labels(label_keys: tuple[str, ...], step: Node) -> bool:
    """Returns whether the step's class is unknown, or is the project's and names one of these keys."""
    if step.definition is None:
        return True
    return any(not cls.is_upstream and cls.mentions(*label_keys) for cls in step.definition.lineage)


def is_known(step: Node) -> bool:
    """Returns whether the step is the framework's own, or a plugin gives its whole effect."""
    return step.is_upstream or isinstance(described_by_plugin(step), Effect)


def described_by_plugin(step: Node) -> Effect | Mapping[int, int] | None:
    """Returns what a plugin's `@transform` says of the step: its effect, or only its labels. None without one."""
    description = extension_for("transform", step)
    if description is None:
        return None
    with blaming(f"{description} failed on {step.key}"):
        described = description.function(step)
        if not isinstance(described, Effect):
            return _whole_numbers(described)
        for name in ("unknown", "needs", "refuses", "sets", "removes"):
            if isinstance(getattr(described, name), str):
                raise TypeError(f"an Effect's `{name}` is a tuple of strings, and not one string")
        if not set(described.unknown) <= set(ASPECTS):
            raise ValueError(f"an Effect's `unknown` takes only {', '.join(ASPECTS)}")
        for name, allowed in ("role", get_args(Role)), ("dtype", (None, *get_args(Dtype))):
            if getattr(described, name) not in allowed:
                raise ValueError(f"an Effect's `{name}` is one of {', '.join(map(repr, allowed))}")
        for name in ("channels", "needs_channels"):
            if not isinstance(getattr(described, name), (int, type(None))):
                raise TypeError(f"an Effect's `{name}` is a whole number")
        size = None
        if described.size is not None:
            width, height = map(operator.index, described.size)
            size = (width, height)
        return replace(
            described, size=size, labels=_whole_numbers(described.labels), may_set=frozenset(described.may_set)
        )


def keys_from(conventions: PipelineConventions, dataset: Dataset) -> frozenset[str] | None:
    """Returns the keys that a dataset may hand to its pipeline; None if it may hand over any."""
    definition = dataset.node.definition
    if definition is None or not (definition.is_upstream or definition.is_complete):
        return None
    if not all(wrapper.is_upstream for wrapper in dataset.wrappers):
        return None
    own = [cls for cls in definition.lineage if not cls.is_upstream]
    named = _meta_keys(dataset.node).union(*(cls.keys for cls in own))
    return named if dataset.node.is_a(*conventions.path_datasets) else named | {"img"}


def _whole_numbers(labels: Mapping[int, int]) -> Mapping[int, int]:
    return {operator.index(old): operator.index(new) for old, new in labels.items()}


def _named_keys(node: Node) -> frozenset[str]:
    return node.definition.strings if node.definition else frozenset()


def _meta_keys(node: Node) -> frozenset[str]:
    """Returns the keys, such as "scale_factor", that a class may set because its source names them."""
    return _named_keys(node) - LOADED_KEYS


def _of_stock_step(conventions: PipelineConventions, step: Node) -> Effect:
    declaration, is_inherited = _declaration(conventions, step)
    effect = _undeclared(step) if declaration is None else _declared(declaration, step)
    if is_inherited:
        effect = Effect(
            effect.role,
            unknown=(*effect.unknown, *(IMAGE_ASPECTS if effect.role == "load image" else ("size", "dtype"))),
            is_on=effect.is_on,
            needs=effect.needs,
            sets=effect.sets,
            may_set=effect.may_set,
            moves=effect.moves,
            masks=effect.masks,
        )
    return replace(effect, may_set=effect.may_set | _meta_keys(step))


def _undeclared(step: Node) -> Effect:
    """Returns the effect of a stock step that no table lists. Only a loader adds an image or annotations."""
    name = step.type or ""
    if name.startswith("Pack"):
        return Effect("pack", unknown=IMAGE_ASPECTS)
    if not name.startswith("Load"):
        return Effect(unknown=("size", "dtype"))
    if "Annotation" in name:
        return Effect("load annotations", unknown=("size",), may_set=ANNOTATION_KEYS)
    annotations = ANNOTATION_KEYS if name.endswith("Data") else frozenset()
    return Effect("load image", unknown=IMAGE_ASPECTS, sets=("img",), may_set=annotations)


def _of_own_step(conventions: PipelineConventions, step: Node) -> Effect:
    """Returns what a class of the project's may do: touch the keys that its source and its arguments name.

    It may do anything if it names neither the image nor an annotation, runs other steps, or builds on a stock one.
    """
    anything: tuple[Aspect, ...] = ("keys", *IMAGE_ASPECTS)
    declaration, _ = _declaration(conventions, step)
    if declaration is not None:
        inherited = _declared(declaration, step)
        return Effect(inherited.role, unknown=anything, is_on=inherited.is_on, moves=inherited.moves)
    is_plain = step.definition is not None and step.definition.is_complete
    runs_others = any(node.type for node in step.walk() if node != step)
    if not is_plain or runs_others or not _named_keys(step) & (LOADED_KEYS | IMAGE_KEYS):
        return Effect(unknown=anything)
    arguments = [item.value for argument in step for item in (argument, *argument) if item.get(str)]
    named = _named_keys(step).union(arguments)
    if named & IMAGE_KEYS:
        return Effect(unknown=IMAGE_ASPECTS, may_set=named)
    return Effect(unknown=("size",) if conventions.mask_key in named or "seg_fields" in named else (), may_set=named)


def _declaration(conventions: PipelineConventions, step: Node) -> tuple[Declaration | None, bool]:
    """Returns the declaration of the step's class or of its nearest declared ancestor, and whether it is the latter."""
    if step.definition is None:
        return conventions.transforms.get(step.type or ""), True
    for cls in step.definition.lineage:
        declaration = conventions.transforms.get(f"{cls.package}.{cls.name}") or conventions.transforms.get(cls.name)
        if declaration is not None and cls.is_upstream:
            return declaration, cls is not step.definition
    return None, False


def _declared(declaration: Declaration, step: Node) -> Effect:
    try:
        effect = declaration(step)
    except BAD_ARGUMENT:
        return Effect(unknown=("keys", *IMAGE_ASPECTS))
    return effect if _is_on(step, effect) else replace(effect, is_on=False, moves=False)


def _is_on(step: Node, effect: Effect) -> bool:
    """Returns False if the step's probability is 0. A flip may have one for each direction, and is off without any."""
    if effect.role != "flip":
        return bool(step["prob"].value != 0)
    chances = [step[key] for key in CHANCE_KEYS if step[key].written] or [step[key] for key in CHANCE_KEYS]
    return any(any(chance) if list(chance) else bool(chance) for chance in chances)
