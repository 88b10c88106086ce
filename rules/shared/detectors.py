"""The parts of a detector and of its evaluation, as several rules look for them."""

from __future__ import annotations

from cfglint.plugin import Job, Node


def parts(job: Job, *kinds: str) -> list[Node]:
    """The parts of the model that are of these classes."""
    return [node for node in job.config["model"].walk() if node.type and node.is_a(*kinds)]


def has_stock_heads(job: Job) -> bool:
    """Whether the detector and all its heads are the framework's own, so that what they take and give is known."""
    model = job.config["model"]
    heads = [node for node in model.walk() if node.type and any(str(key).endswith("head") for key in node.path[-2:])]
    heads = [node for node in heads if not str(node.path[-1]).endswith("_cfg")]  # Layers, which may be torch's.
    return model.is_upstream and bool(job.heads) and all(node.is_upstream for node in heads)


def scoring_class(job: Job, scorer: Node) -> str | None:
    """The package and name of the stock class whose method computes the scores; None if it is the project's."""
    method = job.framework.description.evaluation.scoring_method
    owner = scorer.definition.owner(method) if scorer.definition else None
    return f"{owner.package}.{owner.name}" if owner and owner.is_upstream else None


def as_list(value: object) -> list[object]:
    """The entries of a setting that takes one value or several; empty for None."""
    if isinstance(value, (list, tuple)):
        return list(value)
    return [] if value is None else [value]
