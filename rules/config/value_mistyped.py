from __future__ import annotations

from typing import Any, Iterator

from cfglint.plugin import Fix, Job, Node, Problem, rule

from ..common import grouped
from ..shared.built import built_nodes

KEY_TUPLES = ("keys", "meta_keys", "algorithm_keys")
ITERATE_KEYS = ("Collect", "PackDetInputs", "PackSegInputs", "PackInputs", "ImageToTensor", "ToTensor")
PATHS = ("data_root", "ann_file", "img_suffix", "seg_map_suffix", "work_dir", "load_from")
WHOLE_NUMBERS = ("num_classes", "num_things_classes", "num_stuff_classes", "batch_size", "num_workers")
NUMBERS = (*WHOLE_NUMBERS, "lr", "weight_decay", "momentum", "loss_weight", "ignore_index", "max_epochs", "max_iters")
# The transforms that reject a list for a size. The Resize of mmcv 2 does so only when it keeps the ratio.
NEED_TUPLES = {
    "scale": ("mmcv.Resize",),
    "img_scale": ("mmdet.Resize", "mmseg.Resize", "mmdet.Mosaic", "mmdet.MixUp", "mmdet.CachedMixUp"),
    "crop_size": ("mmseg.RandomCrop",),
}
NEED_A_COUNT = (
    "BBoxHead",
    "AnchorHead",
    "AnchorFreeHead",
    "FCNHead",
    "PSPHead",
    "ASPPHead",
    "UPerHead",
    "SegformerHead",
)
NEED_FLOATS = {"prob": "mmcv.RandomFlip", "flip_ratio": "mmdet.RandomFlip"}


@rule("value-mistyped", explains=["file-missing", "image-missing", "split-empty", "classes-not-applied"])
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
    config = job.config
    stock = [node for node in built_nodes(job) if node.is_stock]
    optimizer = config["optim_wrapper"]["optimizer"] if job.framework.era == 3 else config["optimizer"]
    owners = [*stock, *(split.node for split in job.splits), *optimizer.each(), config["train_cfg"]]
    watched = (*KEY_TUPLES, *PATHS, *NUMBERS, *NEED_TUPLES, *NEED_FLOATS, "metainfo", "pipeline", "data_prefix")
    nodes = [owner[key] for owner in dict.fromkeys(owners) for key in watched if key in (owner.get(dict) or ())]
    nodes += [config[key] for key in ("work_dir", "load_from", "model", "train_dataloader", "val_dataloader")]
    nodes += [dataset.classes.node for dataset in job.datasets if dataset.classes.node.written]
    found = [(node, *verdict) for node in nodes for verdict in _verdict(job, node)]
    for group in grouped(found, lambda item: (item[0].path[-1], repr(item[0].value))).values():
        node, complaint, meant = group[0]
        shown = "a whole number" if meant is None else repr(meant)
        yield Problem(
            "error",
            f"{node.path[-1]} is {complaint}",
            at=node,
            otherwise="the job stops where it first uses the value",
            help=f"write {shown}" if len(shown) < 60 else _advice(node),
            about=[item[0].parent or item[0] for item in group],
            fix=Fix({item[0].path: meant for item in group}, safe=True) if meant is not None else None,
        )


def _advice(node: Node) -> str:
    return "take out the comma after it" if isinstance(node.value, tuple) else "put a * before the inner list"


def _verdict(job: Job, node: Node) -> Iterator[tuple[str, Any]]:
    """What is wrong with the value, and the value that was meant, or None if it is some whole number."""
    key, value, owner = str(node.path[-1]), node.value, node.parent
    assert owner is not None
    if isinstance(value, tuple) and len(value) == 1 and isinstance(value[0], _one_of(job, key)):
        yield "a tuple of one item, which a comma at the end of its line makes", value[0]
    elif key in KEY_TUPLES and isinstance(value, str) and owner.is_a(*ITERATE_KEYS):
        yield f"the string {value!r}, where a tuple was meant: one item needs a comma", (value,)
    elif key == "num_classes" and value is None and owner.is_a(*NEED_A_COUNT) and not owner["out_channels"].written:
        yield "None, where a whole number was meant", None
    elif key in NUMBERS:
        yield from _number_verdict(value, is_whole=key in WHOLE_NUMBERS)
    elif key in NEED_TUPLES and _rejects_list(owner, key) and isinstance(value, list):
        if len(value) == 2 and all(isinstance(side, int) for side in value):
            yield f"the list {value!r}, where {owner.type} needs a tuple", tuple(value)
    elif key in NEED_FLOATS and owner.is_a(NEED_FLOATS[key]) and type(value) is int:
        yield f"the integer {value}, where {owner.type} needs a float", float(value)
    elif key == "crop_size" and owner.is_a("mmdet.RandomCrop") and type(value) is int:
        yield f"the number {value}, where {owner.type} needs a height and a width", (value, value)
    elif key == "data_prefix" and isinstance(value, str) and owner.is_a("mmdet.BaseDetDataset"):
        place = "sub_data_root" if owner.is_a("XMLDataset") else "img"
        yield f"the string {value!r}, where {owner.type} needs a dict", {place: value}
    elif key == "pipeline" and isinstance(value, list) and any(isinstance(step, list) for step in value):
        steps = [step for item in value for step in (item if isinstance(item, list) else [item])]
        yield "a list that holds another list, where it needs the steps themselves", steps


def _number_verdict(value: Any, is_whole: bool) -> Iterator[tuple[str, Any]]:
    if isinstance(value, str) or (is_whole and isinstance(value, float)):
        number, kind = _as_number(value), "string" if isinstance(value, str) else "float"
        if is_whole and not isinstance(number, int):
            yield f"the {kind} {value!r}, where a whole number was meant", None
        elif number is not None:
            yield f"the {kind} {value!r}, where a number was meant", number


def _one_of(job: Job, key: str) -> tuple[type, ...]:
    """The types of the one value that a key takes, and so never in a tuple."""
    if key in PATHS:
        return () if key == "ann_file" and job.framework.era < 3 else (str,)
    if key in NUMBERS:
        return (int, float)
    return (list, tuple) if key in ("pipeline", "classes") else (dict,)


def _rejects_list(step: Node, key: str) -> bool:
    is_plain_resize = step.type == "Resize" and bool(step["keep_ratio"])
    return step.is_a(*NEED_TUPLES[key]) and (key != "scale" or is_plain_resize)


def _as_number(value: str | float) -> float | None:
    try:
        number = float(value)
    except ValueError:
        return None
    return int(number) if number.is_integer() else number
