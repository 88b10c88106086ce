"""What a dry run's outcome depends on besides its job and its files: the machine, the variables and cfglint itself."""

from __future__ import annotations

import glob
import hashlib
import os
import re
import shlex
import shutil
from functools import lru_cache
from typing import Iterable, Mapping

from .. import __version__
from ..options import Options
from ..source.environment import Environment
from ..system.stamps import Survey
from ..system.text import read_source

GPU_DEVICES = ("/dev/nvidia[0-9]*", "/dev/kfd", "/dev/dxg")
DESCRIPTIONS = ("/etc/machine-id", "/proc/driver/nvidia/version", "/proc/driver/nvidia/gpus/*/information")
# The interpreter, the loader and compiled libraries read these unseen.
STEERING = re.compile(
    r"(?:CUDA|CUDNN|CUBLAS|NCCL|NVIDIA|TORCH|PYTORCH|ATEN|GLOO|HIP|ROCM|ROCR|HSA|MIOPEN|OMP|MKL|KMP|OPENBLAS|DNNL|ONEDNN"
    r"|OPENCV|HDF5|NPY|GDAL|LD|DYLD|APPTAINER(?:ENV)?|SINGULARITY(?:ENV)?)_\w+|SLURM_(?:JOB|STEP)_GPUS|GPU_DEVICE_ORDINAL"
    r"|PYTHON(?!STARTUP|UNBUFFERED|DONTWRITEBYTECODE|_BASIC_REPL)\w+|LANG|LC_ALL|LC_CTYPE"
)
# These differ between shells, and libraries read some to lay out their output.
OF_THE_SESSION = re.compile(
    r"(?:TERM|COLOR|SSH_|TMUX|XDG_SESSION_|DBUS_|VSCODE_|ITERM_|KITTY_|WINDOW|GPG_|CFGLINT_|PYTEST_|SLURM|SRUN_|SBATCH_)\w*"
    r"|\w*_COLORS?|COLUMNS|LINES|(?:WAYLAND_)?DISPLAY|STY|SHLVL|_|(?:OLD)?PWD|PS\d|HOSTNAME|TMPDIR|TEMP|TMP"
    r"|XDG_RUNTIME_DIR|PYTHON(?:STARTUP|UNBUFFERED|DONTWRITEBYTECODE)"
)
# The scheduler sets these anew for each job.
OF_THE_ALLOCATION = re.compile(r"SLURM\w*|\w+_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|HOSTNAME|TMPDIR|ENVIRONMENT")


def gpu_devices() -> list[str]:
    return sorted(device for pattern in GPU_DEVICES for device in glob.glob(pattern))


def hides_gpus() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def machine() -> list[object]:
    """This one, with its GPUs and their driver."""
    described = [read_source(file) for pattern in DESCRIPTIONS for file in sorted(glob.glob(pattern))]
    return [tuple(os.uname()), [(gpu, os.access(gpu, os.W_OK)) for gpu in gpu_devices()], described]


def programs(environment: Environment, options: Options) -> list[object]:
    """The interpreter, and the prefix with each file that it names, such as a container's image."""
    words = shlex.split(options.dry_run_prefix)
    files = [word for word in words[1:] if os.path.isfile(word)]
    if words and (options.queued_as is None or os.sep in words[0]):
        files.append(shutil.which(words[0]) or words[0])
    interpreter = [environment.python, os.path.realpath(environment.python), environment.path]
    return [interpreter, words, Survey("", files).digest, _own_code()]


@lru_cache(maxsize=None)
def _own_code() -> list[object]:
    """An editable install keeps its version."""
    files = []
    for folder, rooms, names in os.walk(os.path.dirname(os.path.dirname(__file__))):
        rooms[:] = [room for room in rooms if room != "__pycache__"]
        files += [os.path.join(folder, name) for name in names if name.endswith((".py", ".so"))]
    return [__version__, Survey("", sorted(files)).digest]


def digest_of(names: Iterable[str], salt: str) -> str:
    """Of the values of these variables, but for those that the scheduler sets."""
    values = [os.environ.get(name) for name in names if not OF_THE_ALLOCATION.fullmatch(name)]
    return hashlib.sha256(ascii([salt, values]).encode()).hexdigest()


def variables(read: Mapping[str, bool], reads_all: bool, options: Options) -> list[tuple[str, str]]:
    """Those that are set and that count. `read` has the names that the job read, and whether its own code did."""

    def counts(name: str) -> bool:
        if options.queued_as is not None and OF_THE_ALLOCATION.fullmatch(name):
            return False
        if read.get(name) or STEERING.fullmatch(name):
            return True
        return (reads_all or name in read) and not OF_THE_SESSION.fullmatch(name)

    return sorted((name, value) for name, value in os.environ.items() if counts(name))
