"""Sends the chosen samples through a job that is built: training steps, validation, and then the later stages."""

from __future__ import annotations

import contextlib
import functools
import time
from typing import TYPE_CHECKING, Any, Callable, Iterator

import torch

from ..protocol import LoneSample, NonFiniteLoss, Sample, Stack, Step
from ..request import Request
from ..stack import crash_of, modules_of
from . import batches
from .choosing import Chosen, choose
from .clock import Clock, RealWork
from .gradients import Gradients
from .gradients_wrapping import wrappings
from .reporter import CannotRun, Reporter
from .scales import at_largest_scale
from .sheet import SampleCollector
from .trainer import Trainer
from .validation import Validation

if TYPE_CHECKING:
    from ..protocol import StageName

LARGE_MODEL = 1_000_000
MOST_EXTRA_STEPS = 32  # With two to an update, a loss scale has time to fall from 65,536 to 1.


class Trial:
    def __init__(self, trainer: Trainer, request: Request, reporter: Reporter) -> None:
        self._trainer, self._request, self._reporter = trainer, request, reporter
        self._on_gpu = torch.cuda.is_available()
        self._is_slow = not self._on_gpu and sum(weight.numel() for weight in trainer.model.parameters()) > LARGE_MODEL
        self._lone_layers: list[Any] = []
        self._gradients = Gradients(trainer, wrappings, request, reporter)
        self._samples = SampleCollector(trainer.model, request.sample_seconds, reporter)
        self._step_again: Callable[[Any], object] = lambda loader: None
        self._validate_again: Callable[[], None] = lambda: None

    def run(self) -> None:
        self._samples.send(self._trainer.train_loader, "train")
        self._samples.send(self._trainer.scoring_loader, self._trainer.scoring_split)
        if self._trainer.train_loader is not None:
            self._train(self._trainer.train_loader)
        if self._trainer.scoring_loader is not None:
            self._validate(self._trainer.scoring_loader, self._trainer.scoring_split)

    def run_later_stages(self, excuse: Callable[[BaseException], BaseException | None]) -> None:
        """After `run`. `excuse` returns why an error comes from the way that the dry run works, or else None."""
        if self._trainer.loop is not None:
            work = RealWork(self._step_again, self._validate_again, excuse, self._samples.send)
            Clock(self._trainer.loop, self._trainer.model, work, self._request, self._reporter).run()
        elif self._trainer.train_loader is not None:
            self._reporter.skip("the job after its first steps", "its training loop is of a kind of its own")

    def _choose(self, loader: Any, split: str) -> tuple[list[Chosen], list[list[Chosen]]]:
        """The risky samples, of which there are none if only the sampler can make a batch, and its own batches."""
        self._reporter.enter("load", split=split)
        if isinstance(loader.dataset, torch.utils.data.IterableDataset) or loader.batch_sampler is None:
            raise CannotRun(f"cfglint can't choose samples from the {split} loader, which has no batch sampler")
        if not len(loader.dataset):
            raise ValueError(f"the {split} dataset has no samples")
        drawn = batches.draw(loader)
        if not drawn:
            raise CannotRun(f"on one device, the {split} sampler makes no batch of its {len(loader.dataset)} samples")
        if not batches.is_free_to_arrange(loader, drawn):
            self._reporter.skip(f"the choice of {split} samples", "its sampler arranges batches in a way of its own")
            return [], drawn
        return choose(loader.dataset, split, self._request.scans.get(split, ()), self._reporter), drawn

    def _load(self, loader: Any, split: str, batch: list[Chosen], stage: StageName, is_last_batch: bool = False) -> Any:
        loaded = []
        for chosen in batch:
            file = batches.file_at(loader.dataset, chosen.position)
            self._reporter.enter("load", split=split, samples=[Sample(file)])
            loaded.append(batches.load(loader.dataset, chosen))
        samples = [Sample(one.file, sorted(set(one.labels))) for one in loaded]
        self._reporter.enter(stage, split=split, samples=samples, is_last_batch=is_last_batch)
        return loader.collate_fn([one.data for one in loaded])

    def _train(self, loader: Any) -> None:
        """Every step starts from the same weights: where untrained ones drift to says nothing about the job."""
        (chosen, drawn), size = self._choose(loader, "train"), batches.batch_size(loader)
        needed = batches.smallest_size(self._trainer.model, size, len(chosen))
        if self._is_slow and chosen and size > needed:
            self._reporter.note(f"on the CPU, a batch of {needed} in place of {size}")
            size = needed
        planned = batches.training_batches(loader, chosen, drawn, size) or drawn[:1]
        batches.keep_mask_values_in_view(loader.dataset)
        model = self._trainer.model
        tensors = [weight.data for weight in model.parameters() if weight.requires_grad]
        trained = len(tensors)
        tensors += [statistic for layer in _norms_of(model) for statistic in layer.buffers()]
        saved = [tensor.to("cpu", copy=True) for tensor in tensors]

        def step_and_undo(batch: list[Chosen], loader: Any = loader) -> bool:
            """Whether the optimiser moved any weight."""
            self._step(self._load(loader, "train", batch, "train"))
            weights = zip(tensors[:trained], saved)
            has_moved = any(not torch.equal(tensor.cpu(), original) for tensor, original in weights)
            for tensor, original in zip(tensors, saved):
                tensor.copy_(original)
            return has_moved

        def step_again(later: Any) -> None:
            batch = batches.for_later_stage(later, shape, planned[0])
            step_and_undo(batch, later)
            self._gradients.report(later, batch, chosen)

        shape, self._step_again = batches.shape_of(loader), step_again
        updates = sum(map(step_and_undo, planned))
        if self._request.has_launcher:  # A distributed wrapper finds what was wrong with a step only in the next one.
            updates += step_and_undo(planned[0])
        self._gradients.report(loader, planned[0], chosen)
        if self._on_gpu:
            with at_largest_scale(loader.dataset, model):
                self._reach_peak_memory(step_and_undo, planned, has_updated=updates > 0)
        if chosen and batches.ends_with_batch_of_one(loader, self._request.gpus or 1):
            self._try_last_batch(loader, planned[0][:1])

    def _reach_peak_memory(
        self, step: Callable[[list[Chosen]], bool], planned: list[list[Chosen]], has_updated: bool
    ) -> None:
        """Memory peaks only once the optimiser holds its state, and a loss scaler skips its first updates."""
        for _ in range(MOST_EXTRA_STEPS):
            has_updated = step(planned[0]) or has_updated
            if has_updated:
                break
        else:
            self._reporter.skip("the memory of the optimiser's state", f"{MOST_EXTRA_STEPS} steps changed no weight")
        for batch in planned:
            step(batch)

    def _try_last_batch(self, loader: Any, batch: list[Chosen]) -> None:
        """Whether the job has such a batch depends on its GPUs, so a crash here doesn't end the dry run."""
        try:
            self._step(self._load(loader, "train", batch, "train", is_last_batch=True))
        except Exception as error:
            self._reporter.send(crash_of(error, self._reporter.stage, self._trainer.model))

    def _step(self, batch: Any) -> None:
        started = time.perf_counter()
        with self._excusing_lone_values(), self._gradients.watching():
            logged = self._trainer.step(batch)
        if self._on_gpu:
            torch.cuda.synchronize()
        if not self._reporter.stage.is_last_batch:
            self._reporter.send(Step(time.perf_counter() - started))
        losses = {name: torch.as_tensor(value) for name, value in logged.items() if _is_loss(name, value)}
        bad = {name: str(float(value.sum())) for name, value in losses.items() if not torch.isfinite(value).all()}
        if bad:
            terms = {name: bad[name] for name in bad if name != "loss"} or bad
            self._reporter.send(NonFiniteLoss(self._reporter.stage, Stack(), terms))
        for layer in self._lone_layers[:1]:
            is_synced = type(layer).__name__ == "_BatchNormXd" or "Sync" in type(layer).__name__
            stack = Stack(modules=modules_of(self._trainer.model, [layer]))
            self._reporter.send(LoneSample(self._reporter.stage, stack, is_synced or self._trainer.syncs_norms))
        self._lone_layers.clear()

    @contextlib.contextmanager
    def _excusing_lone_values(self) -> Iterator[None]:
        """Whether one value for each channel stops a BatchNorm depends on the job's GPUs, so the step goes on.

        Between steps the model holds nothing of this, since a hook may copy or pickle it.
        """

        def excuse(layer: Any, inputs: Any) -> None:
            if layer.training and layer.track_running_stats and inputs and inputs[0].numel() == layer.num_features:
                self._lone_layers.append(layer)
                layer.eval()

        handles = [layer.register_forward_pre_hook(excuse) for layer in _norms_of(self._trainer.model)]
        try:
            yield
        finally:
            for handle in handles:
                handle.remove()

    def _validate(self, loader: Any, split: str) -> None:
        chosen, drawn = self._choose(loader, split)
        planned = batches.validation_batches(loader, chosen, not self._is_slow) or drawn[:1]

        def load(positions: list[Any]) -> Any:
            return self._load(loader, split, list(map(Chosen, positions)), "validate")

        validation = Validation(self._trainer, self._reporter, load, self._request.seconds)
        positions = [[one.position for one in batch] for batch in planned]
        self._validate_again = functools.partial(validation.run, positions, may_take_all=bool(chosen))
        self._validate_again()


def _norms_of(model: Any) -> list[Any]:
    return [layer for layer in model.modules() if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm)]


def _is_loss(name: Any, value: Any) -> bool:
    return "loss" in str(name) and isinstance(value, (torch.Tensor, float))
