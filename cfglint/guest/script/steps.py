"""Counts a script's optimiser steps, stops it after the last, and sees that what it steps on is finite."""

from __future__ import annotations

import functools
import os
import sys
import threading
import weakref
from typing import Any, Callable

import torch

from ..protocol import Stack
from ..run_messages import NotFinite, ScriptStep
from ..stack import current_stack
from ..wire import Message

Tell = Callable[[Message], None]
# A script or its loss scaler may pass over a batch that isn't finite. Past these limits it will never find another.
MOST_BAD_LOSSES = 50
MOST_BAD_LAST_LOSSES = 3
SMALLEST_SCALE = 2.0**-10
MOST_EXTRA_STEPS = 10  # To wait for an optimiser that hasn't stepped yet, such as a GAN's second.


def _bad_value(tensor: Any) -> str | None:
    """ "nan" or "inf" if the tensor holds one. Sharded and other special tensors aren't read."""
    if type(tensor) is not torch.Tensor or tensor.device.type == "meta":
        return None
    values = tensor.detach().coalesce().values() if tensor.is_sparse else tensor.detach()
    if values.layout != torch.strided or torch.isfinite(values).all():
        return None
    return "nan" if torch.isnan(values).any() else "inf"


def _bad_gradient(optimiser: Any) -> str | None:
    gradients = (getattr(parameter, "grad", None) for group in optimiser.param_groups for parameter in group["params"])
    return next(filter(None, map(_bad_value, gradients)), None)


class StepWatch:
    """An optimiser that calls another's `step`, or its base class's, makes one step."""

    def __init__(self, limit: int, tell: Tell) -> None:
        self._limit, self._tell = limit, tell
        self._steps = self._depth = self._bad_losses = 0
        self._last_loss: str | None = None
        self._last_backward = Stack()
        self._has_stopped = False
        self._idle: weakref.WeakSet[Any] = weakref.WeakSet()

    def install(self) -> None:
        create, backward = torch.optim.Optimizer.__init__, torch.autograd.backward

        @functools.wraps(create)
        def create_watched(optimiser: Any, *args: Any, **kwargs: Any) -> None:
            create(optimiser, *args, **kwargs)
            self._idle.add(optimiser)
            if not getattr(type(optimiser).step, "is_counted", False):
                type(optimiser).step = self._counted(type(optimiser).step)

        @functools.wraps(backward)
        def backward_watched(tensors: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(tensors, torch.Tensor) and tensors.numel() == 1:
                self._see_loss(tensors)
            return backward(tensors, *args, **kwargs)

        torch.optim.Optimizer.__init__, torch.autograd.backward = create_watched, backward_watched
        for module in (getattr(torch, "amp", None), getattr(torch.cuda, "amp", None)):
            if hasattr(module, "GradScaler"):
                self._watch_scaler(module.GradScaler)  # type: ignore[union-attr]
                break

    def _watch_scaler(self, scaler_class: Any) -> None:
        update = scaler_class.update

        @functools.wraps(update)
        def update_watched(scaler: Any, *args: Any, **kwargs: Any) -> None:
            update(scaler, *args, **kwargs)
            if scaler.get_scale() < SMALLEST_SCALE:
                self._fail("not finite at any loss scale")

        scaler_class.update = update_watched

    def _see_loss(self, loss: Any) -> None:
        self._last_loss = _bad_value(loss)
        self._last_backward = current_stack()
        was_bad = self._is_stuck()
        self._bad_losses = self._bad_losses + 1 if self._last_loss else 0
        if self._is_stuck() != was_bad:
            self._tell(NotFinite(self._last_backward, self._last_loss, None, is_final=False))
        if self._bad_losses >= MOST_BAD_LOSSES:
            self._fail(None)

    def _is_stuck(self) -> bool:
        """Whether the script fails if it ends now."""
        return self._bad_losses >= (MOST_BAD_LAST_LOSSES if self._steps else 1)

    def _counted(self, step: Any) -> Any:
        @functools.wraps(step)
        def counted(optimiser: Any, *args: Any, **kwargs: Any) -> Any:
            if self._has_stopped:  # The script caught SystemExit and went on.
                _exit_now()
            self._idle.discard(optimiser)
            if self._depth:
                return step(optimiser, *args, **kwargs)
            skips_overflow = hasattr(optimiser, "found_inf") or "grad_scaler" in kwargs  # As a fused one does.
            before = _bad_gradient(optimiser)  # Some clear their gradients, and a closure makes them during the step.
            self._depth += 1
            try:
                result = step(optimiser, *args, **kwargs)
            finally:
                self._depth -= 1
            gradient = before or _bad_gradient(optimiser)
            if not (gradient or self._last_loss):
                self._count(optimiser)
            elif not skips_overflow:
                self._fail(gradient)
            return result

        counted.is_counted = True  # type: ignore[attr-defined]
        return counted

    def _count(self, optimiser: Any) -> None:
        self._steps += 1
        devices = (str(parameter.device) for group in optimiser.param_groups for parameter in group["params"])
        self._has_stopped = self._steps >= self._limit + (MOST_EXTRA_STEPS if self._idle else 0)
        self._tell(ScriptStep(self._steps, next(devices, "cpu"), is_last=self._has_stopped))
        if self._has_stopped:
            _stop()

    def _fail(self, gradient: str | None) -> None:
        self._has_stopped = True
        self._tell(NotFinite(self._last_backward, self._last_loss, gradient, is_final=True))
        _stop()


def _stop() -> None:
    if threading.current_thread() is not threading.main_thread():
        _exit_now()
    raise SystemExit(0)


def _exit_now() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
