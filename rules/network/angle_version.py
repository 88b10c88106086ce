from __future__ import annotations

from collections import Counter
from typing import Iterator

from cfglint.plugin import AngleSetting, Fix, Job, Node, Problem, listing, near_match, quoted, rule

from ..common import in_each


@rule("angle-version-mismatch", follows=["argument-invalid"])
def angle_version_mismatch(job: Job) -> Iterator[Problem]:
    """The dataset, the transforms, the heads and the coders of a rotated detector name different angle conventions.

    ## Why it matters

    Each part has its own key for it, and most default to `'oc'`, whose angles run from 0 to 90 degrees. Under `'le90'`
    and `'le135'` they span 180. Most parts accept either, and then the same object can get two different targets,
    which is a warning. It is an error where a part that is set to `'oc'` gets the wider angles and relies on the
    narrow ones: a CSL coder, or a head of mmrotate 0.3 that takes the upright box around each object. So is a name that
    is no convention, for which the DOTA dataset of 0.3 drops every object without a message.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/oriented_rcnn.py'
    model = dict(rpn_head=dict(version='oc'))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/oriented_rcnn.py'
    model = dict(rpn_head=dict(version='le90'))
    ```
    """
    angles = job.framework.description.network.angles
    if angles is None:
        return
    settings = [setting for setting in angles.settings(job) if setting.key.get(str)]
    unknown = [setting for setting in settings if setting.key.value not in angles.versions]
    if unknown:
        yield _unknown(unknown, angles.versions)
    elif len({setting.key.value for setting in settings}) > 1:
        yield _disagreement(settings, angles.quarter_range)


def _stated(key: Node) -> str:
    """As in "RRandomFlip has version='oc' by default"."""
    part = key.parent.type if key.parent is not None else None
    return f"{part} has {key.path[-1]}={key.value!r}" + ("" if key.written else " by default")


def _unknown(settings: list[AngleSetting], versions: tuple[str, ...]) -> Problem:
    first = min(settings, key=lambda setting: not setting.gives_boxes)
    match = near_match(first.key.value, versions)
    is_certain = first.gives_boxes or first.when_out_of_range
    return Problem(
        "error" if is_certain else "warning",
        f"{_stated(first.key)}, which is no angle convention",
        at=first.key,
        otherwise="the part raises on the first box, or drops every box" if is_certain else None,
        help=f"did you mean {match!r}?" if match else f"the conventions are {quoted(versions)}",
        about=[setting.key.parent for setting in settings if setting.key.parent is not None],
    )


def _disagreement(settings: list[AngleSetting], quarter_range: str) -> Problem:
    """The convention that is written most often is taken to be the one that was meant."""
    written = [setting for setting in settings if setting.key.written] or settings
    [(meant, _)] = Counter(setting.key.value for setting in written).most_common(1)
    example = next(setting.key for setting in written if setting.key.value == meant)
    are_wide = any(setting.gives_boxes and setting.key.value != quarter_range for setting in settings)
    narrow = [setting for setting in settings if setting.when_out_of_range and setting.key.value == quarter_range]
    harmed = narrow if are_wide else []
    odd = [setting for setting in settings if setting.key.value != meant]
    first, *others = [setting.key for setting in sorted(odd, key=lambda setting: setting not in harmed)]
    otherwise = "parts of the job give the same object different sides and angles"
    if harmed and harmed[0].key.parent is not None:
        otherwise = f"{harmed[0].key.parent.type} {harmed[0].when_out_of_range}"
    return Problem(
        "error" if harmed else "warning",
        f"{_stated(first)}, but {_stated(example)}",
        at=first,
        details=[f"likewise {listing([key.key for key in others], limit=8)}"] if others else [],
        otherwise=otherwise,
        help=f"set {meant!r}{in_each(len(odd), 'places')}, if that is the convention that you want",
        related=[(example.key, example)],
        silent=True,
        fix=Fix({setting.key.path: meant for setting in odd}),
    )
