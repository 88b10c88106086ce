"""Variables that a config sets again in vain, since its base has already used its own."""

from __future__ import annotations

import ast
import os
import re
from dataclasses import replace
from typing import TYPE_CHECKING, Iterator

from ..config.node import Node
from ..results import Fix, KeyPath, spell_key
from ..wording import listing

if TYPE_CHECKING:
    from ..model.job import Job
    from ..model.problem import Problem

LENGTHS = ("max_epochs", "max_iters")
# Any other top-level name is a variable, which may change along with the setting that it feeds.
SETTING = re.compile(
    r"model|data|\w+_(dataloader|evaluator|hooks?|from|config)|(train|val|test|env)_cfg|optim\w+|param_scheduler"
    r"|runner|evaluation|work_dir|visualizer|default_scope|custom_imports"
)


def redefined_source(node: Node) -> Node | None:
    """The top-level variable that this value came from, if it was set again after that."""
    root = node
    while root.parent is not None:
        root = root.parent
    for source in node.variables[:1]:
        variable = root[source.name]
        if variable.written and variable.inheritance_depth < node.inheritance_depth:
            return variable
    return None


def with_redefinition_fix(job: Job, problem: Problem) -> Problem:
    """If the problem lies in a base's value of a redefined variable, its fix gives the new value to each use.

    That is safe for a folder that exists: the check that follows the fix then shows whether the data is there.
    """
    if problem.fix:
        return problem
    for variable in _suspects(problem):
        uses = [use for use in variable.uses() if SETTING.fullmatch(str(use.path[0])) and redefined_source(use)]
        assign = _updates(uses, variable.value) or _new_length(uses, variable)
        if assign and variable.location.override is None:
            folder = variable.get(str)
            is_safe = bool(job.reads_data and folder and os.path.isdir(job.local_path(folder)))
            advice = f"pass the new `{variable.key}` on to {listing([spell_key(path) for path in assign])}"
            if variable == problem.at and problem.help:
                advice = problem.help
            elif problem.help and not is_safe:
                advice += f"; as for the base's value, {problem.help}"
            return replace(problem, fix=Fix(assign, safe=is_safe), help=advice)
    return problem


def _new_length(uses: list[Node], variable: Node) -> dict[KeyPath, object]:
    """The loop's own length, where other uses are computed from it. The rules of the schedule then fit those to it."""
    if variable.key not in LENGTHS or variable.get(int) is None:
        return {}
    lengths = [use for use in uses if use.path[1:] == variable.path and use.value != variable.value]
    return {length.path: variable.value for length in lengths}


def _suspects(problem: Problem) -> Iterator[Node]:
    at = problem.at
    if not isinstance(at, Node) or at.parent is None:
        return
    if len(at.path) == 1:
        yield at
    is_path = any(key in ("ann_file", "data_prefix", "img_dir", "ann_dir", "split") for key in at.path[-2:])
    roots = [subject["data_root"] for subject in problem.about] if is_path else []
    yield from (variable for variable in map(redefined_source, [at, *roots]) if variable is not None)


def _updates(uses: list[Node], new: object) -> dict[KeyPath, object]:
    """What each use would be with the new value. Empty unless all are the variable itself, or a path under it."""
    updates: dict[KeyPath, object] = {}
    for use in uses:
        written = use.variables[0].written
        if written is None:
            return {}
        try:
            old = ast.literal_eval(written.expression)
        except (ValueError, TypeError):
            return {}
        if use.value == old:
            updates[use.path] = new
        elif isinstance(new, str) and isinstance(old, str) and old and (use.get(str) or "").startswith(old):
            rest = use.value[len(old) :]
            updates[use.path] = os.path.join(new, rest.lstrip("/")) if "/" in old[-1] + rest[0] else new + rest
        else:
            return {}
    return {use.path: updates[use.path] for use in uses if updates[use.path] != use.value}
