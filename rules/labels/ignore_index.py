"""The ignored label, of which each head, some losses and the metric have a copy of their own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator, Mapping

from cfglint.plugin import Fix, IgnoreKey, Job, Node, Problem, listing, rule

from ..common import grouped
from ..shared.masks import (
    WHITE,
    Found,
    class_count,
    find,
    is_exact,
    is_scored,
    is_scored_apart,
    located,
    segmentation_sets,
    severity_by_share,
    with_value,
)
from ..shared.segmenters import losses_of, pixel_heads
from ..shared.shapes import Fill, fills, padded_example

VOID_NAMES = ("void", "ignore", "unlabel", "unknown", "undefined", "nodata", "no_data", "no data", "unannotated")
CRASH = 'training stops on them, with "Target is out of bounds" or a device-side assert'


@dataclass
class Ignorer:
    """Something that skips one label in a split. Its `role` is "head", "loss", "metric" or "transform"."""

    key: Node
    owner: Node
    role: str
    split: str = "train"


def _ignorers(job: Job) -> list[Ignorer]:
    """Each part of a segmenter that skips a known label: the heads and their losses first."""
    conventions, ignorers = job.framework.description.labels, []
    for head in pixel_heads(job):
        assert head.ignore is not None
        ignorers.append(Ignorer(head.ignore, head.node, "head"))
        ignorers += _among(losses_of(job, head), conventions.ignoring_losses, "loss")
    for dataset in segmentation_sets(job):
        if dataset.split == "train":
            steps = [step for step in dataset.pipeline if step.is_upstream]
            ignorers += _among(steps, conventions.ignoring_transforms, "transform")
        if is_scored_apart(job, dataset):
            ignorers.append(Ignorer(dataset.node["ignore_index"], dataset.node, "metric", dataset.split))
        elif is_scored(job, dataset):
            metrics = [evaluator.node for evaluator in job.evaluators if evaluator.split == dataset.split]
            ignorers += _among(metrics, conventions.ignoring_metrics, "metric", dataset.split)
    return list({ignorer.key: ignorer for ignorer in ignorers if ignorer.key.get(int) is not None}.values())


def _among(nodes: list[Node], keys: Mapping[str, IgnoreKey], role: str, split: str = "train") -> Iterator[Ignorer]:
    for node in nodes:
        ignore = keys.get(node.type or "")
        if ignore is None or (ignore.unless and node[ignore.unless[0]].value == ignore.unless[1]):
            continue
        yield Ignorer(node[ignore.key], node, role, split)


def _stated(ignorers: list[Ignorer]) -> str:
    return listing([f"{ignorer.key.key} is {ignorer.key.value}" for ignorer in ignorers], limit=6)


def _labelled(job: Job, label: int, splits: set[str]) -> Found:
    return find(job, lambda dataset, _, labels: (labels.label == label) & (labels.exact and dataset.split in splits))


@rule("ignore-index-mismatch", follows=["class-ignored"], explains=["label-out-of-range"])
def ignore_index_mismatch(job: Job) -> Iterator[Problem]:
    """One part of the job ignores a label that a head, loss or metric takes for a class.

    ## Why it matters

    Nothing hands `ignore_index` on: each head, the metric and some losses have their own, which is 255 by default.
    mmseg 1 never reads the dataset's. A head that meets the label stops the job, and a metric counts those pixels
    as errors.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    val_evaluator = dict(ignore_index=4)
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    val_evaluator = dict(ignore_index=255)
    ```
    """
    ignorers, classes = _ignorers(job), range(class_count(job) or 0)
    unread = [data.node["ignore_index"] for data in segmentation_sets(job) if not is_scored_apart(job, data)]
    unread = [key for key in unread if key.written and key.get(int) is not None]
    sources = [*(ignorer.key for ignorer in ignorers if ignorer.role != "transform"), *unread]
    doubts = []
    for label, keys in grouped(sources, lambda key: key.value).items():
        others = [ignorer for ignorer in ignorers if ignorer.key.value != label]
        found = [] if label in classes else _labelled(job, label, {ignorer.split for ignorer in others})
        is_unseen = not all(map(is_exact, job.datasets)) and any(key.written for key in keys) and label not in classes
        has_no_effect = keys[0] in unread and label != WHITE and bool(ignorers)
        if found:
            splits = {dataset.split for dataset, _ in found}
            yield located(_mismatch(job, keys[0], [one for one in others if one.split in splits], found), found)
        elif others and (is_unseen or has_no_effect):
            doubts.append(_mismatch(job, keys[0], others, found))
    yield from doubts[:1]


def _mismatch(job: Job, source: Node, ignorers: list[Ignorer], found: Found) -> Problem:
    ignorers = sorted(ignorers, key=lambda ignorer: ignorer.role == "transform")
    label, roles = source.value, {ignorer.role for ignorer in ignorers}
    scored = [(dataset, rows) for dataset, rows in found if dataset.split != "train"]
    if roles & {"head", "loss"}:
        otherwise = CRASH if "head" in roles and label >= (class_count(job) or 0) else "those pixels are learned"
    else:
        otherwise = "those pixels count as errors" if "metric" in roles else "the transform takes them for a class"
    return Problem(
        "error" if found and roles & {"head", "loss"} else severity_by_share(job, scored),
        f"{source.key} is {label}, but {ignorers[0].owner.type} doesn't ignore that label",
        at=ignorers[0].key,
        details=[_stated(ignorers)],
        otherwise=otherwise,
        help=f"set {ignorers[0].key.path[-1]}={label} there too; each part reads only its own",
        about=[ignorer.owner for ignorer in ignorers],
        related=[(source.key, source)],
        fix=Fix({ignorer.key.path: label for ignorer in ignorers}),
    )


@rule("fill-not-ignored", follows=["ignore-index-mismatch"], explains=["label-out-of-range"])
def fill_not_ignored(job: Job) -> Iterator[Problem]:
    """Padding, a transform or the loader writes a label that a head doesn't ignore.

    ## Why it matters

    They write 255 unless told otherwise, whatever the heads' `ignore_index` is; `reduce_zero_label` and class subsets
    always do. Training stops at the first padded sample. A fill that is a class's label teaches the model that
    borders are that class, which is a warning.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(data_preprocessor=dict(size=(64, 64), seg_pad_val=-1))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(data_preprocessor=dict(size=(64, 64), seg_pad_val=255))
    ```
    """
    ignorers = [ignorer for ignorer in _ignorers(job) if ignorer.role in ("head", "loss")]
    for label, group in grouped(fills(job), lambda fill: fill.label).items():
        others = [ignorer for ignorer in ignorers if ignorer.key.value != label]
        if others:
            yield _unignored(job, sorted(group, key=lambda fill: not fill.happens), others, others == ignorers)
    others = [ignorer for ignorer in ignorers if ignorer.key.value != WHITE]
    found = find(
        job,
        lambda dataset, facts, labels: (
            with_value(facts, lambda value: value % 256 != WHITE)
            & (labels.label == WHITE)
            & (labels.exact and dataset.split == "train")
        ),
    )
    if found and others:
        problem = Problem(
            "error",
            f"reduce_zero_label and class subsets always write 255, which {others[0].owner.type} doesn't ignore",
            at=others[0].key,
            details=[_stated(others)],
            otherwise=CRASH,
            help="leave ignore_index at 255",
            fix=Fix({ignorer.key.path: WHITE for ignorer in others}),
        )
        yield located(problem, found)


def _unignored(job: Job, group: list[Fill], ignorers: list[Ignorer], blames_fill: bool) -> Problem:
    first, ignored = group[0], ignorers[0].key.value
    names = first.dataset.classes.names or ()
    is_class = 0 <= first.label < (len(names) or WHITE)
    learned = f"the fill is learned as {names[first.label]!r}" if is_class and names else None
    keys = list(dict.fromkeys(fill.key for fill in group))
    stated = f"{'pad_val.seg' if first.key.path[-1] == 'seg' else first.key.path[-1]}={first.label}"
    can_assign = all(key.parent is not None and isinstance(key.parent.value, dict) for key in keys)
    change = {key.path: ignored for key in keys} if blames_fill else {one.key.path: first.label for one in ignorers}
    return Problem(
        "error" if first.happens and not is_class else "warning",
        f"{first.writer} fills masks with {stated}, which {ignorers[0].owner.type} doesn't ignore",
        at=first.key if blames_fill else ignorers[0].key,
        details=[_stated(ignorers), *padded_example(first), *(f"{key.key} is the same" for key in keys[1:])],
        otherwise=learned if is_class else CRASH,
        help=f"set {listing([key.key for key in keys])} to {ignored}" if blames_fill else f"ignore {first.label} there",
        about=keys if blames_fill else [ignorer.owner for ignorer in ignorers],
        fix=Fix(change) if can_assign else None,
    )


@rule("class-ignored", explains=["class-empty"])
def class_ignored(job: Job) -> Iterator[Problem]:
    """`ignore_index` is the label of one of the classes.

    ## Why it matters

    A head never learns the class that it ignores. If the metric still scores it, all its pixels count against the
    other classes, and that is an error. A class that both ignore is fine when its name says that it is void.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(decode_head=dict(ignore_index=0))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(decode_head=dict(ignore_index=255))
    ```
    """
    ignorers = [ignorer for ignorer in _ignorers(job) if ignorer.role in ("head", "metric")]
    names = next((dataset.classes.names for dataset in job.datasets), None) or ()
    for label, group in grouped(ignorers, lambda ignorer: ignorer.key.value).items():
        if not 0 <= label < len(names):
            continue
        is_unlearned = group[0] is ignorers[0] and group[0].role == "head"
        scorers = [ignorer for ignorer in ignorers if ignorer.role == "metric" and ignorer not in group]
        found = _labelled(job, label, {ignorer.split for ignorer in scorers}) if is_unlearned else []
        if not found and any(word in names[label].lower() for word in VOID_NAMES):
            continue
        problem = Problem(
            severity_by_share(job, found),
            f"ignore_index={label} makes {group[0].owner.type} ignore the class {names[label]!r}",
            at=group[0].key,
            details=[f"the metric still scores it: {_stated(scorers)}"] if found else [],
            otherwise="the model never predicts that class" if is_unlearned else "that class is left out there",
            help="leave ignore_index at 255; to drop the value 0, take its class out and set reduce_zero_label=True",
            about=[*(ignorer.owner for ignorer in group), *(dataset.node for dataset in job.datasets)],
            fix=Fix({ignorer.key.path: WHITE for ignorer in group}),
        )
        yield located(problem, found) if found else problem
