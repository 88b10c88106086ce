"""Makes a large model's random weights quicker on a CPU, by drawing fewer numbers and repeating them."""

from __future__ import annotations

import functools
from typing import Any, Callable

import torch

PERIOD = 16_381  # A prime, so that a layer's rows differ.
FULLY_DRAWN = 5_000_000  # The first values of a job, and so all of a small model's.


def repeat_draws(note: Callable[[str], None]) -> None:
    """For parameters alone. Other random tensors, such as noise and masks, are drawn as ever."""
    note_once, drawn = functools.lru_cache(maxsize=None)(note), 0

    def repeating(draw: Callable[..., Any]) -> Callable[..., Any]:
        def fill(weight: Any, *args: Any, **kwargs: Any) -> Any:
            nonlocal drawn
            drawn += weight.numel()
            if drawn < FULLY_DRAWN or weight.numel() < 2 * PERIOD or not weight.is_contiguous():
                return draw(weight, *args, **kwargs)
            if torch.is_grad_enabled():  # The real call may refuse that.
                return draw(weight, *args, **kwargs)
            note_once("on the CPU, large random weights repeat a shorter draw")
            values, rest = weight.view(-1), weight.numel() % PERIOD
            period = draw(values.new_empty(PERIOD), *args, **kwargs)
            values[:rest].copy_(period[PERIOD - rest :])
            values[rest:].view(-1, PERIOD).copy_(period)
            return weight

        return fill

    for name in ("uniform_", "normal_"):
        setattr(torch.nn.Parameter, name, repeating(getattr(torch.Tensor, name)))
