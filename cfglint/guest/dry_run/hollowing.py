"""Keeps the values of a large checkpoint's tensors in memory, where this process finds them when it loads the file.

In the file, each has its shape, a stride of 0, and an offset that is its number here. All else is saved as it is.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator

import torch

SMALLEST_HOLLOWED = 2**16


class Hollowing:
    """
    Attributes:
        spared_bytes: how much larger the last file would have been.
        is_resuming: whether the values go back where they came from, and so need no copy.
    """

    def __init__(self, announce: Callable[[str], None]) -> None:
        self._announce = announce
        self._kept: list[Any] = []
        self.spared_bytes, self.is_resuming = 0, False
        rebuild = torch._utils._rebuild_tensor_v2

        @functools.wraps(rebuild)
        def rebuild_whole(storage: Any, offset: int, size: Any, stride: Any, *more: Any) -> Any:
            if not any(stride) and offset < len(self._kept) and self._kept[offset].shape == size:
                return self._kept[offset].detach() if self.is_resuming else self._kept[offset].clone()
            return rebuild(storage, offset, size, stride, *more)

        torch._utils._rebuild_tensor_v2 = rebuild_whole

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        reduce = torch.Tensor.__reduce_ex__
        hollows: dict[tuple[int, Any], Any] = {}
        self.spared_bytes = 0

        def reduce_hollow(tensor: Any, protocol: int) -> Any:
            if not _is_large_and_plain(tensor):
                return reduce(tensor, protocol)
            place = tensor.data_ptr(), tensor.shape  # Tied weights are saved once.
            if place not in hollows:
                hollows[place] = self._keep(tensor)
            return reduce(hollows[place], protocol)

        torch.Tensor.__reduce_ex__ = reduce_hollow
        try:
            yield
        finally:
            torch.Tensor.__reduce_ex__ = reduce

    def _keep(self, tensor: Any) -> Any:
        self._announce("the checkpoint's large tensors stayed in memory")
        self._kept.append(tensor)
        self.spared_bytes += (tensor.numel() - len(self._kept)) * tensor.element_size()
        return tensor.new_zeros(len(self._kept))[-1].expand(tensor.shape)


def _is_large_and_plain(tensor: Any) -> bool:
    if type(tensor) is not torch.Tensor or tensor.dtype != torch.float32 or tensor.layout != torch.strided:
        return False
    return tensor.numel() >= SMALLEST_HOLLOWED and tensor.is_contiguous() and not tensor.requires_grad
