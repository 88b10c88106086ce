from __future__ import annotations

from textwrap import shorten
from typing import Iterator

from cfglint.plugin import UNKNOWN, Definition, Job, Node, Problem, Refusal, listing, rule

from ..common import grouped
from ..shared.built import builder_of
from .arguments import checked_classes, taken_by_builder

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
        if _may_get_any_arguments(job, node):
            continue
        refusal = definition.refusal(_arguments(job, node, definition))
        if refusal and not any(map(node.installation.is_patched, ["__init__", *refusal.values])):
            refusals[node] = refusal
    for nodes in grouped(refusals, lambda node: repr(refusals[node])).values():
        yield _problem(nodes, refusals[nodes[0]])


def _may_get_any_arguments(job: Job, node: Node) -> bool:
    """Whether the runner, a builder or the project's code may rewrite the dict before it is built."""
    conventions = job.framework.description.config.builders
    if node.path[0] in conventions.runner_parts or not all(builder.is_upstream for builder in _builders(node)):
        return True
    return any(isinstance(node.value.get(key), (list, tuple)) for key in conventions.list_makes_datasets)


def _arguments(job: Job, node: Node, definition: Definition) -> dict[str, object]:
    """What the class gets, with UNKNOWN for what its builders may set."""
    conventions = job.framework.description.config.builders
    classes = [cls for builder in _builders(node) if builder.definition for cls in builder.definition.lineage]
    taken = taken_by_builder(job, node)
    arguments = {str(key): value for key, value in node.value.items() if key not in taken}
    for key in [*arguments, *definition.signature.accepted]:
        is_placeholder = conventions.fills_placeholders and "${" in str(arguments.get(key))
        is_given = key in taken or (key in conventions.supplied + conventions.overridden and key not in node.value)
        if is_placeholder or is_given or any(cls.passes(key) or cls.mentions(key) for cls in classes):
            arguments[key] = UNKNOWN
    model = job.config["model"]
    if node == model and job.config["data_preprocessor"].written:
        arguments.setdefault("data_preprocessor", UNKNOWN)
    if node == model["backbone"] and model.is_a(*conventions.pass_pretrained_on) and model.value.get("pretrained"):
        arguments["pretrained"] = model["pretrained"].value
    return arguments


def _builders(node: Node) -> Iterator[Node]:
    builder = builder_of(node)
    if builder is not None:
        yield builder
        yield from _builders(builder)


def _problem(nodes: list[Node], refusal: Refusal) -> Problem:
    node = nodes[0]
    assert node.definition
    error, _, words = (refusal.error or "").partition(": ")
    keys = [name for name in refusal.values if name in node.definition.signature.accepted]
    values = "; ".join(_described(name, value, name in keys) for name, value in refusal.values.items())
    return Problem(
        "error",
        f"{node.type} raises {error} at `{refusal.code}`" if error else f"{node.type} needs `{refusal.code}`",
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
