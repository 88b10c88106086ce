"""Finds the config key that is nearest to the cause of a fault."""

from __future__ import annotations

import re
from functools import reduce
from operator import getitem
from typing import Sequence

from ..config.node import Node
from ..guest.protocol import BadIndex, Fault, Stage
from ..model.job import Job
from .wording import is_void

CLASS_COUNTS = ("num_classes", "num_keypoints", "num_joints")


def of_violation(job: Job, violation: BadIndex) -> Node | None:
    """The class count of the head at work, if that is what set the range, with or without a background."""
    at = of_fault(job, violation)
    if at is None or is_void(violation):
        return at
    heads = [head for head in job.heads if head.copy_of is None and at.is_within(head.node)]
    counts = [head.count for head in sorted(heads, key=lambda head: -len(head.node.path))]
    counts += [node[name] for node in enclosing(at) for name in CLASS_COUNTS]
    return next((count for count in counts if count.get(int) in (violation.high, violation.high + 1)), at)


def enclosing(node: Node) -> list[Node]:
    """The node and what holds it, innermost first, without the root."""
    return [node, *enclosing(node.parent)] if node.parent is not None else []


def pipeline(job: Job, stage: Stage) -> Node | None:
    """The steps that finish the samples of the split at work, if the config has any."""
    split = job.split(stage.split or "")
    pipelines = [node["pipeline"] for node in split.node.walk()] if split else []
    outer = next((node for node in pipelines if node.written), None)
    nested = outer[-1]["transforms"] if outer is not None else None
    return nested if nested is not None and nested.written else outer


def batch_size(job: Job, stage: Stage) -> Node | None:
    split = job.split(stage.split or "train")
    return split.batch_size if split else None


def node_at(job: Job, key: Sequence[str | int]) -> Node:
    return reduce(getitem, key, job.config)


def of_fault(job: Job, fault: Fault) -> Node | None:
    """The dict of the innermost part that was at work or being built, else the stage's section."""
    config, split = job.config, job.split(fault.stage.split or "")
    parts = [node for node in (node_at(job, part.key) for part in fault.stack.parts) if node.written]
    evaluators = [evaluator.node for evaluator in split.evaluators if evaluator.node.written] if split else []
    if fault.stage.name == "evaluate" and split:  # With mmcv 1.x the dataset does the evaluator's work.
        parts = [part for part in parts if not part.is_within(split.node) and len(part.path) > 1] + evaluators[-1:]
    if parts:
        return parts[0]
    if fault.stack.modules:  # A copy, as a teacher may be, was built by no registry.
        return _follow(config["model"], fault.stack.modules[0].name.split("."))
    if fault.stage.name in ("train", "validate"):
        return config["model"]
    return split.node if split and split.node.written else None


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
