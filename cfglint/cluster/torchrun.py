"""The options of `torchrun` and `torch.distributed.launch`."""

from __future__ import annotations

import re
from typing import Mapping

from .getopt import Grammar
from .shell.gaps import is_known

GRAMMAR = Grammar(
    ["standalone", "module", "no-python", "run-path", "use-env", "virtual-local-rank"],
    ["nnodes", "nproc-per-node", "master-port", "master-addr", "node-rank"],
    {"m": "module", "r": "redirects", "t": "tee"},
)
NUMBER = r"\s*\d+\s*"
ACCEPTED = {
    "nproc-per-node": rf"{NUMBER}|auto|[a-z]pu",
    "nnodes": rf"{NUMBER}(:{NUMBER})?",
    "master-port": NUMBER,
    "node-rank": NUMBER,
}


def processes(options: Mapping[str, str]) -> int | None:
    each, nodes = options.get("nproc-per-node", "1"), options.get("nnodes", "1")
    return int(each) * int(nodes) if each.isdecimal() and nodes.isdecimal() else None


def refused(options: Mapping[str, str]) -> list[str]:
    """The names of the options whose values it stops at."""
    given = {name: value for name, value in options.items() if name in ACCEPTED and is_known(value)}
    return [name for name, value in given.items() if not re.fullmatch(ACCEPTED[name], value)]
