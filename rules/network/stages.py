"""The list of heads of a cascade segmenter."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Node, Problem, count

from ..shared.segmenters import stock_segmenter


def misplaced_stages(job: Job) -> Iterator[Problem]:
    model = stock_segmenter(job)
    for at, summary, advice in list(_faults(model))[:1] if model else ():
        otherwise = "the job stops when it builds the model, or at its first batch"
        yield Problem("error", summary, at, otherwise=otherwise, help=advice, about=[at])


def _faults(model: Node) -> Iterator[tuple[Node, str, str]]:
    heads, stages = model["decode_head"], model["num_stages"].get(int)
    is_list = isinstance(heads.value, (list, tuple))
    if not model.is_a("CascadeEncoderDecoder"):
        if is_list:
            advice = "give it one, and put the others in auxiliary_head; stages need type='CascadeEncoderDecoder'"
            yield heads, f"{model.type} takes one decode_head, and not a list", advice
    elif stages and (not is_list or len(heads.each()) != stages):
        given = f"has {count(len(heads.each()), 'entry')}" if is_list else "is no list"
        yield heads, f"{heads.key} {given}, but num_stages is {stages}", "give a list with one head for each stage"
    for head in [*heads.each()[:1], *model["auxiliary_head"].each()]:
        if head.is_stock and head.is_a("BaseCascadeDecodeHead"):
            advice = "make it a later stage of a CascadeEncoderDecoder, after a head such as FCNHead"
            yield head["type"], f"{head.type} refines the output of an earlier stage, and {head.key} has none", advice
