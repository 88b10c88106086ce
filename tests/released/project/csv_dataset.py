"""The lab's own dataset, which runs in the training environment."""

import csv
import os

from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS


@DATASETS.register_module()
class CsvDataset(BaseDetDataset):
    def load_data_list(self) -> list:
        instances = {}
        with open(self.ann_file, newline="", encoding="utf-8") as file:
            for image, *box, label in csv.reader(file):
                instance = dict(bbox=[float(edge) for edge in box], bbox_label=int(label), ignore_flag=0)
                instances.setdefault(image, []).append(instance)
        return [
            dict(img_id=image, img_path=os.path.join(self.data_prefix["img"], image), instances=found)
            for image, found in instances.items()
        ]
