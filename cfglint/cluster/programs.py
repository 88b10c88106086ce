"""What ordinary programs do with a command or a script's name among their arguments."""

from __future__ import annotations

import os
import re
from typing import Sequence

from .interpreters import IS_PYTHON

IS_SHELL = r"(?:ba|da|k|z)?sh"
LAUNCHER = re.compile(
    rf"(?:\S*/)?(?:{IS_PYTHON}|{IS_SHELL}|torchrun|mim|srun|salloc|sbatch|conda|apptainer|singularity)"
)
SCRIPT = re.compile(r"(?:\S*/)?(?:(?:train|test)\.py|[^/\s]*(?:train|_test)[^/\s]*\.sh)|\.{0,2}/\S*\.sh")
TRAINING = re.compile(r"train\w*\.(?:py|sh)\b|\bmim train\b")


def _names(text: str) -> list[str]:
    return text.split()


# These run the rest of their command as it is, in the same environment.
SAME_ENVIRONMENT = _names("""
    exec command time nohup setsid nice ionice chrt timeout stdbuf unbuffer numactl taskset prlimit flock mpirun
    mpiexec nsys strace xvfb-run
""")
KNOWN_WRAPPERS = [*SAME_ENVIRONMENT, "apptainer", "singularity", "shifter", "enroot", "ch-run"]
# These make commands of their own from their arguments, or run them somewhere else.
RUNS_TEXT = _names("""
    xargs parallel ssh find tmux screen su watch at script
""")
# These may name a script, or quote a command, without running it.
ONLY_MENTIONS = _names("""
    awk black cat chmod cmp curl cut diff du egrep file flake8 git grep head less logger ls mail mailx md5sum mv
    notify-send pgrep pip pip3 pkill ps readlink realpath rm ruff sacct scancel scontrol scp sed sendmail sha1sum
    sha256sum squeue stat tail tee touch type wall wc wget whereis which zip dirname basename cfglint
""")


def start_of_job(command: Sequence[str]) -> int | None:
    """Where the command that a wrapper runs begins. A script's bare name counts only if it has arguments."""
    is_known_wrapper = os.path.basename(command[0]) in KNOWN_WRAPPERS
    for index, word in enumerate(command[1:], 1):
        is_run = is_known_wrapper or any(later.endswith(".py") for later in command[index + 1 :])
        if LAUNCHER.fullmatch(word) or (SCRIPT.fullmatch(word) and is_run):
            return index
    return None


def mentions_training(program: str, arguments: Sequence[str]) -> bool:
    """Whether a program may start a training that its arguments name, as against a message that only names one."""
    text = " ".join(arguments)
    if program in (*RUNS_TEXT, "sh"):
        return bool(TRAINING.search(text))
    return bool(re.search(rf"(?:{TRAINING.pattern}).*\.py\b", text))
