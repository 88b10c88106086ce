"""Run by a framework's interpreter, through the oracle: what its datasets hold, and how it trains."""

import itertools
import random
import sys
from collections import Counter

import mmdet

RUNS = itertools.count()


def add_to_path(folder):
    sys.path.append(folder)


def read(config):
    """The images and the count of each label, in the training split and in validation."""
    if mmdet.__version__ < "3":
        return _read_with_mmcv(config)
    from mmdet.registry import DATASETS
    from mmengine import Config, init_default_scope

    values = Config.fromfile(config)
    init_default_scope(values.default_scope)
    datasets = [DATASETS.build(values[f"{split}_dataloader"].dataset) for split in ("train", "val")]
    return [_summary([_sample(dataset, index) for index in range(len(dataset))]) for dataset in datasets]


def _sample(dataset, index):
    info = dataset.get_data_info(index)
    loaded = dataset.pipeline({**info, "ori_shape": (info["height"], info["width"])})
    labels = loaded["gt_bboxes_labels"][~loaded["gt_ignore_flags"]]
    return labels.tolist(), [segment["category"] for segment in info.get("segments_info", ())]


def _read_with_mmcv(config):
    from mmcv import Config
    from mmdet.datasets import build_dataset, coco_panoptic

    coco_panoptic.panopticapi = "unused"  # The stacks lack it. The dataset asks for it, but only scoring calls it.
    data = Config.fromfile(config).data
    datasets = [build_dataset(data.train), build_dataset(data.val, {"test_mode": True})]
    return [_summary([_old_sample(dataset.get_ann_info(at)) for at in range(len(dataset))]) for dataset in datasets]


def _old_sample(annotations):
    masks = annotations.get("masks", ())
    return annotations["labels"].tolist(), [mask["category"] for mask in masks if mask and "category" in mask]


def _summary(samples):
    return {
        "images": len(samples),
        "objects": sorted(Counter(label for labels, _ in samples for label in labels).items()),
        "segments": sorted(Counter(label for _, segments in samples for label in segments).items()),
    }


def train():
    """Train `config.py`, with its validation."""
    if mmdet.__version__ < "3":
        _train_with_mmcv()
        return
    from mmengine.config import Config
    from mmengine.runner import Runner

    Runner._log_env = Runner.dump_config = lambda *arguments: None  # Formatting the config takes longer than training.
    Config.pretty_text = ""
    config = Config.fromfile("config.py")
    config.merge_from_dict({"work_dir": "work", "log_level": "ERROR", "experiment_name": f"run{next(RUNS)}"})
    config.randomness = {"seed": 0}
    Runner.from_cfg(config).train()


def _train_with_mmcv():
    from mmcv import Config
    from mmdet.apis import set_random_seed, train_detector
    from mmdet.datasets import build_dataset
    from mmdet.models import build_detector

    config = Config.fromfile("config.py")
    config.merge_from_dict({"work_dir": "work", "gpu_ids": [0], "device": "cpu", "seed": 0})
    set_random_seed(0)
    model = build_detector(config.model, config.get("train_cfg"), config.get("test_cfg"))
    train_detector(model, [build_dataset(config.data.train)], config, validate=True)


def magnifications(config, draws):
    """For each draw of the first training sample, how much its uncut boxes have grown from 40 px square."""
    import numpy as np

    np.random.seed(0)
    random.seed(0)
    if mmdet.__version__ < "3":
        from mmcv import Config
        from mmdet.datasets import build_dataset

        dataset = build_dataset(Config.fromfile(config).data.train)
        boxes = [dataset[0]["gt_bboxes"].data for _ in range(draws)]
    else:
        from mmdet.registry import DATASETS
        from mmengine import Config, init_default_scope

        values = Config.fromfile(config)
        init_default_scope(values.default_scope)
        dataset = DATASETS.build(values.train_dataloader.dataset)
        steps = dataset.pipeline.transforms  # A mix-up adds the boxes of another image, at a scale of their own.
        steps[:] = [step for step in steps if "MixUp" not in type(step).__name__]
        boxes = [dataset[0]["data_samples"].gt_instances.bboxes.tensor for _ in range(4 + draws)]
        boxes = boxes[4:]  # A cached mosaic does nothing until it has seen four samples.
    return [float((own[:, 2:] - own[:, :2]).prod(dim=1).sqrt().quantile(0.9)) / 40 for own in boxes if len(own)]


def matched_shares(config, shapes, places):
    """For each width and height, the share of the places at which the model's first head learns a box of it."""
    import torch

    torch.manual_seed(0)
    head, outputs = _head_and_outputs(config)
    meta = {"img_shape": (256, 256), "pad_shape": (256, 256), "batch_input_shape": (256, 256)}
    shares = []
    for width, height in shapes:
        matched = 0
        for x, y in places:
            boxes, labels = torch.tensor([[x - width / 2, y - height / 2, x + width / 2, y + height / 2]]), [0]
            with torch.no_grad():
                losses = _losses(head, outputs, boxes, torch.tensor(labels), meta)
            loss = losses.get("loss_rpn_bbox", losses.get("loss_bbox"))
            matched += bool((sum(loss) if isinstance(loss, list) else loss) > 0)
        shares.append(matched / len(places))
    return shares


def _head_and_outputs(config):
    import torch

    if mmdet.__version__ < "3":
        from mmcv import Config
        from mmdet.models import build_head
    else:
        from mmengine import Config, MessageHub, init_default_scope
        from mmengine.registry import MODELS

        init_default_scope(Config.fromfile(config).default_scope)
        MessageHub.get_current_instance().update_info("epoch", 100)
        build_head = MODELS.build
    model = Config.fromfile(config).model
    settings = dict(model.get("rpn_head") or model.bbox_head)
    settings["train_cfg"] = model.train_cfg.rpn if "rpn_head" in model else model.get("train_cfg")
    head = build_head(settings)
    head.init_weights()
    module, strides = getattr(head, "head_module", head), head.prior_generator.strides
    widths = module.in_channels if isinstance(module.in_channels, list) else [module.in_channels] * len(strides)
    with torch.no_grad():
        return head, head([torch.rand(1, width, 256 // step, 256 // step) for width, (step, _) in zip(widths, strides)])


def _losses(head, outputs, boxes, labels, meta):
    import torch

    if mmdet.__version__ < "3":
        targets = [[boxes]] if "RPN" in type(head).__name__ else [[boxes], [labels]]
        return head.loss(*outputs, *targets, [meta])
    from mmengine.structures import InstanceData

    objects = [InstanceData(bboxes=boxes, labels=labels)]
    if type(head).__module__.startswith("mmyolo"):
        objects = torch.cat([torch.zeros(1, 2), boxes], dim=1)
    return head.loss_by_feat(*outputs, objects, [meta])
