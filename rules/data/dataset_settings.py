"""Dataset arguments that the dataset's own code rejects, or that harm its scores."""

from __future__ import annotations

import os
from typing import Iterator

from cfglint.plugin import Dataset, Fix, Job, Problem, count, listing, rule

from ..common import grouped, split_word

VOC_YEARS = ("VOC2007", "VOC2012")


def voc_folder(job: Job, dataset: Dataset) -> str | None:
    """The path in which a stock VOCDataset looks for its year."""
    node = dataset.node
    builder = node.definition.owner("__init__") if node.definition else None
    prefix = dataset.image_node.get(str) if dataset.image_node is not None else None
    if builder is None or builder.name not in ("VOCDataset", "BatchShapePolicyDataset") or not builder.is_stock:
        return None
    return (
        None
        if prefix is None or not node.is_a("VOCDataset")
        else os.path.join(node["data_root"].get(str) or "", prefix)
    )


@rule("voc-year-missing")
def voc_year_missing(job: Job) -> Iterator[Problem]:
    """A `VOCDataset` of mmdet 1 or 2 reads a folder that is named after neither VOC2007 nor VOC2012.

    ## Why it matters

    The dataset takes the year, which decides how AP is computed, from `img_prefix`. Without one it raises "Cannot
    infer dataset year from img_prefix". mmdet 3 accepts any folder.

    ## Given

    ```python base.py
    data = dict(train=dict(
        type='VOCDataset', classes=('disc', 'square', 'wedge'), data_root='sample_configs/data/voc',
        ann_file='VOC2007/ImageSets/Main/train.txt', img_prefix='VOC2007', pipeline=[]))
    ```

    ## Wrong

    ```python config.py
    _base_ = 'base.py'
    data = dict(train=dict(img_prefix='shapes'))
    ```

    ## Right

    ```python config.py
    _base_ = 'base.py'
    ```
    """
    datasets = job.datasets if job.task == "detection" and job.framework.era < 3 else []
    for folder, group in grouped(datasets, lambda dataset: voc_folder(job, dataset)).items():
        if folder is not None and not any(year in folder for year in VOC_YEARS):
            yield Problem(
                "error",
                f"VOCDataset needs the year in its path, but {folder!r} has neither VOC2007 nor VOC2012",
                at=group[0].image_node,
                otherwise='building the dataset raises "Cannot infer dataset year from img_prefix"',
                help="use type='XMLDataset', or rename the folder",
                about=[dataset.node for dataset in group],
            )


@rule("image-prefix-missing")
def image_prefix_missing(job: Job) -> Iterator[Problem]:
    """A COCO-style dataset of mmdet 3 has no `img` in its `data_prefix`.

    ## Why it matters

    The dataset joins each file name to `data_prefix['img']`, and raises a KeyError without it. `img_path`, which is
    the default and mmseg's spelling, doesn't count.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(data_prefix=dict(_delete_=True, img_path='images/')))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    train_dataloader = dict(dataset=dict(data_prefix=dict(img='images/')))
    ```
    """
    for dataset in job.datasets if job.task == "detection" and job.framework.era == 3 else ():
        prefixes = dataset.node["data_prefix"]
        is_coco = dataset.source and dataset.node.is_a("CocoDataset")
        if is_coco and isinstance(prefixes.value, dict) and prefixes["img"].value is None:
            meant = prefixes["img_path"] if prefixes["img_path"].written else None
            yield Problem(
                "error",
                f"{dataset.node.type} finds its images through data_prefix['img'], which isn't set",
                at=prefixes,
                otherwise="building the dataset raises",
                help=f"write data_prefix=dict(img={meant.value if meant is not None else 'images/'!r})",
                about=[dataset.node],
                fix=None if meant is None else Fix({prefixes["img"].path: meant.value}, (meant.path,), safe=True),
            )


@rule("box-filter-in-test-mode", explains=["annotations-lost"])
def box_filter_in_test_mode(job: Job) -> Iterator[Problem]:
    """An XML dataset in test mode has a least box size.

    ## Why it matters

    `XMLDataset` asserts that it isn't in test mode when it applies `filter_cfg.bbox_min_size`, or mmdet 2's
    `min_size`. This happens when the training dataset is copied for validation.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    val_dataloader = dict(dataset=dict(filter_cfg=dict(bbox_min_size=4)))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    train_dataloader = dict(dataset=dict(filter_cfg=dict(bbox_min_size=4)))
    ```
    """
    is_new = job.framework.era == 3
    for dataset in job.datasets if job.task == "detection" else ():
        node = dataset.node
        limit = node["filter_cfg"]["bbox_min_size"] if is_new else node["min_size"]
        is_test = bool(node["test_mode"]) if is_new or node["test_mode"].written else dataset.split != "train"
        is_set = limit.written and (limit.value is not None if is_new else bool(limit))
        if dataset.source and node.is_a("XMLDataset") and is_test and is_set:
            yield Problem(
                "error",
                f"{node.type} can't apply {limit.path[-1]}={limit.value} in test mode",
                at=limit,
                otherwise="it fails an assertion at the first object",
                help="remove it from this dataset" + (", or set test_mode=False" if dataset.split == "train" else ""),
                about=[node],
                fix=Fix({limit.path: None}, safe=dataset.split != "train"),
            )


@rule("negatives-not-scored", needs_data=True)
def negatives_not_scored(job: Job) -> Iterator[Problem]:
    """Validation leaves out the images that have no object.

    ## Why it matters

    A dataset filters its images unless `test_mode` is set, and mmdet 3 doesn't set it for you. Detections on the
    images that are left out would all be false, so the scores are too high.

    ## Given

    ```json sample_configs/data/coco/val.json
    {"images": [{"id": 7, "file_name": "007.jpg", "width": 64, "height": 48},
                {"id": 8, "file_name": "008.jpg", "width": 64, "height": 48}],
     "categories": [{"id": 1, "name": "disc"}, {"id": 2, "name": "square"}, {"id": 3, "name": "wedge"}],
     "annotations": [{"id": 1, "image_id": 7, "category_id": 1, "bbox": [22, 4, 18, 18], "area": 277, "iscrowd": 0}]}
    ```

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = dict(dataset=dict(test_mode=False, filter_cfg=dict(filter_empty_gt=True)))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = dict(dataset=dict(test_mode=True, filter_cfg=dict(filter_empty_gt=True)))
    ```
    """
    for dataset, facts, labels in job.labelled() if job.task == "detection" else ():
        left_out = ~labels.kept_samples
        left_out[facts.samples_of(labels.selected)] = False
        if dataset.split != "train" and not dataset.node["test_mode"] and left_out.any() and labels.kept_samples.any():
            names, switch = [facts.images[at] for at in left_out.nonzero()[0].tolist()], dataset.node["test_mode"]
            yield Problem(
                "warning",
                f"the {split_word(dataset)} dataset filters out {count(len(names), 'image')} without objects",
                at=switch,
                details=[listing(names)],
                otherwise="false detections on them are never counted",
                help="set test_mode=True",
                about=[dataset.node],
                fix=Fix({switch.path: True}),
            )
