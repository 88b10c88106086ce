"""Lets one process drive several GPUs, as DataParallel does, while every kernel launch blocks.

NCCL launches a kernel on each GPU in turn, and each waits for the others. Under CUDA_LAUNCH_BLOCKING=1 the first
launch therefore never returns. Plain copies give the same values.
"""

from __future__ import annotations

from typing import Any, Sequence

import torch
import torch.cuda.nccl


def _copy_to(tensor: Any, device: Any) -> Any:
    return tensor if tensor.device == torch.device(device) else tensor.detach().to(device)


def _broadcast(tensor: Any, devices: Sequence[Any]) -> list[Any]:
    return [_copy_to(tensor, device) for device in devices]


def _broadcast_many(tensors: Sequence[Any], devices: Sequence[Any], buffer_size: int = 0) -> list[list[Any]]:
    return [[_copy_to(tensor, device) for tensor in tensors] for device in devices]


def _broadcast_into(tensor: Any, outputs: Sequence[Any]) -> list[Any]:
    return [output.copy_(tensor) for output in outputs]


def avoid_nccl() -> None:
    """Only within the process. A process group, which has one GPU a process, is left as it is."""
    torch._C._broadcast, torch._C._broadcast_out = _broadcast, _broadcast_into
    torch._C._broadcast_coalesced = _broadcast_many
    torch.cuda.nccl.is_available = lambda tensors: False  # Sums of gradients then take torch's own plain path.
