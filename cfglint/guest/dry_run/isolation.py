"""Keeps the dry run to one device and one scratch folder, and off the network."""

from __future__ import annotations

import os
import socket
import tempfile
from typing import Any

from .device import visible_device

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
