from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Problem, rule

from .class_names import BACKGROUND_NAMES, plain
from .head_counts import reference_dataset


@rule("background-listed", explains=["class-empty"])
def background_listed(job: Job) -> Iterator[Problem]:
    """A detector's classes include the background, which mmdet adds by itself.

    ## Why it matters

    It becomes one more object class that has no objects, and every real class's label is one higher than expected.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    metainfo = dict(classes=('__background__', 'disc', 'square', 'wedge'))
    model = dict(bbox_head=dict(num_classes=4))
    train_dataloader = dict(dataset=dict(metainfo=metainfo))
    val_dataloader = dict(dataset=dict(metainfo=metainfo))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    ```
    """
    if job.framework.description.labels.background != "added" or not any(head.covers for head in job.heads):
        return
    dataset = reference_dataset(job)
    if dataset is None or dataset.classes.things is None:
        return
    name = next((name for name in dataset.classes.names or () if plain(name) in BACKGROUND_NAMES), None)
    if name is None:
        return
    annotated = {
        labels.names[label]
        for _, _, labels in job.labelled()
        for label in labels.counts(labels.selected)
        if labels.names and 0 <= label < len(labels.names)
    }
    if name not in annotated:
        yield Problem(
            "warning",
            f"{name!r} is listed as a class, but {job.framework} adds the background by itself",
            at=dataset.classes.node,
            otherwise="the model has an output for a class of object that doesn't exist",
            help="take it out of the classes, and lower num_classes by one",
            about=[data.node for data in job.datasets],
        )
