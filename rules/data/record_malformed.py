"""Records of a dataset's own parser that the framework's loaders can't use."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Problem, count, listing, rule

from ..common import grouped, shown_sample, source_of, split_word

# For each kind of defect: what is wrong with the records, and the remedy.
FLAWS = {
    "record-raises": ("that can't be read", "correct those annotations, or the code that parses them"),
    "record-key": ("without a key that the loader needs", "have the parser set that key in every record"),
    "record-boxes": (
        "whose boxes are malformed",
        "give each box as x1, y1, x2, y2; for an array, reshape(-1, 4) also suits an image with no boxes",
    ),
    "record-labels": ("whose labels are malformed", "give each label as its class's number; an array must be int64"),
}


@rule("record-malformed", explains=["annotations-lost", "class-empty", "split-empty"], needs_data=True)
def record_malformed(job: Job) -> Iterator[Problem]:
    """A dataset's own parser gives a record that lacks a key, or has boxes or labels of the wrong shape or type.

    ## Why it matters

    The job trains until it draws that sample, and then stops inside a transform or a loss, with an error that names
    neither the sample nor the parser. In mmdet 2, the usual cause is `np.array([])` for an image with no objects: its
    shape is `(0,)`, where the transforms need `(0, 4)`.

    The records come from the dry run, which then puts such a sample in a batch. If that goes through, there is no
    finding.
    """
    found = [
        (kind, dataset, facts)
        for dataset, facts, labels in job.labelled()
        for kind in facts.defects
        if kind in FLAWS and labels.exact
    ]
    for kind, group in grouped(found, lambda item: item[0]).items():
        (_, dataset, facts), (fault, advice) = group[0], FLAWS[kind]
        defect, total = facts.defects[kind], count(len(facts.images), f"{split_word(dataset)} record")
        others = [f"likewise in {source_of(other)}, {own.defects[kind].examples[0]}" for _, other, own in group[1:]]
        yield Problem(
            "error",
            f"{dataset.node.type} gives {defect.count:,} of {total} {fault}",
            at=dataset.node["type"],
            details=[listing(defect.examples, defect.count), *others],
            otherwise="the job stops at the first of them that it draws",
            help=advice,
            about=[other.node for _, other, _ in group],
            evidence=[shown_sample(other, own.defects[kind].samples[0]) for _, other, own in group],
            doubt="this pipeline and model may not mind",
        )
