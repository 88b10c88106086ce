"""Run by a framework's interpreter, through the oracle: what mmrotate's datasets hold, and how it trains."""

import itertools
import multiprocessing
import sys
from collections import Counter
from multiprocessing.pool import ThreadPool

RUNS = itertools.count()


def put_on_path(folder):
    """mmrotate scores in new processes, each of which would import torch, so it is given threads instead."""
    sys.path.insert(0, folder)
    type(multiprocessing.get_context("spawn")).Pool = ThreadPool


def _summary(samples):
    return {"images": len(samples), "objects": sorted(Counter(itertools.chain(*samples)).items())}


def read_0(dataset):
    from mmrotate.datasets import build_dataset

    infos = build_dataset(dataset).data_infos
    return _summary([info["ann"]["labels"].tolist() for info in infos])


def read_1(dataset):
    from mmrotate.datasets import DOTADataset

    del dataset["type"]
    samples = DOTADataset(**dataset, serialize_data=False).data_list
    return _summary([[one["bbox_label"] for one in info["instances"] if not one["ignore_flag"]] for info in samples])


def train_0():
    """Train `config.py`, with its validation. mmrotate 0.3 puts its model on a GPU unasked."""
    import torch
    from mmcv import Config
    from mmdet.apis import set_random_seed
    from mmrotate.apis import train_detector
    from mmrotate.datasets import build_dataset
    from mmrotate.models import build_detector

    torch.nn.Module.cuda = lambda module, *arguments: module
    config = Config.fromfile("config.py")
    config.merge_from_dict({"work_dir": "work", "gpu_ids": [0], "seed": 0, "log_level": "ERROR"})
    set_random_seed(0)
    train_detector(build_detector(config.model), [build_dataset(config.data.train)], config, validate=True)


def train_1():
    from mmengine.config import Config
    from mmengine.runner import Runner
    from mmrotate.utils import register_all_modules

    register_all_modules()
    Runner._log_env = Runner.dump_config = lambda *arguments: None
    Config.pretty_text = ""
    config = Config.fromfile("config.py")
    config.merge_from_dict({"work_dir": "work", "log_level": "ERROR", "experiment_name": f"run{next(RUNS)}"})
    config.randomness = {"seed": 0}
    Runner.from_cfg(config).train()


def upright_box(degrees, version):
    """The width and height of what a 0.3 head takes for the upright box around one of 40 x 10."""
    import torch
    from mmrotate.core import obb2xyxy

    box = torch.tensor([[50, 50, 40, 10, degrees * torch.pi / 180]])
    [[left, top, right, bottom]] = obb2xyxy(box, version).tolist()
    return [round(right - left), round(bottom - top)]


def coded_angle(degrees, version):
    """The angle that a CSL coder gives back for this one."""
    import torch
    from mmrotate.models.task_modules import CSLCoder

    coder = CSLCoder(version)
    return round(coder.decode(coder.encode(torch.tensor([[degrees * torch.pi / 180]]))).item() * 180 / torch.pi)
