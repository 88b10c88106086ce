"""A table of scores whose rows have the wrong names."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Problem, listing, rule, scorers_of

from ..common import source_of


@rule("classwise-scores-misnamed", needs_data=True)
def classwise_scores_misnamed(job: Job) -> Iterator[Problem]:
    """`classwise=True` is used on a COCO file whose category ids don't ascend.

    ## Why it matters

    pycocotools sorts its scores by id, and mmdet names them in the file's order. The mean is right, but the table
    gives each class another's score.

    ## Given

    ```text val.json
    {"categories": [{"id": 3, "name": "disc"}, {"id": 2, "name": "square"}, {"id": 1, "name": "wedge"}], "info": {},
     "images": [{"id": 1, "file_name": "sample_configs/data/coco/images/007.jpg", "width": 64, "height": 48}],
     "annotations": [{"id": 1, "image_id": 1, "category_id": 3, "bbox": [2, 5, 17, 17], "area": 289, "iscrowd": 0}]}
    ```

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = dict(dataset=dict(data_root='', ann_file='val.json', data_prefix=dict(img='')))
    val_evaluator = dict(ann_file='val.json', classwise=True)
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_evaluator = dict(classwise=True)
    ```
    """
    for scorer in scorers_of(job):
        part, classwise = scorer.part, scorer.settings["classwise"]
        if not scorer.metric.coco_items or not classwise or not part.labels:
            continue
        labelled = [(label, value) for value, label in zip(part.labels.facts.values, part.labels.of_value)]
        ids = [value for _, value in sorted(pair for pair in labelled if pair[0] is not None)]
        if ids != sorted(ids, key=lambda value: (isinstance(value, str), value)):
            yield Problem(
                "warning",
                f"the class-wise scores get the wrong names, as the category ids of {source_of(part)} don't ascend",
                at=classwise,
                details=[f"its categories have the ids {listing(ids, limit=6)}, in that order"],
                otherwise="mAP is right, but each row of the table has another class's score",
                help='sort the "categories" of every split by id, and give the classes in that order',
            )
