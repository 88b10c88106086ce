"""What a framework's loaders accept, and how they fail. A tuple of class names is for `Node.is_a`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping


@dataclass(frozen=True)
class MaskLoading:
    """How a loader reads the `segmentation` of a COCO annotation.

    Attributes:
        skips_crowds: it reads no mask of a crowd.
        needs_segmentation: it raises on an annotation that has none.
        skips_bad_polygons: it sets aside an annotation without a usable polygon, and doesn't raise.
        raises_on_rle: it raises on RLE under `poly2mask=False`, and doesn't ignore the annotation.
        draws_at_stated_size: it draws masks at the size that the file states, and not at that of the loaded image.
    """

    skips_crowds: bool = False
    needs_segmentation: bool = True
    skips_bad_polygons: bool = False
    raises_on_rle: bool = True
    draws_at_stated_size: bool = True


@dataclass(frozen=True)
class DetectionData:
    """How COCO, Pascal VOC and DOTA files are read. The defaults suit annotations that no framework reads.

    Attributes:
        parses_on_demand: a COCO dataset parses an image's annotations only when training draws that image.
        has_no_pipeline: the dataset itself opens images and masks.
        needs_iscrowd: the dataset raises on an annotation without `iscrowd`.
        needs_known_category: the dataset raises on a `category_id` that no category has, and doesn't drop it.
        asserts_unique_ids: a COCO dataset, other than LVIS, raises on a repeated annotation id.
        unique_ids_switch: the class attribute that decides this instead, where there is one.
        coco_metrics: the evaluators that run COCOeval.
        lvis: the datasets and evaluators that use the LVIS API in place of pycocotools.
        need_image_prefix: the datasets that raise without `data_prefix['img']`.
        xml_datasets: those that read Pascal VOC XML.
        voc_datasets: those of them that look for a year in their path.
        voc_constructors: the classes whose `__init__` does the looking, or calls one that does.
        needs_voc_year: they raise if they find none.
        skips_boxless_lines: a DOTA dataset passes over a line with fewer than eight numbers, and doesn't raise.
        image_filter: the key of the least side of an image; None if small images are always filtered out.
        box_filter: the key of the least size of an XML dataset's boxes.
        box_filter_off: the values that turn that filter off.
        box_filter_steps: the transforms that remove degenerate boxes.
        panoptic_loaders: the transforms that open panoptic PNGs.
        mask_loading: that of the stock annotation loader.
        mask_loading_of: that of each derived loader that differs from it.
    """

    parses_on_demand: bool = False
    has_no_pipeline: bool = False
    needs_iscrowd: bool = False
    needs_known_category: bool = False
    asserts_unique_ids: bool = False
    unique_ids_switch: str | None = None
    coco_metrics: tuple[str, ...] = ()
    lvis: tuple[str, ...] = ()
    need_image_prefix: tuple[str, ...] = ()
    xml_datasets: tuple[str, ...] = ()
    voc_datasets: tuple[str, ...] = ()
    voc_constructors: tuple[str, ...] = ()
    needs_voc_year: bool = False
    skips_boxless_lines: bool = False
    image_filter: str | None = None
    box_filter: str = "min_size"
    box_filter_off: tuple[object, ...] = (None, 0)
    box_filter_steps: tuple[str, ...] = ()
    panoptic_loaders: tuple[str, ...] = ()
    mask_loading: MaskLoading = field(default_factory=MaskLoading)
    mask_loading_of: Mapping[str, MaskLoading] = field(default_factory=dict)


@dataclass(frozen=True)
class Wrappers:
    """The datasets that hold other datasets.

    Attributes:
        balancing: those that ask their dataset for each image's classes.
        may_hide_classes: those that don't pass that question on in every release.
        not_evaluable: those that raise when they are validated on.
        k_fold: those that take one fold of their dataset, or all the others.
        compare_metainfo: those that raise unless their datasets' metainfo is equal.
    """

    balancing: tuple[str, ...] = ()
    may_hide_classes: tuple[str, ...] = ()
    not_evaluable: tuple[str, ...] = ()
    k_fold: tuple[str, ...] = ()
    compare_metainfo: tuple[str, ...] = ()


@dataclass(frozen=True)
class DataConventions:
    """
    Attributes:
        checkpoint_keys: the top-level keys that name weights to load. The first that is set counts.
        refuses_empty_dataset: building an empty dataset raises, even if the split's other datasets have images.
        implies_test_mode: a split that is evaluated gets `test_mode=True` unless the config says otherwise.
        dataset_scores_itself: a dataset's own methods score it, against annotations that they load outside the
            pipeline. If not, evaluators do.
        data_root_variable: the environment variable that replaces the config's `data_root`.
        image_loaders, annotation_loaders: the transforms that open a sample's image, and its annotations.
        prediction_writers: how the names start of the evaluators that write predictions out and score none.
        has_class_masks: each sample's annotation is a mask of classes, unless the model is in `depth_models`.
        list_from_image_prefix: the classes whose `load_data_list` raises without `data_prefix['img_path']`.
        mask_metrics: the evaluators that compare predictions with those masks.
        may_omit_labels: a dataset of folders takes `with_label=False`.
        data_list_datasets: how to ask for a dataset that reads a `data_list` file, as advice; None if there is none.
        detection, wrappers: see their classes.
    """

    checkpoint_keys: tuple[str, ...] = ()
    refuses_empty_dataset: bool = False
    implies_test_mode: bool = False
    dataset_scores_itself: bool = False
    data_root_variable: str | None = None
    image_loaders: tuple[str, ...] = ()
    annotation_loaders: tuple[str, ...] = ()
    prediction_writers: tuple[str, ...] = ()
    has_class_masks: bool = False
    list_from_image_prefix: tuple[str, ...] = ()
    depth_models: tuple[str, ...] = ()
    mask_metrics: tuple[str, ...] = ()
    may_omit_labels: bool = False
    data_list_datasets: str | None = None
    detection: DetectionData = field(default_factory=DetectionData)
    wrappers: Wrappers = field(default_factory=Wrappers)
