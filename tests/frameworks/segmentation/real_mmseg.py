"""Run by the real mmseg of either generation, through the oracle."""

import logging
import sys
import warnings
from collections import Counter

import mmseg
import numpy as np
import torch

IS_OLD = mmseg.__version__.startswith("0.")
logging.disable(logging.CRITICAL)
sys.path.append("")
warnings.simplefilter("ignore")

if IS_OLD:
    from mmcv import Config
    from mmseg.apis import train_segmentor
    from mmseg.datasets import build_dataset
    from mmseg.models import build_segmentor
else:
    from mmengine import Config
    from mmengine.runner import Runner
    from mmseg.registry import DATASETS, MODELS
    from mmseg.utils import register_all_modules

    register_all_modules()
    Runner._log_env = Runner.dump_config = lambda *_: None


def _dataset(split):
    config = Config.fromfile("config.py")
    if IS_OLD:
        return build_dataset(config.data[split], {"test_mode": split != "train"})
    return DATASETS.build(config[f"{split}_dataloader"].dataset)


def _mask(sample):
    return sample["gt_semantic_seg"].data if IS_OLD else sample["data_samples"].gt_sem_seg.data


def label_counts(split):
    """How many pixels each label has, apart from 255: in the pipeline's output, or in what mmseg 0 scores against."""
    dataset, counts = _dataset(split), Counter()
    for index in range(len(dataset)):
        if IS_OLD and split != "train":
            dataset.CLASSES = range(255)
            blank = np.zeros(dataset.get_gt_seg_map_by_idx(index).shape, np.int64)
            counts.update(dict(enumerate(dataset.pre_eval(blank, index)[0][3].long().tolist())))
        else:
            counts.update(_mask(dataset[index]).flatten().tolist())
    return sorted([label, pixels] for label, pixels in counts.items() if pixels and label != 255)


def sizes():
    """The width and height of each training image and of its mask, after the pipeline."""
    dataset = _dataset("train")
    samples = [dataset[index] for index in range(len(dataset))]
    images = [sample["img"].data if IS_OLD else sample["inputs"] for sample in samples]
    return [[*image.shape[:0:-1], *_mask(sample).shape[:0:-1]] for image, sample in zip(images, samples)]


def train():
    """Train on every sample, and validate."""
    config = Config.fromfile("config.py")
    config.work_dir = "work"
    torch.manual_seed(0)
    np.random.seed(0)
    if IS_OLD:
        config.merge_from_dict({"gpu_ids": [0], "seed": 0, "device": "cpu"})
        train_segmentor(build_segmentor(config.model), [build_dataset(config.data.train)], config, validate=True)
    else:
        config.merge_from_dict({"default_hooks.checkpoint": None, "randomness.seed": 0})
        Runner.from_cfg(config).train()


def forward_one(module):
    """Send a batch of one through a head or backbone in training mode."""
    is_head = module["type"].endswith("Head")
    features = [torch.rand(1, 8, 8, 8)] * 2 if is_head else torch.rand(1, 3, 128, 128)
    network = MODELS.build(module)
    network.train()
    network(features)
