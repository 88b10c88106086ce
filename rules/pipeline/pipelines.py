"""What the rules about pipelines share."""

from __future__ import annotations

from cfglint.plugin import Job, Node, PipelineConventions, Step, Trace, traces

from ..common import split_word
from ..shared.detectors import parts


def conventions_of(job: Job) -> PipelineConventions:
    return job.framework.description.pipeline


def known_traces(job: Job) -> list[Trace]:
    """Returns the pipelines that have steps, all of them known, in a job whose task is known too."""
    if job.task == "other":
        return []
    return [trace for trace in traces(job) if trace.steps and trace.is_known]


def name_of(trace: Trace) -> str:
    """Returns what a message calls the pipeline: "the training pipeline"."""
    if trace.hook is not None:
        return f"the pipeline of {trace.hook.type}"
    return f"the {split_word(trace.dataset)} pipeline"


def first_batch_stops(trace: Trace) -> str:
    return f"{'training' if trace.is_training else 'evaluation'} stops at its first batch"


def moves_at_random(step: Step) -> bool:
    """Returns whether the step moves the objects in some images, in another way than by resizing them."""
    return step.effect.moves and step.effect.role != "resize"


def array_steps_after_tensor(trace: Trace) -> list[tuple[Step, Node]]:
    """Returns each step that takes the image as an array and comes too late, with the one that converted it."""
    late = []
    for step in trace.steps:
        takes_array = step.effect.role in ("resize", "normalize", "pad") or step.effect.moves
        converter = step.before.tensor_by or step.before.packed_by
        if takes_array and converter is not None:
            late.append((step, converter))
    return late


def mask_heads(job: Job) -> list[Node]:
    """Returns the parts of a detector that predict instance masks."""
    return parts(job, *job.framework.description.network.heads.predict_masks)


def mask_folder(job: Job, trace: Trace) -> Node:
    """Returns the dataset's key that names the folder of its segmentation masks."""
    node = trace.dataset.node
    for key in conventions_of(job).mask_folder:
        node = node[key]
    return node


def values_of(node: Node) -> list[object]:
    """Returns the entries of a list in the config; none if it is no list."""
    return [item.value for item in node]
