"""The steps that every pipeline needs. It serves every task."""

from __future__ import annotations

from dataclasses import replace
from itertools import chain, islice
from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, Step, Trace, quoted, rule, traces

from ..common import split_word
from ..shared.detectors import has_stock_heads, parts, scoring_class
from .pipelines import conventions_of, first_batch_stops, known_traces, name_of, values_of

PUTS_BOXES_BACK = "the model needs to put its boxes back on the image"


@rule(
    "pipeline-incomplete",
    follows=["targets-not-loaded", "pipeline-for-other-split", "argument-missing", "normalization-mismatch"],
)
def pipeline_incomplete(job: Job) -> Iterator[Problem]:
    """A pipeline lacks a step or a meta key that a later step, or the model, depends on.

    ## Why it matters

    A list is replaced whole, so a pipeline that is overridden must be complete: it loads the image first and packs
    the sample last. A dataset with `_delete_=True` inherits no pipeline at all. A detector also needs the
    `scale_factor` of a `Resize` to put its boxes back on the image, and mmyolo needs `pad_param`. In the older
    generation, `Collect` raises on any key that no step has set.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = dict(dataset=dict(pipeline=[dict(type='LoadImageFromFile'), dict(type='PackDetInputs')]))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    val_dataloader = dict(dataset=dict(pipeline=[
        dict(type='LoadImageFromFile'), dict(type='Resize', scale=(64, 64)), dict(type='PackDetInputs')]))
    ```
    """
    for trace in known_traces(job):
        if not trace.start.lacks("img"):
            continue
        checks = [_ends(job, trace), _collected(job, trace), _described_needs(trace)]
        if job.task != "classification":  # `collected-input-invalid` asks the same of a classifier.
            checks.append(_tensor(job, trace))
        if job.task == "detection":
            checks += [_flips(trace), _rescaling(job, trace), _letterbox(job, trace), _meta_keys(job, trace)]
        yield from islice(chain(*checks), 1)
    yield from _without_steps(job)
    yield from _unloaded_before_own_steps(job)


def _lacking(trace: Trace, what: str, advice: str) -> Problem:
    return Problem("error", f"{name_of(trace)} {what}", at=trace.node, otherwise=first_batch_stops(trace), help=advice)


def _lacking_at_end(trace: Trace, what: str, advice: str) -> Problem:
    """A problem in the list that holds the last steps, which a test-time wrapper has inside it."""
    problem = _lacking(trace, what, advice)
    if trace.first("test-time copies") is None or not trace.steps[-1].is_nested:
        return problem
    return replace(problem, at=trace.steps[-1].node.parent, about=[trace.node])


def _unloaded_before_own_steps(job: Job) -> Iterator[Problem]:
    """A stock step that needs the image raises, whatever the project's steps after it would do."""
    for trace in traces(job):
        if trace.is_known or trace.first("load image") or job.task == "other":
            continue
        if any(step.is_known and "img" in step.effect.needs and step.before.lacks("img") for step in trace.steps):
            yield _never_loaded(trace)


def _never_loaded(trace: Trace) -> Problem:
    return _lacking(trace, "never loads the image", "begin it with dict(type='LoadImageFromFile')")


def _without_steps(job: Job) -> Iterator[Problem]:
    if job.task == "other" or not conventions_of(job).is_required or not job.config["model"].is_upstream:
        return
    for trace in traces(job):
        if not trace.steps and trace.start.lacks("img") and trace.node.value in (None, [], ()):
            yield Problem(
                "error",
                f"the {split_word(trace.dataset)} dataset has no pipeline, so no image is loaded",
                at=trace.node,
                otherwise=first_batch_stops(trace),
                help=f"set {trace.node.key}",
            )


def _ends(job: Job, trace: Trace) -> Iterator[Problem]:
    if trace.end.lacks("img"):
        yield _never_loaded(trace)
    elif trace.first("pack", "collect") is None:
        packer = conventions_of(job).packer
        yield _lacking_at_end(trace, "never packs the sample for the model", f"end it with a {packer} step")


def _collected(job: Job, trace: Trace) -> Iterator[Problem]:
    """Annotations that no step loads are left to the rules about them."""
    collect = trace.first("collect")
    if collect is None:
        return
    unset = [key for key in collect.effect.needs if collect.before.lacks(key) and not key.startswith("gt_")]
    if unset:
        supplier = conventions_of(job).suppliers.get(unset[0])
        step = f"add a {supplier} step, or " if supplier else ""
        what = f"collects {quoted(unset)}, which none of its steps sets"
        yield _lacking_at_end(trace, what, f"{step}give Collect `keys` and `meta_keys` without them")


def _described_needs(trace: Trace) -> Iterator[Problem]:
    """For the steps that a plugin describes. A step before the image's loader is left to `pipeline-order`."""
    for step in trace.steps:
        unset = [key for key in step.effect.needs if key != "img" and step.before.lacks(key)]
        if unset and step.effect.is_on and not step.node.is_upstream and step.is_known:
            what = f"gives {step.name} no {quoted(unset)}, which it needs"
            yield _lacking(trace, what, "put a step that sets it before that one")


def _tensor(job: Job, trace: Trace) -> Iterator[Problem]:
    """What `Collect` holds goes to the backbone as it is."""
    collect = trace.first("collect")
    if collect is None or "img" not in collect.effect.needs:
        return
    model = job.config["model"]
    if trace.first("to tensor") is None:
        step = "type='DefaultFormatBundle'" if trace.is_training else "type='ImageToTensor', keys=['img']"
        yield _lacking_at_end(trace, "never turns the image into a tensor", f"add dict({step}) before Collect")
    elif trace.end.dtype == "uint8" and trace.end.tensor_by is not None and _convolves_its_input(job, model):
        advice = f"add a Normalize step before {trace.end.tensor_by.type}"
        yield _lacking_at_end(trace, "leaves the image as bytes, where the backbone needs floats", advice)


def _convolves_its_input(job: Job, model: Node) -> bool:
    return model.is_upstream and model.is_a(*conventions_of(job).inputs.plain_models) and model["backbone"].is_upstream


def _flips(trace: Trace) -> Iterator[Problem]:
    """The wrapper only marks a copy as flipped, and the detector then mirrors what it finds in that copy."""
    copies = trace.first("test-time copies")
    if copies is None or not copies.node["flip"]:
        return
    if not any(step.node.is_within(copies.node) for step in trace.with_role("flip")):
        yield Problem(
            "error",
            f"{name_of(trace)} has flip=True, and no RandomFlip that flips the image",
            at=copies.node["flip"],
            otherwise="every detection is scored together with its mirror image",
            help="add dict(type='RandomFlip') to its transforms, or set flip=False",
            silent=True,
        )


def _rescaling(job: Job, trace: Trace) -> Iterator[Problem]:
    packer, conventions = trace.first("pack"), conventions_of(job)
    if packer is None or trace.is_training or not has_stock_heads(job):
        return
    box_heads = parts(job, *job.framework.description.network.heads.predict_boxes)
    if all(head.is_a(*conventions.inputs.proposal_heads) for head in box_heads):
        return
    if packer.before.lacks("scale_factor"):
        yield _lacking(trace, "has no Resize, so there is no scale_factor for the boxes", "add a Resize step")
    elif packer.node["meta_keys"].written and not _packs(packer, "scale_factor"):
        yield _dropped_key(trace, packer, "scale_factor", "evaluation stops at its first box")


def _letterbox(job: Job, trace: Trace) -> Iterator[Problem]:
    packer = trace.first("pack")
    if packer is None or trace.is_training or _packs(packer, "pad_param"):
        return
    letterbox = packer.before.keys.get("pad_param")
    if letterbox is None or not parts(job, *conventions_of(job).inputs.unpadding_heads):
        return
    shapes, scale = trace.start.shapes, letterbox["scale"].value
    if not isinstance(scale, (list, tuple)) or [type(side) for side in scale] != [int, int]:
        return
    if shapes is None or (shapes.loaded[:, 0] * scale[1] != shapes.loaded[:, 1] * scale[0]).any():
        yield _dropped_key(trace, packer, "pad_param", "every box is off by the padding, and the scores collapse")


def _meta_keys(job: Job, trace: Trace) -> Iterator[Problem]:
    packer, read_by = trace.first("pack"), conventions_of(job).inputs.meta_keys
    if packer is None or not packer.node["meta_keys"].written or not has_stock_heads(job):
        return
    readers = [(head, head.class_name) for head in parts(job, *read_by)]
    for evaluator in job.evaluators:
        if evaluator.split == trace.dataset.split:
            readers.append((evaluator.node, scoring_class(job, evaluator.node) or ""))
    for reader, kind in readers:
        for key in read_by.get(kind, ()):
            if not _packs(packer, key):
                yield _dropped_key(trace, packer, key, "its first batch stops with a KeyError", f"{reader.type} reads")


def _packs(packer: Step, key: str) -> bool:
    return key in values_of(packer.node["meta_keys"])


def _dropped_key(trace: Trace, packer: Step, key: str, harm: str, use: str = PUTS_BOXES_BACK) -> Problem:
    keys = packer.node["meta_keys"]
    return Problem(
        "error",
        f"{name_of(trace)} doesn't pack {key!r}, which {use}",
        at=keys,
        otherwise=harm,
        help=f"add {key!r} to meta_keys",
        fix=Fix({keys.path: (*values_of(keys), key)}, safe=True),
        silent=True,
    )
