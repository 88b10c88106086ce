"""What the fixer needs of the linter that runs it."""

from __future__ import annotations

from typing import Protocol

from ..config.loader import Config, Loader
from ..engine.plugins import Plugins
from ..engine.selection import Selection
from ..model.job import Job
from ..options import Options


class Checker(Protocol):
    options: Options
    loader: Loader
    plugins: Plugins
    selection: Selection

    def job_of(self, config: Config, is_draft: bool = False) -> Job: ...
