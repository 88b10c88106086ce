"""Images that are in two splits, that are in one twice, or that show nothing."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import Iterator

import numpy as np

from cfglint.plugin import Job, Problem, listing, rule

from ..common import SPLIT_WORDS, source_of
from ..shared.copies import ALONE, Pool, first_few, first_with, once_for_the_same_files, parts_of, weight_of


@rule("split-leak", follows=["dataset-wrapper-invalid"], needs_data=True)
def split_leak(job: Job) -> Iterator[Problem]:
    """Validation or test images are also trained on: the same file, a link to it, or a copy under another name.

    ## Why it matters

    The score shows what the model has memorised, and `save_best` keeps the checkpoint that has overfitted most. It is
    a warning, since a final model is often trained on everything. Only equal bytes count: frames of a video that look
    alike, and an image that was resized or saved again, are not found.

    A training dataset is left out if it takes a part of its files that cfglint can't work out, as a fold does.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    val_dataloader = dict(dataset=dict(ann_file='VOC2007/ImageSets/Main/train.txt'))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    val_dataloader = dict(dataset=dict(ann_file='VOC2007/ImageSets/Main/val.txt'))
    ```
    """
    trained = [part for part in parts_of(job, "train") if part.is_whole]
    scored = [parts for name in ("val", "test") if (parts := parts_of(job, name))]
    if not trained or not scored:
        return
    training = Pool(trained)
    found = [problem for parts in scored for problem in _leak(Pool(parts), training)]
    if found:
        first, *others = found
        likewise = [f"likewise, {other.summary}" for other in others]
        yield replace(first, details=[*first.details, *likewise], about=[at for one in found for at in one.about])


def _leak(scored: Pool, training: Pool) -> Iterator[Problem]:
    same_file = first_with(scored.file, training.file)
    # Blank frames and empty tiles are equal wherever they come from.
    same_bytes = np.where(scored.is_blank, ALONE, first_with(scored.content, training.content))
    twin = np.where(same_file == ALONE, same_bytes, same_file)
    leaked = twin != ALONE
    is_all = np.count_nonzero(leaked) == scored.total
    if not leaked.any() or not (is_all or all(part.is_whole for part in scored.parts)):
        return
    shown = first_few(leaked)
    pairs = [_pair(scored.path(at), training.path(twin[at]), same_file[at] != ALONE) for at in shown]
    details = [listing(pairs, int(np.count_nonzero(leaked)))]
    (dataset, _), (trained, _) = scored.locate(shown[0]), training.locate(twin[shown[0]])
    word = SPLIT_WORDS[dataset.split]
    advice = f"take them out of one split, or ignore this rule if the {word} score is not meant to count"
    if dataset.source and dataset.source == trained.source:
        details.insert(0, f"both splits read {source_of(dataset)}")
        advice = f"point the {word} split at images that training doesn't read"
    yield Problem(
        "warning",
        f"{scored.share(leaked)} {'is' if len(shown) == 1 else 'are'} also trained on",
        at=scored.key(shown[0]),
        details=details,
        otherwise=f"the {word} score {'says nothing about' if is_all else 'is better than it will be on'} new images",
        help=advice,
        about=scored.nodes,
        related=[("training reads them here", training.key(twin[shown[0]]))],
        evidence=[one for at in shown for one in (*scored.evidence([at]), *training.evidence([twin[at]]))],
    )


def _pair(path: str, other: str, is_same_file: bool) -> str:
    if os.path.normpath(path) == os.path.normpath(other):
        return f"{path} is in both"
    return f"{path} {'is the same file as' if is_same_file else 'has the same bytes as'} {other}"


@rule("image-repeated", follows=["labels-conflict", "id-repeated", "stray-class-folder"], needs_data=True)
def image_repeated(job: Job) -> Iterator[Problem]:
    """Images of one split have the same bytes.

    ## Why it matters

    The split is smaller than it looks, and the repeated images weigh more in the loss or the score. A download or a
    frame grabber that fails often writes the same picture under every name. It is a warning above 1% of the split, and
    otherwise a note.

    In training, a file that is listed or linked several times is taken for oversampling, and isn't reported.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    ```

    ## Wrong

    ```text sample_configs/data/lists/val.txt
    007.jpg 2
    008.jpg 1
    008.jpg 1
    ```

    ## Right

    ```text sample_configs/data/lists/val.txt
    007.jpg 2
    008.jpg 1
    ```
    """
    return once_for_the_same_files(job, partial(_repeated, job))


def _repeated(job: Job, split: str) -> Iterator[Problem]:
    parts = [part for part in parts_of(job, split) if part.is_whole]
    if not parts:
        return
    pool, is_training = Pool(parts), split == "train"
    content = np.where(pool.is_blank, ALONE, pool.content)
    if (content == ALONE).all():
        return
    positions, original = np.arange(len(content)), first_with(content, content)
    copies = (original != ALONE) & (original != positions)
    if is_training:
        copies &= first_with(pool.file, pool.file) == positions
    if not copies.any():
        return
    shown, number = first_few(copies), int(np.count_nonzero(copies))
    pairs = [_repetition(pool.path(at), pool.path(original[at])) for at in shown]
    yield Problem(
        weight_of(number, pool.total),
        f"{pool.share(copies)} {'is a copy of another' if number == 1 else 'are copies of others'}",
        at=pool.key(shown[0]),
        details=[listing(pairs, number)],
        otherwise=f"those pictures count more than once in the {'loss' if is_training else 'score'}",
        help="keep one of each; if they should differ, fetch or extract the images again",
        about=pool.nodes,
        evidence=pool.evidence(position for at in shown for position in (at, original[at])),
    )


def _repetition(path: str, original: str) -> str:
    return f"{path} is listed again" if path == original else f"{path} has the same bytes as {original}"


@rule("image-blank", needs_data=True)
def image_blank(job: Job) -> Iterator[Problem]:
    """Images are all one colour.

    ## Why it matters

    There is nothing in them to learn or to find. They come from dropped frames, failed renders, and conversions that
    clip the values to black or white. It is a warning above 1% of the split, and otherwise a note.

    cfglint decodes up to 16 pictures for this: those whose files are smallest for their pixels. Their copies count too.
    `--decode-images` finds every one.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```

    ## Wrong

    ```image sample_configs/data/coco/images/003.jpg
    64 x 48 black
    ```

    ## Right

    ```image sample_configs/data/coco/images/003.jpg
    64 x 48
    ```
    """
    return once_for_the_same_files(job, partial(_blank, job))


def _blank(job: Job, split: str) -> Iterator[Problem]:
    parts = parts_of(job, split)
    if not any(part.is_blank.any() for part in parts):
        return
    pool = Pool(parts)
    shown, number = first_few(pool.is_blank), int(np.count_nonzero(pool.is_blank))
    if shown:
        yield Problem(
            weight_of(number, pool.total),
            f"{'' if number == pool.total else 'at least '}{pool.share(pool.is_blank)} "
            f"{'is' if number == 1 else 'are'} all one colour: {listing([pool.path(at) for at in shown], number)}",
            at=pool.key(shown[0]),
            otherwise="the model learns from, or is scored on, pictures that show nothing",
            help="make those images again, or take them out of the split",
            about=pool.nodes,
            evidence=pool.evidence(shown),
        )
