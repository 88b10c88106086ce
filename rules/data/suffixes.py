from __future__ import annotations

import os
from collections import Counter
from dataclasses import replace
from itertools import compress
from typing import Iterator, Sequence

from cfglint.plugin import Dataset, Facts, Fix, Job, MaskSource, Node, Problem, count, each_file, listing, rule

from ..common import grouped, severity_of_loss, split_word
from ..shared.masks import can_set, mask_sets

EFFECTS = ["split-empty", "file-missing", "image-missing", "class-empty"]
NAMES_TRIED = 20


@rule("suffix-mismatch", explains=EFFECTS, needs_data=True, contested_by=["mask-lossy", "mask-in-colour"])
def suffix_mismatch(job: Job) -> Iterator[Problem]:
    """`img_suffix` or `seg_map_suffix` doesn't fit the files, or a split file's names already have one.

    ## Why it matters

    An mmseg dataset takes only the images that end in `img_suffix`, letter for letter, and passes over the rest
    without a message. It adds both suffixes to each line of a split file.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    train_dataloader = dict(dataset=dict(img_suffix='.JPG'))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/segmenter.py'
    train_dataloader = dict(dataset=dict(img_suffix='.jpg'))
    ```
    """
    problems = []
    for dataset, facts, _ in mask_sets(job):
        source = dataset.source
        if not isinstance(source, MaskSource) or source.masks is None:
            continue
        problem = (
            _passed_over(dataset, source, facts)
            or _listed_with_extension(dataset, source, facts)
            or _other_suffix(dataset, facts)
        )
        if problem:
            problems.append(problem)
    for group in grouped(problems, lambda problem: (problem.severity, problem.help)).values():
        first, *rest = group
        assign = {path: suffix for problem in group if problem.fix for path, suffix in problem.fix.assign.items()}
        yield replace(
            first,
            details=[*first.details, *(other.summary for other in rest)],
            about=[node for problem in group for node in problem.about],
            fix=Fix(assign, safe=True) if first.fix else None,
        )


def _assign(key: Node, suffix: str) -> Fix | None:
    return Fix({key.path: suffix}, safe=True) if can_set(key) else None


def _passed_over(dataset: Dataset, source: MaskSource, facts: Facts) -> Problem | None:
    """Images that the scan leaves out, though their masks are there and unused."""
    key, used = dataset.node["img_suffix"], set(facts.files or ())
    unused = []
    for name in facts.passed_over:
        stem, extension = os.path.splitext(name)
        tag = key.value.rpartition(".")[0]
        tag = tag if stem.endswith(tag) else ""
        mask = os.path.join(source.masks or "", stem[: len(stem) - len(tag)] + source.mask_suffix)
        if mask not in used:
            unused.append((os.path.join(dataset.image_folder or "", name), mask, tag + extension))
    have_masks = each_file(lambda names: _is_mask_of(*names[:2]), unused)
    lost = [(image, suffix) for image, _, suffix in compress(unused, have_masks)]
    if not lost:
        return None
    suffixes, total = Counter(suffix for _, suffix in lost), len(lost) + len(facts.images)
    only_suffix = lost[0][1] if len(suffixes) == 1 and not facts.images else None
    return Problem(
        severity_of_loss(len(lost), total),
        f"img_suffix={key.value!r} leaves out {len(lost):,} of {count(total, f'{split_word(dataset)} image')}",
        at=key,
        details=[f"they end in {listing(list(suffixes))}: {listing([image for image, _ in lost])}"],
        otherwise="the job runs without them" if facts.images else "the dataset is empty, and the job stops",
        help=f"set img_suffix={only_suffix!r}" if only_suffix else "give every image the same extension, in one case",
        about=[dataset.node],
        fix=_assign(key, only_suffix) if only_suffix else None,
    )


def _is_mask_of(image: str, mask: str) -> bool:
    return os.path.isfile(mask) and not os.path.samefile(mask, image)


def _listed_with_extension(dataset: Dataset, source: MaskSource, facts: Facts) -> Problem | None:
    missing, suffix = facts.defects.get("missing"), source.image_suffix
    if not missing or not suffix or not source.is_listed:
        return None
    lines = [facts.images[sample][: -len(suffix)] for sample in missing.samples]
    wrong = [line for line in lines if line.endswith((suffix, source.mask_suffix or suffix))]
    if not wrong:
        return None
    return Problem(
        "error",
        f"{source.path} lists {count(len(wrong), 'name')} with an extension, to which img_suffix is added",
        at=dataset.source_node,
        details=[f"the loader looks for {listing([line + suffix for line in wrong])}"],
        otherwise="the job stops with FileNotFoundError",
        help="list the names without their extensions",
        about=[dataset.node],
    )


def _other_suffix(dataset: Dataset, facts: Facts) -> Problem | None:
    """Every mask, or every listed image, is missing, and is there under one other suffix."""
    no_masks = "missing" in facts.defects and len(facts.defects["missing"].samples) == len(facts.images)
    images = [dataset.image_path(sample) for sample in range(min(len(facts.images), NAMES_TRIED))]
    for name, noun, files in (
        ("seg_map_suffix", "mask", facts.files if no_masks else []),
        ("img_suffix", "image", images),
    ):
        key = dataset.node[name]
        suffix = _shared_suffix((files or [])[:NAMES_TRIED], key.value)
        if files and suffix:
            return Problem(
                "error",
                f"{name}={key.value!r} fits no {split_word(dataset)} {noun}: they end in {suffix!r}",
                at=key,
                details=[f"the loader looks for {files[0]}"],
                otherwise="the job stops with FileNotFoundError",
                help=f"set {name}={suffix!r}",
                about=[dataset.node],
                fix=_assign(key, suffix),
            )
    return None


def _shared_suffix(files: Sequence[str], wrong: str) -> str | None:
    """The one ending with which all these missing files exist."""
    if not files or any(map(os.path.exists, files)):
        return None
    stems = [file[: len(file) - len(wrong)] for file in files]
    folder, start = os.path.split(stems[0])
    try:
        endings = [name[len(start) :] for name in os.listdir(folder or ".") if name.startswith(start)]
    except (OSError, ValueError):
        return None
    fitting = [ending for ending in endings[:NAMES_TRIED] if all(os.path.isfile(stem + ending) for stem in stems)]
    return fitting[0] if len(fitting) == 1 else None
