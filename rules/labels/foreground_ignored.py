from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from cfglint.plugin import Dataset, Facts, Fix, Job, Labels, Problem, rule

from ..shared.masks import WHITE, class_count, encoded_as, find, located, mask_loader, mask_sets, with_value

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@rule("foreground-ignored", explains=["class-empty", "split-empty"], needs_data=True)
def foreground_ignored(job: Job) -> Iterator[Problem]:
    """Masks are black and white, and white (255) is the ignored label.

    ## Why it matters

    Only the background is learned and scored. The loss falls to zero and mIoU reads 100, for a model that predicts
    nothing.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    val_dataloader = dict(dataset=dict(data_root='data', data_prefix=dict(img_path='.', seg_map_path='.')))
    ```

    ```image data/a.jpg
    4 x 1
    ```

    ## Wrong

    ```mask data/a.png
    0 255 255 0
    ```

    ## Right

    ```mask data/a.png
    0 1 2 3
    ```
    """
    with_labels = {dataset.split for dataset, facts, _ in mask_sets(job) if set(facts.values) - {0, WHITE}}
    found = find(job, lambda dataset, *read: _white(*read) & (dataset.split not in with_labels))
    is_certain = bool(found)
    if not found and class_count(job) == 2:
        found = find(job, lambda _, facts, labels: _white(facts, labels) & _is_only_with_black(facts))
    if not found:
        return
    backends = [mask_loader(job, dataset)["imdecode_backend"] for dataset, rows in found if _is_1_bit(dataset, rows)]
    problem = Problem(
        "error" if is_certain else "warning",
        f"{'the' if is_certain else 'some'} masks hold only 0 and 255, and 255 is ignored",
        at=backends[0] if backends else None,
        details=["they are 1-bit files, which imdecode_backend='cv2' reads as 0 and 255"] if backends else [],
        otherwise="their foreground is never learned or scored",
        help="set imdecode_backend='pillow'" if backends else "save the foreground as 1, or map it in a transform",
        fix=Fix({key.path: "pillow" for key in backends}, safe=True) if backends else None,
    )
    yield located(problem, found)


def _white(facts: Facts, labels: Labels) -> NDArray[np.bool_]:
    return with_value(facts, lambda value: value == WHITE == labels.void and labels.exact)


def _is_only_with_black(facts: Facts) -> bool:
    """Whether white shares masks with black, and with no other value. A true void doesn't keep to those masks."""
    white = facts.samples_of(with_value(facts, lambda value: value == WHITE))
    labelled = facts.samples_of(with_value(facts, lambda value: value not in (0, WHITE)))
    black = facts.samples_of(with_value(facts, lambda value: value == 0))
    return set(white).isdisjoint(labelled) and not set(white).isdisjoint(black)


def _is_1_bit(dataset: Dataset, rows: NDArray[np.bool_]) -> bool:
    return bool(dataset.facts and encoded_as(dataset.facts, "1-bit")[rows].all())
