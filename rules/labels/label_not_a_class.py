from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Problem, near_match, quoted, rule

from ..common import evidence_of, found_in, split_word


@rule("label-not-a-class", explains=["class-empty", "split-empty"], needs_data=True)
def label_not_a_class(job: Job) -> Iterator[Problem]:
    """A plugin's reader finds a name that is not among the dataset's classes.

    ## Why it matters

    The dataset has no label for it, and raises or drops the annotation. Where your dataset leaves names out on
    purpose, have the reader leave them out too.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(ann_file='train.txt'))
    val_dataloader = val_cfg = val_evaluator = None
    ```

    ```toml cfglint.toml
    plugins = ["words.py"]
    ```

    ```python words.py
    from cfglint.plugin import Annotation, reader

    @reader('CocoDataset')
    def read(path):
        with open(path) as lines:
            return [Annotation('001.jpg', word) for word in lines.read().split()]
    ```

    ## Wrong

    ```text sample_configs/data/coco/train.txt
    disc square wedge Wedge
    ```

    ## Right

    ```text sample_configs/data/coco/train.txt
    disc square wedge wedge
    ```
    """
    for dataset, facts, labels in job.labelled():
        names = dataset.classes.names
        if names and dataset.source and dataset.source.plugin and facts.unit != "pixel" and None in labels.of_value:
            strays = [str(value) for value, label in zip(facts.values, labels.of_value) if label is None]
            meant = near_match(strays[0], names)
            yield Problem(
                "error",
                f"the {split_word(dataset)} data uses {quoted(strays)}, which the classes don't list",
                at=dataset.classes.node,
                details=[f"found in {found_in(dataset, ~labels.selected)}"],
                otherwise="the dataset raises on them, or drops them",
                help=f"did you mean {meant!r}?" if meant else "add the class, or correct the annotations",
                about=[dataset.node],
                evidence=list(evidence_of(dataset, ~labels.selected)),
            )
