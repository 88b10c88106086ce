"""Losses that can't work with their head's channels, or with the labels."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from cfglint.plugin import Fix, Head, Job, LossFault, Node, PixelLosses, Problem, listing, rule

from ..common import AGAINST_A_COUNT, grouped, is_left_over
from ..labels.head_counts import classes_due, doubt_about_count
from ..shared.masks import class_count, find, is_exact, located
from ..shared.segmenters import installed_code, losses_of, pixel_heads
from ..shared.shapes import fills, padded_example


@rule(
    "loss-channels-mismatch",
    follows=["num-classes-mismatch"],
    explains=["class-weight-length", "class-empty"],
    contested_by=AGAINST_A_COUNT,
)
def loss_channels_mismatch(job: Job) -> Iterator[Problem]:
    """A segmentation head's `out_channels` doesn't suit its classes or its loss.

    ## Why it matters

    A head has one channel for each class, or a single one for two classes. The softmax of a single channel is always
    1, so that form needs a sigmoid loss. mmseg's `DiceLoss` doesn't serve: it takes the channel for class 0, while
    prediction takes it for class 1.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(decode_head=dict(out_channels=1))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(decode_head=dict(out_channels=4))
    ```
    """
    kinds = job.framework.description.network.pixel_losses
    if kinds is None:
        return
    faults: list[tuple[Head, LossFault]] = []
    for head in pixel_heads(job):
        count, channels = head.count.get(int), head.node["out_channels"].get(int)
        if count is None or head.node.is_a(*kinds.query_heads):
            continue
        is_binary = channels == 1 and count <= 2
        if channels not in (None, count) and not is_binary:
            yield _against_count(job, head, count)
        else:
            faults += [(head, fault) for fault in _against_losses(job, kinds, head)]
        if count == 1 and head.covers is None:
            yield from _beyond_two_classes(job, head)
    for group in grouped(faults, lambda entry: entry[1].summary).values():
        fault, heads = group[0][1], [head.node for head, _ in group]
        summary = f"{fault.summary}, in {listing([head.key for head in heads])}"
        yield Problem("error", summary, at=fault.at, otherwise=fault.otherwise, help=fault.help, about=heads)


def _against_count(job: Job, head: Head, count: int) -> Problem:
    key = head.node["out_channels"]
    is_count_right = count == classes_due(job, head) and not doubt_about_count(job, head)
    is_safe = is_count_right or is_left_over(key, head.count)
    return Problem(
        "error",
        f"{head.node.type} has out_channels={key.value}, but num_classes={count}",
        at=key,
        otherwise="one channel tells only two classes apart" if key.value == 1 else "building the head raises",
        help=f"set out_channels={count}" + ("" if is_safe else f", or num_classes={max(key.value, 2)}"),
        about=[head.node],
        fix=Fix({key.path: count}, safe=is_safe),
    )


def _against_losses(job: Job, kinds: PixelLosses, head: Head) -> Iterator[LossFault]:
    """The faults of the head's losses. That of a default loss lies at the key that gives the channels."""
    channels_key = head.node["out_channels" if head.node["out_channels"] else "num_classes"]
    for loss in losses_of(job, head):
        fault = kinds.channel_fault(loss, head.channels)
        if fault is not None:
            yield fault if loss.written else replace(fault, at=channels_key)


def _beyond_two_classes(job: Job, head: Head) -> Iterator[Problem]:
    found = find(job, lambda data, _, own: own.targets & (own.label > 1) & (own.exact and data.split == "train"))
    if found:
        problem = Problem(
            "error",
            f"labels above 1 reach {head.node.type}, whose single channel tells only two classes apart",
            at=head.count,
            otherwise="the loss asserts that there are at most 2 classes",
            help="save the background as 0 and the foreground as 1",
        )
        yield located(problem, found)


@rule("class-weight-on-ignored", follows=["class-weight-length"])
def class_weight_on_ignored(job: Job) -> Iterator[Problem]:
    """The installed mmseg can't combine `class_weight` with ignored pixels.

    ## Why it matters

    In mmseg 1.2.0 to 1.2.2, `CrossEntropyLoss` looks up a weight for every pixel, so one ignored pixel, even of
    padding, is an IndexError. The onedl fork fails instead on `avg_non_ignore=True`. cfglint looks for the faulty
    line in the installed source, so a patched copy gets no finding. With no mmseg installed, this is a warning.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(decode_head=dict(loss_decode=dict(type='CrossEntropyLoss', class_weight=[0.5, 1, 1, 1])))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(decode_head=dict(loss_decode=dict(type='CrossEntropyLoss')))
    ```
    """
    kinds = job.framework.description.network.pixel_losses
    bugs = kinds.class_weight_bugs if kinds else None
    if bugs is None or not job.split("train"):
        return
    weighted = [(head, loss) for head in pixel_heads(job) for loss in losses_of(job, head) if bugs.is_exposed(loss)]
    if not weighted:
        return
    source = installed_code(weighted[0][1].definition)
    if source is None or bugs.indexes_by_every_label in source:
        yield from _on_ignored_pixels(job, weighted, bugs.advice, is_installed=source is not None)
    elif all(line in source for line in bugs.masks_twice):
        for key in (loss["avg_non_ignore"] for _, loss in weighted if loss["avg_non_ignore"]):
            yield Problem(
                "error",
                "the installed mmseg can't combine class_weight with avg_non_ignore=True",
                at=key,
                otherwise="the first step raises an IndexError",
                help="set avg_non_ignore=False: with class_weight, this version leaves ignored pixels out anyway",
                fix=Fix({key.path: False}, safe=True),
            )


def _on_ignored_pixels(
    job: Job, weighted: list[tuple[Head, Node]], advice: str, is_installed: bool
) -> Iterator[Problem]:
    void = weighted[0][0].node["ignore_index"].get(int)
    classes = class_count(job) or 0
    if void is None or -classes <= void < classes:
        return
    found = find(job, lambda data, _, labels: (labels.label == void) & (labels.exact and data.split == "train"))
    padding = sorted((fill for fill in fills(job) if fill.label == void), key=lambda fill: not fill.happens)[:1]
    if not found and not padding and all(is_exact(data) for data in job.datasets if data.split == "train"):
        return
    keys = [loss["class_weight"] for _, loss in weighted]
    is_certain = bool(found or (padding and padding[0].happens))
    writes = [f"{fill.writer} fills masks with {void}" for fill in padding if fill.happens]
    problem = Problem(
        "error" if is_certain and is_installed else "warning",
        f"{job.framework} can't combine class_weight with ignored pixels ({void})",
        at=keys[0],
        details=[*writes, *(line for fill in padding for line in padded_example(fill))],
        otherwise=f'training stops at the first of them with "index {void} is out of bounds"',
        help=advice,
        about=[head.node for head, _ in weighted],
        fix=Fix({key.path: None for key in keys}),
    )
    yield located(problem, found) if found else problem
