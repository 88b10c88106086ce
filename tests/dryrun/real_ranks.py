"""Trains tiny models under real DDP on two CPU ranks, and sends the same models through the dry run's trial."""

import datetime
import multiprocessing
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

sys.path.append(str(Path(__file__).parents[2]))

from cfglint.guest.dry_run import gradients_wrapping, trial
from cfglint.guest.dry_run.reporter import Reporter
from cfglint.guest.observations.gradients import UnusedParameters
from cfglint.guest.protocol import Skip
from cfglint.guest.request import Program, Request

os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
IMAGES = 16


class NoGradient(torch.autograd.Function):
    forward = staticmethod(lambda context, features, weight: features.clone())
    backward = staticmethod(lambda context, gradient: (gradient, None))


class Model(nn.Module):
    """`habit` says what it does with its `extra` layer."""

    def __init__(self, habit):
        super().__init__()
        self.habit, self.steps = habit, 0
        self.main, self.extra = nn.Linear(2, 2), nn.Linear(2, 2, bias=False)
        self.extra.requires_grad_(habit != "frozen when built")

    def train(self, mode=True):
        if self.habit == "frozen by train":
            self.extra.requires_grad_(False)
        return super().train(mode)

    def forward(self, samples):
        self.steps += 1
        features = self.main(torch.ones(len(samples), 2))
        labels = [label for sample in samples for label in sample["labels"]]
        is_skipped = {"never called": True, "for objects": not labels, "every other step": self.steps % 2 == 0}
        is_skipped["for the common class"] = 0 not in labels
        if is_skipped.get(self.habit):
            return features.sum()
        if self.habit == "recomputed":
            return checkpoint(self.extra, features).sum()
        if self.habit == "given None":
            return NoGradient.apply(features, self.extra.weight).sum()
        extra = self.extra(features).sum()
        return features.sum() + {"dropped": 0, "times zero": extra * 0}.get(self.habit, extra)


class Images:
    """The first `empty` have no objects, and only the last two lack class 0."""

    def __init__(self, empty):
        self.labels = [[]] * empty + [[0, 1]] * (IMAGES - empty - 2) + [[1, 1, 1], [2]]

    def __len__(self):
        return IMAGES

    def get_data_info(self, index):
        return {"instances": [{"bbox_label": label} for label in self.labels[index]]}

    def __getitem__(self, index):
        return {"labels": self.labels[index]}


class Trainer:
    scoring_loader = loop = None
    scoring_split = "val"
    can_backpropagate = True

    def __init__(self, habit, empty=0, batch=2, rank=0, skipped_updates=0, **settings):
        self.model = Model(habit)
        self._wrapped = DistributedDataParallel(self.model, **settings)
        self._optimiser = torch.optim.SGD(self.model.parameters(), lr=0.1, momentum=0.9)
        order = list(range(IMAGES))[:: 1 - 2 * rank]
        self.train_loader = torch.utils.data.DataLoader(Images(empty), batch, sampler=order, collate_fn=list)
        self._skipped_updates, self.steps_with_state = skipped_updates, 0

    def step(self, batch):
        self.steps_with_state += bool(self._optimiser.state)
        self._wrapped.train()
        self._wrapped(batch).backward()
        if self.model.steps > self._skipped_updates:
            self._optimiser.step()
        self._optimiser.zero_grad()
        return {}

    def backpropagate(self, batch):
        self.model(batch).backward()


def _in_group(work, ranks):
    """What `work(rank)` returns or raises in each of a group's processes."""
    context, place = multiprocessing.get_context("fork"), Path(f"group{ranks}").resolve()
    answers = context.SimpleQueue()

    def run(rank):
        try:
            patience = datetime.timedelta(seconds=60)
            distributed.init_process_group("gloo", place.as_uri(), patience, world_size=ranks, rank=rank)
            answers.put(work(rank))
        except Exception as error:
            answers.put(repr(error))

    processes = [context.Process(target=run, args=(rank,)) for rank in range(ranks)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [answers.get() for process in processes if process.exitcode == 0]


def errors_on_two_ranks(**job):
    def train(rank):
        trainer = Trainer(rank=rank, **job)
        for batch in trainer.train_loader:
            trainer.step(batch)
        distributed.barrier()

    return list(filter(None, _in_group(train, 2)))


def tried(is_slow=False, as_on_gpu=False, **job):
    """What the trial reports under real DDP in a group of one, or else the error that ends it."""

    def run(rank):
        gradients_wrapping.watch_wrappers()
        trainer, sent = Trainer(**job), []
        request = Request("", "", True, Program(), (), {}, gpus=2, distributed=True, scans={}, has_launcher=True)
        under_test = trial.Trial(trainer, request, Reporter(SimpleNamespace(send=sent.append)))
        under_test._is_slow, under_test._on_gpu, torch.cuda.synchronize = is_slow, as_on_gpu, lambda: None
        under_test.run()
        unused = [one for one in sent if isinstance(one, UnusedParameters)]
        return {
            "unused": [[one.batches, one.names, one.frozen, round(one.chance, 3)] for one in unused],
            "skipped": [one.what for one in sent if isinstance(one, Skip)],
            "steps_with_state": trainer.steps_with_state,
        }

    return _in_group(run, 1)[0]


def sizes_at_largest_scale(step):
    """The sizes that a real pipeline gives 30 square images, held and then free."""
    import mmcv
    import numpy as np

    from cfglint.guest.dry_run.scales import at_largest_scale

    if hasattr(mmcv, "transforms"):
        from mmcv.transforms import Compose
    else:
        from mmdet.datasets.pipelines import Compose

    def with_tuples(value):
        return [tuple(item) if isinstance(item, list) else item for item in value] if isinstance(value, list) else value

    step = {name: with_tuples(value) for name, value in step.items()}
    if "ratio_range" in step:
        step.update({name: tuple(step[name]) for name in ("scale", "img_scale") if name in step})
    pipeline = Compose([step])
    dataset = SimpleNamespace(datasets=[SimpleNamespace(dataset=SimpleNamespace(pipeline=pipeline))])
    np.random.seed(0)

    def sizes():
        return sorted({pipeline({"img": np.zeros((8, 8, 3), np.uint8)})["img"].shape[0] for _ in range(30)})

    with at_largest_scale(dataset, nn.Module()):
        held = sizes()
    return held, sizes()
