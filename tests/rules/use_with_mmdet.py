"""Runs in a real stack, as an oracle: puts a project's data through mmdet's loader or evaluator."""

import gc
import runpy
import signal

import mmdet
import numpy as np
import torch
from pycocotools import mask as rle

IS_OLD = mmdet.__version__.startswith("2.")
SECONDS_BEFORE_HUNG = 60
DETECTIONS = 4
if not IS_OLD:
    from mmdet.utils import register_all_modules

    register_all_modules()
gc.freeze()  # Every new dataset runs a full collection.


def detections(truth, place):
    """The boxes, labels and masks of a model that finds the first few objects."""
    image = truth["images"][place]
    own = [entry for entry in truth["annotations"] if entry["image_id"] == image["id"]][:DETECTIONS]
    boxes = np.array([entry["bbox"] for entry in own], np.float32)
    boxes[:, 2:] += boxes[:, :2]
    masks = [rle.frPyObjects(entry["segmentation"], image["height"], image["width"])[0] for entry in own]
    return boxes, np.array([entry["category_id"] - 1 for entry in own]), masks


def load(dataset):
    masks = dataset[0].get("gt_masks")  # Every fault is in the first image.
    if masks is not None:
        masks.resize((60, 80)).to_ndarray()
    return "loaded"


def use_new(config, truth):
    from mmdet.registry import DATASETS, METRICS

    if "train_dataloader" in config:
        return load(DATASETS.build(config["train_dataloader"]["dataset"]))
    dataset, metric = (
        DATASETS.build(config["val_dataloader"]["dataset"]),
        METRICS.build({**config["val_evaluator"], "iou_thrs": [0.5]}),
    )
    metric.dataset_meta = dataset.metainfo
    for place in range(len(dataset)):
        boxes, labels, masks = detections(truth, place)
        found = {"bboxes": torch.tensor(boxes), "labels": torch.tensor(labels), "scores": torch.ones(len(labels))}
        metric.process({}, [{**dataset[place], "pred_instances": {**found, "masks": masks}}])
    return metric.compute_metrics(metric.results)[f"{metric.metrics[0]}_mAP"]


def use_old(config, truth):
    from mmdet.datasets import build_dataset

    if "train" in config["data"]:
        return load(build_dataset(config["data"]["train"]))
    dataset, metric, results = build_dataset(config["data"]["val"]), config["evaluation"]["metric"], []
    for place in range(len(dataset)):
        boxes, labels, masks = detections(truth, place)
        scored = np.hstack([boxes, np.ones((len(boxes), 1), np.float32)])
        by_label = [[mask for mask, own in zip(masks, labels) if own == label] for label in (0, 1)]
        results.append(([scored[labels == label] for label in (0, 1)], by_label))
    return dataset.evaluate(results, metric=metric, iou_thrs=[0.5])[f"{metric}_mAP"]


def use(path, truth):
    """It is "loaded" for a training split, and for a validation one the score of those predictions."""
    signal.alarm(SECONDS_BEFORE_HUNG)
    try:
        return (use_old if IS_OLD else use_new)(runpy.run_path(path), truth)
    finally:
        signal.alarm(0)
