from __future__ import annotations

from textwrap import shorten
from typing import Iterator

from cfglint.plugin import Definition, Job, Node, Problem, Refusal, listing, rule

from ..common import grouped
from .constructors import arguments_of, checked_classes, may_get_any_arguments

LONGEST_VALUE = 120


@rule("argument-invalid", follows=["*"])
def argument_invalid(job: Job) -> Iterator[Problem]:
    """A class's constructor refuses the values that the config gives it.

    ## Why it matters

    Constructors assert that a value is among those they know, or that lists have matching lengths, often with no
    message. cfglint reads these checks in the installed source, of the framework or of your project, and works out
    those that depend on the config alone. It runs none of that code.

    ## Given

    ```python parts.py
    from mmdet.registry import MODELS

    @MODELS.register_module()
    class Pyramid:
        def __init__(self, in_channels, num_outs, **others):
            assert num_outs >= len(in_channels)
    ```

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    custom_imports = dict(imports=['parts'])
    model = dict(neck=dict(type='Pyramid', num_outs=1))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    custom_imports = dict(imports=['parts'])
    model = dict(neck=dict(type='Pyramid'))
    ```
    """
    refusals = {}
    for node, definition in checked_classes(job):
        if may_get_any_arguments(job, node):
            continue
        refusal = definition.refusal(arguments_of(job, node, definition))
        if refusal is None or refusal.untyped:  # `argument-missing` reports the lack of a type.
            continue
        if not any(map(node.installation.is_patched, ["__init__", *refusal.values])):
            refusals[node] = (definition, refusal)
    for nodes in grouped(refusals, lambda node: repr(refusals[node][1])).values():
        yield _problem(nodes, *refusals[nodes[0]])


def _problem(nodes: list[Node], definition: Definition, refusal: Refusal) -> Problem:
    node, taker = nodes[0], nodes[0].type or definition.name
    error, _, words = (refusal.error or "").partition(": ")
    keys = [name for name in refusal.values if name in definition.signature.accepted]
    values = "; ".join(_described(name, value, name in keys) for name, value in refusal.values.items())
    return Problem(
        "error",
        f"{taker} raises {error} at `{refusal.code}`" if error else f"{taker} needs `{refusal.code}`",
        at=min((node[key] for key in keys if key in node.value), key=lambda at: at.inheritance_depth, default=node),
        details=[*filter(None, [values, words]), *(f"the same goes for {other.key}" for other in nodes[1:])],
        otherwise=f"the job stops when it builds {node.key}",
        help=f"change {' or '.join(keys) or 'the arguments'} in {node.key}",
        about=nodes,
        related=[("the constructor stops here", refusal.location)],
    )


def _described(name: str, value: object, is_argument: bool) -> str:
    """A value in words. A dict that is no argument is the class's table of choices, so only its keys are given."""
    if isinstance(value, dict) and value and not is_argument:
        return f"{name} has {listing([repr(key) for key in value], limit=12)}"
    return f"{name} is {shorten(repr(value), LONGEST_VALUE, placeholder=' ...')}"
