"""The pieces that the cases are put together from."""

import io
import json
from pathlib import Path
from typing import NamedTuple

from support import drawing

BASES = {"mmpretrain": "_base_ = 'sample_configs/classifier.py'\n", "mmcls": "_base_ = 'old_classifier.py'\n"}
TRAIN, VAL = "sample_configs/data/lists/train.txt", "sample_configs/data/lists/val.txt"
FOLDERS = """
train_dataloader = dict(dataset=dict(ann_file='', data_root='train', data_prefix=''))
val_dataloader = dict(dataset=dict(ann_file='', data_root='val', data_prefix=''))
"""
UNNAMED = "metainfo = _base_.train_dataloader.dataset.metainfo = _base_.val_dataloader.dataset.metainfo = None\n"
MIXUP = "model = dict(train_cfg=dict(augments=dict(type='Mixup', alpha=0.2)), head=dict({}))\n"
COUNTED = "data_preprocessor = dict(num_classes=3)\n"
ONE_HOT = "data_preprocessor = dict(num_classes=3, to_onehot=True)\n"
OLD_MIXUP = "model = dict(train_cfg=dict(augments=dict(type='BatchMixup', alpha=0.2, {})), head=dict({}))\n"
TAGGED = "train_dataloader = dict(dataset=dict(type='MultiLabelDataset', ann_file='../../tags.json'))\n"
VAL_TAGGED = TAGGED.replace("train", "val").replace("tags.json", "val_tags.json")
TAGS = {
    "tags.json": json.dumps(
        {
            "metainfo": {},
            "data_list": [{"img_path": f"00{n + 1}.jpg", "gt_label": [n % 3, 2][: n + 1]} for n in range(2)],
        }
    )
}
MULTI_LABEL_HEAD = "model = dict(head=dict(type='MultiLabelLinearClsHead', {}))\n"
SIGMOID_HEAD = MULTI_LABEL_HEAD.format("loss=dict(use_sigmoid=True)")
UNVALIDATED = "val_dataloader = val_evaluator = val_cfg = None\n"
OWN = "custom_imports = dict(imports=['own_parts'])\n"
OWN_PARTS = {"own_parts.py": Path(__file__).with_name("own_parts.py").read_text()}
FOLDS = """
folds = dict(_delete_=True, type='KFoldDataset', num_splits=3, dataset=_base_.train_dataloader.dataset)
train_dataloader = dict(dataset=dict(folds, {}))
val_dataloader = dict(dataset=dict(folds, {}))
"""
OLD_FOLDS = """
folds = dict(_delete_=True, type='KFoldDataset', num_splits=3, dataset={{_base_.data.train}})
data = dict(train=folds, val=dict(folds, dataset=dict(
    type='CustomDataset', data_prefix={{_base_.shared.data_prefix}}, classes={{_base_.shared.classes}},
    ann_file={{_base_.data.train.ann_file}}, pipeline={{_base_.data.val.pipeline}}), fold=FOLD))
"""
NESTED = """
inner = dict({}, dataset=_base_.train_dataloader.dataset)
train_dataloader = dict(dataset=dict({}, _delete_=True, dataset=inner))
"""
BEST = """
val_evaluator = dict(_delete_=True, type='SingleLabelMetric')
default_hooks = dict(checkpoint=dict(type='CheckpointHook', save_best='{}'))
"""
JOINED = """
first = _base_.train_dataloader.dataset
train_dataloader = dict(dataset=dict(_delete_=True, type='ConcatDataset', datasets=[first, dict(first, {})]))
"""
SIMCLR = """
model = dict(
    type='SimCLR', head=dict(_delete_=True, type='ContrastiveHead', loss=dict(type='CrossEntropyLoss')),
    neck=dict(type='NonLinearNeck', in_channels=64, hid_channels=8, out_channels=8, norm_cfg=dict(type='BN1d')))
data_preprocessor = dict(type='SelfSupDataPreprocessor')
_base_.train_dataloader.dataset.pipeline[1] = dict(type='MultiView', num_views=2, transforms=[[_base_.pipeline[1]]])
"""
GREY = "_base_.train_dataloader.dataset.pipeline[0].color_type = 'grayscale'\n"
RARE = "val_dataloader = dict(batch_size=128)\n"
BALANCED, REPEATED = "type='ClassBalancedDataset', oversample_thr=0.1", "type='RepeatDataset', times=1"
UNCROPPED = "_base_.val_dataloader.dataset.pipeline[1] = dict(type='ResizeEdge', scale=32)\n"


def picture(width=8, height=8):
    encoded = io.BytesIO()
    drawing((width, height)).save(encoded, "PNG")
    return encoded.getvalue()


def folders(train=("disc", "square", "wedge"), val=("disc", "square", "wedge")):
    splits = {"train": train, "val": val}
    return {f"{split}/{name}/{n}.png": picture() for split, names in splits.items() for name in names for n in (1, 2)}


def listed(*labels):
    return "".join(f"{number:03}.jpg {label}\n" for number, label in enumerate(labels, 1))


def held_out(*labels):
    """A validation list, and pictures of its own."""
    names = [f"held_out_{number}.png" for number in range(len(labels))]
    pictures = {f"sample_configs/data/coco/images/{name}": picture() for name in names}
    return {**pictures, VAL: "".join(f"{name} {label}\n" for name, label in zip(names, labels))}


def by_folder(split, **labels):
    return "".join(f"../../../../{split}/{name}/{n}.png {label}\n" for name, label in labels.items() for n in (1, 2))


def entries(key, *values):
    """The file that TAGGED reads, and one that says the same of the validation images."""
    files = {}
    for name, first in ("tags.json", 1), ("val_tags.json", 7):
        data_list = [{"img_path": f"{number:03}.jpg", key: value} for number, value in enumerate(values, first)]
        files[name] = json.dumps({"metainfo": {}, "data_list": data_list})
    return files


def tasks(head="tone", classes=2, metric="tone", topk=1):
    return f"""
metainfo = None
dataset = dict(
    _delete_=True, type='MultiTaskDataset',
    data_root='sample_configs/data/coco/images', ann_file='../../../../tags.json',
    pipeline=[*_base_.pipeline[:2], dict(type='PackMultiTaskInputs', multi_task_fields=['gt_label'])])
train_dataloader = dict(dataset=dataset)
val_dataloader = dict(dataset=dict(dataset, ann_file='../../../../val_tags.json'))
model = dict(head=dict(_delete_=True, type='MultiTaskHead', in_channels=64, num_classes=3, task_heads=dict(
    shape=dict(type='LinearClsHead'), {head}=dict(type='LinearClsHead', num_classes={classes}))))
val_evaluator = dict(
    _delete_=True, type='MultiTasksMetric', task_metrics=dict({metric}=[dict(type='Accuracy', topk={topk})]))
"""


def old_steps(*names):
    steps = {
        "raw": {"type": "LoadImageFromFile"},
        "floats": {"type": "LoadImageFromFile", "to_float32": True},
        "resize": {"type": "Resize", "size": 48},
        "tensor": {"type": "ImageToTensor", "keys": ["img"]},
    }
    pipeline = [*map(steps.get, names), {"type": "Collect", "keys": ["img", "gt_label"]}]
    return f"data = dict(train=dict(pipeline={pipeline}))"


RARE_LABEL = held_out(3, 0, 2, *[1] * 99)
TASKS = entries("gt_label", {"shape": 2, "tone": 1}, {"shape": 0, "tone": 0})
SCORES = entries("gt_score", [1, 0, 1], [0, 1, 0])


class Case(NamedTuple):
    config: str
    files: dict
    findings: str
    says: str = ""
    raises: str = ""
    framework: str = "mmpretrain"


def old(*arguments, **keywords):
    return Case(*arguments, **keywords, framework="mmcls")


LIST = "error list-malformed"
LOSS = "error loss-target-mismatch"
COUNT = "error num-classes-mismatch"
MULTI = "error multi-label-mismatch"
TASK = "error multi-task-mismatch"
WRAPPER = "error dataset-wrapper-invalid"
COLLECTED = "error collected-input-invalid"
RANGE = "error label-out-of-range"
CHANNELS = "error input-channels-mismatch"
