"""Trains a tiny model with either generation's real runner, and asks the dry run's code about the same job."""

import dataclasses
import importlib.util
import logging
import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch

sys.path.append(str(Path(__file__).parents[2]))
from cfglint.guest.dry_run import adapting, optimiser, schedule, schedule_runners

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
time.sleep = lambda seconds: None
USES_MMENGINE = importlib.util.find_spec("mmengine") is not None


class Samples(torch.utils.data.Dataset):
    def __init__(self, size):
        self.flag = np.array([index % 3 == 0 for index in range(size)], dtype=np.uint8)

    def __len__(self):
        return len(self.flag)

    def __getitem__(self, index):
        return torch.ones(1)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone, self.head = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)

    def train_step(self, batch, optim_wrapper):
        loss = self.head(self.backbone(torch.zeros(1))).sum() * 0
        if USES_MMENGINE:
            optim_wrapper.update_params(loss)
        return {"loss": loss}


class Started(Exception):
    pass


def _mmengine(job, gpus, at_step):
    import mmdet.engine  # noqa: F401
    from mmengine.hooks import Hook
    from mmengine.runner import Runner
    from mmyolo.engine import hooks

    class Watch(Hook):
        def before_train_iter(self, runner, batch_idx, data_batch=None):
            at_step(runner.optim_wrapper.optimizer, runner.message_hub.get_scalar("train/lr").current())

    class Halving(Hook):
        def after_train_epoch(self, runner):
            for group in runner.optim_wrapper.optimizer.param_groups:
                group["lr"] *= 0.5

    hook = dict(job.get("hook", {}))
    rate_hook = getattr(hooks, hook.pop("type"))(**hook) if hook else {"type": "ParamSchedulerHook"}
    wrapper = {"optimizer": {"type": "SGD", "lr": 0.1, "momentum": 0.9}, "accumulative_counts": job["accumulation"]}
    wrapper["paramwise_cfg"] = {"custom_keys": {"backbone": {"lr_mult": job["lr_mult"]}}}
    if gpus is None:
        adapting.shorten_accumulation({"optim_wrapper": wrapper}, 1)
    loader = {"dataset": Samples(job["samples"]), "batch_size": job["batch"], "drop_last": job["drop_last"]}
    loader["sampler"] = {"type": "DefaultSampler" if job["by_epoch"] else "InfiniteSampler"}
    with mock.patch.object(Runner, "_log_env"), mock.patch.object(Runner, "build_visualizer", return_value=None):
        runner = Runner(
            Model(),
            "work",
            train_dataloader=loader,
            train_cfg={"by_epoch": job["by_epoch"], "max_epochs" if job["by_epoch"] else "max_iters": job["length"]},
            optim_wrapper=wrapper,
            param_scheduler=job.get("schedulers"),
            auto_scale_lr={"enable": job["scales"], "base_batch_size": 16},
            default_hooks={"logger": None, "checkpoint": None, "timer": None, "param_scheduler": rate_hook},
            custom_hooks=[Watch(), *[Halving()] * job.get("halves", 0), *job.get("hooks", [])],
            default_scope="mmdet",
        )
    runner._world_size = gpus or 1
    with mock.patch("mmengine.dataset.sampler.get_dist_info", return_value=(0, gpus or 1)):
        loader = runner.train_dataloader
    return schedule_runners.MMEngineStandIn(runner), loader, runner.train


def _mmcv(job, gpus, at_step):
    from mmcv import ConfigDict
    from mmcv import runner as runners
    from mmdet.apis.train import auto_scale_lr
    from mmdet.datasets.samplers import DistributedGroupSampler

    class Watch(runners.Hook):
        def before_train_iter(self, runner):
            at_step(runner.optimizer, runner.current_lr()[0])

    config = ConfigDict(
        optimizer={
            "type": "SGD",
            "lr": 0.1,
            "paramwise_cfg": {"custom_keys": {"backbone": {"lr_mult": job["lr_mult"]}}},
        },
        optimizer_config={"type": "GradientCumulativeOptimizerHook", "cumulative_iters": job["accumulation"]},
        auto_scale_lr={"enable": job["scales"], "base_batch_size": 16},
        data={"train_dataloader": {"samples_per_gpu": job["batch"]}},
        gpu_ids=range(gpus or 1),
    )
    if gpus is None:
        adapting.shorten_accumulation(config, 1)
    model, samples, logger = Model(), Samples(job["samples"]), logging.getLogger()
    auto_scale_lr(config, False, logger)
    kind, limit = ("EpochBasedRunner", "max_epochs") if job["by_epoch"] else ("IterBasedRunner", "max_iters")
    built = runners.build_optimizer(model, config.optimizer)
    runner = getattr(runners, kind)(model, optimizer=built, logger=logger, **{limit: job["length"]})
    runner.register_training_hooks(dict(job["policy"]), config.optimizer_config, custom_hooks_config=job.get("hooks"))
    runner.register_hook(Watch(), "LOWEST")
    sampler = DistributedGroupSampler(samples, job["batch"], gpus or 1, 0)
    loader = torch.utils.data.DataLoader(samples, job["batch"], sampler=sampler)
    return schedule_runners.MMCVStandIn(runner, config), loader, lambda: runner.run([loader], [("train", 1)])


_build = _mmengine if USES_MMENGINE else _mmcv


def trained(job):
    """The rate that the first of the job's processes logs at each iteration, and how often the optimiser steps."""
    rates = []
    with mock.patch.object(torch.optim.SGD, "step", autospec=True) as step:
        _build(job, job["gpus"], lambda built, rate: rates.append(float(rate)))[2]()
    return {"rates": rates, "steps": step.call_count}


def observed(job, least_visited=schedule.LEAST_VISITED):
    """What a dry run of one process sends, as it gets to its first step."""
    sent = {}
    reporter = SimpleNamespace(send=lambda message: sent.update(dataclasses.asdict(message)), skip=sent.__setitem__)

    def observe(built, rate):
        before = repr(built.state_dict())
        trainer = SimpleNamespace(stand_in=stand_in, train_loader=loader)
        with mock.patch.multiple(schedule, LEAST_VISITED=least_visited, FEW_UPDATES=least_visited):
            schedule.send_schedule(trainer, job["gpus"], reporter)
        assert repr(built.state_dict()) == before
        raise Started

    stand_in, loader, train = _build(job, None, observe)
    try:
        train()
    except Started:
        return sent


def averaged(job):
    """The share of the starting weights in the job's moving average: as predicted, and after real training."""

    def leave_start(built, rate):
        if seen:
            model.head.bias.data.zero_()
        seen.append(rate)

    seen = []
    stand_in, _, train = _build(job, 1, leave_start)
    runner = stand_in.runner
    model = runner.model
    model.head.bias.data.fill_(1)
    if USES_MMENGINE:
        runner._init_model_weights = lambda: None
    train()
    hook = next(hook for hook in runner.hooks if "EMA" in type(hook).__name__)
    real = hook.ema_model.module.head.bias if USES_MMENGINE else model.ema_head_bias
    return optimiser._share_of_start(optimiser._momentum_of(hook, runner), len(seen), 1), float(real)
