"""Lets a script that expects a GPU set its job up on the CPU."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.parallel import DistributedDataParallel

from ..importing import when_imported
from .gradients_wrapping import Wrapping, wrappings


def stand_in_for_gpu(has_runner: Callable[[], bool]) -> None:
    def during_set_up(owner: Any, name: str, stand_in: Callable[..., Any]) -> None:
        real = getattr(owner, name)
        setattr(owner, name, lambda *args, **kwargs: (real if has_runner() else stand_in)(*args, **kwargs))

    during_set_up(torch.cuda, "set_device", lambda device: None)
    during_set_up(torch.cuda, "current_device", lambda: 0)
    _run_synced_norms()
    _run_distributed_wrappers()
    when_imported("mmcv.parallel", _use_plain_wrapper)


def _run_synced_norms() -> None:
    """As in a group of one on a GPU. Before torch 2.0, one that trains asks for the group without looking for it."""
    needs_group = "is_initialized" not in torch.nn.SyncBatchNorm.forward.__code__.co_names

    def forward(layer: Any, inputs: Any) -> Any:
        if layer.training and needs_group:
            torch.distributed.get_world_size()
        return _BatchNorm.forward(layer, inputs)

    torch.nn.SyncBatchNorm.forward = forward


def _run_distributed_wrappers() -> None:
    wrapper: Any = DistributedDataParallel
    initialise = wrapper.__init__

    def without_devices(self: Any, module: Any, device_ids: Any = None, *args: Any, **kwargs: Any) -> None:
        kwargs.pop("output_device", None)
        initialise(self, module, None, *args, **kwargs)

    wrapper.__init__ = without_devices
    wrapper._passing_sync_batchnorm_handle = lambda self, module: None


def _use_plain_wrapper(parallel: Any) -> None:
    """mmcv 1.x's wrappers unpack a batch as they send it to a GPU. Early releases get that wrong on a CPU."""

    def unpacked(value: Any) -> Any:
        if isinstance(value, parallel.DataContainer):
            return value.data[0]
        if isinstance(value, dict):
            return {key: unpacked(item) for key, item in value.items()}
        return type(value)(map(unpacked, value)) if type(value) in (list, tuple) else value

    def forwarding(name: str) -> Callable[..., Any]:
        return lambda wrapper, *args, **kwargs: getattr(wrapper.module, name)(*unpacked(args), **unpacked(kwargs))

    plain = parallel.MMDataParallel
    plain.forward, plain.train_step, plain.val_step = map(forwarding, ("__call__", "train_step", "val_step"))

    def wrap_plainly(kind: type, module: Any, *args: Any, **kwargs: Any) -> Any:
        wrappings.append(Wrapping(module, kwargs, is_wrapped=True))
        return plain(module)

    parallel.MMDistributedDataParallel.__new__ = wrap_plainly
