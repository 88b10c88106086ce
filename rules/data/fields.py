from __future__ import annotations

from typing import Iterator

import numpy as np

from cfglint.plugin import Flag, Job, Problem, count, listing, rule

from ..common import severity_of_loss
from .detection_files import LOSSES, DetectionFile, Found, Rows, detection_files, merged
from .shapes import faulty_shapes

EFFECTS = [*LOSSES, "splits-disagree", "image-missing", "image-unreadable"]
PYCOCOTOOLS_THAT_NEED_INFO = ("2.0.9", "2.0.10")
# For each field that pycocotools indexes by: what it must hold.
INDEXED = {"id": "a unique whole number", "image_id": "its image's id", "category_id": "its category's id"}
# For each defect outside the annotations: what has it, what it lacks, and the remedy.
ENTRY_DEFECTS = {
    "image-id": ("image", 'an "id"', 'give every image an "id"'),
    "image-name": ("image", "a file name", "write the name of every image as a string"),
    "image-size": ("image dimension", "a numeric value", 'write every "width" and "height" as a number, unquoted'),
    "float-size": ("image dimension", "an integer value", 'masks are loaded, so write each without ".0"'),
    "category-id": ("category", 'an "id"', 'give every category an "id"'),
    "category-name": ("category", 'a "name"', 'give every category a "name"'),
    "category-isthing": ("category", '"isthing"', 'give every category "isthing": 1 for objects, or 0 for stuff'),
    "panoptic-field": ("panoptic field", "a value", 'each annotation needs "image_id" and a list "segments_info"'),
    "xml-size": ("XML file", "a usable <size>", "write <width> and <height> as whole numbers, or leave <size> out"),
}


@rule("annotation-field-invalid", explains=[*EFFECTS, "id-undeclared", "class-not-in-annotations"], needs_data=True)
def annotation_field_invalid(job: Job) -> Iterator[Problem]:
    """A field that the loader or the evaluator reads is absent from an annotation file, or has the wrong type.

    ## Why it matters

    The job stops with a bare KeyError, TypeError or ValueError. Only the evaluator needs `iscrowd` and numeric
    annotation ids, so those faults wait for the first validation, as does a missing `info` under pycocotools 2.0.9
    and 2.0.10. `"iscrowd": "0"` raises nothing, and counts as true. Nor does an XML object in a namespace, in another
    element or in capitals, which the loader never finds.

    `cfglint data` also reports here a LabelMe or CVAT shape that lacks its label or its points, and a line of YOLO
    labels for which Ultralytics leaves the whole image out.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```

    ## Wrong

    ```json sample_configs/data/coco/val.json
    {"images": [{"id": 7, "file_name": "007.jpg", "width": 64, "height": 48}],
     "categories": [{"id": 1, "name": "disc"}, {"id": 2, "name": "square"}, {"id": 3, "name": "wedge"}],
     "annotations": [{"id": 1, "image_id": 7, "category_id": 1, "bbox": [22, 4, 18, 18]}]}
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    ```
    """
    checks = (_hidden_objects, _of_entries, _of_annotations, _of_ids, _false_as_text, _without_info, faulty_shapes)
    return merged(found for file in detection_files(job) for check in checks for found in check(file))


def _hidden_objects(file: DetectionFile) -> Iterator[Found]:
    hidden = file.facts.defects.get("xml-hidden")
    if hidden:
        total = hidden.count + file.facts.total()
        summary = (
            f"the loader doesn't find {hidden.count:,} of {count(total, 'object')} in the XML files of {file.path}"
        )
        details = [listing(list(dict.fromkeys(hidden.examples)), len(set(hidden.samples)))]
        otherwise = "they count as background, or their images are filtered out"
        advice = "write each as <object>, directly inside the root element, and take out any xmlns attribute"
        yield (
            file,
            "hidden",
            file.problem(
                severity_of_loss(hidden.count, total), summary, details=details, otherwise=otherwise, help=advice
            ),
        )


def _of_entries(file: DetectionFile) -> Iterator[Found]:
    needed = set(ENTRY_DEFECTS)
    if not file.dataset:
        needed -= {"image-name"}
    if file.reader == "coco" and not (file.parsed.any() or file.scored("segm").any()):
        needed -= {"image-size"}
    if _are_sizes_unused(file):
        needed -= {"image-size"}
    if not (file.makes_bitmaps and file.mask_loading.draws_at_stated_size):
        needed -= {"float-size"}
    for kind, defect in file.facts.defects.items():
        if kind in needed:
            noun, lack, advice = ENTRY_DEFECTS[kind]
            summary = f"{file.path} has {count(defect.count, noun)} without {lack}"
            details = [listing(defect.examples, defect.count)]
            yield file, kind, file.problem("error", summary, details=details, otherwise=file.stops(), help=advice)


def _are_sizes_unused(file: DetectionFile) -> bool:
    """Whether each faulty size is a null that nothing computes with, as Label Studio gives an image without labels."""
    faulty, nulls = file.facts.defects.get("image-size"), file.facts.defects.get("null-size")
    if file.reader != "coco" or not faulty or not nulls or nulls.count < faulty.count:
        return False
    if np.isin(file.facts.sample, nulls.samples).any():
        return False
    labels = file.part.labels
    return file.part.split != "train" or (labels is not None and not labels.kept_samples[nulls.samples].any())


def _of_annotations(file: DetectionFile) -> Iterator[Found]:
    facts = file.facts
    if file.reader == "voc":
        yield from _crash(file, "xml-name", "a <name>", "give each object its class as <name>", file.parsed)
        advice = "an object needs a <bndbox> of four numbers; <difficult> is 0 or 1, or is left out"
        yield from _crash(file, "xml-object", "a usable <bndbox> or <difficult>", advice, file.parsed & file.selected)
        return
    if any(kind.startswith("annotation-") for kind in facts.defects):
        for field, wanted in INDEXED.items():
            advice = f'give each annotation "{field}", {wanted}'
            yield from _crash(file, f"annotation-{field}", f'a usable "{field}"', advice, ~file.rows(()))
        parsed = file.parsed & ~facts.flagged(Flag.IGNORE)
        scored = file.scored("bbox", "proposal") & ~file.with_defect("quoted-bbox")
        advice = 'write each "bbox" as four numbers without quotes: [x, y, width, height]'
        yield from _crash(file, "annotation-bbox", 'a usable "bbox"', advice, parsed, scored)
        advice = 'give each annotation "area", a number; width * height will do for a box'
        parsed &= ~facts.flagged(Flag.OUTSIDE)
        yield from _crash(file, "annotation-area", 'a usable "area"', advice, parsed, file.scored())
    unsaid = facts.flagged(Flag.CROWD_UNSAID)
    loader_needs_it = file.conventions.detection.needs_iscrowd
    rows = unsaid & (file.parsed if loader_needs_it and file.part.split == "train" else file.scored())
    if not file.is_lvis and rows.any():
        summary = f'"iscrowd" is absent or no number in {file.share(rows)}'
        otherwise = f"{file.stops(loader_needs_it)}: KeyError or TypeError"
        yield (
            file,
            "iscrowd",
            file.problem("error", summary, details=[file.examples(rows)], otherwise=otherwise, help='add "iscrowd": 0'),
        )


def _crash(
    file: DetectionFile, kind: str, lack: str, advice: str, parsed: Rows, scored: Rows | None = None
) -> Iterator[Found]:
    at_fault = file.with_defect(kind)
    rows = at_fault & (parsed if scored is None else parsed | scored)
    if rows.any():
        summary = f"{lack} is missing from {file.share(rows)}"
        otherwise = file.stops(bool((at_fault & parsed).any()))
        yield (
            file,
            kind,
            file.problem("error", summary, details=[file.examples(rows, kind)], otherwise=otherwise, help=advice),
        )


def _of_ids(file: DetectionFile) -> Iterator[Found]:
    """Ids that make COCOeval raise: it sorts the image ids, and stores annotation ids in an array of floats."""
    mixed = file.facts.defects.get("mixed-image-ids")
    if mixed and file.metrics:
        summary = f"the image ids in {file.path} mix strings and numbers"
        details = [listing(mixed.examples, mixed.count)]
        yield (
            file,
            "mixed",
            file.problem(
                "error", summary, details=details, otherwise=file.stops(is_loader=False), help="make them all numbers"
            ),
        )
    words = [row for row, value in enumerate(file.facts.written_ids) if _is_word(value)]
    rows = file.rows(words) & file.scored()
    if rows.any():
        summary = f"the id is no number in {file.share(rows)}"
        otherwise = 'validation raises "could not convert string to float" as soon as a detection matches'
        yield (
            file,
            "words",
            file.problem(
                "error", summary, details=[file.examples(rows)], otherwise=otherwise, help="number them from 1"
            ),
        )


def _is_word(value: int | str | None) -> bool:
    try:
        float(value or 0)
    except ValueError:
        return True
    return False


def _false_as_text(file: DetectionFile) -> Iterator[Found]:
    if "false-as-text" not in file.facts.defects:
        return
    rows = file.with_defect("false-as-text") & ((file.parsed & file.selected) | file.scored())
    if rows.any():
        summary = f"a flag that is meant to be off is a string, and so is on, in {file.share(rows)}"
        details = [file.examples(rows, "false-as-text")]
        yield (
            file,
            "text",
            file.problem(
                file.loss(rows), summary, details=details, otherwise="they are ignored", help="write 0 without quotes"
            ),
        )


def _without_info(file: DetectionFile) -> Iterator[Found]:
    if "info" in file.facts.top_level_keys or file.is_lvis or not file.scored().any():
        return
    version = file.job.config.installation.distribution_version("pycocotools")
    if version in PYCOCOTOOLS_THAT_NEED_INFO:
        summary = f'{file.path} has no "info", which the installed pycocotools {version} needs'
        advice = 'add "info": {} to the file, or upgrade pycocotools to 2.0.11'
        yield (
            file,
            "info",
            file.problem("error", summary, otherwise=f"{file.stops(is_loader=False)}: KeyError: 'info'", help=advice),
        )
