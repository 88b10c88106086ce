"""Tells the errors that come from the way the dry run works from those that the job would meet too."""

from __future__ import annotations

import re
import traceback

from ..protocol import Stage
from ..sandbox.sandbox import Sandbox
from ..stack import crash_of, origin
from .isolation import NO_NETWORK
from .reporter import CannotRun

NEEDS_GPU = re.compile(
    "|".join(
        [
            r"not compiled with CUDA|no NVIDIA driver|No (?:CUDA|HIP) GPUs|type torch\.cuda\.",
            r"libcuda\.so|libnvidia-ml\.so",  # These come with the driver. The runtime, libcudart, is the job's own.
            r"[Cc]annot (?:initialize|access) (?:CUDA|accelerator)|deserialize object on a CUDA",
            r"implementation for device cpu not found|from the 'CPU' backend|not implemented for 'B?(?:Half|Float16)'",
            r"(?:must be|[Ee]xpected) a CUDA tensor|[Nn]ot (?:implemented|supported) (?:on|for) (?:the )?CPU",
            r"only (?:available|supported|supports)\b.{0,20}(?i:gpu|cuda)|(?:CUDA|GPU) is (?:not available|required)",
        ]
    )
)
REFUSES_CPU = re.compile(r"^torch/cuda/|assert .*cuda|mmcv/ops/.* raise NotImplementedError")
BROKEN_ON_CPU = re.compile(r"mmseg/models/losses/focal_loss\.py one_minus_pt =")  # In mmseg 1.2, for several classes.
NEEDS_GROUP = re.compile(r"process group (?:has not been|is not) initialized|environment variable \w+ expected")
LAUNCHER_VARIABLES = ("RANK", "LOCAL_RANK", "WORLD_SIZE")
MINDS_GUARD = re.compile(r"__torch_dispatch__|TorchDispatchMode|already associated to a python object")
OF_WEIGHTS = re.compile("pretrain|ckpt|checkpoint|init_cfg")
LOADS_WEIGHTS = re.compile("init_weights|load")
NEEDS_NETWORK = re.compile(NO_NETWORK + r"|HF_HUB_OFFLINE|[Oo]ffline mode|outgoing traffic has been disabled")


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {''.join(str(error).strip().splitlines()[:1])}"


def with_causes(error: BaseException) -> list[BaseException]:
    """The error, then what it was raised from, and so on."""
    chain: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in chain:
        chain.append(cause)
        cause = cause.__cause__ or cause.__context__
    return chain


def _text(error: BaseException) -> str:
    return " ".join(map(str, with_causes(error)))


def needs_group(error: BaseException) -> bool:
    """Whether it asked for a process group, or for a variable that a launcher sets."""
    is_of_variable = isinstance(error, KeyError) and str(error).strip("'") in LAUNCHER_VARIABLES
    return is_of_variable or bool(NEEDS_GROUP.search(_text(error)))


def may_need_launcher(error: BaseException) -> bool:
    """Whether a project's function failed on its way for a job with no launcher, which its authors may never take."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    own = [frame for frame in frames if origin(frame.f_code.co_filename) == "project"]
    return any(frame.f_locals.get("dist") is False for frame in own)


def may_mind_guard(error: BaseException, on_cpu: bool) -> bool:
    """A GPU has operators that no test on a CPU reaches, so there any that fails under a dispatch mode is suspect."""
    if MINDS_GUARD.search(_text(error)):
        return True
    frames = (frame for cause in with_causes(error) for frame, _ in traceback.walk_tb(cause.__traceback__))
    return not on_cpu and any(frame.f_code.co_name == "__torch_dispatch__" for frame in frames)


def misses_download(error: BaseException) -> bool:
    """Whether a project's code failed on the None that stands in for weights to download, or refused it."""
    own = [frame for frame in crash_of(error, Stage()).stack.frames if frame.origin == "project"]
    if not own:
        return False
    source, text = own[-1].source, _text(error)
    if source.startswith(("assert", "raise")):
        return bool(OF_WEIGHTS.search(f"{source} {text}"))
    return "None" in text and bool(OF_WEIGHTS.search(source) or LOADS_WEIGHTS.search(own[-1].function))


def excuse(error: BaseException, on_cpu: bool, sandbox: Sandbox) -> CannotRun | None:
    """Why the job is not to blame for this error, if it isn't."""
    if isinstance(error, CannotRun):
        return error
    text = _text(error)
    if NEEDS_NETWORK.search(text):
        return CannotRun("it needs something from the network, which the dry run doesn't use")
    if "invalid device ordinal" in text:
        return CannotRun("it names another GPU than the first, and the dry run has only one")
    places = [f"{frame.file} {frame.source}" for frame in crash_of(error, Stage()).stack.frames]
    if on_cpu and (NEEDS_GPU.search(text) or any(map(REFUSES_CPU.search, places[-1:]))):
        return CannotRun(f"it needs a GPU ({first_line(error)})", "unavailable")
    if on_cpu and any(map(BROKEN_ON_CPU.search, places)):
        return CannotRun("it needs a GPU, since this mmseg's FocalLoss has a bug on the CPU", "unavailable")
    if any(map(sandbox.may_have_caused, _behind(error))):
        return CannotRun(f"it may need a write that the dry run kept from the disk ({first_line(error)})")
    return None


def _behind(error: BaseException) -> list[BaseException]:
    """The errors that led to this one, without those that a wrapper only raised again with more words."""
    causes = with_causes(error)
    repeats = {id(outer) for outer, inner in zip(causes, causes[1:]) if str(inner) in str(outer)}
    return [cause for cause in causes if id(cause) not in repeats]
