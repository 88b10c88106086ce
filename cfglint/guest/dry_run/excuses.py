"""Tells the errors that come from the way the dry run works from those that the job would meet too."""

from __future__ import annotations

import re

from ..stack import describe_exception
from .isolation import NO_NETWORK
from .reporter import CannotRun

NEEDS_GPU = re.compile(
    "|".join(
        [
            r"not compiled with CUDA|no NVIDIA driver|No CUDA GPUs|libcuda|type torch\.cuda\.",
            r"[Cc]annot (?:initialize|access) (?:CUDA|accelerator)|deserialize object on a CUDA",
            r"implementation for device cpu not found|from the 'CPU' backend|not implemented for 'B?(?:Half|Float16)'",
            r"(?:must be|[Ee]xpected) a CUDA tensor|[Nn]ot (?:implemented|supported) (?:on|for) (?:the )?CPU",
            r"only (?:available|supported|supports)\b.{0,20}(?i:gpu|cuda)|(?:CUDA|GPU) is (?:not available|required)",
        ]
    )
)
REFUSES_CPU = re.compile(r"^torch/cuda/|assert .*cuda|mmcv/ops/.* raise NotImplementedError")
BROKEN_ON_CPU = re.compile(r"mmseg/models/losses/focal_loss\.py one_minus_pt =")  # In mmseg 1.2, for several classes.
NEEDS_GROUP = re.compile(r"process group (?:has not been|is not) initialized")
MINDS_GUARD = re.compile(r"__torch_dispatch__|TorchDispatchMode|already associated to a python object")
NEEDS_NETWORK = re.compile(NO_NETWORK + r"|HF_HUB_OFFLINE|[Oo]ffline mode|outgoing traffic has been disabled")


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {''.join(str(error).strip().splitlines()[:1])}"


def _with_causes(error: BaseException) -> str:
    chain: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in chain:
        chain.append(cause)
        cause = cause.__cause__ or cause.__context__
    return " ".join(map(str, chain))


def excuse(error: BaseException, on_cpu: bool) -> str | None:
    """Why the job is not to blame for this error, if it isn't."""
    if isinstance(error, CannotRun):
        return str(error)
    text = _with_causes(error)
    if NEEDS_NETWORK.search(text):
        return "it needs something from the network, which the dry run doesn't use"
    if NEEDS_GROUP.search(text):
        return "it needs a process group, and the dry run is one process"
    if MINDS_GUARD.search(text):
        return f"it uses a part of torch that doesn't work under the guard ({first_line(error)})"
    places = [f"{frame['file']} {frame['source']}" for frame in describe_exception(error)["frames"]]
    if on_cpu and (NEEDS_GPU.search(text) or any(map(REFUSES_CPU.search, places[-1:]))):
        return f"it needs a GPU ({first_line(error)})"
    if on_cpu and any(map(BROKEN_ON_CPU.search, places)):
        return "it needs a GPU, since this mmseg's FocalLoss has a bug in its code for the CPU"
    return None
