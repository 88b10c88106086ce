from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Dataset, Fix, Job, Node, Problem, count, listing, quoted, rule

from ..common import AGAINST_A_LIST, grouped, is_needed, split_word
from ..shared.built import ignored_wrappers

SPELLINGS = ("classes", "class_names", "class_name")
EFFECTS = ["num-classes-mismatch", "label-out-of-range", "split-empty", "class-empty", "splits-disagree"]


@rule("classes-not-applied", explains=[*EFFECTS, "annotations-lost", "single-class"], contested_by=AGAINST_A_LIST)
def classes_not_applied(job: Job) -> Iterator[Problem]:
    """The config lists class names, but a dataset doesn't get them and keeps those of its class.

    ## Why it matters

    Each dataset needs the names in its own dict, inside any wrapper: as `metainfo=dict(classes=...)` with mmengine,
    and as `classes=...` before. A top-level variable, a key in upper case or a key on a wrapper doesn't reach it. A
    COCO dataset then looks for COCO's 80 names, and drops every other category.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = dict(dataset=dict(metainfo=None))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = dict(dataset=dict(metainfo=dict(classes=('disc', 'square', 'wedge'))))
    ```
    """
    if not job.framework.description.labels.takes_classes or not any(head.covers for head in job.heads):
        return
    of_type = {
        kind: _list_among(job, alike) for kind, alike in grouped(job.datasets, lambda data: data.node.type).items()
    }
    found = [(data, _meant(job, data, of_type[data.node.type])) for data in job.datasets if _keeps_built_in(data)]
    strays = [(dataset, place) for dataset, place in found if place and _differ(dataset, tuple(place.value))]
    for group in grouped(strays, lambda item: tuple(item[1].value)).values():
        yield _problem(job, sorted(group, key=lambda item: not _is_harmed(job, item[0], tuple(item[1].value))))


def _keeps_built_in(dataset: Dataset) -> bool:
    definition = dataset.node.definition
    return dataset.classes.owner is not None and definition is not None and dataset.source is not None


def _differ(dataset: Dataset, names: tuple[str, ...]) -> bool:
    return names != (dataset.classes.names or (dataset.labels and dataset.labels.names))


def _lists_in(owner: Node) -> Iterator[Node]:
    """The lists of names that a dict holds, under any likely spelling."""
    if not owner.get(dict):
        return
    for node in owner:
        key = str(node.path[-1]).casefold()
        if key in ("metainfo", "meta_info"):
            yield from _lists_in(node)
        elif key in SPELLINGS and _is_list_of_names(node.value):
            yield node


def _is_list_of_names(value: object) -> bool:
    return isinstance(value, (list, tuple)) and bool(value) and all(isinstance(name, str) for name in value)


def _variables(job: Job) -> list[Node]:
    """The lists of names that stand outside any dataset."""
    return [*_lists_in(job.config["data"]), *_lists_in(job.config)]


def _nearby(job: Job, dataset: Dataset) -> list[Node]:
    """The lists of names in the dataset, its wrappers and its dataloader, nearest first."""
    loaders = [split.node for split in job.splits if split.name == dataset.split]
    owners = dict.fromkeys([dataset.node, *reversed(dataset.wrappers), *loaders])
    return [place for owner in owners for place in _lists_in(owner)]


def _list_among(job: Job, alike: list[Dataset]) -> Node | None:
    """The first names that reach one of these datasets, or else that stand near one."""
    siblings = [other.classes.node for other in alike if other.classes.names]
    siblings = [node for node in siblings if node.written and isinstance(node.value, (list, tuple))]
    elsewhere = [place for other in alike for place in _nearby(job, other)]
    return next(iter([*siblings, *elsewhere]), None)


def _meant(job: Job, dataset: Dataset, of_its_type: Node | None) -> Node | None:
    """The names that the user most likely meant for this dataset. None if the config lists none."""
    variables = _variables(job)
    if not is_needed(job, dataset) and dataset.node.type != job.datasets[0].node.type:
        variables = []  # It is a base's test split, left on the base's data.
    return next(filter(None, [*_nearby(job, dataset), of_its_type, *variables]), None)


def _is_harmed(job: Job, dataset: Dataset, names: tuple[str, ...]) -> bool:
    """Whether the job stops, or learns or scores other labels, because the dataset lacks these names."""
    if not is_needed(job, dataset):
        return False
    if _rejected_keys(job, dataset):
        return True
    built_in, labels = dataset.classes.names or (), dataset.labels
    conventions = job.framework.description.labels
    if not conventions.selects_by_name:
        return conventions.scores_each_name and dataset.split != "train" and len(built_in) < len(names)
    if labels is None:
        return not set(names) <= set(built_in)
    in_file, listed = [name for _, name in labels.facts.categories], set(names)
    wanted = tuple(name for name in in_file if name in listed) if in_file else names
    return bool(wanted) and labels.names != wanted


def _misplaced(job: Job, dataset: Dataset) -> list[Node]:
    """The keys to take out once the names are in the right place."""
    right = dataset.classes.node
    places = [place if place.parent == right.parent else _outermost(place) for place in _nearby(job, dataset)]
    return list(dict.fromkeys(places))


def _outermost(place: Node) -> Node:
    parent = place.parent
    return parent if parent is not None and str(parent.path[-1]).casefold().startswith("meta") else place


def _rejected_keys(job: Job, dataset: Dataset) -> list[Node]:
    """The misplaced keys that make the constructor of the dataset, or of a wrapper, raise."""
    owners = {dataset.node, *dataset.wrappers}.difference(ignored_wrappers(job))
    return [key for key in _misplaced(job, dataset) if key.parent in owners and _is_rejected(key)]


def _is_rejected(key: Node) -> bool:
    definition = key.parent.definition if key.parent is not None else None
    return (
        definition is not None and not definition.signature.open and key.path[-1] not in definition.signature.accepted
    )


def _problem(job: Job, group: list[tuple[Dataset, Node]]) -> Problem:
    (first, place), datasets = group[0], [dataset for dataset, _ in group]
    names, built_in, conventions = tuple(place.value), first.classes.names, job.framework.description.labels
    splits = listing(list(dict.fromkeys(map(split_word, datasets))))
    keeps = f"keeps {first.node.type}'s {count(len(built_in), 'class')}: {quoted(built_in)}" if built_in else "has none"
    details = [f"{place.key} lists {quoted(names, limit=5)}", f"{first.node.key} {keeps}"]
    if place.path[-1] != "classes" and len(place.path) > 1:
        details.append(f"the key must be 'classes', not {place.path[-1]!r}")
    rejected = _rejected_keys(job, first)
    harm = f"the job stops with an unexpected keyword argument {rejected[0].path[-1]!r}" if rejected else None
    is_harmed = _is_harmed(job, first, names)
    if is_harmed and not harm:
        harm = (
            "annotations are dropped or renumbered" if conventions.selects_by_name else "evaluation lacks the classes"
        )
    spelling = conventions.spell_classes("...")
    is_near = place in _nearby(job, first)
    rivals = [other.key for other in _rival_lists(job, datasets, place)]
    choice = f", with the names of {place.key} or else those of {listing(rivals)}" if rivals else ""
    return Problem(
        "error" if is_harmed else "warning",
        f"the config's classes don't reach the {splits} {'dataset' if len(datasets) == 1 else 'datasets'}",
        at=place if is_near else first.classes.node,
        details=details,
        otherwise=harm or "the job runs, and reports the classes under other names",
        help=f"give {listing([dataset.node.key for dataset in datasets])} {spelling}{choice}",
        about=[dataset.node for dataset in datasets],
        related=[] if is_near else [("the names are here", place)],
        fix=_fix(job, datasets, place),
    )


def _fix(job: Job, datasets: list[Dataset], place: Node) -> Fix:
    """The fix that gives each dataset the names. Those in a `metainfo` bring the rest of it, such as a palette."""
    metainfo = job.framework.description.labels.metainfo
    assign: dict[tuple[str | int, ...], object] = {}
    for dataset in datasets:
        if metainfo and place.parent and place.path[-2:] == (metainfo, "classes") and not dataset.node[metainfo]:
            assign[dataset.node[metainfo].path] = place.parent.value
        else:
            assign[dataset.classes.node.path] = place.value
    remove = [key.path for dataset in datasets for key in _misplaced(job, dataset)]
    return Fix(assign, tuple(dict.fromkeys(remove)), safe=not _rival_lists(job, datasets, place))


def _rival_lists(job: Job, datasets: list[Dataset], place: Node) -> list[Node]:
    """The other lists that may as well be the one that was meant."""
    variables = _variables(job)
    nearby = [other for dataset in datasets for other in _nearby(job, dataset)]
    rivals = variables if place in variables else nearby
    return [other for other in rivals if tuple(other.value) != tuple(place.value)]
