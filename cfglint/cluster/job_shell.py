"""The shell in which Slurm starts a job or a step."""

from __future__ import annotations

from typing import Mapping

from . import resources
from .shell.conditions import Question, Questions
from .shell.gaps import unknown
from .shell.setup import Setup
from .shell.state import Shell
from .slurm import Submission

ARRAY_INDEX = "SLURM_ARRAY_TASK_ID"
# The options that `sbatch` passes on to its script, and so to any `srun` there.
PASSED_ON = {
    "SLURM_NTASKS": "ntasks",
    "SLURM_NTASKS_PER_NODE": "ntasks-per-node",
    "SLURM_CPUS_PER_TASK": "cpus-per-task",
    "SLURM_JOB_NAME": "job-name",
}


def job_shell(outer: Shell, submission: Submission, questions: Questions) -> Shell:
    options, shell = submission.options, outer.child(["sh"])
    if submission.program == "sbatch":
        _forget(shell, {name for name in shell.variables if name.startswith("SLURM_") and name != "SLURM_CONF"})
        for name, value in {**_sizes(options), "SLURM_SUBMIT_DIR": outer.folder}.items():
            shell.export(name, value)
        _set_array(shell, options, questions)
    _export(shell, options)
    if "export-file" in options:
        shell.hidden_by = "--export-file"
    shell.folder = outer.path(options.get("chdir", "."))
    shell.queued = True
    return shell


def passes_environment(options: Mapping[str, str]) -> bool:
    """Whether the job starts with all the variables of its submission."""
    return "ALL" in options.get("export", "ALL").upper().split(",")


def _sizes(options: Mapping[str, str]) -> dict[str, str]:
    sizes = {name: options[option] for name, option in PASSED_ON.items() if option in options}
    nodes = options.get("nodes", "" if "ntasks" in options else "1")
    if nodes.isdecimal():
        sizes.update(SLURM_NNODES=nodes, SLURM_JOB_NUM_NODES=nodes)
    if tasks := resources.tasks(options):
        sizes["SLURM_NTASKS"] = str(tasks)
    if "exclusive" not in options and (gpus := resources.gpus_per_node(options)):
        sizes["SLURM_GPUS_ON_NODE"] = str(gpus)
    return sizes


def _set_array(shell: Shell, options: Mapping[str, str], questions: Questions) -> None:
    if "array" not in options:
        shell.assign(ARRAY_INDEX, [])
        shell.exported.add(ARRAY_INDEX)  # So that the script's shell knows it to be unset too.
        return
    indices = resources.array_indices(options["array"])
    if indices is None:
        return
    for name, number in (("COUNT", len(indices)), ("MIN", indices[0]), ("MAX", indices[-1])):
        shell.export(f"SLURM_ARRAY_TASK_{name}", str(number))
    index = questions.choose(Question("index", options["array"]), indices)
    shell.export(ARRAY_INDEX, unknown(f"${ARRAY_INDEX}") if index is None else str(index))


def _export(shell: Shell, options: Mapping[str, str]) -> None:
    entries = [entry.partition("=") for entry in options.get("export", "ALL").split(",")]
    if not passes_environment(options):
        kept = {*(name for name, _, _ in entries), "HOME", "USER"}
        _forget(shell, {name for name in shell.variables if name not in kept and not name.startswith("SLURM_")})
        if "PATH" not in shell.variables:
            shell.export("PATH", unknown("$PATH"))
            shell.hidden_by, shell.activated = "a new login, under --export", None
        shell.setup = Setup(shell.environment)
    for name, equals, value in entries:
        if equals:
            shell.export(name, value)


def _forget(shell: Shell, names: set[str]) -> None:
    shell.variables = {name: value for name, value in shell.variables.items() if name not in names}
    shell.exported -= names
