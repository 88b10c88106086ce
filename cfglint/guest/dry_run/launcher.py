"""Stands in for a launcher, with a process group of one that meets in a file and listens on the loopback alone."""

from __future__ import annotations

import os
import sys
from typing import Any

import torch.distributed

from ..importing import when_imported
from .gradients_wrapping import watch_wrappers
from .reporter import CannotRun, Reporter

VARIABLES = {
    **dict.fromkeys(["RANK", "LOCAL_RANK", "GROUP_RANK", "SLURM_PROCID", "SLURM_LOCALID"], "0"),
    **dict.fromkeys(["WORLD_SIZE", "LOCAL_WORLD_SIZE", "SLURM_NTASKS"], "1"),
    "MASTER_ADDR": "127.0.0.1",
    "MASTER_PORT": "29500",
}
JOINING_FUNCTIONS = ("_init_dist_pytorch", "_init_dist_slurm", "_init_dist_mpi")


class Launcher:
    def __init__(self, scratch: str, on_cpu: bool, reporter: Reporter) -> None:
        self._place = f"file://{os.path.join(scratch, 'group')}"
        self._backend = "gloo" if on_cpu else "nccl"
        self._reporter = reporter
        self._init_process_group = torch.distributed.init_process_group

    def install(self, has_launcher: bool) -> None:
        """From here on, every way to join the job's group joins this one. A script may make one with no launcher."""
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
        if has_launcher:
            os.environ.update(VARIABLES)
        torch.distributed.init_process_group = self._join
        watch_wrappers()
        for module in ("mmengine.dist.utils", "mmcv.runner.dist_utils"):
            when_imported(module, self._replace_joining)

    def _replace_joining(self, module: Any) -> None:
        for name in JOINING_FUNCTIONS:
            setattr(module, name, self._join)

    def _join(self, *args: Any, **kwargs: Any) -> None:
        if "rank" not in kwargs and "RANK" not in os.environ:
            raise KeyError("RANK")  # As the frameworks do.
        try:
            self._init_process_group(self._backend, self._place, rank=0, world_size=1)
        except (RuntimeError, AttributeError) as error:
            raise CannotRun(f"it needs a process group, and cfglint could not make one: {error}") from None
        self._reporter.note("in a process group of one")
