"""Everything that steers a run, whether it comes from a flag, a settings file or `lint()`."""

from __future__ import annotations

import json
import re
import shlex
from dataclasses import dataclass, field
from typing import Mapping, Sequence

from .errors import CfglintError
from .guest.paths import AWAITED


@dataclass(frozen=True)
class Options:
    """docs/settings.md describes all but those below, which `launch` learns from the job's command.

    Attributes:
        command: the arguments that the job gives its script. With None, the script gets the config alone.
        beyond_command: those of `cfg_options` that `command` doesn't make, and that the dry run must add.
        is_command_whole: False if `command` lacks values that only the job knows.
        distributed: whether a launcher gives the job a process group; None if that isn't known.
        has_allocated_gpu: the scheduler gave this dry run the GPU that the job asks for, so it must work.
        queued_as: for a dry run that Slurm places, the hardware that it asks for, the variables that its script sets
            and the arguments that matter. A pass is remembered for those, and not for the machine that it ran on.
        only_recalls: the dry run can't be made here, so only a remembered one counts.
    """

    cfg_options: Sequence[str] = ()
    python: str | None = None
    script: str | None = None
    checkpoint: str | None = None
    gpus: int | None = None
    path_map: Mapping[str, str] = field(default_factory=dict)
    static: bool = True
    data: bool = True
    dry_run: bool = True
    device: str = "auto"
    decode_images: bool = False
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    per_file_ignores: Mapping[str, Sequence[str]] = field(default_factory=dict)
    plugins: Sequence[str] = ()
    strict: bool = False
    baseline: str | None = None
    write_baseline: bool = False
    output: str | None = None  # The file that the report will replace, which must be no input.
    label_tables: bool = False
    sheets: bool = False
    plans: bool = False
    try_fixes: bool = True
    cache: bool = True
    jobs: int | None = None
    slurm_jobs: int | None = None
    config_timeout: float = 30.0
    dry_run_timeout: float = 600.0
    dry_run_prefix: str = ""
    command: Sequence[str] | None = None
    beyond_command: Sequence[str] = ()
    is_command_whole: bool = True
    distributed: bool | None = None
    has_allocated_gpu: bool = False
    queued_as: Sequence[str] | None = None
    only_recalls: bool = False

    @property
    def overrides(self) -> list[str]:
        """`cfg_options`, and then the `load_from` that `tools/test.py` makes of its checkpoint."""
        if self.checkpoint is None:
            return list(self.cfg_options)
        file = None if self.checkpoint == AWAITED else self.checkpoint
        is_plain = file is None or re.fullmatch(r"[\w./-]+\.pth", file)
        return [*self.cfg_options, f"load_from={file}" if is_plain else f"load_from=json:{json.dumps(file)}"]

    def __post_init__(self) -> None:
        if self.checkpoint == "":
            raise CfglintError("--checkpoint needs the name of a file")
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device):
            raise CfglintError(f"the device must be auto, cpu, cuda or cuda:N, not {self.device!r}")
        for name in ("gpus", "jobs", "slurm_jobs", "config_timeout", "dry_run_timeout"):
            number = getattr(self, name)
            if number is not None and not number > 0:
                raise CfglintError(f"{name.replace('_', '-')} must be above 0, not {number}")
        for option in self.cfg_options:
            if "=" not in option:
                raise CfglintError(f"--cfg-options takes KEY=VALUE, not {option!r}; put config files before it")
        if self.write_baseline and not self.baseline:
            raise CfglintError("--write-baseline needs --baseline FILE, or the baseline setting")
        try:
            shlex.split(self.dry_run_prefix)
        except ValueError as error:
            raise CfglintError(f"dry-run-prefix is not a command line: {error}") from None
        if not self.static and not (self.dry_run and self.data):
            raise CfglintError("--no-static leaves only the dry run, which --no-dry-run and --no-data turn off")
