"""The options of `sbatch` and `srun`: from the command line, the environment and `#SBATCH` lines."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass
from typing import Iterator, Mapping, Sequence

from .getopt import Grammar, operands


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


# From src/common/slurm_opt.c of Slurm 22.05 to 26.11, and from the pyxis plugin.
_FLAGS = """
    consolidate-segments contiguous exclusive help hold nice no-kill oom-kill-step overcommit oversubscribe parsable
    propagate quiet reboot resv-ports spread-job spread-segments stepmgr test-only usage use-min-nodes verbose version
    x11 container-mount-home no-container-mount-home container-remap-root no-container-remap-root container-writable
    container-readonly container-entrypoint no-container-entrypoint container-entrypoint-log
"""
_VALUED = """
    accel-bind account acctg-freq argv array batch bb bbf bcast-exclude begin chdir cluster-constraint clusters comment
    constraint container container-env container-id container-image container-mounts container-name container-save
    container-workdir context core-spec cores-per-socket cpu-bind cpu-freq cpus-per-gpu cpus-per-task deadline
    delay-boot dependency distribution environment epilog error exclude export export-file extra extra-node-info gid
    gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags het-group hint ignore-signals
    input job-name jobid kill-on-invalid-dep licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu
    mem-update mincpus mpi msg-timeout network nodefile nodelist nodes ntasks ntasks-per-core ntasks-per-gpu
    ntasks-per-node ntasks-per-socket open-mode output pack-group partition power prefer priority profile prolog qos
    relative reservation resources runtime segment signal slurmd-debug sockets-per-node switches task-epilog task-prolog
    thread-spec threads threads-per-core time time-min tmp treewidth tres-bind tres-per-task uid wckey
"""
_ALIASES = _pairs("cluster=clusters tasks-per-node=ntasks-per-node ntasks-per-tres=ntasks-per-gpu")
_SHORT = _pairs("""
    A=account b=begin B=extra-node-info c=cpus-per-task C=constraint d=dependency D=chdir e=error F=nodefile G=gpus
    h=help H=hold i=input J=job-name k=no-kill L=licenses m=distribution M=clusters n=ntasks N=nodes o=output
    p=partition q=qos S=core-spec t=time V=version w=nodelist W=wait x=exclude
""")
_VARIABLES = _pairs("""
    ACCOUNT=account CLUSTERS=clusters CONSTRAINT=constraint CPUS_PER_GPU=cpus-per-gpu GPUS=gpus GRES=gres
    GPUS_PER_NODE=gpus-per-node GPUS_PER_TASK=gpus-per-task JOB_NAME=job-name MEM_PER_CPU=mem-per-cpu
    MEM_PER_GPU=mem-per-gpu MEM_PER_NODE=mem PARTITION=partition QOS=qos RESERVATION=reservation TIMELIMIT=time
    WCKEY=wckey CLUSTER_CONSTRAINT=cluster-constraint EXCLUSIVE=exclusive GPUS_PER_SOCKET=gpus-per-socket
    GRES_FLAGS=gres-flags NETWORK=network TRES_PER_TASK=tres-per-task
""")
GRAMMARS = {
    "sbatch": Grammar(
        f"{_FLAGS} external get-user-env ignore-pbs no-requeue requeue wait".split(),
        f"{_VALUED} wrap wait-all-nodes".split(),
        {**_SHORT, "a": "array"},
        joined="k",
        aliases=_ALIASES,
    ),
    "srun": Grammar(
        f"""{_FLAGS} async bcast compress debugger-test disable-status exact external-launcher immediate interactive
        kill-on-bad-exit label multi-prog no-allocate overlap preserve-env pty quit-on-interrupt send-libs unbuffered
        wait-for-children whole""".split(),
        f"{_VALUED} wait".split(),
        {**_SHORT, "r": "relative", "T": "threads"},
        joined="kKI",
        aliases=_ALIASES,
    ),
}
VARIABLES = {
    "sbatch": {
        **{f"SBATCH_{name}": option for name, option in _VARIABLES.items()},
        **_pairs("""
            SBATCH_EXPORT=export SBATCH_CONTAINER=container SBATCH_WAIT=wait SBATCH_GET_USER_ENV=get-user-env
            SBATCH_ARRAY_INX=array SLURM_CLUSTERS=clusters
        """),
    },
    "srun": {
        **{f"SLURM_{name}": option for name, option in _VARIABLES.items()},
        **_pairs("""
            SLURM_DEPENDENCY=dependency SLURM_EXPORT_ENV=export SRUN_EXPORT_ENV=export SRUN_CONTAINER=container
            SLURM_NTASKS=ntasks SLURM_NTASKS_PER_NODE=ntasks-per-node SLURM_JOB_NUM_NODES=nodes
            SLURM_CPUS_PER_TASK=cpus-per-task SRUN_CPUS_PER_TASK=cpus-per-task SLURM_WORKING_DIR=chdir
            SLURM_NTASKS_PER_GPU=ntasks-per-gpu
        """),
    },
}
OWN_OPTIONS = {name for grammar in GRAMMARS.values() for name in (*grammar.flags, *grammar.valued)}
MEMORY = {"mem", "mem-per-cpu", "mem-per-gpu"}


@dataclass(frozen=True)
class Submission:
    """One call of `sbatch` or `srun`. Of a heterogeneous job, the options are those of the first component.

    Attributes:
        words: the whole command.
        options: those in force, by long name.
        options_end: the index in `words` at which an option can be added that outranks all the others.
        operands: the script or the command, with its arguments.
        script: the batch script's text, or what `--wrap` gives.
    """

    program: str
    words: list[str]
    options: dict[str, str]
    options_end: int
    operands: list[str]
    script: str | None = None

    @classmethod
    def parse(
        cls, program: str, words: Sequence[str], environment: Mapping[str, str], script: str | None = None
    ) -> Submission:
        """The command line outranks the environment, which outranks the script."""
        grammar = GRAMMARS[program]
        given, rest = grammar.parse(words[1:])
        options_end = len(words) - len(rest)
        while rest[:1] == [":"]:
            rest = grammar.parse(rest[1:])[1]
        inherited = {name: environment[key] for key, name in VARIABLES[program].items() if key in environment}
        options: dict[str, str] = {}
        for layer in (grammar.parse(list(_directives(script or "")))[0], inherited, given):
            options = {name: value for name, value in options.items() if not (name in MEMORY and MEMORY & set(layer))}
            options.update(layer)
        return cls(program, list(words), options, options_end, operands(rest), given.get("wrap", script))

    @property
    def name(self) -> str:
        unnamed = (
            os.path.basename(self.operands[0]) if self.operands else "wrap" if "wrap" in self.options else "sbatch"
        )
        return self.options.get("job-name", unnamed)

    def with_options(self, *options: str) -> list[str]:
        return [*self.words[: self.options_end], *options, *self.words[self.options_end :]]


def header(script: str) -> str:
    """The comments and blank lines that a script starts with: `sbatch` looks no further for directives."""
    return re.findall(r"\A(?:[ \t\r]*(?:#.*)?\n)*", script)[0]  # type: ignore[no-any-return]


def _directives(script: str) -> Iterator[str]:
    for line in re.findall(r"(?m)^#SBATCH(.*)", header(script + "\n")):
        try:
            words = shlex.split(line, comments=True)
        except ValueError:  # `sbatch` will refuse it.
            return
        if words[:1] in (["hetjob"], ["packjob"]):
            return
        yield from words
