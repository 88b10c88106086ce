"""Losses that can't work with their head's channels, or with the labels."""

from __future__ import annotations

from typing import Iterator, Tuple

from cfglint.plugin import Fix, Head, Job, Node, Problem, listing, rule

from ..common import AGAINST_A_COUNT, grouped, is_left_over
from ..labels.head_counts import classes_due, doubt_about_count
from ..shared.masks import class_count, find, is_exact, located
from ..shared.segmenters import (
    QUERY_HEADS,
    fills,
    installed_code,
    is_sigmoid_entropy,
    losses_of,
    padded_example,
    pixel_heads,
)

# How each line that has the bug reads, without its white space.
INDEXES_BY_EVERY_LABEL = "torch.stack([class_weight[cls]forclsinlabel])"
MASKS_TWICE = ("class_weight[label[label!=ignore_index]]", "label_weights[label==ignore_index]")
RAISES = "the loss raises on the first batch"
Fault = Tuple[Node, str, str, str]  # The key, the summary, what happens otherwise, and the advice.
SIGMOID_ENTROPY = "dict(type='CrossEntropyLoss', use_sigmoid=True)"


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
    faults = []
    for head in pixel_heads(job):
        count, key = head.count.get(int), head.node["out_channels"]
        if count is None or head.node.is_a(*QUERY_HEADS):
            continue
        if key.get(int) not in (None, count) and (key.value != 1 or count > 2):
            is_count_right = count == classes_due(job, head) and not doubt_about_count(job, head)
            is_safe = is_count_right or is_left_over(key, head.count)
            yield Problem(
                "error",
                f"{head.node.type} has out_channels={key.value}, but num_classes={count}",
                at=key,
                otherwise="one channel tells only two classes apart" if key.value == 1 else "building the head raises",
                help=f"set out_channels={count}" + ("" if is_safe else f", or num_classes={max(key.value, 2)}"),
                about=[head.node],
                fix=Fix({key.path: count}, safe=is_safe),
            )
        else:
            faults += [(head, fault) for loss in losses_of(head) if (fault := _against_loss(head, loss))]
        if count == 1 and head.covers is None:
            yield from _beyond_two_classes(job, head)
    for group in grouped(faults, lambda entry: entry[1][1:]).values():
        (at, summary, otherwise, advice), heads = group[0][1], [head.node for head, _ in group]
        places = listing([head.key for head in heads])
        yield Problem("error", f"{summary}, in {places}", at, otherwise=otherwise, help=advice, about=heads)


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


def _against_loss(head: Head, loss: Node) -> Fault | None:
    fault = _single_channel_fault(loss) if head.channels == 1 else _many_channels_fault(loss, head.channels)
    if fault is None or loss.written:
        return fault
    return (head.node["out_channels" if head.node["out_channels"] else "num_classes"], *fault[1:])


def _single_channel_fault(loss: Node) -> Fault | None:
    if loss.type == "CrossEntropyLoss" and loss["use_sigmoid"].value is False:
        summary = "one output channel (out_channels=1) meets a softmax CrossEntropyLoss"
        return loss["use_sigmoid"], summary, "the loss is 0 on label 0, and raises on label 1", "set use_sigmoid=True"
    advice = f"give the head two channels (num_classes=2, without out_channels), or use {SIGMOID_ENTROPY}"
    if loss.type == "DiceLoss" and loss["naive_dice"].value is not None:
        summary = "DiceLoss trains a single output channel (out_channels=1) on the background"
        return loss["type"], summary, "prediction reads it as the foreground, so the masks come out inverted", advice
    if loss.type in ("DiceLoss", "TverskyLoss") or loss["loss_type"].value == "multi_class":
        summary = f"{loss.type} takes the softmax of a single output channel (out_channels=1)"
        otherwise = RAISES if loss.type == "LovaszLoss" else "that is always 1, so this loss teaches nothing"
        return loss["type"], summary, otherwise, advice
    return None


def _many_channels_fault(loss: Node, channels: int | None) -> Fault | None:
    alphas = len(loss["alpha"].get(list) or ())
    if loss.type == "FocalLoss" and alphas not in (0, 1, channels):
        summary = f"FocalLoss has {alphas} values of alpha for {channels} output channels"
        return loss["alpha"], summary, RAISES, "give one for each class, or a single float"
    if loss.type == "LovaszLoss" and loss["loss_type"].value == "binary":
        summary = "a binary LovaszLoss meets several output channels"
        return loss["loss_type"], summary, RAISES, "set loss_type='multi_class', or out_channels=1"
    weights = loss["class_weight"].get(list) or loss["class_weight"].get(tuple) or ()
    is_flat = len(weights) > 1 and all(isinstance(weight, (int, float)) for weight in weights)
    if is_sigmoid_entropy(loss) and is_flat:
        summary = "with use_sigmoid=True, class_weight is spread along the image's width and not over the channels"
        return loss["class_weight"], summary, RAISES, "set use_sigmoid=False, or write each weight as [[weight]]"
    return None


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
    weighted = [(head, loss) for head in pixel_heads(job) for loss in losses_of(head) if _is_weighted(loss)]
    if not weighted or job.framework.era < 3 or not job.split("train"):
        return
    source = installed_code(weighted[0][1].definition)
    if source is None or INDEXES_BY_EVERY_LABEL in source:
        yield from _on_ignored_pixels(job, weighted, is_installed=source is not None)
    elif all(line in source for line in MASKS_TWICE):
        for key in (loss["avg_non_ignore"] for _, loss in weighted if loss["avg_non_ignore"]):
            yield Problem(
                "error",
                "the installed mmseg can't combine class_weight with avg_non_ignore=True",
                at=key,
                otherwise="the first step raises an IndexError",
                help="set avg_non_ignore=False: with class_weight, this version leaves ignored pixels out anyway",
                fix=Fix({key.path: False}, safe=True),
            )


def _is_weighted(loss: Node) -> bool:
    is_softmax = loss.type == "CrossEntropyLoss" and not loss["use_sigmoid"] and not loss["use_mask"]
    return is_softmax and bool(loss["class_weight"]) and loss["reduction"].value == "mean"


def _on_ignored_pixels(job: Job, weighted: list[tuple[Head, Node]], is_installed: bool) -> Iterator[Problem]:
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
        help="remove class_weight, or install a version without the bug: mmseg 1.1.2 or onedl-mmsegmentation",
        about=[head.node for head, _ in weighted],
        fix=Fix({key.path: None for key in keys}),
    )
    yield located(problem, found) if found else problem
