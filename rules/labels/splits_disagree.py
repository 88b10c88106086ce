from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Dataset, Evaluator, Job, Problem, listing, quoted, rule

from ..common import grouped, source_of, split_word


@rule("splits-disagree", needs_data=True)
def splits_disagree(job: Job) -> Iterator[Problem]:
    """A label stands for one class in training, and for another in a second dataset or in the evaluator.

    ## Why it matters

    Nothing crashes. The model learns mixed-up classes, or its right answers are scored as wrong. COCO files number
    their classes by the order of `categories`, class folders by their sorted names, and the rest by the config.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    val_dataloader = dict(dataset=dict(metainfo=dict(classes=('square', 'disc', 'wedge'))))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    val_dataloader = dict(dataset=dict(metainfo=dict(classes=('disc', 'square', 'wedge'))))
    ```
    """
    parts: list[Dataset | Evaluator] = [*job.datasets, *job.evaluators]
    named = [part for part in parts if _names(part)]
    if named and any(head.covers for head in job.heads):
        for group in grouped(named[1:], _names).values():
            yield from _compared(named[0], group)


def _names(part: Dataset | Evaluator) -> tuple[str, ...]:
    return (part.labels.names or ()) if part.labels and part.labels.facts.complete else ()


def _compared(reference: Dataset | Evaluator, group: list[Dataset | Evaluator]) -> Iterator[Problem]:
    part = group[0]
    ours, theirs = _names(reference), _names(part)
    differing = [label for label, (one, other) in enumerate(zip(ours, theirs)) if one != other]
    if not differing:
        return
    shared = set(ours).intersection(theirs)
    is_shuffled = any(ours[label] in shared or theirs[label] in shared for label in differing)
    pairs = [f"label {label} is {theirs[label]!r}, not {ours[label]!r}" for label in differing[:3]]
    details = [f"there, {listing(pairs, len(differing))}"]
    if lacking := [name for name in ours if name not in shared]:
        details.append(f"it lacks {quoted(lacking)}")
    is_configured = (
        isinstance(part, Dataset) and part.classes.names == theirs and not (part.facts and part.facts.categories)
    )
    at = part.classes.node if isinstance(part, Dataset) and is_configured else part.source_node
    who = "evaluator" if isinstance(part, Evaluator) else "data"
    verb = "puts the classes in another order" if is_shuffled else "names the classes differently"
    harm = "the model learns mixed-up classes" if part.split == "train" else "right predictions are scored as wrong"
    yield Problem(
        "error" if is_shuffled else "warning",
        f"the {split_word(part)} {who} in {source_of(part)} {verb} from {source_of(reference)}",
        at=at if at is not None else part.node,
        details=details,
        otherwise=harm if is_shuffled else None,
        help=f"give both the same classes in the same order: {quoted(ours, limit=6)}",
        about=[other.node for other in group],
    )
