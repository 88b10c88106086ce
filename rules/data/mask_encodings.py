"""Masks whose files don't hold one small whole number for each pixel."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Iterator

from cfglint.plugin import Fix, Job, Labels, Problem, listing, rule

from ..shared.masks import (
    WHITE,
    Found,
    class_count,
    encoded_as,
    find,
    is_exact,
    located,
    mask_loader,
    mask_sets,
    severity_by_share,
    values_in,
    with_value,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

EFFECTS = ["label-out-of-range", "class-empty", "split-empty"]
RENUMBER = "number the classes from 0, and save the masks as 8-bit PNGs"
TOO_MANY_AXES = 'the job stops at the first of them, in training with "only batches of spatial targets supported"'


@rule("mask-in-colour", explains=[*EFFECTS, "mask-lossy"], needs_data=True, subject="labels")
def mask_in_colour(job: Job) -> Iterator[Problem]:
    """A mask decodes to several channels, and not to one label for each pixel.

    ## Why it matters

    The loader doesn't look colours up in the palette, so the loss gets a target with an axis too many. A palette PNG
    is fine, unless `imdecode_backend='cv2'` expands it to its colours.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    ```

    ```image sample_configs/data/masks/images/train/007.jpg
    4 x 1
    ```

    ## Wrong

    ```image sample_configs/data/masks/labels/train/007.png
    4 x 1
    ```

    ## Right

    ```mask sample_configs/data/masks/labels/train/007.png
    0 1 2 3
    ```
    """
    found = find(job, lambda _, facts, labels: _unconverted(encoded_as(facts, "colour"), labels))
    if found:
        facts = found[0][0].facts
        assert facts
        colours = [value for value in facts.values if isinstance(value, str)]
        is_grey = all(re.fullmatch(r"\((\d+)(, \1, \1)?(, \d+)?\)", colour) for colour in colours)
        advice = "keep only their first channel" if is_grey else "replace each colour with its class's number"
        problem = Problem(
            "error" if any(is_exact(dataset) for dataset, _ in found) else "warning",
            "masks have several channels (RGB or alpha), and not one label for each pixel",
            details=[f"they hold {listing(colours, limit=5)}"],
            otherwise=TOO_MANY_AXES,
            help=f"{advice}, and save them as 8-bit grey or palette PNGs",
        )
        yield located(problem, found)

    backends = {dataset: mask_loader(job, dataset)["imdecode_backend"] for dataset, _, _ in mask_sets(job)}
    found = find(job, lambda dataset, facts, _: encoded_as(facts, "palette") & (backends[dataset].value == "cv2"))
    if found:
        keys = [backends[dataset] for dataset, _ in found]
        problem = Problem(
            "error" if any(is_exact(dataset) for dataset, _ in found) else "warning",
            "imdecode_backend='cv2' expands palette masks to three colour channels",
            at=keys[0],
            otherwise=TOO_MANY_AXES,
            help="set imdecode_backend='pillow', which keeps the palette's indices",
            fix=Fix({key.path: "pillow" for key in keys}, safe=True),
        )
        yield located(problem, found)


def _unconverted(rows: NDArray[np.bool_], labels: Labels) -> NDArray[np.bool_]:
    """These rows, or none if they are all there are and the project's code may convert them."""
    return rows & (labels.exact or not rows.all())


@rule("mask-lossy", explains=[*EFFECTS, "foreground-ignored"], needs_data=True)
def mask_lossy(job: Job) -> Iterator[Problem]:
    """Masks are stored with lossy compression, such as JPEG's.

    ## Why it matters

    Compression changes values near every border. Those pixels train as other classes, or are past the last one and
    stop the job. Where no label is out of range, this is a warning.

    ## Given

    ```image data/images/a.jpg
    4 x 1
    ```

    ```mask data/masks/a.jpg
    0 1 2 3
    ```

    ```mask data/masks/a.png
    0 1 2 3
    ```

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    val_dataloader = dict(dataset=dict(
        data_root='data', data_prefix=dict(img_path='images', seg_map_path='masks'), seg_map_suffix='.jpg'))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    val_dataloader = dict(dataset=dict(
        data_root='data', data_prefix=dict(img_path='images', seg_map_path='masks'), seg_map_suffix='.png'))
    ```
    """
    found = find(job, lambda _, facts, __: encoded_as(facts, "lossy"))
    if not found:
        return
    classes = class_count(job) or 256
    strays = find(
        job,
        lambda _, facts, labels: encoded_as(facts, "lossy") & labels.targets & (labels.label >= classes) & labels.exact,
    )
    is_fatal = any(dataset.split == "train" for dataset, _ in strays)
    labels = sorted({label for data, rows in strays if data.labels for label in data.labels.counts(rows)})
    problem = Problem(
        "error" if is_fatal else severity_by_share(job, strays),
        "masks are saved with lossy compression, as in JPEG, which changes their labels",
        details=[f"they hold labels past the last class: {listing(labels, limit=6)}"] if labels else [],
        otherwise="training stops at a label past the last class" if is_fatal else "borders get wrong classes",
        help="export them again from the originals as PNGs; converting these files keeps the damage",
    )
    yield located(problem, found)


@rule("mask-values-truncated", explains=[*EFFECTS, "foreground-ignored"], needs_data=True, subject="labels")
def mask_values_truncated(job: Job) -> Iterator[Problem]:
    """A mask holds values that don't fit in 8 bits.

    ## Why it matters

    The loader casts every mask to `uint8`, so 256 becomes 0, 257 becomes 1 and 0.5 becomes 0, without a message. A
    value that wraps to 255, as 65535 and -1 do, is fine.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    ```

    ```image sample_configs/data/masks/images/train/007.jpg
    4 x 1
    ```

    ## Wrong

    ```mask sample_configs/data/masks/labels/train/007.png
    0 256 512 768
    ```

    ## Right

    ```mask sample_configs/data/masks/labels/train/007.png
    0 1 2 65535
    ```
    """
    found = find(job, lambda _, facts, __: with_value(facts, _wraps))
    if found:
        values = sorted({value for data, rows in found if data.facts for value in values_in(data.facts, rows)})
        changes = [f"{value} becomes {value % 256}" for value in values]
        too_many = (class_count(job) or 0) > 256
        problem = Problem(
            severity_by_share(job, found) if _is_certain(job, found) else "warning",
            f"masks hold 16-bit or wider values, which the loader casts to uint8: {listing(changes)}",
            otherwise="those pixels are learned and scored as other classes",
            help="over 256 classes need a loader of your own" if too_many else RENUMBER,
        )
        yield located(problem, found)
    found = find(job, lambda _, facts, __: encoded_as(facts, "float"))
    if found:
        problem = Problem(
            severity_by_share(job, found) if _is_certain(job, found) else "warning",
            "masks hold fractions or NaN, which the loader casts to uint8",
            otherwise="every value is rounded down, so 0.9 is class 0",
            help=RENUMBER,
        )
        yield located(problem, found)


def _wraps(value: int) -> bool:
    return value % 256 not in (value, WHITE)


def _is_certain(job: Job, found: Found) -> bool:
    """Whether the stock loader reads any of these masks."""
    loaders = [mask_loader(job, dataset) for dataset, _ in found]
    return any(loader.is_upstream or is_exact(dataset) for loader, (dataset, _) in zip(loaders, found))
