"""The channels with which images reach the backbone."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, Iterator, NamedTuple

import numpy as np

from cfglint.plugin import Dataset, Fix, ImageStatus, Job, Node, Problem, Trace, count, listing, rule, traces

from ..common import EXAMPLES_SHOWN, grouped, is_needed, split_word
from ..shared.masks import replaces
from .pipelines import conventions_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

SAMPLE_METHODS = ("__getitem__", "prepare_data", "prepare_train_img", "prepare_test_img")


class Mismatch(NamedTuple):
    """A step or a setting that can't take the channels that a dataset's images have, and why they have them."""

    key: Node
    limit: str
    dataset: Dataset
    channels: int
    cause: str


@rule("input-channels-mismatch", follows=["argument-invalid"])
def input_channels_mismatch(job: Job) -> Iterator[Problem]:
    """Images reach the model with more or fewer channels than its `mean` or its backbone takes.

    ## Why it matters

    `LoadImageFromFile` gives three channels whatever the file holds, unless `color_type` says otherwise. With
    `color_type='unchanged'` it gives what each file holds, and one RGBA file among RGB ones stops the job.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(backbone=dict(in_channels=4))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    model = dict(backbone=dict(in_channels=3))
    ```
    """
    found = [mismatch for trace in traces(job) for mismatch in _mismatches(job, trace)]
    for key, group in grouped(found, lambda mismatch: mismatch.key).items():
        about = [mismatch.dataset.node for mismatch in group]
        if any(is_needed(job, mismatch.dataset) for mismatch in group):
            about.append(key)
        yield Problem(
            "error",
            f"images are loaded with {count(group[0].channels, 'channel')}, but {group[0].limit}",
            at=key,
            details=[group[0].cause],
            otherwise="the job stops at the first such image",
            help="take that step out" if key.type else "make the color_type, the mean and std, and in_channels agree",
            about=about,
        )


def _mismatches(job: Job, trace: Trace) -> Iterator[Mismatch]:
    if not _reaches_backbone(job, trace) or len(_wrong_files(job, trace)):
        return
    for channels, cause in _channels(job, trace):
        for key, limit in islice(_refusals(job, trace, channels), 1):
            yield Mismatch(key, limit, trace.dataset, channels, cause)


def _reaches_backbone(job: Job, trace: Trace) -> bool:
    """Returns whether only the preprocessor's `mean` and `std` stand between the pipeline and the backbone."""
    inputs, model, preprocessor = conventions_of(job).inputs, job.config["model"], trace.preprocessor.node
    is_plain = preprocessor.type is None or (
        preprocessor.is_upstream and preprocessor.is_a(*inputs.plain_preprocessors)
    )
    if not (is_plain and model.is_upstream and model.is_a(*inputs.plain_models)):
        return False
    return not any(replaces(node, *SAMPLE_METHODS) for node in (trace.dataset.node, *trace.dataset.wrappers))


def _channels(job: Job, trace: Trace) -> Iterator[tuple[int, str]]:
    """Yields each number of channels that the pipeline is sure to give, and why."""
    channels, images = trace.end.channels, trace.dataset.images
    if channels == 1 and trace.first("normalize") is not None:  # OpenCV may turn a grey image into RGB there.
        return
    if channels is not None:
        setter = next(step for step in reversed(trace.steps) if step.effect.channels == channels)
        flag = setter.node["color_type"].get(str)
        yield channels, f"{setter.name} has color_type={flag!r}" if flag else f"{setter.name} gives them"
    elif trace.end.has_file_channels and images is not None:
        if job.task == "detection":  # Its preprocessor may drop the fourth channel.
            return
        for channels in 3, 4:  # A file of one channel may hold a palette, which OpenCV expands.
            samples = np.flatnonzero((images.channels == channels) & (images.status == ImageStatus.OK))
            if len(samples):
                first = trace.dataset.image_path(int(samples[0]))
                yield channels, f"color_type='unchanged' keeps them in {count(len(samples), 'file')}, such as {first}"


def _refusals(job: Job, trace: Trace, channels: int) -> Iterator[tuple[Node, str]]:
    """Yields what can't take so many channels, with the words for its limit, in the order that an image meets it."""
    for step in trace.steps:
        needed = step.effect.needs_channels
        given = channels if step.before.has_file_channels else step.before.channels
        if needed is not None and given not in (None, needed):
            yield step.node, f"{step.name} works only on {'three' if needed == 3 else needed}"
        if step.effect.role == "normalize" and step.node.is_upstream and given is not None:
            short = [step.node[key] for key in ("mean", "std") if 1 < len(list(step.node[key])) < given]
            yield from ((scaler, f"{scaler.key} has {count(len(scaler.value), 'entry')}") for scaler in short)
    key, taken = _backbone_channels(job)
    preprocessor = trace.preprocessor.node
    lengths = {scaler: len(list(scaler)) for scaler in (preprocessor["mean"], preprocessor["std"])}
    is_broadcast = channels == 1 and taken != 1
    for scaler, length in lengths.items():
        if length > 1 and length != channels and not is_broadcast:
            yield scaler, f"{scaler.key} has {count(length, 'entry')}"
    if taken is not None and taken == key.value and taken != max(channels, *lengths.values()):
        yield key, f"{key.key} is {taken}"


def _backbone_channels(job: Job) -> tuple[Node, int | None]:
    """Returns the backbone's key for its input channels, and how many it takes; None if that isn't known."""
    backbone = job.config["model"]["backbone"]
    key = backbone["in_channels"] if backbone["in_channels"].get(int) else backbone["input_channels"]
    if not backbone.is_upstream:
        return key, None
    return key, 3 if backbone.is_a(*conventions_of(job).inputs.rgb_backbones) else key.get(int)


def _channels_of_files(trace: Trace) -> NDArray[np.int32]:
    """Returns the channels with which each image leaves the pipeline; 0 where that isn't certain."""
    facts, images = trace.dataset.facts, trace.dataset.images
    if facts is None or images is None:
        return np.zeros(0, np.int32)
    is_read = images.status == ImageStatus.OK
    if not trace.end.has_file_channels:
        return np.where(is_read, trace.end.channels or 0, 0)
    # OpenCV expands a palette, which counts as one channel, and turns the four channels of a JPEG into three.
    is_jpeg = np.array([name.lower().endswith((".jpg", ".jpeg")) for name in facts.images], bool)
    is_certain = is_read & np.where(is_jpeg, images.channels < 4, images.channels >= 3)
    return np.where(is_certain, images.channels, 0)


@rule("image-channels-mismatch", needs_data=True)
def image_channels_mismatch(job: Job) -> Iterator[Problem]:
    """Images reach a detector with more or fewer channels than its backbone takes.

    ## Why it matters

    `LoadImageFromFile` gives three channels whatever the file holds, unless `color_type` says otherwise. With
    `color_type='unchanged'`, one grey or RGBA file among RGB ones stops the job when it is drawn.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.train_dataloader.dataset.pipeline[0].color_type = 'grayscale'
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.train_dataloader.dataset.pipeline[0].color_type = 'color'
    ```
    """
    for trace in traces(job):
        wrong, loader = _wrong_files(job, trace), trace.first("load image")
        if not len(wrong) or loader is None:
            continue
        dataset, flag, channels = trace.dataset, loader.node["color_type"], _channels_of_files(trace)
        taken = _backbone_channels(job)[1] or 0
        examples = [f"{dataset.image_path(sample)} has {channels[sample]}" for sample in wrong[:EXAMPLES_SHOWN]]
        yield Problem(
            "error",
            f"{len(wrong):,} of {count(len(channels), split_word(dataset) + ' image')} are not loaded with "
            f"the {count(taken, 'channel')} that the backbone takes",
            at=flag,
            details=[f"with color_type={flag.value!r}, {listing(examples, len(wrong))}"],
            otherwise="the job stops at the first of them",
            help="set color_type='color'" if taken == 3 else "make color_type, the files and in_channels agree",
            about=[dataset.node],
            fix=Fix({flag.path: "color"}) if taken == 3 else None,
        )


def _wrong_files(job: Job, trace: Trace) -> NDArray[np.intp]:
    """Returns the samples that a detector's `color_type` of grey or 'unchanged' loads with unfit channels."""
    loader, labels = trace.first("load image"), trace.dataset.labels
    is_unusual = loader is not None and loader.node.is_upstream and loader.effect.channels != 3
    taken = _backbone_channels(job)[1] if is_unusual and job.task == "detection" else None
    if taken is None:
        return np.zeros(0, np.intp)
    channels = _channels_of_files(trace)
    wrong = (channels > 0) & (channels != taken)
    if taken == 3 and (trace.preprocessor.node["bgr_to_rgb"] or trace.preprocessor.node["rgb_to_bgr"]):
        wrong &= channels < 3  # The swap picks out three channels, and so drops a fourth.
    return np.flatnonzero(wrong & labels.kept_samples if labels and len(wrong) else wrong)
