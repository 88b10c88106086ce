"""The empty category that Roboflow puts above the classes of a COCO file."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from cfglint.plugin import Fix, Head, Job, Problem, quoted

from ..common import source_of
from .head_counts import classes_due, classes_in, reference_dataset, reference_names


def blaming_parents(job: Job, head: Head, problem: Problem) -> Problem:
    """A too small count's problem, with the parent as its cause if the classes list one. It never enlarges the head."""
    dataset, names = reference_dataset(job), reference_names(job) or ()
    given, due = classes_in(head), classes_due(job, head)
    if dataset is None or dataset.facts is None or given is None or due is None or given >= due:
        return problem
    listed, declared = Counter(names), Counter(name for _, name in dataset.facts.categories)
    parents = [name for name in dataset.facts.empty_parents if listed[name] >= declared[name]]
    if not parents:
        return problem
    detail = f"{quoted(parents)} has no annotation: in {source_of(dataset)} it is only the parent of the classes"
    # A parent that has a class's name is picked along with that class, so only the files can be rid of it.
    is_choice = dataset.classes.names is not None and all(declared[name] == 1 for name in parents)
    advice = f"take {quoted(parents)} out of the classes" if is_choice else 'take the parent out of "categories"'
    right = due - len(parents) + head.background
    if right != head.count.value:
        advice += f", and set {head.count.path[-1]}={right}"
    alike = [data.classes.node for data in job.datasets if data.classes.names == names]
    fix = None
    if is_choice and all(node.written and isinstance(node.value, (list, tuple)) for node in alike):
        unwanted = set(parents)
        classes = tuple(name for name in names if name not in unwanted)
        fix = Fix({node.path: classes for node in alike})
    return replace(problem, details=[*problem.details, detail], help=advice, fix=fix)
