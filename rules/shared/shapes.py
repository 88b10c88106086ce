"""What several rules ask about the sizes of images and masks, and about the labels that masks are padded with."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator, NamedTuple

import numpy as np

from cfglint.plugin import Dataset, Job, Node, Shapes, Trace, trace_of, traces

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Sizes = NDArray[np.int64]


class Fill(NamedTuple):
    """A label that something writes into training masks.

    Attributes:
        happens: None where that depends on sizes that aren't known.
        sample: one whose mask gets it, if that is known.
    """

    key: Node
    label: int
    writer: str
    dataset: Dataset
    happens: bool | None
    sample: int | None = None


def final_shapes(job: Job, trace: Trace) -> Shapes | None:
    """Returns the sizes at the end of the pipeline, or None. A step that hides them is recorded as a gap."""
    if trace.end.shapes is None and trace.start.shapes is not None:
        step = next(step for step in trace.steps if step.after.shapes is None)
        job.skip(f"the image sizes in {trace.dataset.node.key}", f"cfglint can't follow them through {step.name}")
    return trace.end.shapes


def input_shapes(job: Job, dataset: Dataset) -> Shapes | None:
    """Returns the sizes with which the samples reach the model, each in a batch of its own; None if unknown."""
    trace = trace_of(job, dataset)
    return None if final_shapes(job, trace) is None else trace.preprocessor.after.shapes


def batch_padding(job: Job, dataset: Dataset) -> Node | None:
    """Returns the dict whose `size` and `size_divisor` pad this dataset's batches; None if there is no such."""
    node = trace_of(job, dataset).preprocessor.node
    if not node.is_upstream or node.type != job.framework.description.pipeline.inputs.padding_preprocessor:
        return None
    return node if dataset.split == "train" else node["test_cfg"]


def batch_size(job: Job, dataset: Dataset) -> int:
    split = job.split(dataset.split)
    return (split.batch_size.get(int) if split else None) or 1


def first_in_batch(job: Job, total: int, batch: int) -> NDArray[np.intp]:
    """Returns, for each sample, the first one of its batch. Evaluation deals the samples out to the GPUs in turn."""
    samples, gpus = np.arange(total), job.gpus or 1
    place_in_batch = samples // gpus % batch
    return samples - place_in_batch * gpus


def fills(job: Job) -> Iterator[Fill]:
    """Yields each label that a step or the data preprocessor may write into a segmenter's training masks."""
    if job.framework.description.pipeline.mask_key is None:
        return
    for trace in traces(job):
        if trace.is_training:
            found = [*_pipeline_fills(job, trace), *_batch_fill(job, trace)]
            yield from (fill for fill in found if fill.happens is not False)


def _pipeline_fills(job: Job, trace: Trace) -> Iterator[Fill]:
    is_followed = final_shapes(job, trace) is not None
    for step in trace.steps:
        if step.effect.fill is None or not step.effect.is_on:
            continue
        fill = Fill(*step.effect.fill, step.name, trace.dataset, happens=None)
        if step.effect.role != "pad":
            is_kept = all(later.is_known for later in trace.after(step))
            yield fill._replace(happens=True) if is_kept else fill
        elif is_followed and step.after.shapes is not None:
            yield _in_samples(fill, step.after.shapes.samples(step.after.shapes.changed))
        else:
            yield fill


def _batch_fill(job: Job, trace: Trace) -> Iterator[Fill]:
    step = trace.preprocessor
    if step.effect.fill is None:
        return
    fill = Fill(*step.effect.fill, "the data preprocessor", trace.dataset, happens=None)
    before, after = step.before.shapes, step.after.shapes
    if before is None or after is None:
        yield fill
        return
    pads_to_largest = not step.node["size"] and batch_size(job, trace.dataset) > 1
    padded = after.image.max(axis=0) if pads_to_largest else after.image
    yield _in_samples(fill, before.samples((padded != before.image).any(axis=1)))


def _in_samples(fill: Fill, samples: NDArray[np.intp]) -> Fill:
    return fill._replace(happens=True, sample=int(samples[0])) if len(samples) else fill._replace(happens=False)


def padded_example(fill: Fill) -> list[str]:
    return [] if fill.sample is None else [f"{fill.dataset.image_path(fill.sample)} is one image that gets padded"]


def size_example(dataset: Dataset, shapes: Shapes, sizes: Sizes, row: int) -> str:
    return f"{dataset.image_path(shapes.first_sample(row))} can come out as {spelled(sizes[row])}"


def spelled(size: Sizes) -> str:
    return f"{size[0]} x {size[1]}"
