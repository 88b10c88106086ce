from __future__ import annotations

import os
import re
from typing import Iterator

from cfglint.plugin import Job, Node, Problem, rule

from ..common import grouped
from .hints import advice_for, first_missing

WEIGHTS = (".pth", ".pt", ".ckpt", ".pkl", ".pth.tar")


def _checkpoints(job: Job) -> Iterator[Node]:
    """Each key that may name weights for the job to load."""
    config = job.config
    keys = ("load_from",) if job.only_tests else job.framework.description.data.checkpoint_keys
    given = [config[key] for key in keys if config[key]]
    yield from given[:1]
    if job.split("train") is None:  # Testing initializes no weights.
        return
    for node in config["model"].walk():
        if node.type == "Pretrained":
            yield node["checkpoint"]
        for key in ("pretrained", "teacher_ckpt"):
            if str(node.value.get(key)).endswith(WEIGHTS):
                yield node[key]


def _flaw(path: str) -> str | None:
    """What keeps the file from loading, in words that follow its name; None if nothing shows."""
    if os.path.exists(path) and not os.path.isfile(path):
        return "is a folder" if os.path.isdir(path) else "is no ordinary file"
    try:
        with open(path, "rb") as file:
            start = file.read(64)
    except FileNotFoundError:
        return "does not exist"
    except (OSError, ValueError) as error:
        return f"can't be opened: {getattr(error, 'strerror', error)}"
    if not start or start.lstrip().startswith((b"version https://git-lfs", b"<")):
        return "holds no weights: it is empty, a web page or a Git LFS pointer"
    if start.startswith(b"PK"):
        import zipfile

        return None if zipfile.is_zipfile(path) else "is cut short"
    return None


def _advice(path: str, job: Job) -> str:
    if not os.path.exists(path):
        return advice_for(path, job.file)
    return "download or copy it again" if os.path.isfile(path) else "name the file that holds the weights"


@rule("checkpoint-missing", needs_data=True)
def checkpoint_missing(job: Job) -> Iterator[Problem]:
    """A local checkpoint that the job loads is missing, empty or cut short.

    ## Why it matters

    The job builds its datasets and model, and then stops. One behind a URL is checked only by the dry
    run, and only if it is in the download cache.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    load_from = 'checkpoints/last.pth'
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    load_from = None
    ```
    """
    if not job.splits:
        return
    local = [node for node in _checkpoints(job) if node.get(str) and not re.match(r"[\w:+.-]+://", node.value)]
    for written, nodes in grouped(local, lambda node: node.value).items():
        path = os.path.expanduser(job.local_path(written))
        flaw = _flaw(path)
        if flaw:
            yield Problem(
                "error",
                f"the checkpoint {path} {flaw}",
                at=nodes[0],
                otherwise="the job stops when it loads its weights",
                help=_advice(path, job),
            )


@rule("work-dir-unwritable", needs_data=True)
def work_dir_unwritable(job: Job) -> Iterator[Problem]:
    """The job can't create or write its work directory.

    ## Why it matters

    It stops before its first step. A path of which nothing exists here, or a link to nothing, may lead to a compute
    node's own disk, and the default `work_dirs/` may be replaced with `--work-dir`, so those are warnings.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    work_dir = 'config.py/run'
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    work_dir = 'runs/first'
    ```
    """
    setting = job.config["work_dir"]
    path = os.path.abspath(os.path.expanduser(job.local_path(setting.get(str) or "work_dirs")))
    missing = first_missing(path)
    nearest = missing if os.path.lexists(missing) else os.path.dirname(missing)
    if job.splits and not (os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)):
        yield Problem(
            "error" if setting and nearest != os.sep and os.path.exists(nearest) else "warning",
            f"the work directory {setting.get(str) or 'work_dirs'} can't be written",
            at=setting,
            details=[f"{nearest} is {_why_unwritable(nearest)}"],
            otherwise="the job stops when it opens its log",
            help="set work_dir to a folder of your own",
        )


def _why_unwritable(path: str) -> str:
    if not os.path.exists(path):
        return f"a link to {os.readlink(path)}, which doesn't exist"
    return "read-only for you" if os.path.isdir(path) else "a file"
