"""The dicts that go to torch's optimizers and layers, and to mmcv's NMS, whose source isn't read."""

from __future__ import annotations

from typing import Iterator, Mapping

from cfglint.plugin import Fix, Job, Node, Problem, listing, near_match, quoted

from ..common import grouped
from ..shared.built import (
    has_stock_optimizer,
    is_built_from,
    is_job,
    layer_settings,
    optimizer_constructor,
    optimizer_of,
)
from ..shared.head_settings import prediction_demands, training_demands

# Each table has the arguments that any release takes, with those that mmcv takes out on the way.
OF_OPTIMIZERS = "lr weight_decay foreach maximize differentiable capturable fused constructor paramwise_cfg"
OPTIMIZERS = {
    "SGD": f"{OF_OPTIMIZERS} momentum dampening nesterov",
    **dict.fromkeys(["Adam", "AdamW"], f"{OF_OPTIMIZERS} betas eps amsgrad decoupled_weight_decay"),
    **dict.fromkeys(["Adamax", "NAdam", "RAdam"], f"{OF_OPTIMIZERS} betas eps momentum_decay decoupled_weight_decay"),
    "RMSprop": f"{OF_OPTIMIZERS} alpha eps momentum centered",
    "Adagrad": f"{OF_OPTIMIZERS} lr_decay initial_accumulator_value eps",
    "Adadelta": f"{OF_OPTIMIZERS} rho eps",
    "ASGD": f"{OF_OPTIMIZERS} lambd alpha t0",
    "Rprop": f"{OF_OPTIMIZERS} etas step_sizes",
}
OF_NORMS = "requires_grad eps device dtype bias"
OF_BATCH_NORMS = f"{OF_NORMS} momentum affine track_running_stats"
NORMS = {
    **dict.fromkeys(["BN", "BN1d", "BN2d", "BN3d", "IN", "IN1d", "IN2d", "IN3d"], OF_BATCH_NORMS),
    "SyncBN": f"{OF_BATCH_NORMS} process_group",
    "GN": f"{OF_NORMS} num_groups affine",
    "LN": f"{OF_NORMS} elementwise_affine",
}
ACTIVATIONS = {
    **dict.fromkeys(["ReLU", "ReLU6", "SiLU", "Sigmoid", "Tanh"], "inplace"),
    "LeakyReLU": "inplace negative_slope",
    "PReLU": "num_parameters init device dtype",
    "RReLU": "inplace lower upper",
    "ELU": "inplace alpha",
    "GELU": "approximate",
}
OF_NMS = "iou_threshold iou_thr offset class_agnostic split_thr max_num"
NMS = {"nms": f"{OF_NMS} score_threshold", "soft_nms": f"{OF_NMS} sigma min_score method"}
TORCH_WITH_DEFAULT_LR = (2, 2)


def _calls(job: Job) -> Iterator[tuple[Node, str, Mapping[str, str]]]:
    """Each such dict, with its type and the table of its kind."""
    if not is_job(job):
        return
    optimizer = optimizer_of(job)
    if optimizer["type"].get(str) and has_stock_optimizer(job):
        yield optimizer, optimizer.value["type"], OPTIMIZERS
    for layer in layer_settings(job):
        table = {"norm_cfg": NORMS, "act_cfg": ACTIVATIONS}.get(str(layer.path[-1]))
        if table and layer["type"].get(str):
            yield layer, layer.value["type"], table
    for node in _nms_settings(job):
        yield node, str(node.value.get("type", "nms")), NMS


def _nms_settings(job: Job) -> list[Node]:
    demands = [*training_demands(job), *prediction_demands(job)]
    nodes = [demand.settings["nms"] for demand in demands if "nms" in demand.keys]
    return [node for node in dict.fromkeys(nodes) if isinstance(node.value, dict)]


def _is_replaced(node: Node) -> bool:
    """Whether something other than the library's own class has this name."""
    return node.definition is not None and node.definition.package not in ("torch", "mmcv", "mmengine")


def _is_used(node: Node) -> bool:
    return node.path[-1] not in ("norm_cfg", "act_cfg") or is_built_from(node)


def unknown_library_arguments(job: Job) -> Iterator[Problem]:
    """The problems that `argument-unknown` reports for these dicts."""
    faults = {}
    for node, name, table in _calls(job):
        if name not in table or _is_replaced(node):
            continue
        accepted = ("type", "_scope_", *table[name].split())
        keys = tuple(str(key) for key in node.value if key not in accepted and not _may_be_taken_out(job, node, key))
        if keys and _is_used(node):
            faults[node] = (name, keys, accepted)
    for (name, keys, accepted), nodes in grouped(faults, faults.__getitem__).items():
        yield not_taken(nodes, name, keys, accepted)


def _may_be_taken_out(job: Job, node: Node, key: str) -> bool:
    """Whether the optimizer's constructor reads this key itself, as mmyolo's does `batch_size_per_gpu`."""
    constructor = optimizer_constructor(job) if node == optimizer_of(job) else None
    return constructor is not None and key in constructor.strings


def not_taken(nodes: list[Node], taker: str, keys: tuple[str, ...], accepted: tuple[str, ...]) -> Problem:
    """The problem of dicts that all have these `keys`, which `taker` doesn't take."""
    first, key = nodes[0], keys[0]
    advice, fix = "take it out", Fix(remove=tuple(node[name].path for node in nodes for name in keys))
    if meant := near_match(key, accepted):
        advice = f"did you mean {meant!r}?"
        fix = Fix({node[meant].path: node[key].value for node in nodes}, tuple(node[key].path for node in nodes))
    elif first[key].inheritance_depth > min(entry.inheritance_depth for entry in first):
        advice = f"it is inherited: add _delete_=True to {first.key}"
    return Problem(
        "error",
        f"{taker} takes no argument {quoted(keys).replace(' and ', ' or ')}",
        at=first[key],
        details=[f"the same goes for {listing([node.key for node in nodes[1:]])}"] if nodes[1:] else [],
        otherwise=f'the job stops with "got an unexpected keyword argument {key!r}"',
        help=advice,
        about=nodes,
        fix=fix,
    )


def missing_library_arguments(job: Job) -> Iterator[Problem]:
    """The problems that `argument-missing` reports for these dicts."""
    lacking = {}
    for node, name, _ in _calls(job):
        key = _required_key(job, node, name)
        if key and key not in node.value and not _is_replaced(node) and _is_used(node):
            lacking[node] = (name, key)
    for (name, key), nodes in grouped(lacking, lacking.__getitem__).items():
        yield Problem(
            "error",
            f"{name} needs {key!r}",
            at=nodes[0],
            otherwise=f"the job stops when it first uses {nodes[0].key}",
            help=f"add {key} to {listing([node.key for node in nodes])}",
            about=nodes,
        )


def _required_key(job: Job, node: Node, name: str) -> str | None:
    """The argument that has no default; None if all have one."""
    if name == "SGD" and optimizer_constructor(job) is None:
        version = job.config.installation.distribution_version("torch") or ""
        release = tuple(int(part) for part in version.split(".")[:2] if part.isdigit())
        return "lr" if len(release) == 2 and release < TORCH_WITH_DEFAULT_LR else None
    if name == "nms" and "iou_thr" not in node.value:
        return "iou_threshold"
    return "num_groups" if name == "GN" else None


def misspelt_library_types(job: Job) -> Iterator[Problem]:
    """The problems that `type-unknown` reports for these dicts.

    Libraries register their classes in loops, so only a name that lacks a letter, or differs in case, is surely wrong.
    """
    if not job.framework.installed or not job.config.installation.lists_every_type:
        return
    slips = {}
    for node, name, table in _calls(job):
        if name in table or node.definition or table is NORMS:  # Norms are looked up like any other type.
            continue
        meant = next((known for known in table if _is_slip(name, known)), None)
        if meant and _is_used(node):
            slips[node] = (name, meant)
    for (name, meant), nodes in grouped(slips, slips.__getitem__).items():
        yield Problem(
            "error",
            f"there is no type {name!r} for {nodes[0].key}",
            at=nodes[0]["type"],
            otherwise=f"the job stops when it first uses {nodes[0].key}",
            help=f"did you mean {meant!r}?",
            about=nodes,
            fix=Fix({node["type"].path: meant for node in nodes}, safe=name.casefold() == meant.casefold()),
        )


def _is_slip(name: str, known: str) -> bool:
    shortened = [known[:at] + known[at + 1 :] for at in range(len(known))]
    return name.casefold() in [spelling.casefold() for spelling in (known, *shortened)]
