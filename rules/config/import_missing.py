from __future__ import annotations

import os
from typing import Iterator

from cfglint.plugin import Job, Problem, rule


@rule("import-missing", follows=["version-mismatch"])
def import_missing(job: Job) -> Iterator[Problem]:
    """A module in `custom_imports` can't be found, or one of the project's doesn't parse.

    ## Why it matters

    The job stops while it loads the config. cfglint looks on the training interpreter's path, in `PYTHONPATH` and
    then in the current folder, as `dist_train.sh` does. A bare `python tools/train.py` doesn't look in the current
    folder, and `cfglint launch` knows that.

    The training interpreter judges the syntax of the script and of each module that it or the config imports. A fault
    is a warning if the import is under an `if`, in a `try` or in a function.

    ## Given

    ```python lab/heads.py
    WIDTH = 16
    ```

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    custom_imports = dict(imports=['lab/heads.py'])
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    custom_imports = dict(imports=['lab.heads'])
    ```
    """
    setting, installation = job.config["custom_imports"], job.config.installation
    entries = {entry.value: entry for entry in setting["imports"] if isinstance(entry.value, str)}
    for name in installation.missing_imports:
        top = name.partition(".")[0]
        is_local = os.path.isdir(top) or os.path.isfile(f"{top}.py")
        if not (_is_path(name) or is_local or installation.has(top) or (job.reads_data and job.framework.installed)):
            job.skip(f"the module {name}", f"{installation.python} doesn't have it")
            continue
        yield Problem(
            "warning" if setting["allow_failed_imports"] else "error",
            f"custom_imports names {name!r}, which {installation.python} can't import",
            at=entries.get(name, setting["imports"]),
            otherwise="its classes are never registered",
            help=_advice(name),
        )
    yield from _unparsable(job)


def _unparsable(job: Job) -> Iterator[Problem]:
    """A problem for each module that the training interpreter refuses, and a skip for those that only cfglint does."""
    installation = job.config.installation
    faults = installation.syntax_faults
    for fault in faults:
        subject = "the training script" if fault.module == "__main__" else f"the project's module {fault.module}"
        yield Problem(
            "error" if fault.is_certain else "warning",
            f"{subject} doesn't parse",
            at=fault.location,
            details=[f"{fault.reason}, in {installation.python}"],
            otherwise="the job stops when it imports that file",
        )
    for name, reason in installation.unreadable_modules.items():
        if all(fault.module != name for fault in faults):
            job.skip(f"the module {name}", f"cfglint's own Python can't read it: {reason}")


def _is_path(name: str) -> bool:
    return "/" in name or name.endswith(".py")


def _advice(name: str) -> str:
    if _is_path(name):
        module = os.path.splitext(name)[0].strip("./").replace("/", ".")
        return f"write a module's name, not a path: {module!r}"
    path = name.replace(".", "/")
    if os.path.exists(path) or os.path.exists(f"{path}.py"):
        return "it is in the current folder, which this command doesn't search: set PYTHONPATH=."
    return "correct the name, install its package, or add the folder that holds it to PYTHONPATH"
