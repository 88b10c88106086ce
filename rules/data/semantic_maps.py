"""The maps that a detector's semantic branch learns from, as in HTC and SCNet."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

import numpy as np
from numpy.typing import NDArray

from cfglint.plugin import (
    Dataset,
    Evidence,
    Facts,
    Head,
    Job,
    Problem,
    SemanticMaps,
    Trace,
    count,
    doubt_about,
    listing,
    rule,
    trace_of,
)

from ..common import EXAMPLES_SHOWN, severity_of_loss, split_word
from ..shared.masks import with_value

Samples = NDArray[np.bool_]
TORCH_IGNORE_INDEX = -100
TOLERANCE = 0.02
# The loss sees one pixel in 64, so it may never meet fewer than this, unless they are this share of their map.
SURELY_SEEN_PIXELS, SURELY_SEEN_SHARE = 1024, 0.05


@rule("semantic-map-invalid", follows=["semantic-void-not-ignored", "image-size-mismatch"], needs_data=True)
def semantic_map_invalid(job: Job) -> Iterator[Problem]:
    """A detector's semantic map is missing, isn't grey, doesn't fit its image, or has values past the semantic head.

    ## Why it matters

    With `with_seg=True`, as in HTC and SCNet, the loader opens a map for every image: the image's name with `.png`,
    in a folder of its own. Nothing looks at the maps before training draws them, so one bad file can stop the job
    hours in. OpenCV turns a palette PNG into colours. A map of another shape is resized by itself, and trains on the
    wrong pixels without a word.

    ## Given

    ```python base.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.train_dataloader.dataset.data_prefix.seg = 'maps/'
    ```

    ## Wrong

    ```python config.py
    _base_ = 'base.py'
    _base_.train_dataloader.dataset.pipeline[1].with_seg = True
    ```

    ## Right

    ```python config.py
    _base_ = 'base.py'
    ```
    """
    for dataset, _, labels in job.labelled():
        maps = dataset.semantic_maps
        if maps is None or maps.facts is None:
            continue
        trace, kept = trace_of(job, dataset), labels.kept_samples
        yield from _unread(dataset, maps, maps.facts, kept)
        if trace.is_training:
            coloured = kept & _coloured(maps, maps.facts)
            heads = [head for head in job.heads if head.ignore is not None and head.covers is None]
            for problem in (*_in_colour(trace, maps, coloured), *_other_size(trace, maps, maps.facts, kept)):
                yield problem if heads else replace(problem, severity="warning")  # The model may never read them.
            for head in heads:
                yield from _past_head(job, trace, maps, head, kept & ~coloured)


def _among(facts: Facts, samples: list[int]) -> Samples:
    found = np.zeros(len(facts.images), bool)
    found[samples] = True
    return found


def _share(dataset: Dataset, samples: Samples, verbs: tuple[str, str] = ("is", "are")) -> str:
    """As in "2 of 40 training semantic maps are"."""
    assert dataset.labels
    found, total = int(samples.sum()), int(dataset.labels.kept_samples.sum())
    return f"{found:,} of {count(total, f'{split_word(dataset)} semantic map')} {verbs[0] if found == 1 else verbs[1]}"


def _first(maps: SemanticMaps, samples: Samples) -> list[tuple[int, str]]:
    """The few samples that a finding shows, each with its map."""
    assert maps.facts and maps.facts.files
    return [(sample, maps.facts.files[sample]) for sample in np.flatnonzero(samples)[:EXAMPLES_SHOWN].tolist()]


def _named(maps: SemanticMaps, samples: Samples) -> str:
    return listing([file for _, file in _first(maps, samples)], int(samples.sum()))


def _unread(dataset: Dataset, maps: SemanticMaps, facts: Facts, kept: Samples) -> Iterator[Problem]:
    advice = {
        "missing": f"put a map for each image in {maps.folder}, under its name with {maps.suffix}; "
        "without maps, use a model with no semantic head, and with_seg=False",
        "unreadable": "write them again",
    }
    for kind, help in advice.items():
        samples = kept & _among(facts, facts.defects[kind].samples if kind in facts.defects else [])
        if samples.any():
            yield Problem(
                "error",
                f"{_share(dataset, samples)} {kind}",
                at=maps.node,
                details=[_named(maps, samples)],
                otherwise=f"{split_word(dataset)} stops when it draws such an image",
                help=help,
                about=[dataset.node],
            )


def _doubt(trace: Trace) -> str | None:
    """The project's step that may mend a map before the model gets it."""
    return next((f"{step.name} may change the maps" for step in trace.steps if not step.is_known), None)


def _coloured(maps: SemanticMaps, facts: Facts) -> Samples:
    palettes = facts.encodings.get("palette", ()) if maps.decoder == "cv2" else ()
    return _among(facts, [*facts.encodings.get("colour", ()), *palettes])


def _in_colour(trace: Trace, maps: SemanticMaps, samples: Samples) -> Iterator[Problem]:
    if samples.any():
        yield Problem(
            "error",
            f"{_share(trace.dataset, samples)} loaded as colours, and not as one label for each pixel",
            at=maps.node,
            details=[_named(maps, samples)],
            otherwise="training stops when it draws such an image",
            help="save them as grey PNGs, with no palette, whose values are the labels",
            about=[trace.dataset.node],
            doubt=_doubt(trace),
        )


def _other_size(trace: Trace, maps: SemanticMaps, facts: Facts, kept: Samples) -> Iterator[Problem]:
    """A map of another size does no harm if the first step that changes sizes brings it to its image's."""
    shapes, dataset = trace.start.shapes, trace.dataset
    if shapes is None or facts.sizes is None:
        return
    image, stored = shapes.loaded[shapes.group], facts.sizes.astype(np.int64)
    differing = np.flatnonzero(kept & (shapes.group >= 0) & stored.all(axis=1) & (image != stored).any(axis=1))
    image, stored = image[differing], stored[differing]
    first = next((step for step in trace.steps if not step.effect.keeps_size), None)
    if first is None or first.effect.role in ("crop", "pad"):
        misplaced = _differ(stored, image)
    elif first.effect.role == "resize" and first.effect.resize and first.after.shapes is not None:
        misplaced = _differ(first.effect.resize[0](stored, image), first.effect.resize[0](image, image))
    else:
        misplaced = np.zeros(len(differing), bool)
    stretched = np.abs(stored[:, 0] * image[:, 1] / (stored[:, 1] * image[:, 0]) - 1) > 2 * TOLERANCE
    samples = _among(facts, differing[misplaced | stretched].tolist())
    if not samples.any():
        return
    examples = [
        "{} is {} x {}, and its image {} x {}".format(file, *facts.sizes[sample], *shapes.loaded[shapes.group[sample]])
        for sample, file in _first(maps, samples)
    ]
    yield Problem(
        severity_of_loss(int(misplaced.sum()), int(kept.sum())),
        f"{_share(dataset, samples, ('differs', 'differ'))} in size from the image",
        at=maps.node,
        details=[listing(examples, int(samples.sum()))],
        otherwise="their labels lie on the wrong pixels, or the batch can't be stacked",
        help="export each map at its image's size, with nearest-neighbour resizing",
        about=[dataset.node],
        evidence=[Evidence(dataset.image_path(sample), file) for sample, file in _first(maps, samples)],
        doubt=_doubt(trace),
        silent=True,
    )


def _differ(sizes: NDArray[np.int64], others: NDArray[np.int64]) -> Samples:
    return np.asarray((np.abs(sizes - others) > np.maximum(1, TOLERANCE * others)).any(axis=1))


def _past_head(job: Job, trace: Trace, maps: SemanticMaps, head: Head, kept: Samples) -> Iterator[Problem]:
    conventions, facts, classes = job.framework.description.labels, maps.facts, head.count.get(int)
    assert facts and facts.amount is not None and facts.sizes is not None and head.ignore is not None
    loss = head.node[conventions.semantic_loss or ""]
    if classes is None or loss.type != conventions.semantic_entropy or loss["use_sigmoid"]:
        return
    ignored = TORCH_IGNORE_INDEX if head.ignore.value is None else head.ignore.get(int)
    labels = {value: maps.label_of(value) for value in facts.values if isinstance(value, int)}
    past = [value for value, label in labels.items() if label != ignored and not 0 <= label < classes]
    rows = with_value(facts, set(past).__contains__) & kept[facts.sample]
    if ignored is None or not rows.any():
        return
    values = [facts.values[value] for value in np.unique(facts.value[rows]).tolist()]
    pixels = np.bincount(facts.sample[rows], facts.amount[rows], len(kept))
    is_seen = pixels > np.minimum(SURELY_SEEN_PIXELS, SURELY_SEEN_SHARE * facts.sizes.prod(axis=1))
    shown = _first(maps, pixels > 0)
    examples = [f"{file} ({pixels[sample]:,.0f} px)" for sample, file in shown]
    yield Problem(
        "error" if is_seen.any() else "warning",
        f"{_share(trace.dataset, pixels > 0, ('holds', 'hold'))} {listing(values)}, "
        f"past the {count(classes, 'class')} of {head.node.type}",
        at=head.count,
        details=[listing(examples, int((pixels > 0).sum()))],
        otherwise="training stops at the first such pixel that the loss gets",
        help=f"raise num_classes, or write {ignored} in the maps where there is no label",
        about=[trace.dataset.node, head.node],
        related=[("the maps are here", maps.node)],
        evidence=[Evidence(trace.dataset.image_path(sample), file, file, tuple(past)) for sample, file in shown],
        doubt=_doubt(trace) or doubt_about(job, [head.count], "labels"),
    )
