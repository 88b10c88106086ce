from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Definition, Fix, Job, Node, Problem, Severity, listing, near_match, quoted, rule

from ..common import grouped, is_left_over, moved_inward
from ..schedule.optimization import foreign_arguments
from ..shared.built import builder_of, built_nodes, ignored_wrappers, is_handled_above, is_job
from .required import absent_parts

TAKEN_BY_BUILDERS = {
    "optim_wrapper": ("constructor", "paramwise_cfg"),
    "param_scheduler": ("convert_to_iter_based", "epoch_length"),
    "custom_hooks": ("priority",),
    "default_hooks": ("priority",),
    "data": ("samples_per_gpu", "separate_eval"),
}
GIVEN_BY_BUILDERS = ("runner", "dataloader", "evaluator", "optimizer", "dataset", "sampler", "seed", "context")
RENAMED = {
    "img_scale": "scale",
    "flip_ratio": "prob",
    "img_prefix": "data_prefix=dict(img=...)",
    "img_dir": "data_prefix=dict(img_path=...)",
    "ann_dir": "data_prefix=dict(seg_map_path=...)",
    "filter_empty_gt": "filter_cfg=dict(filter_empty_gt=...)",
    "file_client_args": "backend_args",
}


def checked_classes(job: Job) -> Iterator[tuple[Node, Definition]]:
    ignored = ignored_wrappers(job)
    for node in built_nodes(job):
        if node.definition and node.definition.readable and node not in ignored:
            yield node, node.definition


def taken_by_builder(node: Node) -> tuple[str, ...]:
    """The keys that never reach the class."""
    return ("type", "_scope_", *TAKEN_BY_BUILDERS.get(str(node.path[0]), ()))


def _severity(job: Job, definition: Definition) -> Severity:
    """The catalogue holds one release, and another may take other arguments."""
    return "error" if definition.location.file else "warning"


@rule("argument-unknown", follows=["version-mismatch", "classes-not-applied", "loop-invalid"])
def argument_unknown(job: Job) -> Iterator[Problem]:
    """A dict has a key that its class doesn't take.

    ## Why it matters

    The job stops with "got an unexpected keyword argument". Dicts merge, so a dict whose `type` you change keeps its
    base's keys unless you add `_delete_=True`: AdamW inherits SGD's `momentum`. Where the catalogue stands in for
    the framework, whose release may differ from yours, this is a warning.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    model = dict(backbone=dict(frozen_stage=1))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    model = dict(backbone=dict(frozen_stages=1))
    ```
    """
    found = [(node, definition, _unknown_keys(node, definition)) for node, definition in checked_classes(job)]
    for group in grouped([item for item in found if item[2]], lambda item: item[1:]).values():
        node, definition, keys = group[0]
        nodes = [item[0] for item in group]
        advice, fix = _remedy(job, nodes, definition, keys)
        yield Problem(
            _severity(job, definition),
            f"{definition.name} takes no argument {quoted(keys, limit=6).replace(' and ', ' or ')}",
            at=node[keys[0]],
            details=[f"the same goes for {listing([other.key for other in nodes[1:]])}"] if nodes[1:] else [],
            otherwise=f'the job stops with "got an unexpected keyword argument {keys[0]!r}"',
            help=advice,
            about=nodes,
            fix=fix,
        )
    yield from foreign_arguments(job) if is_job(job) else ()


def _unknown_keys(node: Node, definition: Definition) -> tuple[str, ...]:
    signature = definition.signature
    allowed = {*signature.accepted, *taken_by_builder(node)}
    keys = () if signature.open else (str(key) for key in node.value if key not in allowed)
    return tuple(key for key in keys if not is_handled_above(node, key))


def _remedy(job: Job, nodes: list[Node], definition: Definition, keys: tuple[str, ...]) -> tuple[str, Fix | None]:
    node, key, accepted = nodes[0], keys[0], definition.signature.accepted
    removal = tuple(item[name].path for item in nodes for name in keys)
    if key == "_delete_":
        return "take it out: no base has this dict, so nothing removes the key", Fix(
            remove=removal, safe=len(keys) == 1
        )
    for old, new in [*RENAMED.items(), *((new, old) for old, new in RENAMED.items())]:
        if key == old.partition("=")[0] and new.partition("=")[0] in accepted:
            return f"that is the other generation's spelling; write {new}", None
    if node[key].inheritance_depth > node["type"].inheritance_depth:
        return f"it is inherited from a dict of another type: add _delete_=True to {node.key}", Fix(remove=removal)
    wrapped = [[data.node for data in job.datasets if item in data.wrappers] for item in nodes]
    if all(len(inner) == 1 and _takes_all(inner[0], keys) for inner in wrapped):
        moves = [moved_inward(item, keys, inner) for item, [inner] in zip(nodes, wrapped)]
        assign = {path: value for move in moves for path, value in move.assign.items()}
        is_safe = all(move.safe for move in moves)
        advice = f"move {listing(keys, limit=6)} further in, to {wrapped[0][0].key}"
        return advice + ("" if is_safe else ", or keep what is there"), Fix(assign, removal, safe=is_safe)
    meant = near_match(key, accepted)
    if meant:
        moved = {item[meant].path: item[key].value for item in nodes}
        is_rivalled = not all(is_left_over(item[meant], item[key]) for item in nodes)
        is_safe = meant.casefold() == key.casefold() and not is_rivalled
        other_way = " That is set too, so keep only one of the two" if is_rivalled else ""
        return f"did you mean {meant!r}?{other_way}", Fix(moved, tuple(item[key].path for item in nodes), safe=is_safe)
    homes = [inner for inner in node.walk() if inner.definition and key in inner.definition.signature.accepted]
    if homes:
        return f"it belongs further in: {listing([f'{home.key}.{key}' for home in homes])}", None
    return f"take it out; {definition.name} takes {listing(accepted, limit=12) or 'none'}", Fix(remove=removal)


def _takes_all(node: Node, keys: tuple[str, ...]) -> bool:
    return node.definition is not None and all(key in node.definition.signature.accepted for key in keys)


@rule("argument-missing", follows=["version-mismatch", "argument-unknown", "classes-not-applied"])
def argument_missing(job: Job) -> Iterator[Problem]:
    """A dict lacks its `type`, or a key that its class requires.

    ## Why it matters

    The job stops with "missing 1 required positional argument". A list replaces its base's whole, and so does a dict
    with `_delete_=True`: neither inherits a key. Setting `num_classes` in a head that the base doesn't have makes a
    head without a `type`.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    model = dict(neck=dict(_delete_=True, type='PAFPN', out_channels=16, num_outs=3))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    model = dict(neck=dict(type='PAFPN'))
    ```
    """
    for node, definition in checked_classes(job):
        keys = [key for key in definition.signature.required if key not in node.value]
        keys = [key for key in keys if not _may_be_supplied(node, key)]
        if keys:
            yield Problem(
                _severity(job, definition),
                f"{definition.name} needs {quoted(keys, limit=6)}",
                at=node,
                otherwise='the job stops with "missing required positional argument"',
                help=f"add {listing(keys, limit=6)} to {node.key}",
            )
    yield from absent_parts(job) if is_job(job) else ()


def _may_be_supplied(node: Node, key: str) -> bool:
    if key in GIVEN_BY_BUILDERS or (node.path[-1], key) == ("batch_sampler", "batch_size"):
        return True
    builder = builder_of(node)
    if builder is None or builder.definition is None or not builder.is_stock:
        return builder is not None
    return any(cls.passes(key) or cls.mentions(key) for cls in builder.definition.lineage)
