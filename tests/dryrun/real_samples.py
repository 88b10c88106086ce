"""Runs in either stack: the samples that the dry run collects, and the tensors with which the model is called."""

import contextlib
import os
import signal
import sys
import time
import zipfile
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from torch.utils.data import DataLoader

sys.modules["guest"] = type(sys)("guest")
sys.modules["guest"].__path__ = [str(Path(__file__).parents[2] / "cfglint" / "guest")]

from guest.dry_run import batches  # noqa: E402
from guest.dry_run.reporter import Reporter  # noqa: E402
from guest.dry_run.sheet import SampleCollector  # noqa: E402
from guest.wire import encode  # noqa: E402

try:
    from mmengine import Config
    from mmengine.logging import MessageHub
    from mmengine.registry import MODELS, init_default_scope
    from mmengine.runner import Runner
except ImportError:
    from mmcv import Config
    from mmcv.parallel import DataContainer

    Runner = None

torch.set_num_threads(1)


class Called(Exception):
    pass


def _collected(model, loader, split, seconds=60):
    messages = []
    SampleCollector(model, seconds, Reporter(SimpleNamespace(send=messages.append))).send(loader, split)
    return encode(messages).decode()


def _built(config, package):
    if Runner:
        init_default_scope(package)
        MessageHub.get_current_instance().update_info("iter", 0)
        if "data_preprocessor" in config:
            config.model.setdefault("data_preprocessor", config.data_preprocessor)
        loaders = [config.train_dataloader, config.val_dataloader]
        for loader in loaders:
            loader.update(sampler={"type": "DefaultSampler", "shuffle": False})
        return MODELS.build(config.model), [Runner.build_dataloader(loader) for loader in loaders]
    datasets, models = import_module(f"{package}.datasets"), import_module(f"{package}.models")
    build = getattr(models, {"mmdet": "build_detector", "mmseg": "build_segmentor"}.get(package, "build_classifier"))
    built = [
        datasets.build_dataset(config.data.train),
        datasets.build_dataset(config.data.val, {"test_mode": True}),
    ]
    options = {"dist": False, "shuffle": False, "persistent_workers": False}
    return build(config.model), [datasets.build_dataloader(one, size, 0, **options) for one, size in zip(built, (2, 1))]


def _on_device(value):
    if isinstance(value, DataContainer):
        return value.data[0]
    return list(map(_on_device, value)) if isinstance(value, list) else value


def _call_of(model, batch, is_training):
    """The arguments of the model's `forward`, when the runner's own step is taken on the batch."""

    def forward(*args, **kwargs):
        raise Called(kwargs)

    model.forward = forward
    try:
        if Runner and is_training:
            model.train_step(batch, SimpleNamespace(optim_context=lambda model: contextlib.nullcontext()))
        elif Runner:
            model.val_step(batch)
        else:
            model.train_step({key: _on_device(value) for key, value in batch.items()}, None)
    except Called as call:
        return call.args[0]


def _listed(value):
    return np.asarray(value.to_ndarray() if hasattr(value, "to_ndarray") else value).squeeze().tolist()


def _tensors_of(call, at):
    if not Runner:
        keys = {"boxes": "gt_bboxes", "masks": "gt_masks", "map": "gt_semantic_seg", "labels": "gt_labels"}
        found = {name: call[key][at] for name, key in keys.items() if key in call}
        found.update({"labels": call["gt_label"][at]} if "gt_label" in call else {})
        return {"image": call["img"][0][at] if isinstance(call["img"], list) else call["img"][at], **found}
    found, samples = {"image": call["inputs"][at]}, call["data_samples"]
    if isinstance(samples, dict):
        rows = samples["bboxes_labels"][samples["bboxes_labels"][:, 0] == at]
        return {**found, "boxes": rows[:, 2:], "labels": rows[:, 1]}
    instances = samples[at].get("gt_instances", {})
    keys = {"boxes": "bboxes", "masks": "masks", "labels": "labels"}
    found.update({name: instances[key] for name, key in keys.items() if key in instances})
    found.update({"map": samples[at].gt_sem_seg.data} if "gt_sem_seg" in samples[at] else {})
    found.update({"labels": samples[at].gt_label} if "gt_label" in samples[at] else {})
    return found


def compared(config, package):
    """For each split, what the dry run would send, and the tensors of each sample by the name of its file."""
    model, loaders = _built(Config.fromfile(config), package)
    answer = {}
    for split, loader in zip(("train", "val"), loaders):
        tensors = []
        for batch in loader:
            call = _call_of(model, batch, split == "train")
            total = len(call["inputs"]) if Runner else 2 if split == "train" else 1
            tensors += [{name: _listed(value) for name, value in _tensors_of(call, at).items()} for at in range(total)]
        files = [Path(batches.file_at(loader.dataset, at)).stem for at in range(len(loader.dataset))]
        batches.keep_mask_values_in_view(loader.dataset)  # As the trial has done by the time of a later stage.
        answer[split] = _collected(model, loader, split), dict(zip(files, tensors))
    return answer


def trained_on(config, package):
    model, loaders = _built(Config.fromfile(config), package)
    return _collected(model, loaders[0], "train")


class Troubled(torch.utils.data.Dataset):
    """Reads from an open archive, and keeps count. Its third sample meets the trouble."""

    def __init__(self, trouble):
        with zipfile.ZipFile("samples.zip", "w") as archive:
            for at in range(4):
                archive.writestr(str(at), bytes([at]) * 3 * 64 * 64)
        self.archive, self.trouble, self.loaded = zipfile.ZipFile("samples.zip"), trouble, 0

    def __len__(self):
        return 4

    def __getitem__(self, at):
        self.loaded += 1
        if self.loaded == 3:
            exec(self.trouble, {"os": os, "signal": signal, "time": time, "sys": sys})
        return torch.tensor(list(self.archive.read(str(at)))).reshape(3, 64, 64) + torch.rand(1), at


def troubled(trouble, seconds):
    """What the dry run would send, and whether the job is then as it was."""
    loader = DataLoader(Troubled(trouble), batch_size=1)

    def state():
        position = os.lseek(loader.dataset.archive.fp.fileno(), 0, os.SEEK_CUR)
        return loader.dataset.loaded, position, torch.get_rng_state().tolist()

    before = state()
    return _collected(torch.nn.Identity(), loader, "train", seconds), state() == before
