"""The order of a COCO file's categories, which is the order of the labels."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Problem, listing, quoted, rule

from ..common import grouped, source_of
from .class_names import named_by_config


@rule("class-order", follows=["splits-disagree"], needs_data=True)
def class_order(job: Job) -> Iterator[Problem]:
    """The config lists the classes in another order than the COCO file does.

    ## Why it matters

    Labels follow the file, and the names that are shown and saved in the checkpoint follow the config. The scores are
    right, but every use of the model reports the wrong names. A model that is prompted with the names, through
    `return_classes`, also learns them wrong, which is an error.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    metainfo = dict(classes=('wedge', 'disc', 'square'))
    train_dataloader = dict(dataset=dict(metainfo=metainfo))
    val_dataloader = dict(dataset=dict(metainfo=metainfo))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```
    """
    orders = {data: (names, labels.names or ()) for data, names, labels in named_by_config(job)}
    for (names, real), datasets in grouped(orders, orders.__getitem__).items():
        if names == real or sorted(names) != sorted(real):
            continue
        dataset = datasets[0]
        moved = [f"label {at} is {real[at]!r}, not {name!r}" for at, name in enumerate(names) if name != real[at]]
        is_prompted = any(data.node["return_classes"] for data in datasets)
        is_own = all(isinstance(data.classes.node.value, (list, tuple)) for data in datasets)
        yield Problem(
            "error" if is_prompted else "warning",
            f"the classes are in another order than the categories of {source_of(dataset)}",
            at=dataset.classes.node,
            details=[f"labels follow the file, so {listing(moved)}"],
            otherwise="each prompt is paired with another class" if is_prompted else "predictions get the wrong names",
            help=f"list them in the file's order: {quoted(real, limit=8)}",
            about=[data.node for data in datasets],
            fix=Fix({data.classes.node.path: real for data in datasets}) if is_own else None,
        )


@rule("things-after-stuff", explains=["class-order"], needs_data=True)
def things_after_stuff(job: Job) -> Iterator[Problem]:
    """A panoptic file lists a stuff category before a thing category.

    ## Why it matters

    Labels follow the file's order, and every panoptic head takes the lowest ones for things. Nothing checks that, so
    things are learned and predicted as stuff, and stuff as things.

    ## Given

    ```python config.py
    default_scope = 'mmdet'
    train_dataloader = dict(dataset=dict(
        type='CocoPanopticDataset', ann_file='train.json', data_prefix=dict(img='', seg=''),
        metainfo=dict(classes=('car', 'sky'))))
    ```

    ```image 1.jpg
    64 x 48
    ```

    ## Wrong

    ```text train.json
    {"categories": [{"id": 1, "name": "sky", "isthing": 0}, {"id": 2, "name": "car", "isthing": 1}],
     "images": [{"id": 1, "file_name": "1.jpg", "width": 64, "height": 48}],
     "annotations": [{"image_id": 1, "file_name": "1.png", "segments_info": [
       {"id": 1, "category_id": 1, "bbox": [0, 0, 64, 20], "area": 1280, "iscrowd": 0},
       {"id": 2, "category_id": 2, "bbox": [9, 24, 20, 20], "area": 400, "iscrowd": 0}]}]}
    ```

    ## Right

    ```text train.json
    {"categories": [{"id": 2, "name": "car", "isthing": 1}, {"id": 1, "name": "sky", "isthing": 0}],
     "images": [{"id": 1, "file_name": "1.jpg", "width": 64, "height": 48}],
     "annotations": [{"image_id": 1, "file_name": "1.png", "segments_info": [
       {"id": 1, "category_id": 1, "bbox": [0, 0, 64, 20], "area": 1280, "iscrowd": 0},
       {"id": 2, "category_id": 2, "bbox": [9, 24, 20, 20], "area": 400, "iscrowd": 0}]}]}
    ```
    """
    orders = {}
    for dataset, facts, labels in job.labelled():
        is_thing = dict(zip((name for _, name in facts.categories), facts.is_thing))
        orders[dataset] = tuple((name, is_thing[name]) for name in labels.names or () if name in is_thing)
    for order, datasets in grouped(orders, orders.__getitem__).items():
        things = sum(is_thing for _, is_thing in order)
        early = [name for name, is_thing in order[:things] if not is_thing]
        late = [name for name, is_thing in order[things:] if is_thing]
        if early:
            yield Problem(
                "error",
                f"{listing(list(map(source_of, datasets)))} must list things before stuff, "
                f"but {quoted(early)} comes before {quoted(late)}",
                at=datasets[0].source_node,
                otherwise=f"the heads take the first {things} labels for things, whatever they are",
                help='put the "categories" with "isthing": 1 first, and give the classes in that order',
                about=[data.node for data in datasets],
            )
