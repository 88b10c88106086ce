"""Takes the one device that the dry run uses, and tells whether other programs use it too."""

from __future__ import annotations

import os
import re

from .reporter import CannotRun

MOST_THREADS = 8
# What a process's own CUDA context may hold beyond torch's tensors, before and after cuDNN and cuBLAS are loaded.
NEW_CONTEXT_BYTES = 1.5 * 2**30
USED_CONTEXT_BYTES = 3 * 2**30
LARGEST_CONTEXT_SHARE = 0.2
IS_BUSY = re.compile(r"out of memory|OutOfMemory|busy or unavailable")


class BrokenGPU(Exception):
    """The job's own GPU doesn't work with the job's own torch."""


def visible_device(device: str, visible: str | None) -> str:
    """`cuda:N` counts among the devices that are already visible, as it does for torch."""
    if device == "cpu":
        return ""
    number = int(device.partition(":")[2] or 0)
    return str(number) if visible is None else "".join(visible.split(",")[number : number + 1]).strip()


def take_device(wanted: str, has_allocated_gpu: bool) -> str:
    """The name of the device, which has just done a sum if it is a GPU."""
    import torch

    if wanted != "cpu" and torch.cuda.is_available():
        name = wanted if ":" in wanted else "cuda:0"
        _try_gpu(name)
        return name
    if wanted != "cpu" and has_allocated_gpu:
        raise BrokenGPU(_why_no_gpu())
    if wanted not in ("auto", "cpu"):
        raise CannotRun(f"there is no device {wanted}: {_why_no_gpu()}", "unavailable")
    torch.Tensor.cuda = torch.nn.Module.cuda = lambda self, *args, **kwargs: self
    if "OMP_NUM_THREADS" not in os.environ:  # On a busy login node, threads that wait for a core slow all the rest.
        idle_cores = (os.cpu_count() or 1) - int(os.getloadavg()[0])
        torch.set_num_threads(max(1, min(torch.get_num_threads(), idle_cores, MOST_THREADS)))
    return "cpu"


def _try_gpu(name: str) -> None:
    import torch

    try:
        torch.ones(1, device="cuda").sum().item()
    except RuntimeError as error:
        reason = str(error).splitlines()[0]
        if IS_BUSY.search(reason):
            raise CannotRun(f"other programs hold {name} ({reason}); try --device cpu", "unavailable") from None
        raise BrokenGPU(f"torch {torch.__version__} can't compute on {name}: {reason}") from None


def _why_no_gpu() -> str:
    """`is_available` keeps the reason to itself, such as a driver that is too old. Starting CUDA gives it."""
    import torch

    if not torch.version.cuda and not getattr(torch.version, "hip", None):
        return f"torch {torch.__version__} was built without CUDA"
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        return f"torch {torch.__version__} can't start CUDA: {str(error).strip().splitlines()[0]}"
    return f"torch {torch.__version__} sees no such GPU"


def is_shared(context_bytes: float) -> bool | None:
    """Whether other programs hold some of the GPU's memory. None if this torch can't tell."""
    import torch

    try:
        free, total = torch.cuda.mem_get_info(0)
    except (AttributeError, RuntimeError):
        return None
    held_outside_torch = total - free - torch.cuda.memory_reserved(0)
    return bool(held_outside_torch > min(context_bytes, LARGEST_CONTEXT_SHARE * total))
