"""Puts the checks in front of torch's operators, for the rest of the process."""

from __future__ import annotations

import atexit
import contextlib
import functools
import re
import threading
from typing import Any, Callable

import torch

from ..importing import when_imported
from .checks import CHECKS, TORCH_VERSION, Violation

Listener = Callable[[Violation, str, str], None]
TRACERS = [
    (torch._C, "_create_function_from_trace"),
    (torch._C, "_create_graph_by_tracing"),
    (torch._C.ScriptModule, "_create_method_from_trace"),
]


class OutOfRange(IndexError, RuntimeError):
    """torch raises one or the other for the same fault, so this is both."""


@functools.lru_cache(maxsize=None)
def _operator(name: str) -> str:
    """`nll_loss_forward.default` is nll_loss, and `scatter_.src` is scatter."""
    return re.sub(r"_forward$", "", name.partition(".")[0].strip("_"))


def _outside_modes(function: Callable[..., Any]) -> Callable[..., Any]:
    """For what fails under any dispatch mode.

    torch can't trace or make a tensor subclass there, and 1.13 not even `torch.Tensor([1])`. Up to 2.0 it can't pass
    a stream on either (pytorch/pytorch#94403), which mmcv 1.x does for every batch on a GPU.
    """
    from torch.utils._python_dispatch import _get_current_dispatch_mode, _pop_mode_temporarily

    def call_plainly(*args: Any, **kwargs: Any) -> Any:
        with _pop_mode_temporarily() if _get_current_dispatch_mode() else contextlib.nullcontext():
            return function(*args, **kwargs)

    return call_plainly


def replace_operator(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    wrapper.__name__ = wrapper.__qualname__ = name
    wrapper.__doc__, wrapper.__module__ = original.__doc__, owner.__name__
    builtins = getattr(torch.jit, "_builtins", torch.jit)
    if builtins._find_builtin(original):  # TorchScript must go on seeing the operator, and not Python code.
        builtins._register_builtin(wrapper, builtins._find_builtin(original))
    setattr(owner, name, wrapper)


class Guard:
    """Calls `listener` with each violation, its operator and its device, and then raises OutOfRange."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def install(self, may_use_modes: bool = True) -> None:
        if may_use_modes and TORCH_VERSION >= (1, 13):
            self._watch_dispatcher()
        else:
            self._wrap_entry_points()
        self._wrap(torch.nn.functional, "one_hot")
        when_imported("mmcv._ext", self._wrap_mmcv)

    def _watch_dispatcher(self) -> None:
        """A dispatch mode holds for one thread, so each new thread enters its own."""
        from torch.utils._python_dispatch import TorchDispatchMode

        check, start = self._check, threading.Thread.start

        class Checking(TorchDispatchMode):  # type: ignore[misc]
            supports_higher_order_operators = True

            @classmethod
            def _should_skip_dynamo(cls) -> bool:
                """Saves importing dynamo, and a wrapper around every call."""
                return False

            def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
                operator = _operator(func.__name__)
                if operator in CHECKS:
                    check(operator, args, kwargs or {})
                return func(*args, **(kwargs or {}))

        def start_checked(thread: Any) -> None:
            run = thread.run

            def run_checked() -> None:
                with Checking():
                    run()

            thread.run = run_checked
            start(thread)

        threading.Thread.start = start_checked  # type: ignore[assignment]
        torch.Tensor.__new__ = staticmethod(_outside_modes(torch.Tensor.__new__))
        torch.Tensor.as_subclass = _outside_modes(torch.Tensor.as_subclass)
        torch.Tensor.record_stream = _outside_modes(torch.Tensor.record_stream)
        for owner, name in TRACERS:
            setattr(owner, name, _outside_modes(getattr(owner, name)))
        atexit.register(Checking().__enter__().__exit__, None, None, None)

    def _wrap_entry_points(self) -> None:
        """For a torch without dispatch modes. `torch.nn.functional` calls these, however it was imported."""
        for owner in (torch._C._nn, torch, torch.Tensor):
            for name in [*CHECKS, "scatter_", "scatter_add_", "index_add_", "index_copy_"]:
                if hasattr(owner, name):
                    self._wrap(owner, name)

    def _wrap_mmcv(self, extension: Any) -> None:
        for name in ("sigmoid_focal_loss_forward", "softmax_focal_loss_forward"):
            if hasattr(extension, name):
                self._wrap(extension, name)

    def _wrap(self, owner: Any, name: str) -> None:
        original = getattr(owner, name)

        def checked(*args: Any, **kwargs: Any) -> Any:
            self._check(_operator(name), args, kwargs)
            return original(*args, **kwargs)

        replace_operator(owner, name, checked)

    def _check(self, operator: str, args: Any, kwargs: Any) -> None:
        try:
            violation = next(CHECKS[operator](*args, **kwargs), None)
        except (TypeError, AttributeError):  # Arguments of the wrong kind are for the operator to refuse.
            return
        if violation:
            device = str(next((arg.device for arg in args if isinstance(arg, torch.Tensor)), "cpu"))
            self._listener(violation, operator, device)
            values, low, high = ", ".join(violation.values), violation.low, violation.high
            raise OutOfRange(f"{operator} got {violation.noun} {values}, and takes {low} to {high}")
