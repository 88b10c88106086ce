from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Definition, Fix, Job, Node, Problem, Severity, doubt_about, listing, near_match, quoted, rule

from ..common import grouped, is_left_over, moved_inward
from ..shared.built import builder_of, is_handled_above, is_job
from .absent_parts import absent_model, absent_parts
from .constructors import checked_classes, taken_by_builder
from .evaluation_hook import unknown_evaluation_arguments
from .library_calls import missing_library_arguments, unknown_library_arguments


def _severity(definition: Definition) -> Severity:
    """An error if the installed class was read. The catalogue holds one release, and yours may take other arguments."""
    return "error" if definition.location.file else "warning"


@rule("argument-unknown", follows=["version-mismatch", "classes-not-applied", "loop-invalid"])
def argument_unknown(job: Job) -> Iterator[Problem]:
    """A dict has a key that its class doesn't take.

    ## Why it matters

    The job stops with "got an unexpected keyword argument". Dicts merge, so a dict whose `type` you change keeps its
    base's keys unless you add `_delete_=True`: AdamW inherits SGD's `momentum`. Where the catalogue stands in for
    the framework, whose release may differ from yours, this is a warning. torch's optimizers, a `norm_cfg`, an `nms`
    and mmcv 1.x's `lr_config` and `evaluation` are checked too.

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
    if not is_job(job):
        return
    unknown = {node: (definition, _unknown_keys(job, node, definition)) for node, definition in checked_classes(job)}
    for (definition, keys), nodes in grouped(unknown, unknown.__getitem__).items():
        if not keys:
            continue
        advice, fix = _remedy(job, nodes, definition, keys)
        yield Problem(
            _severity(definition),
            f"{definition.name} takes no argument {quoted(keys, limit=6).replace(' and ', ' or ')}",
            at=nodes[0][keys[0]],
            details=[f"the same goes for {listing([other.key for other in nodes[1:]])}"] if nodes[1:] else [],
            otherwise=f'the job stops with "got an unexpected keyword argument {keys[0]!r}"',
            help=advice,
            about=nodes,
            fix=fix,
        )
    yield from unknown_library_arguments(job)
    yield from unknown_evaluation_arguments(job)


def _unknown_keys(job: Job, node: Node, definition: Definition) -> tuple[str, ...]:
    """The keys that the class doesn't take. Those that changed code may drop are left out if any other is certain."""
    if definition.signature.open:
        return ()
    allowed = {*definition.signature.accepted, *taken_by_builder(job, node)}
    unknown = [str(key) for key in node.value if key not in allowed and not is_handled_above(node, str(key))]
    certain = [key for key in unknown if not doubt_about(job, [node[key]], "config")]
    return tuple(certain or unknown)


def _remedy(job: Job, nodes: list[Node], definition: Definition, keys: tuple[str, ...]) -> tuple[str, Fix | None]:
    """The advice and the fix, by the likeliest reason for which the first key is there."""
    node, key, accepted = nodes[0], keys[0], definition.signature.accepted
    removal = tuple(item[name].path for item in nodes for name in keys)
    if key == "_delete_":
        advice = "take it out: no base has this dict, so nothing removes the key"
        return advice, Fix(remove=removal, safe=len(keys) == 1)
    if spelling := _other_spelling(job, key, accepted):
        return f"that is the other generation's spelling; write {spelling}", None
    choice = min((node[name] for name in taken_by_builder(job, node)), key=lambda entry: entry.inheritance_depth)
    if node[key].inheritance_depth > (node["type"] if node.type else choice).inheritance_depth:
        return f"it is inherited from a dict of another type: add _delete_=True to {node.key}", Fix(remove=removal)
    wrapped = {item: [data.node for data in job.datasets if item in data.wrappers] for item in nodes}
    if all(len(inner) == 1 and _takes_all(inner[0], keys) for inner in wrapped.values()):
        moves = [moved_inward(wrapper, keys, inner) for wrapper, [inner] in wrapped.items()]
        assign = {path: value for move in moves for path, value in move.assign.items()}
        is_safe = all(move.safe for move in moves)
        advice = f"move {listing(keys, limit=6)} further in, to {wrapped[node][0].key}"
        return advice + ("" if is_safe else ", or keep what is there"), Fix(assign, removal, safe=is_safe)
    if meant := near_match(key, [*accepted, *taken_by_builder(job, node)]):
        return _respelled(nodes, key, meant)
    homes = [inner for inner in node.walk() if _takes_all(inner, (key,))]
    if homes:
        return f"it belongs further in: {listing([f'{home.key}.{key}' for home in homes])}", None
    return f"take it out; {definition.name} takes {listing(accepted, limit=12) or 'none'}", Fix(remove=removal)


def _other_spelling(job: Job, key: str, accepted: list[str]) -> str | None:
    """How the class spells an argument that was renamed between generations. None if the key is no such argument."""
    renamed = job.framework.description.config.builders.renamed_arguments.items()
    for given, meant in [*renamed, *((new, old) for old, new in renamed)]:
        if key == given.partition("=")[0] and meant.partition("=")[0] in accepted:
            return meant
    return None


def _respelled(nodes: list[Node], key: str, meant: str) -> tuple[str, Fix]:
    is_set_too = not all(is_left_over(node[meant], node[key]) for node in nodes)
    fix = Fix(
        assign={node[meant].path: node[key].value for node in nodes},
        remove=tuple(node[key].path for node in nodes),
        safe=meant.casefold() == key.casefold() and not is_set_too,
    )
    return f"did you mean {meant!r}?" + (" That is set too, so keep only one of the two" if is_set_too else ""), fix


def _takes_all(node: Node, keys: tuple[str, ...]) -> bool:
    return node.definition is not None and all(key in node.definition.signature.accepted for key in keys)


@rule("argument-missing", follows=["version-mismatch", "argument-unknown", "classes-not-applied", "loop-invalid"])
def argument_missing(job: Job) -> Iterator[Problem]:
    """A dict lacks its `type`, or a key that its class requires.

    ## Why it matters

    The job stops with "missing 1 required positional argument". A list replaces its base's whole, and so does a dict
    with `_delete_=True`: neither inherits a key. Setting `num_classes` in a head that the base doesn't have makes a
    head without a `type`. cfglint reads in each constructor, yours too, which dicts it hands to a registry.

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
    if not is_job(job):
        yield from absent_model(job)
        return
    for node, definition in checked_classes(job):
        keys = [key for key in definition.signature.required if key not in node.value]
        keys = [key for key in keys if not _may_be_supplied(job, node, key)]
        if keys:
            yield Problem(
                _severity(definition),
                f"{definition.name} needs {quoted(keys, limit=6)}",
                at=node,
                otherwise='the job stops with "missing required positional argument"',
                help=f"add {listing(keys, limit=6)} to {node.key}",
                doubt=doubt_about(job, [node[key] for key in keys], "config"),
            )
    yield from missing_library_arguments(job)
    yield from absent_parts(job)


def _may_be_supplied(job: Job, node: Node, key: str) -> bool:
    """Whether the code that builds the dict may add the key."""
    builders = job.framework.description.config.builders
    is_batch_size = (node.path[-1], key) == ("batch_sampler", "batch_size")
    is_beside_model = node.path == ("model",) and key in builders.beside_the_model
    if is_batch_size or is_beside_model or key in builders.supplied or is_handled_above(node, key):
        return True
    builder = builder_of(node)
    if builder is None or builder.definition is None:
        return False
    return any(cls.passes(key) for cls in builder.definition.lineage)
