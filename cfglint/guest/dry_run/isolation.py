"""Keeps the dry run to one device and one scratch folder, and off the network."""

from __future__ import annotations

import os
import socket
import sys
import tempfile
from typing import Any

from .device import visible_device
from .reporter import CannotRun

QUIET_LIBRARIES = {
    "HF_HUB_OFFLINE": "1",
    "TRANSFORMERS_OFFLINE": "1",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "WANDB_MODE": "disabled",
    "COMET_MODE": "DISABLED",
    "NEPTUNE_MODE": "debug",
    "MPLBACKEND": "Agg",
    "TORCHDYNAMO_DISABLE": "1",
}
NO_NETWORK = "the dry run uses no network"


def prepare_process(device: str, scratch: str) -> None:
    """Before torch is imported. The frameworks take the first GPU that they see, so they see only the one meant."""
    os.makedirs(scratch, mode=0o700, exist_ok=True)  # A wrapper may have started us on another machine.
    os.environ.update(QUIET_LIBRARIES, CUDA_LAUNCH_BLOCKING="1", TMPDIR=scratch)
    os.environ["MLFLOW_TRACKING_URI"] = os.path.join(scratch, "mlruns")
    os.environ.setdefault("LOCAL_RANK", "0")  # As tools/train.py does.
    tempfile.tempdir = None
    os.environ["CUDA_VISIBLE_DEVICES"] = visible_device(device, os.environ.get("CUDA_VISIBLE_DEVICES"))
    _refuse_connections()


def _refuse_connections() -> None:
    def local_only(connect: Any) -> Any:
        def checked(connection: socket.socket, address: Any) -> Any:
            if connection.family != socket.AF_UNIX:
                raise OSError(NO_NETWORK)
            return connect(connection, address)

        return checked

    def refuse(*args: Any, **kwargs: Any) -> Any:
        raise OSError(NO_NETWORK)

    for name in ("connect", "connect_ex"):
        setattr(socket.socket, name, local_only(getattr(socket.socket, name)))
    socket.getaddrinfo = refuse


def join_group_of_one(scratch: str, on_cpu: bool) -> None:
    """As a launcher with one process would. The group meets in a file, and listens on the loopback interface alone."""
    import torch.distributed

    loopback = "lo0" if sys.platform == "darwin" else "lo"
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback, RANK="0", WORLD_SIZE="1")
    place = f"file://{os.path.join(scratch, 'group')}"
    try:
        torch.distributed.init_process_group("gloo" if on_cpu else "nccl", place, rank=0, world_size=1)
    except (RuntimeError, AttributeError) as error:
        raise CannotRun(f"it needs a process group, and cfglint could not make one: {error}") from None
