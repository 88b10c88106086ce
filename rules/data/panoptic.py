from __future__ import annotations

from typing import Iterator

import numpy as np

from cfglint.plugin import ImageStatus, Job, Problem, count, listing, rule

from ..common import severity_of_loss
from .detection_files import DetectionFile, Found, detection_files, first, merged

ENCODING = "a pixel's colour is its segment's id, as red + 256 * green + 65536 * blue"


@rule("panoptic-png-mismatch", needs_data=True)
def panoptic_png_mismatch(job: Job) -> Iterator[Problem]:
    """A panoptic PNG doesn't hold the segments that the JSON lists, or has another size than its image.

    ## Why it matters

    A segment's mask is the pixels whose colour spells its id. A segment that no pixel has is trained with an empty
    mask, and pixels whose id isn't listed are ignored. Class masks in place of id masks cause both.

    ## Given

    ```python config.py
    default_scope = 'mmdet'
    train_dataloader = dict(dataset=dict(
        type='CocoPanopticDataset', ann_file='panoptic.json', data_prefix=dict(img='images/', seg='ids/'),
        metainfo=dict(classes=('disc',), thing_classes=('disc',), stuff_classes=()),
        pipeline=[dict(type='LoadImageFromFile'), dict(type='LoadPanopticAnnotations'), dict(type='PackDetInputs')]))
    ```

    ```json panoptic.json
    {"images": [{"id": 1, "file_name": "a.jpg", "width": 3, "height": 2}],
     "categories": [{"id": 1, "name": "disc", "isthing": 1}],
     "annotations": [{"image_id": 1, "file_name": "a.png", "segments_info": [
       {"id": 460551, "category_id": 1, "bbox": [1, 0, 2, 2], "area": 4, "iscrowd": 0}]}]}
    ```

    ```image images/a.jpg
    3 x 2
    ```

    ## Wrong

    ```mask ids/a.png
    0 1 1
    0 1 1
    ```

    ## Right

    ```mask ids/a.png
    0 7 7
    0 7 7
    ```
    """
    read = [file for file in detection_files(job, "coco_panoptic") if file.facts.id_masks]
    return merged(found for file in read for check in (_segments, _sizes) for found in check(file))


def _segments(file: DetectionFile) -> Iterator[Found]:
    unpainted, unlisted = (file.facts.defects.get(kind) for kind in ("segment-unpainted", "segment-unlisted"))
    strays = [f"pixels have ids that aren't listed in {listing(unlisted.examples, unlisted.count)}"] if unlisted else []
    if unpainted:
        rows = file.rows(unpainted.rows)
        summary = f"no pixel has the id of {file.share(rows)}"
        details = [f"id {listing(unpainted.examples, unpainted.count)}", *strays]
        yield (
            file,
            "segments",
            file.problem(file.loss(rows), summary, details=details, otherwise="their masks are empty", help=ENCODING),
        )
    elif unlisted:
        summary = f"{file.path} doesn't list every segment of {count(unlisted.count, 'PNG')}"
        advice = f"list them, or paint them black: {ENCODING}"
        yield (
            file,
            "segments",
            file.problem("warning", summary, details=strays, otherwise="those pixels are ignored", help=advice),
        )


def _sizes(file: DetectionFile) -> Iterator[Found]:
    images, sizes = file.dataset.images if file.dataset else None, file.facts.id_mask_sizes
    if images is None or sizes is None:
        return
    differs = (images.status == ImageStatus.OK) & sizes.any(axis=1) & (sizes != images.upright_sizes).any(axis=1)
    differs &= file.part.labels.kept_samples if file.part.labels else True
    total = int(np.count_nonzero(differs))
    if total:
        masks = file.facts.id_masks
        examples = [
            "{} is {} x {}, and its image {} x {}".format(masks[at], *sizes[at], *images.upright_sizes[at])
            for at in first(differs)
        ]
        is_loaded = file.step(*file.conventions.detection.panoptic_loaders) is not None
        problem = file.problem(
            "error" if is_loaded else severity_of_loss(total, len(differs)),
            f"the PNG has another size than its image for {total:,} of {count(len(differs), 'image')} in {file.path}",
            details=[listing(examples, total)],
            otherwise="their masks can't be laid over the images",
            help="save each PNG at its image's size, resizing with nearest neighbours",
        )
        yield file, "sizes", problem
