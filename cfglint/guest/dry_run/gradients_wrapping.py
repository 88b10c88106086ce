"""Lists a model's parameters when DistributedDataParallel does, and sees which of them a step leaves out."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Iterator, Mapping

import torch
from torch.nn.parallel import DistributedDataParallel

from ..stack import type_name


class Wrapping:
    """A wrapper that the job has made, or would make under a launcher.

    Attributes:
        weights: the parameters that it waits for, by their `id`.
        settings: its attributes, or the arguments that it would get.
        is_wrapped: whether the job has asked for it.
    """

    def __init__(self, module: Any, settings: Mapping[str, Any], is_wrapped: bool) -> None:
        ignored = getattr(module, "_ddp_params_and_buffers_to_ignore", ())
        waited_for = (
            weight for name, weight in module.named_parameters() if weight.requires_grad and name not in ignored
        )
        self.weights = {id(weight): weight for weight in waited_for}
        self.settings, self.is_wrapped = settings, is_wrapped
        self._left_by_first_step: set[int] | None = None

    @property
    def has_static_graph(self) -> bool:
        return bool(self.settings.get("static_graph"))

    @property
    def is_strict(self) -> bool:
        """Whether a parameter without a gradient can stop it."""
        return self.has_static_graph or not self.settings.get("find_unused_parameters")

    def missed(self, reached: set[int]) -> set[int]:
        """The parameters that it would still wait for. A step that reaches none of them starts no wait."""
        if reached.isdisjoint(self.weights):
            return set()
        unused = set(self.weights) - reached
        if self._left_by_first_step is None:
            self._left_by_first_step = unused
        return unused - self._left_by_first_step if self.has_static_graph else unused

    def stop_waiting(self, missed: set[int]) -> None:
        """Hands a real wrapper the gradients that it lacks, so that its next step doesn't raise."""
        if not missed or "reducer" not in self.settings:
            return
        weights = [self.weights[identity] for identity in missed]
        frozen = [weight.requires_grad_(True) for weight in weights if not weight.requires_grad]
        with gradients_set_aside(list(self.weights.values())):
            torch.autograd.backward(weights, [torch.zeros_like(weight) for weight in weights])
        for weight in frozen:
            weight.requires_grad_(False)


wrappings: list[Wrapping] = []


def watch_wrappers() -> None:
    wrapper: Any = DistributedDataParallel
    initialise = wrapper.__init__

    @functools.wraps(initialise)
    def watched_initialise(self: Any, *args: Any, **kwargs: Any) -> None:
        initialise(self, *args, **kwargs)
        wrappings.append(Wrapping(self.module, vars(self), is_wrapped=True))

    wrapper.__init__ = watched_initialise


def imagine_wrapper(model: Any, config: Any) -> None:
    """Adds the one that a launcher would bring. Call it as the runner is made, which is when that would happen."""
    if config is None or wrappings or torch.distributed.is_initialized() or not isinstance(model, torch.nn.Module):
        return
    settings = config.get("model_wrapper_cfg")
    if settings is None:
        settings = {"find_unused_parameters": config.get("find_unused_parameters")}
    if isinstance(settings, dict) and type_name(settings) in ("", "MMDistributedDataParallel"):
        wrappings.append(Wrapping(model, settings, is_wrapped=False))


@contextlib.contextmanager
def reached_among(weights: list[Any]) -> Iterator[set[int]]:
    """Collects the `id` of each that a backward pass reaches. As for DDP, a gradient of None counts."""
    reached: set[int] = set()
    trainable = [weight for weight in weights if weight.requires_grad]
    with torch.enable_grad():  # An accumulator lives only as long as something holds it.
        accumulators = [weight.expand_as(weight).grad_fn.next_functions[0][0] for weight in trainable]
    handles = [
        accumulator.register_hook(lambda *_, identity=identity: reached.add(identity))
        for identity, accumulator in zip(map(id, trainable), accumulators)
    ]
    try:
        yield reached
    finally:
        for handle in handles:
            handle.remove()


@contextlib.contextmanager
def gradients_set_aside(weights: list[Any]) -> Iterator[None]:
    gradients = [weight.grad for weight in weights]
    for weight in weights:
        weight.grad = None
    try:
        yield
    finally:
        for weight, gradient in zip(weights, gradients):
            weight.grad = gradient
