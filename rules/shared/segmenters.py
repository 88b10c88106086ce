"""The parts of a segmenter that several rules look at: its heads and their losses."""

from __future__ import annotations

from cfglint.plugin import Definition, Head, Job, Node


def pixel_heads(job: Job) -> list[Head]:
    """The heads that are known to train on the masks' labels."""
    if job.framework.description.network.pixel_losses is None:
        return []
    return [head for head in job.heads if head.ignore is not None]


def losses_of(job: Job, head: Head) -> list[Node]:
    """The stock losses that compare the head's channels with the mask."""
    kinds = job.framework.description.network.pixel_losses
    if kinds is None or head.node.is_a(*kinds.query_heads):
        return []
    losses = [loss for loss in head.node["loss_decode"].each() if loss.is_upstream]
    return [loss for loss in losses if loss.definition and loss.definition.package == kinds.package]


def installed_code(definition: Definition | None) -> str | None:
    """The file of a class, without comments or white space. None where the catalogue stands in."""
    file = definition.location.file if definition else None
    if file is None:
        return None
    with open(file, encoding="utf-8", errors="replace") as lines:
        return "".join("".join(line.partition("#")[0] for line in lines).split())


def stock_segmenter(job: Job) -> Node | None:
    """The model, if it is the framework's own and its decode heads give each pixel a class."""
    model, kinds = job.config["model"], job.framework.description.network.stages.segmenters
    return model if job.heads and model.is_upstream and model.is_a(*kinds) else None
