from __future__ import annotations

import re
from typing import Iterator, Sequence

from cfglint.plugin import Job, Problem, count, rule

from .loads import source_node, weights_of

TEXT_PARTS = ("language_model", "text_encoder")  # Such a model takes its classes as text, whatever it was trained on.
IDENTIFIER = re.compile(r"n?\d+")  # As ImageNet's folders are named.


@rule("checkpoint-classes-differ", observes=True, follows=["checkpoint-not-loaded"])
def checkpoint_classes_differ(job: Job) -> Iterator[Problem]:
    """A job tests a checkpoint that was trained on other classes than the dataset's, or on another order of them.

    ## Why it matters

    A prediction is scored by its position in the list, so each class is scored against another's labels. Case, spaces
    and underscores in a name don't count. If either list has only numbers or ImageNet's ids, which may stand for the
    other's names, it is a warning.
    """
    weights = weights_of(job)
    if weights is None or not weights.tested_classes or any(job.config["model"][part] for part in TEXT_PARTS):
        return
    load = next((load for load in weights.loads if load.key == ["load_from"]), None)
    if load is None or not load.classes:
        return
    saved, own = _folded(load.classes), _folded(weights.tested_classes)
    if saved == own:
        return
    is_reordered = sorted(saved) == sorted(own)
    label = next((label for label, (theirs, ours) in enumerate(zip(saved, own)) if theirs != ours), None)
    details = []
    if label is not None:
        theirs, ours = load.classes[label], weights.tested_classes[label]
        details.append(f"class {label} is {theirs!r} in the checkpoint and {ours!r} in the dataset")
    if len(saved) != len(own):
        details.append(f"the checkpoint has {count(len(saved), 'class')}, and the dataset has {len(own):,}")
    has_only_ids = any(all(map(IDENTIFIER.fullmatch, names)) for names in (saved, own))
    may_be_same = has_only_ids and len(saved) == len(own) and not is_reordered
    difference = "the dataset's classes in another order" if is_reordered else "other classes than the dataset's"
    yield Problem(
        "warning" if may_be_same else "error",
        f"{load.source} was trained on {difference}",
        at=source_node(job, load),
        details=details,
        otherwise="its predictions are scored against the labels of other classes",
        help="list the dataset's classes as the checkpoint has them, or test a checkpoint that was trained on these",
    )


def _folded(names: Sequence[str]) -> list[str]:
    return [re.sub(r"[\s_-]+", " ", name).strip().casefold() for name in names]
