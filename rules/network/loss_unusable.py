"""Losses that a segmentation head can't call, or leaves out of the total."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from cfglint.plugin import Facts, Fix, Head, Job, Labels, Node, PixelLosses, Problem, rule

from ..shared.masks import find, located, rows_of
from ..shared.segmenters import installed_code, losses_of, pixel_heads
from ..shared.shapes import batch_size

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

FIRST_STEP = "the first training step raises"


@rule("loss-unusable", follows=["loss-channels-mismatch"])
def loss_unusable(job: Job) -> Iterator[Problem]:
    """A segmentation head can't call its loss, or leaves it out of the total.

    ## Why it matters

    `OhemCrossEntropy` and `BoundaryLoss` were written for PIDNet and DDRNet. Every other head also passes `weight`
    and `ignore_index`, and the first step raises a TypeError. mmdet's losses lack the `loss_name` that a head asks
    for. `OHEMPixelSampler` needs a loss that gives and takes one value for each pixel.

    A loss whose `loss_name` doesn't contain "loss" is logged, and never trained on.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(decode_head=dict(loss_decode=dict(type='OhemCrossEntropy')))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(decode_head=dict(sampler=dict(type='OHEMPixelSampler')))
    ```
    """
    kinds = job.framework.description.network.pixel_losses
    if kinds is None:
        return
    heads = [head for head in pixel_heads(job) if not head.node.is_a(*kinds.self_calling_heads, *kinds.query_heads)]
    for head in heads:
        losses = losses_of(job, head)
        yield from _left_out(head, losses)
        yield from _uncallable(kinds, head)
        for fault in kinds.sampler_faults(head.node["sampler"], losses, head.channels):
            yield Problem("error", fault.summary, at=fault.at, otherwise=fault.otherwise, help=fault.help)
    binary = [head for head in heads if head.channels == 1 and any(map(kinds.is_sigmoid_entropy, losses_of(job, head)))]
    if binary:
        yield from _without_pixels(job, binary[0])


def _left_out(head: Head, losses: list[Node]) -> Iterator[Problem]:
    names = [loss["loss_name"] for loss in losses if "loss" not in (loss["loss_name"].get(str) or "loss")]
    for name in names:
        yield Problem(
            "error" if len(names) == len(head.node["loss_decode"].each()) else "warning",
            f"loss_name={name.value!r} doesn't contain 'loss', so it is left out of the total",
            at=name,
            otherwise="it is logged, and nothing is learned from it",
            help=f"name it 'loss_{name.value}'",
            fix=Fix({name.path: f"loss_{name.value}"}),
            silent=True,
        )


def _uncallable(kinds: PixelLosses, head: Head) -> Iterator[Problem]:
    for loss in head.node["loss_decode"].each():
        if loss.is_upstream and loss.type in kinds.unweighted:
            summary = f"{head.node.type} passes weight and ignore_index to {loss.type}, which takes neither"
            advice = "use CrossEntropyLoss; for hard pixels, give the head sampler=dict(type='OHEMPixelSampler')"
            yield Problem("error", summary, at=loss["type"], otherwise=FIRST_STEP, help=advice)
        elif _lacks_name(loss) and _reads_names(head.node):
            summary = f"{head.node.type} reads the loss_name of its loss, and {loss['type'].value} has none"
            advice = "use one of mmseg's losses, or give the class a loss_name that starts with 'loss_'"
            yield Problem("error", summary, at=loss["type"], otherwise=FIRST_STEP, help=advice)


def _reads_names(head: Node) -> bool:
    """Whether the head reads the `loss_name` of its losses, as one of an older or patched mmseg may not."""
    code = installed_code(head.definition.owner("cls_seg")) if head.definition else None
    return head.is_upstream and (code is None or ".loss_name" in code)


def _lacks_name(loss: Node) -> bool:
    known = loss.definition
    if known is None or not known.is_complete or known.owner("loss_name") or known.owner("__getattr__"):
        return False
    return not any(cls.assigns("loss_name", "__dict__") or cls.mentions("loss_name") for cls in known.lineage)


def _without_pixels(job: Job, head: Head) -> Iterator[Problem]:
    """For one channel, the sigmoid loss takes the largest label that isn't ignored, and there may be none."""
    found = find(job, lambda data, *read: _wholly_ignored(*read) & (data.split == "train" and not data.wrappers))
    for dataset, rows in found:
        size = batch_size(job, dataset)
        if dataset.facts and len(dataset.facts.samples_of(rows)) >= size:
            problem = Problem(
                "error" if size == 1 else "warning",
                f"a batch can hold only ignored pixels, which the sigmoid loss of {head.node.key} can't take",
                otherwise='training stops with "Expected reduction dim to be specified for input.numel() == 0"',
                help="leave those masks out, or give the head two channels",
            )
            yield located(problem, found)


def _wholly_ignored(facts: Facts, labels: Labels) -> NDArray[np.bool_]:
    rows: NDArray[np.bool_] = ~rows_of(facts, facts.samples_of(labels.label != labels.void)) & labels.exact
    return rows
