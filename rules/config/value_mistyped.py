from __future__ import annotations

from typing import Iterator, Mapping, NamedTuple

from cfglint.plugin import Fix, Job, Node, Problem, rule

from ..common import grouped
from ..shared.built import built_nodes, optimizer_of

LONGEST_SHOWN = 60


class Slip(NamedTuple):
    """What a value is, in words, and the value that was meant: None if that is some whole number."""

    complaint: str
    meant: object
    is_guess: bool = False


@rule(
    "value-mistyped",
    explains=["file-missing", "image-missing", "split-empty", "classes-not-applied"],
    subject="network",
)
def value_mistyped(job: Job) -> Iterator[Problem]:
    """A value has the wrong type: a string or a list for a tuple, a string for a number, or a tuple for one item.

    ## Why it matters

    `('img')` is a string, which gets read letter by letter. A comma at the end of `data_root = 'data/',` makes a
    tuple. `1e-3` is a string in YAML, and so is any number from an environment variable. Some transforms
    insist on a tuple for a size, or on a float for a chance: `prob=0` raises.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    optim_wrapper = dict(optimizer=dict(lr='1e-3'))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    optim_wrapper = dict(optimizer=dict(lr=1e-3))
    ```
    """
    slips = {node: slip for node in _typed_values(job) if (slip := _slip(job, node))}
    for nodes in grouped(slips, lambda node: (node.path[-1], repr(node.value))).values():
        first = nodes[0]
        complaint, meant, is_guess = slips[first]
        yield Problem(
            "error",
            f"{first.path[-1]} is {complaint}",
            at=first,
            otherwise="the job stops where it first uses the value",
            help=_advice(first, meant),
            about=[node.parent or node for node in nodes],
            fix=None if meant is None else Fix({node.path: meant for node in nodes}, safe=not is_guess),
        )


def _typed_values(job: Job) -> list[Node]:
    """The values that stock code reads, and whose type is known."""
    config, types = job.config, job.framework.description.config.value_types
    owners = [node for node in built_nodes(job) if node.is_upstream]
    owners += [*(split.node for split in job.splits), *optimizer_of(job).each(), config["train_cfg"]]
    keys = [
        *(*types.key_tuples, *types.paths, *types.whole_numbers, *types.numbers, *types.rescale_tuples),
        *(*types.size_tuples, *types.pairs, *types.two_sides, *types.floats, "metainfo", "pipeline", "data_prefix"),
    ]
    nodes = [owner[key] for owner in owners if owner.get(dict) for key in keys if key in owner.value]
    nodes += [config[key] for key in ("work_dir", "load_from", "model", "train_dataloader", "val_dataloader")]
    return nodes + [dataset.classes.node for dataset in job.datasets if dataset.classes.node.written]


def _advice(node: Node, meant: object) -> str:
    shown = "a whole number" if meant is None else repr(meant)
    if len(shown) < LONGEST_SHOWN:
        return f"write {shown}"
    return "take out the comma after it" if isinstance(node.value, tuple) else "put a * before the inner list"


def _slip(job: Job, node: Node) -> Slip | None:
    """What is wrong with the value's type. None if nothing is."""
    key, value, owner = str(node.path[-1]), node.value, node.parent
    assert owner is not None
    types = job.framework.description.config.value_types

    def needs(classes_by_key: Mapping[str, tuple[str, ...]]) -> bool:
        return key in classes_by_key and owner.is_a(*classes_by_key[key])

    if isinstance(value, tuple) and len(value) == 1 and isinstance(value[0], _never_in_a_tuple(job, key)):
        return Slip("a tuple of one item, which a comma at the end of its line makes", value[0])
    if isinstance(value, str) and needs(types.key_tuples):
        return Slip(f"the string {value!r}, where a tuple was meant: one item needs a comma", (value,))
    if value is None and needs(types.counts) and not owner["out_channels"].written:
        return Slip("None, where a whole number was meant", None)
    if key in types.numbers or key in types.whole_numbers:
        return _number_slip(value, is_whole=key in types.whole_numbers)
    if isinstance(value, list) and len(value) == 2 and all(isinstance(side, int) for side in value):
        rescales = owner.type in types.rescale_tuples.get(key, ()) and owner["keep_ratio"]
        if rescales or needs(types.size_tuples):
            return Slip(f"the list {value!r}, where {owner.type} needs a tuple", tuple(value))
    is_one_side = isinstance(value, (list, tuple)) and len(value) == 1 and type(value[0]) is int
    if is_one_side and owner.type in types.two_sides.get(key, ()) and not owner["keep_ratio"]:
        return Slip(f"{value!r}, where {owner.type} needs two sides", (value[0], value[0]), is_guess=True)
    if type(value) is int and needs(types.floats):
        return Slip(f"the integer {value}, where {owner.type} needs a float", float(value))
    if type(value) is int and needs(types.pairs):
        return Slip(f"the number {value}, where {owner.type} needs a height and a width", (value, value))
    if key == "data_prefix" and isinstance(value, str):
        entries = [entry for dataset, entry in types.prefix_dicts.items() if owner.is_a(dataset)]
        return Slip(f"the string {value!r}, where {owner.type} needs a dict", {entries[0]: value}) if entries else None
    if key == "pipeline" and isinstance(value, list) and any(isinstance(step, list) for step in value):
        groups = [item if isinstance(item, list) else [item] for item in value]
        steps = [step for group in groups for step in group]
        return Slip("a list that holds another list, where it needs the steps themselves", steps)
    return None


def _number_slip(value: object, is_whole: bool) -> Slip | None:
    if not (isinstance(value, str) or (is_whole and isinstance(value, float))):
        return None
    number, kind = _as_number(value), "string" if isinstance(value, str) else "float"
    if is_whole and not isinstance(number, int):
        return Slip(f"the {kind} {value!r}, where a whole number was meant", None)
    return None if number is None else Slip(f"the {kind} {value!r}, where a number was meant", number)


def _never_in_a_tuple(job: Job, key: str) -> tuple[type, ...]:
    """The types of the one value that a key takes."""
    conventions = job.framework.description.config
    if key in conventions.builders.list_makes_datasets:
        return ()
    if key in conventions.value_types.paths:
        return (str,)
    if key in conventions.value_types.numbers or key in conventions.value_types.whole_numbers:
        return (int, float)
    return (list, tuple) if key in ("pipeline", "classes") else (dict,)


def _as_number(value: str | float) -> float | None:
    try:
        number = float(value)
    except ValueError:
        return None
    return int(number) if number.is_integer() else number
