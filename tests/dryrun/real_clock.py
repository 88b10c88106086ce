"""Runs in either stack: a toy job on its runner, under the clock or for real."""

import glob
import os
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import torch
from torch.utils.data import DataLoader

sys.modules["guest"] = type(sys)("guest")
sys.modules["guest"].__path__ = [str(Path(__file__).parents[2] / "cfglint" / "guest")]

from guest.dry_run.reporter import Reporter  # noqa: E402
from guest.dry_run.trial import Trial  # noqa: E402
from guest.request import Program, Request  # noqa: E402
from guest.stack import crash_of  # noqa: E402
from guest.wire import encode  # noqa: E402

try:
    from mmengine.evaluator import BaseMetric
    from mmengine.hooks import Hook
    from mmengine.model import BaseModel
    from mmengine.runner import Runner
except ImportError:
    from mmcv import runner as mmcv

    BaseMetric, BaseModel, Hook, Runner = object, torch.nn.Module, mmcv.Hook, None

torch.set_num_threads(1)
validated = []


class Points(torch.utils.data.Dataset):
    def __init__(self, size):
        self.data_infos, self.pipeline = list(range(size)), [float]

    def __len__(self):
        return len(self.data_infos)

    def __getitem__(self, at):
        return {"x": torch.tensor([self.pipeline[0](at % 3)])}

    def evaluate(self, results, logger):
        return {"acc": 0.5}


class Net(BaseModel):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.BatchNorm1d(1)
        self.layer, self.power, self.steps = torch.nn.Linear(1, 1), 2, 0

    def loss(self, x):
        self.steps += 1
        return self.layer(self.norm(x)).pow(self.power).mean()

    def forward(self, x, mode):
        return {"loss": self.loss(x)} if mode == "loss" else [{}] * len(x)


class OldNet(Net):
    simple_test = None

    def train_step(self, batch, optimizer):
        loss = self.loss(batch["x"])
        return {"loss": loss, "log_vars": {"loss": loss.item()}, "num_samples": 2}


class Accuracy(BaseMetric):
    def process(self, data_batch, data_samples):
        self.results += data_samples

    def compute_metrics(self, results):
        return {"acc": 0.5}


def _loader(size, **options):
    return DataLoader(Points(size), batch_size=2, **options)


def _mmengine_runner(folder, hooks, loader, epochs, iterations, validation, checkpoint):
    length = {"by_epoch": True, "max_epochs": epochs} if epochs else {"by_epoch": False, "max_iters": iterations}
    names = {"interval": "val_interval", "start": "val_begin"}
    if "dynamic_intervals" in validation:
        validation["dynamic_intervals"] = list(map(tuple, validation["dynamic_intervals"]))
    Runner._log_env = lambda runner, settings: None
    return Runner(
        Net(),
        folder,
        loader,
        _loader(2),
        train_cfg={**length, **{names.get(name, name): value for name, value in validation.items()}},
        val_cfg={},
        val_evaluator=[Accuracy()],
        optim_wrapper={"optimizer": {"type": "SGD", "lr": 0.01}},
        default_hooks={"checkpoint": {"type": "CheckpointHook", "by_epoch": bool(epochs), **checkpoint}},
        custom_hooks=hooks,
        log_level="ERROR",
        experiment_name=os.path.basename(folder),
    )


def _mmcv_runner(folder, hooks, epochs, iterations, validation, checkpoint):
    import logging

    model = OldNet()
    kind, length = (
        (mmcv.EpochBasedRunner, {"max_epochs": epochs}) if epochs else (mmcv.IterBasedRunner, {"max_iters": iterations})
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    runner = kind(model, optimizer=optimizer, work_dir=folder, logger=logging.getLogger(), meta={}, **length)
    logs = {"interval": 5, "hooks": [{"type": "TextLoggerHook"}]}
    runner.register_training_hooks({"policy": "fixed"}, {}, {"by_epoch": bool(epochs), **checkpoint}, logs)

    def test(model, loader):
        validated.append(runner.iter + (not epochs))
        return list(loader)

    runner.register_hook(mmcv.EvalHook(_loader(2), by_epoch=bool(epochs), test_fn=test, **validation), "LOW")
    for hook in hooks:
        runner.register_hook(hook, getattr(hook, "rank", "NORMAL"))
    return runner


def _job(hook="", epochs=None, iterations=None, samples=8, validation=None, checkpoint=None, persistent=False):
    """`hook` is the body of a hook's class."""
    folder, loader = tempfile.mkdtemp(dir="."), _loader(samples)
    loader.__dict__["persistent_workers"] = persistent
    source = Path(folder, "own.py").resolve()
    source.write_text(f"import os, sys, time\nclass Own(Hook):\n    pass\n{hook}")
    names = {"Hook": Hook, "torch": torch, "__name__": "own"}
    exec(compile(source.read_text(), str(source), "exec"), names)
    settings = epochs, iterations, validation or {"interval": 1000}, checkpoint or {"interval": 1000}
    if Runner:
        return _mmengine_runner(folder, [names["Own"]()], loader, *settings), loader
    return _mmcv_runner(folder, [names["Own"]()], *settings), loader


def messages_of(gpus=1, **job):
    """What the worker would send, as it would encode it."""
    tempfile.tempdir = os.getcwd()
    runner, loader = _job(**job)
    messages = []
    reporter = Reporter(SimpleNamespace(send=messages.append, like_a_pipe=sys.stdin))
    if Runner:
        from guest.dry_run.mmengine_trainer import MMEngineTrainer

        trainer = MMEngineTrainer(runner, reporter, must_train=True)
    else:
        from guest.dry_run.mmcv_trainer import MMCVTrainer

        trainer = MMCVTrainer(runner, [loader], [("train", 1)])
    request = Request(
        "config.py", "toy", bool(Runner), Program(), (), {}, gpus, distributed=False, scans={}, seconds=60
    )
    try:
        trial = Trial(trainer, request, reporter)
        trial.run()
        trial.run_later_stages(lambda error: None)
    except Exception as error:
        messages.append(crash_of(error, reporter.stage, trainer.model))
    return encode(messages).decode()


def real_times(**job):
    """When the job validates and saves when it is really run, and how many checkpoints it leaves."""
    runner, loader = _job(**job)
    saved, save, sleep = [], runner.save_checkpoint, time.sleep
    runner.save_checkpoint = lambda *args, **kwargs: (
        saved.append(runner.iter + (not job.get("epochs"))),
        save(*args, **kwargs),
    )
    validated.clear()
    time.sleep = lambda seconds: None
    if Runner:
        runner.val_loop.run = lambda: validated.append(runner.iter)
        runner.train()
    else:
        runner.run([loader], [("train", 1)])
    time.sleep = sleep
    return [runner.iter, validated, saved, len(glob.glob(runner.work_dir + "/*_*.pth"))]
