"""A project's own classes, each of which changes what the labels or the count mean."""

import torch
from mmpretrain.datasets import CustomDataset
from mmpretrain.models import ClsDataPreprocessor, LinearClsHead
from mmpretrain.registry import DATASETS, MODELS, TRANSFORMS


@MODELS.register_module()
class OneMoreHead(LinearClsHead):
    def __init__(self, num_classes, **kwargs):
        super().__init__(num_classes=num_classes + 1, **kwargs)


@MODELS.register_module()
class LenientLoss(torch.nn.Module):
    def forward(self, scores, labels, avg_factor):
        return torch.nn.functional.cross_entropy(scores, labels, ignore_index=-1, reduction="sum") / avg_factor


@MODELS.register_module()
class OneHotter(ClsDataPreprocessor):
    def __init__(self, **kwargs):
        super().__init__(to_onehot=True, num_classes=3, **kwargs)


@DATASETS.register_module()
class Scored(CustomDataset):
    def get_data_info(self, index):
        info = super().get_data_info(index)
        return {**info, "gt_score": torch.eye(3)[info["gt_label"]]}


@TRANSFORMS.register_module()
class NumberNames:
    def __call__(self, sample):
        return {**sample, "gt_label": ["disc", "square", "wedge"].index(sample["gt_label"])}
