"""Finds the config key that is nearest to the cause of a fault."""

from __future__ import annotations

import re

from ..config.node import Node
from ..guest.protocol import BadIndex, Fault, Stage
from ..model.job import Job
from .wording import is_void


def of_violation(job: Job, violation: BadIndex) -> Node | None:
    """The class count of the head at work, if that is what set the range, with or without a background."""
    at = of_fault(job, violation)
    if is_void(violation):
        return at
    heads = [head for head in job.heads if head.copy_of is None and at is not None and at.is_within(head.node)]
    counts = [head.count for head in sorted(heads, key=lambda head: -len(head.node.path))]
    while at is not None and at.parent is not None and at.path[0] == "model":
        counts.append(at["num_classes"])
        at = at.parent
    fitting = (count for count in counts if count.get(int) in (violation.high, violation.high + 1))
    return next(fitting, of_fault(job, violation))


def batch_size(job: Job, stage: Stage) -> Node | None:
    split = job.split(stage.split or "train")
    return split.batch_size if split else None


def of_fault(job: Job, fault: Fault) -> Node | None:
    """The module at fault, else the innermost class at work that the config names, else the stage's section."""
    config, split = job.config, job.split(fault.stage.split or "")
    if fault.stack.modules:
        return _follow(config["model"], fault.stack.modules[0].name.split("."))
    sections = [split.node, *(evaluator.node for evaluator in split.evaluators)] if split else []
    others = [section for section in config if not section.key.endswith(("pipeline", "_dataloader", "_evaluator"))]
    named = [node for section in [*sections, *others] for node in section.walk() if node.type]
    for kind in fault.stack.types:
        for node in named:
            if node.type == kind:
                return node
    if fault.stage.name in ("train", "validate"):
        return config["model"]
    written = [section for section in sections if section.written]
    return next(iter(written[-1:] if fault.stage.name == "evaluate" else written), None)


def loss_named(job: Job, term: str) -> Node:
    """`s0.loss_cls`, `aux.loss_ce` and `loss_rpn_bbox` tell their head and loss by convention."""
    prefix, _, name = term.rpartition(".")
    model = job.config["model"]
    if prefix.startswith(("decode", "aux")):
        kind, _, number = prefix.partition("_")
        return _follow(model, ["decode_head" if kind == "decode" else "auxiliary_head", number, "loss_decode"])
    is_rpn = "rpn_" in name
    losses = [node for node in model.walk() if node.path[-1] == name.replace("rpn_", "")]
    losses = [node for node in losses if ("rpn_head" in node.path) == is_rpn]
    stage = int(prefix[1:]) if re.fullmatch(r"s\d+", prefix) else 0
    return losses[stage] if stage < len(losses) else model


def _follow(node: Node, names: list[str]) -> Node:
    """As far as the config's keys go along a module's path, which they mostly mirror."""
    for name in filter(None, names):
        child = node[int(name) if name.isdigit() else name]
        if not child.written or not isinstance(child.value, (dict, list, tuple)):
            break
        node = child
    return node
