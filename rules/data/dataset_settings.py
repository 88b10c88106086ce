"""Dataset arguments that the dataset's own code rejects, or that harm its scores."""

from __future__ import annotations

import os
from typing import Iterator

from cfglint.plugin import Dataset, Fix, Job, Node, Problem, count, listing, near_match, rule

from ..common import grouped, split_word

VOC_YEARS = ("VOC2007", "VOC2012")


def in_test_mode(job: Job, split: str, node: Node) -> bool:
    """Whether a dataset or wrapper of this split is built with `test_mode=True`."""
    if job.framework.description.data.implies_test_mode and not node["test_mode"].written:
        return split != "train"
    return bool(node["test_mode"])


def voc_folder(job: Job, dataset: Dataset) -> str | None:
    """The path in which a stock VOC dataset looks for its year; None for any other dataset."""
    node, detection = dataset.node, job.framework.description.data.detection
    if node.definition is None or not node.is_a(*detection.voc_datasets):
        return None
    constructor = node.definition.owner("__init__")
    if constructor is None or not constructor.is_upstream or constructor.name not in detection.voc_constructors:
        return None
    prefix = dataset.image_node.get(str) if dataset.image_node is not None else None
    return None if prefix is None else os.path.join(node["data_root"].get(str) or "", prefix)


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
    if not job.framework.description.data.detection.needs_voc_year:
        return
    for folder, group in grouped(job.datasets, lambda dataset: voc_folder(job, dataset)).items():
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
    """A dataset's `data_prefix` lacks its images: `img` in mmdet 3's COCO style, or `img_path` in mmseg 1.

    ## Why it matters

    The dataset joins each file name to that entry, and raises without it. The other framework's spelling doesn't count,
    though `img_path` is mmdet's default too.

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
    for dataset in job.datasets:
        prefixes, key = dataset.node["data_prefix"], _image_prefix_key(job, dataset)
        if key is None or not isinstance(prefixes.value, dict) or prefixes[key].value is not None:
            continue
        other_spelling = prefixes["img_path" if key == "img" else "img"]
        misspelt = near_match(key, [name for name in map(str, prefixes.value) if not name.startswith("seg")])
        meant = other_spelling if other_spelling.written else prefixes[misspelt] if misspelt else None
        yield Problem(
            "error",
            f"{dataset.node.type} finds its images through data_prefix[{key!r}], which isn't set",
            at=prefixes,
            otherwise="building the dataset raises",
            help=f"write data_prefix=dict({key}={meant.value if meant is not None else 'images/'!r})",
            about=[dataset.node],
            fix=None if meant is None else Fix({prefixes[key].path: meant.value}, (meant.path,), safe=True),
        )


def _image_prefix_key(job: Job, dataset: Dataset) -> str | None:
    """The entry of `data_prefix` that the dataset can't do without; None if there is none."""
    data, definition = job.framework.description.data, dataset.node.definition
    if dataset.source and dataset.node.is_a(*data.detection.need_image_prefix):
        return "img"
    if definition is None or not definition.is_upstream:
        return None
    lister = definition.owner("load_data_list")
    return "img_path" if lister and lister.name in data.list_from_image_prefix else None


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
    data = job.framework.description.data
    for dataset in job.datasets:
        node = dataset.node
        if dataset.source is None or not node.is_a(*data.detection.xml_datasets):
            continue
        limit = node.at(data.detection.box_filter)
        is_set = limit.written and limit.value not in data.detection.box_filter_off
        if is_set and in_test_mode(job, dataset.split, node):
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
    for dataset, facts, labels in job.labelled():
        if dataset.split == "train" or dataset.node["test_mode"] or not labels.kept_samples.any():
            continue
        left_out = ~labels.kept_samples
        left_out[facts.samples_of(labels.selected)] = False
        if left_out.any():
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
