"""Run by a framework's interpreter, through `Oracle`."""

import importlib.util
import os
import tempfile
from collections import Counter

IS_MMENGINE = importlib.util.find_spec("mmpretrain") is not None


def _dataset(config):
    if IS_MMENGINE:
        from mmengine import Config
        from mmengine.registry import init_default_scope
        from mmpretrain.datasets import build_dataset

        init_default_scope("mmpretrain")
        return build_dataset(Config.fromfile(config).train_dataloader.dataset)
    from mmcls.datasets import build_dataset
    from mmcv import Config

    return build_dataset(Config.fromfile(config).data.train)


def contents(config):
    """The training set's images, its count of each label, and its class names."""
    dataset = _dataset(config)
    if IS_MMENGINE:
        entries = [dataset.get_data_info(index) for index in range(len(dataset))]
        images = [entry["img_path"] for entry in entries]
    else:
        images = [os.path.join(entry["img_prefix"], entry["img_info"]["filename"]) for entry in dataset.data_infos]
    counts = Counter(label for index in range(len(dataset)) for label in dataset.get_cat_ids(index))
    return {"images": images, "counts": sorted(counts.items()), "names": dataset.CLASSES}


def train(config):
    """Train and validate as tools/train.py does."""
    with tempfile.TemporaryDirectory() as work_dir:
        (_train_mmpretrain if IS_MMENGINE else _train_mmcls)(config, work_dir)


def _train_mmpretrain(config, work_dir):
    from mmengine import Config
    from mmengine.runner import Runner

    Runner._log_env = Runner.dump_config = lambda *arguments: None  # They take most of a small run's time.
    settings = Config.fromfile(config)
    settings.update(work_dir=work_dir, log_level="ERROR", randomness={"seed": 0})
    settings.experiment_name = os.path.basename(work_dir)  # Runs of one name share a visualizer, and its folder.
    for loader in filter(None, (settings.train_dataloader, settings.val_dataloader)):
        loader.setdefault("collate_fn", {"type": "default_collate"})
    Runner.from_cfg(settings).train()


def _train_mmcls(config, work_dir):
    from mmcls.apis import set_random_seed, train_model
    from mmcls.models import build_classifier
    from mmcv import Config

    set_random_seed(0)
    settings = Config.fromfile(config)
    settings.work_dir, settings.gpu_ids, settings.seed, settings.device = work_dir, [0], 0, "cpu"
    train_model(build_classifier(settings.model), [_dataset(config)], settings, validate=True, device="cpu", meta={})
