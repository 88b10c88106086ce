from __future__ import annotations

from collections import Counter
from typing import Iterator

from cfglint.plugin import Dataset, Job, Labels, Problem, count, listing, near_match, rule

from ..common import found_in, grouped, severity_of_loss
from .class_names import NAMES_COMPARED, left_out, named_by_config, plain, raises_on_name


@rule("categories-left-out", follows=["classes-not-applied", "class-name-malformed"], needs_data=True)
def categories_left_out(job: Job) -> Iterator[Problem]:
    """The annotations have a class that the config doesn't list.

    ## Why it matters

    Its objects are learned as background. Training on a subset is a choice, so this is a warning. It is an error
    where the name is a listed one in another case or spacing, and where the loader raises on it: the panoptic
    dataset of mmdet 3, the XML dataset of mmdet 1, and mmrotate's DOTA dataset.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    metainfo = dict(classes=('disc', 'square'))
    model = dict(bbox_head=dict(num_classes=2))
    train_dataloader = dict(dataset=dict(metainfo=metainfo))
    val_dataloader = dict(dataset=dict(metainfo=metainfo))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    ```
    """
    found = [(dataset, labels) for dataset, _, labels in named_by_config(job) if left_out(labels)]
    for group in grouped(found, lambda entry: (entry[0].classes.names, _is_fatal(job, *entry))).values():
        yield _problem(job, group)


def _is_fatal(job: Job, dataset: Dataset, labels: Labels) -> bool:
    listed = set(map(plain, dataset.classes.names or ()))
    misspelled = sum(total for name, total in left_out(labels).items() if plain(name) in listed)
    return raises_on_name(job, dataset, labels) or severity_of_loss(misspelled, labels.facts.total()) == "error"


def _problem(job: Job, group: list[tuple[Dataset, Labels]]) -> Problem:
    dataset, labels = group[0]
    lost: Counter[str] = Counter()
    for _, own in group:
        lost.update(left_out(own))
    ranked = [name for name, _ in lost.most_common()]
    matches = ((name, near_match(name, dataset.classes.names or ())) for name in ranked[:NAMES_COMPARED])
    hint = next((f"if {name!r} means {match!r}, correct the annotations; " for name, match in matches if match), "")
    raises = raises_on_name(job, dataset, labels)
    return Problem(
        "error" if _is_fatal(job, dataset, labels) else "warning",
        f"the classes leave out {listing([f'{name!r} ({count(lost[name], labels.facts.unit)})' for name in ranked])}",
        at=dataset.classes.node,
        details=[f"found in {found_in(data, ~own.selected)}" for data, own in group],
        otherwise="the loader raises a KeyError" if raises else "those objects are learned as background",
        help=f"{hint}to train on them, add them to the classes and to num_classes",
        about=[data.node for data, _ in group],
    )
