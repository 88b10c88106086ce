from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Flag, Job, Problem, count, listing, rule

from ..common import severity_of_loss
from .segmentations import makes_bitmaps, mask_loader
from .uses import LOSSES, Found, Rows, Use, merged, uses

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
    """A field that the loader or the evaluator reads is absent from a COCO or XML file, or has the wrong type.

    ## Why it matters

    The job stops with a bare KeyError, TypeError or ValueError. Only the evaluator needs `iscrowd` and numeric
    annotation ids, so those faults wait for the first validation, as does a missing `info` under pycocotools 2.0.9
    and 2.0.10. `"iscrowd": "0"` raises nothing, and counts as true. Nor does an XML object in a namespace, in another
    element or in capitals, which the loader never finds.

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
    checks = (_hidden_objects, _of_entries, _of_annotations, _of_ids, _false_as_text, _without_info)
    return merged(found for use in uses(job) for check in checks for found in check(use))


def _hidden_objects(use: Use) -> Iterator[Found]:
    hidden = use.facts.defects.get("xml-hidden")
    if hidden:
        total = hidden.count + use.facts.total()
        summary = f"the loader doesn't find {hidden.count:,} of {count(total, 'object')} in the XML files of {use.file}"
        details = [listing(list(dict.fromkeys(hidden.examples)), len(set(hidden.samples)))]
        otherwise = "they count as background, or their images are filtered out"
        advice = "write each as <object>, directly inside the root element, and take out any xmlns attribute"
        yield use, "hidden", use.problem(severity_of_loss(hidden.count, total), summary, details, otherwise, advice)


def _of_entries(use: Use) -> Iterator[Found]:
    needed = set(ENTRY_DEFECTS)
    if not use.dataset:
        needed -= {"image-name"}
    if use.reader == "coco" and not (use.parsed.any() or use.scored("segm").any()):
        needed -= {"image-size"}
    if use.era == 3 or not makes_bitmaps(mask_loader(use)):
        needed -= {"float-size"}
    for kind, defect in use.facts.defects.items():
        if kind in needed:
            noun, lack, advice = ENTRY_DEFECTS[kind]
            summary = f"{use.file} has {count(defect.count, noun)} without {lack}"
            yield (
                use,
                kind,
                use.problem("error", summary, [listing(defect.examples, defect.count)], use.stops(), advice),
            )


def _of_annotations(use: Use) -> Iterator[Found]:
    facts = use.facts
    if use.reader == "voc":
        yield from _crash(use, "xml-name", "a <name>", "give each object its class as <name>", use.parsed)
        advice = "an object needs a <bndbox> of four numbers; <difficult> is 0 or 1, or is left out"
        yield from _crash(use, "xml-object", "a usable <bndbox> or <difficult>", advice, use.parsed & use.selected)
        return
    if any(kind.startswith("annotation-") for kind in facts.defects):
        for field, wanted in INDEXED.items():
            advice = f'give each annotation "{field}", {wanted}'
            yield from _crash(use, f"annotation-{field}", f'a usable "{field}"', advice, ~use.rows(()))
        parsed = use.parsed & ~facts.flagged(Flag.IGNORE)
        scored = use.scored("bbox", "proposal") & ~use.with_defect("quoted-bbox")
        advice = 'write each "bbox" as four numbers without quotes: [x, y, width, height]'
        yield from _crash(use, "annotation-bbox", 'a usable "bbox"', advice, parsed, scored)
        advice = 'give each annotation "area", a number; width * height will do for a box'
        parsed &= ~facts.flagged(Flag.OUTSIDE)
        yield from _crash(use, "annotation-area", 'a usable "area"', advice, parsed, use.scored())
    unsaid = facts.flagged(Flag.CROWD_UNSAID)
    rows = unsaid & (use.parsed if use.era == 1 and use.part.split == "train" else use.scored())
    if not use.is_lvis and rows.any():
        summary = f'"iscrowd" is absent or no number in {use.share(rows)}'
        otherwise = f"{use.stops(use.era == 1)}: KeyError or TypeError"
        yield use, "iscrowd", use.problem("error", summary, [use.examples(rows)], otherwise, 'add "iscrowd": 0')


def _crash(use: Use, kind: str, lack: str, advice: str, parsed: Rows, scored: Rows | None = None) -> Iterator[Found]:
    at_fault = use.with_defect(kind)
    rows = at_fault & (parsed if scored is None else parsed | scored)
    if rows.any():
        summary = f"{lack} is missing from {use.share(rows)}"
        otherwise = use.stops(bool((at_fault & parsed).any()))
        yield use, kind, use.problem("error", summary, [use.examples(rows, kind)], otherwise, advice)


def _of_ids(use: Use) -> Iterator[Found]:
    """COCOeval sorts the image ids, and stores annotation ids in an array of floats."""
    mixed = use.facts.defects.get("mixed-image-ids")
    if mixed and use.metrics:
        summary = f"the image ids in {use.file} mix strings and numbers"
        details = [listing(mixed.examples, mixed.count)]
        yield use, "mixed", use.problem("error", summary, details, use.stops(False), "make them all numbers")
    words = [row for row, value in enumerate(use.facts.written_ids) if _is_word(value)]
    rows = use.rows(words) & use.scored()
    if rows.any():
        summary = f"the id is no number in {use.share(rows)}"
        otherwise = 'validation raises "could not convert string to float" as soon as a detection matches'
        yield use, "words", use.problem("error", summary, [use.examples(rows)], otherwise, "number them from 1")


def _is_word(value: int | str | None) -> bool:
    try:
        float(value or 0)
    except ValueError:
        return True
    return False


def _false_as_text(use: Use) -> Iterator[Found]:
    if "false-as-text" not in use.facts.defects:
        return
    rows = use.with_defect("false-as-text") & ((use.parsed & use.selected) | use.scored())
    if rows.any():
        summary = f"a flag that is meant to be off is a string, and so is on, in {use.share(rows)}"
        details = [use.examples(rows, "false-as-text")]
        yield use, "text", use.problem(use.loss(rows), summary, details, "they are ignored", "write 0 without quotes")


def _without_info(use: Use) -> Iterator[Found]:
    if "info" in use.facts.top_level_keys or use.is_lvis or not use.scored().any():
        return
    version = use.job.config.installation.distribution_version("pycocotools")
    if version in PYCOCOTOOLS_THAT_NEED_INFO:
        summary = f'{use.file} has no "info", which the installed pycocotools {version} needs'
        advice = 'add "info": {} to the file, or upgrade pycocotools to 2.0.11'
        yield use, "info", use.problem("error", summary, [], f"{use.stops(False)}: KeyError: 'info'", advice)
