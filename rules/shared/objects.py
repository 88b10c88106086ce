"""What the rules about the size and the number of a detector's objects share."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import Job, Magnification, Node, Objects, Problem, count, listing, objects_of, quoted

from ..common import EXAMPLES_SHOWN, MATERIAL_SHARE, evidence_of, split_word

Rows = NDArray[np.bool_]
MISPLACED_BOXES = ("box-convention", "box-degenerate", "image-size-mismatch")
FEWEST_OF_A_CLASS = 10


def model_settings(job: Job, key: str) -> Node:
    """Returns the model's `train_cfg` or `test_cfg`, wherever the config keeps it."""
    own = job.config["model"][key]
    return job.config[key] if not own and job.framework.description.network.heads.settings_at_top_level else own


def followed(job: Job) -> Iterator[tuple[Objects, Magnification]]:
    """Yields the objects whose size in the model is known. A step that hides it is recorded as a gap."""
    for objects in objects_of(job):
        if objects.magnification:
            yield objects, objects.magnification
        elif objects.hidden_by is not None:
            what = f"the objects' sizes in {objects.trace.dataset.node.key}"
            job.skip(what, f"cfglint can't follow them through {objects.hidden_by.type}")


def telling_share(objects: Objects, rows: Rows, of_split: float, of_class: float) -> str | None:
    """Returns these rows' count in words, if they are over a share of the split, or of a class that isn't rare."""
    dataset, found, total = objects.trace.dataset, np.count_nonzero(rows), int(np.count_nonzero(objects.counted))
    assert dataset.labels
    share = f"{found:,} of {count(total, f'{split_word(dataset)} object')}"
    if found > of_split * total:
        return share
    fewest = max(FEWEST_OF_A_CLASS, MATERIAL_SHARE * total)
    if found < of_class * fewest:
        return None
    totals, names = dataset.labels.counts(objects.counted), dict(enumerate(dataset.labels.names or ()))
    hit = [
        names.get(label, label)
        for label, own in dataset.labels.counts(rows).items()
        if totals[label] >= fewest and own > of_class * totals[label]
    ]
    return f"{share} (most of {quoted(hit)})" if hit else None


def problem_of(
    objects: Objects, magnification: Magnification, rows: Rows, summary: str, at: Node, otherwise: str, help: str
) -> Problem:
    """Returns the warning about these rows, with the first of them in each of a few images."""
    dataset = objects.trace.dataset
    assert dataset.facts
    samples = dataset.facts.samples_of(rows)
    shown = np.array([np.argmax(rows & (dataset.facts.sample == sample)) for sample in samples[:EXAMPLES_SHOWN]])
    examples = []
    for row, width, height in zip(shown, *objects.resized(magnification.usual, shown)):
        stored, resized = _spelled(objects.widths[row], objects.heights[row]), _spelled(width, height)
        size = stored if stored == resized else f"{stored}, resized to {resized}"
        examples.append(f"{dataset.facts.images[dataset.facts.sample[row]]} ({size} px)")
    return Problem(
        "warning",
        summary if objects.trace.hook is None else f"after {objects.trace.hook.type}, {summary}",
        at=at,
        details=[f"they are in {listing(examples, len(samples))}"],
        otherwise=otherwise,
        help=help,
        about=[dataset.node],
        evidence=list(evidence_of(dataset, rows)),
        silent=True,
    )


def _spelled(width: float, height: float) -> str:
    return " x ".join(f"{round(float(side), 1 if side < 10 else 0):g}" for side in (width, height))


def as_one(problems: Sequence[Problem]) -> Iterator[Problem]:
    """Yields the first problem, with the others as its details."""
    if not problems:
        return
    first, *others = problems
    elsewhere = [other.at for other in others if other.at is not None and other.at != first.at]
    yield replace(
        first,
        details=[*first.details, *(f"likewise, {other.summary}" for other in others)],
        about=[node for problem in problems for node in problem.about],
        related=[*first.related, *(("and here", place) for place in elsewhere)],
    )
