from __future__ import annotations

from typing import Iterator

from cfglint.plugin import UNKNOWN, Dataset, Fix, Job, Node, Problem, listing, rule

from ..common import grouped
from ..shared.classifiers import reads

FLAG = "reduce_zero_label"


@rule("concat-metainfo-differs", follows=["classes-not-applied", "reduce-zero-label-mismatch", "splits-disagree"])
def concat_metainfo_differs(job: Job) -> Iterator[Problem]:
    """mmseg or mmpretrain datasets in one `ConcatDataset` differ in their classes, palette or `reduce_zero_label`.

    ## Why it matters

    The wrapper compares their metainfo key by key, even a list against a tuple, and raises on any difference that
    `ignore_keys` doesn't name.

    ## Given

    ```python parts.py
    _base_ = 'sample_configs/segmenter.py'
    first = _base_.train_dataloader.dataset
    second = dict(first, metainfo=dict(classes=['background', 'disc', 'square', 'wedge']))
    train_dataloader = dict(dataset=dict(_delete_=True, type='ConcatDataset', datasets=[first, second]))
    ```

    ## Wrong

    ```python config.py
    _base_ = 'parts.py'
    ```

    ## Right

    ```python config.py
    _base_ = 'parts.py'
    train_dataloader = dict(dataset=dict(ignore_keys=['classes']))
    ```
    """
    comparing = job.framework.description.data.wrappers.compare_metainfo
    for wrapper, datasets in grouped(job.datasets, lambda dataset: _wrapper(dataset, comparing)).items():
        parts = [dataset for dataset in datasets if dataset.node.is_upstream and _has_known_classes(dataset)]
        if wrapper is None or len(parts) < 2:
            continue
        ignored = wrapper["ignore_keys"]
        allowed = [ignored.value] if isinstance(ignored.value, str) else [key.value for key in ignored]
        first = _metainfo(parts[0])
        for other in parts[1:]:
            own = _metainfo(other)
            keys = [key for key in {**first, **own} if key not in allowed and _differ(first.get(key), own.get(key))]
            if keys:
                yield Problem(
                    "error",
                    f"{other.node.key} differs from {parts[0].node.key} in {listing(keys)}",
                    at=other.node[FLAG] if keys == [FLAG] else other.node["metainfo"][keys[0]],
                    otherwise="ConcatDataset compares their metainfo, and raises",
                    help=f"make them equal, in type too; or, if that is meant, set ignore_keys={[*allowed, *keys]}",
                    about=[wrapper],
                    fix=Fix({ignored.path: [*allowed, *keys]}),
                )
                break


def _wrapper(dataset: Dataset, names: tuple[str, ...]) -> Node | None:
    return next((wrapper for wrapper in dataset.wrappers if wrapper.is_a(*names)), None)


def _has_known_classes(dataset: Dataset) -> bool:
    """Whether its class names are known, or it is known to have none, as a list of labels has by itself."""
    return bool(dataset.classes.names) or (reads(dataset, "label_list") and dataset.classes.node.value is None)


def _metainfo(dataset: Dataset) -> dict[str, object]:
    """The metainfo that the built dataset has. A value that can't be worked out is `UNKNOWN`."""
    node, classes = dataset.node, dataset.classes
    built_in = node.definition.attribute("METAINFO") if node.definition else None
    given = node["metainfo"].get(dict) or {}
    metainfo = {**(built_in if isinstance(built_in, dict) else {}), **given, FLAG: node[FLAG].value}
    if classes.built_in not in (None, classes.names):
        chosen = set(classes.names or ())
        metainfo["label_map"] = [name in chosen for name in classes.built_in or ()]
        metainfo["palette"] = UNKNOWN
    if classes.names and classes.node == node["classes"]:
        metainfo["classes"] = classes.names
    if isinstance(metainfo.get("classes"), str):
        metainfo["classes"] = list(classes.names or ())
    return metainfo


def _differ(one: object, other: object) -> bool:
    return one is not UNKNOWN and other is not UNKNOWN and bool(one != other)
