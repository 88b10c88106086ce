"""Reads the annotations that `cfglint data` is given, split by split, and says what of them isn't checked."""

from __future__ import annotations

import os
from typing import Iterator, NamedTuple

from ..errors import CfglintError
from ..model.facts import Facts
from ..model.images import Images, ImageStatus
from ..model.job import Gap
from ..model.sources import ClassFolderSource, Source, YoloSource
from ..readers.yolo.description import splits_of
from ..readers.yolo.reader import in_pixels
from ..scan.scanner import Scanner
from ..wording import count, listing, quoted

# The name of the one split of annotations that don't say which they are.
UNNAMED = "data"


class Part(NamedTuple):
    """One split. It has `images` only in a format that says where they are. Their names start at `image_folder`."""

    split: str
    source: Source
    facts: Facts
    images: Images | None = None
    image_folder: str = ""


def read_parts(source: Source, scanner: Scanner) -> list[Part]:
    if isinstance(source, ClassFolderSource):
        facts = scanner.facts(source)
        return [Part(UNNAMED, source, facts, scanner.compared_images([(facts, source.path)])[0], source.path)]
    if not isinstance(source, YoloSource):
        return [_refused_if_empty(Part(UNNAMED, source, scanner.facts(source)))]
    sources = {UNNAMED: source}
    if source.path.lower().endswith((".yaml", ".yml")):
        try:
            sources = splits_of(source.path)
        except (OSError, ValueError) as error:
            return [Part(UNNAMED, source, Facts.unreadable(source.path, error, getattr(error, "line", None)))]
    parts = [Part(split, own, scanner.facts(own)) for split, own in sources.items()]
    return list(map(_with_images, parts, scanner.compared_images([(part.facts, "") for part in parts])))


def _refused_if_empty(part: Part) -> Part:
    """Raises for an export that holds nothing that the rules can judge."""
    facts, path = part.facts, part.source.path
    if "no-area" in facts.defects and not facts.total():
        raise CfglintError(f"{path} holds only points, lines or tags, and cfglint checks shapes that have an area")
    if "passed-over" in facts.defects and facts.complete and not facts.images:
        raise CfglintError(f'{path} holds no LabelMe file: none has "shapes"')
    return part


def _with_images(part: Part, images: Images) -> Part:
    if part.facts.boxes is None:
        return part
    is_any_read = (images.status == ImageStatus.OK).any()
    return part._replace(facts=in_pixels(part.facts, images), images=images if is_any_read else None)


def is_absent_test(part: Part) -> bool:
    """Roboflow names a test split whether or not there is one."""
    return part.split == "test" and "missing" in part.facts.defects and not os.path.exists(part.source.path)


def gaps_of(part: Part) -> Iterator[Gap]:
    source, defects = part.source, part.facts.defects
    if is_absent_test(part):
        yield Gap("the test split", f"{source.path} is absent, which doesn't stop training", "needless")
    if "undecoded" in defects:
        yield Gap("some masks", defects["undecoded"].examples[0])
    if shapes := defects.get("no-area"):
        what = count(shapes.count, "point, line or tag", "points, lines or tags")
        yield Gap(what, f"they have no area, so their labels are not counted: {quoted(dict.fromkeys(shapes.examples))}")
    if others := defects.get("passed-over"):
        yield Gap(count(others.count, "JSON file"), listing(others.examples, others.count, limit=1))
    if isinstance(source, YoloSource) and source.has_keypoints:
        yield Gap("the keypoints", "cfglint reads only the class and the box on each line")
    if isinstance(source, YoloSource) and part.facts.images and part.images is None:
        yield Gap(f"the images of {source.path}", f"none can be read, starting with {part.facts.images[0]}")
