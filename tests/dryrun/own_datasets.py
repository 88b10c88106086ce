"""Projects whose datasets have parsers of their own. Most take their records from a file of Python."""

from support import stock

ON_MMENGINE = """
from pathlib import Path
import mmdet.datasets, mmdet.registry, mmpretrain.datasets, mmpretrain.registry, mmseg.datasets, mmseg.registry
from mmcv.transforms import BaseTransform
from mmdet.datasets import BaseDetDataset, CocoDataset
from mmdet.registry import DATASETS as DETECTION
from mmengine.dataset import BaseDataset as Plain
from mmpretrain.datasets import BaseDataset
from mmpretrain.registry import DATASETS as CLASSIFICATION
from mmseg.datasets import BaseSegDataset
from mmseg.registry import DATASETS as SEGMENTATION, TRANSFORMS

@DETECTION.register_module()
class Boxes(BaseDetDataset):
    def load_data_list(self):
        return eval(Path(self.ann_file).read_text())

@DETECTION.register_module()
class Computed(CocoDataset):
    METAINFO = dict(classes=tuple(name.lower() for name in 'DISC SQUARE WEDGE'.split()))

@CLASSIFICATION.register_module()
class Kinds(BaseDataset):
    def load_data_list(self):
        return eval(Path(self.ann_file).read_text())

@SEGMENTATION.register_module()
class Masks(BaseSegDataset):
    def load_data_list(self):
        return eval(Path(self.ann_file).read_text())

@TRANSFORMS.register_module()
class LoadPair(BaseTransform):
    def transform(self, results):
        results['img'] = results['gt_seg_map'] = decode(results['img_path'], results['seg_map_path'])
        return results
"""
ON_MMCV = """
from pathlib import Path
import numpy as np
from mmcls.datasets import DATASETS as CLASSIFICATION, BaseDataset
from mmdet.datasets import DATASETS as DETECTION, ConcatDataset, CustomDataset, build_dataset
from mmseg.datasets import DATASETS as SEGMENTATION, build_dataset as build_masks

@DETECTION.register_module()
class Boxes(CustomDataset):
    def load_annotations(self, ann_file):
        return eval(Path(ann_file).read_text())

@DETECTION.register_module()
class Semi(ConcatDataset):
    def __init__(self, sup, unsup):
        super().__init__([build_dataset(sup), build_dataset(unsup)])

@CLASSIFICATION.register_module()
class Kinds(BaseDataset):
    def load_annotations(self):
        return eval(Path(self.ann_file).read_text())

@SEGMENTATION.register_module()
class Adaptation:
    def __init__(self, source, target):
        self.target, self.source = build_masks(target), build_masks(source)
    def __len__(self):
        return len(self.source) * len(self.target)
    def __getitem__(self, index):
        return self.source[index // len(self.target)]
"""
IMPORTS = "custom_imports = dict(imports=['own'])\n"
IMAGES = [f"sample_configs/data/coco/images/00{number}.jpg" for number in range(1, 5)]
DETECTOR = f"""
_base_ = 'sample_configs/voc_retinanet.py'
{IMPORTS}
train_dataloader = dict(dataset=dict(type='Boxes', data_root='', ann_file='train.txt'))
"""
CLASSIFIER = f"""
_base_ = 'sample_configs/classifier.py'
{IMPORTS}
train_dataloader = dict(dataset=dict(type='Kinds', data_root='', ann_file='train.txt'))
"""


def old_detector(mm2, train="own"):
    return f"""
_base_ = '{stock(mm2, "mmdet")}/configs/retinanet/retinanet_r50_fpn_1x_coco.py'
{IMPORTS}
model = dict(bbox_head=dict(num_classes=3))
names = ('disc', 'square', 'wedge')
own = dict(type='Boxes', ann_file='train.txt', classes=names, filter_empty_gt=False)
own['pipeline'] = {{{{_base_.train_pipeline}}}}
root = 'sample_configs/data/coco/'
val = dict(classes=names, ann_file=root + 'val.json', img_prefix=root + 'images')
data = dict(train=dict({train}, _delete_=True), val=val, test=val)
"""


def old_classifier(mm2):
    return f"""
_base_ = '{stock(mm2, "mmcls")}/configs/resnet/resnet18_8xb32_in1k.py'
{IMPORTS}
model = dict(head=dict(num_classes=3, topk=(1,)))
own = dict(type='Kinds', ann_file='train.txt', classes=('disc', 'square', 'wedge'))
val = dict(type='CustomDataset', classes=own['classes'], data_prefix='sample_configs/data/coco/images',
           ann_file='sample_configs/data/lists/val.txt')
data = dict(train=own, val=val, test=val)
evaluation = dict(metric_options=dict(topk=(1,)))
"""


def instances(labels=(0, 1, 2), box=(30, 20, 50, 40), **fields):
    """Records of mmdet 3, each with a box of each label. Each box starts a little further up than the last."""
    left, top, *rest = box
    boxes = [
        {"bbox": [left, top - top * at / 10, *rest], "bbox_label": label, "ignore_flag": 0}
        for at, label in enumerate(labels)
    ]
    return [{"img_path": image, "img_id": 0, "instances": [*boxes], **fields} for image in IMAGES]


def arrays(*annotations):
    """Records of mmdet 2 as Python, with a good one ahead of one for each `ann` that is given."""
    good = "dict(bboxes=np.array([[4, 4, 30, 30 + n] for n in range(3)], np.float32), labels=np.arange(3))"
    pairs = zip(IMAGES, [good, *annotations])
    return "[" + ", ".join(f"dict(filename={image!r}, width=64, height=48, ann={ann})" for image, ann in pairs) + "]"
